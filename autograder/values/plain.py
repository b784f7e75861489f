"""How an array is laid out in tokens, and the fast path for the values of nearly every call.

An array of numbers is written as the tag of its dtype, its number of axes, the length of each, and
its memory in C order. One of NumPy's scalars has `NUMPY_SCALAR` axes. No other module knows this,
and it must never change, since releases hold digests of these tokens.

*Plain* values are floats, booleans, small integers, NumPy's scalars and small arrays of numbers,
and short tuples and lists of those. A student answers hundreds of calls, and finding each value's
kind in the table takes longer than the student's own code. So plain values skip the table. The
tokens are exactly the table's, and a test holds the two together. Whatever is not plain, or is
malformed, is left to the table, which also reports every error.
"""

import math
from typing import Any

import msgspec
import numpy as np
from numpy import ndarray  # `np.ndarray` is slow to look up, as NumPy has a `__getattr__`

from autograder.values.tokens import CALLBACK, MAX_ITEMS, Reader, Resolve, Token, too_large

_DTYPE_NAMES = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"
DTYPES: dict[Any, np.dtype[Any]] = {name.encode(): np.dtype(name) for name in _DTYPE_NAMES.split()}
DTYPE_TAGS = {dtype: tag for tag, dtype in DTYPES.items()}
NUMPY_SCALAR = -1  # in place of a number of axes
NUMERIC_TYPES = frozenset({float, int, bool, ndarray, *(dtype.type for dtype in DTYPE_TAGS)})

MAX_ARRAY_BYTES = 2**16
MAX_LENGTH = 16  # with the size of an array, this keeps a plain value within the wire's limits

_SEQUENCE_TAGS: dict[type, bytes] = {tuple: b"tuple", list: b"list"}
_SEQUENCE_TYPES: dict[Any, type] = {tag: kind for kind, tag in _SEQUENCE_TAGS.items()}
_unpack_trusted = msgspec.msgpack.Decoder(list).decode


# The layout of an array.


def array_tokens(value: Any) -> list[Token]:
    """Return the tokens of one of NumPy's arrays or scalars, whose dtype is in `DTYPE_TAGS`."""
    tag = DTYPE_TAGS[value.dtype]
    if type(value) is ndarray:
        return [tag, value.ndim, *value.shape, value.tobytes()]
    return [tag, NUMPY_SCALAR, memoryview(value).tobytes()]  # its own `tobytes` is slow


def read_array(tag: bytes, source: Reader) -> Any:
    """Build the array or scalar whose tag has just been read."""
    axes = source.take(int)
    shape = () if axes == NUMPY_SCALAR else read_shape(source, axes)
    return _build(tag, axes, shape, source.take(bytes))


def read_shape(source: Reader, axes: int) -> tuple[int, ...]:
    shape = tuple([source.take(int) for _ in range(axes)])
    if min((axes, *shape)) < 0:
        raise ValueError("an axis is negative")
    # An empty array can claim any number of rows for free.
    if 0 in shape and math.prod(length or 1 for length in shape) > MAX_ITEMS:
        raise too_large()
    return shape


def _build(tag: bytes, axes: int, shape: Any, memory: bytes) -> Any:
    array = ndarray(shape, DTYPES[tag], memory)
    if array.nbytes != len(memory):
        raise ValueError("an array's bytes do not fit its shape")
    return array[()] if axes == NUMPY_SCALAR else array.copy()


# Plain values, without the table.


class NotPlain(Exception):
    """The value, or the list of tokens, is for the table."""


def is_numeric(value: Any) -> bool:
    """Tell whether a value is a number, or an array of them."""
    kind = type(value)
    return value.dtype in DTYPE_TAGS if kind is ndarray else kind in NUMERIC_TYPES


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
    if kind is float or kind is bool or kind is int:
        if kind is not int or abs(value) < 2**63:
            return [value]
    elif kind in NUMERIC_TYPES and value.dtype in DTYPE_TAGS and value.nbytes <= MAX_ARRAY_BYTES:
        return array_tokens(value)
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
    tag = tokens[start]
    if type(tag) is not bytes:
        return tag, start + 1
    axes = tokens[start + 1]
    if type(axes) is not int or axes < NUMPY_SCALAR:
        raise NotPlain
    last = start + 2 + max(axes, 0)
    shape, memory = tokens[start + 2 : last], tokens[last]
    # An empty array could claim any shape, and NumPy takes a length of -1 for "whatever fits".
    if type(memory) is not bytes or not memory or -1 in shape:
        raise NotPlain
    return _build(tag, axes, shape, memory), last + 1


# The arguments of the usual call: numbers, small arrays of them, and callables.


SentArrays = list[tuple[int, list[Token]]]  # the position and the tokens of each


def decode_arguments(
    encoded: tuple[bytes, ...], resolve: Resolve
) -> tuple[list[Any], SentArrays] | None:
    """Return such arguments, and the arrays among them as they were sent. Others give None.

    These bytes come from the grader, so unlike a student's they need not be checked.
    """
    arguments: list[Any] = []
    sent = []
    for data in encoded:
        if len(data) > MAX_ARRAY_BYTES:
            return None
        tokens = _unpack_trusted(data)
        first = tokens[0]
        if type(first) is not bytes:
            arguments.append(first)
        elif first in DTYPES:
            if tokens[1] != NUMPY_SCALAR:
                sent.append((len(arguments), tokens))
            arguments.append(_build(first, tokens[1], tokens[2:-1], tokens[-1]))
        elif first == CALLBACK:
            arguments.append(resolve(tokens[1].decode()))
        else:
            return None
    return arguments, sent


def changed_among(arguments: list[Any], sent: SentArrays) -> tuple[int, ...]:
    """Return the positions of the arrays that are no longer what was sent, bit for bit."""
    changed: tuple[int, ...] = ()
    for position, tokens in sent:
        array = arguments[position]
        is_same_form = array.dtype == DTYPES[tokens[0]] and [*array.shape] == tokens[2:-1]
        if not is_same_form or array.tobytes() != tokens[-1]:
            changed += (position,)
    return changed
