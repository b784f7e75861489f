"""Framed messages over two pipes, with calls back in both directions.

A function that a check passes as an argument stays in the grader. The student's code gets a
`Callback` in its place, and each use of that is a request in the opposite direction.
"""

import os
import struct
import sys
from collections.abc import Callable
from functools import lru_cache
from io import FileIO
from typing import Any, NamedTuple

from msgspec import DecodeError

from autograder.runtime.faults import ancestors_of, class_like, text_of
from autograder.runtime.outcomes import Aborted, encode_message
from autograder.runtime.shortage import raise_if_shortage
from autograder.sandbox.messages import CallBack, CallBackReply, Message
from autograder.values import wire

MAX_MESSAGE_BYTES = 16 * 2**20
MAX_NESTING = 20
SPARE_DEPTH = 100  # of the stack, for one exchange
READY = b"+"
READ_BYTES = 2**16
_MAGIC = b"\xa6g"  # stray bytes fail at once, rather than pass for the start of a long message
_HEADER = struct.Struct("<2sI")  # the magic, and the length of the body
_HEADER_BYTES = _HEADER.size


class Pipes(NamedTuple):
    """One side's ends of the two pipes. A socket would take longer over each message."""

    incoming: FileIO
    outgoing: FileIO

    @classmethod
    def of(cls, incoming: int, outgoing: int) -> "Pipes":
        return cls(FileIO(incoming), FileIO(outgoing, "w"))

    def close(self) -> None:
        self.incoming.close()
        self.outgoing.close()


def connected_pipes() -> tuple[Pipes, Pipes]:
    """Make the ends for two sides, each of which reads what the other writes."""
    one, other = os.pipe(), os.pipe()
    return Pipes.of(one[0], other[1]), Pipes.of(other[0], one[1])


class Disconnected(Aborted):
    """The other side has died, or closed its pipe."""


class ProtocolError(Aborted):
    """The other side sent bytes that are no message, or a message out of turn."""


class CallbackError(Exception):
    """A function on the other side raised. A subclass has the type of what it raised, too."""


@lru_cache(maxsize=256)
def _error_type(ancestors: tuple[str, ...]) -> type[Exception]:
    return class_like(ancestors, CallbackError)


class Callback:
    """A function that lives on the other side."""

    def __init__(self, channel: "Channel", key: str) -> None:
        self._channel = channel
        self.key = key
        self.__name__ = "callback"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        channel = self._channel
        # A list is the usual case of no keywords, and is quicker to encode.
        arguments = wire.encode((args, kwargs) if kwargs else list(args), channel.offer)
        # In an endless recursion, the stack must not run out between a request and its reply.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + SPARE_DEPTH)
        try:
            reply = channel.request(CallBack(self.key, arguments), CallBackReply)
        finally:
            sys.setrecursionlimit(limit)
        if reply.error is not None:
            raise _error_type(reply.ancestors)(reply.error)
        return wire.decode(reply.value, channel.resolve)


# Python's error messages name an object's type, and to a student this is a plain function.
Callback.__name__ = "function"


class Channel:
    """One end of the conversation. Subclasses say how to wait, and what else they serve."""

    def __init__(self, pipes: Pipes, decode: Callable[[bytearray], Message]) -> None:
        self._incoming, self._outgoing = pipes
        self.offered: dict[str, wire.AnyCallable] = {}  # what the other side may call, by key
        self._decode = decode
        self._buffer = bytearray()
        self._nesting = 0

    def offer(self, function: wire.AnyCallable) -> str:
        """Let the other side call a function, and return the key by which it can."""
        if isinstance(function, Callback):
            return function.key
        key = f"#{id(function)}"
        self.offered[key] = function
        return key

    def resolve(self, key: str) -> wire.AnyCallable:
        """Return a stand-in for the function that the other side has offered under this key."""
        return Callback(self, key)

    def request(self, message: Message, expected: type[Message]) -> Any:
        """Send a message, and serve the other side's requests until the reply comes."""
        if self._nesting >= MAX_NESTING:
            raise RecursionError("calls back are nested too deeply")
        self._nesting += 1
        try:
            self.send(message)
            while not isinstance(reply := self.receive(), expected):
                self.send(self.serve(reply))
            return reply
        finally:
            self._nesting -= 1

    def serve(self, message: Message) -> Message:
        """Answer a request of the other side."""
        if not isinstance(message, CallBack):
            raise ProtocolError
        return self.answer_callback(message)

    def answer_callback(self, request: CallBack) -> CallBackReply:
        """Call a function that we have offered, and give its value or its error."""
        try:
            arguments = wire.decode(request.arguments, self.resolve)
            args, kwargs = arguments if isinstance(arguments, tuple) else (arguments, {})
            value = self.offered[request.key](*args, **kwargs)
            return CallBackReply(wire.encode(value, self.offer))
        except Exception as error:
            raise_if_shortage(error)
            return CallBackReply(error=text_of(error), ancestors=ancestors_of(error))

    def send(self, message: Message) -> None:
        body = encode_message(message)
        self.write(_HEADER.pack(_MAGIC, len(body)) + body)

    def receive(self) -> Message:
        """Wait for the next message. Anything else raises `ProtocolError` without delay."""
        buffer = self._buffer
        while len(buffer) < _HEADER_BYTES:
            if buffer and not _MAGIC.startswith(buffer[: len(_MAGIC)]):
                raise ProtocolError
            self._fill()
        magic, length = _HEADER.unpack_from(buffer)
        end = _HEADER_BYTES + length
        if magic != _MAGIC or end > MAX_MESSAGE_BYTES:
            raise ProtocolError
        while len(buffer) < end:
            self._fill()
        body = buffer[_HEADER_BYTES:end]
        del buffer[:end]
        try:
            return self._decode(body)
        except (DecodeError, ValueError, RecursionError):
            raise ProtocolError from None

    def _fill(self) -> None:
        if not (data := self.read()):
            raise Disconnected
        self._buffer += data

    def read(self) -> bytes:
        return self._incoming.read(READ_BYTES)

    def write(self, data: bytes) -> None:
        rest: bytes | memoryview = data
        while (sent := self._outgoing.write(rest) or 0) < len(rest):
            rest = memoryview(rest)[sent:]
            self._wait_for_room()

    def _wait_for_room(self) -> None:
        """A blocking pipe does this by itself."""
