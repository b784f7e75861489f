"""Named tuples, and other subclasses of tuple, list and dict.

Their data crosses, so that a check can read and compare it. A handle to the original crosses too,
so that one that is passed back gets its type again, with its fields and its methods.
"""

import copy
from typing import Any

from autograder.values.handles import Handle
from autograder.values.tokens import Reader, Writer

TAG = b"subclass"


class FromSubclass:
    """The data of an instance of a subclass, on the side where that subclass does not exist."""

    _origin: Any = None  # the handle of the original, or what stands in for it
    _fields: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> Any:
        """Read a named tuple's field, or a key of a dict such as SciPy's OptimizeResult."""
        data: Any = self
        if name in self._fields:
            return data[self._fields.index(name)]
        if isinstance(self, dict) and not name.startswith("_") and name in self:
            return self[name]
        raise AttributeError(f"the result has no attribute {name!r}")


class _Tuple(FromSubclass, tuple[Any, ...]):
    pass


class _List(FromSubclass, list[Any]):
    pass


class _Dict(FromSubclass, dict[Any, Any]):
    pass


_CARRIERS: dict[type, Any] = {tuple: _Tuple, list: _List, dict: _Dict}


def write_origin(value: Any, out: Writer) -> None:
    """If a container is of a subclass, write what must come before its data."""
    if type(value) in _CARRIERS:
        return
    if isinstance(value, FromSubclass):
        origin = value._origin
    elif out.keep:
        origin = Handle.of(value, out.keep(value))
    else:
        return
    fields = getattr(value, "_fields", ()) if isinstance(value, tuple) else ()
    out.add(TAG)
    out.write(origin, " ".join(fields))


def read_subclass(source: Reader) -> Any:
    """Read a container in its original type if that lives here, and otherwise remember it."""
    origin, fields, data = source.read(), source.read(str).split(), source.read()
    if type(data) not in _CARRIERS or (fields and len(fields) != len(data)):
        raise TypeError("a subclass has the wrong data")
    if isinstance(origin, type(data)) and not isinstance(origin, FromSubclass):
        return _in_type_of(origin, data)
    return _carrying(data, origin, tuple(fields))


def with_origin_of(value: Any, data: Any) -> Any:
    """Return `data`, which was made from `value`, so that it still remembers its subclass."""
    if isinstance(value, FromSubclass) and isinstance(value, type(data)):
        return _carrying(data, value._origin, value._fields)
    return data


def _carrying(data: Any, origin: Any, fields: tuple[str, ...]) -> Any:
    carrier = _CARRIERS[type(data)](data)
    carrier._origin, carrier._fields = origin, fields
    return carrier


def _in_type_of(original: Any, data: Any) -> Any:
    """The data that came back counts, and not the original's, since a check may have changed it."""
    if isinstance(original, tuple):
        try:
            rebuilt = tuple.__new__(type(original), data)
        except TypeError:  # a named tuple written in C
            return type(original)(data)
        if hasattr(original, "__dict__"):
            vars(rebuilt).update(vars(original))
        return rebuilt
    refilled = copy.copy(original)
    refilled.clear()
    if isinstance(original, list):
        list.extend(refilled, data)
    else:
        for key, item in data.items():
            refilled[key] = item
    return refilled
