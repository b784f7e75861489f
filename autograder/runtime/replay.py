"""Records and replays the calls behind hints for test cells. This runs in the notebook's process.

In a run of the source notebook, it records the calls that each test cell makes. In a student's run
it only keeps their functions and variables, and touches those once all scores are taken.
"""

import functools
import inspect
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from autograder.runtime.edits import Editor, EditRequest, EditResults
from autograder.runtime.invoke import Functions
from autograder.runtime.limits import OutOfTime, interrupt_after
from autograder.runtime.outcomes import Fault, FaultKind, Outcome, Step
from autograder.values import wire
from autograder.values.compare import comparable

MAX_CALLS_RECORDED = 20  # of one function, by one test cell
MAX_VALUE_BYTES = 500_000  # of one call's arguments, one result or one variable
MAX_REPLY_BYTES = 8_000_000
SLOWEST_CALL_RECORDED = 0.1  # seconds of CPU time
SECONDS_TO_REPLAY = 0.5  # of CPU time, for one call
SECONDS_FOR_A_REQUEST = 1.0  # once its calls have used this much, the rest are not made
_MAX_COPIED_PARTS = 100  # of a longer container, the parts themselves are not copied


class _Request(Struct, tag=True, array_like=True):
    """What the grader asks of a `ReplayServer`."""


class KeepValues(_Request):
    """Keep what these names stand for now, just before a test cell, under its name."""

    cell: str
    names: list[str]


class StartRecording(_Request):
    """Record the values of these variables, and from now on the calls to these functions."""

    names: list[str]


class StopRecording(_Request):
    """Stop recording, and reply with the `RecordedCalls`."""


class Replay(_Request):
    """Make these calls on what was kept for a test cell, and reply with their outcomes."""

    cell: str
    steps: list[Step]


class ReplayEdited(_Request):
    """The same with edits to the student's code. Replies with `EditResults`, or None if slow."""

    cell: str
    request: EditRequest


class RecordedCalls(Struct):
    """What one test cell used. A variable counts as a step without arguments."""

    outcomes: list[tuple[Step, Outcome]]
    parameters: dict[str, list[str]]  # the names of each function's parameters


Request = KeepValues | StartRecording | StopRecording | Replay | ReplayEdited
Ask = Callable[[bytes], bytes]  # reaches `ReplayServer.serve` from the grader; may raise Stopped
_decode_request = msgspec.msgpack.Decoder(Request).decode


