"""Puts the solution's answer in the place of a wrong one, while its code stays in the grader.

A function is replaced by one that calls back. A class is replaced by a class whose methods do, so
its objects live in the student's process and carry their own attributes. A single method is
replaced on the student's own class. A value is simply copied, be it a number or a fitted model. The
student's process never gets hold of an object of the grader's: it can only call functions that the
author wrote.

A call back works on copies of its arguments, and whatever it changes in them is then written to
the originals, so `self.total += x` and `w -= step` have their usual effect. An object that cannot
be copied stays with the student, and the solution gets a `Proxy` that forwards each use.

The two directions use two formats. What the student's process sends is `wire`'s plain data, which
is safe to decode. What the grader sends is a pickle, which is safe to write.
"""

import copy
import inspect
import io
import operator
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from types import FunctionType
from typing import Any

import numpy as np

from autograder.runtime.graphs import backward_of, joined, tracked_in
from autograder.runtime.objects import Path, follow
from autograder.source.compiled import answer_in
from autograder.source.names import method_of, owner_of
from autograder.values import wire
from autograder.values.handles import Handle
from autograder.values.kinds.frames import is_labelled
from autograder.values.kinds.randomness import copy_state, is_random_generator
from autograder.values.kinds.tensors import is_tensor
from autograder.values.plain import is_numeric

SOLUTION = "solution"  # the key of the one callback through which every stand-in calls
# Plain data: an encoded value, and for each object of a stand-in class that it holds, the object's
# number, the key of its class, and its encoded attributes and overriding methods.
Parcel = tuple[bytes, list[tuple[str, str, bytes]]]
UseObject = Callable[[str, str, bytes], Parcel]  # its number, an operation and pickled arguments

MAX_GRAPHS = 64  # the latest backward passes that the grader keeps: see graphs.py
_KEY = "_autograder_stand_in"  # the attribute that marks a stand-in function or class
_IMMUTABLE = {type(None), bool, int, float, str, bytes, tuple}
_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in (*_BINARY, "lt", "le", "gt", "ge", "eq", "neg")},
    **{name: getattr(operator, name) for name in ("getitem", "setitem", "contains", "call")},
    **{f"r{n}": lambda a, b, name=n: getattr(operator, name)(b, a) for n in _BINARY},
    **{each.__name__: each for each in (len, bool, float, str, repr, hash, iter, getattr, setattr)},
}


# In the grader.


