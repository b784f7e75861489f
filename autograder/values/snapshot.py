"""Notes the state that an author's code can reach, sees if it has changed, and puts it back.

State lives in *holders*: the globals of a module, the attributes of a class or a function, default
arguments, and the variables of a closure. A snapshot finds the holders of all the author's code
that its roots lead to, and pickles their values together, so that two names for one list stay so.
If the values later pickle differently, each holder gets a new copy of what it held.

Functions, classes, and the objects that a library or the grader owns are kept as they are, and so
is what cannot be pickled, such as an open file. The pickle never leaves this process.
"""

import copy
import inspect
import io
import itertools
import operator
import pickle
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from autograder.values.conversions import is_generator

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_KEPT_PACKAGES = {"autograder", "hypothesis", "pytest", "_pytest", "logging", "matplotlib"}
_BOOKKEEPING = {
    *("__builtins__", "__loader__", "__spec__", "__warningregistry__", "__annotations__"),
    *("__slotnames__", "__dataclass_fields__", "__dataclass_params__", "pytestmark"),
}
_IMMUTABLE = {bool, int, float, complex, str, bytes, type(None), object}
_CODE = (FunctionType, type, ModuleType)
_UNPICKLABLE = (pickle.PicklingError, RecursionError, TypeError)
_CachedFunction: Any = type(lru_cache(abs))
Holder = Mapping[str, Any]


class Stateful:
    """Base class of an object of the grader's whose attributes are the author's state."""


class _Attribute(Mapping[str, Any]):
    """One attribute of an object that has no `__dict__` for it, as a holder."""

    def __init__(self, owner: Any, name: str) -> None:
        self._owner, self._name = owner, name

    def __getitem__(self, key: str) -> Any:
        try:
            return getattr(self._owner, self._name)
        except ValueError:  # a variable of a closure that has no value yet
            return None

    def __iter__(self) -> Iterator[str]:
        yield self._name

    def __len__(self) -> int:
        return 1


class Snapshot:
    """The state that some dicts lead to, as it was when the snapshot was made."""

    def __init__(self, roots: Iterable[dict[str, Any]]) -> None:
        self._holders: list[tuple[Any, Holder]] = []  # each after the object to write it through
        self._slots: list[tuple[int, str]] = []  # of the mutable values: a holder's index, a name
        self._caches: list[Any] = []
        self._has_generator = False
        self._find_holders([(root, root) for root in roots])
        self._contents = [dict(holder) for _, holder in self._holders]
        self._views = [holder.values() for _, holder in self._holders]
        self._values = self._all_values()
        self._saved = _Pickled(self._mutable_values())
        self._unchanged = self._saved.data

    def has_changed(self) -> bool:
        if self._has_generator or any(each.cache_info().currsize for each in self._caches):
            return True  # neither can be looked into
        values = self._all_values()
        are_same = len(values) == len(self._values) and all(map(operator.is_, values, self._values))
        if not are_same and self._has_other_names_or_constants():
            return True
        try:
            return bool(self._slots) and _Pickled(self._mutable_values()).data != self._unchanged
        except _UNPICKLABLE:
            return True

    def restore(self) -> bool:
        """Put the state back, and tell whether it had changed."""
        if not self.has_changed():
            return False
        for (index, name), value in zip(self._slots, self._saved.copy(), strict=True):
            self._contents[index][name] = value
        for (owner, holder), contents in zip(self._holders, self._contents, strict=True):
            _write(owner, holder, contents)
        for each in self._caches:
            each.cache_clear()
        self._values = self._all_values()
        # A copy need not pickle to the same bytes as its original: a set may change its order.
        self._unchanged = _Pickled(self._mutable_values()).data
        return True

    def _all_values(self) -> list[Any]:
        return list(itertools.chain.from_iterable(self._views))

    def _mutable_values(self) -> list[Any]:
        return [self._holders[index][1][name] for index, name in self._slots]

    def _has_other_names_or_constants(self) -> bool:
        """A mutable value may be another object with the same contents, from another snapshot."""
        mutable = set(self._slots)
        for index, (_, holder) in enumerate(self._holders):
            before = self._contents[index]
            for name in holder.keys() | before.keys():
                if _is_bookkeeping(name):
                    continue
                if name not in holder or name not in before:
                    return True
                if holder[name] is not before[name] and (index, name) not in mutable:
                    return True
        self._values = self._all_values()
        return False

    def _find_holders(self, pending: list[tuple[Any, Holder]]) -> None:
        owners: dict[int, Any] = {}  # these hold on to each object, so that its id is not reused
        kept: dict[int, Any] = {}
        is_mutable: dict[int, bool] = {}
        while pending:
            owner, holder = pending.pop()
            if id(owner) in owners:
                continue
            owners[id(owner)] = owner
            self._holders.append((owner, holder))
            for name, value in list(holder.items()):
                if type(value) in _IMMUTABLE or _is_bookkeeping(name):
                    continue
                if id(value) not in is_mutable:
                    is_mutable[id(value)], reached = self._examine(value)
                    for each in reached:
                        if id(each) not in kept:
                            kept[id(each)] = each
                            pending += _holders_of(each)
                if is_mutable[id(value)]:
                    self._slots.append((len(self._holders) - 1, name))
        caches = (each for each in kept.values() if type(each) is _CachedFunction)
        self._caches = [each for each in caches if not _is_library(each.__module__)]

    def _examine(self, value: Any) -> tuple[bool, Iterable[Any]]:
        """Tell whether a value is to be pickled, and return the kept objects in it."""
        if not _is_kept(value):
            with suppress(*_UNPICKLABLE):
                pickled = _Pickled(value)
                self._has_generator |= pickled.has_generator
                return id(value) not in pickled.kept, pickled.kept.values()
        return False, [value]


