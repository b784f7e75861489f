"""Learns what a check asks for, by trying it on wrong answers that are made from the solution.

Each wrong answer is the solution with its replies altered: other numbers, another length, and so
on. That settles two questions without reading the check's source:

- Can the check fail at all? If no wrong answer makes an assertion fail, it is refused.
- Does it compare a result with a fixed value, or only assert properties of it? Only a comparison
  needs the result in the solution's form.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pytest
from msgspec.structs import replace

from autograder.checks.failures import ATOL, Mismatch
from autograder.runtime.calls import Call, Respondent, recording_key
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.runtime.outcomes import Fault, FaultKind, Outcome
from autograder.suite.check import DROPPED, Case, Check
from autograder.suite.replies import FormMismatch
from autograder.suite.state import CallFailed, FixtureState, plain_value
from autograder.suite.traced import Traced
from autograder.suite.tracker import linked_in
from autograder.values import wire
from autograder.values.compare import (
    Incomparable,
    Misshapen,
    agrees,
    all_finite,
    conform,
    describe,
    flatten,
    leaves,
    perturbed,
    unflatten,
)
from autograder.values.kinds.frames import is_labelled

Change = Callable[[Any], Any]
Reply = Callable[[Call], Outcome]

TINY = 10 * ATOL  # below this, the default tolerance lets an error of a tenth pass
_SECONDS = 5.0  # for one example, besides ten times what the solution took
_SEED_NAMES = re.compile("seed|random|rng")
_NO_ATTRIBUTE = Fault(FaultKind.RAISED, "AttributeError", ancestors=("builtins.AttributeError",))
_BAD_VALUE = Fault(FaultKind.RAISED, "ValueError", ancestors=("builtins.ValueError",))


# Ways to alter a value. Each may raise where it does not apply.


def _numbers(change: Change) -> Change:
    def changed(value: Any) -> Any:
        if not is_labelled(value):
            return unflatten(change(flatten(value)), value)
        if value.ndim == 2:
            return value.apply(lambda column: _tried(changed, column))
        return type(value)(change(value.to_numpy(float)), value.index, name=value.name)

    return _in_each_part(changed)


def _scaled(factor: float) -> Change:
    return _numbers(lambda numbers: numbers * factor)


def _in_each_part(change: Change) -> Change:
    """Apply a change to each part of a tuple or a dict that it applies to."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(part) for key, part in value.items()}
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return _tried(change, value)

    return changed


def _tried(change: Change, value: Any) -> Any:
    with suppress(Exception):
        return change(value)
    return value


def _rows(choose: Callable[[list[int]], list[int]]) -> Change:
    """Make a value of the rows, items or characters at the positions that `choose` picks."""

    def changed(value: Any) -> Any:
        positions = choose(list(range(len(value))))
        if isinstance(value, dict | set | list | tuple | str):
            items: list[Any] = list(value.items() if isinstance(value, dict) else value)
            chosen = [items[each] for each in positions]
            return "".join(chosen) if isinstance(value, str) else type(value)(chosen)
        return getattr(value, "iloc", value)[positions]

    return changed


_reversed = _in_each_part(_rows(lambda rows: rows[::-1]))
_OTHER_CONTENTS: list[Change] = [
    perturbed,
    _numbers(lambda numbers: np.random.default_rng(0).normal(0, 1e3, numbers.size)),
    *map(_scaled, (0, -1)),
    _reversed,
]
_RESIZINGS: list[Change] = [
    _rows(lambda rows: rows[:-1]),
    _rows(lambda rows: rows[:1]),
    _rows(lambda rows: rows * 2),
    lambda value: np.stack([value, value]),
]
_OTHER_SIZES = [*_RESIZINGS, *map(_in_each_part, _RESIZINGS)]
_OTHER_FORMS: list[Change] = [
    *_OTHER_SIZES,
    _in_each_part(_rows(lambda rows: [])),
    _in_each_part(_rows(lambda rows: rows * 20)),
    _in_each_part(lambda value: value if len(value) else [0.0]),
    lambda value: np.ones(1),
    lambda value: "wrong",
]


class WrongAnswer(NamedTuple):
    """A wrong answer."""

    reply: Reply
    has_the_form: bool = False  # so if the check trips over it, it has looked at the contents
    wrap: Callable[[Call, Any], Any] | None = None
    is_listed: bool = False  # the author wrote it, so its exception is what the check is for


