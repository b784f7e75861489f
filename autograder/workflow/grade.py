"""Grades what was collected, and records each result as it comes."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from autograder.course.assignment import CHECK_PREFIX
from autograder.course.result import Result
from autograder.course.settings import Course
from autograder.course.students import Standing
from autograder.errors import UserError
from autograder.grading.job import Job
from autograder.store.gradebook import open_gradebook
from autograder.store.ledger import Ledger
from autograder.store.workspace import exclusively
from autograder.workers.batch import Broken, Graders, Progress, grade_all, settle_inputs
from autograder.workers.pool import Pool
from autograder.workflow.build import cell_points, generate
from autograder.workflow.recorder import Recorder


@dataclass(frozen=True)
class Batch:
    results: list[Result]  # of every current submission, graded now or earlier
    graded_now: int
    max_score: float  # of the automatic part
    standings: list[Standing]


def grade(
    course: Course,
    job: Job,
    *,
    jobs: int | None = None,
    force: bool = False,
    chosen: Callable[[str], bool] = lambda student: True,
    cluster: Callable[[Job], Graders] | None = None,
    progress: Progress = lambda results, total, label: results,
) -> Batch:
    if cluster is None:
        job.require_confinement()
    with exclusively(course), open_gradebook(course) as book, ExitStack() as running:
        ledger = Ledger(course, book, job.assignment.id, job)
        if waiting := _waiting(ledger, chosen, force):
            # Beside a cluster, the local pool only draws the examples, and runs no student code.
            pool = Pool(replace(job, confined=job.confined and not cluster), jobs)
            graders: Graders = running.enter_context(closing(pool))
            try:
                _prepare(ledger, pool)
            except UserError as error:
                if not book.points(ledger.id):
                    raise
                graders = Broken(error)
            if graders is pool and cluster:
                remote = cluster(replace(job, examples=pool.job.examples))
                graders = running.enter_context(closing(remote))
            elif graders is pool:
                pool.warm(len(waiting))
            recorder = running.enter_context(closing(Recorder(ledger, job.assignment)))
            results = grade_all(graders, waiting, recorder.read)
            for result in progress(results, len(waiting), "Grading"):
                recorder.add(result)
            recorder.flush()
        standings = ledger.standings()
        current = {each.student.id for each in standings if each.state != "ungraded"}
        stored = [each for each in book.results(ledger.id).values() if each.student in current]
        points = book.graded_cells(ledger.id)
        automatic = sum(points[name] for name in points if name.startswith(CHECK_PREFIX))
        return Batch(stored, len(waiting), round(automatic, 6), standings)


def _waiting(ledger: Ledger, chosen: Callable[[str], bool], force: bool) -> list[str]:
    """Who is to be graded. Scores of theirs that no longer hold are withdrawn at once."""
    entries, id = ledger.book.entries(ledger.id), ledger.id
    if not entries and not ledger.work:
        raise UserError(f"Nothing has been collected. Run `autograder collect {id}` first.")
    students = list(filter(chosen, ledger.work))
    stale = {each for each in students if not ledger.is_current(each, entries.get(each))}
    ledger.book.withdraw(id, [entries[each] for each in stale & entries.keys()])
    ledger.book.commit()
    return [
        each
        for each in students
        if force
        or each in stale
        or entries[each].status == "error"
        or not os.path.exists(f"{ledger.course.work_dir}/autograded/{each}/{id}/{id}.ipynb")
    ]


def _prepare(ledger: Ledger, pool: Pool) -> None:
    """A mended check may be worth other points, and an LMS course may never have run `build`."""
    points = cell_points(pool.job.assignment, settle_inputs(pool, ledger.course.work_dir).points)
    if ledger.book.graded_cells(ledger.id).keys() != points.keys():
        generate(ledger.course, pool)
    ledger.book.set_points(ledger.id, points)
    ledger.book.commit()
