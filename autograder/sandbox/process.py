"""One student's process as the worker sees it: a channel that enforces limits while it waits.

The worker never blocks on a pipe for longer than a tick. At each tick it reads the process's CPU
time and whether it sleeps, and checks those, its threads and its scratch folder against the limits.
Time spent waiting for a busy processor counts on neither clock, so load changes no score. What
happens after a limit is passed is for supervisor.py to decide.
"""

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from types import FrameType
from typing import Any

import psutil

from autograder.runtime.clocks import TICK_SECONDS, Clocks
from autograder.runtime.limits import (
    ONE_ITEM,
    WHOLE_BATCH,
    WHOLE_NOTEBOOK,
    Overrun,
    Position,
    TimeBudget,
)
from autograder.runtime.outcomes import Aborted, FaultKind, Shortage
from autograder.runtime.shortage import MAX_THREADS
from autograder.sandbox import progress
from autograder.sandbox.channel import READY, Channel, Disconnected, connected_pipes
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import (
    CallBack,
    CallBackReply,
    CheckQuota,
    Done,
    Load,
    Message,
    RanShort,
    decode_reply,
)
from autograder.sandbox.scratch import DiskWatch, passed_quota
from autograder.settings.course import Limits
from autograder.values import wire
from autograder.values.kinds.objects import Pasteable

MAX_TRACEBACK_POLLS = 40
SHARE, LEAST_SHARE_SECONDS = 0.25, 1.0  # of the time to a deadline, for one request
SMALL_STACK_BYTES = 2**18
MAX_CACHED_REPLIES, MAX_CACHED_BYTES = 2**12, 2**12

_pure_replies: dict[tuple[Pasteable, bytes], CallBackReply] = {}  # by formula and arguments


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


