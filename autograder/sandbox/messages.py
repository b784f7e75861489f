"""What the grader and the student's process say to each other.

The grader trusts no reply, so each field of one has a type and a limit that decoding enforces.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from autograder.runtime.drawing import MAX_PICTURE_BYTES, MAX_PICTURES
from autograder.runtime.edits import EditRequest, EditResults
from autograder.runtime.outcomes import MAX_CALLS, MAX_PROBLEMS, Fault, Names, Outcome, Step
from autograder.runtime.outputs import MAX_OUTPUTS, Output
from autograder.runtime.plan import Stops
from autograder.source.cells import Address, PlannedCell
from autograder.source.places import Text


class Message(Struct, tag=True, array_like=True):
    """A request or a reply. It travels as MessagePack, under the name of its class."""


class Pin(Struct, frozen=True, array_like=True):
    """A variable that keeps the solution's value for a while, whatever the cells assign."""

    target: str  # a name, or a part such as `fit["w"]`
    value: bytes  # see `Replacements.pickled`
    start: Address  # it holds after this statement
    end: Address | None  # from this one on, it is the student's to change again


class Load(Message):
    """Asks the student's process to run a submission."""

    cells: list[PlannedCell]
    modules: dict[str, str]  # the source of each Python file, by its relative path
    stops: Stops  # of earlier tries
    stub_modules: dict[str, list[str]] = {}  # the files that students fill in, with their exercises
    drawing_cells: list[int] = []  # those whose figures are kept for `Draw`
    pins: list[Pin] = []
    helpers: dict[str, bytes] = {}  # stand-ins for functions and classes, by name


class Loaded(Message):
    """The submission has run, but for these statements."""

    problems: Annotated[list[Fault], Meta(max_length=MAX_PROBLEMS)]


class Run(Message):
    """Asks for calls to the student's functions."""

    calls: list[tuple[Step, ...]]
    helpers: dict[str, bytes] = {}  # stand-ins for functions, by name
    own_layout: bool = False  # they lay out their results as the student's functions do


class Ran(Message):
    """What came of each call."""

    outcomes: Annotated[list[Outcome], Meta(max_length=MAX_CALLS)]


class TryEdits(Message):
    """Asks for calls to edited copies of the student's functions, for a hint."""

    request: EditRequest
    helpers: dict[str, bytes] = {}  # as in `Run`


class Tried(Message):
    """What came of them."""

    trials: EditResults


class Draw(Message):
    """Asks for the figures that these cells drew."""

    cells: list[int]


class Drawn(Message):
    """The figures as PNG files, and why one is missing if it could not be rendered."""

    pictures: Annotated[
        list[Annotated[bytes, Meta(max_length=MAX_PICTURE_BYTES)]], Meta(max_length=MAX_PICTURES)
    ]
    fault: Fault | None = None


class CallBack(Message):
    """Asks the other side to call a function that it has offered under this key."""

    key: Text
    arguments: bytes


class CallBackReply(Message):
    """That function's value, or the text and type of its error."""

    value: bytes = b""
    error: Text | None = None
    ancestors: Names = ()  # as in `Fault`


class CheckQuota(Message):
    """Asks the grader to measure the scratch folder before the student's code goes on."""


class RanShort(Message):
    """In place of any reply: the machine ran short of something, as this text says."""

    text: Text


class StartSession(Message):
    """Asks for the working folder to be made writable, before a stock notebook's first cell."""

    seed: int  # of the random generators
    unguarded: list[str]  # the comparison functions that the source notebook replaces itself


class WriteFile(Message):
    """Asks for a piece of a file to be written in the working folder."""

    name: str
    content: bytes
    append: bool


class Done(Message):
    """The reply to a request that yields nothing."""


class RunCell(Message):
    """Asks for one cell of a stock notebook to be run, as a kernel would run it."""

    place: str
    source: str
    is_test: bool
    is_locked: bool  # the author wrote it


class CellRan(Message):
    """What the cell showed, and what else happened while it ran."""

    outputs: Annotated[list[Output], Meta(max_length=MAX_OUTPUTS)]
    fault: Fault | None = None
    restored: Names = ()  # comparison functions that had been replaced, and were put back first
    skipped: Names = ()  # shell commands that were not run


class ReadWrittenFiles(Message):
    """Asks for the files that the cells have written."""


class WrittenFiles(Message):
    """Those files, by their path from the working folder."""

    files: dict[Text, bytes]


class Observe(Message):
    """A request by which hints for test cells are recorded and replayed."""

    data: bytes


class Observed(Message):
    """The reply to `Observe`."""

    data: bytes


_Request = (
    Load | Run | Draw | StartSession | WriteFile | RunCell | ReadWrittenFiles | Observe | Done
)
_Reply = Loaded | Ran | Drawn | Done | CellRan | WrittenFiles | Observed | CheckQuota | RanShort
decode_request = msgspec.msgpack.Decoder(_Request | TryEdits | CallBack | CallBackReply).decode
decode_reply = msgspec.msgpack.Decoder(_Reply | Tried | CallBack | CallBackReply).decode
