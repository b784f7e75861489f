"""A pool of worker processes on this machine, and grading many submissions on it."""

import logging
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from multiprocessing import Pipe
from queue import Empty, LifoQueue
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from autograder.course.result import Result
from autograder.course.submission import Submission
from autograder.errors import UserError
from autograder.grading import tasks
from autograder.grading.job import Job
from autograder.grading.workbench import Workbench
from autograder.sandbox.launcher import STEADY_ENVIRONMENT

log = logging.getLogger(__name__)

PATIENCE = 100  # times the student's limits, before a silent worker counts as stuck
QUEUED_PER_WORKER = 8

Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")


class WorkerLost(UserError):
    """A worker died, got stuck or was stopped before it replied."""


class CannotGrade(UserError):
    """A worker could not get ready, for a reason that would stop any other too."""


class Worker:
    """The pool's end of one worker process.

    Pickles cross this pipe. That is safe because a worker runs no student code.
    """

    def __init__(self, job: Job) -> None:
        if os.name != "posix":
            raise UserError("Grading needs Linux or macOS. On Windows, use WSL.")
        self._patience = 60 + PATIENCE * (job.limits.cpu_seconds + job.limits.wall_seconds)
        self._connection, their_connection = Pipe()
        their_lifeline, self._lifeline = Pipe(duplex=False)
        descriptors = [their_connection.fileno(), their_lifeline.fileno()]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "autograder.workers.worker", *map(str, descriptors)],
            env=os.environ | STEADY_ENVIRONMENT | {"PYTHONOPTIMIZE": ""},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,  # Ctrl-C is for the main process to handle
        )
        their_connection.close()
        their_lifeline.close()
        log.debug("Started worker %d", self._process.pid)
        # A large request to a stuck worker would otherwise block for good.
        with socket.fromfd(self._connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as ours:
            timeout = struct.pack("ll", int(self._patience), 0)
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout)
        self._unsent_job: Job | None = job
        self._prepared = False
        self._preparing = False  # the reply to `prepare` is still to be read

    def prepare(self) -> None:
        """Have the worker get ready to grade, in the background, unless it has already."""
        if not self._prepared:
            self._send(tasks.prepare, ())
            self._prepared = self._preparing = True

    def run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """Run a task, and return its value."""
        if task is tasks.grade:  # the worker limits its memory once everything is loaded
            self.prepare()
        if self._preparing:
            self._preparing = False
            if isinstance(failure := self._receive(), UserError):
                raise CannotGrade(str(failure))
        self._send(task, arguments)
        if isinstance(reply := self._receive(), UserError):
            raise reply
        return reply

    def _send(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        with _reporting_loss():
            if self._unsent_job:
                job, self._unsent_job = self._unsent_job, None
                self._connection.send(job)
            self._connection.send((task, arguments))

    def _receive(self) -> Any:
        with _reporting_loss():
            if not self._connection.poll(self._patience):
                raise TimeoutError
            return self._connection.recv()

    def kill(self) -> None:
        """End the worker. Its warm parent then ends the student's process and tidies up."""
        self._process.kill()
        self._process.wait()

    def __del__(self) -> None:
        if hasattr(self, "_process"):
            self.kill()


@contextmanager
def _reporting_loss() -> Iterator[None]:
    """Turn a failure of the pipe to a worker into a message for the user."""
    try:
        yield
    except (BlockingIOError, TimeoutError):
        raise WorkerLost("The checks did not finish. Does one of them loop for ever?") from None
    except (EOFError, OSError):
        raise WorkerLost("The process that runs the checks died.") from None


class Pool:
    """Workers for one job. They start as they are needed, and any that fails is replaced."""

    def __init__(self, job: Job, size: int | None = None) -> None:
        self.job = job
        self.size = size or available_cores()
        self._idle: LifoQueue[Worker] = LifoQueue()
        self._started: list[Worker] = []
        self._closed = False
        self._obstacle = ""  # why no worker can grade, once one has found out

    def warm(self, count: int) -> None:
        """Have up to `count` workers get ready to grade, in the background. None may be busy."""
        for _ in range(min(count, self.size) - len(self._started)):
            self._idle.put(self._start_worker())
        for worker in self._started:
            worker.prepare()

    def run(
        self,
        task: Callable[Concatenate[Workbench, Arguments], Reply],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Reply:
        """Call `task(workbench, *arguments)` in a worker, and return its value.

        The task is a function at the top level of an importable module. A `UserError` that it
        raises is raised here.
        """
        try:
            worker = self._idle.get_nowait()
        except Empty:
            worker = self._start_worker()
        try:
            reply = worker.run(partial(task, **keywords) if keywords else task, *arguments)
        except UserError:
            self._discard(worker)
            raise
        if isinstance(reply, Result) and reply.status == "error":
            self._discard(worker)  # whatever went wrong must not reach the next student
        else:
            self._idle.put(worker)
        return cast(Reply, reply)

    def ask(self, service: str) -> Any:
        if service == "inspect":
            return self.run(_inspect)
        return self.run(getattr(tasks, "prepare" if service == "ready" else service))

    def grade(self, submission: Submission) -> Result:
        """Grade one submission. A fault of the grader comes back as a result, with an error."""
        if self._obstacle:
            return Result(submission.student, "error", message=self._obstacle)
        submission = replace(submission, cells=tuple(submission.code))  # no text or pictures
        try:
            return self.run(tasks.grade, submission)
        except UserError as error:
            if isinstance(error, CannotGrade):
                self._obstacle = str(error)
            return Result(submission.student, "error", message=str(error))

    def map(self, submissions: Iterable[Submission]) -> Iterator[Result]:
        """Grade the submissions side by side, and yield each result as it finishes."""
        threads = ThreadPoolExecutor(self.size)
        try:
            yield from windowed(lambda s: threads.submit(self.grade, s), submissions, self.size)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self._closed = True
        for worker in self._started.copy():
            worker.kill()

    def _start_worker(self) -> Worker:
        if self._closed:
            raise WorkerLost("Grading was stopped.")
        worker = Worker(self.job)
        self._started.append(worker)
        return worker

    def _discard(self, worker: Worker) -> None:
        log.info("Replacing a worker that met an error")
        worker.kill()
        self._started.remove(worker)  # or its pipe stays open, one more for each error


def _inspect(bench: Workbench) -> Any:
    inspection = __import__("autograder.audit.inspection", fromlist=["inspect_reference"])
    return inspection.inspect_reference(bench.job.assignment, bench.reference, bench.suite)


def windowed(
    submit: Callable[[Submission], Future[Result]], submissions: Iterable[Submission], size: int
) -> Iterator[Result]:
    """Submit each submission and yield the results, with only a few in memory at once."""
    running: set[Future[Result]] = set()
    for submission in submissions:
        running.add(submit(submission))
        if len(running) >= QUEUED_PER_WORKER * size:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
    while running:
        done, running = wait(running, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in done)


def available_cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
