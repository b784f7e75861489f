"""The shortcut for plain values does exactly what the table of kinds does."""

import msgspec
import numpy as np
import pytest

from autograder.values import plain, wire
from autograder.values.plain import DTYPE_TAGS

ARRAYS = [
    np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
    for dtype in DTYPE_TAGS
    for shape in [(), (3,), (2, 1, 2)]
]
ITEMS = [1.5, float("nan"), True, -(2**63) + 1, np.eye(3)[::-1].T, *ARRAYS]
ITEMS += [dtype.type(1) for dtype in DTYPE_TAGS]
PLAIN = [*ITEMS, (), [], *([item, 2.0] for item in ITEMS), *((1, item) for item in ITEMS)]


def by_table(data):
    return wire._decode_by_table(data, None, None)


def test_plain_values_give_the_same_bytes_and_come_back_the_same():
    for value in PLAIN:
        data = wire._encode_by_table(value, None, None)
        assert msgspec.msgpack.encode(plain.tokens_of(value)) == data
        assert repr(plain.value_of(msgspec.msgpack.decode(data))) == repr(by_table(data))


@pytest.mark.parametrize(
    "value", [2**63, "a", ((1,),), [0] * 17, np.zeros(10_000), np.ma.zeros(2), np.zeros(2, ">f8")]
)
def test_other_values_are_left_to_the_table(value):
    with pytest.raises(plain.NotPlain):
        plain.tokens_of(value)


def test_forged_tokens_are_refused_or_read_as_the_table_reads_them():
    rng = np.random.default_rng(0)
    strange = [None, True, -2, -1, 0, 1, 3, 2**64 - 1, 1.0, b"", b"f8", b"list", bytes(8)]
    accepted = 0
    for _ in range(5000):
        tokens = plain.tokens_of(PLAIN[rng.integers(len(PLAIN))])
        at, removed, added = rng.integers(len(tokens)), rng.integers(2), rng.integers(2)
        tokens[at : at + removed] = [strange[rng.integers(len(strange))]] * added
        try:
            value = plain.value_of(tokens)
        except plain.NotPlain:
            continue
        accepted += 1
        data = msgspec.msgpack.encode(tokens)
        assert type(value) is type(by_table(data))
        assert wire.encode(value) == wire.encode(by_table(data))
    assert 1000 < accepted < 4000