class Trials:
    """Runs one check on wrong answers."""

    def __init__(self, check: Check, student: FixtureState) -> None:
        assert student.solution
        self._check, self._student, self.solution = check, student, student.solution

    def altering(self, change: Change, name: str | None = None) -> Reply:
        """Make the answer whose results are changed: all of them, or one exercise's."""

        def reply(call: Call) -> Outcome:
            outcome = self.solution.ask(call)
            if outcome.fault or name not in (None, call.name):
                return outcome
            with suppress(Exception):
                return replace(outcome, value=wire.encode(change(plain_value(outcome))))
            return outcome

        return reply

    def attempt(self, wrong: WrongAnswer, example: bytes) -> Case:
        """Run one example leniently. An error in the check is the failure of the case."""
        student = self._student
        student.reset()
        student.respondent = Respondent(lambda calls: list(map(wrong.reply, calls)))
        student.lenient, student.wrap = True, wrong.wrap
        try:
            with cpu_limit(_SECONDS + 10 * self._check.slowest_example), np.errstate(all="ignore"):
                return self._check.attempt(example, student)
        except (Exception, OutOfTime) as error:
            return Case(student.log, error)
        finally:
            student.lenient, student.wrap, student.respondent = False, None, None
            student.reset()

    def passed_by(self, reply: Reply) -> Iterator[Case]:
        """Yield the examples that an answer passes."""
        cases = (self.attempt(WrongAnswer(reply), example) for example in self._check.examples)
        return (case for case in cases if not case.failure or isinstance(case.failure, DROPPED))

    def fails(self, reply: Reply) -> bool:
        failures = (self.attempt(WrongAnswer(reply), each).failure for each in self._check.examples)
        return any(each and not isinstance(each, DROPPED) for each in failures)

    def catches(self, answers: list[WrongAnswer]) -> bool:
        """Tell whether the check itself objects to one of these, and not merely the grader."""
        for example in self._check.examples:
            for wrong in answers:
                failure = self.attempt(wrong, example).failure
                if wrong.is_listed and isinstance(failure, CallFailed):
                    return True
                if failure is None or isinstance(failure, (CallFailed, FormMismatch, *DROPPED)):
                    continue
                if wrong.wrap and isinstance(failure, Mismatch | Incomparable):
                    continue  # `assert_matches` cannot read a traced value
                if wrong.has_the_form or _is_assertion(failure):
                    return True
        return False


def _is_assertion(failure: BaseException | None) -> bool:
    return isinstance(failure, AssertionError | Misshapen | pytest.fail.Exception)


# Can a check fail?


def why_it_cannot_fail(
    checks: list[Check], student: FixtureState, mistakes: list[Respondent]
) -> str | None:
    """Tell the author what is wrong with a check, given as its cases, or return None if it's sound.

    `mistakes` are those that the author has listed for its exercise.
    """
    advice = _tolerance_advice(checks, student)
    for check in checks:
        check.comparisons = []
    if advice:
        return advice
    listed = [WrongAnswer(each.ask, is_listed=True) for each in mistakes]
    if any(_can_fail(each, Trials(each, student), listed) for each in checks):
        return None
    name = checks[0].owner
    return (
        f"cannot fail: no wrong result of {name} makes an assertion fail. Assert something of "
        f"student.{name}, as in assert_matches(student.{name}, reference.{name}, ...). Arguments "
        "and results are copies, so use assert_unchanged to see whether an argument is changed. "
        "If the check is sound, write a @mistake that it catches."
    )


def _can_fail(check: Check, trials: Trials, listed: list[WrongAnswer]) -> bool:
    def with_side_effects(call: Call) -> Outcome:
        positions = tuple(range(len(call.steps[-1].arguments or ())))
        return replace(trials.solution.ask(call), changed=positions, generators=())

    def does_nothing(call: Call) -> Outcome:
        return Outcome(wire.encode(None))

    def raises(call: Call) -> Outcome:
        return Outcome(fault=_BAD_VALUE)

    def never_raises(call: Call) -> Outcome:
        return does_nothing(call) if (outcome := trials.solution.ask(call)).fault else outcome

    def without_attributes(call: Call) -> Outcome:
        return Outcome(fault=_NO_ATTRIBUTE) if len(call.steps) > 1 else trials.solution.ask(call)

    names = (check.owner, None)
    contents = [trials.altering(change, name) for name in names for change in _OTHER_CONTENTS]
    others = [_erratic(trials), with_side_effects, does_nothing, without_attributes]
    others += [raises, never_raises]
    others += [trials.altering(change, name) for name in names for change in _OTHER_FORMS]
    answers = [WrongAnswer(each, has_the_form=True) for each in contents]
    answers += map(WrongAnswer, others)
    if trials.catches(answers):
        return True
    if _catches_inconsistency(trials):
        # It compares the student with themselves. That is a test only of random code, or of
        # objects that might share their state. Whatever else it asserts must be seen for sure.
        return _may_vary(check, trials) or trials.catches([_traced(trials, sure=True), *listed])
    return trials.catches([_traced(trials, sure=False), *listed])


