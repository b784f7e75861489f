"""The rules of comparison, one example each, and what the wire must keep as it is."""

import array
import datetime as dt
import hashlib
import itertools
import subprocess
import sys
from collections import Counter, OrderedDict, UserDict, UserList, defaultdict, deque, namedtuple
from decimal import Decimal
from fractions import Fraction

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from autograder.checks import assert_matches, assert_unchanged, formula
from autograder.values import wire
from autograder.values.compare import Incomparable, agrees, conform, contrast
from autograder.values.handles import Handle

V = np.array([0.5, 1.5])
RAIN = pd.DataFrame({"city": ["Oslo", "Lima"], "rain": [0.7, 0.1]})
Pair = namedtuple("Pair", "left right")

# What a student gives, and what the solution gives.
AGREE = {
    "3.0 is 3": (3.0, 3),
    "a float array for integers": (np.array([3e6, 1.0]), np.array([3_000_000, 1])),
    "rounding beside a 0 among floats": (np.array([0.45, 1e-17]), [0.45, 0]),
    "a Series for an array": (pd.Series(V, ["a", "b"]), V),
    "a DataFrame for an array": (pd.DataFrame({"a": V, "b": V}), np.c_[V, V]),
    "a Fraction for a float": (Fraction(1, 3), 1 / 3),
    "Fractions for an array": ([Fraction(1, 2), Decimal("1.5")], V),
    "a matrix for an array": (np.array([V]).view(np.matrix), V),
    "generators for lists of numbers": ((iter(V) for _ in "ab"), [[0.5, 1.5], [0.5, 1.5]]),
    "a generator for a list": (map(str.upper, "ab"), ["A", "B"]),
    "a generator for an array": ((x for x in V), V),
    "a generator for a column": (iter(V), V[:, None]),
    "a tuple of generators for an array": ((iter(V), iter(V)), np.array([V, V])),
    "generators that are read row by row": (((a * b for b in V) for a in V), np.outer(V, V)),
    "groups": (itertools.groupby("aab"), [("a", ["a", "a"]), ("b", ["b"])]),
    "keys for a set": ({"b": 0, "a": 0}.keys(), {"a", "b"}),
    "items for a set, in a dict": ({"k": {"a": 0.1 + 0.2}.items()}, {"k": {("a", 0.3)}}),
    "a set for keys": ({1, 30, 2}, dict.fromkeys([30.0, 2.0, 1.0]).keys()),
    "a set for items": (
        [frozenset({("a", 0.1 + 0.2), ("b", 0.3)})],
        [{"b": 0.3, "a": 0.3}.items()],
    ),
    "items in another order": ({"a": [1], "b": []}.items(), {"b": [], "a": [1]}.items()),
    "a deque for a list": (deque("ba"), ["b", "a"]),
    "a list for a deque": ({"k": [[1, 2]]}, {"k": deque([deque([1, 2])])}),
    "deques for an array": ((deque(V), deque(V, maxlen=2)), np.array([V, V])),
    "a deque's iterator": (reversed(deque([1, 2])), (2, 1)),
    "other lists of Python's": (UserList([array.array("i", [1, 2])]), [[1, 2]]),
    "keys for a list": ({"b": 0, "a": 0}.keys(), ["b", "a"]),
    "keys for an array": ({0.5: 0, 1.5: 0}.keys(), V),
    "a list for a generator": ([(0, "a")], enumerate("a")),
    "a sparse array for a dense one": (sparse.eye_array(2), np.eye(2)),
    "another sparse format": (sparse.dok_matrix(np.eye(2)), sparse.csr_array(np.eye(2))),
    "a huge sparse array": (sparse.eye_array(50_000, format="csc"), sparse.eye_array(50_000)),
    "no imaginary part": (V + 1e-17j, V),
    "a real number for a complex one": (2, 2 + 0j),
    "under a mask": (np.ma.array([1, 9], mask=[0, 1]), np.ma.array([1, 2], mask=[0, 1])),
    "rounding in a set": ({0.1 + 0.2, "a"}, frozenset({0.3, "a"})),
    "a date of another type": (np.datetime64("2027-02-03T00:00"), dt.date(2027, 2, 3)),
    "a duration of another type": (pd.Timedelta(hours=24), np.timedelta64(1, "D")),
    "an array of text for a list": (np.array(["a", "b"]), ["a", "b"]),
    "other dtypes": (RAIN.astype({"city": "category", "rain": "Float32"}), RAIN),
    "another name": (RAIN.rain.rename("count"), RAIN.rain),
    "another missing value": (pd.Series([1, None], dtype="Int64"), pd.Series([1, np.nan])),
    "an array of one number for that number": (np.array([True]), True),
    "a list for a column": ([0.5, 1.5], V[:, None]),
    "a column for a list": (V[:, None], [0.5, 1.5]),
    "arrays of one number in a list": (list(V[:, None]), [0.5, 1.5]),
    "no rows, as a list": ([], np.zeros((0, 3))),
    "no rows, as an array": (np.zeros((0, 3)), []),
    "a text from np.where": (np.where(True, "a", "b"), "a"),
    "rounding in a key": ({0.1 + 0.2: 1, 0.5: 2, np.nan: 3}, {np.nan: 3, 0.5: 2, 0.3: 1}),
    "a date of another type as a key": ({pd.Timestamp("2027-02-03"): 1}, {dt.date(2027, 2, 3): 1}),
    "a Counter": (Counter("aab"), {"b": 1, "a": 2}),
}
DISAGREE = {
    "one in three million": (3_000_001, 3_000_000),
    "a fraction of an integer": (3.000001, 3),
    "an integer beside a float": ([3_000_001, 0.5], [3_000_000, 0.5]),
    "past the floats' integers": (float(2**53), 2**53 + 1),
    "past them in an array": (np.array([2.0**60]), np.array([2**60 + 1])),
    "a float for a Fraction": (1 / 3, Fraction(1, 3)),
    "a million digits": (1 << 3_000_000, Decimal(5)),
    "a number for nan": (0.0, np.nan),
    "nan for a number": (np.nan, 0.0),
    "nan for a Decimal": (Decimal("sNaN"), Decimal(1)),
    "an imaginary part": (V + 0.01j, V),
    "an array for a Series": (V, pd.Series(V)),
    "an array for a Series in a list": ([V], [pd.Series(V)]),
    "a generator of other numbers": (iter(V + 1), V),
    "a generator that is too short": (iter(V[:1]), V),
    "a generator for a number": (iter([5]), 5),
    "a generator in a generator": (iter([iter([1, 2])]), [1, 2]),
    "a generator for a set": (iter([1, 2]), {1, 2}),
    "other keys for a set": ({1: 0, 3: 0}.keys(), {1, 2}),
    "a dict's values for a set": ({0: 1, 1: 1}.values(), {1}),
    "items that no set can hold": ({1: [2]}.items(), {(1, (2,))}),
    "keys in another order for a list": ({2: 0, 1: 0}.keys(), [1, 2]),
    "another set for keys": ({1, 3}, {1: 0, 2: 0}.keys()),
    "a smaller set for keys": ({1}, {1: 0, 2: 0}.keys()),
    "a set for a dict's values": ({1, 2}, {0: 1, 1: 2}.values()),
    "a list in another order for keys": ([2, 1], {1: 0, 2: 0}.keys()),
    "values swapped among items": ({("a", 2), ("b", 1)}, {"a": 1, "b": 2}.items()),
    "a deque in another order": (deque([2, 1]), [1, 2]),
    "a deque for a set": (deque([1]), {1}),
    "a deque for a number": (deque([5]), 5),
    "dense for sparse": (np.eye(2), sparse.eye_array(2)),
    "a masked entry": (np.ma.array(V, mask=[0, 1]), V),
    "a list for a set": ([1, 2], {1, 2}),
    "text for bytes": ("a", b"a"),
    "a number for a duration": (5, np.timedelta64(5, "s")),
    "a duration for a number": (np.timedelta64(5, "s"), 5),
    "milliseconds read as seconds": (pd.Timestamp(18 * 10**11, unit="s"), dt.date(2027, 1, 15)),
    "the same, in a zone": (
        pd.Timestamp(18 * 10**11, unit="s", tz="UTC"),
        pd.Timestamp(0, tz="UTC"),
    ),
    "a list for a bool": ([True], True),
    "a tuple for a number": ((0.5,), np.float64(0.5)),
    "a range for a number": (range(1), 0),
    "a number for a list": (5, [5]),
    "a list in a list": ([[1, 2]], [1, 2]),
    "an array in a list": ([V], [0.5, 1.5]),
    "lists for numbers": ([[1], [2]], [1, 2]),
    "numbers for tuples": ([1, 2], [(1,), (2,)]),
    "a row of lists for a column": ([[1, 2]], [[1], [2]]),
    "an empty list in a list": ([[]], []),
    "a list for a dict's number": ({"a": [1]}, {"a": 1}),
    "a number for a dict's list": ({"a": 1}, {"a": [1]}),
    "tuples in a set": ({(1,), (2,)}, {1, 2}),
    "no rows for empty rows": ([], np.zeros((3, 0))),
    "another float as a key": ({0.300001: 1}, {0.3: 1}),
    "values under each other's keys": ({0.1 + 0.2: 1, 0.5: 2}, {0.3: 2, 0.5: 1}),
    "lists in a table's cells": (pd.Series([[0.5], [1.5]]), pd.Series(V)),
    "numbers for a table's lists": (pd.Series(V), pd.Series([[0.5], [1.5]])),
    "an object for a number": (object(), 1.0),
}


