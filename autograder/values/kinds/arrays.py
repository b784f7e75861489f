"""NumPy arrays that hold more than numbers: masks, text, dates or objects."""

import math
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from autograder.values.kind import Array, Kind, Misshapen, Tolerance, Vector
from autograder.values.kinds.containers import items_of
from autograder.values.kinds.numbers import shapes_fit
from autograder.values.kinds.times import perturbed_times, time_dtype
from autograder.values.plain import read_shape
from autograder.values.tokens import MAX_ITEMS, Reader, Writer, too_large


def object_array(items: list[Any], shape: tuple[int, ...]) -> Array:
    """Put items into an array as they are. `np.array` would unpack those that are sequences."""
    return np.fromiter(items, object, len(items)).reshape(shape)


class OtherArrays(Kind):
    """Arrays of text, bytes, dates, durations or objects, compared entry by entry."""

    tags = (b"array", b"times")

    def recognises(self, value: Any) -> bool:
        return type(value) is np.ndarray and value.dtype.kind in "OUSTMm"

    def encode(self, value: Array, out: Writer) -> None:
        if value.dtype.kind in "Mm":
            out.add(b"times", value.dtype.name.encode())
            out.write(value.astype(np.int64))
            return
        if value.size > MAX_ITEMS:
            raise too_large()
        out.add(b"array", value.dtype.kind.encode(), value.itemsize, value.ndim, *value.shape)
        out.write(*value.flat)

    def decode(self, tag: bytes, source: Reader) -> Any:
        dtype = source.take(bytes).decode()
        if tag == b"times":
            ticks = source.read(np.ndarray)
            return ticks.astype(np.int64, casting="no").view(time_dtype(dtype))
        item_bytes = source.take(int)
        shape = read_shape(source, source.take(int))
        items = source.read_many(math.prod(shape))
        if dtype == "O":
            return object_array(items, shape)
        item_type = {"U": str, "T": str, "S": bytes}[dtype]
        if not all(type(item) is item_type for item in items):
            raise TypeError("an array of text holds something else")
        if dtype != "T":
            source.reserve(item_bytes * len(items))
            dtype += str(max(1, item_bytes // 4 if dtype == "U" else item_bytes))  # its width
        return np.array(items, dtype).reshape(shape)

    def conform(self, got: Any, expected: Array, exact_shape: bool) -> Any:
        if type(got) is np.ndarray and shapes_fit(got.shape, expected.shape, exact_shape):
            return got.reshape(expected.shape)
        items = [got]
        for length in expected.shape:  # unpack one level of nested lists for each axis
            rows = [items_of(self.table.kind_of(item)[1], self.table) for item in items]
            if any(row is None or len(row) != length for row in rows):
                raise self.misshapen(got, expected)
            items = [item for row in rows for item in row or ()]
        return object_array(items, expected.shape)

    def agrees(self, got: Array, expected: Array, tolerance: Tolerance) -> bool:
        if got.dtype == expected.dtype != object and (got == expected).all():
            return True
        return self.table.agrees(tuple(got.flat), tuple(expected.flat), tolerance)

    def describe(self, value: Array) -> str:
        contents = {"O": "objects", "S": "bytes", "M": "dates", "m": "durations"}
        return f"an array of {contents.get(value.dtype.kind, 'text')} of shape {value.shape}"

    def show(self, value: Array) -> str:
        return self.table.show(list(value) if value.ndim else value[()])

    def literal(self, value: Array, indent: int) -> str:
        if value.dtype.kind == "M":
            return f"np.array({value.astype(str).tolist()}, dtype='{value.dtype}')"
        if value.dtype.kind == "m":
            return f"np.array({value.astype(np.int64).tolist()}, dtype='{value.dtype}')"
        if value.dtype.kind != "O" and value.size:
            return f"np.array({value.tolist()})"
        items = self.table.literal(list(value.flat))
        if value.dtype.kind != "O":
            return f"np.zeros({value.shape}, dtype='{value.dtype.kind}')"
        return f"np.fromiter({items}, object).reshape({value.shape})"

    def perturb(self, value: Array) -> Any:
        if value.dtype.kind in "Mm":
            return perturbed_times(value)
        items = [self.table.perturb(item) for item in value.flat]
        changed = object_array(items, value.shape)
        return changed if value.dtype.kind == "O" else changed.astype(value.dtype.kind)

    def children(self, value: Array) -> Iterable[Any]:
        return value.flat if value.dtype.kind == "O" else ()

    def as_array(self, value: Array) -> Array | None:
        return self.table.as_array(value.tolist()) if value.dtype.kind == "O" else None


class MaskedArrays(Kind):
    """Masked arrays. The masks must be the same, and what lies under them does not count."""

    tags = (b"masked",)

    def recognises(self, value: Any) -> bool:
        return "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray)

    def encode(self, value: Any, out: Writer) -> None:
        out.add(b"masked")
        out.write(np.asarray(value.data), np.ma.getmaskarray(value))

    def decode(self, tag: bytes, source: Reader) -> Any:
        data, mask = source.read(np.ndarray), source.read(np.ndarray)
        if mask.dtype != bool or mask.shape != data.shape:
            raise ValueError("a mask does not fit its array")
        return np.ma.MaskedArray(data, mask)

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        is_masked = self.recognises(got)
        try:
            data = np.asarray(got.data) if is_masked else got
            data = self.table.conform(data, np.asarray(expected.data), exact_shape)
        except Misshapen:
            raise self.misshapen(got, expected) from None
        mask = np.ma.getmaskarray(got).reshape(expected.shape) if is_masked else False
        return np.ma.MaskedArray(data, mask)

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        if not np.array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(expected)):
            return False
        return self.table.agrees(got.compressed(), expected.compressed(), tolerance)

    def contrast(self, got: Any, expected: Any, tolerance: Tolerance) -> str:
        should_be_masked = np.ma.getmaskarray(expected)
        for index in np.argwhere(np.ma.getmaskarray(got) != should_be_masked)[:1].tolist():
            verb = "should" if should_be_masked[tuple(index)] else "should not"
            return f"The entry at {index} {verb} be masked."
        return ""

    def describe(self, value: Any) -> str:
        return f"a masked array of shape {value.shape}"

    def show(self, value: Any) -> str:
        data, mask = np.asarray(value.data), np.ma.getmaskarray(value)
        return f"{self.table.show(data)} with the mask {self.table.show(mask)}"

    def literal(self, value: Any, indent: int) -> str:
        data, mask = np.asarray(value.data), np.ma.getmaskarray(value)
        return f"np.ma.array({self.table.literal(data)}, mask={self.table.literal(mask)})"

    def perturb(self, value: Any) -> Any:
        mask = np.ma.getmaskarray(value)
        changed = self.table.perturb(np.asarray(value.data))
        return np.ma.MaskedArray(changed, False if mask.all() else mask)

    def children(self, value: Any) -> Iterable[Any]:
        return [np.asarray(value.data)]

    def as_array(self, value: Any) -> Array | None:
        return None if np.ma.is_masked(value) else self.table.as_array(np.asarray(value.data))

    def numbers(self, value: Any) -> Vector:
        return self.table.numbers(np.asarray(value.filled(0)))
