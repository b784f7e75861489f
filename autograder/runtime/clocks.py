"""The clocks by which a student's code is timed: time on the processor, and time asleep.

Waiting for a turn on a busy processor counts on neither. Every kernel imports this with the
package, so it imports no library.
"""

import math
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

TICK_SECONDS = 0.05  # between two readings
_LONGEST_MODULE_SECONDS = 0.5


class Clocks(NamedTuple):
    """A number for each of the two clocks."""

    cpu: float
    asleep: float


class OwnClocks:
    """The two clocks of this process, from now on, as the grader would read them."""

    def __init__(self) -> None:
        self._cpu = 0.0
        self._began = self._last_wall = time.monotonic()
        self._last_cpu = time.process_time()
        self._queued_before = _seconds_queued()

    def read(self) -> Clocks:
        cpu, wall = time.process_time(), time.monotonic()
        # A library's idle threads spin on other cores. The grader gives it only one.
        self._cpu += min(cpu - self._last_cpu, wall - self._last_wall)
        self._last_cpu, self._last_wall = cpu, wall
        queued = _seconds_queued() - self._queued_before
        return Clocks(self._cpu, wall - self._began - self._cpu - queued)


def _seconds_queued() -> float:
    """Return how long the main thread has waited for a busy processor. Only Linux tells."""
    with suppress(OSError), open("/proc/self/schedstat", "rb") as file:
        return int(file.read().split()[1]) / 1e9
    return 0.0


class ImportClock:
    """An import finder that finds nothing, and adds up the CPU time spent on importing.

    A finder is not told when an import ends. But a library loads module after module, so the time
    between two searches that follow closely is taken for importing.
    """

    def __init__(self, on_change: Callable[[float], None] = lambda total: None) -> None:
        self.total = 0.0
        self._on_change = on_change
        self._last_search = -math.inf

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        now = time.process_time()
        gap, self._last_search = now - self._last_search, now
        if gap < _LONGEST_MODULE_SECONDS:
            self.total += gap
            self._on_change(self.total)


@cache
def own_import_clock() -> ImportClock:
    """Return the import clock of this process, which starts at the first call."""
    sys.meta_path.insert(0, clock := ImportClock())
    return clock
