"""Plain data as bytes, and back. Decoding trusts nothing and runs nothing.

A value is a flat msgpack list in prefix order, so its size is known before any of it is built.
"""

import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Annotated, Any

import msgspec
import numpy as np

from autograder.values.handles import Handle as Handle
from autograder.values.handles import handle_of

MAX_BYTES = 4 * 2**20
MAX_ITEMS = 100_000
MAX_DEPTH = 16

AnyCallable = Callable[..., Any]
Token = bool | int | float | bytes | None
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Annotated[list[Token], msgspec.Meta(max_length=MAX_ITEMS)]).decode
_DTYPES = {
    name.encode(): np.dtype(name)
    for name in ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
}
_TAGS = {dtype: tag for tag, dtype in _DTYPES.items()}
_NUMPY_SCALAR = -1  # in place of a number of axes
_MALFORMED = (
    msgspec.DecodeError,
    ValueError,
    TypeError,
    KeyError,
    AttributeError,
    StopIteration,
    OverflowError,
)


class WireError(ValueError):
    """A value past the limits, or bytes that are no value."""


Opaque = Handle
Name = Callable[[AnyCallable], str]
Keep = Callable[[Any], str]
Resolve = Callable[[str], AnyCallable]
Fetch = Callable[[Handle], Any]


def encode(value: Any, name: Name | None = None, *, keep: Keep | None = None) -> bytes:
    """`name` gives a callable its key for calls back, and `keep` any other object its handle's."""
    tokens: list[Token] = []
    _flatten(value, tokens, name, keep, 0)
    data = _pack(tokens)
    if len(data) > MAX_BYTES or len(tokens) > MAX_ITEMS:
        raise _too_large()
    return data


def _flatten(value: Any, out: list[Token], name: Name | None, keep: Keep | None, depth: int) -> int:
    """Returns the bytes of arrays and text added, so that a huge value is refused early."""
    kind = type(value)
    size = 0
    if kind is np.ndarray and (tag := _TAGS.get(value.dtype)):
        if (size := value.nbytes) > MAX_BYTES:
            raise _too_large()
        out += (tag, value.ndim, *value.shape, value.tobytes())
    elif kind in (float, bool) or value is None or (kind is int and abs(value) < 2**63):
        out.append(value)
    elif isinstance(value, np.generic) and (tag := _TAGS.get(value.dtype)):
        out += (tag, _NUMPY_SCALAR, value.tobytes())
    elif depth >= MAX_DEPTH:
        raise WireError(f"it is nested more than {MAX_DEPTH} deep")
    elif isinstance(value, str):
        if (size := len(value)) > MAX_BYTES:
            raise _too_large()
        out += (b"str", value.encode(errors="replace"))
    elif isinstance(value, list | tuple | range | Mapping):
        if len(value[: MAX_ITEMS + 1] if isinstance(value, range) else value) > MAX_ITEMS:
            raise _too_large()
        is_dict = isinstance(value, Mapping)
        out += (
            b"dict" if is_dict else b"tuple" if isinstance(value, tuple) else b"list",
            len(value),
        )
        items = (part for pair in value.items() for part in pair) if is_dict else value  # type: ignore[union-attr]
        for item in items:
            size += _flatten(item, out, name, keep, depth + 1)
            if len(out) > MAX_ITEMS or size > MAX_BYTES:
                raise _too_large()
    elif handle := handle_of(value):
        out += _handle_tokens(handle)
    elif name and callable(value):
        out += (b"call", name(value).encode())
    elif (plain := _as_numbers(value)) is not None:
        size = _flatten(plain, out, name, keep, depth + 1)
    else:
        out += _handle_tokens(Handle.of(value, keep(value) if keep else ""))
    return size


def _handle_tokens(handle: Handle) -> tuple[Token, ...]:
    label = handle.type_name.encode(errors="replace")
    if handle.key:
        return b"handle", label, handle.callable, handle.key.encode()
    return b"opaque", label, handle.callable


def _as_numbers(value: Any) -> Any:
    """The numbers in a matrix, a Series, a Fraction or the like; None for anything else."""
    if isinstance(value, numbers.Real) or type(value).__name__ == "Decimal":
        return float(value) if abs(value) < 1e308 else math.inf if value > 0 else -math.inf
    if not hasattr(type(value), "__array__"):
        return None
    array = np.asarray(value)
    if array.nbytes > MAX_BYTES:
        raise _too_large()
    if array.dtype.kind in "OU":
        return array.tolist()
    if array.dtype.kind in "biuf":
        return array if array.dtype in _TAGS else array.astype(float)
    return None


def _too_large() -> WireError:
    return WireError(f"it is larger than {MAX_BYTES >> 20} MB or {MAX_ITEMS:,} items")


def decode(data: bytes, resolve: Resolve | None = None, *, fetch: Fetch | None = None) -> Any:
    """`resolve` turns a key back into something to call. `fetch` turns a handle into a value."""
    if len(data) > MAX_BYTES:
        raise _too_large()
    try:
        tokens = iter(_unpack(data))
        value = _build(tokens, resolve, fetch, 0)
    except _MALFORMED as error:
        raise WireError(f"it is malformed: {error}") from None
    for _ in tokens:
        raise WireError("it is malformed: there is more than one value")
    return value


def _build(tokens: Iterator[Any], resolve: Resolve | None, fetch: Fetch | None, depth: int) -> Any:
    tag = next(tokens)
    if type(tag) is not bytes:
        return tag
    if tag in _DTYPES:
        axes = next(tokens)
        if axes == _NUMPY_SCALAR:
            return np.frombuffer(next(tokens), _DTYPES[tag]).reshape(())[()]
        shape = tuple(islice(tokens, axes))
        array = np.ndarray(shape, _DTYPES[tag], (data := next(tokens)) or b"")
        if array.nbytes != len(data):
            raise ValueError("an array has bytes to spare")
        # An empty array can claim any number of rows for free.
        if not data and math.prod(length or 1 for length in shape) > MAX_ITEMS:
            raise _too_large()
        return array.copy()
    if depth >= MAX_DEPTH:
        raise WireError(f"it is nested more than {MAX_DEPTH} deep")
    if tag == b"str":
        return next(tokens).decode()
    if tag in (b"opaque", b"handle"):
        type_name, can_call = next(tokens).decode()[:80], bool(next(tokens))
        handle = Handle(type_name, can_call, next(tokens).decode() if tag == b"handle" else "")
        return fetch(handle) if fetch else handle
    if tag == b"call":
        key = next(tokens).decode()
        return resolve(key) if resolve else Handle("function", callable=True)
    count = next(tokens)
    if tag == b"dict":
        return {
            _build(tokens, resolve, fetch, depth + 1): _build(tokens, resolve, fetch, depth + 1)
            for _ in range(count)
        }
    container = {b"list": list, b"tuple": tuple}[tag]
    return container([_build(tokens, resolve, fetch, depth + 1) for _ in range(count)])
