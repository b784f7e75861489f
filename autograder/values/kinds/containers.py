"""Lists, tuples, dicts and generators: values that hold other values, in order or by key."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np

from autograder.values.figures import counted
from autograder.values.handles import Handle
from autograder.values.kind import LABEL_TOLERANCE, Array, Kind, Table, Tolerance, Vector
from autograder.values.kinds import subclasses
from autograder.values.kinds.numbers import LARGEST_EXACT_FLOAT, Numbers, real_vector, stacked
from autograder.values.pairing import pair_off
from autograder.values.plain import NUMERIC_TYPES
from autograder.values.tokens import MAX_BYTES, MAX_ITEMS, Reader, WireError, Writer, too_large

_MAX_SHOWN_KEYS = 12
_SHORT_DICT = 50  # characters; a longer one is written with a line for each key
_MAX_EQUAL_HASHES = 1000


def first_items(values: Iterable[Any]) -> list[Any]:
    """Return the items of an iterable, or raise WireError rather than follow an endless one."""
    if isinstance(values, range) and values[MAX_ITEMS:]:  # counting would use the student's time
        raise too_large()
    items, size = [], 0
    for item in islice(values, MAX_ITEMS + 1):
        items.append(item)
        size += item.nbytes if type(item) is np.ndarray else 0
        size += item.bit_length() // 8 if type(item) is int else 0
        if size > MAX_BYTES or len(items) > MAX_ITEMS:
            raise WireError(f"{too_large()}, or never ends")
    return items


def refuse_collisions(keys: list[Any]) -> None:
    """Refuse keys that share one hash, from which a dict or a set would take minutes to build."""
    if len(keys) > _MAX_EQUAL_HASHES and max(Counter(map(hash, keys)).values()) > _MAX_EQUAL_HASHES:
        raise ValueError("too many keys have the same hash")


class Items(Iterator[Any]):
    """A generator that has been run to its end, so that its items can be read more than once."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._items = first_items(items)
        self._taken = 0

    def __next__(self) -> Any:
        if self._taken == len(self._items):
            raise StopIteration
        self._taken += 1
        return self._items[self._taken - 1]

    def remaining(self) -> list[Any]:
        return self._items[self._taken :]


class SetView(list[Any]):
    """A dict's `keys()` or `items()`. It counts as a list, and also as the set that it equals."""


class ObjectItems(list[Any]):
    """The items of a deque or the like. They are compared, and all else uses the object itself."""

    def __init__(self, items: Iterable[Any], original: Any = None) -> None:
        super().__init__(items)
        self.original = original  # None once the items have left its process


class InOrder(dict[Any, Any]):
    """An expected dict in which the order of the keys counts."""


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """Change the leaves of a value.

    A container in which nothing changes stays the same object, because a student's result that a
    check passes back is recognised by its identity.
    """
    if type(value) in NUMERIC_TYPES:
        return value
    if type(value) in (tuple, list):
        if NUMERIC_TYPES.issuperset(map(type, value)):
            return value
        items = [map_leaves(item, change) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    if type(value) is dict:
        parts = {key: map_leaves(item, change) for key, item in value.items()}
        return value if all(map(operator.is_, parts.values(), value.values())) else parts
    return change(value)


def items_of(value: Any, table: Table) -> list[Any] | None:
    """Return the items of a value that may stand where a list or a tuple is expected."""
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, Items):
        return value.remaining()
    if type(value) is np.ndarray:
        return list(value) if value.ndim else None
    if (array := table.as_array(value)) is not None:
        return list(array) if array.ndim else None
    is_series = hasattr(type(value), "iloc") and value.ndim == 1
    return list(value) if is_series else None


