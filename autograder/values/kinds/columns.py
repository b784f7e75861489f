"""The columns and indexes that pandas' Series and DataFrames are made of, as tokens and back."""

import datetime as dt
import re
from typing import Any

import numpy as np

from autograder.values.kinds.arrays import object_array
from autograder.values.kinds.times import beyond_the_calendar, zone_name, zone_named
from autograder.values.tokens import Reader, Writer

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
