"""Calls into a student's code, and what comes of them, as plain data.

A call is a series of `Step`s, and its `Outcome` is an encoded value or a `Fault`. All three cross
between processes, so every field that a student's process fills in has a limit on its size.
"""

from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from autograder.source.places import Frame, Text

MAX_CALLS = 10_000  # in one request
MAX_ARGUMENTS = 100
MAX_FRAMES = 6
MAX_NAMES = 20
MAX_PROBLEMS = 20
Names = Annotated[tuple[Text, ...], Meta(max_length=MAX_NAMES)]


class FaultKind(StrEnum):
    """The ways in which a call or a statement can fail. The values are stored in hints.dat."""

    MISSING = "missing"  # the name is not defined, or is no function
    SYNTAX = "syntax"
    RAISED = "raised"
    OVERSIZED = "oversized"  # the result is too large to send
    MEMORY = "memory"
    QUOTA = "quota"  # its files passed the quota of the scratch folder
    CPU = "cpu"  # one call or statement used up its time
    SLOW = "slow"  # many of them did so together
    ASLEEP = "asleep"
    SKIPPED = "skipped"  # it needs a statement that was left out; `type_name` is that one's kind
    CRASH = "crash"
    GARBLED = "garbled"  # the code wrote to the grader's connection


TIMEOUTS = (FaultKind.CPU, FaultKind.SLOW, FaultKind.ASLEEP)
# After one of these the student's process is gone.
FATAL = (FaultKind.MEMORY, FaultKind.QUOTA, *TIMEOUTS, FaultKind.CRASH, FaultKind.GARBLED)


class Fault(Struct, frozen=True, array_like=True):
    """Why a call gave no value, or a statement did not finish."""

    kind: FaultKind
    type_name: Text = ""
    text: Text = ""
    frames: Annotated[tuple[Frame, ...], Meta(max_length=MAX_FRAMES)] = ()
    unread: Names = ()  # parameters that the function never reads
    notebook_data: Names = ()  # variables of the notebook that it does read
    ancestors: Names = ()  # the exception's class and its bases, as "module.Class"
    refused: bool = False  # the sandbox refused something on the way to it

    @property
    def where(self) -> str:
        """The student's line at which it happened, as a phrase that starts with a space."""
        return f" at {self.frames[-1].mention}" if self.frames else ""


class Step(Struct, frozen=True, array_like=True, cache_hash=True, gc=False):
    """One thing that a check does: call a function or method, or read a variable or attribute.

    `case` and `serial` make each step unique, so that a repeated call is a new call. They also
    let a later step name this one's result, as its target or as an argument.
    """

    name: str  # "" calls the target itself
    arguments: tuple[bytes, ...] | None  # None reads the name, and calls nothing
    keywords: tuple[str, ...] = ()  # the names of the last arguments
    target: int | None = None  # the serial of the step whose result owns `name`
    part: bytes = b""  # where in that result the owner is: see `Link`
    case: int = 0  # identifies the check and its example
    serial: int = 0  # counts the steps of that case
    raised: bool = False  # in a history: it raised an exception, and the check went on


class Outcome(Struct, frozen=True, array_like=True, gc=False):
    """What the last step of a call gave: an encoded value, or a fault."""

    value: bytes = b""
    fault: Fault | None = None
    changed: Annotated[tuple[int, ...], Meta(max_length=MAX_ARGUMENTS)] = ()  # argument positions
    printed: bool = False
    drew: bool = False  # it opened or returned a Matplotlib figure
    # The arguments that are random generators, encoded as the call left them.
    generators: Annotated[tuple[bytes, ...], Meta(max_length=MAX_ARGUMENTS)] = ()


encode_message = msgspec.msgpack.Encoder().encode


# These derive from BaseException, so that no `except Exception` in a check or an answer hides them.


class Stopped(BaseException):
    """The code had to be stopped, or died, during the call with this index."""

    def __init__(self, fault: Fault, index: int = 0) -> None:
        self.fault = fault
        self.index = index


class Aborted(BaseException):
    """A request was cut off before its reply. Each subclass is one cause."""


class Shortage(Aborted):
    """The machine could not give the code what it is allowed, so the run says nothing about it."""

    @classmethod
    def of(cls, resource: str, evidence: str) -> "Shortage":
        return cls(f"The machine ran short of {resource} ({evidence.rstrip(': ')}).")
