"""SciPy's sparse arrays and matrices, in any format. SciPy is imported only when one is met."""

import math
import sys
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from autograder.values.kind import Array, Kind, Tolerance, Vector
from autograder.values.kinds.numbers import shapes_fit
from autograder.values.plain import DTYPE_TAGS
from autograder.values.tokens import Reader, Writer

_FORMATS = ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
_MAX_DENSE_ENTRIES = 2**20  # no larger one is ever made dense
_MAX_SHOWN_ENTRIES = 12


class SparseArrays(Kind):
    """The entries count, and the format does not. A dense array does not pass for a sparse one."""

    tags = (b"sparse",)

    def recognises(self, value: Any) -> bool:
        sparse = sys.modules.get("scipy.sparse")
        return bool(sparse and sparse.issparse(value))

    def encode(self, value: Any, out: Writer) -> None:
        is_matrix = isinstance(value, sys.modules["scipy.sparse"].spmatrix)
        out.add(b"sparse", value.format.encode(), is_matrix)
        out.write(tuple(map(int, value.shape)), *_entries(value))

    def decode(self, tag: bytes, source: Reader) -> Any:
        layout, is_matrix = source.take(bytes).decode(), source.take(bool)
        shape, places, data = source.read(tuple), source.read(np.ndarray), source.read(np.ndarray)
        if layout not in _FORMATS or data.dtype not in DTYPE_TAGS or places.dtype != np.int64:
            raise ValueError("no such sparse array")
        if not all(type(length) is int for length in shape) or places.shape != (data.size,):
            raise ValueError("a sparse array has no proper shape")
        coordinates = _coordinates(places, shape)
        source.reserve(_implied_bytes(layout, shape, coordinates))
        return _build(data, coordinates, shape, layout, is_matrix)

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        if not self.recognises(got) or not shapes_fit(got.shape, expected.shape, exact_shape):
            raise self.misshapen(got, expected)
        return _like(expected, *_entries(got), keep_format=expected.format != "dia")

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        both = _entries(got), _entries(expected)
        all_places = np.union1d(both[0][0], both[1][0])
        theirs, ours = (np.zeros(all_places.size, data.dtype) for _, data in both)
        for spread, (places, data) in zip((theirs, ours), both, strict=True):
            spread[np.searchsorted(all_places, places)] = data
        return self.table.agrees(theirs, ours, tolerance)

    def describe(self, value: Any) -> str:
        return f"a sparse array of shape {value.shape}"

    def show(self, value: Any) -> str:
        places, data = _entries(value)
        first = np.transpose(_coordinates(places[:_MAX_SHOWN_ENTRIES], value.shape)).tolist()
        entries = [f"{tuple(at)}: {self.table.show(data[i])}" for i, at in enumerate(first)]
        if data.size > _MAX_SHOWN_ENTRIES:
            entries.append("...")
        return f"{self.describe(value)} with {{{', '.join(entries)}}}"

    def literal(self, value: Any, indent: int) -> str:
        places, data = _entries(value)
        coordinates = tuple(axis.tolist() for axis in _coordinates(places, value.shape))
        family = type(value).__name__.rpartition("_")[2]
        entries = f"({self.table.literal(data)}, {coordinates})"
        return f"scipy.sparse.coo_{family}({entries}, shape={value.shape}).to{value.format}()"

    def imports_for(self, value: Any) -> Iterable[str]:
        return ["import scipy.sparse"]

    def perturb(self, value: Any) -> Any:
        places, data = _entries(value)
        if not data.size and math.prod(value.shape):
            places, data = np.zeros(1, np.int64), np.zeros(1, data.dtype)
        return _like(value, places, self.table.perturb(data))

    def as_array(self, value: Any) -> Array | None:
        return value.toarray() if math.prod(value.shape) <= _MAX_DENSE_ENTRIES else None

    def numbers(self, value: Any) -> Vector:
        dense = self.as_array(value)
        return self.table.numbers(_entries(value)[1] if dense is None else dense)


def _entries(value: Any) -> tuple[Array, Array]:
    """Return the flat indices of the entries that are not 0, in order, and those entries."""
    coo = value.tocoo(copy=True)
    coo.sum_duplicates()
    if not coo.data.size:
        return np.zeros(0, np.int64), coo.data
    places = np.ravel_multi_index(coo.coords, coo.shape).astype(np.int64)
    order = np.argsort(places)
    order = order[coo.data[order] != 0]
    return places[order], coo.data[order]


def _coordinates(places: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    return np.unravel_index(places, shape) if places.size else (places,) * len(shape)


def _implied_bytes(layout: str, shape: tuple[int, ...], coordinates: tuple[Array, ...]) -> int:
    """Estimate the memory that a format needs for its rows or diagonals, however empty."""
    if layout == "dia":
        return 16 * shape[1] * np.unique(coordinates[1] - coordinates[0]).size
    bytes_per_row = {"coo": 0, "dok": 0, "lil": 140}.get(layout, 8)
    return bytes_per_row * max(shape)


def _like(model: Any, places: Array, data: Array, keep_format: bool = True) -> Any:
    """Build a sparse array of the shape and the class of `model`."""
    is_matrix = isinstance(model, sys.modules["scipy.sparse"].spmatrix)
    layout = model.format if keep_format else "csr"
    return _build(data, _coordinates(places, model.shape), model.shape, layout, is_matrix)


def _build(data: Array, coordinates: Any, shape: Any, layout: str, is_matrix: bool) -> Any:
    from scipy import sparse

    coo = sparse.coo_matrix if is_matrix else sparse.coo_array
    with warnings.catch_warnings(action="ignore", category=sparse.SparseEfficiencyWarning):
        return coo((data, coordinates), shape=shape).asformat(layout)
