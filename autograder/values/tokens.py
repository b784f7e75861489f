"""The flat list of tokens that a value is written as, and the limits on it.

A value is written in prefix order: a tag that names its kind, then its contents. The list is flat,
so its size is known before any of the value is built.
"""

from collections.abc import Callable, Iterable
from typing import Any

from autograder.values.handles import Handle

MAX_BYTES = 4 * 2**20
MAX_ITEMS = 100_000
MAX_DEPTH = 16
MAX_IMPLIED_BYTES = 64 * 2**20  # memory that a value needs beyond its own bytes
CALLBACK = b"call"  # the tag of a callable that the other side may call back

Token = bool | int | float | bytes | None
AnyCallable = Callable[..., Any]
Name = Callable[[AnyCallable], str]  # gives a callable the key by which it is called back
Resolve = Callable[[str], AnyCallable]  # the inverse of Name
Keep = Callable[[Any], str]  # keeps an object, and gives the key of its handle
Fetch = Callable[[Handle], Any]  # gives what should stand in place of a handle


class WireError(ValueError):
    """A value past the limits, or bytes that are no value. The text starts with "it is"."""


def too_large() -> WireError:
    return WireError(f"it is larger than {MAX_BYTES >> 20} MB or {MAX_ITEMS:,} items")


def too_deep() -> WireError:
    return WireError(f"it is nested more than {MAX_DEPTH} deep")


class Writer:
    """Collects the tokens of one value, and refuses it as soon as it passes a limit."""

    def __init__(
        self, encode: Callable[[Any, "Writer"], None], name: Name | None, keep: Keep | None
    ) -> None:
        self.tokens: list[Token] = []
        self.name = name
        self.keep = keep
        self._encode = encode
        self._depth = 0
        self._bytes = 0

    def add(self, *tokens: Token) -> None:
        """Append tokens as they are."""
        self.tokens += tokens

    def reserve(self, size: int) -> None:
        """Count bytes that are about to be added, so that a huge value is never copied."""
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise too_large()

    def write(self, *values: Any) -> None:
        """Append values of any kind, one level deeper."""
        if self._depth > MAX_DEPTH and values:
            raise too_deep()
        self._depth += 1
        for value in values:
            self._encode(value, self)
            if len(self.tokens) > MAX_ITEMS:
                raise too_large()
        self._depth -= 1


class Reader:
    """Hands out the tokens of one value. They may be forged, so a kind checks what it reads."""

    def __init__(
        self,
        tokens: Iterable[Token],
        decode: Callable[[bytes, "Reader"], Any],
        resolve: Resolve | None,
        fetch: Fetch | None,
    ) -> None:
        self.tokens = iter(tokens)
        self.resolve = resolve
        self.fetch = fetch
        self._decode = decode
        self._depth = 0
        self._implied_bytes = 0

    def take(self, expected: type) -> Any:
        """Return the next token, which must be of this type."""
        token = next(self.tokens)
        if type(token) is not expected:
            raise TypeError(f"{type(token).__name__} in place of {expected.__name__}")
        return token

    def read(self, expected: Any = object) -> Any:
        """Build the next value, which must be an instance of `expected`."""
        if self._depth > MAX_DEPTH:
            raise too_deep()
        value = next(self.tokens)
        if type(value) is bytes:
            self._depth += 1
            value = self._decode(value, self)
            self._depth -= 1
        if not isinstance(value, expected):
            raise TypeError(f"a misplaced {type(value).__name__}")
        return value

    def read_many(self, count: int) -> list[Any]:
        return [self.read() for _ in range(count)]

    def reserve(self, size: int) -> None:
        """Count memory that a few tokens can ask for, such as the rows of a sparse matrix."""
        self._implied_bytes += max(size, 0)
        if self._implied_bytes > MAX_IMPLIED_BYTES:
            raise too_large()
