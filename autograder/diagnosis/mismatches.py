"""Finds the cause of wrong values, by trying the rules in order, the cheapest first.

`cause_of_mismatch` first has an `Examiner` look at the values alone: type, parts, shape, numbers.
If that leaves the cause open, it makes further calls: to see whether an argument is ignored,
whether a listed mistake and one more give the same outputs, and whether only one row is used.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autograder.checks.failures import Mismatch
from autograder.diagnosis import forms
from autograder.diagnosis.evidence import MIN_EVIDENCE, Cause, Context, Sample
from autograder.diagnosis.forms import alike
from autograder.diagnosis.items import wrong_dict, wrong_items, wrong_table, wrong_text
from autograder.diagnosis.named import Mistake, aligned
from autograder.diagnosis.numbers import Patterns
from autograder.diagnosis.probes import ignored_argument, only_one_row
from autograder.suite.check import Case
from autograder.suite.state import plain_value
from autograder.values.compare import (
    Vector,
    agrees,
    as_numbers,
    flatten,
    only_real_numbers,
    parts_of,
)
from autograder.values.figures import LINE_DATA, counted, part_read_by
from autograder.values.printing import shown
from autograder.values.readings import is_reading

# Outputs of a listed mistake, with one more on top


_ON_TOP = {
    "sum_for_mean": "your result is n times too large for n rows, as a sum is in place of a mean",
    "fixed_size": "you divide by a fixed number, and not by the number of rows",
    "extra_division": "your result is n times too small for n rows",
    "unreduced": "your result has an axis too many: a sum or a mean is missing",
}


def known_wrong_answer(
    samples: list[Sample], context: Context, examine: Callable[[list[Sample]], Cause | None]
) -> Cause | None:
    """The cause, if these are the outputs of a listed mistake and one more.

    `examine` gives the cause of a difference between two sets of outputs.
    """
    if _variety([each.got for each in samples if each.failed]) < MIN_EVIDENCE:
        return None
    for mistake in context.mistakes:
        compared = list(_compared_with(mistake, samples))
        if len(compared) < len(samples) or not any(each.failed for each in compared):
            continue
        cause = None if _is_multiple(compared, samples) else examine(compared)
        if cause and cause.name in _ON_TOP:
            message = f"{mistake.hint} Apart from that, {_ON_TOP[cause.name]}."
            return Cause(f"{mistake.name}_and_{cause.name}", message)
    return None


def _variety(results: list[Any]) -> int:
    """How many different numbers, and results of other kinds, there are to go by."""
    others = {shown(each) for each in results if not only_real_numbers(each)}
    return max(len(others), len(np.unique(flatten(tuple(results)))))


def _compared_with(mistake: Mistake, samples: list[Sample]) -> Iterator[Sample]:
    """The student's outputs, with the mistake's as the expected ones. Ends where it has none."""
    for each in samples:
        outcome = mistake.respondent.ask(each.call)
        value = plain_value(outcome)
        if outcome.fault or not np.isfinite(flatten(value)).all():
            return
        value = aligned(each.got, value, each.align)
        yield Sample(each.call, each.got, value, failed=not alike(each.got, value))


def _expected_numbers(samples: list[Sample]) -> Vector:
    return flatten(tuple(each.expected for each in samples))


def _is_multiple(compared: list[Sample], samples: list[Sample]) -> bool:
    """Whether a mistake only scales the right result, and so would be one mistake told twice."""
    wrong, right = _expected_numbers(compared), _expected_numbers(samples)
    if wrong.shape != right.shape:
        return False
    return bool(np.allclose(wrong * (right @ right), right * (wrong @ right)))


# The order of the rules


VAGUE = ("wrong_shape", "wrong_part", "nearly")  # true, but they leave open why
OF_LENGTH = ("missing_items", "extra_items")  # an ignored argument may be behind these
_REST_IS_RIGHT = " The rest is right."


def cause_of_mismatch(failing: list[Case], samples: list[Sample], context: Context) -> Cause | None:
    """The cause that explains all these cases, each of which failed with a Mismatch."""
    mismatches = [case.failure for case in failing if isinstance(case.failure, Mismatch)]
    call, first = failing[0].call, mismatches[0]
    is_read = call.reads_variable or call.reads_figure  # and so has no arguments to vary
    if all(plain_value(case.outcome) is None for case in failing) and not is_read:
        printed = all(case.outcome.printed for case in failing)
        advice = " It prints, and print is not return." if printed else ""
        when = "" if len(failing) == len(samples) else " for some inputs"
        return Cause("nothing_returned", f"Your {call.title} returns None{when}.{advice}")
    if first.cause and context.check.edge and all(each.cause == first.cause for each in mismatches):
        return Cause(*first.cause)
    if call.reads_figure and (cause := _other_number_of_points(call.steps[-1].name, first)):
        return cause
    examine = Examiner(first, context).cause
    seen = examine(samples, subject_of(failing[0], first))
    if context.check.edge or is_read or (seen and seen.name not in (*VAGUE, *OF_LENGTH)):
        return seen
    # The rest makes further calls, and so costs more.
    if seen and seen.name in OF_LENGTH:
        return ignored_argument(samples, context) or seen
    some_parts_are_right = seen is not None and seen.name == "wrong_part"
    if not some_parts_are_right and (ignored := ignored_argument(samples, context)):
        return ignored
    return known_wrong_answer(samples, context, examine) or only_one_row(samples, context) or seen


def _other_number_of_points(accessor: str, mismatch: Mismatch) -> Cause | None:
    got, expected = mismatch.got, mismatch.expected
    are_rows = all(getattr(as_numbers(each), "ndim", 0) for each in (got, expected))
    if accessor not in LINE_DATA or not are_rows or len(got) == len(expected):
        return None
    drawn = "scatter plot" if accessor == "get_offsets" else "line"
    has = counted(len(got), "point")
    return Cause("wrong_count", f"Your {drawn} has {has}, and should have {len(expected)}.")


def subject_of(case: Case, mismatch: Mismatch) -> str:
    """What to call the value that was compared, which beside a cache is only part of a result."""
    if case.call.reads_figure:
        return part_read_by(case.call.steps[-1].name)
    if (name := case.call.steps[-1].name).startswith("<gradient"):
        return "The gradient of your result"
    if is_reading(name):
        return "What your code changes in place"
    if case.call.reads_variable or case.call.steps[-1].arguments is None:
        return f"Your {case.call.title}"
    parts = parts_of(plain_value(case.outcome)) or {}
    if parts and parts_of(mismatch.got) is None:
        return "One part of your result"
    return "Your result"


def in_contents(samples: list[Sample], subject: str, context: Context) -> Cause | None:
    """The cause, if it shows in the contents of a table, list, dict or text."""
    failing = [each for each in samples if each.failed]
    return (
        wrong_table(failing, subject)
        or wrong_items(samples, subject, context)
        or wrong_dict(failing, subject, context)
        or wrong_text(failing, subject)
    )


@dataclass(frozen=True)
class Examiner:
    """Looks for a cause in the values alone, going into tuples and dicts part by part."""

    standard: Mismatch  # its tolerances are the check's
    context: Context

    def cause(self, samples: list[Sample], subject: str = "Your result") -> Cause | None:
        """`subject` is what the message calls the value that is examined."""
        samples = sorted(samples, key=lambda each: not each.failed)
        failing = [each for each in samples if each.failed]
        if cause := in_contents(samples, subject, self.context):
            return cause
        if parts_of(failing[0].expected) is not None:
            return self._in_parts(samples, subject)
        fitting = [forms.fits(each, self.standard.exact_shape) for each in failing]
        if any(fitting) and (cause := forms.transposed(failing, subject)):
            return cause
        if all(fitting):
            return Patterns(samples, subject, self.context).cause()
        return None if any(fitting) else forms.wrong_shape(failing, subject)

    def _in_parts(self, samples: list[Sample], subject: str) -> Cause | None:
        failing = [each for each in samples if each.failed]
        model = failing[0].expected
        keys = _keys_of(model)
        if any(set(_keys_of(each.expected)) != set(keys) for each in failing):
            return None
        if isinstance(model, list) and any(len(_keys_of(s.expected)) != len(keys) for s in samples):
            return None  # its items are no parts with a meaning each
        if cause := forms.wrong_parts(failing, subject):
            return cause
        if not all(forms.same_parts(replace(each, expected=model)) for each in samples):
            return None
        wrong = [key for key in keys if any(self._part(each, key).failed for each in failing)]
        if not wrong:
            return None
        may_share_a_cause = len(wrong) > 1 and all(map(forms.fits, samples))
        if may_share_a_cause and (cause := Patterns(samples, subject, self.context).cause()):
            return cause
        causes = [self._in_part(samples, key, subject) for key in wrong]
        return _joined(causes, others_are_right=len(wrong) < len(keys))

    def _in_part(self, samples: list[Sample], key: object, whole: str) -> Cause:
        name = forms.part_name(key, samples[0].expected)
        subject = f"{forms.capitalised(name)} of {forms.uncapitalised(whole)}"
        cause = self.cause([self._part(each, key) for each in samples], subject)
        return cause or Cause("wrong_part", f"{subject} is wrong.")

    def _part(self, sample: Sample, key: object) -> Sample:
        got, expected = sample.got[key], sample.expected[key]
        rtol, atol, exact = self.standard.rtol, self.standard.atol, self.standard.exact_shape
        is_right = agrees(got, expected, rtol, atol, exact_shape=exact, skip_handles=True)
        return Sample(sample.call, got, expected, sample.failed and not is_right)


def _keys_of(value: Any) -> list[Any]:
    return list(parts_of(value) or ())


def _joined(causes: list[Cause], *, others_are_right: bool) -> Cause | None:
    """One cause from those of the wrong parts. It says only once that the rest is right."""
    names = list(dict.fromkeys(name for each in causes for name in each.name.split("_and_")))
    some_are_right = others_are_right or any(
        each.message.endswith(_REST_IS_RIGHT) for each in causes
    )
    if names == ["wrong_part"] and not some_are_right:
        return None
    name = next((each for each in names if each in VAGUE), "_and_".join(names))
    message = " ".join(each.message.removesuffix(_REST_IS_RIGHT) for each in causes)
    return Cause(name, message + _REST_IS_RIGHT if some_are_right else message)
