"""Grades what was collected, and records each result as it comes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

from autograder.course.assignment import CHECK_PREFIX
from autograder.course.result import Result
from autograder.course.settings import Course
from autograder.course.stock import StockAssignment
from autograder.course.students import Standing, State
from autograder.errors import UserError
from autograder.grading import tasks
from autograder.grading.job import Job
from autograder.store.cautions import cautions
from autograder.store.gradebook import Entry, open_gradebook
from autograder.store.history import Change, remember_totals
from autograder.store.ledger import Ledger
from autograder.store.lesson import former_names
from autograder.store.programs import record_stock_cells
from autograder.store.stock_cells import edited_tests, require_same_cells
from autograder.store.work import WorkReader, remember_lesson
from autograder.store.workspace import exclusively
from autograder.workers.batch import Graders, Progress, grade_all, settle_inputs
from autograder.workers.pool import Pool
from autograder.workflow.build import cell_points, generate
from autograder.workflow.feedback import write_page
from autograder.workflow.recorder import Recorder

log = logging.getLogger(__name__)

Chosen = Callable[[str], bool]
ClusterFor = Callable[[Job], Graders]


@dataclass(frozen=True)
class Batch:
    """The outcome of one run of `grade`."""

    results: list[Result]  # of every current submission, graded now or earlier
    graded_now: int
    max_score: float  # of the automatic part
    standings: list[Standing]
    changes: list[Change]  # totals that are not what they were before
    cautions: list[str]  # why a score may yet be the wrong one


class BrokenCourse(UserError):
    """The assignment itself cannot be graded. It is raised before any grade is touched."""

    def __init__(self, cause: UserError, students: list[str], max_score: float) -> None:
        super().__init__(f"{cause}\nNothing was graded, and no grade was changed.")
        self.results = [Result(student, "error", message=str(cause)) for student in students]
        self.max_score = max_score


def grade(
    course: Course,
    job: Job,
    *,
    jobs: int | None = None,
    force: bool = False,
    chosen: Chosen = lambda student: True,
    cluster: ClusterFor | None = None,
    progress: Progress = lambda results, total, label: results,
) -> Batch:
    """Grade each chosen student's work that has no current result, or with `force` all of it."""
    if cluster is None:
        job.require_confinement()
    with exclusively(course), open_gradebook(course) as book:
        ledger = Ledger(course, book, job.assignment.id, job)
        entries = book.entries(ledger.id)
        if not entries and not ledger.work:
            raise UserError(
                f"Nothing has been collected. Run `autograder collect {ledger.id}` first."
            )
        waiting = [
            student
            for student in filter(chosen, ledger.work)
            if force or _needs_grading(ledger, student, entries.get(student))
        ]
        warnings: list[str] = []
        if waiting:
            with _graders(ledger, job, waiting, jobs, cluster, warnings) as graders:
                _withdraw_stale(ledger, waiting, entries)
                with closing(Recorder(ledger, job, entries)) as recorder:
                    results = grade_all(graders, waiting, recorder.read)
                    for result in progress(results, len(waiting), "Grading"):
                        recorder.add(result)
        return _conclude(ledger, job, waiting, chosen, warnings)


def _needs_grading(ledger: Ledger, student: str, entry: Entry | None) -> bool:
    autograded = ledger.course.folder("autograded", student, ledger.id)
    shown = autograded if ledger.is_stock else autograded / f"{ledger.id}.ipynb"
    if entry is None or not ledger.is_current(student, entry):
        reason = "the work or the assignment is new or has changed"
    elif entry.fingerprint is None:
        reason = "only stock nbgrader has graded it"
    elif entry.status == State.ERROR:
        reason = "the grader failed last time"
    elif upgrades := ledger.upgrades_since(entry):
        reason = ", ".join(upgrades)
    elif not shown.exists():
        reason = "the formgrader's notebook is missing"
    else:
        return False
    log.info("Grading %s: %s.", student, reason)
    return True


@contextmanager
def _graders(
    ledger: Ledger,
    job: Job,
    waiting: list[str],
    jobs: int | None,
    cluster: ClusterFor | None,
    warnings: list[str],
) -> Iterator[Graders]:
    """Start workers, prove that the assignment works, and give the gradebook its cells.

    What the TA should know of the assignment is added to `warnings`.
    """
    # Beside a cluster, the local pool runs only the author's code.
    with closing(Pool(replace(job, confined=job.confined and not cluster), jobs)) as pool:
        try:
            points = settle_inputs(pool, ledger.course.private_dir).points
            if not cluster:
                pool.warm(len(waiting))
            warnings += pool.run(cast(Any, tasks.prepare)) or []
        except UserError as error:
            raise BrokenCourse(error, waiting, _automatic_points(ledger, job)) from None
        ledger.book.commit()  # nbgrader may now write through a connection of its own
        if isinstance(job.assignment, StockAssignment):
            warnings += _prepare_test_cells(ledger, job.assignment)
        else:
            _prepare_checks(ledger, pool, points)
        if cluster:
            with closing(cluster(replace(job, examples=pool.job.examples))) as remote:
                yield remote
        else:
            yield pool


def _prepare_checks(ledger: Ledger, pool: Pool, points: dict[str, float]) -> None:
    """Build if the lesson has changed, or if a course that uses an LMS has never done so."""
    assignment = pool.job.assignment
    remember_lesson(ledger.course, assignment)
    if ledger.book.graded_cells(ledger.id) != cell_points(assignment, points):
        generate(ledger.course, pool)


def _prepare_test_cells(ledger: Ledger, assignment: StockAssignment) -> list[str]:
    if not ledger.book.notebook_rows(ledger.id):
        record_stock_cells(ledger.course, ledger.id)
    require_same_cells(ledger.book, assignment)
    return edited_tests(ledger.book, assignment)


def _withdraw_stale(ledger: Ledger, waiting: list[str], entries: dict[str, Entry]) -> None:
    """Take out the scores that no longer hold, so that a stopped run leaves none on show."""
    graded_before = [student for student in waiting if student in entries]
    remember_totals(ledger.book, ledger.id, graded_before)
    stale = [entries[id] for id in graded_before if not ledger.is_current(id, entries[id])]
    ledger.book.withdraw(ledger.id, stale)
    ledger.book.commit()


def _conclude(
    ledger: Ledger, job: Job, graded_now: list[str], chosen: Chosen, warnings: list[str]
) -> Batch:
    standings = ledger.settle()
    stored = ledger.book.results(ledger.id)
    current = [
        each for each in standings if each.state != State.UNGRADED and each.student.id in stored
    ]
    just_written = set(graded_now)
    reader = WorkReader(ledger.course, job.assignment, former_names(ledger.book, ledger.id))
    changed = {change.student for change in ledger.changes}
    for standing in current:
        student = standing.student.id
        if student in just_written or not chosen(student):
            continue
        pages = ledger.course.folder("feedback", student, ledger.id).glob("*.html")
        if student in changed or not any(pages):
            write_page(ledger, standing, stored[student], reader.read(student))
    return Batch(
        [stored[each.student.id] for each in current],
        len(graded_now),
        _automatic_points(ledger, job),
        standings,
        [change for change in ledger.changes if change.is_news],
        warnings + cautions(ledger, standings),
    )


def _automatic_points(ledger: Ledger, job: Job) -> float:
    if isinstance(job.assignment, StockAssignment):
        return round(sum(cell.points for cell in job.assignment.test_cells), 6)
    points = ledger.book.graded_cells(ledger.id)
    return round(sum(points[name] for name in points if name.startswith(CHECK_PREFIX)), 6)
