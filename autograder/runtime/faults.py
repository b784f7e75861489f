"""Exceptions in a student's code, as plain data that can leave its process.

`fault_of` describes an exception as a `Fault`, with only the student's own lines of the traceback.
Of its type, only the names of the class and its bases travel. On the other side `class_like` looks
for classes of those names among the ones already loaded, and imports nothing. So `except` and
`pytest.raises` work across processes.
"""

import errno
import linecache
import os
import socket
import traceback
from collections import Counter, deque
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import numpy as np

from autograder.runtime.outcomes import MAX_FRAMES, MAX_NAMES, Fault, FaultKind
from autograder.source.compiled import globals_read, unread_parameters
from autograder.source.places import MAX_TEXT, Frame, place_of

# A class that a lesson asks for is defined in the notebook on one side and in solution.py on the
# other. It has one name on both.
_ANSWER_MODULES = ("__main__", "solution")
# The grader's own flow depends on these, so a student's code must not be able to raise them.
_RESERVED_PACKAGES = ("autograder", "hypothesis", "pytest", "_pytest")

MAX_CAUSES = 10
_DATA = (np.ndarray, list, int, float)
_MAX_TRACEBACK = 100  # or describing a deep recursion would use up the time limit


def clip(text: str) -> str:
    """Cut a text to the length that a message may carry, and make it valid UTF-8."""
    return text[:MAX_TEXT].encode(errors="replace").decode()


def fault_of(error: BaseException, namespace: dict[str, Any], function: Any = None) -> Fault:
    """Describe an exception that came from calling `function`, which lives in `namespace`.

    Only the student's own lines are kept: the grader's would be noise, or secret.
    """
    frames: list[Frame] = []
    notebook_data: dict[str, None] = {}
    last = deque(traceback.walk_tb(error.__traceback__), _MAX_TRACEBACK)
    own = [(frame, line) for frame, line in last if _is_students(frame, namespace)]
    if isinstance(error, RecursionError):  # the line at which the stack ran out is chance
        counts = Counter((frame.f_code, line) for frame, line in own)
        own = [(frame, line) for frame, line in own if counts[frame.f_code, line] > 2] or own
    for frame, line in own:
        entry = frame_at(frame.f_code, line or 0)
        if entry not in frames[-2:]:  # a recursion repeats its lines
            frames.append(entry)
            notebook_data |= dict.fromkeys(_data_read_by(frame.f_code, namespace))
    return Fault(
        kind=FaultKind.MEMORY if isinstance(error, MemoryError) else FaultKind.RAISED,
        type_name=clip(type(error).__name__),
        text=text_of(error),
        frames=tuple(frames[-MAX_FRAMES:]),
        unread=tuple(map(clip, unread_parameters(function)))[:MAX_NAMES],
        notebook_data=tuple(notebook_data)[:MAX_NAMES],
        ancestors=ancestors_of(error),
        refused=is_refusal(error),
    )


def text_of(error: BaseException) -> str:
    """Return an exception's message, or nothing if even that fails."""
    try:
        return clip(str(error))
    except Exception:
        return ""


def _is_students(frame: FrameType, namespace: dict[str, Any]) -> bool:
    """Tell whether a frame runs the notebook's code, or that of a module beside it."""
    beside = os.path.dirname(frame.f_code.co_filename) == os.path.abspath("")
    return frame.f_globals is namespace or beside


def frame_at(code: CodeType, line: int) -> Frame:
    """Describe one line of some code."""
    source = linecache.getline(code.co_filename, line).strip()
    return Frame(_place(code.co_filename), line, clip(code.co_name), clip(source))


def _place(filename: str) -> str:
    """Name a file as the student knows it: a cell, or a module."""
    if filename.startswith("<"):
        return clip(place_of(filename))
    return "your cell" if "ipykernel" in filename else clip(os.path.basename(filename))


def _data_read_by(code: CodeType, namespace: dict[str, Any]) -> list[str]:
    """Return the notebook's arrays and numbers that some code reads.

    A function that reads the notebook's X, and not its own, often fails before it gives a number
    that the diagnosis could look at.
    """
    return [clip(name) for name in globals_read(code) if isinstance(namespace.get(name), _DATA)]


def is_refusal(error: BaseException) -> bool:
    """Tell whether the system refused a file, a process or the network on the way to this error."""
    return any(
        (isinstance(cause, PermissionError) and cause.errno in (errno.EPERM, errno.EACCES))
        or isinstance(cause, socket.gaierror)  # without a network, no host name is found
        for cause in causes_of(error)
    )


def causes_of(error: BaseException) -> Iterator[BaseException]:
    """Yield an error and those that led to it: libraries wrap the system's errors in their own."""
    cause: BaseException | None = error
    for _ in range(MAX_CAUSES):
        if cause is None:
            break
        yield cause
        cause = cause.__cause__ or cause.__context__


# An exception's type, by name


def ancestors_of(error: BaseException) -> tuple[str, ...]:
    """Name the class of an exception and its bases, the most specific first."""
    classes = [each for each in type(error).__mro__ if issubclass(each, BaseException)]
    return tuple(map(class_name, classes))[:MAX_NAMES]


def class_name(kind: type) -> str:
    """Name a class so that it has the same name in both processes."""
    module = "" if kind.__module__ in _ANSWER_MODULES else kind.__module__
    return clip(f"{module}.{kind.__qualname__}")


def _subclasses(kind: type) -> Iterator[type]:
    children: list[type] = type.__subclasses__(kind)
    for each in children:
        yield each
        yield from _subclasses(each)


def class_like(ancestors: tuple[str, ...], base: type[Exception]) -> type[Exception]:
    """Make a subclass of `base` that also derives from each loaded class of these names."""
    found = [
        each
        for each in dict.fromkeys(_subclasses(BaseException))
        if class_name(each) in ancestors
        and str(each.__module__).partition(".")[0] not in _RESERVED_PACKAGES
    ]
    made = base
    for each in sorted(found, key=lambda each: ancestors.index(class_name(each))):
        if not issubclass(made, each):
            made = _combined(made, each)
    return made


def _combined(made: type[Exception], other: type) -> type[Exception]:
    """Derive from both, or return `made` if Python cannot. The new class takes only a message."""

    def new(cls: type[Exception], text: str) -> Any:
        native: Any = cls  # the built-in class whose memory layout the new one has
        while native.__module__ != "builtins":
            native = native.__base__
        return native.__new__(cls)

    members = {
        "__module__": __name__,
        "__new__": new,
        "__init__": BaseException.__init__,
        "__str__": BaseException.__str__,
        "__repr__": BaseException.__repr__,
    }
    for bases in ((made, other), (other, made)):
        try:
            combined = type(other.__name__, bases, members)
            combined("")
        except Exception:  # a clash of layouts, or whatever the class's own hooks raise
            continue
        return combined
    return made
