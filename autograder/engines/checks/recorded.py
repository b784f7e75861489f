"""The checks that `check()` runs on an exercise for which its author wrote no visible one.

The hidden checks are run on the solution with other inputs, and their calls are recorded as data.
What a check requires of each reply is found by trying it with a changed one. A value is recorded
only where the check hands the whole result straight to an assertion that allows one answer. Of
any other result, only the form is recorded. A call that the hidden checks make, a large argument
of theirs, and whatever may draw on secret data are never recorded.
"""

import ast
import inspect
import linecache
import textwrap
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from autograder.assignment.lesson import Lesson
from autograder.checks.calling import Watched
from autograder.checks.failures import Changed, Mismatch
from autograder.engines.checks.secret_data import secret_data_of
from autograder.runtime.calls import Call, Respondent, recording_key
from autograder.runtime.objects import sort_of
from autograder.runtime.outcomes import Fault, FaultKind, Outcome, Step
from autograder.source.compiled import answer_in, only_raises
from autograder.source.definitions import statements_of
from autograder.source.names import dotted, method_of, owner_of
from autograder.source.stubs import is_stub
from autograder.suite.check import Check
from autograder.suite.reference import running_beside
from autograder.suite.state import Exchange, FixtureState, plain_value
from autograder.values import wire
from autograder.values.compare import agrees, as_numbers, comparable, perturbed
from autograder.values.handles import handle_of

EXAMPLES = 6  # of each check
MAX_CALLS = 30  # in one example
MAX_BYTES = 20_000  # of one call, or of its result
SMALL_ARGUMENT = 32  # bytes; a number or a word may well occur in hidden and in other inputs
_COMPARING = ("assert_matches", "assert_gradient")
_COMPARES = "It gives the recorded results."
_FORM_ONLY = "It has the right form. Nothing else is checked here."
_DEFINED = "It is written. It is not run here."
# The forms that a check may refuse, each with its test.
_FORMS: dict[str, Callable[[Any], bool]] = {
    "None": lambda value: value is None,
    "text": lambda value: isinstance(value, str),
    "several numbers": lambda value: getattr(as_numbers(value), "size", 0) > 1,
}


class RecordedCall(Struct):
    """A call that must not fail, and what else is required of it."""

    steps: tuple[Step, ...]
    expected: bytes = b""  # empty: the value is not compared
    rtol: float = 0
    atol: float = 0
    exact_shape: bool = False
    keeps: tuple[int, ...] = ()  # the positions of the arguments that it may not change
    refused: tuple[str, ...] = ()  # keys of `_FORMS`


class RecordedCheck(Struct):
    """One of these checks, as it is stored in hints.dat."""

    exercise: str
    edge: bool
    examples: list[list[RecordedCall]]
    signatures: list[tuple[int, tuple[str, ...]]] = []  # counts of positions, and keywords

    @property
    def compares(self) -> bool:
        return any(call.expected for example in self.examples for call in example)


# Replaying


@dataclass(kw_only=True)
class ReplayedCheck(Check):
    recorded: RecordedCheck


def replayed(
    recorded: list[RecordedCheck], student: FixtureState, namespace: dict[str, Any] | None = None
) -> Iterator[Check]:
    """Make checks of recordings. `namespace` is the student's, if it is in this process."""
    for number, each in enumerate(recorded):

        def body(index: int, check: RecordedCheck = each) -> None:
            if not check.examples:
                _require_definition(check, student, namespace)
            for call in check.examples[index] if check.examples else ():
                _replay(call, student)

        yield ReplayedCheck(
            id=f"recorded {number}",
            title=_COMPARES if each.compares else _FORM_ONLY if each.examples else _DEFINED,
            exercise=each.exercise,
            points=0,
            edge=each.edge,
            body=body,
            fixtures={},
            examples=[wire.encode({"index": n}) for n in range(len(each.examples) or 1)],
            calls=[Call(call.steps) for ex in each.examples for call in ex] * each.compares,
            recorded=each,
        )


def _replay(call: RecordedCall, student: FixtureState) -> None:
    outcome = student.ask(Call(call.steps))
    got = plain_value(outcome)
    if call.expected:
        expected = wire.decode(call.expected)
        if not agrees(got, expected, call.rtol, call.atol, exact_shape=call.exact_shape):
            raise Mismatch(got, expected, call.exact_shape, call.rtol, call.atol)
    for form in call.refused:
        assert not _FORMS[form](got), f"It should not be {form}."
    if changed := tuple(position for position in outcome.changed if position in call.keeps):
        raise Changed(changed)


