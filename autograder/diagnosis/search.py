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
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from autograder.checks.failures import Mismatch
from autograder.diagnosis.conditions import EMPTY_FAILS_TOO, has_empty_argument, shared_condition
from autograder.diagnosis.evidence import MIN_EVIDENCE, Cause, Context
from autograder.diagnosis.named import same_outcome
from autograder.diagnosis.pasting import lines_for
from autograder.diagnosis.probes import ask_probe
from autograder.runtime.calls import Answerer, Call
from autograder.runtime.edits import RUN_CELL, UNEDITED, EditRequest, EditResults, Remark, Trial
from autograder.runtime.outcomes import Aborted, FaultKind, Outcome
from autograder.source.flaws import FLAWS
from autograder.source.mutations import KINDS
from autograder.submission.result import Finding
from autograder.suite.check import Case
from autograder.values.compare import flatten

MAX_WORK = 400_000  # lines run and functions called, for one exercise
WORK_OF_AN_EDIT = 400  # to compile it
EDITS_IN_A_REQUEST = 40
MAX_SCREENED_CALLS = 12
MIN_CALLS = 6
MAX_CONFIRMING_CALLS = 60  # for an edit that does not mend everything
MAX_JUDGED = 10  # edits that get as far as the checks
MAX_FIRST_EDITS = 2  # that are tried with a second
MIN_AGREEMENT = 0.9  # with the solution, as a share of the variations

# Causes that leave open where the mistake is. Any other says what to mend, and gets no search.
_UNNAMED = (None, "exception", "index_error", "wrong_part", "wrong_shape", "nearly", "some_entries")
_OPEN = (
    *_UNNAMED,
    *("constant", "unchanged", "offset", "wrong_type", "nothing_returned", "not_finite"),
    *("undefined_name", "unset_variable", "none_used", "not_callable", "function_not_called"),
    *("shape_error", "axis_error", "not_an_integer", "empty_selection", "division_by_zero"),
    *("item_for_list", "bracket_type", "not_iterable", "no_such_method"),
    *("not_a_sequence", "absent_item", "recursion", "timeout", "memory", "signature"),
    *("reversed", "wrong_order", "missing_items", "extra_items", "repeats_dropped"),
    *("wrong_rows", "wrong_columns", "wrong_column", "opposite", "wrong_items"),
    *("ignored_argument", "first_row_only", "last_row_only"),
)
# Edits that mend a line which could never work, and so are worth a second even if that is all.
_CURES = ("undefined_name", "in_place_result", "bracket_type", "loop_range", "item_for_list")


# The student's process chooses the line, and could spell a hidden input with it.
_NOT_WHERE = "One of your lines needs a small change: {}."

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
    variations: list[Call]  # of the checks' inputs
    send: Send
    examine: Callable[[Answerer], Examined]  # runs the checks on the replies


def is_worth_a_search(finding: Finding) -> bool:
    """Whether a finding leaves open what to mend."""
    return finding.mistake in _OPEN


def refined(finding: Finding, subject: Subject) -> Finding:
    """Add what the failing inputs share, and the line to mend or else a flaw that they all meet."""
    search = _Search(subject)
    condition, seen, edits = None, EditResults([], False, 0), []
    with suppress(_OutOfBudget):
        if not search.start(finding.lines):
            return finding
        condition, seen = search.condition(), search.watched()
        edits = search.edits()
    message = finding.message.removesuffix(f" {EMPTY_FAILS_TOO}")
    sentences = [message]
    if finding.frames and not finding.fatal:
        sentences.append(seen.at_error if search.starts_as_shown else "")
    name = subject.context.check.exercise
    flaws = [each for each in seen.flaws if _bears_on(each, finding, name, search.effective)]
    if edits:
        located: Cause | None = _on_edits(edits, finding)
    else:
        located = _on_flaw(flaws, finding) or _on_partial_edit(search.partial, finding)
    if finding.got == "None" and seen.fell_off and not located:
        sentences.append("It gets to its end, and meets no `return` on the way.")
    causes = [each for each in (condition, located) if each]
    last = EMPTY_FAILS_TOO if message != finding.message and not (condition or edits) else ""
    safe = [condition.message] if condition else []  # it names parameters, and no value
    safe += [_NOT_WHERE.format(KINDS[edits[0].kind])] if edits else []
    return replace(
        finding,
        message=" ".join(filter(None, (*sentences, *(each.message for each in causes), last))),
        mistake=causes[-1].name if causes and finding.mistake in _UNNAMED else finding.mistake,
        safe_message=" ".join(safe) or finding.safe_message,
        group=condition.message[condition.message.index("fails") :] if condition else "",
        to_mend=tuple(each.frame for each in edits),
    )


