"""Values as bytes, and back. Decoding trusts nothing and runs nothing.

The bytes are a msgpack list of tokens. Releases store digests of them, so the encoding of a value
must never change: a new form needs a new tag.
"""

from typing import Annotated, Any

import msgspec

from autograder.values import plain
from autograder.values.handles import Handle
from autograder.values.table import TABLE
from autograder.values.tokens import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_ITEMS,
    AnyCallable,
    Fetch,
    Keep,
    Name,
    Reader,
    Resolve,
    Token,
    WireError,
    Writer,
    too_large,
)

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "MAX_ITEMS",
    "AnyCallable",
    "Fetch",
    "Handle",
    "Keep",
    "Name",
    "Resolve",
    "WireError",
    "decode",
    "encode",
    "is_plain",
]

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Annotated[list[Token], msgspec.Meta(max_length=MAX_ITEMS)]).decode

# What the kinds, and the libraries that build their values, raise on forged tokens.
_MALFORMED = (
    msgspec.DecodeError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RuntimeError,
    StopIteration,
    TypeError,
    ValueError,
)


def encode(value: Any, name: Name | None = None, *, keep: Keep | None = None) -> bytes:
    """Turn a value into bytes, or raise WireError if it is past the limits.

    `name` gives a callable the key by which it can be called back. `keep` is handed each other
    object of no known kind, at any depth, and gives the key of its handle.
    """
    try:
        return _pack(plain.tokens_of(value))
    except plain.NotPlain:
        pass
    return _encode_by_table(value, name, keep)


def _encode_by_table(value: Any, name: Name | None, keep: Keep | None) -> bytes:
    out = Writer(TABLE.encode, name, keep)
    out.write(value)
    data = _pack(out.tokens)
    if len(data) > MAX_BYTES:
        raise too_large()
    return data


def decode(data: bytes, resolve: Resolve | None = None, *, fetch: Fetch | None = None) -> Any:
    """Turn bytes back into a value, or raise WireError.

    `resolve` turns the key of a callable into something to call, and `fetch` turns a handle into
    whatever should stand in its place. Without them, both arrive as handles.
    """
    if len(data) > MAX_BYTES:
        raise too_large()
    try:
        return plain.value_of(_unpack(data))
    except (plain.NotPlain, msgspec.DecodeError):
        pass
    return _decode_by_table(data, resolve, fetch)


def is_plain(data: bytes) -> bool:
    """Tell whether these bytes are numbers, or a short tuple or list of them: see plain.py."""
    try:
        plain.value_of(_unpack(data))
    except (plain.NotPlain, msgspec.DecodeError):
        return False
    return True


def _decode_by_table(data: bytes, resolve: Resolve | None, fetch: Fetch | None) -> Any:
    try:
        source = Reader(_unpack(data), TABLE.decode, resolve, fetch)
        value = source.read()
    except WireError:
        raise
    except ImportError as error:
        raise WireError(f"it is a value of {error.name}, which is not installed") from None
    except _MALFORMED as error:
        raise WireError(f"it is malformed: {error}") from None
    for _ in source.tokens:
        raise WireError("it is malformed: there is more than one value")
    return value
