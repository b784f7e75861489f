"""Compares values of any kind, and lays their numbers out as one vector and back."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograder.values.handles import Handle, handle_of
from autograder.values.kind import Array, Incomparable, Misshapen, Tolerance, Vector
from autograder.values.kinds.containers import Sequences
from autograder.values.kinds.numbers import Numbers, approximate, near
from autograder.values.kinds.objects import Objects
from autograder.values.table import TABLE

__all__ = [
    "Incomparable",
    "Misshapen",
    "Positions",
    "Vector",
    "agrees",
    "all_finite",
    "as_numbers",
    "comparable",
    "conform",
    "contrast",
    "describe",
    "flatten",
    "handles_in",
    "leaves",
    "moved",
    "near",
    "only_real_numbers",
    "parameters",
    "parts_of",
    "perturbed",
    "precision",
    "require_comparable",
    "unflatten",
]

Positions = int | tuple[int, ...]


def conform(got: Any, expected: Any, *, exact_shape: bool = False) -> Any:
    """Return `got` in the form of `expected`, or raise Misshapen.

    A list may stand for an array, and a column for a row. Anything may stand for a handle.
    """
    return TABLE.conform(got, expected, exact_shape)


def agrees(
    got: Any,
    expected: Any,
    rtol: float,
    atol: float,
    *,
    exact_shape: bool = False,
    skip_handles: bool = False,
) -> bool:
    """Say whether `got` has the form and the contents of `expected`.

    A handle in `expected` raises Incomparable. With `skip_handles`, which is for hints and never
    for a score, anything agrees with it.
    """
    if not (skip_handles or isinstance(TABLE.kind_of(expected)[0], Numbers)):
        require_comparable(expected)
    return TABLE.agrees(got, expected, Tolerance(rtol, atol, exact_shape))


def contrast(
    got: Any, expected: Any, rtol: float, atol: float, *, exact_shape: bool = False
) -> str:
    """Say where two values that disagree do so, or return "" if printing both says it best."""
    return TABLE.contrast(got, expected, Tolerance(rtol, atol, exact_shape))


def handles_in(value: Any) -> list[Handle]:
    """Return a handle for each object of no known kind in a value, at any depth."""
    objects = (each for kind, each in TABLE.walk(value) if isinstance(kind, Objects))
    return [handle_of(each) or Handle.of(each) for each in objects]


def comparable(value: Any) -> bool:
    return not handles_in(value)


def require_comparable(expected: Any) -> None:
    """Raise Incomparable if a value holds an object of no known kind."""
    if handles := handles_in(expected):
        raise Incomparable(
            f"the check compares an object of type {handles[0].type_name}, and such objects cannot "
            "be compared. Compare its attributes, what its methods return, or the other parts of "
            "the result"
        )


def only_real_numbers(value: Any) -> bool:
    """Say whether `flatten` tells all of a value's contents: no text, labels or complex numbers."""
    return all(
        isinstance(TABLE.kind_of(leaf)[0], Numbers | Sequences) and as_numbers(leaf) is not None
        for leaf in leaves(value)
    )


def describe(value: Any) -> str:
    """Name the form of a value, in a student's words: "an array of shape (3,)"."""
    return TABLE.describe(value)


def perturbed(value: Any) -> Any:
    """Return a value of the same type and shape with other contents. None and handles stay."""
    return TABLE.perturb(value)


def as_numbers(value: Any) -> Array | None:
    """Return a real number, or a regular nest of them, as an array. Anything else gives None."""
    array = TABLE.as_array(value)
    if array is not None and array.dtype.kind == "O":
        array = approximate(array)
    return None if array is None or array.dtype.kind == "c" else array


def parts_of(value: Any) -> dict[Any, Any] | None:
    """Return the parts of a tuple, a dict or a ragged list, or None for what has no parts."""
    return TABLE.parts(value)


def leaves(value: Any) -> Iterator[Any]:
    """Yield the parts of a value that have no parts themselves."""
    if (parts := parts_of(value)) is None:
        yield value
    else:
        for part in parts.values():
            yield from leaves(part)


def flatten(value: Any) -> Vector:
    """Return every number in a value, in order. A complex number gives two."""
    return TABLE.numbers(value)


def unflatten(vector: Vector, like: Any) -> Any:
    """The inverse of `flatten`."""
    return TABLE.refill(like, vector)


def precision(value: Any) -> float:
    """Return the machine epsilon of the shortest floats that `unflatten` makes for a value."""
    return max(kind.precision(each) for kind, each in TABLE.walk(value))


def all_finite(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    finite = np.isfinite(flatten(value))
    return bool(np.count_nonzero(finite) == finite.size)  # quicker than `all`, for so few numbers


def parameters(at: tuple[Any, ...], wrt: Positions) -> Any:
    """Return the argument at position `wrt`, or a tuple of those at several positions."""
    return at[wrt] if isinstance(wrt, int) else tuple(at[index] for index in wrt)


def moved(at: tuple[Any, ...], wrt: Positions, point: Vector) -> tuple[Any, ...]:
    """Return the same arguments, with the parameters at positions `wrt` set to `point`."""
    values = unflatten(point, parameters(at, wrt))
    changes = {wrt: values} if isinstance(wrt, int) else dict(zip(wrt, values, strict=True))
    arguments = list(at)
    for position, value in changes.items():
        arguments[position] = value
    return tuple(arguments)
