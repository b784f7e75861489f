"""Numbers, arrays, and tuples and dicts of them, as one flat vector and back."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograder.values.handles import handle_of

Vector = NDArray[np.float64]
Positions = int | tuple[int, ...]


class Misshapen(ValueError):
    """A value of another type or shape than the one expected."""


def as_numbers(value: Any) -> NDArray[Any] | None:
    """A number, or a regular nest of numbers, as an array. Anything else is None."""
    if not isinstance(value, np.ndarray | float | int | np.generic | list | tuple):
        return None
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array if array.dtype.kind in "biuf" else None


def parts_of(value: Any) -> dict[Any, Any] | None:
    """The parts of a tuple, a dict or a ragged list. None for what has no parts."""
    if isinstance(value, dict):
        return value
    if isinstance(value, tuple) or (isinstance(value, list) and as_numbers(value) is None):
        return dict(enumerate(value))
    return None


def conform(got: Any, expected: Any, *, exact_shape: bool = False) -> Any:
    """`got` in the form of `expected`. A list may stand for an array, and a column for a row."""
    if (parts := parts_of(expected)) is not None:
        if isinstance(expected, dict):
            if not isinstance(got, dict) or got.keys() != expected.keys():
                raise Misshapen(f"{describe(got)} in place of {describe(expected)}")
            return {key: conform(got[key], parts[key], exact_shape=exact_shape) for key in parts}
        is_sequence = isinstance(got, tuple | list) or (isinstance(got, np.ndarray) and got.ndim)
        if not is_sequence or len(got) != len(parts):
            raise Misshapen(f"{describe(got)} in place of {describe(expected)}")
        return tuple(conform(got[key], parts[key], exact_shape=exact_shape) for key in parts)
    wanted = as_numbers(expected)
    if wanted is None:
        if type(got) is not type(expected):
            raise Misshapen(f"{describe(got)} in place of {describe(expected)}")
        return got
    array = as_numbers(got)
    if array is None or (
        array.shape != wanted.shape
        and (exact_shape or array.squeeze().shape != wanted.squeeze().shape)
    ):
        raise Misshapen(f"{describe(got)} in place of {describe(expected)}")
    if wanted.dtype.kind == "f":
        array = array.astype(float, copy=False)
    return array.reshape(wanted.shape)[()]


def leaves(value: Any) -> Iterator[Any]:
    if (parts := parts_of(value)) is None:
        yield value
    else:
        for part in parts.values():
            yield from leaves(part)


def flatten(value: Any) -> Vector:
    """Every number in a value, in order."""
    arrays = [array.ravel() for leaf in leaves(value) if (array := as_numbers(leaf)) is not None]
    if len(arrays) == 1:
        return arrays[0].astype(float, copy=False)
    return np.concatenate([np.empty(0), *arrays])


def unflatten(vector: Vector, like: Any) -> Any:
    """The inverse of `flatten`."""
    used = 0

    def build(template: Any) -> Any:
        nonlocal used
        if isinstance(template, dict):
            return {key: build(part) for key, part in template.items()}
        if (parts := parts_of(template)) is not None:
            return type(template)(build(part) for part in parts.values())
        size = np.size(template)
        used += size
        piece = vector[used - size : used].reshape(np.shape(template))
        return piece.copy() if piece.ndim else float(piece)

    return build(like)


def parameters(at: tuple[Any, ...], wrt: Positions) -> Any:
    """The argument at position `wrt`, or a tuple of those at several positions."""
    return at[wrt] if isinstance(wrt, int) else tuple(at[index] for index in wrt)


def moved(at: tuple[Any, ...], wrt: Positions, point: Vector) -> tuple[Any, ...]:
    """The same arguments, with the parameters set to `point`."""
    values = unflatten(point, parameters(at, wrt))
    new = {wrt: values} if isinstance(wrt, int) else dict(zip(wrt, values, strict=True))
    return tuple(new.get(index, argument) for index, argument in enumerate(at))


def near(got: Any, expected: Any, rtol: float, atol: Any) -> NDArray[np.bool_]:
    """Entry by entry. The tolerance follows the expected value alone, and nan is near nothing."""
    close = (np.abs(got - expected) <= atol + rtol * np.abs(expected)) & np.isfinite(expected)
    return np.asarray(close | (got == expected))


def agrees(got: Any, expected: Any, rtol: float, atol: Any, *, exact_shape: bool = False) -> bool:
    try:
        got = conform(got, expected, exact_shape=exact_shape)
    except Misshapen:
        return False
    pairs = zip(leaves(got), leaves(expected), strict=True)
    if any(ours != theirs for theirs, ours in pairs if isinstance(ours, str)):
        return False
    return bool(near(flatten(got), flatten(expected), rtol, atol).all())


def describe(value: Any) -> str:
    """The form of a value, in a student's words."""
    if value is None:
        return "None"
    if isinstance(value, dict):
        return f"a dict with the keys {', '.join(repr(key)[:30] for key in list(value)[:12])}"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    if (array := as_numbers(value)) is not None:
        return f"an array of shape {array.shape}" if array.ndim else "a single number"
    if isinstance(value, list):
        return f"a list of {len(value)} that is no regular array of numbers"
    if isinstance(value, str):
        return "text"
    name = getattr(handle_of(value) or value, "type_name", type(value).__name__)
    return f"an object of type {name}"
