"""Grades what was collected, and records each result as it comes.

`grade` asks the ledger who lacks a result that holds. It has a pool of workers load the assignment,
which proves it before any grade is touched. Then each student's work is read, graded by a worker's
engine, and handed to the recorder, which writes the gradebook and the student's page.
"""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from msgspec import structs

from autograder.assignment.loading import require_supported_settings
from autograder.engines import tasks
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.gradebook import marks
from autograder.gradebook.attempts import finish_swaps
from autograder.gradebook.gradebook import Entry, Gradebook, open_gradebook
from autograder.gradebook.history import Change, remember_totals
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.proofs import drop_proof, keep_proof, kept_proof
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.submission.result import Result
from autograder.submission.students import Standing, State, one_per_submission
from autograder.workers.batch import Graders, Progress, grade_all, load_inputs, use_cached_inputs
from autograder.workers.pool import Pool
from autograder.workflow.doubts import notices
from autograder.workflow.kinds import AssignmentKind, kind_of
from autograder.workflow.pages import Pages, pages_lock
from autograder.workflow.recorder import Recorder

log = logging.getLogger(__name__)

Chosen = Callable[[str], bool]

NOTHING_CHANGED = "Nothing was graded, and no grade was changed."


class BrokenCourse(UserError):
    """The assignment itself cannot be graded. `results` say so for each student who waited."""

    def __init__(self, cause: UserError, students: list[str], max_score: float) -> None:
        super().__init__(f"{cause}\n{NOTHING_CHANGED}")
        self.results = [Result(student, "error", message=str(cause)) for student in students]
        self.max_score = max_score


@dataclass(frozen=True)
class Batch:
    """The outcome of one run of `grade`."""

    results: list[Result]  # of every current submission, whenever graded, with its open doubts
    graded_now: int
    max_score: float  # of the automatic part
    standings: list[Standing]
    changes: list[Change]  # totals that are not what they were before
    notices: list[str]  # information for the TA


def grade(
    course: Course,
    job: Job,
    *,
    jobs: int | None = None,
    force: bool = False,
    chosen: Chosen = lambda student: True,
    scheduler: str | None = None,
    progress: Progress = lambda results, total, label: results,
    pool: Pool | None = None,
    then: Callable[[Ledger, list[Standing]], None] = lambda ledger, standings: None,
) -> Batch:
    """Grade each chosen student's work that has no current result, or with `force` all of it.

    With the address of a Dask `scheduler`, its workers run the students' code. A `pool` must be
    one of this job, and is left open for the caller's next run. `then` is called last, while
    the course is still locked, so that it need not read the standings again.

    This writes the pages of the work that it grades, and any that are missing. The caller ends by
    checking all pages, with `refresh_pages`.
    """
    if scheduler:
        from autograder.workers.cluster import Cluster  # stops us if Dask is not installed
    require_supported_settings(course, job.assignment)
    if not scheduler:
        job.require_confinement()
    # Beside a cluster, the local pool runs only the author's code.
    own_pool = ExitStack()
    is_warm = pool is not None
    if pool is None:
        local_job = replace(job, confined=False) if scheduler else job
        pool = own_pool.enter_context(closing(Pool(local_job, jobs)))
    with exclusively(course), open_gradebook(course) as book, own_pool:
        finish_swaps(book, job.assignment.id)  # or a group's older work would come to count
        entries = book.entries(job.assignment.id)
        if (force or not entries) and not is_warm:
            use_cached_inputs(pool, course.private_dir)
            pool.start_early()
        ledger = Ledger(course, book, job.assignment.id, job)
        if not entries and not ledger.work:
            raise UserError(
                f"Nothing has been collected. Run `autograder collect {ledger.id}` first."
            )
        kind, warnings = kind_of(course, ledger.id), ledger.term.check_students()
        left_out = course.left_out(ledger.work, book.students())
        waiting = [
            student
            for student in ledger.work
            if any(map(chosen, ledger.groups.members(student)))
            and student not in left_out
            and (force or _needs_grading(ledger, kind, student, entries.get(student)))
        ]
        warnings += [f"{ledger.id}: {note}" for note in left_out.values()]
        if waiting:
            with ExitStack() as running:
                workers = 1 if scheduler else len(waiting)
                warnings += _prepare(book, pool, waiting, workers=workers, force=force)
                graders: Graders = pool
                if scheduler:
                    remote = Cluster(scheduler, replace(pool.job, confined=job.confined))
                    graders = running.enter_context(closing(remote))
                _withdraw_stale(ledger, waiting, entries)
                recorder = running.enter_context(closing(Recorder(ledger, job, entries)))
                results = grade_all(graders, waiting, recorder.read)
                for result in progress(results, len(waiting), "Grading"):
                    recorder.add(result)
        own_pool.close()
        with pages_lock(course):
            standings = ledger.sync()
            Pages(ledger).write_missing(standings)
        batch = _batch(ledger, kind, job, standings, waiting, warnings)
        then(ledger, standings)
        return batch


