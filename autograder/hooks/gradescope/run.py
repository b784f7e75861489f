"""Grades the one submission in Gradescope's folders, and writes results.json.

A fault of the grader must not become a score of 0. So it writes no results at all, and puts the
reason in the log: Gradescope then shows that the autograder failed.

With `--rehearse`, which setup.sh passes, it only loads the assignment. A missing library then fails
the build of the image, and not the first student.
"""

import json
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec

from autograder.course.assignment import VISIBLE_CHECKS, load_assignment
from autograder.course.result import Result
from autograder.course.settings import load_course
from autograder.course.submission import Submission, Unreadable, read_folder
from autograder.errors import UserError
from autograder.grading import tasks
from autograder.grading.job import Job
from autograder.grading.outline import Outline
from autograder.hooks.gradescope import memory, results
from autograder.hooks.gradescope.layout import COURSE, MAY_RUN_UNCONFINED, OUTLINE
from autograder.sandbox.confine import obstacle
from autograder.workers.container import GRADER_MB
from autograder.workers.pool import Pool


def job_in(root: Path) -> Job:
    """Read the job from the unpacked zip."""
    source = root / "source"
    course = load_course(source / COURSE)
    assignment = load_assignment(course, course.assignment_ids()[0])
    unconfined = bool(obstacle()) and (source / MAY_RUN_UNCONFINED).exists()
    outline = msgspec.msgpack.decode((source / OUTLINE).read_bytes(), type=Outline)
    job = Job.of(course, assignment, unconfined=unconfined)
    # All of `root` is secret: submission_metadata.json holds the scores of earlier attempts.
    return replace(job, secrets=(root.resolve(),), examples=outline.examples)


def results_for(root: Path) -> results.Json:
    """Grade the submission. Raises `UserError` if the fault is not the student's."""
    job = job_in(root)
    job.require_confinement()
    try:
        submission = read_folder(root / "submission", "student", job.assignment)
    except Unreadable as problem:
        return results.unreadable(str(problem))
    intended_mb = job.limits.memory_mb
    job = replace(job, limits=memory.fitted(job.limits, memory.container_mb()))
    hidden = _graded(job, submission)
    visible = _graded(replace(job, checks=VISIBLE_CHECKS, examples={}), submission)
    warnings = []
    if job.limits.memory_mb < intended_mb and hidden.score != hidden.max_score:
        warnings.append(
            f"The container leaves student code {job.limits.memory_mb} MB, not the course's "
            f"{intended_mb}. If points were lost for memory, raise the container's size to "
            f"{intended_mb + GRADER_MB} MB and grade again."
        )
        if memory.ran_out(hidden):  # with the course's limit, it might not have
            raise UserError(f"The submission ran out of memory. {warnings[0]}")
    return results.graded(visible, hidden, warnings)


def _graded(job: Job, submission: Submission) -> Result:
    with closing(Pool(job, 1)) as pool:
        result = pool.grade(submission)
    if result.status == "error":
        raise UserError(result.message)
    return result


def rehearse(root: Path) -> None:
    """Run the set-up cells, and the checks on the solution. No student's code runs."""
    with closing(Pool(replace(job_in(root), confined=False), 1)) as pool:
        pool.run(tasks.prepare)


def main(folder: str, *options: str) -> None:
    root = Path(folder)
    try:
        if "--rehearse" in options:
            rehearse(root)
        else:
            content = json.dumps(results_for(root), indent=1)
            (root / "results" / "results.json").write_text(content)
    except UserError as error:
        sys.exit(f"The grader failed, so it gives no score: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
