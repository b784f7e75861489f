"""What `grade` does before it touches a grade: prove the assignment, and record its cells."""

from dataclasses import replace

from autograder.assignment.model import CHECK_PREFIX, Assignment
from autograder.assignment.stock import StockAssignment
from autograder.engines import tasks
from autograder.errors import UserError
from autograder.gradebook.gradebook import Gradebook
from autograder.gradebook.programs import record_stock_cells
from autograder.gradebook.proofs import drop_proof, keep_proof, kept_proof
from autograder.gradebook.stock_cells import edited_tests, require_same_cells
from autograder.submission.result import Result
from autograder.workers.batch import settle_inputs
from autograder.workers.pool import Pool
from autograder.workflow.build import cell_points, generate, remember_releases

NOTHING_CHANGED = "Nothing was graded, and no grade was changed."


class BrokenCourse(UserError):
    """The assignment itself cannot be graded. `results` say so for each student who waited."""

    def __init__(self, cause: UserError, students: list[str], max_score: float) -> None:
        super().__init__(f"{cause}\n{NOTHING_CHANGED}")
        self.results = [Result(student, "error", message=str(cause)) for student in students]
        self.max_score = max_score


def prepare(
    book: Gradebook, pool: Pool, students: list[str], *, workers: int, force: bool
) -> list[str]:
    """Get a pool and the gradebook ready to grade these students. Return warnings for the TA.

    With `force`, a stock assignment's source is run even if its proof was kept.
    """
    course, assignment, provenance = book.course, pool.job.assignment, pool.job.provenance
    book.commit()  # nbgrader may write through a connection of its own
    if isinstance(assignment, StockAssignment):
        if force:
            drop_proof(course, assignment.id)
        pool.job = replace(pool.job, proof=kept_proof(course, assignment.id, provenance))
    try:
        points = settle_inputs(pool, course.private_dir).points
        pool.warm(workers)
        warnings = pool.run(tasks.prepare)
        if isinstance(assignment, StockAssignment):
            if not pool.job.proof:
                pool.job = replace(pool.job, proof=pool.run(tasks.proof))
                keep_proof(course, assignment.id, provenance, pool.job.proof)
            return warnings + _prepare_test_cells(book, assignment)
    except UserError as error:
        raise BrokenCourse(error, students, automatic_points(book, assignment)) from None
    _prepare_checks(book, pool, points)
    return warnings


def automatic_points(book: Gradebook, assignment: Assignment) -> float:
    """Return the most that a submission can earn with no TA's help."""
    if isinstance(assignment, StockAssignment):
        return round(sum(cell.points for cell in assignment.test_cells), 6)
    points = book.graded_cells(assignment.id)
    return round(sum(points[name] for name in points if name.startswith(CHECK_PREFIX)), 6)


def _prepare_checks(book: Gradebook, pool: Pool, points: dict[str, float]) -> None:
    """Build if the lesson has changed, or if a course that uses an LMS has never done so."""
    course, assignment = book.course, pool.job.assignment
    remember_releases(course, assignment, building=False)
    if book.graded_cells(assignment.id) != cell_points(assignment, points):
        generate(course, pool)


def _prepare_test_cells(book: Gradebook, assignment: StockAssignment) -> list[str]:
    if not book.notebook_rows(assignment.id):
        record_stock_cells(book.course, assignment.id)
    require_same_cells(book, assignment)
    return edited_tests(book, assignment)
