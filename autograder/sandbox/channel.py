"""Framed messages over a socket, with calls back in both directions."""

import socket
import struct
from collections.abc import Callable
from typing import Any

from msgspec import DecodeError

from autograder.course.frames import MAX_TEXT
from autograder.execution.outcomes import encode_message
from autograder.execution.stops import Hangup
from autograder.sandbox.messages import CallBack, CallBackReply, Message
from autograder.values import wire

MAX_MESSAGE_BYTES = 16 * 2**20
MAX_NESTING = 20
READY = b"+"
_MAGIC = b"\xa6g"  # stray bytes fail at once, rather than pass for the start of a long message
_HEADER = struct.Struct("<2sI")


class Garbled(Hangup):
    pass


class Callback:
    """A function that lives on the other side."""

    def __init__(self, channel: "Channel", key: str) -> None:
        self._channel = channel
        self.key = key
        self.__name__ = "callback"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        channel = self._channel
        arguments = wire.encode((args, kwargs) if kwargs else list(args), channel.offer)
        answer = channel.request(CallBack(self.key, arguments), CallBackReply)
        if answer.error is not None:
            raise ValueError(answer.error)
        return wire.decode(answer.value, channel.resolve)


class Channel:
    """One end of the conversation. Subclasses say how to wait and what else they serve."""

    def __init__(self, connection: socket.socket, decode: Callable[[bytes], Message]) -> None:
        self.connection = connection
        self.offered: dict[str, wire.AnyCallable] = {}
        self._decode = decode
        self._buffer = bytearray()
        self._nesting = 0

    def offer(self, function: wire.AnyCallable) -> str:
        if isinstance(function, Callback):
            return function.key
        key = f"#{id(function)}"
        self.offered[key] = function
        return key

    def resolve(self, key: str) -> wire.AnyCallable:
        return Callback(self, key)

    def request(self, message: Message, expected: type[Message]) -> Any:
        """Send, then serve the other side until its reply comes."""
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
        if not isinstance(message, CallBack):
            raise Garbled
        try:
            arguments = wire.decode(message.arguments, self.resolve)
            args, kwargs = arguments if isinstance(arguments, tuple) else (arguments, {})
            return CallBackReply(
                wire.encode(self.offered[message.key](*args, **kwargs), self.offer)
            )
        except Exception as error:
            return CallBackReply(error=str(error)[:MAX_TEXT])

    def send(self, message: Message) -> None:
        body = encode_message(message)
        self.write(_HEADER.pack(_MAGIC, len(body)) + body)

    def receive(self) -> Message:
        buffer = self._buffer
        while len(buffer) < _HEADER.size and _MAGIC.startswith(buffer[:2]):
            self._fill()
        if not buffer.startswith(_MAGIC):
            raise Garbled
        end = _HEADER.size + _HEADER.unpack_from(buffer)[1]
        if end > MAX_MESSAGE_BYTES:
            raise Garbled
        while len(buffer) < end:
            self._fill()
        body = bytes(buffer[_HEADER.size : end])
        del buffer[:end]
        try:
            return self._decode(body)
        except (DecodeError, ValueError, RecursionError):
            raise Garbled from None

    def _fill(self) -> None:
        if not (data := self.read()):
            raise Hangup
        self._buffer += data

    def read(self) -> bytes:
        return self.connection.recv(2**16)

    def write(self, data: bytes) -> None:
        self.connection.sendall(data)
