"""A pool of worker processes on this machine, which grades many submissions side by side.

One worker loads the assignment, and the others are forked from it. A thread borrows an idle worker,
sends it a task and waits for the reply. A worker that meets an error is replaced, so that nothing
of one student's reaches the next. `Worker` is the pool's end of the pipe, and worker.py the other.
"""

import logging
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from queue import Empty, LifoQueue
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from autograder.engines import tasks
from autograder.engines.engine import Engine
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.sandbox.launcher import STEADY_ENVIRONMENT
from autograder.submission.model import Submission
from autograder.submission.result import Result
from autograder.workers.container import default_workers

log = logging.getLogger(__name__)

PATIENCE = 100  # times the student's limits, before a silent worker counts as stuck
_STUCK = "The checks did not finish. Does one of them loop for ever?"


class WorkerLost(UserError):
    """A worker died, got stuck or was stopped before it replied."""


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
            self._send(Engine.fork, ())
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
                raise WorkerLost(_STUCK) from None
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


LEAST_QUEUED, MOST_QUEUED = 10, 24  # for each worker

Arguments = ParamSpec("Arguments")
AnyEngine = TypeVar("AnyEngine", bound=Engine)
Reply = TypeVar("Reply")


class Pool:
    """Workers for one job. They start as they are needed, and any that fails is replaced."""

    def __init__(self, job: Job, size: int | None = None) -> None:
        self.job = job
        self.size = size or default_workers(job.limits.memory_mb)
        self._idle: LifoQueue[Worker] = LifoQueue()
        self._started: list[Worker] = []
        self._closed = False
        self._obstacle = ""  # why no worker can get ready to grade, once one has found out

    def start_early(self) -> None:
        """Start a worker that is sure to be needed, while the caller goes on. Call `warm` later.

        If the job has its examples, the worker gets ready to grade. Otherwise it only starts.
        """
        worker = self._start_worker()
        self._idle.put(worker)
        if self.job.examples:
            worker.begin(tasks.prepare)

    def warm(self, count: int) -> None:
        """Get up to `count` workers ready to grade. A failure shows when they are asked to.

        One worker loads everything, and the others are forked from it.
        """
        with suppress(UserError), self._borrowed(prepared=True) as first:
            while len(self._started) < min(count, self.size) and (copy := first.copy()):
                self._started.append(copy)
                self._idle.put(copy)
        self._give_each_a_core()

    def run(
        self,
        task: Callable[Concatenate[AnyEngine, Arguments], Reply],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Reply:
        """Call `task(engine, *arguments)` in a worker, and return its value.

        The task is a function at the top level of an importable module. A `UserError` that it
        raises is raised here.
        """
        needs_preparing = task in (tasks.grade, tasks.prepare)
        with self._borrowed(prepared=needs_preparing) as worker:
            reply = worker.run(partial(task, **keywords), *arguments)
            if isinstance(reply, Result) and reply.status == "error":
                self._discard(worker)  # whatever went wrong must not reach the next student
            return cast(Reply, reply)

    def grade(self, submission: Submission) -> Result:
        """Grade one submission. A fault of the grader comes back as a result, with an error."""
        if not self.job.assignment.needs_text_cells:
            submission = submission.without_text()
        try:
            return self.run(tasks.grade, submission)
        except UserError as error:
            return Result(submission.student, "error", message=str(error))

    def map(
        self, submissions: Iterable[Submission], grade: Callable[[Submission], Result] | None = None
    ) -> Iterator[Result]:
        """Grade the submissions side by side, and yield each result as it finishes.

        `grade` takes the place of the method of that name.
        """
        threads = ThreadPoolExecutor(self.size)
        try:
            submit = partial(_submit, threads, grade or self.grade)
            yield from windowed(submit, submissions, self.size)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self._closed = True
        for worker in self._started.copy():
            worker.kill()

    def _give_each_a_core(self) -> None:
        """Do so only with a worker for every core. Otherwise the system knows which are free."""
        workers = [each for each in self._started if each.prepared]
        if sys.platform == "linux" and 1 < len(workers) == len(os.sched_getaffinity(0)):
            for worker, core in zip(workers, os.sched_getaffinity(0), strict=True):
                with suppress(UserError):
                    worker.run(tasks.pin, core)

    @contextmanager
    def _borrowed(self, *, prepared: bool) -> Iterator[Worker]:
        """Lend an idle worker, or else a new one. One that meets an error does not come back."""
        if prepared and self._obstacle:
            raise UserError(self._obstacle)
        try:
            worker = self._idle.get_nowait()
        except Empty:
            worker = self._start_worker()
        worker.update_job(self.job)
        try:
            if prepared and not worker.prepared:
                self._prepare(worker)
            yield worker
        except UserError:
            self._discard(worker)
            raise
        if worker in self._started:
            self._idle.put(worker)

    def _prepare(self, worker: Worker) -> None:
        """Have a worker load everything, after which it limits its own memory."""
        try:
            worker.run(tasks.prepare)
        except UserError as error:
            if not isinstance(error, WorkerLost):  # the next worker would fail in the same way
                self._obstacle = str(error)
            raise
        worker.prepared = True

    def _start_worker(self) -> Worker:
        if self._closed:
            raise WorkerLost("Grading was stopped.")
        try:
            worker = Worker.start(self.job)
        except OSError as error:
            raise WorkerLost(f"No process could be started to run the checks: {error}.") from None
        self._started.append(worker)
        return worker

    def _discard(self, worker: Worker) -> None:
        log.info("A worker is replaced.")
        worker.kill()
        self._started.remove(worker)  # or its pipe stays open, one more for each error


class BackgroundPool(Pool):
    """A pool whose `map` does not wait for slow work, which goes on in the background.

    A later `map` of the same submission gets its result, so nothing is graded twice.
    """

    def __init__(self, job: Job, size: int | None, wait_seconds: float) -> None:
        super().__init__(job, size)
        self._wait_seconds = wait_seconds
        self._threads = ThreadPoolExecutor(self.size)
        self._begun: dict[str, tuple[Submission, Future[Result]]] = {}  # and not yet yielded
        self.left_running: dict[str, Future[Result]] = {}  # by student, for the caller to clear

    @property
    def is_busy(self) -> bool:
        return not all(future.done() for _, future in self._begun.values())

    def warm(self, count: int) -> None:
        if not self.is_busy:  # warming talks to every worker, also to one that is lent
            super().warm(count)

    def map(
        self, submissions: Iterable[Submission], grade: Callable[[Submission], Result] | None = None
    ) -> Iterator[Result]:
        """Yield results as they finish, until none has for `wait_seconds`."""
        running: dict[Future[Result], str] = {}
        for each in submissions:
            earlier, future = self._begun.get(each.student, (None, None))
            if future is None or earlier != each:
                if future:
                    wait([future])  # so that `is_busy` knows of all that runs
                future = _submit(self._threads, grade or self.grade, each)
            self._begun[each.student], running[future] = (each, future), each.student
        while done := wait(running, self._wait_seconds, FIRST_COMPLETED).done:
            for future in done:
                del self._begun[running.pop(future)]
                yield future.result()
        self.left_running |= {student: future for future, student in running.items()}

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        super().close()


def _submit(
    threads: ThreadPoolExecutor, grade: Callable[[Submission], Result], submission: Submission
) -> Future[Result]:
    try:
        return threads.submit(grade, submission)
    except RuntimeError as error:
        raise UserError(f"The machine ran short of processes ({error}).") from None


def windowed(
    submit: Callable[[Submission], Future[Result]], submissions: Iterable[Submission], size: int
) -> Iterator[Result]:
    """Submit each submission and yield the results, with only a few in memory at once.

    Several are read in a row, which is quicker than reading one after each result.
    """
    running: set[Future[Result]] = set()

    def finishing(leave: int) -> Iterator[Result]:
        while len(running) > leave:
            done = wait(running, return_when=FIRST_COMPLETED).done
            running.difference_update(done)
            yield from (future.result() for future in done)

    for submission in submissions:
        running.add(submit(submission))
        if len(running) >= MOST_QUEUED * size:
            yield from finishing(leave=LEAST_QUEUED * size)
    yield from finishing(leave=0)
