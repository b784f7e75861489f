"""Causes that show in the numbers of a result that has the right shape."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import MIN_EVIDENCE, Cause, Context, Sample
from autograder.diagnosis.factors import wrong_factor
from autograder.diagnosis.forms import LOOSE_ATOL, LOOSE_RTOL, alike, close
from autograder.values.compare import (
    Vector,
    agrees,
    all_finite,
    conform,
    flatten,
    near,
    only_real_numbers,
    parts_of,
)

LARGE_INPUT = 15  # from about here, an exponential swamps whatever is added to it
_LONE_FACTORS = (
    (-1, "sign", "has the wrong sign."),
    (100, "percentage", "is 100 times too large, as a percentage is in place of a share."),
    (0.01, "percentage", "is 100 times too small, as a share is in place of a percentage."),
)


class Patterns:
    """Looks for a pattern between the student's numbers and the expected ones.

    Each rule is a method that gives a cause or None, and `cause` lists them in order. A pattern
    must hold for the passing samples too, or it is not the cause.
    """

    def __init__(self, samples: list[Sample], subject: str, context: Context) -> None:
        """The sample that the student is shown comes first."""
        self._samples = samples
        self._subject = subject
        self._context = context
        self._failing = [each for each in samples if each.failed]
        self._are_real = all(only_real_numbers(each.expected) for each in samples)
        self._pairs = [_numbers_of(each) for each in samples]
        self._wrong_pairs = [
            pair for pair, each in zip(self._pairs, samples, strict=True) if each.failed
        ]
        self._got, self._expected = _joined(self._pairs)

    def cause(self) -> Cause | None:
        """The cause that the first fitting rule gives."""
        if not all(expected.size for _, expected in self._wrong_pairs):
            return None
        if not (self._are_real or all(map(_only_numbers_differ, self._failing))):
            return None
        if not np.isfinite(self._got).all():
            return self._not_finite()
        if not np.isfinite(self._expected).all():
            return None
        if not self._are_real:  # complex numbers, or numbers in a table
            return self._scaled()
        rules = (
            self._through_floats,
            self._truncated,
            self._rounded,
            self._lone_number,
            self._unchanged,
            self._scaled,
            self._shifted,
            self._levelled,
            self._some_entries,
            self._nearly,
        )
        return next(filter(None, (rule() for rule in rules)), None)

    @cached_property
    def _inputs(self) -> list[list[Any]]:
        return [each.call.arguments() for each in self._samples]

    @cached_property
    def _parameters(self) -> list[str]:
        return self._context.parameter_names(self._samples[0].call)

    @cached_property
    def _only_large_inputs(self) -> bool:
        """Whether ordinary inputs pass, and every failing one holds a large number."""
        inputs = (flatten(tuple(each.call.arguments())) for each in self._failing)
        largest = [np.abs(each).max(initial=0) for each in inputs]
        return self._context.check.edge and min(largest) >= LARGE_INPUT

    @cached_property
    def _varied(self) -> bool:
        """Whether the expected numbers differ enough for a pattern to mean anything."""
        return len(np.unique(np.abs(self._expected).round(6))) >= MIN_EVIDENCE

    def _not_finite(self) -> Cause | None:
        spoilt = [not np.isfinite(got).all() for got, _ in self._wrong_pairs]
        if self._only_large_inputs and any(spoilt):
            return Cause(
                "overflow",
                f"{self._subject} is right for ordinary inputs, but for large ones it loses "
                "accuracy and becomes nan or inf. In floats, e^710 is inf, e^-746 is 0, and "
                "1 - e^-38 is exactly 1. Rearrange so that none of these can do harm.",
            )
        if all(spoilt):
            return Cause(
                "not_finite",
                f"{self._subject} holds nan or inf. Look for a division by 0, a mean of nothing, "
                "or the logarithm or root of a number that is not positive.",
            )
        return None

    def _through_floats(self) -> Cause | None:
        """Integers that are too long for a float have lost their last digits."""
        are_integers = all(type(each.expected) is int for each in self._failing)
        if not are_integers or not all(abs(each.expected) > 2**53 for each in self._failing):
            return None
        if not near(*_joined(self._wrong_pairs), 1e-12, 0).all():
            return None
        return Cause(
            "float_for_integer",
            f"{self._subject} is wrong in its last digits. A float holds only about 16 of them: "
            "work with integers throughout, and divide with // and not /.",
        )

    def _truncated(self) -> Cause | None:
        got, expected = _joined(self._wrong_pairs)
        if not (
            np.array_equal(got, np.trunc(expected))
            and all(_is_integer_typed(each.got) for each in self._failing)
        ):
            return None
        arrays = [each for each in self._inputs[0] if isinstance(each, np.ndarray)]
        if any(map(_is_integer_typed, arrays)):
            advice = "An array made like an integer input holds only integers: ask for dtype=float."
        else:
            advice = "Look for dtype=int, or for a 0 in place of 0.0 that sets an array's type."
        return Cause("integer_truncation", f"{self._subject} is cut to whole numbers. {advice}")

    def _rounded(self) -> Cause | None:
        got, expected = _joined(self._wrong_pairs)
        if len(np.unique(got)) < 2 or not self._varied:
            return None
        if np.array_equal(self._got, np.floor(self._expected)):
            return Cause("integer_truncation", f"{self._subject} is rounded down. Is a // a /?")
        for decimals in range(6):
            if np.allclose(got, expected.round(decimals), rtol=0, atol=1e-12):
                return Cause("rounded", f"{self._subject} is rounded to {decimals} decimals.")
        return None

    def _lone_number(self) -> Cause | None:
        """A variable gives only one number to go by, so its many digits must be the evidence."""
        if not self._samples[0].call.reads_variable or len(np.unique(self._expected)) > 1:
            return None
        got, expected = float(self._got[0]), float(self._expected[0])
        if np.ptp(self._got) or expected == float(f"{expected:.3g}"):
            return None
        for factor, name, what in _LONE_FACTORS:
            if math.isclose(got, factor * expected, rel_tol=LOOSE_RTOL):
                return Cause(name, f"{self._subject} {what}")
        is_near = math.isclose(got, expected, rel_tol=0.05)
        if is_near and any(got == round(expected, decimals) for decimals in range(6)):
            return Cause("rounded", f"{self._subject} is rounded. Give it with all its digits.")
        return None

    def _unchanged(self) -> Cause | None:
        """The result is a constant, or one of the arguments."""
        if not self._varied:
            return None
        if len(self._samples) >= MIN_EVIDENCE and np.ptp(self._got) == 0:
            return Cause("constant", f"{self._subject} is {self._got[0]:g}, whatever the input.")
        for position, name in enumerate(self._parameters):
            if all(_is_argument(each, position) for each in self._samples):
                message = f"{self._subject} is just the argument {name}, unchanged."
                return Cause("unchanged", message)
        return None

    def _scaled(self) -> Cause | None:
        if not self._varied:
            return None
        return wrong_factor(self._pairs, self._inputs, self._parameters, self._subject)

    def _shifted(self) -> Cause | None:
        """The result is a straight-line function of the right one, not through 0."""
        if len(np.unique(self._expected.round(6))) <= MIN_EVIDENCE:
            return None
        if not (np.abs([self._got, self._expected]) < 1e100).all():
            return None
        slope, offset = np.polyfit(self._expected, self._got, 1)
        if abs(offset) < 10 * LOOSE_ATOL or not close(self._got, slope * self._expected + offset):
            return None
        if close(slope, 1.0):
            side = "high" if offset > 0 else "low"
            return Cause("offset", f"{self._subject} is always {abs(offset):.5g} too {side}.")
        operator = "minus" if slope < 0 else "plus"
        times = "" if close(abs(slope), 1.0) else f"{abs(slope):.5g} times "
        return Cause(
            "factor_and_offset",
            f"{self._subject} is always {offset:.5g} {operator} {times}the right value.",
        )

    def _levelled(self) -> Cause | None:
        """For large inputs, the result sticks at some level."""
        if not self._only_large_inputs:
            return None
        got, expected = _joined(self._wrong_pairs)
        is_off = ~near(got, expected, 0, LOOSE_ATOL / 10)
        levels, counts = np.unique(got[is_off].round(9), return_counts=True)
        level_recurs = counts.max(initial=0) > 1
        falls_short = (np.abs(got) <= np.abs(expected) + 10 * LOOSE_ATOL).all()
        if not (level_recurs and (falls_short or len(levels) <= 2)):
            return None
        return Cause(
            "floor",
            f"{self._subject} is right for ordinary inputs, but for large ones it levels off, for "
            f"example at {levels[counts.argmax()]:.6g}. Clipping, adding a small number or "
            "replacing nan keeps a result finite but makes it wrong.",
        )

    def _some_entries(self) -> Cause | None:
        """The first or last entry of a vector is the only wrong one, or is always right."""
        are_vectors = all(
            parts_of(each.expected) is None
            and np.ndim(each.expected) == 1
            and all_finite(each.expected)
            for each in self._failing
        )
        if len(self._failing) < MIN_EVIDENCE or not are_vectors:
            return None
        wrong = [
            ~near(got, expected, LOOSE_RTOL, LOOSE_ATOL) for got, expected in self._wrong_pairs
        ]
        if min(map(len, wrong)) < 2 or not all(entries.any() for entries in wrong):
            return None
        for word, index in (("first", 0), ("last", -1)):
            if all(entries[index] and entries.sum() == 1 for entries in wrong):
                return Cause("some_entries", f"{self._subject} is wrong in its {word} entry alone.")
            if not any(entries[index] for entries in wrong) and not self._context.check.edge:
                message = f"{self._subject} is right in its {word} entry, and goes wrong in others."
                return Cause("some_entries", message)
        return None

    def _nearly(self) -> Cause | None:
        if self._context.check.edge or not self._varied:  # an edge check's title says more
            return None
        if not near(self._got, self._expected, 10 * LOOSE_RTOL, 10 * LOOSE_ATOL).all():
            return None
        gap = np.abs(self._got - self._expected).max()
        return Cause(
            "nearly",
            f"{self._subject} is close, but off by up to {gap:.2g}. "
            "Is a small number added somewhere, or an approximation used?",
        )


def _numbers_of(sample: Sample) -> tuple[Vector, Vector]:
    """A sample's numbers and the expected ones, less any nan or inf that is rightly there."""
    got, expected = flatten(conform(sample.got, sample.expected)), flatten(sample.expected)
    if got.shape != expected.shape:  # the student has numbers where the solution has an object
        return got[:0], expected[:0]
    telling = np.isfinite(expected) | ~near(got, expected, 0, 0)
    return got[telling], expected[telling]


def _only_numbers_differ(sample: Sample) -> bool:
    """Whether a result has the expected labels, text and masks, whatever its numbers."""
    return agrees(sample.got, sample.expected, rtol=0, atol=np.inf, skip_handles=True)


def _joined(pairs: list[tuple[Vector, Vector]]) -> tuple[Vector, Vector]:
    got, expected = zip(*pairs, strict=True)
    return np.concatenate(got), np.concatenate(expected)


def _is_integer_typed(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | int) and np.asarray(value).dtype.kind in "iu"


def _is_argument(sample: Sample, position: int) -> bool:
    """Whether a result is the argument at this position."""
    arguments = sample.call.arguments()
    if position >= len(arguments) or not flatten(arguments[position]).size:
        return False
    return alike(sample.got, arguments[position])
