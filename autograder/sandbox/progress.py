"""A file that both sides share: how far the student's code has got, and its last traceback.

The grader reads it while the code runs, and after it has hung or crashed. The student's process can
write anything into it, so it is used only to choose what to skip, what to say, and which of two
time limits applies.
"""

import math
import mmap
import os
import re
import struct
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from io import FileIO
from typing import IO

from autograder.runtime.clocks import ImportClock
from autograder.runtime.limits import Position
from autograder.source.places import place_of

# The file holds a Position, then the seconds spent on importing, and then the traceback.
_MARK = struct.Struct("<ii?")
_SECONDS = struct.Struct("<d")
_HEADER_BYTES = _MARK.size + _SECONDS.size
_NOT_STARTED = -1
_MAX_TRACEBACK_BYTES = 2**15
_FRAME = re.compile(r'File "(<[^">]+>)", line (\d{1,9}) in (\S+)')


def new_file() -> IO[bytes]:
    """Make the file, with the first position in it. The caller closes it."""
    if hasattr(os, "memfd_create"):  # in memory, which is quicker
        file: IO[bytes] = FileIO(os.memfd_create("trace"), "r+")
    else:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    file.write(_MARK.pack(0, _NOT_STARTED, False) + _SECONDS.pack(0))
    return file


def marker(trace: int) -> Callable[[int, int, bool], None]:
    """A function that records a position. It writes to mapped memory, with no system call."""
    return partial(_MARK.pack_into, mmap.mmap(trace, _MARK.size), 0)


def position(trace: int) -> Position:
    """The position that was last recorded."""
    recorded = os.pread(trace, _MARK.size, 0)
    return Position(*_MARK.unpack(recorded.ljust(_MARK.size, b"\0")))


def time_imports(trace: int) -> None:
    """Record from now on how long this process spends on importing."""
    record = partial(_SECONDS.pack_into, mmap.mmap(trace, _HEADER_BYTES), _MARK.size)
    sys.meta_path.insert(0, ImportClock(record))


def import_seconds(trace: int) -> float:
    """The time spent on importing that was last recorded."""
    recorded = os.pread(trace, _SECONDS.size, _MARK.size)
    seconds: float = _SECONDS.unpack(recorded.ljust(_SECONDS.size, b"\0"))[0]
    return seconds if math.isfinite(seconds) else 0.0


def last_frames(trace: int) -> list[tuple[str, int, str]]:
    """Place, line and function of each cell in faulthandler's traceback, outermost first."""
    dump = os.pread(trace, _MAX_TRACEBACK_BYTES, _HEADER_BYTES).decode(errors="replace")
    frames = reversed(_FRAME.findall(dump))
    return [(place_of(filename), int(line), name) for filename, line, name in frames]
