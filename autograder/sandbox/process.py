"""One student's process as the worker sees it: a channel, with a stopwatch on every wait."""

import os
import select
import signal
import time
from contextlib import closing
from functools import cached_property
from typing import Any

import psutil

from autograder.course.settings import Limits
from autograder.execution.stops import Hangup
from autograder.sandbox import progress
from autograder.sandbox.channel import READY, Channel
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import CallBack, CallBackReply, Load, Message, decode_reply
from autograder.sandbox.pipes import connected_pipes
from autograder.sandbox.stopwatch import (
    ONE_ITEM,
    TICK_SECONDS,
    WHOLE_BATCH,
    WHOLE_NOTEBOOK,
    Clocks,
    Stopwatch,
)
from autograder.sandbox.stopwatch import Overrun as Overrun
from autograder.values.memo import MayBePure

MAX_TRACEBACK_POLLS = 40


class Process(Channel):
    """A newly forked student's process. Any request to it may raise `Overrun` or `Hangup`."""

    def __init__(self, launcher: Launcher) -> None:
        self._pipes, theirs = connected_pipes()
        super().__init__(self._pipes, decode_reply)
        self._launcher = launcher
        self._limits = launcher.setup.limits
        self._trace = progress.new_file()
        self.trace = self._trace.fileno()
        with closing(theirs):
            self._pid = launcher.start(theirs, self.trace)
        if self._incoming.read(1) != READY:  # no student code has run yet, so this is our fault
            self.end()
            raise RuntimeError("The student's process could not be started.")
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(self._incoming, select.POLLIN)
        self._writable.register(self._outgoing, select.POLLOUT)
        self._asking = False

    def ask(self, message: Message, expected: type[Message]) -> Any:
        """Make a request on a fresh allowance of time, unless it is made from inside another."""
        if not self._asking:
            allowance = WHOLE_NOTEBOOK if isinstance(message, Load) else WHOLE_BATCH
            self._stopwatch = Stopwatch(self._limits, allowance)
        nested, self._asking = self._asking, True
        try:
            return self.request(message, expected)
        finally:
            self._asking = nested

    @property
    def last_request(self) -> Clocks:
        """The time that the latest outermost request has used."""
        return self._stopwatch.spent()

    def interrupt(self, expected: type[Message], seconds: float) -> Any:
        """After an `Overrun`, send Ctrl-C and wait up to `seconds` more for the same reply."""
        self._stopwatch = Stopwatch(Limits(seconds, seconds), ONE_ITEM)
        os.kill(self._pid, signal.SIGINT)
        while not isinstance(reply := self.receive(), expected):
            self.send(self.serve(reply))
        return reply

    def answer_callback(self, request: CallBack) -> CallBackReply:
        function = self.offered.get(request.key)
        memo = function.memo if isinstance(function, MayBePure) else None
        if memo and (value := memo.get(request.arguments)):
            return CallBackReply(value)
        # The student chooses the arguments, so the function needs a time limit.
        previous = signal.setitimer(signal.ITIMER_VIRTUAL, self._limits.cpu_seconds)[0]
        try:
            reply = super().answer_callback(request)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, previous)
        if memo is not None and reply.error is None:
            memo.keep(request.arguments, reply.value)
        return reply

    def read(self) -> bytes:
        self._wait_until(self._readable)
        return super().read()

    def write(self, data: bytes) -> None:
        try:
            super().write(data)
        except BrokenPipeError:
            raise Hangup from None

    def _wait_for_room(self) -> None:
        self._wait_until(self._writable)

    def _wait_until(self, ready: "select.poll") -> None:
        """Wait for the pipe, and check the limits meanwhile."""
        while True:
            seconds = self._stopwatch.seconds_to_tick()
            if seconds > 0 and ready.poll(seconds * 1000):
                return
            self._tick(ready)

    def _tick(self, ready: "select.poll") -> None:
        seems_asleep = self._stopwatch.advance(self._watched)
        # The pipe is looked at last: a process that has just called back is waiting for us.
        if seems_asleep and not ready.poll(0):
            self._stopwatch.count_sleep()
        self._stopwatch.enforce(progress.position(self.trace), progress.import_seconds(self.trace))

    @cached_property
    def _watched(self) -> psutil.Process:
        return psutil.Process(self._pid)

    def dump_traceback(self) -> None:
        """Have the process write down where it is, and wait until the writing has stopped."""
        size_before = size = os.fstat(self.trace).st_size
        os.kill(self._pid, signal.SIGUSR1)
        for _ in range(MAX_TRACEBACK_POLLS):
            time.sleep(TICK_SECONDS / 2)
            previous, size = size, os.fstat(self.trace).st_size
            if size_before < previous == size:
                return

    def end(self) -> tuple[int, progress.Position, list[tuple[str, int, str]]]:
        """Kill the process. Return its exit code, how far it got, and its last traceback."""
        with self._trace, closing(self._pipes):
            code = self._launcher.stop()
            return code, progress.position(self.trace), progress.last_frames(self.trace)
