"""Causes that show in the form of a result: its type, its parts, its shape."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograder.diagnosis.evidence import Cause, Sample
from autograder.values.compare import (
    Misshapen,
    agrees,
    as_numbers,
    conform,
    describe,
    near,
    only_real_numbers,
    parts_of,
)

# Looser than a check, because a second, harmless difference must not hide the cause.
LOOSE_RTOL = 1e-4
LOOSE_ATOL = 1e-5

Array = NDArray[Any]
ShapeTest = Callable[[Array, Array], bool]  # takes the student's array, and the expected one


def alike(got: Any, expected: Any) -> bool:
    """Whether two values agree closely enough for a diagnosis."""
    return agrees(got, expected, LOOSE_RTOL, LOOSE_ATOL, skip_handles=True)


def close(got: Any, expected: Any) -> bool:
    """The same for bare numbers, or for two vectors of one length."""
    return bool(near(got, expected, LOOSE_RTOL, LOOSE_ATOL).all())


def fits(sample: Sample, exact_shape: bool = False) -> bool:
    """Whether a result has the expected type and shape, whatever its contents."""
    try:
        conform(sample.got, sample.expected, exact_shape=exact_shape)
    except Misshapen:
        return False
    return True


def wrong_parts(failing: list[Sample], subject: str) -> Cause | None:
    """The cause, if a tuple or dict is wrong as a whole: reversed, cut to one part, or none."""
    shown = failing[0]
    due = describe(shown.expected)
    if isinstance(shown.expected, tuple) and all(map(_is_reversed, failing)):
        message = f"The parts of {uncapitalised(subject)} are right, but in reverse order."
        return Cause("swapped_parts", message)
    for key in parts_of(shown.expected) or ():
        if all(alike(each.got, each.expected[key]) for each in failing):
            part = part_name(key, shown.expected)
            return Cause("missing_part", f"{subject} should be {due}, and is only {part}.")
    if not any(map(same_parts, failing)):
        return Cause("wrong_type", f"{subject} is {describe(shown.got)}, and should be {due}.")
    return None


def _is_reversed(sample: Sample) -> bool:
    return isinstance(sample.got, tuple | list) and alike(sample.got[::-1], sample.expected)


def same_parts(sample: Sample) -> bool:
    """Whether a result has the expected keys, or the expected number of parts."""
    got, expected = sample.got, sample.expected
    if isinstance(expected, dict):
        return isinstance(got, dict) and got.keys() == expected.keys()
    is_sequence = isinstance(got, tuple | list) or (isinstance(got, np.ndarray) and got.ndim > 0)
    return is_sequence and len(got) == len(expected)


def part_name(key: Any, whole: Any) -> str:
    """What to call one part of a tuple or dict."""
    if not isinstance(whole, dict):
        return {0: "the first part", 1: "the second part"}.get(key, f"part {key + 1}")
    return f"the entry {key!r}"


def capitalised(phrase: str) -> str:
    return phrase[0].upper() + phrase[1:]


def uncapitalised(phrase: str) -> str:
    return phrase[0].lower() + phrase[1:]


def transposed(failing: list[Sample], subject: str) -> Cause | None:
    """The cause, if these matrices are all transposed. In a square one, the shape hides that."""
    if (pairs := _as_arrays(failing)) is None:
        return None
    for got, expected in pairs:
        if got.ndim != 2 or alike(got, expected) or not _is_transposed(got, expected):
            return None
    return Cause("transposed", f"{subject} is transposed: its rows should be its columns.")


def wrong_shape(failing: list[Sample], subject: str) -> Cause | None:
    """The cause, when all these results have another type or shape than the expected one."""
    shown = failing[0]
    form, due = describe(shown.got), describe(shown.expected)
    if form == due:  # as with two tables whose labels differ
        return None
    if len({(each.got is None, each.expected is None) for each in failing}) > 1:
        return None  # it is no one mistake
    lead = f"{subject} is {form}, and should be {due}."
    if (pairs := _as_arrays(failing)) is None:
        return Cause("wrong_type", lead)
    for name, test, advice in _shape_rules():
        if all(test(got, expected) for got, expected in pairs):
            has_axes = any(isinstance(each, np.ndarray) for each in (shown.got, shown.expected))
            if name == "shape" and not has_axes:
                advice = "The numbers are right, but they are not put into lists as they should be."
            return Cause(name, f"{lead} {advice}")
    return Cause("wrong_shape", lead)


def _as_arrays(samples: list[Sample]) -> list[tuple[Array, Array]] | None:
    """Each result with the expected one, or None unless they are all arrays of numbers."""
    pairs = []
    for each in samples:
        got, expected = as_numbers(each.got), as_numbers(each.expected)
        if got is None or expected is None or not only_real_numbers(each.expected):
            return None
        pairs.append((got, expected))
    return pairs


def _shape_rules() -> Iterator[tuple[str, ShapeTest, str]]:
    """Each way in which a shape goes wrong: its name, how to know it, and what to say."""
    yield "shape", alike, "The values are right; only an axis of length 1 differs."
    yield "transposed", _is_transposed, "It is the transpose of the right result."
    yield "shape", _is_reshaped, "The values are right, but the shape is lost."
    yield (
        "scalar_for_array",
        _is_every_entry,
        "The value is right, but it must come once for each entry.",
    )
    yield "history", _ends_right, "Its last entry is the right result: return that alone."
    for word, reduce in (("mean", np.mean), ("sum", np.sum)):
        for axis in (None, 0, -1):
            along = "" if axis is None else f" along axis {axis}"
            advice = f"Its {word}{along} is right: take that as well."
            yield "unreduced", partial(_reduces_rightly, reduce, axis), advice
        advice = f"It is the {word} of the right entries."
        yield "overreduced", partial(_is_reduced, reduce), advice
    yield "broadcast", _is_square, "Such a square is what a column and a row broadcast to."


def _is_transposed(got: Array, expected: Array) -> bool:
    return alike(got.T, expected)


def _is_reshaped(got: Array, expected: Array) -> bool:
    return got.size == expected.size and alike(got.ravel(), expected.ravel())


def _is_every_entry(got: Array, expected: Array) -> bool:
    return got.ndim == 0 and alike(np.broadcast_to(got, expected.shape), expected)


def _ends_right(got: Array, expected: Array) -> bool:
    return got.ndim > expected.ndim and got.size > expected.size and alike(got[-1], expected)


def _reduces_rightly(reduce: Any, axis: int | None, got: Array, expected: Array) -> bool:
    return got.ndim > 0 and got.size > expected.size and alike(reduce(got, axis), expected)


def _is_reduced(reduce: Any, got: Array, expected: Array) -> bool:
    return got.ndim == 0 and expected.size > 1 and alike(got, reduce(expected))


def _is_square(got: Array, expected: Array) -> bool:
    return got.ndim == 2 and expected.ndim < 2 and got.shape[0] == got.shape[1] > 1
