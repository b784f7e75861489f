"""Looks for the wrong line in a student's own code, by trying small edits to it.

This starts once the score is taken. The edits are made and run in the student's process
(`runtime/edits.py`), and judged here. Many are tried on one failing call in a single request, the
few that get it right on more calls, and only those that get all of these right on the checks.

A few fixed tests are easy to pass by accident. So an edit must also agree with the solution on
variations of their inputs. Where no single edit will do, the most promising get a second.
The budget counts edits and lines run, and so the result does not depend on load.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autograder.checks.failures import Mismatch
from autograder.diagnosis.conditions import has_empty_argument, is_trivial, shared_condition
from autograder.diagnosis.evidence import MIN_EVIDENCE, Cause, Context, has_many_digits
from autograder.diagnosis.named import same_outcome
from autograder.diagnosis.pasting import lines_for
from autograder.diagnosis.probes import ask_probe
from autograder.runtime.calls import Answerer, Call, recording_key
from autograder.runtime.edits import RUN_CELL, UNEDITED, EditRequest, EditResults, Trial
from autograder.runtime.history import History
from autograder.runtime.outcomes import Aborted, FaultKind, Outcome, Stopped
from autograder.runtime.tracing import OVERRUN, Remark
from autograder.source.repairs.kinds import KINDS
from autograder.submission.result import Finding
from autograder.suite.check import Case
from autograder.values.compare import flatten

MAX_WORK = 400_000  # lines run and functions called, for one exercise
MAX_CONFIRMING_WORK = 600_000  # more, for running the checks, which may have large inputs
WORK_ON_VARIATIONS = 40_000  # about, for one run of them all
WORK_OF_AN_EDIT = 400  # to compile it
EDITS_IN_A_REQUEST = 40
MAX_SCREENED_CALLS = 12
MAX_UNREPORTED_CALLS = 20
MIN_CALLS = 6
MAX_CONFIRMING_CALLS = 60  # for an edit that does not mend everything
MAX_JUDGED = 10  # edits that get as far as the checks
MAX_FIRST_EDITS = 2  # that are tried with a second
MIN_AGREEMENT = 0.9  # with the solution, as a share of the variations

# Edits that mend a line which could never work, and so are worth a second even if that is all.
_CURES = {
    "NameError": ("undefined_name", "lowercase_constant"),
    "AttributeError": ("in_place_result",),
    "IndexError": ("loop_range",),
    "TypeError": ("in_place_result", "bracket_type", "loop_range", "item_for_list"),
}

Applied = tuple[int, ...]  # the numbers of the edits that others come on top of
Send = Callable[[EditRequest, dict[str, Any]], EditResults]  # with the calls' callables


class Examined(NamedTuple):
    """What the checks made of an answer."""

    failing: list[Case]
    passing: list[Call]


@dataclass(frozen=True)
class Subject:
    """One wrong answer, and how to reach it."""

    context: Context
    others: list[str]  # see `EditRequest`
    tested: list[Call]  # by the checks, if none of them stops early
    variations: list[Call]  # of those
    send: Send
    examine: Callable[[Answerer], Examined]  # runs the checks on the replies


@dataclass
class Discoveries:
    """What a search found. `history` and `mismatch` are of the call that the student is shown."""

    condition: Cause | None = None
    edits: list[Remark] = field(default_factory=list)  # with which every check passes
    partial: Remark | None = None  # an edit that mends all but empty inputs and later checks
    flaws: list[Remark] = field(default_factory=list)  # met by all calls that fail as the first
    effective: set[str] = field(default_factory=set)  # kinds of edit that change a wrong outcome
    varies: bool = False  # a call gave another value when it was made again
    wrong: dict[Call, Outcome] = field(default_factory=dict)  # also on variations
    history: History = field(default_factory=History)
    mismatch: Mismatch | None = None


def search(subject: Subject, finding: Finding) -> Discoveries | None:
    """Search as far as the budget goes. The result is None if the code does not fail here."""
    searching = _Search(subject)
    with suppress(_OutOfBudget, Stopped):  # an edit may hang in a library
        if not searching.start(finding.fatal or finding.mistake == "recursion"):
            return None
        searching.observe(finding.lines)
        searching.found.edits = searching.edits()
    return searching.found


class _OutOfBudget(Aborted):
    """The search has done all the work that it may, or the student's process makes no sense."""


class _Lead(NamedTuple):
    """An edit that does some good, but not enough."""

    mended: int  # calls that it gets right, beyond those that were right before
    number: int
    call: Call  # one that it still gets wrong


