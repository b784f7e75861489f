"""Stops a student's code at the grader's time limits on their own machine, on any system."""

import _thread
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self, TypeVar

from autograder.runtime.clocks import TICK_SECONDS, Clocks, OwnClocks, own_import_clock
from autograder.runtime.faults import fault_of
from autograder.runtime.limits import Overrun, Position, TimeBudget
from autograder.runtime.outcomes import Fault

Value = TypeVar("Value")


class Timer:
    """Times the items of one request, inside a `with` block.

    A thread watches the clocks and interrupts as Ctrl-C does, since Windows has no timer signals.
    """

    def __init__(self, limits: Clocks, allowance: Clocks) -> None:
        self._budget = TimeBudget(limits, allowance)
        self._clocks = OwnClocks()
        self._lock = threading.Lock()
        self._position: Position | None = None  # while an item runs
        self._overrun: Overrun | None = None
        self._was_interrupted = False  # by a real Ctrl-C
        self._finished = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            self._usual_handler = signal.signal(signal.SIGINT, self._on_signal)
            self._watcher.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._watcher.ident:
            self._finished.set()
            self._watcher.join()
            signal.signal(signal.SIGINT, self._usual_handler)

    def run(self, position: Position, item: Callable[[], Value]) -> Value:
        """Run one item, or raise `Overrun`. Ctrl-C gets through, even if the item catches it."""
        self._read_clocks(position)
        try:
            self._position = position
            value = item()
        finally:
            self._position = None
        if self._was_interrupted:
            raise KeyboardInterrupt
        self._read_clocks(position)
        if self._overrun:  # it ended between two readings, or caught the interruption
            raise self._overrun
        return value

    def _read_clocks(self, position: Position | None = None) -> None:
        with self._lock:
            if (position := position or self._position) and not self._overrun:
                cpu, asleep = self._clocks.read()
                # The grader has loaded the libraries beforehand, so importing is free.
                self._budget.now = Clocks(cpu - own_import_clock().total, asleep)
                try:
                    self._budget.enforce(position, 0)
                except Overrun as overrun:
                    self._overrun = overrun

    def _watch(self) -> None:
        while not self._finished.wait(TICK_SECONDS):
            self._read_clocks()
            if self._overrun and self._position:
                _interrupt_main_thread()

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self._overrun:
            self._was_interrupted = True
            raise KeyboardInterrupt
        if self._position:
            raise self._overrun


def fault_for(overrun: Overrun, namespace: dict[str, Any]) -> Fault:
    """Describe an overrun, with the student's lines at which it was raised."""
    return Fault(overrun.kind, text=overrun.limit, frames=fault_of(overrun, namespace).frames)


def _interrupt_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # on Unix, only a real signal ends a sleep
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()
