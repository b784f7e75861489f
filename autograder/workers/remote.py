"""The pool's end of one worker process. worker.py is the other end."""

import logging
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from typing import Any

from autograder.errors import UserError
from autograder.grading.job import Job
from autograder.grading.workbench import Workbench
from autograder.sandbox.launcher import STEADY_ENVIRONMENT

log = logging.getLogger(__name__)

PATIENCE = 100  # times the student's limits, before a silent worker counts as stuck
_STUCK = "The checks did not finish. Does one of them loop for ever?"


class WorkerLost(UserError):
    """A worker died, got stuck or was stopped before it replied."""


class WorkerOverran(WorkerLost):
    """The kernel ended a worker, because code of the author's ran on and could not be stopped."""


class Worker:
    """A worker process, which runs one task at a time. Make one with `start` or `copy`.

    Pickles cross its pipe. That is safe because a worker runs no student code.
    """

    def __init__(self, job: Job) -> None:
        self.prepared = False  # whether it has loaded all that grading needs
        self.job = job
        self._patience = 60 + PATIENCE * (job.limits.cpu_seconds + job.limits.wall_seconds)
        self._process: subprocess.Popen[bytes] | None = None  # a copy is not our child
        self._job_sent = False
        self._begun: Callable[..., Any] | None = None  # a task whose reply has still to be read

    @classmethod
    def start(cls, job: Job) -> "Worker":
        """Start a worker in a new interpreter."""
        if os.name != "posix":
            raise UserError("Grading needs Linux or macOS. On Windows, use WSL.")
        worker = cls(job)
        with worker._connecting() as descriptors:
            worker._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "autograder.workers.worker", *map(str, descriptors)],
                env=os.environ | STEADY_ENVIRONMENT | {"PYTHONOPTIMIZE": ""},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C is for the main process to handle
            )
        log.debug("Started worker %d.", worker._process.pid)
        return worker

    def copy(self) -> "Worker | None":
        """Fork this worker with all that it has loaded, or return None if it cannot be forked."""
        other = Worker(self.job)
        other.prepared, other._job_sent = self.prepared, True
        with other._connecting() as descriptors, _reporting_loss(), self._socket() as ours:
            self._send(Workbench.fork, ())
            socket.send_fds(ours, [b"."], descriptors)
            return other if self._receive() else None

    @contextmanager
    def _connecting(self) -> Iterator[list[int]]:
        """Make the two pipes, and yield the descriptors of the worker's ends."""
        self._connection, their_connection = Pipe()
        self._lifeline, their_lifeline = socket.socketpair()  # it ends when this closes
        with self._socket() as ours:  # or a large task for a stuck worker would block for good
            timeout = struct.pack("ll", int(self._patience), 0)
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout)
        with their_connection, their_lifeline:
            yield [their_connection.fileno(), their_lifeline.fileno()]

    def _socket(self) -> socket.socket:
        return socket.fromfd(self._connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)

    def update_job(self, job: Job) -> None:
        """Give this job to a worker that has had no task yet. Any other keeps its own."""
        if not self._job_sent:
            self.job = job

    def begin(self, task: Callable[..., Any]) -> None:
        """Send a task without waiting. If the next `run` is of this task, it gets the reply."""
        with _reporting_loss():
            self._send(task, ())
        self._begun = task

    def run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """Run a task, and return its value or raise its `UserError`."""
        begun, self._begun = self._begun, None
        with _reporting_loss():
            if begun not in (None, task):
                self._receive()
            if begun is not task:
                self._send(task, arguments)
            reply = self._receive()
        if isinstance(reply, UserError):
            raise reply
        return reply

    def _send(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        if not self._job_sent:
            self._job_sent = True
            self._connection.send(self.job)
        self._connection.send((task, arguments))

    def _receive(self) -> Any:
        if not self._connection.poll(self._patience):
            raise TimeoutError
        try:
            return self._connection.recv()
        except EOFError:
            if self._lifeline.recv(1):  # a worker writes there only as it dies of SIGXCPU
                raise WorkerOverran(_STUCK) from None
            raise

    def kill(self) -> None:
        """End the worker. Its warm parent then ends the student's process and tidies up."""
        self._lifeline.close()
        if self._process:
            self._process.kill()
            self._process.wait()

    def __del__(self) -> None:
        if hasattr(self, "_lifeline"):
            self.kill()


@contextmanager
def _reporting_loss() -> Iterator[None]:
    """Turn a failure of the pipe to a worker into a message for the user."""
    try:
        yield
    except (BlockingIOError, TimeoutError):
        raise WorkerLost(_STUCK) from None
    except (EOFError, OSError):
        raise WorkerLost("The process that runs the checks died.") from None