class ReplayServer:
    """Answers the grader's requests about one notebook's namespace."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._kept: dict[str, dict[str, Any]] = {}
        self._editor = Editor(namespace)
        self._wrappers: dict[str, Any] = {}
        self._recorded = RecordedCalls([], {})
        self._thread = threading.local()

    def serve(self, data: bytes) -> bytes:
        """Reply to one encoded request."""
        reply: RecordedCalls | list[Outcome] | EditResults | None = None
        match _decode_request(data):
            case KeepValues(cell, names):
                present = filter(self._namespace.__contains__, names)
                self._kept[cell] = {name: _snapshot(self._namespace[name]) for name in present}
            case StartRecording(names):
                self._start_recording(names)
            case StopRecording():
                reply = self._stop_recording()
            case Replay(cell, steps):
                reply = self._replay(self._kept.get(cell, {}), steps)
            case ReplayEdited(cell, request):
                self._namespace.update(self._kept.get(cell, {}))
                with suppress(OutOfTime), interrupt_after(SECONDS_FOR_A_REQUEST):
                    reply = self._editor.serve(request, _no_callable, lambda function: "")
        return msgspec.msgpack.encode(reply)

    def _start_recording(self, names: list[str]) -> None:
        self._recorded = RecordedCalls([], {})
        for name in filter(self._namespace.__contains__, names):
            value = self._namespace[name]
            if callable(value) and not isinstance(value, type):
                with suppress(TypeError, ValueError):  # it has no signature
                    self._recorded.parameters[name] = list(inspect.signature(value).parameters)
                self._namespace[name] = self._wrappers[name] = self._recording(name, value)
            elif encoded := _plain(value):
                self._recorded.outcomes.append((Step(name, None), Outcome(encoded)))

    def _stop_recording(self) -> RecordedCalls:
        for name, wrapper in self._wrappers.items():
            original = wrapper.__wrapped__
            if self._namespace.get(name) is wrapper:
                self._namespace[name] = original
        self._wrappers.clear()
        return self._recorded

    def _recording(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a function, to record the calls that come from the test cell itself."""
        recorded = self._recorded.outcomes
        calls_left = MAX_CALLS_RECORDED

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            nonlocal calls_left
            if calls_left <= 0 or getattr(self._thread, "is_in_a_call", False):
                return function(*args, **kwargs)
            calls_left -= 1
            arguments = tuple(_plain(each) for each in (*args, *kwargs.values()))
            outcome = None
            self._thread.is_in_a_call = True
            started = time.thread_time()
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                outcome = Outcome(fault=Fault(FaultKind.RAISED, type(error).__name__))
                raise
            else:
                is_quick = time.thread_time() - started <= SLOWEST_CALL_RECORDED
                if is_quick and (encoded := _plain(result)):
                    outcome = Outcome(encoded)
                return result
            finally:
                self._thread.is_in_a_call = False
                if outcome and all(arguments) and sum(map(len, arguments)) <= MAX_VALUE_BYTES:
                    recorded.append((Step(name, arguments, tuple(kwargs)), outcome))

        return wrapper

    def _replay(self, kept: dict[str, Any], steps: list[Step]) -> list[Outcome]:
        for step in steps:
            self._namespace.pop(step.name, None)  # it may have been defined only after that cell
        self._namespace.update(kept)
        functions = Functions(self._namespace)
        overrun = Outcome(fault=Fault(FaultKind.CPU, text=f"{SECONDS_TO_REPLAY:g}"))
        outcomes = []
        room = MAX_REPLY_BYTES
        deadline = time.process_time() + SECONDS_FOR_A_REQUEST
        quiet = warnings.catch_warnings(action="ignore")
        with redirect_stdout(functions.output), np.errstate(all="ignore"), quiet:
            for step in steps:
                outcome = _perform(functions, step) if time.process_time() < deadline else None
                if outcome and len(outcome.value) > min(room, 2 * MAX_VALUE_BYTES):
                    outcome = Outcome(fault=Fault(FaultKind.OVERSIZED, text="it is far too large"))
                outcomes.append(outcome or overrun)
                room -= len(outcomes[-1].value)
        self._namespace.update(kept)
        return outcomes


def _no_callable(key: str) -> wire.AnyCallable:
    raise wire.WireError("a call that is replayed has no callable argument")


def _perform(functions: Functions, step: Step) -> Outcome | None:
    """Make one call. None if it takes too long."""
    try:
        with interrupt_after(SECONDS_TO_REPLAY):
            return functions.perform((step,), _no_callable, lambda function: "")
    except OutOfTime:
        return None


def _snapshot(value: Any, depth: int = 3) -> Any:
    """A copy that later cells cannot change, where making one runs none of the student's code."""
    kind = type(value)
    tables = [getattr(sys.modules.get("pandas"), name, None) for name in ("Series", "DataFrame")]
    if any(kind is each for each in (np.ndarray, *tables)):
        return value.copy() if value.size <= MAX_VALUE_BYTES else value
    if not (depth and any(kind is each for each in (list, tuple, dict, set))):
        return value
    if len(value) > MAX_VALUE_BYTES // 8:
        return value
    depth = depth - 1 if len(value) <= _MAX_COPIED_PARTS else 0
    if kind is list or kind is tuple:
        return kind(_snapshot(each, depth) for each in value) if depth else kind(value)
    copied = value.copy()
    if kind is dict and all(type(key) is str or type(key) is int for key in value):
        copied.update((key, _snapshot(each, depth)) for key, each in value.items())
    return copied


def _plain(value: Any) -> bytes:
    """A value's bytes, or none if it is large, cannot be compared, or would be used up."""
    if isinstance(value, Iterator | np.random.Generator):
        return b""
    try:
        encoded = wire.encode(value)
    except wire.WireError:
        return b""
    return encoded if len(encoded) <= MAX_VALUE_BYTES and comparable(value) else b""
