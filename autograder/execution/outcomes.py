"""Calls into a student's code, and what comes of them, as plain data."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from autograder.course.frames import Frame, Text

MAX_CALLS = 10_000  # in one request
MAX_FRAMES = 6
MAX_NAMES = 20
MAX_PROBLEMS = 20
Names = Annotated[tuple[Text, ...], Meta(max_length=MAX_NAMES)]
FaultKind = Literal[
    "missing",
    "syntax",
    "raised",
    "oversized",
    "memory",
    "cpu",
    "slow",
    "asleep",
    "crash",
    "garbled",
]
FATAL: tuple[FaultKind, ...] = ("memory", "cpu", "slow", "asleep", "crash", "garbled")


class Fault(Struct, frozen=True, array_like=True):
    """Why a call gave no value, or a statement did not finish."""

    kind: FaultKind
    type_name: Text = ""
    text: Text = ""
    frames: Annotated[tuple[Frame, ...], Meta(max_length=MAX_FRAMES)] = ()
    unread: Names = ()  # parameters that the function never reads
    notebook_data: Names = ()  # variables of the notebook that it does read


class Step(Struct, frozen=True, array_like=True):
    """A function, method or attribute. A call is a list of steps, and yields the last one's value.

    A call to a method repeats the object's whole history, so no call depends on another.
    """

    name: str  # "" calls the target itself
    arguments: tuple[bytes, ...] | None  # None reads an attribute
    keywords: tuple[str, ...] = ()  # of the last arguments
    target: int | None = None  # the step that made the object


class Outcome(Struct, frozen=True, array_like=True):
    value: bytes = b""
    fault: Fault | None = None
    changed: Annotated[tuple[int, ...], Meta(max_length=100)] = ()  # of the last step's arguments
    printed: bool = False


encode_message = msgspec.msgpack.Encoder().encode
