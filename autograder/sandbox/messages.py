"""What the grader and the student's process say to each other."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from autograder.course.settings import Limits

MAX_CALLS = 10_000  # in one request
MAX_TEXT = 500
MAX_FRAMES = 6
MAX_NAMES = 20
MAX_PROBLEMS = 20

Text = Annotated[str, Meta(max_length=MAX_TEXT)]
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


class Frame(Struct, frozen=True, array_like=True):
    """One line of the student's own code, in a traceback."""

    place: Text
    line: int
    function: Text
    code: Text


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


class Setup(Struct):
    """All that the warm parent is told. Every student's process inherits it."""

    cells: list[str]
    public: str
    limits: Limits
    readable: list[str] | None  # None: unconfined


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


class Answer(Message):
    value: bytes = b""
    error: Text | None = None


encode_message = msgspec.msgpack.Encoder().encode
decode_request = msgspec.msgpack.Decoder(Load | Run | CallBack | Answer).decode
decode_reply = msgspec.msgpack.Decoder(Loaded | Ran | CallBack | Answer).decode
