"""Worker processes, and grading many submissions on them."""

import os
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from multiprocessing import Pipe
from queue import Empty, LifoQueue
from typing import Any

from autograder.course.result import Result
from autograder.course.submission import Submission
from autograder.errors import UserError
from autograder.grading.job import Job
from autograder.sandbox.launcher import STEADY_ENVIRONMENT

PATIENCE = 100  # times the student's limits, before a silent worker counts as stuck


class WorkerLost(UserError):
    pass


class Worker:
    """Pickles cross this pipe. Its other end is our own process, which runs no student code."""

    def __init__(self, job: Job) -> None:
        if os.name != "posix":
            raise UserError("Grading needs Linux or macOS. On Windows, use WSL.")
        self._patience = 60 + PATIENCE * (job.limits.cpu_seconds + job.limits.wall_seconds)
        self._connection, theirs = Pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "autograder.workers.worker", str(theirs.fileno())],
            env=os.environ | STEADY_ENVIRONMENT | {"PYTHONOPTIMIZE": ""},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C is for the main process to handle
        )
        theirs.close()
        # A large request to a stuck worker would otherwise block for good.
        with socket.fromfd(self._connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as ours:
            timeout = struct.pack("ll", int(self._patience), 0)
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout)
        self._job: Job | None = job

    def begin(self) -> None:
        """Let it load the assignment now, rather than at the first request."""
        if self._job:
            job, self._job = self._job, None
            self._connection.send(job)

    def ask(self, service: str, *arguments: Any) -> Any:
        try:
            self.begin()
            self._connection.send((service, arguments))
            if not self._connection.poll(self._patience):
                raise BlockingIOError
            reply = self._connection.recv()
        except BlockingIOError:
            raise WorkerLost("The checks did not finish. Does one of them loop for ever?") from None
        except (EOFError, OSError):
            raise WorkerLost("The process that runs the checks died.") from None
        if isinstance(reply, UserError):
            raise reply
        return reply

    def kill(self) -> None:
        """Its warm parent sees the pipe close, ends the student's process and tidies up."""
        self._process.kill()
        self._process.wait()

    def __del__(self) -> None:
        if hasattr(self, "_process"):
            self.kill()


class Pool:
    """Starts workers as they are needed, and replaces any that is lost."""

    def __init__(self, job: Job, size: int | None = None) -> None:
        self.job = job
        self.size = size or available_cores()
        self._idle: LifoQueue[Worker] = LifoQueue()
        self._started: list[Worker] = []
        self._closed = False

    def _hire(self) -> Worker:
        if self._closed:
            raise WorkerLost("Grading was stopped.")
        self._started.append(worker := Worker(self.job))
        return worker

    def _dismiss(self, worker: Worker) -> None:
        worker.kill()
        self._started.remove(worker)  # or its pipe stays open, one more for each error

    def warm(self, count: int) -> None:
        for _ in range(min(count, self.size) - len(self._started)):
            worker = self._hire()
            worker.begin()
            self._idle.put(worker)

    def ask(self, service: str, *arguments: Any) -> Any:
        try:
            worker = self._idle.get_nowait()
        except Empty:
            worker = self._hire()
        try:
            reply = worker.ask(service, *arguments)
        except UserError:
            self._dismiss(worker)
            raise
        if isinstance(reply, Result) and reply.status == "error":
            self._dismiss(worker)  # whatever went wrong must not reach the next student
        else:
            self._idle.put(worker)
        return reply

    def grade(self, submission: Submission) -> Result:
        submission = replace(submission, cells=tuple(submission.code))  # no text or pictures
        try:
            return self.ask("grade", submission)  # type: ignore[no-any-return]
        except UserError as error:
            return Result(submission.student, "error", message=str(error))

    def map(self, submissions: Iterable[Submission]) -> Iterator[Result]:
        """Results as they finish."""
        threads = ThreadPoolExecutor(self.size)
        try:
            yield from windowed(lambda s: threads.submit(self.grade, s), submissions, self.size)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self._closed = True
        for worker in self._started.copy():
            worker.kill()


def windowed(
    submit: Callable[[Submission], Future[Result]], submissions: Iterable[Submission], size: int
) -> Iterator[Result]:
    """Only a few submissions are in memory at once, however large the class."""
    running: set[Future[Result]] = set()
    for submission in submissions:
        running.add(submit(submission))
        if len(running) >= 8 * size:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
    while running:
        done, running = wait(running, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in done)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
