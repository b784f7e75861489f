"""Reads the clocks of a student's process, in a way that does not depend on the machine's load."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

import psutil

from autograder.runtime.budget import Overrun, TimeBudget
from autograder.runtime.clocks import TICK_SECONDS, Clocks
from autograder.runtime.outcomes import FaultKind, Shortage
from autograder.runtime.shortage import MAX_THREADS
from autograder.settings.course import Limits


class Stopwatch(TimeBudget):
    """The clocks of one request. They are first read at the first tick, so quick ones are free."""

    def __init__(self, limits: Limits, allowance: Clocks) -> None:
        super().__init__(Clocks(limits.cpu_seconds, limits.wall_seconds), allowance)
        self._next_tick = time.monotonic() + TICK_SECONDS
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
        worked = cpu - self.now.cpu >= TICK_SECONDS / 2
        self.now = self.now._replace(cpu=cpu)
        states = set() if worked else _thread_states(process)
        if psutil.STATUS_DISK_SLEEP in states:  # as when the machine swaps
            self._stalled += TICK_SECONDS
            if self._stalled > self.limits.asleep * self.allowance.asleep:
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
            self._excused = min(excused, self.limits.cpu * self.allowance.cpu)

    def count_sleep(self) -> None:
        self.now = self.now._replace(asleep=self.now.asleep + TICK_SECONDS)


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
