"""The former call of reports.formgrader, until its caller has moved."""

from autograder.course.assignment import Assignment
from autograder.course.result import Result
from autograder.course.submission import Submission
from autograder.course.work import Work
from autograder.course.written import Writing
from autograder.reports.formgrader import formgrader_notebook


def autograded_notebook(
    assignment: Assignment,
    points: dict[str, float],
    submission: Submission,
    writing: Writing,
    result: Result,
) -> bytes:
    return formgrader_notebook(Work(assignment, submission, writing), points, result)