class Replacements:
    """The solution's answers to some exercises, for one try at grading a later one.

    Only their functions can be called back, so that no exercise can answer with its own solution.
    `answers` also has the class of each method. `modules` names the author's modules, whose code
    must not be sent.
    """

    def __init__(self, answers: Mapping[str, Any], modules: Collection[str]) -> None:
        self._modules = modules
        self._code: dict[str, Any] = {}  # the functions and classes that have been sent, by key
        self._keys: dict[int, str] = {}
        self._answers = answers
        # The classes whose methods are replaced. The student's stand for them, so none is sent.
        self._owners = {owner_of(each) for each in answers if method_of(each)}
        for name in self._owners:
            self._code[name], self._keys[id(answers[name])] = answers[name], name
        self._graphs = 0  # how many have been sent
        self.used: set[str] = set()  # the keys of the functions that have been called
        self.returned_parts = False  # one of them has returned a tuple, list or dict
        self.is_faithful = True  # False once the solution may have met less than the real thing

    def pickled(self, name: str, *, is_function: bool = False) -> bytes | None:
        """Return one answer for the student's process, or None if it cannot be sent."""
        answer = self._answers[name]
        if is_function:
            self._code[name], self._keys[id(answer)] = answer, name
        try:
            if method := method_of(name):
                answer = self._members_of(self._answers[owner_of(name)])[method]
            return self._dumps(answer, {})
        except Exception:  # whatever the value's own `__reduce__` raises
            self.is_faithful = False
            return None

    def __call__(self, key: str, parcel: Parcel, use: UseObject) -> bytes:
        """Call a function for the student's process. Pickle its result, and what it changed."""
        self.used.add(key)
        function = self._code[key]
        if isinstance(function, type):
            raise TypeError("a class is called in the student's process")
        originals: dict[int, tuple[Any, ...]] = {}
        inputs: list[Any] = []
        objects, (args, kwargs) = self._opened(parcel, use, originals, inputs)
        owners = {"": (args, kwargs)} | {number: vars(each) for number, each in objects.items()}
        parts = [(n, *found) for n, owner in owners.items() for found in _mutable_parts(owner)]
        originals |= {id(part): ("part", number, path) for number, path, part in parts}
        self.is_faithful &= not inputs  # a backward pass inside the solution ends at its copies

        def contents() -> list[Any]:
            return [self._contents(part, originals) for *_, part in parts]

        before = contents()
        result = function(*args, **kwargs)
        self.returned_parts |= isinstance(result, tuple | list | dict)
        if isinstance(result, Iterator):
            result = iter(wire.decode(wire.encode(result)))
        found = zip(parts, before, contents(), strict=True)
        changed = [(part, copy.copy(part)) for (*_, part), old, new in found if old != new]
        if is_numeric(result) and not changed and id(result) not in originals:
            return pickle.dumps((result, changed))  # there is nothing in it to refer to
        return self._dumps((result, changed), originals, inputs)

    def _contents(self, part: Any, originals: Mapping[int, tuple[Any, ...]]) -> Any:
        """Return a value that differs once a part has been changed in place."""
        if type(part) is np.ndarray and not part.dtype.hasobject:  # far quicker than a pickle
            return part.dtype, part.shape, part.tobytes()
        if type(part) is dict and not part:  # as the keywords of most calls are
            return None
        return self._dumps(copy.copy(part), originals)

    def _opened(
        self,
        parcel: Parcel,
        use: UseObject,
        originals: dict[int, tuple[Any, ...]],
        inputs: list[Any],
    ) -> tuple[dict[str, Any], Any]:
        """Decode a parcel. Return the copies of stand-in objects by number, and its value.

        Its tensors that need a gradient are added to `inputs`.
        """
        encoded, described = parcel
        objects: dict[str, Any] = {}

        def forward(number: str, operation: str, *args: Any, **kwargs: Any) -> Any:
            reply = use(number, operation, self._dumps((args, kwargs), originals, inputs))
            return self._opened(reply, use, originals, inputs)[1]

        def fetch(handle: Handle) -> Any:
            if handle.key in objects:
                return objects[handle.key]
            if (empty := _empty_collection(handle, forward)) is not None:
                return empty  # `wire` fills a copy of it with the student's items
            self.is_faithful &= handle.callable
            return Proxy(handle.key, forward)

        for number, key, _ in described:
            objects[number] = made = object.__new__(self._code[key])
            originals[id(made)] = ("object", number, made)  # which keeps its id in use
        for number, _, state in described:
            made = objects[number]
            made.__dict__, overriding = wire.decode(state, fetch=fetch)
            # The student has derived a class from this one.
            if members := {name: each for name, each in overriding.items() if _is_public(name)}:
                made.__class__ = type(type(made).__name__, (type(made),), members)
                self.is_faithful = False
        value = wire.decode(encoded, fetch=fetch)
        inputs += tracked_in([value, *map(vars, objects.values())])
        return objects, value

    def _dumps(
        self, value: Any, originals: Mapping[int, tuple[Any, ...]], inputs: Sequence[Any] = ()
    ) -> bytes:
        """Pickle a value, with a reference in place of each original and each piece of code."""

        def reference_to(each: Any) -> tuple[Any, ...] | None:
            if type(each) in _IMMUTABLE:  # most of what pickle asks about
                return None
            if type(each) is Proxy:
                return "object", each._number
            if original := originals.get(id(each)):
                return original[:2] if original[0] == "object" else original
            if inputs and (backward := backward_of(each, inputs)):
                self._graphs += 1
                self._code[key := f"graph {self._graphs}"] = backward
                self._code.pop(f"graph {self._graphs - MAX_GRAPHS}", None)
                return "graph", key, each.detach(), len(inputs)
            is_code = isinstance(each, type | FunctionType) and each.__module__ in self._modules
            if not (is_code or id(each) in self._keys):
                return None
            key = self._keys.setdefault(id(each), str(len(self._keys)))
            self._code[key] = each
            if not isinstance(each, type):
                return "function", key
            if key in self._owners:
                return "own class", key
            return "class", key, each.__name__, each.__bases__, self._members_of(each)

        pickler = pickle.Pickler(file := io.BytesIO())
        pickler.persistent_id = reference_to  # type: ignore[method-assign]
        pickler.dump(value)
        return file.getvalue()

    def _members_of(self, made: type) -> dict[str, tuple[Any, tuple[Any, ...]]]:
        """Describe a class's methods and constants, each as a function and its arguments."""
        members: dict[str, tuple[Any, tuple[Any, ...]]] = {}
        for name, each in vars(made).items():
            if isinstance(each, staticmethod | classmethod):
                members[name] = type(each), (each.__func__,)
            elif isinstance(each, property):
                members[name] = property, (each.fget, each.fset)
            elif _is_authors(each, self._modules) or (_is_public(name) and _is_data(each)):
                members[name] = copy.copy, (each,)
        return members