class Sequences(Kind):
    """Lists and tuples. A regular list of numbers is compared as an array, and a tuple by parts."""

    tags = (b"list", b"tuple", b"view", b"object items", subclasses.TAG)

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._numbers = Numbers(table)

    def recognises(self, value: Any) -> bool:
        return isinstance(value, list | tuple)

    def encode(self, value: Any, out: Writer) -> None:
        if len(value) > MAX_ITEMS:
            raise too_large()
        # Only a result has `keep`. An argument is encoded as ever, since releases hold its digest.
        if isinstance(value, ObjectItems) and value.original is not None:
            if not out.keep:
                return out.write(Handle.of(value.original))
            out.add(b"object items", len(value))
            out.write(Handle.of(value.original, out.keep(value.original)))
        elif isinstance(value, SetView):
            out.add(b"view" if out.keep else b"list", len(value))
        else:
            subclasses.write_origin(value, out)
            out.add(b"tuple" if isinstance(value, tuple) else b"list", len(value))
        out.write(*value)

    def decode(self, tag: bytes, source: Reader) -> Any:
        if tag == subclasses.TAG:
            return subclasses.read_subclass(source)
        count = source.take(int)
        if tag == b"object items":
            found, items = source.read(), source.read_many(count)
            return found if source.fetch else ObjectItems(items)
        items = source.read_many(count)
        return items if tag == b"list" else tuple(items) if tag == b"tuple" else SetView(items)

    def _is_array(self, value: Any) -> bool:
        """A list of Series is not one: as an array, it would lose their labels."""
        if not isinstance(value, list) or not self._holds_only_numbers(value):
            return False
        return self.as_array(value) is not None

    def _holds_only_numbers(self, value: Any) -> bool:
        if isinstance(value, list | tuple):
            return all(map(self._holds_only_numbers, value))
        return self._numbers.recognises(value)

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        if isinstance(expected, SetView) and isinstance(got, SetView | set | frozenset):
            got = self._in_order_of(expected, got)
        if self._is_array(expected):
            return self._numbers.conform(got, expected, exact_shape)
        items = items_of(got, self.table)
        if items is None or len(items) != len(expected):
            raise self.misshapen(got, expected)
        pairs = zip(items, expected, strict=True)
        conformed = [self.table.conform(item, right, exact_shape) for item, right in pairs]
        return subclasses.with_origin_of(got, _like(expected, conformed))

    def _in_order_of(self, view: SetView, members: Any) -> list[Any]:
        """To Python a view equals a set, or a view in another order. So pair their members off."""
        if len(members) != len(view):
            raise self.misshapen(members, view)

        def printed(member: Any) -> tuple[str, str]:
            return self.table.show(member), self.table.literal(member)

        places = sorted(range(len(view)), key=lambda place: printed(view[place]))
        by_place = dict(zip(places, sorted(members, key=printed), strict=True))
        return [by_place[place] for place in range(len(view))]

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        if isinstance(got, np.ndarray):
            return self._numbers.agrees(got, expected, tolerance)
        pairs = zip(got, expected, strict=True)
        return all(self.table.agrees(item, right, tolerance) for item, right in pairs)

    def contrast(self, got: Any, expected: Any, tolerance: Tolerance) -> str:
        if isinstance(got, np.ndarray):
            return ""
        if isinstance(expected, SetView):
            with suppress(TypeError):  # its items cannot be members of a set
                return self.table.contrast(set(got), set(expected), tolerance)
        return _contrast_of_parts(self.table, got, dict(enumerate(expected)), tolerance)

    def describe(self, value: Any) -> str:
        if isinstance(value, SetView):
            return f"a view of a dict, with {counted(len(value), 'item')}"
        if not value:
            return "an empty tuple" if isinstance(value, tuple) else "an empty list"
        length = counted(len(value), "item")
        if isinstance(value, tuple):
            return f"a tuple of {length}"
        if self._is_array(value) and (array := self.as_array(value)) is not None:
            *outer, last = array.shape
            inner, levels = value, ""
            for count in outer:
                inner = inner[0] if count else inner
                levels += f"{counted(count, 'tuple' if isinstance(inner, tuple) else 'list')} of "
            return f"a list of {levels}{counted(last, 'item')}"
        if self._holds_only_numbers(value):
            return f"a list of {length} that are not all nested alike"
        return f"a list of {length}"

    def show(self, value: Any) -> str:
        inside = self.table.show_some(value)
        comma = "," * (len(value) == 1)
        return f"[{inside}]" if isinstance(value, list) else f"({inside}{comma})"

    def literal(self, value: Any, indent: int) -> str:
        inside = ", ".join(map(self.table.literal, value))
        if isinstance(value, list):
            return f"[{inside}]"
        return f"({inside},)" if len(value) == 1 else f"({inside})"

    def perturb(self, value: Any) -> Any:
        changed = _like(value, [self.table.perturb(item) for item in value])
        return subclasses.with_origin_of(value, changed)

    def children(self, value: Any) -> Iterable[Any]:
        return value  # type: ignore[no-any-return]

    def parts(self, value: Any) -> dict[Any, Any] | None:
        is_whole = isinstance(value, SetView) or self._is_array(value)
        return None if is_whole else dict(enumerate(value))

    def as_array(self, value: Any) -> Array | None:
        if all(map(_is_ordinary_number, value)):
            return np.array(value)
        arrays = []
        for item in value:
            if (array := self.table.as_array(item)) is None:
                return None
            arrays.append(array)
        return stacked(arrays)

    def numbers(self, value: Any) -> Vector:
        if all(map(_is_ordinary_number, value)):
            return real_vector(np.array(value))
        return self.table.numbers_of_all(value)

    def refill(self, like: Any, numbers: Vector) -> Any:
        if self._is_array(like):
            return self._numbers.refill(like, numbers)
        return subclasses.with_origin_of(like, _like(like, self.table.refill_all(like, numbers)))