def _require_definition(
    check: RecordedCheck, student: FixtureState, namespace: dict[str, Any] | None
) -> None:
    """With no input to call it on, look at whether it is written and takes its arguments."""
    call = Call().then(owner_of(check.exercise), None, {}, None)
    student.ask(call)
    answer = answer_in(namespace or {}, check.exercise)
    for name in filter(None, (method_of(check.exercise), "__code__", "co_names")):
        call = call.then(name, None, {}, call.steps[-1].serial)
    assert student.respondent
    names = student.respondent.ask(call)  # these can be read from another process too
    is_bare_stub = not names.fault and plain_value(names) == ("NotImplementedError",)
    assert not (is_bare_stub or only_raises(answer) or _is_stub(answer)), "It is not written yet."
    for count, keywords in check.signatures if inspect.isfunction(answer) else ():
        try:
            signature = inspect.signature(answer, follow_wrapped=False)
            signature.bind(*range(count), **dict.fromkeys(keywords))
        except TypeError:
            raise AssertionError("Keep the parameters that its stub has.") from None


def _is_stub(answer: Any) -> bool:
    """Tell whether a function gets to its NotImplementedError before it can return."""
    with suppress(OSError, TypeError, SyntaxError):  # its source is not at hand
        return is_stub(statements_of(textwrap.dedent(inspect.getsource(answer)))[0])
    return False


# Recording


