"""A shortcut past the table of kinds, for the values that nearly every call is made of.

*Plain* values are floats, booleans, small integers, NumPy's scalars and small arrays of numbers,
and short tuples and lists of those. A student answers hundreds of calls, and going through the
table for each value takes several times as long as the student's own code.

The tokens are exactly the table's, and a test holds the two together. Whatever is not plain, or is
malformed, is left to the table, which also reports every error.
"""

from typing import Any

import numpy as np

from autograder.values.kinds.numbers import DTYPE_TAGS, DTYPES, NUMPY_SCALAR
from autograder.values.tokens import Token

MAX_ARRAY_BYTES = 2**16
MAX_LENGTH = 16  # with the size of an array, this keeps a plain value within the wire's limits

_SCALAR_TAGS = {dtype.type: tag for dtype, tag in DTYPE_TAGS.items()}
NUMERIC_TYPES = frozenset({float, int, bool, np.ndarray, *_SCALAR_TAGS})
_SEQUENCE_TAGS: dict[type, bytes] = {tuple: b"tuple", list: b"list"}
_SEQUENCE_TYPES: dict[Any, type] = {tag: kind for kind, tag in _SEQUENCE_TAGS.items()}


class NotPlain(Exception):
    """The value, or the list of tokens, is for the table."""


def tokens_of(value: Any) -> list[Token]:
    """Return the tokens of a plain value, or raise `NotPlain`."""
    tag = _SEQUENCE_TAGS.get(type(value))
    if tag is None:
        return _tokens_of_item(value)
    if len(value) > MAX_LENGTH:
        raise NotPlain
    tokens: list[Token] = [tag, len(value)]
    for item in value:
        tokens += _tokens_of_item(item)
    return tokens


def _tokens_of_item(value: Any) -> list[Token]:
    kind = type(value)
    if kind is np.ndarray:
        tag = DTYPE_TAGS.get(value.dtype)
        if tag and value.nbytes <= MAX_ARRAY_BYTES:
            return [tag, value.ndim, *value.shape, value.tobytes()]
    elif kind is float or kind is bool or (kind is int and abs(value) < 2**63):
        return [value]
    elif tag := _SCALAR_TAGS.get(kind):
        return [tag, NUMPY_SCALAR, memoryview(value).tobytes()]  # its own `tobytes` is slow
    raise NotPlain


def value_of(tokens: list[Any]) -> Any:
    """Build a plain value from its tokens, which may be forged, or raise `NotPlain`."""
    try:
        sequence = _SEQUENCE_TYPES.get(tokens[0])
        if sequence is None:
            value, end = _item_at(tokens, 0)
        else:
            length, end, items = tokens[1], 2, []
            if type(length) is not int or not 0 <= length <= MAX_LENGTH:
                raise NotPlain
            for _ in range(length):
                item, end = _item_at(tokens, end)
                items.append(item)
            value = sequence(items)
    except (LookupError, OverflowError, TypeError, ValueError):
        raise NotPlain from None
    if end != len(tokens):
        raise NotPlain
    return value


def _item_at(tokens: list[Any], start: int) -> tuple[Any, int]:
    """Build the item that starts here. Return it, and where the next one starts."""
    first = tokens[start]
    if type(first) is not bytes:
        return first, start + 1
    dtype, axes = DTYPES[first], tokens[start + 1]
    if type(axes) is not int or axes < NUMPY_SCALAR:
        raise NotPlain
    data_at = start + 2 + max(axes, 0)
    shape, data = tokens[start + 2 : data_at], tokens[data_at]
    # An empty array could claim any shape, and NumPy takes a length of -1 for "whatever fits".
    if type(data) is not bytes or not data or -1 in shape:
        raise NotPlain
    array = np.ndarray(shape, dtype, data)
    if array.nbytes != len(data):
        raise NotPlain
    return array[()] if axes == NUMPY_SCALAR else array.copy(), data_at + 1
