"""What the grader and the student's process say to each other."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from autograder.course.frames import Text
from autograder.execution.outcomes import MAX_CALLS, MAX_PROBLEMS, Fault, Outcome, Step


class Message(Struct, tag=True, array_like=True):
    pass


class Load(Message):
    cells: list[tuple[str, str]]  # place and source
    modules: dict[str, str]
    skip: list[tuple[int, int]]  # cell and statement
    caution: int


class Loaded(Message):
    problems: Annotated[list[Fault], Meta(max_length=MAX_PROBLEMS)]


class Run(Message):
    calls: list[tuple[Step, ...]]
    helpers: list[str]  # functions to replace by calls back


class Ran(Message):
    outcomes: Annotated[list[Outcome], Meta(max_length=MAX_CALLS)]


class CallBack(Message):
    key: Text
    arguments: bytes


class CallBackReply(Message):
    value: bytes = b""
    error: Text | None = None


decode_request = msgspec.msgpack.Decoder(Load | Run | CallBack | CallBackReply).decode
decode_reply = msgspec.msgpack.Decoder(Loaded | Ran | CallBack | CallBackReply).decode
