"""A worker process: it holds one job's engine, and runs one task at a time.

The pool starts this module, sends it the job, and then sends tasks. Each gets one reply: its
value, or the `UserError` that it raised. pool.py is the other end.
"""

import errno
import faulthandler
import fcntl
import gc
import os
import resource
import signal
import socket
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil

from autograder.assignment.working import refresh_working_folder
from autograder.engines.engine import Engine, engine_for
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.runtime import reads
from autograder.runtime.outcomes import Shortage
from autograder.runtime.shortage import raise_if_shortage
from autograder.sandbox.process import limit_callbacks
from autograder.workers.pool import WorkerLost

MAX_GARBAGE_BYTES = 16 * 2**20
YOUNG_OBJECTS = 50_000  # between collections; Python's few hundred slow down every import
SPARE_MEMORY_MB = 1024  # for the checks, beyond what the student's process may use
AFTER_SHORTAGE = (
    "Free what is short or use fewer --jobs, and try again. "
    "If one submission alone keeps getting this, read it: its code may be the cause."
)


class Server:
    """Runs the tasks that come over one connection."""

    def __init__(self, connection: int, lifeline: int) -> None:
        self._has_folder = False
        self._attach(connection, lifeline)

    def _attach(self, connection: int, lifeline: int) -> None:
        self._connection, self._lifeline = Connection(connection), lifeline
        exit_with_command(lifeline)
        # This writes from C, so the pool learns the cause of our death even if Python is stuck.
        faulthandler.register(signal.SIGXCPU, lifeline, all_threads=False, chain=True)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the solution

    def serve(self) -> None:
        """Run tasks until the pool hangs up."""
        job: Job = self._connection.recv()
        warnings.simplefilter("ignore")
        limit_callbacks(job.limits.cpu_seconds)
        reads.watch()
        engine = engine_for(job)
        memory = Memory(job.limits.memory_mb + SPARE_MEMORY_MB)
        while True:
            task, arguments = self._connection.recv()
            try:
                self._enter_working_folder(job)
                self._run(engine, task, arguments)
            except UserError as error:
                self._connection.send(error)
            except Shortage as shortage:
                self._connection.send(WorkerLost(f"{shortage} {AFTER_SHORTAGE}"))
            memory.tidy()

    def _enter_working_folder(self, job: Job) -> None:
        """Do so with the first task, whose reply can say that the disk is full."""
        if self._has_folder:
            return
        try:
            os.chdir(refresh_working_folder(job.assignment.public))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Shortage.of("disk space", "for a copy of the assignment's files") from None
            raise UserError(f"The assignment's files could not be copied: {error}.") from None
        self._has_folder = True

    def _run(self, engine: Engine, task: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            if task is Engine.fork:
                self._fork(engine)
            else:
                self._connection.send(task(engine, *arguments))
        except Exception as error:
            raise_if_shortage(error)
            raise

    def _fork(self, engine: Engine) -> None:
        """Make a copy of this worker, on the descriptors that follow. Reply whether that worked."""
        with socket.fromfd(self._connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as pool:
            connection, lifeline = socket.recv_fds(pool, 1, 2)[1]
        # The solution may have started threads, as JAX does, and a copy would wait for them.
        can_fork = sys.platform == "linux" and psutil.Process().num_threads() == 1
        if can_fork and engine.fork():
            self._connection.close()
            os.close(self._lifeline)
            self._attach(connection, lifeline)
        else:
            os.close(connection)
            os.close(lifeline)
            self._connection.send(can_fork)


class Memory:
    """Keeps a worker's memory bounded, however many submissions it grades."""

    def __init__(self, allowance_mb: int) -> None:
        self._allowance = allowance_mb * 2**20
        self._process = psutil.Process()
        self._modules = 0
        gc.set_threshold(YOUNG_OBJECTS)
        self._collect_above = 0

    def tidy(self) -> None:
        """Collect the garbage of the task that has just ended.

        A failed check's traceback holds the replies in a cycle. Python decides when to collect by
        counting objects, not bytes, so large arrays would pile up. Older objects are mostly kept
        judgements, so they are searched only when the process has grown.
        """
        if len(sys.modules) > self._modules:  # what an import allocated is no garbage
            self._take_baseline()
        elif self._usage().rss > self._collect_above:
            gc.collect()
            self._collect_above = self._usage().rss + MAX_GARBAGE_BYTES
        else:
            gc.collect(generation=0)

    def _usage(self) -> Any:
        if self._process.pid != os.getpid():  # this worker is a copy
            self._process = psutil.Process()
        return self._process.memory_info()

    def _take_baseline(self) -> None:
        gc.freeze()  # so that a collection looks only at what comes from here on
        usage = self._usage()
        self._modules = len(sys.modules)
        self._collect_above = usage.rss + MAX_GARBAGE_BYTES
        # Through a callback, a student can make the solution broadcast an enormous array.
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        with suppress(ValueError):  # a tighter limit is in force, or macOS has no such limit
            resource.setrlimit(resource.RLIMIT_AS, (usage.vms + self._allowance, hard))


def exit_with_command(lifeline: int) -> None:
    """Have the kernel end this process when its command ends, even in the middle of a task.

    Only the command holds the other end of `lifeline`, and it never writes. When that end closes,
    the kernel sends SIGIO, which is fatal on Linux, so this works even inside a long call into C.
    macOS ignores SIGIO unless it is handled.
    """
    if sys.platform != "linux":
        signal.signal(signal.SIGIO, lambda number, frame: os._exit(1))
    else:
        signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    # The pool reads only after our death, so a long last traceback must not wait for room.
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    if wait([lifeline], timeout=0):  # the command ended while we were starting
        os._exit(1)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        Server(int(sys.argv[1]), int(sys.argv[2])).serve()
    os._exit(0)
