"""What a command costs, with every process that it starts."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import psutil

SAMPLE_SECONDS = 0.25


@dataclass(frozen=True)
class Cost:
    """What grading some submissions took, in seconds and megabytes."""

    submissions: int
    wall: float
    cpu: float
    peak_mb: float

    @property
    def each(self) -> float:
        return self.wall / self.submissions

    def beyond(self, smaller: "Cost") -> "Cost":
        """What the further submissions cost, which leaves out start-up."""
        count = self.submissions - smaller.submissions
        return Cost(count, self.wall - smaller.wall, self.cpu - smaller.cpu, self.peak_mb)


def after_the_first(cost: Cost, folder: Path, *patterns: str) -> Cost:
    """Find what the submissions after the first cost, from when each step wrote its files.

    That leaves out start-up, which varies by seconds and so cannot be taken from another run.
    """
    wall = 0.0
    for pattern in patterns:
        times = [path.stat().st_mtime for path in folder.glob(pattern)]
        assert len(times) == cost.submissions, pattern
        wall += max(times) - min(times)
    return Cost(cost.submissions - 1, wall, cost.cpu * wall / cost.wall, cost.peak_mb)


def mean_of(costs: list[Cost]) -> Cost:
    """Average several runs of one size. The memory is the highest of any."""
    wall, cpu = fmean(each.wall for each in costs), fmean(each.cpu for each in costs)
    return Cost(costs[0].submissions, wall, cpu, max(each.peak_mb for each in costs))


def measure(command: str, folder: Path, submissions: int) -> Cost:
    """Run a shell command, and find its cost.

    CPU time is all that our cores spent, less our own, because a killed worker reports none.
    """
    peak, done = 0.0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(SAMPLE_SECONDS):
            with suppress(psutil.NoSuchProcess):
                children = psutil.Process().children(recursive=True)
                peak = max(peak, resident_mb(children))

    threading.Thread(target=watch, daemon=True).start()
    started, busy = time.perf_counter(), _busy()
    run(command, folder)
    done.set()
    return Cost(submissions, time.perf_counter() - started, _busy() - busy, peak)


def run(command: str, folder: Path) -> None:
    """Run a shell command quietly. If it fails, stop and show what it printed."""
    with tempfile.TemporaryFile("w+") as log:
        if subprocess.run(command, shell=True, cwd=folder, stdout=log, stderr=log).returncode:
            log.seek(0)
            raise SystemExit(f"`{command}` failed:\n{log.read()[-3000:]}")


def resident_mb(processes: list[psutil.Process]) -> float:
    return sum(map(_resident, processes)) / 2**20


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.NoSuchProcess):
        return process.memory_info().rss
    return 0


def _busy() -> float:
    cores = [psutil.cpu_times(percpu=True)[each] for each in os.sched_getaffinity(0)]
    return sum(each.user + each.nice + each.system for each in cores) - time.process_time()


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keep this process, and all that it starts, to so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
