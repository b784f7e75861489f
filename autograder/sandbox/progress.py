"""A file that both sides share: how far the student's code has got, and its last traceback."""

import mmap
import os
import re
import struct
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

WHOLE_CELL = -1
_MARK = struct.Struct("<ii?")
_FRAME = re.compile(r'File "<([^">]+)>", line (\d{1,9}) in (\S+)')


class Position(NamedTuple):
    cell: int
    item: int  # the statement in that cell, or the call in a request
    importing: bool


def prepare(trace: int) -> None:
    os.write(trace, _MARK.pack(0, WHOLE_CELL, False))


def marker(trace: int) -> Callable[[int, int, bool], None]:
    return partial(_MARK.pack_into, mmap.mmap(trace, _MARK.size), 0)


def position(trace: int) -> Position:
    return Position(*_MARK.unpack(os.pread(trace, _MARK.size, 0).ljust(_MARK.size, b"\0")))


def last_frames(trace: int) -> list[tuple[str, int, str]]:
    """Place, line and function from faulthandler's dump, outermost first."""
    dump = os.pread(trace, 2**15, _MARK.size).decode(errors="replace")
    return [(place, int(line), name) for place, line, name in reversed(_FRAME.findall(dump))]
