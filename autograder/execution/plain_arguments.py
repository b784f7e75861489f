"""A shortcut for the usual call, whose arguments are numbers, small arrays of them, or callables.

These bytes come from the grader, so unlike a student's they need not be checked.
"""

from typing import Any

import msgspec
import numpy as np

from autograder.values.kinds.numbers import DTYPES, NUMPY_SCALAR
from autograder.values.kinds.objects import CALLBACK
from autograder.values.plain import MAX_ARRAY_BYTES
from autograder.values.tokens import Resolve

SentArray = tuple[int, Any]  # a position among the arguments, and a read-only view of what was sent

_unpack = msgspec.msgpack.Decoder().decode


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
        if type(tokens[0]) is not bytes:
            arguments.append(tokens[0])
        elif (dtype := DTYPES.get(tokens[0])) is None:
            if tokens[0] != CALLBACK:
                return None
            arguments.append(resolve(tokens[1].decode()))
        elif tokens[1] == NUMPY_SCALAR:
            arguments.append(np.ndarray((), dtype, tokens[2])[()])
        else:
            array = np.ndarray(tokens[2:-1], dtype, tokens[-1])
            sent.append((len(arguments), array))
            arguments.append(array.copy())
    return arguments, sent


def changed_among(arguments: list[Any], sent: list[SentArray]) -> tuple[int, ...]:
    """Return the positions of the arrays that are no longer what was sent, bit for bit."""
    changed: tuple[int, ...] = ()
    for position, original in sent:
        array = arguments[position]
        if (
            array.tobytes() != original.base
            or array.shape != original.shape
            or array.dtype != original.dtype
        ):
            changed += (position,)
    return changed
