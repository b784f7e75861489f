"""Near relatives of the kinds, which are turned into a kind before anything else is done.

So a student may return a range or a `np.matrix` where the solution gives a list or an array.
The original type is lost.
"""

import numbers
import sys
from array import array as typed_array
from collections import UserList, deque
from collections.abc import Iterator, Mapping, MappingView, Set
from decimal import Decimal
from fractions import Fraction
from itertools import repeat
from typing import Any

import numpy as np

from autograder.values.handles import StandIn
from autograder.values.kind import Conversion
from autograder.values.kinds.containers import Items, ObjectItems, SetView, first_items, map_leaves
from autograder.values.plain import DTYPE_TAGS
from autograder.values.tokens import MAX_BYTES, MAX_DEPTH, too_deep, too_large

_PLAIN = (bool, int, float, complex, str, bytes, Fraction, Decimal)
_LIKE_LISTS = (deque, typed_array, UserList)  # not their subclasses, which may be the exercise
_ITERATOR_MODULES = ("builtins", "itertools", "collections", "_collections", "array")

# Types that NumPy could read as an array, but that are kinds of their own.
_OWN_KINDS = (
    ("numpy.ma", "MaskedArray"),
    ("pandas", "Series"),
    ("pandas", "DataFrame"),
    ("scipy.sparse", "sparray"),
    ("scipy.sparse", "spmatrix"),
    ("torch", "Tensor"),
    ("jax", "Array"),
)


def conversion_for(value: Any) -> Conversion | None:
    """Return the function that turns this value into one of the kinds, if it needs one."""
    if type(value) in _PLAIN or isinstance(value, StandIn | Items | dict | list | tuple):
        return None
    if type(value) is np.ndarray or isinstance(value, np.number):
        is_unusual = value.dtype.kind in "iufc" and value.dtype not in DTYPE_TAGS
        return _with_usual_dtype if is_unusual else None
    if isinstance(value, str):
        return str.__str__
    if isinstance(value, bytes | bytearray):
        return bytes
    if isinstance(value, np.generic) or callable(value) or _has_own_kind(value):
        return None
    if isinstance(value, numbers.Number):
        return _plain_number
    if isinstance(value, Mapping) and _is_from_a_library(type(value)):
        return lambda mapping: dict(first_items(mapping.items()))
    if isinstance(value, MappingView) and isinstance(value, Set):
        return lambda view: SetView(first_items(view))
    if isinstance(value, range | MappingView):
        return first_items
    if type(value) in _LIKE_LISTS:
        return lambda original: ObjectItems(first_items(original), original)
    if is_generator(value):
        return replayable
    if pandas := sys.modules.get("pandas"):
        if value is getattr(pandas, "NA", ...):
            return lambda _: float("nan")
        if value is getattr(pandas, "NaT", ...):
            return lambda _: np.datetime64("NaT", "s")
    return _plain_array if hasattr(type(value), "__array__") else None


def replayable(value: Any, depth: int = 0) -> Any:
    """Run each generator in a value to its end, so that its items can be copied and compared.

    An inner generator is read before the outer one goes on, as in nested loops: it may depend on
    the outer one's variables.
    """

    def read(leaf: Any) -> Any:
        if not is_generator(leaf):
            return leaf
        if depth > MAX_DEPTH:
            raise too_deep()
        return Items(map(replayable, leaf, repeat(depth + 1)))

    return map_leaves(value, read)


def is_generator(value: Any) -> bool:
    """Recognise a generator or one of Python's own iterators. Any other class stays an object."""
    return isinstance(value, Iterator) and type(value).__module__ in _ITERATOR_MODULES


def _is_from_a_library(cls: type) -> bool:
    """A mapping that the course or a student wrote may be the exercise, so it stays an object."""
    if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
        return True
    path = getattr(sys.modules.get(cls.__module__), "__file__", None) or ""
    return cls.__module__ != "__main__" and "-packages" in path


def _has_own_kind(value: Any) -> bool:
    return any(
        isinstance(value, getattr(sys.modules.get(module), name, ())) for module, name in _OWN_KINDS
    )


def _with_usual_dtype(value: Any) -> Any:
    """Make the bytes of an array native, and a long double an ordinary one."""
    native = value.dtype.newbyteorder("=")
    if native in DTYPE_TAGS:
        return value.astype(native)
    return value.astype(complex if native.kind == "c" else float)


def _plain_number(value: Any) -> Any:
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal):
        return Decimal(value)
    if isinstance(value, numbers.Real):
        return float(value)
    return complex(value) if isinstance(value, numbers.Complex) else value


def _plain_array(value: Any) -> Any:
    array = np.asarray(value)
    if array.nbytes > MAX_BYTES:
        raise too_large()
    return value if array.dtype.kind == "V" else array
