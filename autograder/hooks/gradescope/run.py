"""Grades the one submission in Gradescope's folders, and writes results.json.

A fault of the grader must not become a score of 0. So it writes no results at all, and puts the
reason in the log: Gradescope then shows that the autograder failed.

Gradescope gives 0 to a run that passes its timeout. So each set of checks has a deadline, and
student code is stopped ever sooner as that nears. The hidden checks, with the points, go first.

With `--rehearse`, which setup.sh passes, it only loads the assignment. A missing library then fails
the build of the image, and not the first student.
"""

import json
import sys
import threading
import time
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
from autograder.hooks.gradescope.layout import COURSE, MAY_RUN_UNCONFINED, OUTLINE, TIMEOUT
from autograder.sandbox.confine import obstacle
from autograder.workers.container import GRADER_MB
from autograder.workers.pool import Pool

# Parts of Gradescope's timeout.
HIDDEN_BY, VISIBLE_BY = 0.75, 0.9
STOP_AT = 0.95  # whatever still runs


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
    began, seconds = time.monotonic(), 60 * float((root / "source" / TIMEOUT).read_text())
    job = job_in(root)
    job.require_confinement()
    try:
        submission = read_folder(root / "submission", "student", job.assignment)
    except Unreadable as problem:
        return results.unreadable(str(problem))
    intended_mb = job.limits.memory_mb
    job = replace(job, limits=memory.fitted(job.limits, memory.container_mb()))
    stop_at = began + STOP_AT * seconds
    hidden = _graded(replace(job, deadline=began + HIDDEN_BY * seconds), submission, stop_at)
    if hidden is None:
        raise UserError("The hidden checks did not end within the timeout.")
    warnings = []
    if any(each.mistake == "timeout" for each in hidden.exercises.values()):
        warnings.append(
            f"Code was stopped for time. The hidden checks took {time.monotonic() - began:.0f} s "
            f"of the {seconds:.0f} s that a run has. If the code is only slow, raise Gradescope's "
            "timeout, make the zip again with --timeout, and grade again."
        )
    shown = replace(job, checks=VISIBLE_CHECKS, examples={}, deadline=began + VISIBLE_BY * seconds)
    visible = _graded(shown, submission, stop_at)
    if job.limits.memory_mb < intended_mb and hidden.score != hidden.max_score:
        warnings.append(
            f"The container leaves student code {job.limits.memory_mb} MB, not the course's "
            f"{intended_mb}. If points were lost for memory, raise the container's size to "
            f"{intended_mb + GRADER_MB} MB and grade again."
        )
        if memory.ran_out(hidden):  # with the course's limit, it might not have
            raise UserError(f"The submission ran out of memory. {warnings[0]}")
    return results.graded(visible, hidden, warnings)


def _graded(job: Job, submission: Submission, stop_at: float) -> Result | None:
    """Grade a submission, or return None if that has not ended by `stop_at`."""
    with closing(Pool(job, 1)) as pool:
        timer = threading.Timer(stop_at - time.monotonic(), pool.close)
        timer.daemon = True
        timer.start()
        result = pool.grade(submission)
        timer.cancel()
    if result.status != "error":
        return result
    if time.monotonic() >= stop_at:
        return None
    raise UserError(result.message)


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
            content = results_for(root)
            (root / "results" / "results.json").write_text(json.dumps(content, indent=1))
            for note in content.get("extra_data", {}).get(results.FOR_STAFF, ()):
                print(f"For the TA: {note}")
    except UserError as error:
        sys.exit(f"The grader failed, so it gives no score: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