class Proxy:
    """An object of the student's, as the solution meets it. Each use is forwarded to it."""

    def __init__(self, number: str, forward: Callable[..., Any]) -> None:
        vars(self).update(_number=number, _forward=forward)

    def __getattr__(self, name: str) -> Any:
        # Libraries trust what they find under private names, such as an array's address.
        if not _is_public(name):
            raise AttributeError(name)
        return self._forward(self._number, "getattr", name)


def _empty_collection(handle: Handle, forward: Callable[..., Any]) -> dict[Any, Any] | None:
    """If a handle is that of one of the standard library's dicts, return an empty one like it."""
    match handle.type_name:
        case "Counter" if forward(handle.key, "getattr", "__module__") == "collections":
            return Counter()
        case "defaultdict":
            return defaultdict(forward(handle.key, "getattr", "default_factory"))
    return None


def _forwarding(operation: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: self._forward(self._number, operation, *args, **kwargs)


for _operation in _OPERATIONS.keys() - {"getattr"}:
    setattr(Proxy, f"__{_operation}__", _forwarding(_operation))


def _is_public(name: str) -> bool:
    return not name.startswith("_")


def _is_authors(value: Any, modules: Collection[str]) -> bool:
    return isinstance(value, FunctionType) and value.__module__ in modules


def _is_data(value: Any) -> bool:
    return value is None or isinstance(value, int | float | str | tuple | list | dict | np.ndarray)


def _mutable_parts(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield each part of a decoded value that a call can change in place, with the way to it."""
    is_container = isinstance(value, list | dict | set | np.ndarray)
    if is_container or is_labelled(value) or is_random_generator(value) or is_tensor(value):
        yield path, value
    if isinstance(value, tuple | list | dict):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _mutable_parts(part, (*path, key))


# In the student's process.


class StandIns:
    """Makes stand-ins from what `Replacements` sends. `call_back` reaches the grader's."""

    def __init__(self, call_back: Callable[[str, Parcel, UseObject], bytes]) -> None:
        self._call_back = call_back
        self._classes: dict[str, type] = {}
        self._own_classes: dict[str, type] = {}  # the student's, where a method is replaced
        self._objects: dict[str, Any] = {}  # those that the grader has been told of, by number

    def load(self, data: bytes, arguments: Any = None, inputs: Sequence[Any] = ()) -> Any:
        """Unpickle a value. `arguments` and `inputs` are those of the call that it comes from."""

        def referred_to(reference: tuple[Any, ...]) -> Any:
            match reference:
                case "object", number:
                    return self._objects[number]
                case "part", number, path:
                    return follow(vars(self._objects[number]) if number else arguments, path)
                case "graph", key, tensor, count:
                    is_paired = count == len(inputs)
                    return joined(tensor, inputs, self._function(key)) if is_paired else tensor
                case "own class", key:
                    return self._own_classes[key]
                case "function", key:
                    return self._function(key)
            _, key, name, bases, members = reference
            if key not in self._classes:
                made = {each: make(*given) for each, (make, given) in members.items()}
                self._classes[key] = type(name, bases, made | {_KEY: key, "__module__": "__main__"})
            return self._classes[key]

        unpickler = pickle.Unpickler(io.BytesIO(data))
        unpickler.persistent_load = referred_to  # type: ignore[method-assign]
        return unpickler.load()

    def replace_method(self, namespace: dict[str, Any], exercise: str, data: bytes) -> ExitStack:
        """Replace one method of the student's class, until the returned stack is closed."""
        undo, key = ExitStack(), owner_of(exercise)
        if isinstance(own := namespace.get(key), type):
            self._own_classes[key] = own
            make, (function, *others) = self.load(data)
            member = make(adapted_to(answer_in(namespace, exercise), function), *others)
            # With the key, its objects reach the solution as objects of the solution's class.
            for name, value in ((method_of(exercise), member), (_KEY, key)):
                if name in vars(own):
                    undo.callback(setattr, own, name, vars(own)[name])
                else:
                    undo.callback(delattr, own, name)
                setattr(own, name, value)
        return undo

    def _function(self, key: str) -> Callable[..., Any]:
        def stand_in(*args: Any, **kwargs: Any) -> Any:
            inputs: list[Any] = []

            def use(number: str, operation: str, data: bytes) -> Parcel:
                given, named = self.load(data, (args, kwargs), inputs)
                value = _OPERATIONS[operation](self._objects[number], *given, **named)
                return self._parcel(value, inputs)

            reply = self._call_back(key, self._parcel((args, kwargs), inputs), use)
            result, changed = self.load(reply, (args, kwargs), inputs)
            for original, contents in changed:
                _overwrite(original, contents)
            return result

        setattr(stand_in, _KEY, key)
        return stand_in

    def _parcel(self, value: Any, inputs: list[Any]) -> Parcel:
        """Encode a value, with the attributes of each object of a stand-in class in it."""
        waiting: list[Any] = []

        def number_of(each: Any) -> str:
            self._objects[str(id(each))] = each
            if hasattr(type(each), _KEY) and not any(each is other for other in waiting):
                waiting.append(each)
            return str(id(each))

        encoded = wire.encode(value, keep=number_of)
        described = []
        for each in waiting:  # grows as attributes are encoded
            state = wire.encode((vars(each), _overriding_methods(each)), keep=number_of)
            described.append((number_of(each), getattr(type(each), _KEY), state))
        inputs += tracked_in([value, *map(vars, waiting)])
        return encoded, described


def _overriding_methods(made: Any) -> dict[str, Any]:
    """Return the methods that an object has from the student's own classes above a stand-in."""
    classes = type(made).__mro__
    own = classes[: next(n for n, each in enumerate(classes) if _KEY in vars(each))]
    names = (name for each in own for name, member in vars(each).items() if callable(member))
    return {name: getattr(made, name) for name in names if _is_public(name)}


def _overwrite(original: Any, contents: Any) -> None:
    """Give an argument the contents that the call left in its copy."""
    if isinstance(original, dict | set):
        original.clear()
        original.update(contents)
    elif isinstance(original, list):
        original[:] = contents
    elif is_random_generator(original):
        copy_state(contents, original)
    elif is_labelled(original):
        original.__init__(contents)
    else:
        original[...] = contents


def is_stand_in(value: Any) -> bool:
    return _KEY in getattr(value, "__dict__", ())


def adapted_to(own: Any, stand_in: Any) -> Any:
    """Make a stand-in function or class take the keywords of the student's, renamed or not.

    A class also gets the student's further methods and their dataclass's fields, on which their
    subclasses may build.
    """
    if isinstance(stand_in, type):
        for name, member in list(vars(stand_in).items()):
            if isinstance(member, FunctionType):
                setattr(stand_in, name, adapted_to(getattr(own, name, None), member))
        for name, member in vars(own).items() if isinstance(own, type) else ():
            is_method = isinstance(member, FunctionType) and not hasattr(stand_in, name)
            if is_method or name.startswith("__dataclass_"):
                setattr(stand_in, name, member)
        return stand_in

    def renaming(*args: Any, **kwargs: Any) -> Any:
        if kwargs and callable(own):
            with suppress(TypeError, ValueError):
                bound = inspect.signature(own).bind(*args, **kwargs)
                args, kwargs = bound.args, bound.kwargs
        return stand_in(*args, **kwargs)

    vars(renaming).update(vars(stand_in))
    return renaming


class OwnLayout:
    """A stand-in function that returns the solution's values, laid out as the student's does.

    A forward pass may keep its cache in a dict where the solution has a tuple, and the student's
    backward pass reads only that. So both functions are called, and each array in the student's
    result gives way to the solution's nearest one of that shape. Distances add up over the calls,
    so that one odd input does not upset the pairing.
    """

    def __init__(self, own: Callable[..., Any], right: Callable[..., Any]) -> None:
        self._own, self._right = own, right
        self._distances: dict[tuple[Path, Path], float] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        given = [array for _, array in _arrays_in((args, kwargs))]
        result = self._own(*copy.deepcopy(args), **copy.deepcopy(kwargs))
        right = dict(_arrays_in(self._right(*args, **kwargs)))
        pairs: list[tuple[bool, float, int, Path, Path]] = []
        for path, array in _arrays_in(result):
            if len(path) > 1 and any(np.array_equal(array, each) for each in given):
                continue  # an argument that was put in the cache
            for other in (each for each in right if np.shape(right[each]) == np.shape(array)):
                total = self._distances.get((path, other), 0.0) + _distance(array, right[other])
                self._distances[path, other] = total
                # The result proper, as the `out` of `out, cache`, is the same entry on both sides.
                pairs.append((path != other or len(path) > 1, total, len(pairs), path, other))
        replaced: dict[Path, Any] = {}
        taken: set[tuple[Path, Path]] = set()
        for *_, path, other in sorted(pairs):
            if path not in replaced and (path[:1], other) not in taken:
                replaced[path] = right[other]
                same = (each for each in right if right[each] is right[other])
                taken.update((path[:1], each) for each in same)
        return _with_arrays(result, replaced)


def _parts_of(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, tuple | list):
        return enumerate(value)
    is_record = not callable(value) and hasattr(value, "__dict__") and not is_labelled(value)
    return (value if isinstance(value, dict) else vars(value) if is_record else {}).items()


def _arrays_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, np.ndarray | np.floating | float):
        yield path, value
    for key, part in _parts_of(value):
        yield from _arrays_in(part, (*path, key))


def _with_arrays(value: Any, arrays: Mapping[Path, Any], path: Path = ()) -> Any:
    """Return a result with these arrays in it. Its dicts and objects are changed in place."""
    if path in arrays:
        return arrays[path]
    parts = {key: _with_arrays(part, arrays, (*path, key)) for key, part in _parts_of(value)}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(parts.values())
    if parts:
        (value if isinstance(value, dict) else vars(value)).update(parts)
    return value


def _distance(one: Any, other: Any) -> float:
    """Return 0 for equal arrays, and up to 1 for others."""
    one, other = np.asarray(one, float), np.asarray(other, float)
    size = np.abs(one).sum() + np.abs(other).sum()
    return float(np.nan_to_num(np.abs(one - other).sum() / (size or 1), nan=1))