def _on_edits(edits: list[Remark], finding: Finding) -> Cause:
    first, *others = edits
    words = KINDS[first.kind]
    told = f"Look at {_place_of(first, finding)}: {words}."
    if not others:
        is_told = _is_last_frame(first, finding) and finding.mistake in (first.kind, "not_callable")
        outlook = "With one small change there, your answer passes."
        return Cause(first.kind, outlook if is_told else f"{told} {outlook}")
    (second,) = others
    more = "it has the same mistake" if second.kind == first.kind else KINDS[second.kind]
    then = "Also," if second.frame == first.frame else f"Then look at {_place_of(second, finding)}:"
    outlook = "With both of these mended, your answer passes."
    return Cause(first.kind, f"{told} {then} {more}. {outlook}")


def _on_partial_edit(edit: Remark | None, finding: Finding) -> Cause | None:
    if edit is None:
        return None
    outlook = "One small change there mends this failure, though other inputs still fail."
    return Cause(edit.kind, f"Look at {_place_of(edit, finding)}: {KINDS[edit.kind]}. {outlook}")


def _bears_on(flaw: Remark, finding: Finding, name: str, effective: set[str]) -> bool:
    """Whether a flaw has a part in this failure. Many do no harm.

    `effective` has the kinds of edit that change what the failing call gives.
    """
    if any(f"{what} '{flaw.name}'" in finding.message for what in ("name", "local variable")):
        return False  # Python says that there is no such variable
    match flaw.kind:
        case "no_result":  # a helper may rightly return nothing
            return finding.got == "None" and flaw.name == name
        case "endless_loop":
            return finding.fatal
        case "fixed_condition" | "moving_bound":  # the loop ends only by an exception
            return finding.fatal or bool(finding.frames)
        case "never_run":
            return finding.got in ("[]", "()") and name == flaw.frame.function
        case "loop_range":
            return "IndexError" in finding.message and _is_last_frame(flaw, finding)
        case "shrunk_while_indexing":
            return "IndexError" in finding.message
        case "changed_while_looping" | "unused_result" | "in_place_result":
            return flaw.kind in effective
    return True


def _on_flaw(flaws: list[Remark], finding: Finding) -> Cause | None:
    for flaw in (each for kind in FLAWS for each in flaws if each.kind == kind):
        words = FLAWS[flaw.kind].format(name=flaw.name)
        is_aside = finding.frames and flaw.kind == "early_return"  # it raises no exception
        look = "Apart from that, look" if is_aside else "Look"
        place = _place_of(replace(flaw, name=""), finding)
        return Cause(flaw.kind, f"{look} at {place}: {words}.")
    return None


def _place_of(remark: Remark, finding: Finding) -> str:
    """Name a line, and the part of it if it is long. One that is quoted already is not again."""
    frame, part = remark.frame, remark.name
    line = f"line {frame.line}"
    if not _is_last_frame(remark, finding):
        line += f" of {frame.place} (`{frame.code}`)"
    is_clear = frame.code.count(part) == 1 and len(part) < len(frame.code) / 2
    return f"`{part}` in {line}" if part and is_clear else line


