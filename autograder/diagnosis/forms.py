"""Causes that show in the form of a result: its type, its parts, its shape."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import Cause, Sample
from autograder.values.compare import Misshapen, agrees, as_numbers, conform, describe, parts_of

# Looser than a check, because a second, harmless difference must not hide the cause.
RTOL = 1e-4
ATOL = 1e-5


def alike(got: Any, expected: Any) -> bool:
    return agrees(got, expected, RTOL, ATOL)


def fits(sample: Sample, exact_shape: bool = False) -> bool:
    try:
        conform(sample.got, sample.expected, exact_shape=exact_shape)
    except Misshapen:
        return False
    return True


def wrong_parts(failing: list[Sample]) -> Cause | None:
    """For a tuple or dict that is wrong as a whole."""
    shown = failing[0]
    parts = parts_of(shown.expected)
    if parts is None:
        return None
    if isinstance(shown.expected, tuple) and all(
        isinstance(each.got, tuple | list) and alike(each.got[::-1], each.expected)
        for each in failing
    ):
        return Cause("swapped_parts", "The parts of your result are right, but in reverse order.")
    for key in parts:
        if all(alike(each.got, each.expected[key]) for each in failing):
            return Cause(
                "missing_part",
                f"You return only {part_name(key)}. The result is {describe(shown.expected)}.",
            )
    if not any(same_parts(each) for each in failing):
        return Cause(
            "wrong_type", f"You return {describe(shown.got)}, not {describe(shown.expected)}."
        )
    return None


def same_parts(sample: Sample) -> bool:
    got, expected = sample.got, sample.expected
    if isinstance(expected, dict):
        return isinstance(got, dict) and got.keys() == expected.keys()
    is_sequence = isinstance(got, tuple | list) or (isinstance(got, np.ndarray) and got.ndim > 0)
    return is_sequence and len(got) == len(expected)


def part_name(key: Any) -> str:
    if isinstance(key, int):
        return ("the first part", "the second part")[key] if key < 2 else f"part {key + 1}"
    return f"the entry {key!r}"


def wrong_shape(failing: list[Sample], subject: str) -> Cause:
    """For results that all have another type or shape than the expected one."""
    shown = failing[0]
    lead = f"{subject} is {describe(shown.got)}, and should be {describe(shown.expected)}."
    pairs = [(as_numbers(each.got), as_numbers(each.expected)) for each in failing]
    if any(got is None or expected is None for got, expected in pairs):
        return Cause("wrong_type", lead)

    def always(test: Callable[[Any, Any], Any]) -> bool:
        return all(test(got, expected) for got, expected in pairs)

    if always(alike):
        return Cause("shape", f"{lead} The values are right; only an axis of length 1 differs.")
    if always(lambda got, expected: alike(got.T, expected)):
        return Cause("transposed", f"{lead} It is the transpose of the right result.")
    if always(
        lambda got, expected: got.size == expected.size and alike(got.ravel(), expected.ravel())
    ):
        return Cause("shape", f"{lead} The values are right, but the shape is lost.")
    if always(lambda got, expected: got.ndim == 0 and alike(got + 0 * expected, expected)):
        return Cause(
            "scalar_for_array",
            f"{lead} The value is right, but it must come once for each entry. Does a sum start "
            "from a plain 0, with nothing to add for this input?",
        )
    if always(lambda got, e: got.ndim > e.ndim and got.size > e.size and alike(got[-1], e)):
        return Cause("history", f"{lead} Its last entry is the right result: return that alone.")
    for name, reduce in (("mean", np.mean), ("sum", np.sum)):
        for axis in (None, 0, -1):
            if always(lambda got, e, f=reduce, a=axis: got.size > e.size and alike(f(got, a), e)):  # type: ignore[misc]
                along = "" if axis is None else f" along axis {axis}"
                return Cause("unreduced", f"{lead} Its {name}{along} is right: take that as well.")
        if always(lambda got, e, f=reduce: got.ndim == 0 and e.size > 1 and alike(got, f(e))):  # type: ignore[misc]
            return Cause("overreduced", f"{lead} It is the {name} of the right entries.")
    if always(lambda got, e: got.ndim == 2 and e.ndim < 2 and len(got) == len(got.T) > 1):
        return Cause("broadcast", f"{lead} A column combined with a row broadcasts to a square.")
    return Cause("wrong_shape", lead)