def _is_bookkeeping(name: str) -> bool:
    """Recognise what Python, pytest and Hypothesis note on a module, a class or a function."""
    return name in _BOOKKEEPING or name.startswith(("hypothesis_", "_hypothesis_"))


def _holders_of(value: Any) -> Iterator[tuple[Any, Holder]]:
    """Yield the holders that belong to a kept object, if it is the author's or wraps their code."""
    if isinstance(value, ModuleType):
        if not _is_library_namespace(vars(value)):
            yield vars(value), vars(value)
    elif isinstance(value, type):
        if not _is_library(value.__module__):
            yield value, vars(value)
    elif isinstance(value, FunctionType) and "is_hypothesis_test" in vars(value):
        return  # a wrapper that is never run: the function inside is a root of its own
    elif isinstance(value, FunctionType) and not _is_library_namespace(value.__globals__):
        for each in (value.__globals__, vars(value), value.__kwdefaults__):
            if each is not None:
                yield each, each
        if value.__defaults__:
            yield value, _Attribute(value, "__defaults__")
        for cell in value.__closure__ or ():
            yield cell, _Attribute(cell, "cell_contents")
    elif isinstance(value, Stateful):
        yield vars(value), vars(value)
    elif isinstance(value, staticmethod | classmethod):
        yield from _holders_of(value.__func__)
    elif wrapped := inspect.getattr_static(value, "__wrapped__", None):
        yield from _holders_of(wrapped)


def _write(owner: Any, holder: Holder, contents: dict[str, Any]) -> None:
    put, remove = (operator.setitem, operator.delitem) if owner is holder else (setattr, delattr)
    for name in holder.keys() - contents.keys():
        remove(owner, name)
    for name, value in contents.items():
        if holder.get(name, _write) is not value:
            put(owner, name, value)


def is_local(file: object) -> bool:
    """Tell whether a module's file is neither in the standard library nor an installed package."""
    if not isinstance(file, str):
        return False
    return "-packages" not in file and not file.startswith(_STANDARD_LIBRARY)


def _is_library(module_name: str) -> bool:
    if (module := sys.modules.get(module_name)) is None:
        return False  # an assignment's modules are forgotten once they are loaded
    is_ours = module_name.partition(".")[0] == "autograder"
    return is_ours or not is_local(vars(module).get("__file__"))


def _is_library_namespace(namespace: dict[str, Any]) -> bool:
    module = sys.modules.get(namespace.get("__name__", ""))
    return getattr(module, "__dict__", None) is namespace and _is_library(namespace["__name__"])


@lru_cache(maxsize=1)
def _library_objects(module_count: int) -> dict[int, Any]:
    """Return, by id, the objects that libraries hold, such as NumPy's global random generator."""
    return {
        id(value): value
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType) and name != "__main__" and _is_library(name)
        for value in list(vars(module).values())
        if type(value) not in _IMMUTABLE and type(value) not in _CODE
    }


def _is_kept(value: Any) -> bool:
    kind = type(value)
    return (
        kind is object
        or issubclass(kind, (*_CODE, _CachedFunction, staticmethod, classmethod))
        or str(kind.__module__).partition(".")[0] in _KEPT_PACKAGES
        or id(value) in _library_objects(len(sys.modules))
    )


def _kept_object(key: int) -> Any:
    """Stands in a pickle for an object that is kept as it is. `_Unpickler` looks it up."""


class _Pickled(pickle.Pickler):
    """A value as bytes, with the objects in it that are kept as they are."""

    def __init__(self, value: Any) -> None:
        self.kept: dict[int, Any] = {}
        self.has_generator = False
        super().__init__(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        self.dump(value)
        self.clear_memo()
        self.data = file.getvalue()

    def copy(self) -> Any:
        return _Unpickler(self.data, self.kept).load()

    def reducer_override(self, value: Any) -> Any:
        if value is _kept_object or type(value) is np.ndarray:
            return NotImplemented
        if is_generator(value):
            self.has_generator = True
            return copy.copy, (_Replay(value),)
        if not _is_kept(value):
            with suppress(Exception):
                if not isinstance(reduced := value.__reduce_ex__(pickle.HIGHEST_PROTOCOL), str):
                    return reduced
        self.kept[id(value)] = value
        return _kept_object, (id(value),)


class _Replay:
    """A generator's items from now on. Each copy of this is an iterator over them all."""

    def __init__(self, generator: Iterator[Any]) -> None:
        (self._items,) = itertools.tee(generator, 1)

    def __copy__(self) -> Iterator[Any]:
        return copy.copy(self._items)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, kept: dict[int, Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._kept = kept

    def find_class(self, module: str, name: str) -> Any:
        is_ours = (module, name) == (__name__, _kept_object.__name__)
        return self._kept.__getitem__ if is_ours else super().find_class(module, name)
