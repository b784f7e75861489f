"""Proves an assignment, and puts it in the exchange."""

from autograder.assignment.loading import load_assignment, require_supported_settings
from autograder.audit.proofs import ShowProof, all_hold
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.gradebook.exchange.outbound import send_assignment
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.workflow.kinds import kind_of


def passes_audit(
    course: Course, assignment_id: str, show: ShowProof, *, jobs: int | None, unconfined: bool
) -> bool:
    """Audit an assignment, showing each proof as it ends."""
    job = Job.of(course, load_assignment(course, assignment_id), unconfined=unconfined)
    require_supported_settings(course, job.assignment)
    job.require_confinement()
    return all_hold(kind_of(course, assignment_id).audit(job, jobs), show)


def release(
    course: Course,
    assignment_id: str,
    *,
    skip_audit: bool = False,
    unconfined: bool = False,
    show: ShowProof = lambda proof: None,
) -> None:
    """Audit and build an assignment, so that no old lesson goes out, and release it.

    An assignment with test cells is released as nbgrader last generated it.
    """
    course.require(assignment_id)

    def require_audit() -> None:
        if not (
            skip_audit
            or passes_audit(course, assignment_id, show, jobs=None, unconfined=unconfined)
        ):
            raise UserError(
                "Not released, because the audit fails. Mend that, "
                f"or run `autograder release {assignment_id} --force`."
            )

    essential = kind_of(course, assignment_id).files_to_release(require_audit)
    folder = course.release_folder(assignment_id)
    with exclusively(course):
        send_assignment(course, assignment_id, [path.relative_to(folder) for path in essential])
