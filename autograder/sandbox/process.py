"""One student process as the grader sees it: a channel with a watch on its time."""

import os
import select
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from types import FrameType
from typing import Any

import psutil

from autograder.execution.stops import Hangup
from autograder.sandbox import progress
from autograder.sandbox.channel import READY, Channel
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import Load, Message, decode_reply

TICK_SECONDS = 0.05
MAX_THREADS = 64

Clocks = tuple[float, float]  # on the processor, and asleep
# How many times each limit may be used.
ONE_ITEM = (1, 1)  # a statement, or a call
WHOLE_BATCH = (4, 1)  # or many short calls would pass on a fast machine and fail on a slow one
WHOLE_NOTEBOOK = (10, 10)


class Overrun(Hangup):
    def __init__(
        self, kind: str, seconds: float = 0, culprit: progress.Position | None = None
    ) -> None:
        self.kind: Any = kind
        self.seconds = seconds
        self.culprit = culprit  # the statement of the notebook, where one alone is to blame


class Process(Channel):
    """Time on the processor and time asleep are limited. Time spent waiting for a turn is free."""

    def __init__(self, launcher: Launcher) -> None:
        ours, theirs = socket.socketpair()
        super().__init__(ours, decode_reply)
        self._launcher = launcher
        self._limits = launcher.setup.limits
        self._trace = tempfile.TemporaryFile()  # noqa: SIM115
        self.trace = self._trace.fileno()
        progress.prepare(self.trace)
        with theirs:
            self._pid = launcher.start(theirs, self.trace)
        if ours.recv(1) != READY:  # no student code has run yet, so this is our fault
            self.end()
            raise RuntimeError("The student's process could not be started.")
        ours.setblocking(False)
        self._poll = select.poll()
        self._asking = False

    def ask(self, message: Message, expected: type[Message]) -> Any:
        """A request on a fresh allowance of time, unless it is made from inside another."""
        if not self._asking:
            self._allowance = WHOLE_NOTEBOOK if isinstance(message, Load) else WHOLE_BATCH
            self._next_tick = time.monotonic() + TICK_SECONDS
            self._start: Clocks | None = None
            self._cpu = self._asleep = 0.0
        nested, self._asking = self._asking, True
        try:
            return self.request(message, expected)
        finally:
            self._asking = nested

    def serve(self, message: Message) -> Message:
        """The student chooses a callback's arguments, and so how long it runs."""
        previous = signal.setitimer(signal.ITIMER_VIRTUAL, self._limits.cpu_seconds)[0]
        try:
            return super().serve(message)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, previous)

    def read(self) -> bytes:
        return bytes(self._when(select.POLLIN, self.connection.recv, 2**16))

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        with suppress(OSError):  # there is nearly always room
            rest = rest[self.connection.send(rest) :]
        while rest:
            rest = rest[self._when(select.POLLOUT, self.connection.send, rest) :]

    def _when(self, event: int, act: Callable[[Any], Any], argument: Any) -> Any:
        self._poll.register(self.connection, event)
        while True:
            wait = self._next_tick - time.monotonic()
            ready = wait > 0 and self._poll.poll(wait * 1000)
            if not ready:
                self._tick()
                continue
            try:
                return act(argument)
            except ConnectionError:
                raise Hangup from None

    @cached_property
    def _watched(self) -> psutil.Process:
        return psutil.Process(self._pid)

    def _tick(self) -> None:
        self._next_tick = time.monotonic() + TICK_SECONDS
        with self._watched.oneshot():
            cpu = sum(self._watched.cpu_times()[:2]) + time.process_time()  # ours is callbacks
            if self._watched.num_threads() > MAX_THREADS:
                raise Overrun("memory")
        idle, self._cpu = cpu - self._cpu < TICK_SECONDS / 2, cpu
        # The channel is looked at last: a process that has just called back is waiting for us.
        if idle and not _wants_a_turn(self._watched) and not self._poll.poll(0):
            self._asleep += TICK_SECONDS
        now = (cpu, self._asleep)
        position = progress.position(self.trace)
        if self._start is None:
            self._start = self._lap = now
        elif position != self._position:
            self._lap = now
        self._position: progress.Position = position
        if not position.importing:
            self._judge(now, self._lap, ONE_ITEM)
        self._judge(now, self._start, self._allowance)

    def _judge(self, now: Clocks, since: Clocks, allowance: Clocks) -> None:
        for clock, limit in enumerate((self._limits.cpu_seconds, self._limits.wall_seconds)):
            if (used := now[clock] - since[clock]) > (seconds := allowance[clock] * limit):
                mostly_here = now[clock] - self._lap[clock] > used / 2
                kind: str = "asleep" if clock else "cpu" if mostly_here else "slow"
                raise Overrun(kind, seconds, self._position if mostly_here else None)

    def dump_traceback(self) -> None:
        """Have the process write down where it is, giving it a fair chance to get a turn."""
        sizes = [os.fstat(self.trace).st_size]
        os.kill(self._pid, signal.SIGUSR1)
        while len(sizes) < 40 and not (len(sizes) > 2 and sizes[0] < sizes[-2] == sizes[-1]):
            time.sleep(TICK_SECONDS / 2)
            sizes.append(os.fstat(self.trace).st_size)

    def end(self) -> tuple[int, progress.Position, list[tuple[str, int, str]]]:
        """The exit code, how far the process got, and its last traceback."""
        with self._trace, self.connection:
            code = self._launcher.stop()
            return code, progress.position(self.trace), progress.last_frames(self.trace)


def _wants_a_turn(process: psutil.Process) -> bool:
    """Only Linux tells: macOS says of a sleeping process, too, that it is running."""
    for thread in process.threads() if sys.platform == "linux" else ():
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(thread.id).status() == psutil.STATUS_RUNNING:
                return True
    return False


def limit_callbacks(seconds: float) -> None:
    """Call this once, from the main thread of a process that grades."""

    def overrun(number: int, frame: FrameType | None) -> None:
        raise Overrun("cpu", seconds)

    signal.signal(signal.SIGVTALRM, overrun)