def _is_ordinary_number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) <= LARGEST_EXACT_FLOAT)


def _like(model: Any, items: list[Any]) -> Any:
    return tuple(items) if isinstance(model, tuple) else items


def _contrast_of_parts(table: Table, got: Any, parts: dict[Any, Any], tolerance: Tolerance) -> str:
    for key, expected in parts.items():
        if not table.agrees(got[key], expected, tolerance):
            detail = table.contrast(got[key], expected, tolerance)
            return f"Look at [{table.show(key)}]. {detail}" if detail else ""
    return ""


class Dicts(Kind):
    """Dicts. The keys must be the same, in any order unless the expected one is `InOrder`."""

    tags = (b"dict",)

    def recognises(self, value: Any) -> bool:
        return isinstance(value, dict)

    def encode(self, value: Any, out: Writer) -> None:
        if len(value) > MAX_ITEMS:
            raise too_large()
        subclasses.write_origin(value, out)
        out.add(b"dict", len(value))
        out.write(*self.children(value))

    def decode(self, tag: bytes, source: Reader) -> Any:
        items = source.read_many(2 * source.take(int))
        keys, values = items[::2], items[1::2]
        refuse_collisions(keys)
        return dict(zip(keys, values, strict=True))

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        if not isinstance(got, dict) or (own := self._rekeyed(got, expected)) is None:
            raise self.misshapen(got, expected)
        keys = own if isinstance(expected, InOrder) else expected
        conformed = {key: self.table.conform(own[key], expected[key], exact_shape) for key in keys}
        return subclasses.with_origin_of(got, conformed)

    def _rekeyed(self, got: dict[Any, Any], expected: dict[Any, Any]) -> dict[Any, Any] | None:
        """Return `got` with the expected keys, or None if it has others.

        A key may be a date of another type, or a float that differs in its last digits.
        """
        if got.keys() == expected.keys():
            return got
        theirs = sorted((key for key in got if key not in expected), key=self.table.show)
        ours = sorted((key for key in expected if key not in got), key=self.table.show)
        if len(theirs) != len(ours) or any(isinstance(key, str | int) for key in ours):
            return None

        def fits(their_place: int, our_place: int) -> bool:
            return self.table.agrees(theirs[their_place], ours[our_place], LABEL_TOLERANCE)

        pairs = pair_off(len(theirs), len(ours), fits)
        if len(pairs) < len(ours):
            return None
        renamed = {theirs[their]: ours[our] for our, their in pairs.items()}
        return {renamed.get(key, key): item for key, item in got.items()}

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        if isinstance(expected, InOrder) and list(got) != list(expected):
            return False
        return all(self.table.agrees(got[key], right, tolerance) for key, right in expected.items())

    def contrast(self, got: Any, expected: Any, tolerance: Tolerance) -> str:
        if isinstance(expected, InOrder) and list(got) != list(expected):
            theirs, ours = (self.table.show_some(each, _MAX_SHOWN_KEYS) for each in (got, expected))
            return f"It has its keys in the order {theirs} in place of {ours}."
        return _contrast_of_parts(self.table, got, expected, tolerance)

    def describe(self, value: Any) -> str:
        keys = [self.table.show(key)[:30] for key in islice(value, _MAX_SHOWN_KEYS)]
        return f"a dict with the keys {', '.join(keys)}" if keys else "an empty dict"

    def show(self, value: Any) -> str:
        show = self.table.show
        first = islice(value.items(), _MAX_SHOWN_KEYS)
        items = [f"{show(key)}: {show(item)}" for key, item in first]
        if len(value) > _MAX_SHOWN_KEYS:
            items.append("...")
        return "{" + ", ".join(items) + "}"

    def literal(self, value: Any, indent: int) -> str:
        literal = self.table.literal
        items = [f"{literal(key)}: {literal(item)}" for key, item in value.items()]
        is_short = sum(map(len, items)) <= _SHORT_DICT
        return "{" + (", " if is_short else f",\n{' ' * (indent + 1)}").join(items) + "}"

    def perturb(self, value: Any) -> Any:
        changed = {key: self.table.perturb(item) for key, item in value.items()}
        return subclasses.with_origin_of(value, changed)

    def children(self, value: Any) -> Iterable[Any]:
        return chain.from_iterable(value.items())

    def parts(self, value: Any) -> dict[Any, Any] | None:
        return value  # type: ignore[no-any-return]

    def numbers(self, value: Any) -> Vector:
        return self.table.numbers_of_all(value.values())

    def refill(self, like: Any, numbers: Vector) -> Any:
        filled = dict(zip(like, self.table.refill_all(like.values(), numbers), strict=True))
        return subclasses.with_origin_of(like, filled)


