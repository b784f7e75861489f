import struct
import tracemalloc
from contextlib import closing

import msgspec
import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from autograder.runtime.outcomes import MAX_CALLS, Aborted, Fault, Outcome, encode_message
from autograder.sandbox.channel import MAX_MESSAGE_BYTES, Channel, ProtocolError, connected_pipes
from autograder.sandbox.messages import CallBack, CallBackReply, Loaded, Ran, decode_reply
from autograder.values import wire

quick = settings(max_examples=150, deadline=None, database=None, suppress_health_check=["too_slow"])
pack = msgspec.msgpack.encode
numbers = st.none() | st.booleans() | st.integers(1 - 2**63, 2**63 - 1) | st.floats()
dtypes = st.sampled_from(["b1", "i1", "i8", "u2", "f2", "f4", "f8"])
values = st.recursive(
    numbers | st.text() | arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, min_side=0)),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)
tags = st.sampled_from(b"list tuple dict str opaque call b1 i8 f8 O".split())
tokens = st.lists(tags | st.integers(-2, 3) | numbers | st.binary(max_size=8), max_size=10)
REPLIES = [
    Ran([Outcome(wire.encode(np.ones(2)), changed=(0,)), Outcome(fault=Fault("raised", "a", "b"))]),
    Loaded([Fault("syntax")]),
    CallBack("key", wire.encode([1.0])),
    CallBackReply(error="no"),
]


@st.composite
def damaged(draw, sound):
    data = draw(sound)
    at = draw(st.integers(0, len(data)))
    return data[:at] + draw(st.binary(max_size=3)) + data[at + draw(st.integers(0, 3)) :]


def same(a, b):
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray):
        return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
    if isinstance(a, dict):
        return same(list(a.items()), list(b.items()))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return repr(a) == repr(b)


def plain(value):
    if type(value) is dict:
        return plain(list(value.items()))
    if type(value) in (list, tuple):
        return all(map(plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return value is None or type(value) in (bool, int, float, str, wire.Handle)


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def framed(body):
    return b"\xa6g" + struct.pack("<I", len(body)) + body


def received(data, piece=2**16):
    """What the grader makes of these bytes, when they come in pieces and then end."""
    pieces = (data[start : start + piece] for start in range(0, len(data), piece))
    channel = Channel((None, None), decode_reply)
    channel.read = lambda: next(pieces, b"")
    return channel.receive()


@seed(1)
@quick
@given(values)
def test_plain_data_comes_back_the_same(value):
    assert same(wire.decode(wire.encode(value)), value)


@seed(2)
@settings(quick, max_examples=300)
@given(st.binary() | tokens.map(pack) | damaged(values.map(wire.encode)))
def test_any_bytes_are_plain_data_or_are_refused(data):
    try:
        value = wire.decode(data)
    except wire.WireError as error:
        assert str(error).startswith("it is ")
    else:
        assert plain(value)


@pytest.mark.parametrize(
    ("within", "past"),
    [
        (nested(wire.MAX_DEPTH), nested(wire.MAX_DEPTH + 1)),
        ([0] * (wire.MAX_ITEMS - 2), [0] * wire.MAX_ITEMS),
        ("x" * (wire.MAX_BYTES - 20), "x" * wire.MAX_BYTES),
        (np.zeros(wire.MAX_BYTES - 20, "u1"), np.zeros(wire.MAX_BYTES, "u1")),
    ],
    ids=["depth", "items", "text", "array"],
)
def test_the_limits_of_a_value(within, past):
    assert same(wire.decode(wire.encode(within)), within)
    with pytest.raises(wire.WireError):
        wire.encode(past)


FORGED = {
    "too deep": pack([b"list", 1] * (wire.MAX_DEPTH + 1) + [0]),
    "deep msgpack": b"\x91" * 100_000 + b"\0",
    "too many items": pack([b"list", 10**6] + [0] * 10**6),
    "too many bytes": pack([b"str", bytes(wire.MAX_BYTES)]),
    "long msgpack": b"\xdd\xff\xff\xff\xff",
    "long list": pack([b"list", 2**62]),
    "large array": pack([b"f8", 2, 2**20, 2**20, b""]),
    "large empty array": pack([b"f8", 2, 2**40, 0, b""]),
    "many axes": pack([b"f8", 2**62]),
    "array of objects": pack([b"O", 1, 1, bytes(8)]),
    "two values": pack([1, 2]),
}


@pytest.mark.parametrize("name", FORGED)
def test_a_forged_value_is_refused_before_it_is_built(name):
    tracemalloc.start()
    try:
        with pytest.raises(wire.WireError):
            wire.decode(FORGED[name])
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("piece", [1, 5, 1000])
@pytest.mark.parametrize("reply", REPLIES, ids=lambda reply: type(reply).__name__)
def test_a_reply_may_come_in_pieces(reply, piece):
    assert received(framed(encode_message(reply)), piece) == reply


bodies = st.sampled_from(REPLIES).map(encode_message)


@seed(3)
@settings(quick, max_examples=300)
@given(
    st.binary() | (st.binary() | damaged(bodies)).map(framed) | damaged(bodies.map(framed)),
    st.integers(1, 50),
)
def test_any_bytes_are_a_reply_or_a_hangup(data, piece):
    try:
        reply = received(data, piece)
    except Aborted:
        return
    assert isinstance(reply, Loaded | Ran | CallBack | CallBackReply)
    assert received(framed(encode_message(reply))) == reply


REFUSED = {
    "stray byte": b"x",
    "too long": b"\xa6g" + struct.pack("<I", MAX_MESSAGE_BYTES),
    "too many outcomes": framed(encode_message(Ran([Outcome()] * (MAX_CALLS + 1)))),
    "long text": framed(encode_message(CallBackReply(error="x" * 501))),
    "deep": framed(b"\x93" + pack("Ran") + b"\x90" + b"\x91" * 100_000 + b"\0"),
    "a request": framed(pack(["Run", [], []])),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_reply_past_the_limits_is_refused_without_waiting_for_more(name):
    with pytest.raises(ProtocolError):
        received(REFUSED[name])


def test_a_call_back_reaches_only_what_was_offered():
    ours, theirs = connected_pipes()
    with closing(ours), closing(theirs):
        channel = Channel(ours, decode_reply)
        key = channel.offer(abs)
        assert wire.decode(channel.serve(CallBack(key, wire.encode([-2]))).value) == 2
        assert channel.serve(CallBack("eval", wire.encode(["1"]))).error == "'eval'"
