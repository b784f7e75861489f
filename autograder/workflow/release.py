"""Proves an assignment, and puts it in the exchange."""

import logging
from collections.abc import Callable
from pathlib import Path

from autograder.assignment.model import files_under, load_assignment
from autograder.audit.proofs import Proof, audit
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.gradebook.exchange.outbound import send_assignment
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.submission.loading import load_any, require_supported_settings
from autograder.workflow.build import build

log = logging.getLogger(__name__)

ShowProof = Callable[[Proof], None]


def passes_audit(
    course: Course, assignment_id: str, show: ShowProof, *, jobs: int | None, unconfined: bool
) -> bool:
    """Audit an assignment, showing each proof as it ends."""
    job = Job.of(course, load_any(course, assignment_id), unconfined=unconfined)
    require_supported_settings(course, job.assignment)
    job.require_confinement()
    passed = True
    for proof in audit(job, jobs):
        show(proof)
        passed = passed and not proof.problems
    return passed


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
    if assignment_id in course.stock_ids():
        essential = _generated_notebooks(course, assignment_id)
    else:
        if not (
            skip_audit
            or passes_audit(course, assignment_id, show, jobs=None, unconfined=unconfined)
        ):
            raise UserError(
                "Not released, because the audit fails. Mend that, "
                f"or run `autograder release {assignment_id} --force`."
            )
        essential = files_under(build(course, load_assignment(course, assignment_id)))
    folder = course.release_folder(assignment_id)
    with exclusively(course):
        send_assignment(course, assignment_id, [path.relative_to(folder) for path in essential])


def _generated_notebooks(course: Course, assignment_id: str) -> list[Path]:
    """List the notebooks of a stock assignment's release, and warn of any that is out of date."""
    command = f"`nbgrader generate_assignment {assignment_id} --force`"
    notebooks = sorted(course.release_folder(assignment_id).glob("*.ipynb"))
    if not notebooks:
        raise UserError(f"{assignment_id} has not been generated. Run {command} first.")
    for released in notebooks:
        source = course.source_folder(assignment_id) / released.name
        if source.exists() and source.stat().st_mtime > released.stat().st_mtime:
            log.warning("%s is newer than what is released. To send it, run %s.", source, command)
    return notebooks