class Generators(Kind):
    """Generators that end. One is compared as the list of its items, and arrives as an iterator."""

    tags = (b"items",)

    def recognises(self, value: Any) -> bool:
        return isinstance(value, Items)

    def encode(self, value: Items, out: Writer) -> None:
        items = value.remaining()
        out.add(b"items", len(items))
        out.write(*items)

    def decode(self, tag: bytes, source: Reader) -> Any:
        return Items(source.read_many(source.take(int)))

    def conform(self, got: Any, expected: Items, exact_shape: bool) -> Any:
        items, right = items_of(got, self.table), tuple(expected.remaining())
        if items is None or len(items) != len(right):
            raise self.misshapen(got, expected)
        return Items(self.table.conform(items, right, exact_shape))

    def agrees(self, got: Items, expected: Items, tolerance: Tolerance) -> bool:
        return self.table.agrees(got.remaining(), tuple(expected.remaining()), tolerance)

    def describe(self, value: Items) -> str:
        return f"a generator of {len(value.remaining())} items"

    def show(self, value: Items) -> str:
        return f"a generator of {self.table.show(value.remaining())}"

    def literal(self, value: Items, indent: int) -> str:
        return f"iter({self.table.literal(value.remaining())})"

    def perturb(self, value: Items) -> Any:
        return Items(self.table.perturb(value.remaining()))

    def children(self, value: Items) -> Iterable[Any]:
        return value.remaining()

    def as_array(self, value: Items) -> Array | None:
        return self.table.as_array(value.remaining())

    def numbers(self, value: Items) -> Vector:
        return self.table.numbers(value.remaining())
