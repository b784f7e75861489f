"""Causes that show in the numbers of a result that has the right shape.

`Patterns` tries its rules in order, such as rounding, a factor or an offset, and the first that
fits every sample names the cause. A factor may be a constant, or follow the input as the number of
rows does: `wrong_factor` tries each size and each number among the arguments.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from autograder.diagnosis.evidence import (
    MIN_EVIDENCE,
    Cause,
    Context,
    Sample,
    data_shape,
    has_many_digits,
)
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

# A wrong factor


class Factor(NamedTuple):
    """One thing that a result could be multiplied by."""

    name: str  # of the cause
    remark: str
    values: list[float]  # one for each sample


def wrong_factor(
    pairs: list[tuple[Vector, Vector]], inputs: list[list[Any]], names: list[str], subject: str
) -> Cause | None:
    """The cause, if one factor turns every expected result into the student's.

    `pairs` holds each sample's numbers and the expected ones, `inputs` its arguments, and `names`
    the function's parameters. The first sample is the one that the student is shown.
    """
    ratios = {
        index: float(got @ expected / (expected @ expected))
        for index, (got, expected) in enumerate(pairs)
        if np.abs(expected).max(initial=0) > 100 * LOOSE_ATOL
    }
    if not ratios:
        return None
    factors = [Factor("factor", "", [1.0] * len(pairs))]
    if len(ratios) >= MIN_EVIDENCE:
        of_input = (*_of_shapes(inputs), *_of_arguments(inputs, names))
        factors += [each for each in of_input if len(set(each.values)) > 1]
    for factor in factors:
        constant = float(np.median([ratio / factor.values[i] for i, ratio in ratios.items()]))
        if abs(constant) > LOOSE_ATOL and all(
            close(got, constant * value * expected)
            for (got, expected), value in zip(pairs, factor.values, strict=True)
        ):
            return _described(factor, constant, inputs, subject)
    return None


def _of_shapes(inputs: list[list[Any]]) -> Iterator[Factor]:
    """Factors that come from the numbers of rows and of columns."""
    shapes = [data_shape(arguments) for arguments in inputs]
    if not all(shape and min(shape) > 0 for shape in shapes):
        return
    n, d = np.array([(shape[0], shape[-1]) for shape in shapes], dtype=float).T
    rows = f"and this input has {n[0]:g} {'rows' if len(shapes[0]) > 1 else 'entries'}"
    both = f"{rows} and {d[0]:g} columns"
    for name, remark, values in (
        ("sum_for_mean", f"{rows}: it is a sum where a mean is due.", n),
        ("extra_division", f"{rows}: it is divided by that once too often.", 1 / n),
        ("n_minus_one", f"{rows}: it is divided by n - 1 in place of n.", n / (n - 1)),
        ("n_plus_one", f"{rows}: it is divided by n + 1 in place of n.", n / (n + 1)),
        ("multiplied_by_n", f"{rows}: it is too large by a factor of n squared.", n * n),
        ("wrong_axis", f"{both}: the factor is rows over columns.", n / d),
        ("wrong_axis", f"{both}: the factor is columns over rows.", d / n),
        ("wrong_axis", f"{both}: it is divided by the columns too.", 1 / d),
        ("wrong_axis", f"{both}: the factor is the number of columns.", d),
    ):
        if np.isfinite(values).all():
            yield Factor(name, remark, list(values))


def _of_arguments(inputs: list[list[Any]], names: list[str]) -> Iterator[Factor]:
    """Factors that are one of the arguments, or its inverse."""
    for position, name in enumerate(names):
        values = [arguments[position] for arguments in inputs if position < len(arguments)]
        if len(values) == len(inputs) and all(map(_can_be_factor, values)):
            here = f"and {name} is {values[0]:g} here:"
            inverses = [1 / each for each in values]
            too_large = f"{here} you do not divide by it, or multiply by it once too often."
            too_small = f"{here} you do not multiply by it, or divide by it once too often."
            yield Factor("argument_factor", too_large, values)
            yield Factor("argument_factor", too_small, inverses)


def _can_be_factor(value: object) -> bool:
    return isinstance(value, int | float) and 0 < abs(value) < 1e100


def _described(
    factor: Factor, constant: float, inputs: list[list[Any]], subject: str
) -> Cause | None:
    """Words for a result that is `constant` times `factor` times the right one."""
    size = abs(constant)
    is_one = close(size, 1.0)
    if factor.name == "factor" and is_one:
        message = f"{subject} has the right size, but the wrong sign."
        return Cause("sign", message) if constant < 0 else None
    times = f"is {abs(size * factor.values[0]):.5g} times what it should be"
    divisor = round(1 / size)
    if factor.name == "factor":
        # A factor such as 2 or 1/10 can be found in the code. One such as 1.1111 may not be in it.
        name = "factor" if close(size, round(size)) or close(size * divisor, 1.0) else "odd_factor"
        text = f"{times}, on every input tried." if any(inputs) else f"{times}."
    elif factor.name == "sum_for_mean" and divisor > 1 and close(size * divisor, 1.0):
        name, text = _fixed_divisor(divisor, inputs) or _with_remark(factor, times, size)
    else:
        name, text = _with_remark(factor, times, size)
    if constant < 0:
        return Cause(f"sign_and_{name}", f"{subject} has the wrong sign and {text}")
    return Cause(name, f"{subject} {text}")


def _with_remark(factor: Factor, times: str, size: float) -> tuple[str, str]:
    extra = "" if close(size, 1.0) else f" A constant factor of {size:.5g} comes on top of that."
    return factor.name, f"{times}, {factor.remark}{extra}"


def _fixed_divisor(divisor: int, inputs: list[list[Any]]) -> tuple[str, str] | None:
    """For a sum over the rows that is divided by the same number on every input."""
    if divisor == 2:  # more likely a sum with a half in front
        return None
    lead = f"is the sum over the rows divided by {divisor}"
    shapes = [data_shape(arguments) for arguments in inputs]
    if all(len(shape) > 1 and shape[-1] == divisor for shape in shapes):
        return "wrong_axis", (
            f"{lead}, which is the number of columns in every input tried. "
            "Divide by the number of rows."
        )
    return "fixed_size", (
        f"{lead}, however many rows there are. Divide by the number of rows of the input."
    )


# The patterns


LARGE_INPUT = 15  # from about here, an exponential swamps whatever is added to it
_LONE_FACTORS = (
    (-1, "sign", "has the wrong sign."),
    (100, "percentage", "is 100 times too large, like a percentage where a fraction is wanted."),
    (0.01, "percentage", "is 100 times too small, like a fraction where a percentage is wanted."),
)
_FUNCTIONS = (
    ("squared", np.square, "square"),
    ("square_root", np.sqrt, "square root"),
    ("absolute_value", np.abs, "absolute value"),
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
            return self._rounded() or self._scaled() or self._shifted()
        rules = (
            self._through_floats,
            self._truncated,
            self._rounded,
            self._lone_number,
            self._unchanged,
            self._scaled,
            self._shifted,
            self._function_of_it,
            self._not_whole,
            self._only_integers,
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

    @cached_property
    def _is_distinctive(self) -> bool:
        """Whether this is a variable with one number, whose many digits must be the evidence."""
        if not self._samples[0].call.reads_variable or np.ptp(self._expected) or np.ptp(self._got):
            return False
        return has_many_digits(self._expected[0])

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
                f"{self._subject} holds nan or inf. Find the first step that gives one, as "
                "dividing by 0, the logarithm of 0 and the mean of no values all do.",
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
            return Cause("integer_truncation", f"{self._subject} is rounded down, as // does.")
        for decimals in range(6):
            if np.allclose(got, expected.round(decimals), rtol=0, atol=1e-12):
                return Cause("rounded", f"{self._subject} is rounded to {decimals} decimals.")
        return None

    def _lone_number(self) -> Cause | None:
        if not self._is_distinctive:
            return None
        got, expected = float(self._got[0]), float(self._expected[0])
        for factor, name, what in _LONE_FACTORS:
            if math.isclose(got, factor * expected, rel_tol=LOOSE_RTOL):
                return Cause(name, f"{self._subject} {what}")
        is_near = math.isclose(got, expected, rel_tol=0.05)
        if is_near and any(got == round(expected, decimals) for decimals in range(6)):
            return Cause("rounded", f"{self._subject} is rounded. Give it with all its digits.")
        return None

    def _unchanged(self) -> Cause | None:
        """The result is a constant, or one of the arguments."""
        if all(type(each.got) is bool for each in self._samples):
            return self._truth_values()
        if not self._varied:
            return None
        is_one_number = all(got.size == 1 for got, _ in self._pairs)
        if len(self._samples) >= MIN_EVIDENCE and np.ptp(self._got) == 0:
            what = f"is {self._got[0]:g}" if is_one_number else f"holds only {self._got[0]:g}"
            return Cause("constant", f"{self._subject} {what} on every ordinary input tried.")
        for position, name in enumerate(self._parameters):
            if all(_is_argument(each, position) for each in self._samples):
                message = f"{self._subject} is just the argument {name}, unchanged."
                return Cause("unchanged", message)
        return None

    def _truth_values(self) -> Cause | None:
        if len(self._samples) < MIN_EVIDENCE or not np.ptp(self._expected):
            return None
        if not np.ptp(self._got):
            message = f"{self._subject} is {self._samples[0].got} on every ordinary input tried."
            return Cause("constant", message)
        if len(self._failing) == len(self._samples):
            return Cause(
                "opposite", f"{self._subject} is the opposite on every ordinary input tried."
            )
        return None

    def _scaled(self) -> Cause | None:
        if not self._varied:
            return None
        cause = wrong_factor(self._pairs, self._inputs, self._parameters, self._subject)
        return (self._not_whole() or cause) if cause and cause.name == "odd_factor" else cause

    def _not_whole(self) -> Cause | None:
        if len(self._failing) < MIN_EVIDENCE or any(
            type(s.expected) is not int for s in self._samples
        ):
            return None
        got, _ = _joined(self._wrong_pairs)
        if near(got, got.round(), 0, LOOSE_ATOL).any():
            return None
        return Cause("not_whole", f"{self._subject} has decimals, and should be a whole number.")

    def _only_integers(self) -> Cause | None:
        """Each step of a loop may have been cut, so that the result is no longer the cut one."""
        results = [each.got for each in self._failing]
        if not all(isinstance(each, np.ndarray) and _is_integer_typed(each) for each in results):
            return None
        if any(close(expected, expected.round()) for _, expected in self._wrong_pairs):
            return None
        message = (
            f"{self._subject} is an array of integers, which cannot hold the decimals it needs."
        )
        return Cause("wrong_type", message)

    def _function_of_it(self) -> Cause | None:
        """The result is the square of the right one, its square root or its absolute value."""
        if not (self._varied or self._is_distinctive) or close(self._got, self._expected):
            return None
        for name, function, words in _FUNCTIONS:
            with np.errstate(all="ignore"):
                if np.allclose(self._got, function(self._expected), rtol=LOOSE_RTOL, atol=1e-12):
                    return Cause(name, f"{self._subject} is the {words} of the right value.")
        return None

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
                message = (
                    f"{self._subject} is right in its {word} entry, but not in all the others."
                )
                return Cause("some_entries", message)
        return None

    def _nearly(self) -> Cause | None:
        if self._context.check.edge or not self._varied:  # an edge check's title says more
            return None
        if not near(self._got, self._expected, 10 * LOOSE_RTOL, 10 * LOOSE_ATOL).all():
            return None
        gap = np.abs(self._got - self._expected).max()
        return Cause("nearly", f"{self._subject} is close, but off by up to {gap:.2g}.")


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
