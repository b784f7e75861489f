"""Hints under failed test cells, and a note on work that seems to hard-code what the tests ask.

After all scores are taken, the calls recorded from the source notebook are made on the student's
functions. That gives the diagnosis what it has for checks: inputs, results and expected results.
Nothing here can change a score, and whatever goes wrong here costs only a hint.
"""

import hashlib
import inspect
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from autograder.assignment.stock import SourceCell
from autograder.checks.failures import ATOL, RTOL, Mismatch
from autograder.diagnosis import Context, diagnose
from autograder.diagnosis.pasting import lines_for
from autograder.engines.cells.recording import Usage, Usages, replay, send
from autograder.runtime.calls import Call, Respondent
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.runtime.outcomes import FATAL, Aborted, Fault, FaultKind, Outcome, Stopped
from autograder.runtime.replay import Ask, KeepValues
from autograder.settings.stock import StockSettings
from autograder.submission.result import Finding
from autograder.suite.check import Case, Check
from autograder.suite.state import plain_value
from autograder.values.compare import agrees
from autograder.values.printing import shown

log = logging.getLogger(__name__)

SECONDS_TO_DIAGNOSE = 3.0  # of the grader's CPU time, for one function or variable
MAX_HINTS = 3  # under one test cell
MIN_DISAGREEMENTS = 2  # on nearby inputs, before the TA is told
_BAD_INPUT = ("ValueError", "TypeError", "AssertionError")  # how right code rejects an input


class HintFinder:
    """Observes a run of one student's notebook. Afterwards, `hints` and `doubts` are filled in."""

    def __init__(self, usages: Usages, settings: StockSettings) -> None:
        self._usages = usages
        self._settings = settings
        self._tests: list[tuple[SourceCell, bool]] = []
        self.hints: dict[str, tuple[Finding, ...]] = {}  # by the name of the test cell
        self.doubts: list[str] = []  # for the TA

    def before_test(self, ask: Ask, cell: SourceCell) -> None:
        if usages := self._usages.get(cell.name):
            send(ask, KeepValues(cell.name, [usage.name for usage in usages]))

    def after_test(self, ask: Ask, cell: SourceCell, passed: bool) -> None:
        self._tests.append((cell, passed))

    def at_end(self, ask: Ask) -> None:
        failing = set()  # the names that some failed test cell uses
        passing: dict[str, list[_Replayer]] = {}
        try:
            for cell, passed in self._tests:
                replayers = [
                    _Replayer(ask, cell.name, each) for each in self._usages.get(cell.name, ())
                ]
                if passed:
                    for replayer in replayers:
                        passing.setdefault(replayer.usage.name, []).append(replayer)
                else:
                    failing |= {replayer.usage.name for replayer in replayers}
                    self._find_hints(cell, replayers)
            for name, replayers in passing.items():
                if name not in failing:
                    with _ignoring_failure():
                        self.doubts += _hard_coded(replayers)
        except _ProcessGone:
            log.info("The student's process ended while hints were sought.")

    def _find_hints(self, cell: SourceCell, replayers: list["_Replayer"]) -> None:
        settings = self._settings
        is_hidden = settings.feedback_hides_tests and settings.hidden_test_marks[0] in cell.source
        found: list[Finding] = []
        for replayer in replayers:
            with _ignoring_failure():
                if hint := replayer.hint(is_hidden):
                    found.append(hint)
                    found.sort(key=lambda each: each.mistake is None)
                    self.hints[cell.name] = tuple(found[:MAX_HINTS])


class _ProcessGone(BaseException):
    """The student's process can answer no more."""


@contextmanager
def _ignoring_failure() -> Iterator[None]:
    try:
        with cpu_limit(SECONDS_TO_DIAGNOSE):
            yield
    except (Exception, OutOfTime):
        log.info("The diagnosis of a test cell failed.", exc_info=True)


