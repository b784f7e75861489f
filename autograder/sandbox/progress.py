"""A file that both sides share: how far the student's code has got, and its last traceback.

The grader reads it while the code runs, and after it has hung or crashed. The student's process can
write anything into it, so it is used only to choose what to skip and what to say.
"""

import mmap
import os
import re
import struct
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from autograder.course.frames import place_of

_MARK = struct.Struct("<ii?")  # a Position, at the start of the file; the traceback follows it
_NOT_STARTED = -1
_MAX_TRACEBACK_BYTES = 2**15
_FRAME = re.compile(r'File "(<[^">]+>)", line (\d{1,9}) in (\S+)')


class Position(NamedTuple):
    """What the student's process is working on."""

    cell: int
    item: int  # the statement in that cell, or the call in a request
    importing: bool


def prepare(trace: int) -> None:
    """Write the first position into a new, empty file."""
    os.write(trace, _MARK.pack(0, _NOT_STARTED, False))


def marker(trace: int) -> Callable[[int, int, bool], None]:
    """A function that records a position. It writes to mapped memory, with no system call."""
    return partial(_MARK.pack_into, mmap.mmap(trace, _MARK.size), 0)


def position(trace: int) -> Position:
    """The position that was last recorded."""
    recorded = os.pread(trace, _MARK.size, 0)
    return Position(*_MARK.unpack(recorded.ljust(_MARK.size, b"\0")))


def last_frames(trace: int) -> list[tuple[str, int, str]]:
    """Place, line and function of each cell in faulthandler's traceback, outermost first."""
    dump = os.pread(trace, _MAX_TRACEBACK_BYTES, _MARK.size).decode(errors="replace")
    frames = reversed(_FRAME.findall(dump))
    return [(place_of(filename), int(line), name) for filename, line, name in frames]
