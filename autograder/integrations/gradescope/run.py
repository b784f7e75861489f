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
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import psutil
from msgspec import structs

from autograder.assignment.lesson import load_lesson
from autograder.assignment.model import VISIBLE_CHECKS
from autograder.diagnosis.faults import FOR_MEMORY
from autograder.engines import tasks
from autograder.engines.job import Inputs, Job
from autograder.errors import UserError
from autograder.integrations.gradescope.layout import COURSE, MAY_RUN_UNCONFINED, OUTLINE, TIMEOUT
from autograder.reports.terminal import finding_text, printable
from autograder.sandbox.confine import obstacle
from autograder.settings.course import Limits, load_course
from autograder.source.notebooks import Unreadable
from autograder.submission.doubts import Doubt
from autograder.submission.loading import read_folder
from autograder.submission.model import Submission
from autograder.submission.result import ExerciseResult, Result
from autograder.workers.container import GRADER_MB, memory_quota_mb
from autograder.workers.pool import Pool

# Gradescope gives 768 MB by default, and our default limit is 1,024. Left at that, a greedy
# function would get the whole container killed, and nobody would learn why.
LEAST_STUDENT_MB = 128


def container_mb() -> int:
    """Find how much memory this container may use."""
    installed: int = psutil.virtual_memory().total // 2**20
    return min(installed, memory_quota_mb() or installed)


def fitted(limits: Limits, available_mb: int) -> Limits:
    """Lower the memory limit, if need be, to what the container has left for student code."""
    room = available_mb - GRADER_MB
    if room < min(LEAST_STUDENT_MB, limits.memory_mb):
        raise UserError(
            f"The container's {available_mb} MB are too few to grade in. "
            "Raise the container's size in the assignment's settings."
        )
    return structs.replace(limits, memory_mb=min(limits.memory_mb, room))


def ran_out(result: Result) -> bool:
    """Tell whether a call or a statement was stopped at the memory limit."""
    findings = (finding for each in result.exercises.values() for finding in each.findings)
    return any(FOR_MEMORY in text for text in (*result.notes, *(each.message for each in findings)))


# The contents of results.json.


Json = dict[str, Any]
FOR_STAFF = "for_the_ta"
STAFF_WILL_LOOK = "Your score is not final: the course's staff will look at this submission."


def graded(
    visible: Result | None,
    hidden: Result,
    for_staff: Iterable[str] = (),
    settle: dict[str, str] | None = None,
) -> Json:
    """Show the visible checks at once, if there was time for them, and the hidden ones later.

    Notes for the staff are no tests, since one hidden test would hide the student's total.
    """
    tests = [
        _test(f"{name} (visible checks)", each, "visible")
        for name, each in (visible.exercises if visible else {}).items()
    ]
    hidden, scores = _settled(hidden, settle or {})
    for name, each in hidden.exercises.items():
        tests.append(_test(name, each, "after_published"))
        if name in scores:
            status = "passed" if scores[name] == each.max_score else "failed"
            tests[-1] |= {"score": scores[name], "status": status}
    lines = [
        "The visible checks show now." if visible else "No time was left for the visible checks.",
        "Hidden checks set your score, and show later.",
        *([STAFF_WILL_LOOK] if hidden.doubts else ()),
        *(visible.notes if visible else ()),
    ]
    for_staff = (*map(_in_words, hidden.doubts), *hidden.ta_notes, *for_staff)
    return {
        "output": printable("\n".join(lines)),
        "output_format": "text",
        "stdout_visibility": "hidden",
        "extra_data": {FOR_STAFF: [printable(text) for text in for_staff]},
        "tests": tests,
    }


def _in_words(doubt: Doubt) -> str:
    """Say what staff are to decide, with the scores that each choice gives."""
    choices = []
    for choice in doubt.choices:
        scores = ", ".join(f"{name} {score or 0:g}" for name, score in choice.scores.items())
        choices.append(f"{choice.meaning} ({scores})" if scores else choice.meaning)
    return f"{doubt.evidence} Please decide: {', or '.join(choices)}."


def _settled(result: Result, settle: dict[str, str]) -> tuple[Result, dict[str, float | None]]:
    """Leave only the doubts that the course has not settled, and return the scores of the rest."""
    scores: dict[str, float | None] = {}
    for doubt in result.doubts:
        if (choice := doubt.choice(settle.get(doubt.kind, ""))) and choice != doubt.choices[0]:
            scores |= choice.scores
    still_open = tuple(each for each in result.doubts if each.kind not in settle)
    return structs.replace(result, doubts=still_open), scores


def unreadable(reason: str) -> Json:
    """Give no points, for a reason that the student can mend."""
    output = printable(f"{reason} Please hand it in again.")
    return {"score": 0, "output": output, "output_format": "text"}


def _test(name: str, result: ExerciseResult, visibility: str) -> Json:
    parts = [*map(finding_text, result.findings), result.help_note]
    if visibility == "visible" and result.passed:  # a title may say that only the form was checked
        parts += dict.fromkeys(check.title for check in result.checks)
    return {
        "name": name,
        "score": result.score,
        "max_score": result.max_score,
        "status": "passed" if result.passed else "failed",
        "output": printable("\n\n".join(parts).strip()),
        "output_format": "text",
        "visibility": visibility,
    }


# Grading.


# Parts of Gradescope's timeout.
HIDDEN_BY, VISIBLE_BY = 0.75, 0.9
STOP_AT = 0.95  # whatever still runs


def job_in(root: Path) -> Job:
    """Read the job from the unpacked zip."""
    source = root / "source"
    course = load_course(source / COURSE)
    assignment = load_lesson(course, course.lesson_ids()[0])
    unconfined = bool(obstacle()) and (source / MAY_RUN_UNCONFINED).exists()
    inputs = msgspec.msgpack.decode((source / OUTLINE).read_bytes(), type=Inputs)
    job = Job.of(course, assignment, unconfined=unconfined)
    # All of `root` is secret: submission_metadata.json holds the scores of earlier attempts.
    return replace(job, secrets=(root.resolve(),), examples=inputs.examples)


def results_for(root: Path) -> Json:
    """Grade the submission. Raises `UserError` if the fault is not the student's."""
    began, seconds = time.monotonic(), 60 * float((root / "source" / TIMEOUT).read_text())
    job = job_in(root)
    job.require_confinement()
    try:
        submission = read_folder(root / "submission", "student", job.lesson)
    except Unreadable as problem:
        return unreadable(str(problem))
    intended_mb = job.limits.memory_mb
    job = replace(job, limits=fitted(job.limits, container_mb()))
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
    visible = _graded(shown, replace(submission, rivals={}), stop_at)
    if job.limits.memory_mb < intended_mb and hidden.score != hidden.max_score:
        warnings.append(
            f"The container leaves student code {job.limits.memory_mb} MB, not the course's "
            f"{intended_mb}. If points were lost for memory, raise the container's size to "
            f"{intended_mb + GRADER_MB} MB and grade again."
        )
        if ran_out(hidden):  # with the course's limit, it might not have
            raise UserError(f"The submission ran out of memory. {warnings[-1]}")
    return graded(visible, hidden, warnings, load_course(root / "source" / COURSE).settle)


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
            for note in content.get("extra_data", {}).get(FOR_STAFF, ()):
                print(f"For the TA: {note}")
    except UserError as error:
        sys.exit(f"The grader failed, so it gives no score: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