class Recorder:
    """Takes the hidden checks as students will meet them, and as drawn with another seed."""

    def __init__(
        self, assignment: Lesson, hidden: list[Check], others: list[Check], student: FixtureState
    ) -> None:
        self._assignment = assignment
        self._others = others
        self._student = student
        self._hidden = {check.id: check for check in hidden}
        calls = [call for check in hidden for call in check.calls]
        self._calls = {recording_key(call) for call in calls}
        arguments = (each for call in calls for each in call.steps[-1].arguments or ())
        self._arguments = {each for each in arguments if len(each) > SMALL_ARGUMENT}

    def checks_of(self, exercise: str) -> list[RecordedCheck]:
        """Record an exercise's checks. The first is no edge check, and compares if any does."""
        own = [check for check in self._others if check.exercise == exercise]
        with running_beside(self._assignment.secret):
            found = [RecordedCheck(exercise, each.edge, self._examples(each)) for each in own]
        self._student.release()
        found = sorted(
            (each for each in found if each.examples),
            key=lambda each: (each.edge, not each.compares),
        )
        if found and not found[0].edge:
            return found
        steps = (call.steps[0] for each in own for call in each.script if call.name == exercise)
        signatures = {
            (len(step.arguments) - len(step.keywords), step.keywords)
            for step in steps
            if step.arguments is not None and not any(map(_expects_errors, own))
        }
        return [RecordedCheck(exercise, False, [], sorted(signatures)), *found]

    def _examples(self, check: Check) -> list[list[RecordedCall]]:
        if check.exercise in self._assignment.variables:
            example = check.examples[0]
            log = self._run(check, example, {})[0]
            reads = [each for each in log if each[0].steps[-1].name == check.exercise]
            return [[self._form(check, example, each)] for each in reads[:1]]
        if check.has_secret or secret_data_of(check, self._assignment):
            return []
        fresh = [each for each in check.examples if each not in self._hidden[check.id].examples]
        return list(filter(None, (self._example(check, each) for each in fresh[:EXAMPLES])))

    def _example(self, check: Check, example: bytes) -> list[RecordedCall]:
        """Record all calls of an example if they can be judged, and else the first or none."""
        log, failure = self._run(check, example, {})
        if failure or not log or not self._may_be_shown(check, *log[0]):
            return []
        if len(log) <= MAX_CALLS and all(self._may_be_shown(check, *each) for each in log):
            calls = [self._compared(check, example, log, each) for each in log]
            if all(calls) and any(call and call.expected for call in calls):
                return list(filter(None, calls))
        is_fixed = recording_key(log[0][0]) in self._calls
        raising = replace(log[0][1], fault=Fault(FaultKind.RAISED, ancestors=_ANY_ERROR))
        if is_fixed or not self._run(check, example, {log[0][0]: raising})[1]:
            return []
        return [self._form(check, example, log[0])]

    def _may_be_shown(self, check: Check, call: Call, outcome: Outcome) -> bool:
        arguments = call.steps[-1].arguments or ()
        is_fixed = recording_key(call) in self._calls and (arguments or _has_value(outcome))
        return not (
            is_fixed
            or outcome.fault
            or call.callables
            or call.reads_variable
            or call.name != owner_of(check.exercise)
            or max(call.size, len(outcome.value)) > MAX_BYTES
            or self._arguments.intersection(arguments)
        )

    def _compared(
        self, check: Check, example: bytes, log: list[Exchange], exchange: Exchange
    ) -> RecordedCall | None:
        """Find what a check requires of one reply, or return None if that cannot be recorded."""
        call, outcome = exchange
        every = tuple(range(len(call.steps[-1].arguments or ())))
        keeps = tuple(
            position
            for position in every
            if position not in outcome.changed
            and isinstance(
                self._run(check, example, {call: replace(outcome, changed=(position,))})[1], Changed
            )
        )
        if not _has_value(outcome):
            return RecordedCall(call.steps, keeps=keeps)
        value = plain_value(outcome)
        other = wire.encode(perturbed(value))
        asked, failure = self._run(check, example, {call: replace(outcome, value=other)})
        if not failure and other != outcome.value and dict(asked).keys() == dict(log).keys():
            return RecordedCall(call.steps, keeps=keeps)  # the value does not count
        if (
            type(failure) is not Mismatch
            or failure.align
            or failure.__context__
            or asked[-1][0] != call
            or not (comparable(failure.expected) and _compares_whole_result(failure))
            or not agrees(value, failure.expected, failure.rtol, failure.atol)
        ):
            return None
        tolerances = float(failure.rtol), float(failure.atol)
        expected = wire.encode(failure.expected, keep=sort_of)  # as a result, so a view stays one
        return RecordedCall(call.steps, expected, *tolerances, failure.exact_shape, keeps)

    def _form(self, check: Check, example: bytes, exchange: Exchange) -> RecordedCall:
        """Find the forms that a check refuses, even where they hold the right value."""
        call, outcome = exchange
        value = plain_value(outcome)
        wrong: dict[str, Any] = {"None": None}
        if isinstance(value, int | float):
            wrong |= {"text": str(value), "several numbers": np.array([value, value])}
        refused = (
            form
            for form, other in wrong.items()
            if self._run(check, example, {call: replace(outcome, value=wire.encode(other))})[1]
        )
        return RecordedCall(call.steps, refused=tuple(refused))

    def _run(
        self, check: Check, example: bytes, changed: dict[Call, Outcome]
    ) -> tuple[list[Exchange], BaseException | None]:
        """Run a check on the solution's replies, with some changed. Return its log and failure."""
        student, solution = self._student, self._student.solution
        assert solution
        student.reset()
        student.respondent = Respondent(
            lambda calls: [changed.get(call) or solution.ask(call) for call in calls]
        )
        try:
            case = check.attempt(example, student)
        except Exception as error:  # the check tripped over the changed reply
            return student.log, error
        return case.log, case.failure


_ANY_ERROR = ("builtins.ValueError", "builtins.Exception", "builtins.BaseException")


def _has_value(outcome: Outcome) -> bool:
    value = plain_value(outcome)
    return value is not None and not handle_of(value)


def _expects_errors(check: Check) -> bool:
    return "TypeError" in inspect.unwrap(check.body).__code__.co_names


def _compares_whole_result(failure: Mismatch) -> bool:
    """Tell whether the failed assertion was given the student's function, or a call of it.

    Whatever a check does to a result before it compares it, such as sorting, allows other answers.
    """
    *_, (caller, line), (assertion, _) = traceback.walk_tb(failure.__traceback__)
    if assertion.f_code.co_name not in _COMPARING:
        return False
    if assertion.f_locals["at"] is not None:
        return isinstance(assertion.f_locals["function"], Watched)
    body = statements_of("".join(linecache.getlines(caller.f_code.co_filename)))
    for node in (part for each in body for part in ast.walk(each)):
        match node:
            case ast.Call(ast.Name("assert_matches"), [ast.Call(function), *_], lineno=first):
                if first == line:
                    return dotted(function)[:-1] == ("student",)
    return False
