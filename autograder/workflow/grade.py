"""Grades what was collected, and records each result as it comes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from autograder.course.assignment import CHECK_PREFIX
from autograder.course.result import Result
from autograder.course.settings import Course
from autograder.course.students import Standing, State
from autograder.errors import UserError
from autograder.grading import tasks
from autograder.grading.job import Job
from autograder.store.cautions import cautions
from autograder.store.gradebook import Entry, open_gradebook
from autograder.store.history import Change, remember_totals
from autograder.store.ledger import Ledger
from autograder.store.work import remember_lesson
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
        if waiting:
            with _graders(ledger, job, waiting, jobs, cluster) as graders:
                _withdraw_stale(ledger, waiting, entries)
                with closing(Recorder(ledger, job.assignment, entries)) as recorder:
                    results = grade_all(graders, waiting, recorder.read)
                    for result in progress(results, len(waiting), "Grading"):
                        recorder.add(result)
        return _conclude(ledger, job, waiting, chosen)


def _needs_grading(ledger: Ledger, student: str, entry: Entry | None) -> bool:
    notebook = ledger.course.folder("autograded", student, ledger.id) / f"{ledger.id}.ipynb"
    if entry is None or not ledger.is_current(student, entry):
        reason = "the work or the assignment is new or has changed"
    elif entry.status == State.ERROR:
        reason = "the grader failed last time"
    elif upgrades := ledger.upgrades_since(entry):
        reason = ", ".join(upgrades)
    elif not notebook.exists():
        reason = "the formgrader's notebook is missing"
    else:
        return False
    log.info("Grading %s: %s.", student, reason)
    return True


@contextmanager
def _graders(
    ledger: Ledger, job: Job, waiting: list[str], jobs: int | None, cluster: ClusterFor | None
) -> Iterator[Graders]:
    """Start workers, prove that the assignment works, and give the gradebook its cells."""
    course = ledger.course
    # Beside a cluster, the local pool only draws the examples, and runs no student code.
    with closing(Pool(replace(job, confined=job.confined and not cluster), jobs)) as pool:
        try:
            points = settle_inputs(pool, course.private_dir).points
            if not cluster:
                pool.warm(len(waiting))
            pool.run(tasks.prepare)
        except UserError as error:
            raise BrokenCourse(error, waiting, _automatic_points(ledger)) from None
        remember_lesson(course, job.assignment)
        if ledger.book.graded_cells(ledger.id) != cell_points(job.assignment, points):
            # The lesson has changed, or a course that uses an LMS has never run `build`.
            ledger.book.commit()
            generate(course, pool)
        if cluster:
            with closing(cluster(replace(job, examples=pool.job.examples))) as remote:
                yield remote
        else:
            yield pool


def _withdraw_stale(ledger: Ledger, waiting: list[str], entries: dict[str, Entry]) -> None:
    """Take out the scores that no longer hold, so that a stopped run leaves none on show."""
    graded_before = [student for student in waiting if student in entries]
    remember_totals(ledger.book, ledger.id, graded_before)
    stale = [entries[id] for id in graded_before if not ledger.is_current(id, entries[id])]
    ledger.book.withdraw(ledger.id, stale)
    ledger.book.commit()


def _conclude(ledger: Ledger, job: Job, graded_now: list[str], chosen: Chosen) -> Batch:
    standings = ledger.settle()
    stored = ledger.book.results(ledger.id)
    current = [
        each for each in standings if each.state != State.UNGRADED and each.student.id in stored
    ]
    just_written = set(graded_now)
    changed = {change.student for change in ledger.changes}
    for standing in current:
        student = standing.student.id
        if student in just_written or not chosen(student):
            continue
        pages = ledger.course.folder("feedback", student, ledger.id).glob("*.html")
        if student in changed or not any(pages):
            write_page(ledger, standing, stored[student])
    return Batch(
        [stored[each.student.id] for each in current],
        len(graded_now),
        _automatic_points(ledger),
        standings,
        [change for change in ledger.changes if change.is_news],
        cautions(ledger, standings),
    )


def _automatic_points(ledger: Ledger) -> float:
    points = ledger.book.graded_cells(ledger.id)
    return round(sum(points[name] for name in points if name.startswith(CHECK_PREFIX)), 6)
