"""Grading on Dask. Each Dask worker runs the same pool as a single machine does."""

import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from autograder.assignment.model import write_files
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.submission.model import Submission
from autograder.submission.result import Result
from autograder.workers.pool import Pool, windowed

try:
    from distributed import Client, WorkerPlugin, get_worker
except ImportError:
    raise UserError("--scheduler needs Dask: pip install distributed") from None

PATIENCE_SECONDS = 30  # for the scheduler, and for a first worker


class Site(WorkerPlugin):
    """Gives each Dask worker the assignment and a pool, even if it joins late."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.files = job.assignment.files()

    def setup(self, worker: Any) -> None:
        self.root = Path(tempfile.mkdtemp(dir=worker.local_directory))
        write_files(self.root, self.files)
        secrets = (*self.job.secrets, Path(worker.local_directory))
        assignment = replace(self.job.assignment, root=self.root)
        assignment.public.mkdir(parents=True, exist_ok=True)  # it may have no files
        self.pool = Pool(replace(self.job, assignment=assignment, secrets=secrets))

    def teardown(self, worker: Any) -> None:
        self.pool.close()
        shutil.rmtree(self.root, ignore_errors=True)


def _grade(site: str, submission: Submission) -> Result:
    """Grade one submission. This is the task that runs on a Dask worker."""
    plugin: Any = get_worker().plugins[site]
    return plugin.pool.grade(submission)  # type: ignore[no-any-return]


class Cluster:
    """Grades submissions on the workers of a Dask scheduler, as `Pool` does on this machine."""

    def __init__(self, address: str, job: Job) -> None:
        self._site = f"autograder-{uuid.uuid4().hex}"
        try:
            self._client = Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
            self._client.register_plugin(Site(job), name=self._site)
        except Exception as error:
            raise UserError(f"The Dask cluster at {address} cannot be used: {error}") from None

    def map(self, submissions: Iterable[Submission]) -> Iterator[Result]:
        """Yield each result as it finishes. Dask hands the work of a lost worker to another."""
        threads = sum(self._client.nthreads().values())
        return windowed(self._submit, submissions, threads or 1)

    def _submit(self, submission: Submission) -> Future[Result]:
        """Start grading one submission. A failure of the cluster becomes an error result."""
        outcome: Future[Result] = Future()

        def finish(task: Any) -> None:
            try:
                outcome.set_result(task.result())
            except BaseException as error:  # a cancelled task too, or the batch would wait for ever
                message = f"The cluster failed: {type(error).__name__}: {error}"
                outcome.set_result(Result(submission.student, "error", message=message))

        self._client.submit(_grade, self._site, submission, pure=False).add_done_callback(finish)
        return outcome

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            self._client.unregister_worker_plugin(self._site)
        self._client.close()
