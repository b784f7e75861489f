"""A shortcut for the usual call, whose arguments are all numbers or small arrays of numbers.

Checks pass the same arrays again and again. Each is decoded once, and every call gets a copy.
"""

from typing import Any

import numpy as np

from autograder.values import plain, wire

MAX_KEPT_BYTES = 4 * 2**20
_NUMBERS = (float, int, np.number, np.bool_)


class PlainArguments:
    """The arguments that have been decoded so far."""

    def __init__(self) -> None:
        self._originals: dict[bytes, Any] = {}  # by their encoding; None if they are not plain
        self._kept_bytes = 0

    def originals(self, encoded: tuple[bytes, ...]) -> list[Any] | None:
        """Return these arguments, or None if one is not plain. Only pass on `copies_of` them."""
        found = []
        for data in encoded:
            original = self._originals[data] if data in self._originals else self._decode(data)
            if original is None:
                return None
            found.append(original)
        return found

    def _decode(self, data: bytes) -> Any:
        if len(data) > plain.MAX_ARRAY_BYTES:
            return None
        try:
            value = wire.decode_plain(data)
        except plain.NotPlain:
            value = None
        if type(value) is not np.ndarray and not isinstance(value, _NUMBERS):
            value = None  # a list could be changed in too many ways
        self._kept_bytes += len(data)
        if self._kept_bytes > MAX_KEPT_BYTES:
            self._originals.clear()
            self._kept_bytes = len(data)
        self._originals[data] = value
        return value


def copies_of(originals: list[Any]) -> list[Any]:
    """Copy the arrays. Numbers cannot be changed."""
    return [each.copy() if type(each) is np.ndarray else each for each in originals]


def changed_among(copies: list[Any], originals: list[Any]) -> tuple[int, ...]:
    """Return the positions of the arrays that are no longer their originals, bit for bit."""
    changed: tuple[int, ...] = ()
    for position, copy in enumerate(copies):
        original = originals[position]
        if copy is not original and (
            copy.shape != original.shape
            or copy.dtype != original.dtype
            or copy.tobytes() != original.tobytes()
        ):
            changed += (position,)
    return changed