def _erratic(trials: Trials) -> Reply:
    """Make an answer that is off by another amount for each input, which breaks any symmetry."""
    inputs: dict[int, dict[bytes, int]] = {}  # by case: the number of each

    def reply(call: Call) -> Outcome:
        seen = inputs.setdefault(call.steps[-1].case, {})
        times = seen.setdefault(recording_key(call), len(seen)) % 5
        change = partial(reduce, lambda value, _: perturbed(value), range(times))
        return trials.altering(change)(call)

    return reply


def _traced(trials: Trials, *, sure: bool) -> WrongAnswer:
    """Unless we must be `sure`, a value that cannot be followed counts in the check's favour."""

    def wrap(call: Call, value: Any) -> Any:
        return value if linked_in(value) else Traced(value, recording_key(call))

    return WrongAnswer(trials.solution.ask, has_the_form=not sure, wrap=wrap)


def _catches_inconsistency(trials: Trials) -> bool:
    """Try an answer that gives something else when it is asked the same again."""
    first: dict[tuple[int, bytes], int] = {}
    altered = trials.altering(perturbed)

    def reply(call: Call) -> Outcome:
        step = call.steps[-1]
        is_first = first.setdefault((step.case, recording_key(call)), step.serial) == step.serial
        return trials.solution.ask(call) if is_first else altered(call)

    return trials.catches([WrongAnswer(reply)])


def _may_vary(check: Check, trials: Trials) -> bool:
    """Tell whether the exercise is random or makes objects."""
    words = [word for call in check.calls for word in call.steps[-1].keywords]
    with suppress(TypeError, ValueError):
        words += inspect.signature(trials.solution.namespace[check.owner]).parameters
    return (
        check.has_state
        or any(map(_SEED_NAMES.search, words))
        or any(len(call.steps) > 1 and not call.reads_variable for call in check.calls)
        or any(trials.solution.ask(call).generators for call in check.calls)
    )


def _tolerance_advice(checks: list[Check], student: FixtureState) -> str | None:
    """Say so if all the numbers that a check compares are lost in its tolerance."""
    name = checks[0].owner
    trials = [Trials(each, student) for each in checks]

    def accepts(*factors: float) -> bool:
        answers = ((each, each.altering(_scaled(by), name)) for each in trials for by in factors)
        return not any(each.fails(reply) for each, reply in answers)

    noted = [each for check in checks for each in check.comparisons if _largest(each.expected)]
    if noted:
        largest = max(_largest(each.expected) for each in noted)
        is_loose = all(map(_is_loose, noted)) and accepts(0.9)
    else:  # it may compare with `reference` through np.allclose or pytest.approx
        own = [call for check in checks for call in check.calls if call.name == name]
        largest = max((_largest(plain_value(trials[0].solution.ask(c))) for c in own), default=0)
        compares = any(each.uses_reference and not each.comparisons for each in checks)
        is_loose = compares and 0 < largest < TINY and accepts(0, -1, 2)
    if not is_loose:
        return None
    return (
        f"lets wrong numbers pass: those of {name} are at most {largest:.2g}, which is lost in "
        "its tolerance. State one that suits them, as in assert_matches(..., rtol=1e-5, atol=0). "
        "If the right value is 0 but for rounding, expect 0.0."
    )


def _largest(value: Any) -> float:
    numbers = np.abs(flatten(value))
    return float(numbers[np.isfinite(numbers)].max(initial=0))