def arrived(value):
    return wire.decode(wire.encode(value))


def returned(value):
    return wire.decode(wire.encode(value, keep=repr))


def test_a_view_as_an_argument_has_the_digest_of_a_list():
    assert wire.encode({"a": 1}.keys()) == wire.encode(["a"])


def test_a_deque_stays_the_object_wherever_that_can_be_had():
    queue = deque([1, 2])
    assert arrived(queue) == Handle("deque")
    assert wire.decode(wire.encode([queue], keep=repr), fetch=lambda handle: queue)[0] is queue


def test_generators_that_nest_without_end_are_refused():
    def nest():
        while True:
            yield nest()

    with pytest.raises(wire.WireError, match="nested more than"):
        wire.encode(nest())


@pytest.mark.parametrize("name", AGREE)
def test_what_counts_as_the_same(name):
    assert agrees(*map(returned, AGREE[name]), 1e-5, 1e-6)


@pytest.mark.parametrize("name", DISAGREE)
def test_what_does_not(name):
    assert not agrees(*map(returned, DISAGREE[name]), 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("got", "expected", "words"),
    [
        ({1, 2}, {2, 3}, "It lacks 3. It should not hold 1."),
        (
            RAIN.assign(rain=[0.7, 0.2]),
            RAIN,
            "In row 1 of column 'rain' it has 0.2 in place of 0.1.",
        ),
        (RAIN.rename(columns={"rain": "mm"}), RAIN, "the column label 'mm' in place of 'rain'"),
        (RAIN[::-1], RAIN, "its rows in the order 1, 0 in place of 0, 1"),
        (np.ma.array(V), np.ma.array(V, mask=[0, 1]), "The entry at [1] should be masked."),
        ({"a": (1, "x ")}, {"a": (1, "x")}, "Only its spaces or line breaks differ."),
    ],
)
def test_a_difference_is_put_in_words(got, expected, words):
    assert words in contrast(got, expected, 1e-5, 1e-6)


