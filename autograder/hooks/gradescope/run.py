"""Grades the one submission in Gradescope's folders, and writes results.json."""

import json
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from autograder.course.assignment import VISIBLE_CHECKS, load_assignment
from autograder.course.result import ExerciseResult, Result
from autograder.course.settings import load_course
from autograder.course.submission import Submission, Unreadable, read_folder
from autograder.errors import UserError
from autograder.grading.job import Job
from autograder.hooks.gradescope.bundle import MAY_RUN_UNCONFINED
from autograder.reports.terminal import finding_text, printable
from autograder.sandbox.confine import obstacle
from autograder.workers.batch import settle_inputs
from autograder.workers.pool import Pool

Json = dict[str, Any]
OUR_FAULT = "The grader failed. This is not your grade: please tell a TA."


def results_for(root: Path) -> Json:
    course = load_course(root / "source" / "course")
    assignment = load_assignment(course, course.assignment_ids()[0])
    unconfined = bool(obstacle()) and (root / "source" / MAY_RUN_UNCONFINED).exists()
    job = Job.of(course, assignment, unconfined=unconfined)
    try:
        job.require_confinement()
        submission = read_folder(root / "submission", "student", assignment)
        with closing(Pool(job, 1)) as pool:
            settle_inputs(pool, course.work_dir)
            hidden = _graded(pool, submission)
        with closing(Pool(replace(job, checks=VISIBLE_CHECKS), 1)) as pool:
            visible = _graded(pool, submission)
    except FileNotFoundError:
        return {"score": 0, "output": "No notebook or Python file was handed in."}
    except Unreadable as problem:
        return {"score": 0, "output": f"{problem} Please hand it in again."}
    except UserError as error:
        return {"score": 0, "output": OUR_FAULT, "tests": [_for_staff(str(error))]}
    tests = [
        _test(f"{name} (visible checks)", each, "visible")
        for name, each in visible.exercises.items()
    ]
    tests += [_test(name, each, "after_published") for name, each in hidden.exercises.items()]
    tests += [_for_staff(text) for text in hidden.doubts]
    lines = [
        "The visible checks show now. Hidden checks set your score, and show later.",
        *visible.notes,
    ]
    return {"output": printable("\n".join(lines)), "output_format": "text", "tests": tests}


def _graded(pool: Pool, submission: Submission) -> Result:
    if (result := pool.grade(submission)).status == "error":
        raise UserError(result.message)
    return result


def _test(name: str, result: ExerciseResult, visibility: str) -> Json:
    parts = [*map(finding_text, result.findings), result.help_note]
    return {
        "name": name,
        "score": result.score,
        "max_score": result.max_score,
        "status": "passed" if result.passed else "failed",
        "output": printable("\n\n".join(parts).strip()),
        "output_format": "text",
        "visibility": visibility,
    }


def _for_staff(text: str) -> Json:
    entry = {"name": "For the TA", "score": 0, "max_score": 0, "visibility": "hidden"}
    return entry | {"output": printable(text), "output_format": "text"}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "results" / "results.json").write_text(json.dumps(results_for(folder), indent=1))