def _is_loose(comparison: Mismatch) -> bool:
    expected, rtol, atol = comparison.expected, comparison.rtol, comparison.atol
    is_tiny = _largest(expected) < TINY
    if atol is ATOL and is_tiny:  # the default is this very object, and a stated 1e-6 is another
        return True
    zeros = _scaled(0)(expected)
    lets_zeros_pass = not _largest(zeros) and agrees(zeros, expected, rtol, atol)
    # With tiny numbers, a stated `atol` is the author's word that they count as 0.
    return lets_zeros_pass and (rtol >= 1 or not is_tiny)


# Does a check need the solution's form?


class FormRequirements:
    """What one check demands of results. Each fact is found when a student's answer needs it."""

    def __init__(self, check: Check, student: FixtureState) -> None:
        self._trials = Trials(check, student)
        self._compares = cache(self._find_if_it_compares)
        self._overlooks_size = cache(self._find_if_it_overlooks_size)

    def verdict(self, strict: Case, lenient: Case) -> Case:
        """Choose between the two runs of an example. No failure shows what the check does not."""
        mismatch = strict.failure
        if not isinstance(mismatch, FormMismatch):
            return strict
        if lenient.failure is None and not any(map(self._passed_wrongly, lenient.form_mismatches)):
            return lenient
        if not mismatch.call.reads_variable and self._compares(mismatch.call.name):
            return strict
        failure = lenient.failure
        if isinstance(failure, FormMismatch):
            return Case(lenient.log, _without_values(failure))
        if _is_assertion(failure) and (isinstance(failure, Mismatch) or not _is_void(mismatch)):
            return lenient
        return Case(strict.log, _without_values(mismatch))

    def _passed_wrongly(self, mismatch: FormMismatch) -> bool:
        """A comparison can pass a wrong size through broadcasting, or through `zip`."""
        name = mismatch.call.name
        return _is_void(mismatch) or (self._compares(name) and self._overlooks_size(name))

    def _find_if_it_compares(self, name: str) -> bool:
        """A comparison fails other numbers, and the same ones in another order if there is one."""
        trials, differs = self._trials, []

        def reordered(value: Any) -> Any:
            differs.append(wire.encode(other := _reversed(value)) != wire.encode(value))
            return other

        if not trials.fails(trials.altering(perturbed, name)):
            return False
        return trials.fails(trials.altering(reordered, name)) or not any(differs)

    def _find_if_it_overlooks_size(self, name: str) -> bool:
        answers = map(partial(self._trials.altering, name=name), _OTHER_SIZES)
        return any(
            case.form_mismatches for each in answers for case in self._trials.passed_by(each)
        )


def _is_void(mismatch: FormMismatch) -> bool:
    """Recognise a result of which nearly any property holds: None, nan, empty or complex.

    So is anything in place of a bool, since `assert` takes even "False" and [False] for true.
    """
    got, expected = mismatch.got, mismatch.expected
    if isinstance(expected, bool | np.bool_):
        return True
    if _is_complex(got) and not _is_complex(expected):  # NumPy orders them by their real parts
        return True
    with suppress(TypeError):
        if len(got) == 0 and len(expected) > 0:
            return True
    return got is None or (all_finite(expected) and not all_finite(got) and _fits(mismatch))


def _is_complex(value: Any) -> bool:
    with suppress(Exception):
        return any(map(np.iscomplexobj, leaves(value)))
    return False


def _fits(mismatch: FormMismatch) -> bool:
    with suppress(Misshapen):
        conform(mismatch.got, mismatch.expected)
        return True
    return False


def _without_values(mismatch: FormMismatch) -> AssertionError:
    """Say what is wrong with a result's form, with none of the solution's numbers or labels."""
    got, expected = mismatch.got, mismatch.expected
    if got is None:
        advice = "" if mismatch.call.reads_variable else " Is a `return` missing?"
        return AssertionError(f"It gives None.{advice}")
    if _fits(mismatch):
        return AssertionError("It holds nan or an infinity.")
    if _form_of(got) == _form_of(expected):
        return AssertionError("It has other labels or parts than the check looks for.")
    return AssertionError(f"It is {_form_of(got)}, and the check is for {_form_of(expected)}.")


def _form_of(value: Any) -> str:
    if is_labelled(value):
        return f"a {type(value).__name__} of shape {value.shape}"
    if isinstance(value, tuple) and any(map(is_labelled, value)):
        return f"a tuple of {' and '.join(map(_form_of, value[:4]))}"
    return f"a dict of {len(value)}" if isinstance(value, dict) else describe(value)
