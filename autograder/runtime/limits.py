"""Time limits, on a student's code and on the author's.

A student's code is watched from outside: by the worker in grading, and by a timer in `check()`. The
watcher reads its clocks, and a `TimeBudget` decides when a statement, a call or a whole request has
had its time.

The author's code runs in the grader's own process, where `cpu_limit` interrupts it with a signal.
It needs a limit too, since a student's values reach the solution, and the diagnosis runs altered
copies of it. Either can make a loop endless.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NamedTuple

from autograder.runtime.clocks import Clocks
from autograder.runtime.outcomes import Aborted, FaultKind

_HAS_TIMERS = hasattr(signal, "setitimer")  # Windows has none, and check() runs there too
if _HAS_TIMERS:
    import resource

# How many times each limit may be used.
ONE_ITEM = Clocks(1, 1)  # a statement, or a call
WHOLE_BATCH = Clocks(4, 1)  # or many short calls would pass on a fast machine, and not a slow one
WHOLE_NOTEBOOK = Clocks(10, 10)

GRACE_SECONDS = 10  # past the limit, until the process is ended
_REPEAT_SECONDS = 0.01  # the code may catch the first interruption with a bare `except`


# A student's code


class Position(NamedTuple):
    """What the student's code is working on."""

    cell: int
    item: int  # the statement in that cell, or the call in a request
    importing: bool


class Overrun(Aborted):
    """The student's code went past a limit."""

    def __init__(self, kind: FaultKind, limit: str = "", culprit: Position | None = None) -> None:
        self.kind = kind
        self.limit = limit  # as `Fault.text` gives it
        self.culprit = culprit  # the statement or call, where one alone is to blame


class TimeBudget:
    """The time that one request may use, in all and for each of its items."""

    def __init__(self, limits: Clocks, allowance: Clocks) -> None:
        self.limits = limits
        self.allowance = allowance
        self.now = Clocks(0, 0)  # the latest reading, which the watcher sets
        self._request_began = self._item_began = self.now
        self._imports_before_item = 0.0
        self._position: Position | None = None

    def spent(self) -> Clocks:
        """Return what the request has used, from the first `enforce` to the latest reading."""
        began = self._request_began
        return Clocks(self.now.cpu - began.cpu, self.now.asleep - began.asleep)

    def enforce(self, position: Position, import_seconds: float) -> None:
        """Raise `Overrun` if the current item, or the whole request, is past its limit.

        A large library takes long to import, through no fault of the code that needs it. So an
        import counts only towards the request, wherever it stands.
        """
        if self._position is None:
            self._request_began = self.now
        if position != self._position:
            self._position, self._item_began = position, self.now
            self._imports_before_item = import_seconds
        if not position.importing:
            began, importing = self._item_began, import_seconds - self._imports_before_item
            self._enforce(Clocks(began.cpu + importing, began.asleep), ONE_ITEM)
        self._enforce(self._request_began, self.allowance)

    def _enforce(self, since: Clocks, allowance: Clocks) -> None:
        for clock, kind in enumerate((FaultKind.CPU, FaultKind.ASLEEP)):
            used = self.now[clock] - since[clock]
            limit = allowance[clock] * self.limits[clock]
            if used <= limit:
                continue
            used_by_this_item = self.now[clock] - self._item_began[clock]
            if used_by_this_item > used / 2:
                raise Overrun(kind, f"{limit:g}", self._position)
            raise Overrun(FaultKind.SLOW if kind == FaultKind.CPU else kind, f"{limit:g}")


# The author's code


class OutOfTime(Aborted):
    """The code inside `cpu_limit` used up its time."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in the block once it has used this much CPU time.

    Python cannot interrupt a loop inside C code, such as `sum(range(20**20))`. The kernel then ends
    the process with SIGXCPU, and the pool goes on with a new worker.

    Of nested limits the tighter holds. Signals reach only the main thread on Unix, which is where
    workers judge. Anywhere else the block runs without a limit.
    """
    if not _receives_signals():
        yield
        return
    seconds = min(seconds, signal.getitimer(signal.ITIMER_PROF)[0] or seconds)
    outer_limit, ceiling = resource.getrlimit(resource.RLIMIT_CPU)
    last_resort = int(time.process_time() + seconds + GRACE_SECONDS) + 1
    if ceiling == resource.RLIM_INFINITY or last_resort < ceiling:
        resource.setrlimit(resource.RLIMIT_CPU, (last_resort, ceiling))
    try:
        with interrupt_after(seconds):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_CPU, (outer_limit, ceiling))


@contextmanager
def interrupt_after(seconds: float) -> Iterator[None]:
    """The timer of `cpu_limit` alone, for use in a confined process.

    Such a process may not change its own limits, and its parent ends it if it stalls in C code.
    """
    if not _receives_signals():
        yield
        return
    if signal.getsignal(signal.SIGPROF) is not _interrupt:
        signal.signal(signal.SIGPROF, _interrupt)
    outer_timer = signal.setitimer(signal.ITIMER_PROF, seconds, _REPEAT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *outer_timer)


def _receives_signals() -> bool:
    return _HAS_TIMERS and threading.current_thread() is threading.main_thread()


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise OutOfTime