class _Replayer:
    """One function or variable of a student's, put to what one test cell asked of the solution."""

    def __init__(self, ask: Ask, cell: str, usage: Usage) -> None:
        def answer(calls: list[Call]) -> list[Outcome]:
            try:
                return replay(ask, cell, calls)
            except (Stopped, Aborted):
                raise _ProcessGone from None

        unknown = Outcome(fault=Fault(FaultKind.MISSING))
        self.usage = usage
        self.context = Context(
            Check(cell, cell, usage.name, 0, edge=False, body=print, fixtures={}, examples=[]),
            Respondent(answer),
            Respondent(lambda calls: [usage.outcomes.get(call, unknown) for call in calls]),
            definitions={usage.name: _with_parameters(usage.parameters)},
            mistakes=[],
            mutants=list,
        )

    def cases(self, calls: list[Call]) -> list[Case]:
        """Make the calls, and judge each against the solution. One that overruns says nothing."""
        outcomes = self.context.student.fetch(calls)
        return [
            Case([(call, outcome)], _failure(outcome, self.usage.outcomes[call]))
            for call, outcome in zip(calls, outcomes, strict=True)
            if not (outcome.fault and outcome.fault.kind in FATAL)
        ]

    def hint(self, is_hidden: bool) -> Finding | None:
        """What is wrong, or None if all agrees. `is_hidden` keeps the test's inputs secret."""
        cases = self.cases(self.usage.tested)
        failing = [case for case in cases if case.failure]
        if not failing:
            return None
        expected = {case.call: self.usage.outcomes[case.call].fault for case in cases}
        valued = [case for case in cases if not expected[case.call]]
        if any(case.failure for case in valued):
            finding = self._diagnose(valued)
        else:
            finding = self._on_missing_exception(failing[0])
        if is_hidden:
            if any(case.outcome.fault for case in failing):
                return None  # the text of an exception may quote the input
            return Finding(finding.message, finding.mistake, signature=finding.signature)
        if self.usage.is_variable:  # its right value is the answer itself
            return replace(finding, lines="", expected="", plot=None)
        return finding

    def _diagnose(self, cases: list[Case]) -> Finding:
        name = self.usage.name
        finding = diagnose(cases, self.context, None)
        failing = [case for case in cases if case.failure]
        if any(case.outcome.fault for case in failing):
            return finding
        if self.usage.nearby:
            # A test cell has few inputs. More show a pattern, and tell one cause from another.
            wider = diagnose(cases + self.cases(self.usage.nearby), self.context, None)
            if wider.mistake and not wider.frames:
                finding = wider
        if not finding.mistake:
            what = "has another value" if self.usage.is_variable else "gives another result"
            finding = replace(finding, message=f"Your {name} {what} than the solution's.")
        else:
            finding = replace(finding, message=self._with_name(finding.message))
        wrong_values = "\n".join(shown(plain_value(case.outcome)) for case in failing)
        signature = hashlib.sha256(f"{name}\n{wrong_values}".encode()).hexdigest()[:16]
        return replace(finding, signature=signature)

    def _with_name(self, message: str) -> str:
        """Make a message say what it is about, since one test cell may use several names."""
        name = self.usage.name
        return message if re.search(rf"\b[Yy]our {name}\b", message) else f"{name}: {message}"

    def _on_missing_exception(self, case: Case) -> Finding:
        expected = self.usage.outcomes[case.call].fault
        assert expected is not None
        fault = case.outcome.fault
        instead = f"raises {fault.type_name or 'an error'}" if fault else "returns a value"
        return Finding(
            f"For one input your {self.usage.name} should raise {expected.type_name}, "
            f"but it {instead}.",
            "wrong_exception" if fault else "no_exception",
            lines=lines_for(case.call, self.context),
        )


def _failure(outcome: Outcome, reference: Outcome) -> BaseException | None:
    """How an outcome differs from the solution's, or None if it agrees."""
    if outcome.fault or reference.fault:
        raised = [each.fault and each.fault.type_name for each in (outcome, reference)]
        return None if raised[0] == raised[1] else AssertionError()
    got, expected = plain_value(outcome), plain_value(reference)
    if agrees(got, expected, RTOL, ATOL, exact_shape=True):
        return None
    return Mismatch(got, expected, exact_shape=True)


def _hard_coded(replayers: list[_Replayer]) -> list[str]:
    """A note for the TA, if a function that passes its tests is wrong on most inputs near them."""
    nearby = [
        (replayer, case) for replayer in replayers for case in replayer.cases(replayer.usage.nearby)
    ]
    wrong = [
        (replayer, case)
        for replayer, case in nearby
        if case.failure and not (case.outcome.fault and case.outcome.fault.type_name in _BAD_INPUT)
    ]
    if len(wrong) < max(MIN_DISAGREEMENTS, len(nearby) / 2):
        return []
    # The tests may allow other results than the solution's, such as another order or tolerance.
    if any(
        case.failure for replayer in replayers for case in replayer.cases(replayer.usage.tested)
    ):
        return []
    replayer, case = min(wrong, key=lambda each: each[1].call.size)
    call = lines_for(case.call, replayer.context)
    example = f" such as {call}" if call and "\n" not in call else ""
    return [
        f"{replayer.usage.name} passes its tests, but disagrees with the solution on nearby inputs"
        f"{example}, as a hard-coded answer does."
    ]


def _with_parameters(names: list[str]) -> Callable[..., Any]:
    """A stand-in from which the diagnosis can read the names of the solution's parameters."""

    def stand_in() -> None:
        pass

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    stand_in.__signature__ = signature  # type: ignore[attr-defined]
    return stand_in
