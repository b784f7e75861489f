"""A shortcut for the usual call, whose arguments are numbers, small arrays of them, or callables.

These bytes come from the grader, so unlike a student's they need not be checked.
"""

from typing import Any

import msgspec
from numpy import ndarray  # `np.ndarray` is slow to look up, as NumPy has a `__getattr__`

from autograder.values.kinds.numbers import DTYPES, NUMPY_SCALAR
from autograder.values.kinds.objects import CALLBACK
from autograder.values.plain import MAX_ARRAY_BYTES
from autograder.values.tokens import Resolve

SentArray = tuple[int, tuple[int, ...], Any, bytes]  # its position, shape, dtype and memory

_unpack = msgspec.msgpack.Decoder(tuple).decode


def decode_arguments(
    encoded: tuple[bytes, ...], resolve: Resolve
) -> tuple[list[Any], list[SentArray]] | None:
    """Return the arguments, and the arrays among them as they were sent. Others give None."""
    arguments: list[Any] = []
    sent = []
    for data in encoded:
        if len(data) > MAX_ARRAY_BYTES:
            return None
        tokens = _unpack(data)
        first = tokens[0]
        if type(first) is not bytes:
            arguments.append(first)
        elif (dtype := DTYPES.get(first)) is None:
            if first != CALLBACK:
                return None
            arguments.append(resolve(tokens[1].decode()))
        elif tokens[1] == NUMPY_SCALAR:
            arguments.append(ndarray((), dtype, tokens[2])[()])
        else:
            shape, memory = tokens[2:-1], tokens[-1]
            sent.append((len(arguments), shape, dtype, memory))
            arguments.append(ndarray(shape, dtype, memory).copy())
    return arguments, sent


def changed_among(arguments: list[Any], sent: list[SentArray]) -> tuple[int, ...]:
    """Return the positions of the arrays that are no longer what was sent, bit for bit."""
    changed: tuple[int, ...] = ()
    for position, shape, dtype, memory in sent:
        array = arguments[position]
        is_same_type = array.dtype is dtype or array.dtype == dtype
        if not (is_same_type and array.shape == shape and array.tobytes() == memory):
            changed += (position,)
    return changed