@pytest.mark.parametrize(
    "expected",
    [
        object(),
        (1.0, [slice(1)]),
        {"a": Handle("Tree")},
        {abs},
        np.zeros(1, "i4,i4"),
        pd.Series([abs]),
    ],
    ids=["alone", "nested", "handle", "set", "records", "Series"],
)
def test_comparing_an_unknown_kind_is_the_authors_error_whatever_was_returned(expected):
    for got in (expected, None):
        with pytest.raises(Incomparable, match="cannot be compared") as error:
            assert_matches(got, expected)
        assert not isinstance(error.value, AssertionError)


def test_objects_and_subclasses_can_be_passed_back():
    kept = []

    def keep(value):
        kept.append(value)
        return str(len(kept) - 1)

    thing = object()
    result = [Pair(V, thing), defaultdict(list, a=[thing])]
    pair, groups = wire.decode(wire.encode(result, keep=keep))
    assert isinstance(pair.right, Handle)
    assert conform(pair, (V, Handle("Cache"))).left.tolist() == [0.5, 1.5]
    groups["b"] = 2
    pair, groups = wire.decode(wire.encode([pair, groups]), fetch=lambda h: kept[int(h.key)])
    assert type(pair) is Pair
    assert pair.right is thing
    assert (groups["a"], groups["b"], groups["new"]) == ([thing], 2, [])


