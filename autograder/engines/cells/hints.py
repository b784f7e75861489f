"""Hints under failed test cells, and a doubt about work that seems to hard-code what the tests ask.

After all scores are taken, the calls recorded from the source notebook are made on the student's
functions. That gives the diagnosis what it has for checks: inputs, results and expected results.
Then their code is searched for the line to mend. Where no call could be recorded, as with a class,
the search runs the test cells themselves again.

Nothing here can change a score, and whatever goes wrong here costs only a hint.
"""

import dataclasses
import hashlib
import inspect
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import replace

from autograder.assignment.stock import SourceCell, SourceNotebook
from autograder.checks.failures import ATOL, RTOL, Mismatch
from autograder.diagnosis import Context, diagnose
from autograder.diagnosis.finding import WRONG_RESULT, WRONG_VALUE
from autograder.diagnosis.lines import is_worth_a_search, refined
from autograder.diagnosis.pasting import lines_for
from autograder.diagnosis.search import Examined, Subject
from autograder.diagnosis.variations import variations_of
from autograder.engines.cells.recording import (
    Usage,
    Usages,
    definitions_behind,
    given_names,
    replay,
    script_of,
    send,
    tested_calls,
)
from autograder.runtime.calls import Answerer, Call, Respondent
from autograder.runtime.edits import RUN_CELL, EditRequest, EditResults
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.runtime.outcomes import FATAL, Aborted, Fault, FaultKind, Outcome, Step, Stopped
from autograder.runtime.replay import Ask, KeepValues, ReplayEdited
from autograder.settings.stock import StockSettings
from autograder.source.dataflow import reused_arguments
from autograder.submission.doubts import Doubt, may_deserve_none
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

    def __init__(self, usages: Usages, settings: StockSettings, notebook: SourceNotebook) -> None:
        self._usages = usages
        self._settings = settings
        self._notebook = notebook
        self._searched: set[str] = set()  # the names whose line has been sought
        self._tests: list[tuple[SourceCell, bool]] = []
        self.hints: dict[str, tuple[Finding, ...]] = {}  # by the name of the test cell
        self.doubts: list[Doubt] = []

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
                    self._find_hints(ask, cell, replayers)
            for name, replayers in passing.items():
                if name not in failing:
                    with _ignoring_failure():
                        self._look_for_hard_coding(name, replayers)
        except _ProcessGone:
            log.info("The student's process ended while hints were sought.")

    def _look_for_hard_coding(self, name: str, replayers: list["_Replayer"]) -> None:
        tests = {each.cell for each in replayers}
        earned = {cell.name: cell.points for cell, _ in self._tests if cell.name in tests}
        if any(earned.values()) and (evidence := _hard_coded(replayers)):
            self.doubts.append(replace(may_deserve_none("hard-coded", evidence, earned), item=name))

    def _find_hints(self, ask: Ask, cell: SourceCell, replayers: list["_Replayer"]) -> None:
        settings = self._settings
        is_hidden = settings.feedback_hides_tests and settings.hidden_test_marks[0] in cell.source
        found: list[Finding] = []
        for replayer in replayers:
            with _ignoring_failure():
                if hint := replayer.hint(is_hidden):
                    found.append(hint)
                    if not is_hidden:
                        found[-1] = self._with_line(ask, cell, hint, replayer.usage.name)
        for replayer in replayers:
            with _ignoring_failure():
                found += [] if found else replayer.tuple_for_list()
        for name in definitions_behind(cell, self._notebook):
            with _ignoring_failure():
                if all(each.mistake is None and not each.lines for each in found) and not is_hidden:
                    found[:0] = self._line_by_tests(ask, cell, name)
        for replayer in replayers:
            with _ignoring_failure():
                found += [] if found else replayer.changed_argument(cell.source)
        if found:
            found.sort(key=lambda each: each.mistake is None)
            self.hints[cell.name] = tuple(found[:MAX_HINTS])

    def _with_line(self, ask: Ask, cell: SourceCell, hint: Finding, name: str) -> Finding:
        """Search a variable, or a function on the calls that all the test cells make to it."""
        if not is_worth_a_search(hint) or name in self._searched:
            return hint
        self._searched.add(name)
        own = next(each for each in self._usages[cell.name] if each.name == name)
        if own.is_variable:  # which may have another value at each test
            return self._refined(ask, cell, hint, own)
        usages = [each for used in self._usages.values() for each in used if each.name == name]
        outcomes = {call: outcome for each in usages for call, outcome in each.outcomes.items()}
        tested = list(dict.fromkeys(tested_calls(self._usages, name)))
        usage = Usage(name, own.parameters, tested, outcomes=outcomes)
        return self._refined(ask, cell, hint, usage)

    def _line_by_tests(self, ask: Ask, cell: SourceCell, name: str) -> list[Finding]:
        """Search a function or class, by running the test cells that rest on it."""
        if name in self._searched:
            return []
        self._searched.add(name)
        tests = [each for each, passed in self._tests if passed or each is cell]
        tests = [each for each in tests if name in definitions_behind(each, self._notebook)]
        calls = [Call((Step(RUN_CELL, (script_of(each, self._notebook),)),)) for each in tests]
        usage = Usage(name, [], calls, outcomes=dict.fromkeys(calls, Outcome()))
        hint = self._refined(ask, cell, Finding(f"Your {name} fails this test."), usage)
        return [hint] if hint.to_mend else []

    def _refined(self, ask: Ask, cell: SourceCell, hint: Finding, usage: Usage) -> Finding:
        def edited(request: EditRequest, callables: object) -> EditResults:
            try:
                reply = send(ask, ReplayEdited(cell.name, request))
            except (Stopped, Aborted):
                raise _ProcessGone from None
            return msgspec.msgpack.decode(reply, type=EditResults)

        def examine(answer: Answerer) -> Examined:
            examined = Examined([], [])
            for call, outcome in zip(usage.tested, answer(usage.tested), strict=True):
                if failure := _failure(outcome, usage.outcomes[call]):
                    examined.failing.append(Case([(call, outcome)], failure))
                else:
                    examined.passing.append(call)
            return examined

        context = _Replayer(ask, cell.name, usage).context
        variations = variations_of(call for call in usage.tested if call.name != RUN_CELL)
        others = given_names(self._notebook)
        return refined(hint, Subject(context, others, usage.tested, variations, edited, examine))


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
        self.cell, self.usage = cell, usage
        self.context = Context(
            Check(cell, cell, usage.name, 0, False, body=lambda: None, fixtures={}, examples=[]),
            Respondent(answer),
            Respondent(lambda calls: [usage.outcomes.get(call, unknown) for call in calls]),
            definitions={usage.name: _with_parameters(usage.parameters)},
            mistakes=[],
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
            finding = self._diagnose(valued, may_quote=not (is_hidden or self.usage.is_variable))
        else:
            finding = self._on_missing_exception(failing[0])
        if is_hidden:
            if any(case.outcome.fault for case in failing):
                return None  # the text of an exception may quote the input
            return Finding(finding.message, finding.mistake, signature=finding.signature)
        if self.usage.is_variable:  # its right value is the answer itself
            return replace(finding, lines="", expected="", plot=None)
        return finding

    def tuple_for_list(self) -> list[Finding]:
        """A hint if the values agree but for being a tuple and a list, which `==` tells apart."""
        for case in self.cases(self.usage.tested):
            outcomes = case.outcome, self.usage.outcomes[case.call]
            got, due = (type(plain_value(each)).__name__ for each in outcomes)
            if {got, due} == {"tuple", "list"}:
                verb, due_verb = ("is", "be") if self.usage.is_variable else ("returns", "return")
                message = f"Your {self.usage.name} {verb} a {got}, and should {due_verb} a {due}."
                return [Finding(message, "wrong_type")]
        return []

    def changed_argument(self, test: str) -> list[Finding]:
        """A hint if the function changes an argument that the test goes on to use."""
        name, calls = self.usage.name, self.usage.tested
        for case in self.cases([each for each in calls if not self.usage.outcomes[each].changed]):
            for position in set(case.outcome.changed) & reused_arguments(test, name):
                argument = self.context.parameter_names(case.call)[position]
                message = f"Your {name} changes the caller's {argument}. Work on a copy instead."
                return [Finding(message, "changed_argument")]
        return []

    def _diagnose(self, cases: list[Case], *, may_quote: bool) -> Finding:
        name, context = self.usage.name, dataclasses.replace(self.context, may_quote=may_quote)
        finding = diagnose(cases, context, None)
        failing = [case for case in cases if case.failure]
        has_faults = any(case.outcome.fault for case in failing)
        if self.usage.nearby and not has_faults:
            # A test cell has few inputs. More show a pattern, and tell one cause from another.
            wider = diagnose(cases + self.cases(self.usage.nearby), context, None)
            if wider.mistake and not wider.frames:
                finding = wider
        # A test cell may accept other values than the solution's, so these need not be wrong.
        message = finding.message.replace(WRONG_RESULT, "gives another result than the solution's")
        message = message.replace(WRONG_VALUE, "has another value than the solution's")
        finding = replace(finding, message=self._with_name(message))
        if has_faults:
            return finding
        wrong_values = "\n".join(shown(plain_value(case.outcome)) for case in failing)
        signature = hashlib.sha256(f"{name}\n{wrong_values}".encode()).hexdigest()[:16]
        return replace(finding, signature=signature)

    def _with_name(self, message: str) -> str:
        """Make a message say what it is about, since one test cell may use several names."""
        name = self.usage.name
        if re.search(rf"\b[Yy]our {name}\b", message):
            return message
        named, count = re.subn(r"\b([Yy])our result\b", rf"\1our {name}'s result", message, count=1)
        return named if count else f"{name}: {message}"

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
    if outcome.value == reference.value:
        return None
    got, expected = plain_value(outcome), plain_value(reference)
    if agrees(got, expected, RTOL, ATOL, exact_shape=True):
        return None
    return Mismatch(got, expected, exact_shape=True)


def _hard_coded(replayers: list[_Replayer]) -> str:
    """The evidence, if a function that passes its tests is wrong on most inputs near them."""
    nearby = [
        (replayer, case) for replayer in replayers for case in replayer.cases(replayer.usage.nearby)
    ]
    wrong = [
        (replayer, case)
        for replayer, case in nearby
        if case.failure and not (case.outcome.fault and case.outcome.fault.type_name in _BAD_INPUT)
    ]
    if len(wrong) < max(MIN_DISAGREEMENTS, len(nearby) / 2):
        return ""
    # The tests may allow other results than the solution's, such as another order or tolerance.
    if any(
        case.failure for replayer in replayers for case in replayer.cases(replayer.usage.tested)
    ):
        return ""
    replayer, case = min(wrong, key=lambda each: each[1].call.size)
    call = lines_for(case.call, replayer.context)
    example = f" such as {call}" if call and "\n" not in call else ""
    return (
        f"{replayer.usage.name} passes its tests, but disagrees with the solution on nearby inputs"
        f"{example}, as a hard-coded answer does."
    )


def _with_parameters(names: list[str]) -> Callable[..., Any]:
    """A stand-in from which the diagnosis can read the names of the solution's parameters."""

    def stand_in() -> None:
        pass

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    stand_in.__signature__ = signature  # type: ignore[attr-defined]
    return stand_in
