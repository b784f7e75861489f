"""pandas' Series, DataFrames and times. pandas is imported only when one of them is met.

Labels count, and so does their order. The dtypes do not, and the name of a Series or of an index
counts only with `exact_shape`, because right answers so often differ in those.
"""

import datetime as dt
import re
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from autograder.values.kind import LABEL_TOLERANCE, Array, Kind, Misshapen, Tolerance, Vector
from autograder.values.kinds.arrays import object_array
from autograder.values.kinds.times import Times, beyond_the_calendar, zone_name, zone_named
from autograder.values.tokens import Reader, Writer

# Columns and indexes, as tokens and back.


_NULLABLE_DTYPE = re.compile(r"U?Int(8|16|32|64)|Float(32|64)|boolean|string|str")
_PERIOD_DTYPE = re.compile(r"period\[[\w-]{1,12}\]")


def write_column(column: Any, out: Writer) -> None:
    """Write the values of a Series or a flat Index. An unknown dtype crosses as objects."""
    import pandas as pd

    dtype, values = column.dtype, column.array
    if isinstance(dtype, np.dtype):
        out.add(b"numpy")
        out.write(column.to_numpy())
    elif isinstance(dtype, pd.CategoricalDtype):
        out.add(b"category", bool(dtype.ordered))
        out.write(np.asarray(values.codes))
        write_column(dtype.categories, out)
    elif isinstance(dtype, pd.DatetimeTZDtype):
        out.add(b"zoned")
        write_zone(dtype.tz, out)
        out.write(values.tz_convert(None).to_numpy())
    elif isinstance(dtype, pd.PeriodDtype):
        out.add(b"period", dtype.name.encode())
        out.write(values.asi8)
    elif isinstance(dtype, pd.IntervalDtype):
        out.add(b"interval", values.closed.encode())
        write_column(values.left, out)
        write_column(values.right, out)
    elif _NULLABLE_DTYPE.fullmatch(dtype.name):
        out.add(b"nullable", dtype.name.encode())
        out.write(column.to_numpy(object, na_value=None).tolist())
    else:
        out.add(b"numpy")
        out.write(column.to_numpy(object))


def read_column(source: Reader) -> Any:
    """Read what `write_column` wrote, as a Series with no labels of its own."""
    import pandas as pd

    form = source.take(bytes)
    if form == b"numpy":
        values = source.read(np.ndarray)
    elif form == b"category":
        ordered, codes = source.take(bool), source.read(np.ndarray)
        values = pd.Categorical.from_codes(codes, pd.Index(read_column(source)), ordered)
    elif form == b"zoned":
        zone, values = read_zone(source), source.read(np.ndarray)
        if not beyond_the_calendar(values):
            values = pd.DatetimeIndex(values, tz="UTC").tz_convert(zone)
    elif form == b"period":
        dtype = pd.PeriodDtype(_dtype_name(source, _PERIOD_DTYPE))
        values = pd.arrays.PeriodArray(source.read(np.ndarray), dtype)
    elif form == b"interval":
        closed = source.take(bytes).decode()
        left, right = read_column(source), read_column(source)
        values = pd.arrays.IntervalArray.from_arrays(left, right, closed)
    elif form == b"nullable":
        name, items = _dtype_name(source, _NULLABLE_DTYPE), source.read(list)
        if not all(type(item) in (type(None), bool, int, float, str) for item in items):
            raise TypeError("a column holds what its dtype cannot")
        return pd.Series(object_array(items, (len(items),)), dtype=name)
    else:
        raise ValueError("no such column")
    return pd.Series(values, dtype=values.dtype)


def _dtype_name(source: Reader, allowed: re.Pattern[str]) -> str:
    name: str = source.take(bytes).decode()
    if not allowed.fullmatch(name):
        raise ValueError("no such dtype")
    return name


def write_zone(zone: Any, out: Writer) -> None:
    """Write a zone's name and its fixed offset. One with neither arrives as UTC."""
    offset = zone.utcoffset(None) or dt.timedelta()
    out.add(zone_name(zone).encode(), offset.total_seconds())


def read_zone(source: Reader) -> dt.tzinfo:
    name, seconds = source.take(bytes).decode(), source.take(float)
    return zone_named(name) or dt.timezone(dt.timedelta(seconds=seconds))


def write_index(index: Any, out: Writer) -> None:
    import pandas as pd

    out.write(list(index.names))
    if isinstance(index, pd.RangeIndex):
        out.add(b"range", int(index.start), int(index.stop), int(index.step))
    elif isinstance(index, pd.MultiIndex):
        out.add(b"levels")
        for level in range(index.nlevels):
            write_column(index.get_level_values(level), out)
    else:
        has_frequency = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq
        out.add(b"flat", index.freqstr.encode() if has_frequency else b"")
        write_column(index, out)


