"""What the grader and the student's process say to each other.

The grader trusts no reply, so each field of one has a type and a limit that decoding enforces.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from autograder.course.frames import Text
from autograder.execution.outcomes import MAX_CALLS, MAX_PROBLEMS, Fault, Outcome, Step
from autograder.execution.plan import PlannedCell
from autograder.execution.statements import Caution


class Message(Struct, tag=True, array_like=True):
    """A request or a reply. It travels as MessagePack, under the name of its class."""


class Load(Message):
    """Asks the student's process to run a submission."""

    cells: list[PlannedCell]
    modules: dict[str, str]  # the source of each Python file, by its relative path
    skip: list[tuple[int, int]]  # the cell and statement of whatever stopped an earlier try
    caution: Caution


class Loaded(Message):
    """The submission has run, but for these statements."""

    problems: Annotated[list[Fault], Meta(max_length=MAX_PROBLEMS)]


class Run(Message):
    """Asks for calls to the student's functions."""

    calls: list[tuple[Step, ...]]
    helpers: list[str]  # functions to replace by calls back


class Ran(Message):
    """What came of each call."""

    outcomes: Annotated[list[Outcome], Meta(max_length=MAX_CALLS)]


class CallBack(Message):
    """Asks the other side to call a function that it has offered under this key."""

    key: Text
    arguments: bytes


class CallBackReply(Message):
    """That function's value, or the text of its error."""

    value: bytes = b""
    error: Text | None = None


decode_request = msgspec.msgpack.Decoder(Load | Run | CallBack | CallBackReply).decode
decode_reply = msgspec.msgpack.Decoder(Loaded | Ran | CallBack | CallBackReply).decode