class _Search:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._name = subject.context.check.exercise
        self._work_left = MAX_WORK
        self._confirming_work_left = MAX_CONFIRMING_WORK
        self._judged = 0
        self._lucky: list[Remark | None] = []  # edits that alone get the screened calls right
        self.found = Discoveries()
        self._verdicts: dict[tuple[Call, bytes], bool] = {}

    def start(self, was_stopped: bool) -> bool:
        """Run the unedited code, and tell whether it fails here too.

        Unless the code `was_stopped` in grading too, or fails in no other way, a call that runs too
        long here only has a large input. It is left out until an edit is confirmed.
        """
        failing, passing = self._subject.examine(self._answerer((), UNEDITED))
        failing = [case for case in failing if case.log and self._is_about(case.call)]
        was_stopped |= all(case.outcome == OVERRUN for case in failing)
        cases = {case.call: case for case in failing if was_stopped or case.outcome != OVERRUN}
        self._knows_all = all(case.call in cases for case in failing)
        self._cases = cases
        # An empty input runs few lines, and many edits get it right.
        self._failing = sorted(cases, key=lambda call: (self._is_trivial(call), call.size))
        self._passing = [call for call in dict.fromkeys(passing) if self._is_about(call)]
        if not self._failing:
            return False
        self._unreported = self._unreported_calls([case.call for case in failing] + passing)
        work_of_a_call = (MAX_WORK - self._work_left) // (len(failing) + len(passing)) + 1
        calls = self._unreported + self._answered(self._subject.variations)
        calls = calls[: WORK_ON_VARIATIONS // work_of_a_call]
        outcomes = self._answerer((), UNEDITED)(calls) if calls else []
        ended = {n: each for n, each in zip(calls, outcomes, strict=True) if each != OVERRUN}
        self._variations = calls if was_stopped else list(ended)
        right = [call for call, outcome in ended.items() if self._is_right(call, outcome)]
        self._wrong_variations = [call for call in self._variations if call not in right]
        self.found.wrong = {call: cases[call].outcome for call in self._failing}
        self.found.wrong |= {call: outcome for call, outcome in ended.items() if call not in right}
        return True

    def _unreported_calls(self, reported: list[Call]) -> list[Call]:
        """A check reports only its last call. Any others are judged as variations are."""
        seen = set(map(recording_key, reported))
        calls = (each for each in self._subject.tested if each.repeatable and self._is_about(each))
        others = {key: call for call in calls if (key := recording_key(call)) not in seen}
        return self._answered(list(others.values())[:MAX_UNREPORTED_CALLS])

    def _is_about(self, call: Call) -> bool:
        return call.name in (self._subject.context.check.owner, RUN_CELL)

    def _is_trivial(self, call: Call) -> bool:
        return is_trivial(call, self._subject.context.solution)

    def _answered(self, calls: list[Call]) -> list[Call]:
        """The calls that the solution has a value for. The others may not be fair."""
        solution = self._subject.context.solution
        return [call for call in calls if solution and not ask_probe(solution, call, -1).fault]

    def observe(self, shown: str) -> None:
        """Find what the failing calls share, and watch the unedited code on them."""
        context, found = self._subject.context, self.found
        first = (n for n in self._failing[:MAX_SCREENED_CALLS] if lines_for(n, context) == shown)
        if is_shown := next(first, None) if shown else None:
            self._failing = list(dict.fromkeys([is_shown, *self._failing]))
        calls = [call for call in self._failing if not self._is_trivial(call)] or self._failing
        calls = [call for call in calls if self._way(call) == self._way(calls[0])]
        seen = self._send((), [UNEDITED], calls[:MAX_SCREENED_CALLS], observe=True)
        found.flaws = seen.flaws
        again = zip(calls, (each for trial in seen.trials for each in trial.outcomes), strict=False)
        found.varies = any(each.value != self._cases[call].outcome.value for call, each in again)
        if self._knows_all:
            names, wrong = context.parameter_names(calls[0]), self._wrong_variations
            right = [call for call in self._variations if call not in wrong]
            failing = self._failing + [call for call in wrong if call in self._unreported]
            passing = self._passing + [call for call in right if call in self._unreported]
            wrong, right = (
                [n for n in each if n not in self._unreported] for each in (wrong, right)
            )
            found.condition = shared_condition(names, failing, passing, wrong, right)
        if calls[0] == is_shown:
            failure = self._cases[calls[0]].failure
            found.history = seen.history
            found.mismatch = failure if isinstance(failure, Mismatch) else None

    def _way(self, call: Call) -> str | None:
        """How a call fails: the name of its exception, or None for a wrong value."""
        fault = self._cases[call].outcome.fault
        return fault.type_name if fault else None

    def edits(self) -> list[Remark]:
        """One edit, or else two, with which every check passes."""
        leads: list[_Lead] = []
        mending = self._mending((), self._failing[0], leads)
        if self._failing[0].reads_variable and not _is_distinctive(self._cases.values()):
            return []
        if len(self._failing + self._passing + self._variations) < MIN_CALLS:
            found = list(mending)  # too few calls to tell a mend from luck, unless it is unique
            return found[:1] if len({each.frame for each in found}) == 1 else []
        for edit in mending:
            return [edit]
        leads.sort(key=lambda each: -each.mended)
        for _, number, call in leads[:MAX_FIRST_EDITS]:
            for second in self._mending((number,), call, []):
                if second not in self._lucky:  # or else the first edit mends nothing that is tested
                    trials = self._send((), [number], [call]).trials
                    return [*(each.edit for each in trials if each.edit), second]
        return []

    def _mending(self, applied: Applied, call: Call, leads: list[_Lead]) -> Iterator[Remark]:
        """Yield each edit that mends the answer. Any that is only promising goes into `leads`."""
        start, has_more = 0, True
        while has_more:
            numbers = list(range(start, start := start + EDITS_IN_A_REQUEST))
            reply = self._send(applied, numbers, [call], prune=True)
            has_more, fitting = reply.has_more, []
            for trial in reply.trials:
                if not applied and trial.edit and trial.outcomes[0] != self._cases[call].outcome:
                    self.found.effective.add(trial.edit.kind)
                if self._is_right(call, trial.outcomes[0]):
                    fitting.append(trial.number)
                elif not applied and self._is_cure(trial, call):
                    leads.append(_Lead(0, trial.number, call))
            for trial in self._screened(applied, fitting, leads):
                if trial.edit and self._only_starts_a_loop(trial.edit):
                    continue
                if trial.edit and self._mends(applied, trial.number):
                    yield trial.edit
                elif not applied:
                    self._lucky.append(trial.edit)
                    self._note_if_partial(trial)

    def _only_starts_a_loop(self, edit: Remark) -> bool:
        """Whether an edit makes a loop that is right for other inputs run for an empty one."""
        is_header = edit.frame.code.startswith(("for ", "while "))
        return is_header and all(map(has_empty_argument, self._failing))

    def _is_cure(self, trial: Trial, call: Call) -> bool:
        """Whether an edit of a sure kind gets past the exception that a call raised."""
        before, after = self._cases[call].outcome.fault, trial.outcomes[0].fault
        is_past = before and not (after and after.type_name in (before.type_name, ""))
        cures = _CURES.get(before.type_name, ()) if before else ()
        return bool(is_past and trial.edit and trial.edit.kind in cures)

    def _screened(
        self, applied: Applied, numbers: list[int], leads: list[_Lead]
    ) -> Iterator[Trial]:
        """The edits that keep some passing calls right, and then get some failing ones right."""
        half = MAX_SCREENED_CALLS // 2
        failing = _spread(self._failing, half)
        for calls in (_spread(self._passing, 2), _spread(self._passing, half)):
            if numbers and calls:
                trials = self._send(applied, numbers, calls).trials
                numbers = [each.number for each in trials if not self._wrong_in(each, calls)]
        for trial in self._send(applied, numbers, failing).trials if numbers else ():
            if wrong := self._wrong_in(trial, failing):
                leads.append(_Lead(len(failing) - len(wrong), trial.number, wrong[0]))
                if (
                    not applied
                    and len(wrong) < len(failing)
                    and all(map(has_empty_argument, wrong))
                ):
                    self._note_if_partial(trial)
            else:
                yield trial

    def _note_if_partial(self, trial: Trial) -> None:
        """Keep the first edit that leaves only failures on empty inputs, or in later checks."""
        ordinary = [call for call in self._failing if not has_empty_argument(call)]
        if self.found.partial or not ordinary:
            return
        ordinary += self._passing
        calls = ordinary + [call for call in self._variations if not has_empty_argument(call)]
        calls = _spread(calls, MAX_CONFIRMING_CALLS)
        if len(calls) < MIN_CALLS or self._wrong_among(calls, (), trial.number):
            return
        left = self._examined((), trial.number).failing
        ordinary += [call for call in self._unreported if not has_empty_argument(call)]
        still_failing = {recording_key(case.call) for case in left if case.log}
        if left and still_failing.isdisjoint(map(recording_key, ordinary)):
            self.found.partial = trial.edit

    def _mends(self, applied: Applied, number: int) -> bool:
        """Whether an edit passes every check, and not by accident."""
        wrong = self._wrong_among(self._variations, applied, number)
        breaks_some = not set(wrong) <= set(self._wrong_variations)
        if breaks_some or len(wrong) > (1 - MIN_AGREEMENT) * len(self._variations):
            return False
        self._judged += 1
        if self._judged > MAX_JUDGED:
            raise _OutOfBudget
        if self._examined(applied, number).failing:
            return False
        # Code with a state may have come to pass by itself.
        return bool(self._wrong_among(self._failing[:1], (), UNEDITED))

    def _wrong_among(self, calls: list[Call], applied: Applied, number: int) -> list[Call]:
        outcomes = self._answerer(applied, number)(calls) if calls else []
        return self._wrong_in(Trial(number, None, outcomes), calls)

    def _wrong_in(self, trial: Trial, calls: list[Call]) -> list[Call]:
        pairs = zip(calls, trial.outcomes, strict=True)
        return [call for call, outcome in pairs if not self._is_right(call, outcome)]

    def _is_right(self, call: Call, outcome: Outcome) -> bool:
        """A quick verdict on one call, by the solution's outcome where that can be had."""
        solution, case = self._subject.context.solution, self._cases.get(call)
        # A function among the arguments may have a state, and then the results vary.
        is_steady = call.repeatable or not self.found.varies
        due = solution.ask(call) if solution and is_steady else None
        if due is None or (due.fault and due.fault.kind != FaultKind.RAISED):
            return not outcome.fault and (case is None or outcome != case.outcome)
        if due.fault or outcome.fault:
            raised = [each.fault and each.fault.type_name for each in (due, outcome)]
            return raised[0] == raised[1]
        if (call, outcome.value) not in self._verdicts:
            failure = next(iter(self._cases.values())).failure
            align = failure.align if isinstance(failure, Mismatch) else None
            self._verdicts[call, outcome.value] = same_outcome(outcome, due, align=align)
        return self._verdicts[call, outcome.value]

    def _examined(self, applied: Applied, number: int) -> Examined:
        return self._subject.examine(self._answerer(applied, number, confirm=True))

    def _answerer(self, applied: Applied, number: int, *, confirm: bool = False) -> Answerer:
        def answer(calls: list[Call]) -> list[Outcome]:
            for trial in self._send(applied, [number], calls, confirm=confirm).trials:
                return trial.outcomes
            raise _OutOfBudget

        return answer

    def _send(
        self,
        applied: Applied,
        numbers: list[int],
        calls: list[Call],
        *,
        prune: bool = False,
        confirm: bool = False,
        observe: bool = False,
    ) -> EditResults:
        work = self._confirming_work_left if confirm else self._work_left
        if work <= 0:
            raise _OutOfBudget
        steps = [call.steps for call in calls]
        about = self._name, self._subject.others
        request = EditRequest(*about, applied, numbers, steps, work, prune, confirm, observe)
        offered = {key: each for call in calls for key, each in call.callables.items()}
        reply = self._subject.send(request, offered)
        used = max(reply.work, 100) + prune * WORK_OF_AN_EDIT * len(reply.trials)
        if confirm:
            self._confirming_work_left -= used
        else:
            self._work_left -= used
        if reply.work >= work:  # so calls were stopped that might have ended
            raise _OutOfBudget
        for trial in reply.trials:
            is_known = trial.edit.kind in KINDS if trial.edit else trial.number == UNEDITED
            if len(trial.outcomes) != len(calls) or not is_known:
                raise _OutOfBudget
        return reply


def _is_distinctive(cases: Iterable[Case]) -> bool:
    """Whether a variable's right value is hard to hit by chance, as a small whole number is not."""
    values = (case.failure.expected for case in cases if isinstance(case.failure, Mismatch))
    numbers = flatten(tuple(values))
    return len(set(numbers)) >= MIN_EVIDENCE or any(map(has_many_digits, numbers))


def _spread(calls: list[Call], count: int) -> list[Call]:
    """At most this many of the calls, evenly spaced."""
    return calls[:: -(-len(calls) // count) or 1]
