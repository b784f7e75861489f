"""Links: how a later step names an earlier step's result, or a part of it.

A link is a path and not an address, so the same call can be put to the student's code, to the
solution and to a named mistake, and each finds its own object there.
"""

import inspect
from collections.abc import Sized
from enum import StrEnum
from typing import Any, NamedTuple

from autograder.values import wire
from autograder.values.handles import Handle

Path = tuple[Any, ...]  # indexes and keys, from the outside in

# Two parts that no path leads to: what the step drew, whatever it returned.
AXES = b"axes"
FIGURE = b"figure"
_PREFIX = "@"
CLASS_NAMES = "<classes>"  # read as an attribute, it names an object's class and its bases


class Sort(StrEnum):
    """What a check can do with an object that stayed behind. A new handle's key starts so."""

    ROUTINE = "routine"  # call it
    COLLECTION = "collection"  # also take its length, index it and loop over it
    OBJECT = "object"


def sort_of(value: Any) -> Sort:
    if inspect.isroutine(value):
        return Sort.ROUTINE
    return Sort.COLLECTION if isinstance(value, Sized) else Sort.OBJECT


class Link(NamedTuple):
    """The result of the step with this serial, or the part of it at an encoded path."""

    serial: int
    part: bytes = b""

    @classmethod
    def to(cls, serial: int, path: Path) -> "Link":
        return cls(serial, wire.encode(path) if path else b"")

    @classmethod
    def carried_by(cls, handle: Handle) -> "Link | None":
        """Return the link in a handle that was passed as an argument, if it holds one."""
        if not handle.key.startswith(_PREFIX):
            return None
        serial, _, part = handle.key.removeprefix(_PREFIX).partition(":")
        return cls(int(serial), bytes.fromhex(part))

    @property
    def is_drawing(self) -> bool:
        return self.part in (AXES, FIGURE)

    @property
    def path(self) -> Path:
        return wire.decode(self.part) if self.part and not self.is_drawing else ()

    def handle(self, type_name: str = "object", *, can_call: bool = False) -> Handle:
        """Make the handle as which this link travels."""
        return Handle(type_name, can_call, f"{_PREFIX}{self.serial}:{self.part.hex()}")


def follow(value: Any, path: Path) -> Any:
    """Return the part of a value that a path leads to."""
    for key in path:
        value = value[key]
    return value
