"""Commands for writing, proving and releasing assignments."""

import sys

from autograder.cli.base import (
    any_assignment_argument,
    course_command,
    jobs_option,
    unconfined_option,
)
from autograder.course.assignment import load_assignment
from autograder.course.settings import Course


@course_command
@any_assignment_argument
@jobs_option
@unconfined_option
def audit(course: Course, assignment_id: str | None, jobs: int | None, unconfined: bool) -> None:
    """Prove that the checks are fair, strong and secret."""
    chosen = [assignment_id] if assignment_id else course.assignment_ids()
    passed = [_audited(course, each, jobs, unconfined) for each in chosen]
    sys.exit(0 if all(passed) else 1)


def _audited(course: Course, assignment_id: str, jobs: int | None, unconfined: bool) -> bool:
    from autograder.grading.audit.proofs import audit
    from autograder.grading.job import Job
    from autograder.reports.terminal import say, show_proof

    job = Job.of(course, load_assignment(course, assignment_id), unconfined=unconfined)
    job.require_confinement()
    say(assignment_id, "bold")
    passed = True
    for proof in audit(job, jobs):
        show_proof(proof.claim, proof.problems)
        passed = passed and not proof.problems
    return passed
