"""Draws nested values of every kind, each with a twin that differs in one leaf, label or mask.

The twins are made here by hand, and not by `perturb`, so that the table does not judge itself.
"""

import datetime as dt
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy import sparse


def pick(rng, options):
    return options[rng.integers(len(options))]


def whole(rng):
    return int(rng.integers(-(10**9), 10**9))


def scalar(rng):
    n, x = whole(rng), rng.normal()
    moment = dt.datetime(2027, 1, 1) + dt.timedelta(seconds=n // 10, microseconds=5)
    zoned = moment.replace(
        tzinfo=pick(rng, [ZoneInfo("Europe/Paris"), dt.timezone(dt.timedelta(hours=3))])
    )
    tick = dt.timedelta(microseconds=1)
    pairs = [
        (n, n + 1),
        (n * 10**40, n * 10**40 + 1),
        (n * 10**5000, n * 10**5000 + 1),
        (np.int32(n), np.int32(n + 1)),
        (True, False),
        (x, x + 0.01),
        (np.float32(x), np.float32(x + 0.01)),
        (np.inf, -np.inf),
        (complex(x, 1), complex(x, -1)),
        (Fraction(n, 7), Fraction(n, 7) + Fraction(1, 10**30)),
        (Decimal(n).scaleb(-2), Decimal(n + 1).scaleb(-2)),
        (None, 0),
        (f"é{n}", f"É{n}"),
        (b"\0\xff", b"\0\xfe"),
        (moment.date(), moment.date() + dt.timedelta(days=1)),
        (moment, moment + tick),
        (zoned, zoned.astimezone(dt.UTC)),
        (zoned, moment),
        (moment.time(), (moment + tick).time()),
        (dt.timedelta(seconds=n), dt.timedelta(seconds=n) + tick),
        (np.datetime64(n, "ns"), np.datetime64(n + 1, "ns")),
        (np.timedelta64(n, "h"), np.timedelta64(n, "m")),
        (pd.Timestamp(zoned), pd.Timestamp(zoned) + pd.Timedelta(1)),
        (pd.Timedelta(n), pd.Timedelta(n + 1)),
    ]
    return pick(rng, pairs)


def with_one_changed(rng, array, change):
    twin = array.copy()
    at = tuple(rng.integers(array.shape))
    twin[at] = change(twin[at])
    return array, twin


def numbers(rng, shape):
    dtype = pick(rng, ["i1", "i8", "u8", "f4", "f8", "c8", "c16"])
    array = (rng.integers(0, 3, shape) * (1 + 2j if "c" in dtype else 1)).astype(dtype)
    if dtype == "u8":
        array[array > 0] += 2**60
    return with_one_changed(rng, array, lambda entry: entry + 1)


def array(rng):
    shape = tuple(rng.integers(1, 4, rng.integers(1, 4)))
    counts = rng.integers(0, 50, shape)
    return pick(
        rng,
        [
            numbers(rng, shape),
            with_one_changed(rng, counts > 25, lambda entry: not entry),
            with_one_changed(rng, counts * np.nan, lambda _: 0),
            with_one_changed(rng, counts.astype(str), lambda _: "?"),
            with_one_changed(rng, counts.astype("M8[D]"), lambda _: "NaT"),
            with_one_changed(rng, counts.astype("m8[s]"), lambda entry: entry + 1),
            with_one_changed(rng, counts.astype(object) * Fraction(1, 3), lambda entry: entry + 1),
        ],
    )


def masked(rng):
    data, other = numbers(rng, (2, 3))
    mask, other_mask = with_one_changed(rng, rng.random((2, 3)) < 0.3, lambda entry: not entry)
    if rng.random() < 0.5:
        return np.ma.array(data, mask=mask), np.ma.array(data, mask=other_mask)
    mask &= data == other
    return np.ma.array(data, mask=mask), np.ma.array(other, mask=mask)


def sparse_array(rng):
    layout = pick(rng, ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
    build = getattr(sparse, f"{layout}_{pick(rng, ['array', 'matrix'])}")
    return tuple(map(build, numbers(rng, (3, 4))))


def column(rng):
    """Three distinct values in one of pandas' dtypes, and a twin with another last one."""
    days = pd.date_range("2027-03-27", periods=4)
    options = [
        pd.Index([3_000_000, 5, 3_000_002, 3_000_003]),
        pd.Index([0.5, np.nan, 2.5, 2.6]),
        pd.Index(["a", None, "c", "d"]),
        pd.Index(["a", 1, (2, 3), (2, 4)], dtype=object),
        pd.Index([1, 2, None, 0], dtype="Int64"),
        pd.Index([True, None, False, True], dtype="boolean"),
        pd.CategoricalIndex(list("badc"), ordered=True),
        pd.CategoricalIndex(pd.cut([1, 2, 3, 4], 4)),
        days,
        days.tz_localize("Europe/Paris"),
        days.to_period("D"),
        days - days[0],
        pd.interval_range(0, 4),
    ]
    values = pick(rng, options)
    return values[:3], values[[0, 1, 3]]


def labels(rng):
    one, other = column(rng)
    options = [
        (one, other),
        (one.rename("key"), one[::-1].rename("key")),
        (pd.RangeIndex(3), pd.RangeIndex(1, 4)),
        tuple(pd.MultiIndex.from_arrays([[1, 1, 2], list(last)]) for last in ("aba", "abb")),
    ]
    return pick(rng, options)


def series(rng):
    (data, other_data), (index, other_index) = column(rng), labels(rng)
    twins = [(other_data, index), (data, other_index)]
    return pd.Series(data, index, name="x"), pd.Series(*pick(rng, twins), name="x")


def frame(rng):
    def build(last, index, names):
        data = pd.DataFrame({0: [1.5, 2.5, 3.5], 1: list("xyz"), 2: pd.Series(last)})
        return data.set_axis(index).set_axis(names, axis=1)

    pairs = [column(rng), labels(rng), pick(rng, [labels(rng), (list("abc"), list("abd"))])]
    changed = rng.integers(3)
    twin = [pair[int(place == changed)] for place, pair in enumerate(pairs)]
    return build(*(pair[0] for pair in pairs)), build(*twin)


def a_set(rng):
    members, (one, other) = {"s", (1.5, "t"), 10**30}, scalar(rng)
    build = pick(rng, [set, frozenset])
    return build({*members, one}), build({*members, other})


def random_generator(rng):
    bits = pick(rng, [np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64])
    build = pick(rng, [np.random.Generator, np.random.RandomState])
    one, other = build(bits(7)), build(bits(7))
    other.random()
    return pick(rng, [(one, other), (other, one)])


LEAVES = [
    scalar,
    scalar,
    scalar,
    array,
    masked,
    sparse_array,
    series,
    frame,
    a_set,
    random_generator,
]


def twins(rng, depth=2):
    """A value, and one that differs from it in one place."""
    if depth == 0 or rng.random() < 0.4:
        return pick(rng, LEAVES)(rng)
    pairs = [twins(rng, depth - 1) for _ in range(rng.integers(1, 4))]
    changed = rng.integers(len(pairs))
    build = pick(rng, [list, tuple, lambda items: dict(zip(["a", 2, (3,)], items, strict=False))])
    twin = [pair[int(place == changed)] for place, pair in enumerate(pairs)]
    return build([pair[0] for pair in pairs]), build(twin)