def _is_last_frame(remark: Remark, finding: Finding) -> bool:
    return remark.frame in finding.frames[-1:]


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
        self._judged = 0
        self.starts_as_shown = False  # the first failing call is the one that the student sees
        self.effective: set[str] = set()  # the kinds of edit that change the first failing outcome
        self.partial: Remark | None = None  # mends all but empty inputs and later checks
        self._verdicts: dict[tuple[Call, bytes], bool] = {}

    def start(self, shown: str) -> bool:
        """Run the unedited code, and tell whether it fails here too. `shown` is a call's lines."""
        failing, passing = self._subject.examine(self._answerer((), UNEDITED))
        cases = {case.call: case for case in failing if case.log and self._is_about(case.call)}
        self._cases = cases
        # An empty input runs few lines, and many edits get it right.
        self._failing = sorted(cases, key=lambda call: (has_empty_argument(call), call.size))
        self._passing = [call for call in dict.fromkeys(passing) if self._is_about(call)]
        if not self._failing:
            return False
        for call in self._failing[:MAX_SCREENED_CALLS] if shown else ():
            if lines_for(call, self._subject.context) == shown:
                self._failing = list(dict.fromkeys([call, *self._failing]))
                self.starts_as_shown = True
                break
        self._variations = self._answered(self._subject.variations)
        self._wrong_variations = self._wrong_among(self._variations, (), UNEDITED)
        return True

    def _is_about(self, call: Call) -> bool:
        return call.name in (self._subject.context.check.owner, RUN_CELL)

    def _answered(self, calls: list[Call]) -> list[Call]:
        """The calls that the solution has a value for. The others may not be fair."""
        solution = self._subject.context.solution
        return [call for call in calls if solution and not ask_probe(solution, call, -1).fault]

    def condition(self) -> Cause | None:
        names = self._subject.context.parameter_names(self._failing[0])
        right = [call for call in self._variations if call not in self._wrong_variations]
        return shared_condition(names, self._failing, self._passing, self._wrong_variations, right)

    def watched(self) -> EditResults:
        """Watch the unedited code on the failing calls."""
        ordinary = [call for call in self._failing if not has_empty_argument(call)]
        return self._send((), [UNEDITED], (ordinary or self._failing)[:MAX_SCREENED_CALLS])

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
                    self.effective.add(trial.edit.kind)
                if self._is_right(call, trial.outcomes[0]):
                    fitting.append(trial.number)
                elif not applied and self._is_cure(trial, call):
                    leads.append(_Lead(0, trial.number, call))
            for trial in self._screened(applied, fitting, leads):
                if trial.edit and self._mends(applied, trial.number):
                    yield trial.edit
                elif not applied:
                    self._note_if_partial(trial)

    def _is_cure(self, trial: Trial, call: Call) -> bool:
        """Whether an edit of a sure kind gets past the exception that a call raised."""
        before, after = self._cases[call].outcome.fault, trial.outcomes[0].fault
        is_past = before and not (after and after.type_name in (before.type_name, ""))
        return bool(is_past and trial.edit and trial.edit.kind in _CURES)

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
        if self.partial or not ordinary:
            return
        ordinary += self._passing
        calls = ordinary + [call for call in self._variations if not has_empty_argument(call)]
        calls = _spread(calls, MAX_CONFIRMING_CALLS)
        if len(calls) < MIN_CALLS or self._wrong_among(calls, (), trial.number):
            return
        left = self._subject.examine(self._answerer((), trial.number)).failing
        if left and {case.call for case in left if case.log}.isdisjoint(ordinary):
            self.partial = trial.edit

    def _mends(self, applied: Applied, number: int) -> bool:
        """Whether an edit passes every check, and not by accident."""
        wrong = self._wrong_among(self._variations, applied, number)
        breaks_some = not set(wrong) <= set(self._wrong_variations)
        if breaks_some or len(wrong) > (1 - MIN_AGREEMENT) * len(self._variations):
            return False
        self._judged += 1
        if self._judged > MAX_JUDGED:
            raise _OutOfBudget
        if self._subject.examine(self._answerer(applied, number)).failing:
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
        due = solution.ask(call) if solution and call.repeatable else None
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

    def _answerer(self, applied: Applied, number: int) -> Answerer:
        def answer(calls: list[Call]) -> list[Outcome]:
            for trial in self._send(applied, [number], calls).trials:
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
    ) -> EditResults:
        if self._work_left <= 0:
            raise _OutOfBudget
        steps = [call.steps for call in calls]
        others = self._subject.others
        request = EditRequest(self._name, others, applied, numbers, steps, self._work_left, prune)
        offered = {key: each for call in calls for key, each in call.callables.items()}
        reply = self._subject.send(request, offered)
        self._work_left -= max(reply.work, 100) + prune * WORK_OF_AN_EDIT * len(reply.trials)
        for trial in reply.trials:
            is_known = trial.edit.kind in KINDS if trial.edit else trial.number == UNEDITED
            if len(trial.outcomes) != len(calls) or not is_known:
                raise _OutOfBudget
        return reply


def _is_distinctive(cases: Iterable[Case]) -> bool:
    """Whether a variable's right value is hard to hit by chance, as a small whole number is not."""
    values = (case.failure.expected for case in cases if isinstance(case.failure, Mismatch))
    numbers = flatten(tuple(values))
    return len(set(numbers)) >= MIN_EVIDENCE or any(n != float(f"{n:.3g}") for n in numbers)


def _spread(calls: list[Call], count: int) -> list[Call]:
    """At most this many of the calls, evenly spaced."""
    return calls[:: -(-len(calls) // count) or 1]
