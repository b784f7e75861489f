"""Times one request to a student's process, in a way that does not depend on the machine's load.

Two clocks are limited: time on the processor, and time asleep. Waiting for a turn on a busy
processor counts on neither.
"""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NamedTuple

import psutil

from autograder.course.settings import Limits
from autograder.execution.outcomes import FaultKind
from autograder.execution.shortage import MAX_THREADS
from autograder.execution.stops import Hangup, Shortage
from autograder.sandbox.progress import Position

TICK_SECONDS = 0.05


class Clocks(NamedTuple):
    """A number for each of the two clocks."""

    cpu: float
    asleep: float


_START = Clocks(0, 0)
# How many times each limit may be used.
ONE_ITEM = Clocks(1, 1)  # a statement, or a call
WHOLE_BATCH = Clocks(4, 1)  # or many short calls would pass on a fast machine, and not a slow one
WHOLE_NOTEBOOK = Clocks(10, 10)


class Overrun(Hangup):
    """The student's process went past a limit."""

    def __init__(self, kind: FaultKind, limit: str = "", culprit: Position | None = None) -> None:
        self.kind = kind
        self.limit = limit  # as `Fault.text` gives it
        self.culprit = culprit  # the statement or call, where one alone is to blame


class Stopwatch:
    """The clocks of one request. They are first read at the first tick, so quick ones are free."""

    def __init__(self, limits: Limits, allowance: Clocks) -> None:
        self._limits = Clocks(limits.cpu_seconds, limits.wall_seconds)
        self._allowance = allowance
        self._next_tick = time.monotonic() + TICK_SECONDS
        self._now = self._request_began = self._item_began = _START
        self._imports_before_item = 0.0
        self._position: Position | None = None
        self._excused = 0.0  # processor time of ours that is no part of the request
        self._stalled = 0.0  # time for which the kernel held the process up

    def seconds_to_tick(self) -> float:
        return self._next_tick - time.monotonic()

    def advance(self, process: psutil.Process) -> bool:
        """Read the processor's clock. Returns whether the process seems to be asleep."""
        self._next_tick = time.monotonic() + TICK_SECONDS
        with process.oneshot():
            used = process.cpu_times()
            if process.num_threads() > MAX_THREADS:
                raise Overrun(FaultKind.MEMORY)
        cpu = used.user + used.system + time.process_time()  # ours goes to its callbacks
        cpu -= self._excused
        worked = cpu - self._now.cpu >= TICK_SECONDS / 2
        self._now = self._now._replace(cpu=cpu)
        states = set() if worked else _thread_states(process)
        if psutil.STATUS_DISK_SLEEP in states:  # as when the machine swaps
            self._stalled += TICK_SECONDS
            if self._stalled > self._limits.asleep * self._allowance.asleep:
                raise Shortage.of("memory or disk speed", "the process kept waiting for the disk")
            return False
        return not worked and psutil.STATUS_RUNNING not in states

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Do not charge the request for what the worker does in the block, up to its allowance.

        Without that bound, code could keep the worker busy for ever.
        """
        began = time.process_time()
        try:
            yield
        finally:
            excused = self._excused + time.process_time() - began
            self._excused = min(excused, self._limits.cpu * self._allowance.cpu)

    def spent(self) -> Clocks:
        """Return what the request has used, from its first tick to its latest."""
        began = self._request_began
        return Clocks(self._now.cpu - began.cpu, self._now.asleep - began.asleep)

    def count_sleep(self) -> None:
        self._now = self._now._replace(asleep=self._now.asleep + TICK_SECONDS)

    def enforce(self, position: Position, import_seconds: float) -> None:
        """Raise `Overrun` if the current item, or the whole request, is past its limit.

        A large library takes long to import, through no fault of the code that needs it. So an
        import counts only towards the request, wherever it stands.
        """
        if self._position is None:
            self._request_began = self._now
        if position != self._position:
            self._position, self._item_began = position, self._now
            self._imports_before_item = import_seconds
        if not position.importing:
            began, importing = self._item_began, import_seconds - self._imports_before_item
            self._enforce(Clocks(began.cpu + importing, began.asleep), ONE_ITEM)
        self._enforce(self._request_began, self._allowance)

    def _enforce(self, since: Clocks, allowance: Clocks) -> None:
        for clock, kind in enumerate((FaultKind.CPU, FaultKind.ASLEEP)):
            used = self._now[clock] - since[clock]
            limit = allowance[clock] * self._limits[clock]
            if used <= limit:
                continue
            used_by_this_item = self._now[clock] - self._item_began[clock]
            if used_by_this_item > used / 2:
                raise Overrun(kind, f"{limit:g}", self._position)
            raise Overrun(FaultKind.SLOW if kind == FaultKind.CPU else kind, f"{limit:g}")


def _thread_states(process: psutil.Process) -> set[str]:
    """Say what the threads are doing, on Linux. macOS calls a sleeping one running, too."""
    states: set[str] = set()
    for thread in process.threads() if sys.platform == "linux" else ():
        with suppress(psutil.NoSuchProcess):
            states.add(psutil.Process(thread.id).status())
    return states


def limit_callbacks(seconds: float) -> None:
    """Make a callback that overruns raise `Overrun`. Call this from a worker's main thread."""

    def overrun(number: int, frame: FrameType | None) -> None:
        raise Overrun(FaultKind.CPU, f"{seconds:g}")

    signal.signal(signal.SIGVTALRM, overrun)