def read_index(source: Reader) -> Any:
    import pandas as pd

    names, form = source.read(list), source.take(bytes)
    if form == b"range":
        labels = range(source.take(int), source.take(int), source.take(int))
        source.reserve(8 * len(labels))
        return pd.RangeIndex(labels, name=names[0])
    if form == b"levels":
        return pd.MultiIndex.from_arrays([read_column(source) for _ in names], names=names)
    frequency, column = source.take(bytes).decode(), read_column(source)
    index = pd.Index(column, dtype=column.dtype, name=names[0], tupleize_cols=False)
    if frequency:
        try:
            return type(index)(index, freq=frequency)
        except ValueError:  # a calendar of its own, which the name alone does not give
            return index
    return index


# The kinds.


_MAX_NAMED_LABELS = 8
_MAX_SHOWN_ROWS = 8


def _is_pandas(value: Any, *type_names: str) -> bool:
    pandas = sys.modules.get("pandas")
    return any(isinstance(value, getattr(pandas, name, ())) for name in type_names)


def is_labelled(value: Any) -> bool:
    """Say whether a value is a Series or a DataFrame."""
    return _is_pandas(value, "Series", "DataFrame")


def cells_of(column: Any) -> Any:
    """Return the values of a Series or an Index in a form that other kinds can compare.

    Every kind of missing value becomes nan, and an interval or a period becomes its text.
    """
    if _is_pandas(column, "MultiIndex"):
        levels = [cells_of(column.get_level_values(level)) for level in range(column.nlevels)]
        return list(zip(*levels, strict=True))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufc":
        return column.to_numpy()
    pandas = sys.modules["pandas"]
    return [
        np.nan
        if missing
        else str(cell)
        if isinstance(cell, pandas.Interval | pandas.Period)
        else cell
        for cell, missing in zip(column.astype(object), column.isna(), strict=True)
    ]


