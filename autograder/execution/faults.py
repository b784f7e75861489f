"""An exception in student code, as plain data."""

import dis
import inspect
import linecache
import os
import traceback
from collections import deque
from types import CodeType
from typing import Any

import numpy as np

from autograder.course.frames import MAX_TEXT, Frame
from autograder.execution.outcomes import MAX_FRAMES, MAX_NAMES, Fault, FaultKind

_DATA = (np.ndarray, list, int, float)
_MAX_TRACEBACK = 100  # or describing a deep recursion would use up the time limit


def clip(text: str) -> str:
    return text[:MAX_TEXT].encode(errors="replace").decode()


def fault_of(error: BaseException, namespace: dict[str, Any], function: Any = None) -> Fault:
    """Only the student's own lines are kept: the grader's would be noise, or secret."""
    frames: list[Frame] = []
    codes: dict[CodeType, None] = {}
    for frame, line in deque(traceback.walk_tb(error.__traceback__), _MAX_TRACEBACK):
        filename = frame.f_code.co_filename
        if frame.f_globals is namespace or os.path.dirname(filename) == os.path.abspath(""):
            code = linecache.getline(filename, line or 0).strip()
            entry = Frame(_place(filename), line or 0, clip(frame.f_code.co_name), clip(code))
            if entry not in frames[-2:]:
                frames.append(entry)
                codes[frame.f_code] = None
    kind: FaultKind = "memory" if isinstance(error, MemoryError) else "raised"
    unread = _unread_parameters(function)[:MAX_NAMES]
    data = tuple(dict.fromkeys(each for code in codes for each in _data_read_by(code, namespace)))
    name = clip(type(error).__name__)
    return Fault(kind, name, _text(error), tuple(frames[-MAX_FRAMES:]), unread, data[:MAX_NAMES])


def _text(error: BaseException) -> str:
    try:
        return clip(str(error))
    except Exception:
        return ""


def _place(filename: str) -> str:
    if filename.startswith("<"):
        return clip(filename.strip("<>"))
    return "your cell" if "ipykernel" in filename else clip(os.path.basename(filename))


def _unread_parameters(function: Any) -> tuple[str, ...]:
    if not inspect.isfunction(function):
        return ()
    code = function.__code__
    read: set[str] = set(code.co_cellvars)
    for each in dis.get_instructions(code):
        if "LOAD_FAST" in each.opname:
            read.update(each.argval if isinstance(each.argval, tuple) else [each.argval])
    return tuple(clip(name) for name in code.co_varnames[: code.co_argcount] if name not in read)


def _data_read_by(code: CodeType, namespace: dict[str, Any]) -> list[str]:
    """A function that reads the notebook's X, not its own, fails before it yields any number."""
    names = (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    return [clip(name) for name in names if isinstance(namespace.get(name), _DATA)]