def test_a_random_generator_goes_on_from_where_it_was():
    rng = np.random.default_rng(5)
    rng.random(3)
    copy = arrived(rng)
    assert copy.random() == rng.random()
    assert copy.spawn(1)[0].random() == rng.spawn(1)[0].random()


def test_both_sides_of_an_assertion_meet_the_same_generators():
    def draw(rng, weights):
        return rng.random() * sum(weights)

    assert_matches(draw, draw, at=(np.random.default_rng(0), iter([1, 2])))
    assert_unchanged(draw, at=(np.random.default_rng(0), iter([1, 2])))
    with pytest.raises(AssertionError):
        assert_unchanged(lambda frame: setattr(frame, "columns", ["a", "b"]), at=(RAIN,))


@pytest.mark.parametrize("items", [itertools.count(), itertools.repeat(np.zeros(1000))])
def test_a_generator_that_never_ends_is_refused(items):
    with pytest.raises(wire.WireError, match="never ends"):
        wire.encode(items)


def tokens(value):
    return msgspec.msgpack.decode(wire.encode(value))


def replaced(value, old, new):
    return [new if type(token) is type(old) and token == old else token for token in tokens(value)]


FORGED = {
    "rows for free": replaced(sparse.csr_array((777, 2)), 777, 2**40),
    "labels for free": replaced(pd.DataFrame(index=range(777)), 777, 2**40),
    "width for free": replaced(np.array(["a"], "U777"), 4 * 777, 2**30),
    "a position past the state": replaced(np.random.RandomState(0), 624, 10**6),
    "a slow fraction": [b"fraction", b"int", b"\1" * 10**6, b"int", b"\3" * 10**6],
    "keys of one hash": [b"set", 2000, *(t for n in range(2000) for t in tokens(n * (2**61 - 1)))],
}


@pytest.mark.parametrize("name", FORGED)
def test_a_few_bytes_cannot_ask_for_much_memory_or_time(name):
    with pytest.raises(wire.WireError):
        wire.decode(msgspec.msgpack.encode(FORGED[name]))


def test_the_encodings_and_keys_that_released_hints_rely_on_stay():
    """The digests were made by the first release."""
    values = [None, True, -3, 2**63 - 1, 1.5, "é", np.float32(2), np.bool_(True)]
    values += [
        np.arange(6).reshape(2, 3),
        np.ones((0, 2)),
        np.array(1.0),
        (1, [2.0]),
        {"a": {1: 2}},
    ]
    values += [range(3), np.ones((1, 1)).view(np.matrix), Pair(1, 2), OrderedDict(a=1)]
    values += [object(), abs, np.str_("a")]
    assert hashlib.sha256(wire.encode(values)).hexdigest()[:16] == "dcc8769b90d9b364"
    assert wire.encode(abs, lambda function: "key") == b"\x92\xc4\x04call\xc4\x03key"
    constants = {"A": np.eye(2), "b": [1, 2.5], "c": 3, "d": "t", "e": (1, 2)}
    assert formula("lambda w: A @ w + b", **constants).key == "fed91c9efdcfded0111d2075"


def test_formulas_that_differ_only_in_labels_are_told_apart():
    one, other = (
        formula("lambda key: s[key]", s=pd.Series(V, list(labels))) for labels in ("ab", "ba")
    )
    assert one.key != other.key


def test_plain_values_import_no_optional_library():
    code = (
        "import sys; from autograder.values import compare, printing, wire\n"
        "value = wire.decode(wire.encode([1.5, {2}, 'a', object()]))\n"
        "compare.agrees(value, value, 0, 0, skip_handles=True), printing.shown(value)\n"
        "print({'pandas', 'scipy', 'torch', 'jax'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_librarys_mapping_is_a_dict_and_the_courses_own_is_an_object():
    class HashTable(UserDict):
        pass

    assert arrived(UserDict(a=1)) == {"a": 1}
    assert arrived(HashTable(a=1)) == Handle("HashTable")