def _prepare(
    book: Gradebook, pool: Pool, students: list[str], *, workers: int, force: bool
) -> list[str]:
    """Get a pool and the gradebook ready to grade these students. Return warnings for the TA.

    With `force`, a stock assignment's source is run even if its proof was kept.
    """
    course, assignment = book.course, pool.job.assignment
    book.commit()  # nbgrader may write through a connection of its own
    if force:
        drop_proof(course, assignment.id)
    kind = kind_of(course, assignment.id)
    try:
        points, warnings = warm_up(course, pool, workers)
        warnings += kind.check_cells(book, pool.job)
    except UserError as error:
        raise BrokenCourse(error, students, kind.automatic_points(book, pool.job)) from None
    kind.update_cells(book, pool, points)
    marks.rescale(book, assignment.id)
    return warnings


def warm_up(course: Course, pool: Pool, workers: int) -> tuple[dict[str, float], list[str]]:
    """Have workers load and prove the assignment. Return each exercise's points, and warnings."""
    id, provenance = pool.job.assignment.id, pool.job.provenance
    pool.job = replace(pool.job, proof=kept_proof(course, id, provenance))
    points = load_inputs(pool, course.private_dir).points
    pool.warm(workers)
    warnings = pool.run(tasks.prepare)
    if not pool.job.proof and (proof := pool.run(tasks.proof)):
        pool.job = replace(pool.job, proof=proof)
        keep_proof(course, id, provenance, proof)
    return points, warnings


def _needs_grading(ledger: Ledger, kind: AssignmentKind, student: str, entry: Entry | None) -> bool:
    """Tell whether a student lacks a result that holds, and log why."""
    if entry is None or not ledger.is_current(student, entry):
        reason = "the work or the assignment is new or has changed"
    elif entry.by_stock:
        reason = "only stock nbgrader has graded it"
    elif entry.status == State.ERROR:
        reason = "the grader failed last time"
    elif upgrades := ledger.upgrades_since(entry):
        reason = ", ".join(upgrades)
    elif (
        ledger.job and (old := entry.provenance) and old.confinement_changes(ledger.job.provenance)
    ):
        reason = "--unconfined was added or left out"
    elif ledger.has_new_time(student):
        reason = "its time has changed"
    elif not kind.shown_in_formgrader(student).exists():
        reason = "the formgrader's notebook is missing"
    else:
        return False
    log.info("Grading %s: %s.", student, reason)
    return True


def _withdraw_stale(ledger: Ledger, waiting: list[str], entries: dict[str, Entry]) -> None:
    """Take out the scores that no longer hold, so that a stopped run leaves none on show."""
    graded_before = [student for student in waiting if student in entries]
    remember_totals(ledger.book, ledger.id, graded_before)
    stale = [entries[id] for id in graded_before if not ledger.is_current(id, entries[id])]
    ledger.book.withdraw(ledger.id, stale)
    ledger.book.commit()


def _batch(
    ledger: Ledger,
    kind: AssignmentKind,
    job: Job,
    standings: list[Standing],
    graded_now: list[str],
    warnings: list[str],
) -> Batch:
    stored = ledger.book.results(ledger.id)
    current = [
        each
        for each in one_per_submission(standings)
        if each.state != State.UNGRADED and each.submitter in stored
    ]
    return Batch(
        [structs.replace(stored[each.submitter], doubts=each.doubts) for each in current],
        len(graded_now),
        kind.automatic_points(ledger.book, job),
        standings,
        [change for change in ledger.changes if change.is_news],
        warnings + notices(ledger, standings) + ledger.regrouped,
    )