class Process(Channel):
    """A newly forked student's process.

    Any request to it may raise `Aborted`, after which the caller must `end` it.
    If the machine was to blame, `end` raises `Shortage`, so that no caller can score the run.
    """

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._limits = launcher.setup.limits
        self._shortage: Shortage | None = None
        self._has_died = False  # before we ended it
        with _blaming_the_machine():
            self._pipes, theirs = connected_pipes()
            self._trace = progress.new_file()
            self.trace = self._trace.fileno()
            with closing(theirs):
                incoming, outgoing = theirs
                self._started = launcher.start(incoming.fileno(), outgoing.fileno(), self.trace)
        if self._started.error:
            raise Shortage(self._started.error)
        super().__init__(self._pipes, decode_reply)
        self._pid = self._started.pid
        self._disk = DiskWatch(self._started.scratch)
        if self._incoming.read(1) != READY:  # no student code has run yet, so this is our fault
            self.end()
            raise Shortage("The student's process could not be started.")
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
            self._asked_at = time.monotonic()
        nested, self._asking = self._asking, True
        try:
            return self.request(message, expected)
        except Aborted as error:
            self._note_cause(error)
            raise
        finally:
            self._asking = nested

    def _note_cause(self, error: Aborted) -> None:
        """Find out whether the machine ended a request, while the evidence is still there."""
        if isinstance(error, Shortage):
            self._shortage = error
        elif isinstance(error, Disconnected):
            self._has_died = self._is_dying()
            try:  # native code that is refused something often just aborts
                self._disk.require_room()
                _require_threads()
            except Shortage as shortage:
                self._shortage = shortage

    def _is_dying(self) -> bool:
        """Tell death from a mere closing of the pipe: the kernel takes back the memory first."""
        try:
            return not self._watched.memory_info().vms
        except psutil.NoSuchProcess:
            return True

    def serve(self, message: Message) -> Message:
        if isinstance(message, RanShort):
            raise Shortage(f"The student's process reported: {message.text}")
        if isinstance(message, CheckQuota):
            self._check_quota(progress.position(self.trace))
            return Done()
        return super().serve(message)

    def _check_quota(self, position: Position) -> None:
        """Hold the scratch folder to its quota. Within that, a full disk is not its fault."""
        with self._stopwatch.paused():
            passed = passed_quota(
                self._started.scratch, self._pid, self._limits, self._started.given
            )
        if passed:
            raise Overrun(FaultKind.QUOTA, passed, position)
        self._disk.require_room()

    @property
    def last_request(self) -> Clocks:
        """The time that the latest outermost request has used."""
        return self._stopwatch.spent()

    def interrupt(self, expected: type[Message], seconds: float) -> Any:
        """After an `Overrun`, send Ctrl-C and wait up to `seconds` more for the same reply."""
        self._stopwatch = Stopwatch(Limits(seconds, seconds), ONE_ITEM)
        os.kill(self._pid, signal.SIGINT)
        try:
            while not isinstance(reply := self.receive(), expected):
                self.send(self.serve(reply))
        except Aborted as error:
            self._note_cause(error)
            raise
        return reply

    def answer_callback(self, request: CallBack) -> CallBackReply:
        """Reuse the reply of a pure formula, since right answers call it on the same numbers."""
        function = self.offered.get(request.key)
        if not (isinstance(function, Pasteable) and function.is_pure):
            return self._call_within_limit(request)
        if reply := _pure_replies.get((function, request.arguments)):
            return reply
        reply = self._call_within_limit(request)
        is_small = len(request.arguments) + len(reply.value) <= MAX_CACHED_BYTES
        if is_small and reply.error is None and wire.is_plain(request.arguments):
            if len(_pure_replies) >= MAX_CACHED_REPLIES:
                _pure_replies.clear()
            _pure_replies[function, request.arguments] = reply
        return reply

    def _call_within_limit(self, request: CallBack) -> CallBackReply:
        # The student chooses the arguments, so the function needs a time limit.
        previous = signal.setitimer(signal.ITIMER_VIRTUAL, self._limits.cpu_seconds)[0]
        try:
            return super().answer_callback(request)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, previous)

    def read(self) -> bytes:
        self._wait_until(self._readable)
        return super().read()

    def write(self, data: bytes) -> None:
        try:
            super().write(data)
        except BrokenPipeError:
            raise Disconnected from None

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
        try:
            seems_asleep = self._stopwatch.advance(self._watched)
        except psutil.NoSuchProcess:
            raise Disconnected from None
        except OSError as error:
            raise Shortage(f"The student's process could not be watched: {error}.") from None
        # The pipe is looked at last: a process that has just called back is waiting for us.
        if seems_asleep and not ready.poll(0):
            self._stopwatch.count_sleep()
        self._stopwatch.enforce(progress.position(self.trace), progress.import_seconds(self.trace))
        self._keep_to_deadline()
        if self._disk.is_due():
            self._check_quota(progress.position(self.trace))

    def _keep_to_deadline(self) -> None:
        """Give a request only a share of the time that is left, so that later ones have some."""
        seconds = max(LEAST_SHARE_SECONDS, SHARE * (self._launcher.deadline - self._asked_at))
        if time.monotonic() - self._asked_at > seconds:
            raise Overrun(FaultKind.SLOW, f"{seconds:.0f}", progress.position(self.trace))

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

    def end(self) -> tuple[int, Position, list[tuple[str, int, str]]]:
        """Kill the process. Return its exit code, how far it got, and its last traceback."""
        with self._trace, closing(self._pipes):
            with _blaming_the_machine():
                code = self._launcher.stop()
            if self._has_died and -code in (signal.SIGKILL, signal.SIGXCPU):
                raise Shortage(
                    "The student's process was killed from outside, "
                    "as happens when the machine runs short of memory."
                )
            if self._shortage:
                raise self._shortage
            return code, progress.position(self.trace), progress.last_frames(self.trace)


@contextmanager
def _blaming_the_machine() -> Iterator[None]:
    """Raise what no check can take for the student's exception."""
    try:
        yield
    except (EOFError, ConnectionError):
        raise Shortage("The process that starts the students' processes died.") from None
    except OSError as error:
        raise Shortage(f"The student's process could not be started: {error}.") from None


def _require_threads() -> None:
    """Raise `Shortage` unless the machine would give a student all the threads that are allowed."""
    finish = threading.Event()
    threads = []
    usual_stack = threading.stack_size(SMALL_STACK_BYTES)  # the worker's memory is limited too
    try:
        for _ in range(MAX_THREADS):
            thread = threading.Thread(target=finish.wait)
            thread.start()
            threads.append(thread)
    except RuntimeError:
        raise Shortage.of("processes", f"only {len(threads)} more threads can start") from None
    finally:
        threading.stack_size(usual_stack)
        finish.set()
        for thread in threads:
            thread.join()