class _Labelled(Kind):
    """What Series and DataFrames share. A Series is handled as a table of one column."""

    def _columns(self, value: Any) -> list[Any]:
        raise NotImplementedError

    def _rebuilt(self, like: Any, new_columns: list[Any]) -> Any:
        """Return a value with the labels of `like`, from Series that have none."""
        raise NotImplementedError

    def _labels(self, index: Any) -> str:
        return self.table.show_some(cells_of(index[: _MAX_NAMED_LABELS + 1]), _MAX_NAMED_LABELS)

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        if not self.recognises(got) or got.shape != expected.shape:
            raise self.misshapen(got, expected)
        for what, theirs, ours in zip(("row", "column"), got.axes, expected.axes, strict=False):
            self._check_labels(what, theirs, ours)
        if exact_shape and _names(got) != _names(expected):
            theirs, ours = (self.table.show(_names(each)) for each in (got, expected))
            raise Misshapen(f"the names {theirs} in place of {ours}")
        return got

    def _check_labels(self, what: str, got: Any, expected: Any) -> None:
        theirs, ours = cells_of(got), cells_of(expected)
        if (wrong := self._first_difference(theirs, ours, LABEL_TOLERANCE)) is None:
            return
        if sorted(map(self.table.show, theirs)) == sorted(map(self.table.show, ours)):
            raise Misshapen(
                f"its {what}s in the order {self._labels(got)} in place of {self._labels(expected)}"
            )
        found, due = self.table.show(theirs[wrong]), self.table.show(ours[wrong])
        raise Misshapen(f"the {what} label {found} in place of {due}")

    def _cells_agree(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        """Beside an array, cells that each hold a list of one number would pass for a column."""
        if isinstance(got, list) != isinstance(expected, list):
            got, expected = list(got), list(expected)
        return self.table.agrees(got, expected, tolerance)

    def _first_difference(self, got: Any, expected: Any, tolerance: Tolerance) -> int | None:
        if self._cells_agree(got, expected, tolerance):
            return None
        pairs = enumerate(zip(got, expected, strict=True))
        return next((row for row, pair in pairs if not self.table.agrees(*pair, tolerance)), None)

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        pairs = zip(self._columns(got), self._columns(expected), strict=True)
        return all(self._cells_agree(cells_of(a), cells_of(b), tolerance) for a, b in pairs)

    def contrast(self, got: Any, expected: Any, tolerance: Tolerance) -> str:
        show = self.table.show
        for got_column, column in zip(self._columns(got), self._columns(expected), strict=True):
            theirs, ours = cells_of(got_column), cells_of(column)
            if (row := self._first_difference(theirs, ours, tolerance)) is not None:
                place = f"row {show(cells_of(expected.index)[row])}"
                if expected.ndim == 2:
                    place += f" of column {show(column.name)}"
                return f"In {place} it has {show(theirs[row])} in place of {show(ours[row])}."
        return ""

    def _show_column(self, column: Any) -> str:
        first = column.iloc[:_MAX_SHOWN_ROWS]
        pairs = zip(cells_of(first.index), cells_of(first), strict=True)
        cells = [f"{self.table.show(label)}: {self.table.show(cell)}" for label, cell in pairs]
        if len(column) > _MAX_SHOWN_ROWS:
            cells.append("...")
        return "{" + ", ".join(cells) + "}"

    def _column_literal(self, column: Any) -> str:
        """Write the values of a Series or a flat Index, as an expression that keeps their dtype."""
        dtype, literal = column.dtype, self.table.literal
        if isinstance(dtype, np.dtype):
            plain = dtype in (np.float64, np.int64, np.bool_) and len(column)
            return literal(column.tolist() if plain else column.to_numpy())
        if _is_pandas(dtype, "CategoricalDtype"):
            codes, categories = column.array.codes.tolist(), self._column_literal(dtype.categories)
            return f"pd.Categorical.from_codes({codes}, {categories}, ordered={dtype.ordered})"
        if _is_pandas(dtype, "IntervalDtype"):
            ends = ", ".join(map(self._column_literal, (column.array.left, column.array.right)))
            return f"pd.arrays.IntervalArray.from_arrays({ends}, '{dtype.closed}')"
        cells = [None if cell is np.nan else cell for cell in cells_of(column)]
        if dtype.name == "str" and cells and None not in cells:
            return literal(cells)
        return f"pd.array({literal(cells)}, dtype={dtype.name!r})"

    def _index_literal(self, index: Any) -> str:
        names = self.table.literal(list(index.names))
        if _is_pandas(index, "MultiIndex"):
            levels = (index.get_level_values(level) for level in range(index.nlevels))
            arrays = ", ".join(map(self._column_literal, levels))
            return f"pd.MultiIndex.from_arrays([{arrays}], names={names})"
        if _is_pandas(index, "RangeIndex"):
            labels = repr(range(index.start, index.stop, index.step))
        else:
            labels = self._column_literal(index)
        if index.name is None:
            return labels
        return f"pd.Index({labels}, name={self.table.literal(index.name)})"

    def imports_for(self, value: Any) -> Iterable[str]:
        return ["import pandas as pd"]

    def perturb(self, value: Any) -> Any:
        import pandas as pd

        changed = [self.table.perturb(cells_of(column)) for column in self._columns(value)]
        return self._rebuilt(value, [pd.Series(cells) for cells in changed])

    def children(self, value: Any) -> Iterable[Any]:
        return map(cells_of, [*value.axes, *self._columns(value)])

    def numbers(self, value: Any) -> Vector:
        """Row by row, as for an array, and without the columns that hold anything else."""
        arrays = [self.table.as_array(cells_of(column)) for column in self._columns(value)]
        numeric = [array for array in arrays if array is not None and array.ndim == 1]
        return self.table.numbers(np.column_stack(numeric)) if numeric else np.empty(0)

    def refill(self, like: Any, numbers: Vector) -> Any:
        import pandas as pd

        if numbers.size != like.size:
            return super().refill(like, numbers)
        rows = numbers.reshape(len(like), -1)
        return self._rebuilt(like, [pd.Series(column.copy()) for column in rows.T])


def _names(value: Any) -> list[Any]:
    of_axes = [name for axis in value.axes for name in axis.names]
    return [value.name, *of_axes] if value.ndim == 1 else of_axes


class Series(_Labelled):
    """`pandas.Series`."""

    tags = (b"series",)

    def recognises(self, value: Any) -> bool:
        return _is_pandas(value, "Series")

    def _columns(self, value: Any) -> list[Any]:
        return [value]

    def _rebuilt(self, like: Any, new_columns: list[Any]) -> Any:
        return _labelled(new_columns[0], like.index, like.name)

    def encode(self, value: Any, out: Writer) -> None:
        out.add(b"series")
        out.write(value.name)
        write_index(value.index, out)
        write_column(value, out)

    def decode(self, tag: bytes, source: Reader) -> Any:
        name, index = source.read(), read_index(source)
        return _labelled(read_column(source), index, name)

    def describe(self, value: Any) -> str:
        return (
            f"a Series with the labels {self._labels(value.index)}"
            if len(value)
            else "an empty Series"
        )

    def show(self, value: Any) -> str:
        return f"Series({self._show_column(value)})"

    def literal(self, value: Any, indent: int) -> str:
        name = "" if value.name is None else f", name={self.table.literal(value.name)}"
        index = self._index_literal(value.index)
        return f"pd.Series({self._column_literal(value)}, index={index}{name})"

    def as_array(self, value: Any) -> Array | None:
        return self.table.as_array(cells_of(value))


def _labelled(column: Any, index: Any, name: Any) -> Any:
    column.index, column.name = index, name
    return column


class DataFrames(_Labelled):
    """`pandas.DataFrame`."""

    tags = (b"frame",)

    def recognises(self, value: Any) -> bool:
        return _is_pandas(value, "DataFrame")

    def _columns(self, value: Any) -> list[Any]:
        return [column for _, column in value.items()]

    def _rebuilt(self, like: Any, new_columns: list[Any]) -> Any:
        return _frame(new_columns, like.index, like.columns)

    def encode(self, value: Any, out: Writer) -> None:
        out.add(b"frame")
        write_index(value.index, out)
        write_index(value.columns, out)
        for column in self._columns(value):
            write_column(column, out)

    def decode(self, tag: bytes, source: Reader) -> Any:
        index, labels = read_index(source), read_index(source)
        return _frame([read_column(source) for _ in range(len(labels))], index, labels)

    def describe(self, value: Any) -> str:
        rows = "1 row" if len(value) == 1 else f"{len(value)} rows"
        return f"a DataFrame with {rows} and the columns {self._labels(value.columns) or 'none'}"

    def show(self, value: Any) -> str:
        first = value.iloc[:, :_MAX_NAMED_LABELS]
        pairs = zip(cells_of(first.columns), self._columns(first), strict=True)
        texts = [f"{self.table.show(label)}: {self._show_column(each)}" for label, each in pairs]
        if value.shape[1] > _MAX_NAMED_LABELS:
            texts.append("...")
        return "DataFrame({" + ", ".join(texts) + "})"

    def literal(self, value: Any, indent: int) -> str:
        labels = value.columns
        is_text = all(isinstance(label, str) for label in labels)
        is_simple = is_text and labels.is_unique and labels.names == [None]
        keys = labels if is_simple else range(len(labels))
        pairs = zip(keys, self._columns(value), strict=True)
        entries = [f"{key!r}: {self._column_literal(column)}" for key, column in pairs]
        data = f",\n{' ' * (indent + len('pd.DataFrame({'))}".join(entries)
        text = f"pd.DataFrame({{{data}}}, index={self._index_literal(value.index)})"
        return text if is_simple else f"{text}.set_axis({self._index_literal(labels)}, axis=1)"

    def as_array(self, value: Any) -> Array | None:
        by_column = self.table.as_array([cells_of(column) for column in self._columns(value)])
        return by_column.T if by_column is not None and by_column.ndim == 2 else None


def _frame(data: list[Any], index: Any, labels: Any) -> Any:
    import pandas as pd

    if any(len(column) != len(index) for column in data):
        raise ValueError("a column does not fit its index")
    frame = pd.DataFrame(dict(enumerate(data)), index=pd.RangeIndex(len(index)))
    frame.index, frame.columns = index, labels
    return frame


class PandasTimes(Times):
    """`pandas.Timestamp` and `pandas.Timedelta`, which compare as other times do."""

    tags = (b"pandas time",)

    def recognises(self, value: Any) -> bool:
        return _is_pandas(value, "Timestamp", "Timedelta")

    def encode(self, value: Any, out: Writer) -> None:
        zone = getattr(value, "tzinfo", None)
        out.add(b"pandas time", zone is not None)
        out.write(value.to_numpy())
        if zone is not None:
            write_zone(zone, out)

    def decode(self, tag: bytes, source: Reader) -> Any:
        import pandas as pd

        has_zone, time = source.take(bool), source.read(np.datetime64 | np.timedelta64)
        if isinstance(time, np.timedelta64):
            return pd.Timedelta(time)
        stamp = pd.Timestamp(time)
        return stamp.tz_localize("UTC").tz_convert(read_zone(source)) if has_zone else stamp

    def _in_type_of(self, expected: Any, got: Any) -> Any:
        return type(expected)(got)

    def literal(self, value: Any, indent: int) -> str:
        return f"pd.{value!r}"

    def imports_for(self, value: Any) -> Iterable[str]:
        return ["import pandas as pd"]
