"""Describes an exception in a student's code as plain data, a `Fault`."""

import linecache
import os
import traceback
from collections import deque
from types import CodeType, FrameType
from typing import Any

import numpy as np

from autograder.course.frames import MAX_TEXT, Frame, place_of
from autograder.execution.exceptions import ancestors_of
from autograder.execution.outcomes import MAX_FRAMES, MAX_NAMES, Fault, FaultKind
from autograder.execution.refusals import is_refusal
from autograder.source.compiled import globals_read, unread_parameters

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
    for frame, line in deque(traceback.walk_tb(error.__traceback__), _MAX_TRACEBACK):
        if not _is_students(frame, namespace):
            continue
        entry = _frame(frame.f_code, line or 0)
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


def _frame(code: CodeType, line: int) -> Frame:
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
