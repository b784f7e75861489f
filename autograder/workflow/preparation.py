"""What `grade` does before it touches a grade: prove the assignment, and record its cells."""

from dataclasses import replace

from autograder.engines import tasks
from autograder.errors import UserError
from autograder.gradebook.gradebook import Gradebook
from autograder.gradebook.proofs import drop_proof, keep_proof, kept_proof
from autograder.submission.result import Result
from autograder.workers.batch import load_inputs
from autograder.workers.pool import Pool
from autograder.workflow.kinds import kind_of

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
    if force:
        drop_proof(course, assignment.id)
    pool.job = replace(pool.job, proof=kept_proof(course, assignment.id, provenance))
    kind = kind_of(course, assignment.id)
    try:
        points = load_inputs(pool, course.private_dir).points
        pool.warm(workers)
        warnings = pool.run(tasks.prepare)
        if not pool.job.proof and (proof := pool.run(tasks.proof)):
            pool.job = replace(pool.job, proof=proof)
            keep_proof(course, assignment.id, provenance, proof)
        warnings += kind.check_cells(book, pool.job)
    except UserError as error:
        raise BrokenCourse(error, students, kind.automatic_points(book, pool.job)) from None
    kind.update_cells(book, pool, points)
    return warnings
