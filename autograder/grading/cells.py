"""Chooses how each cell of a submission is run."""

from autograder.course.assignment import Assignment
from autograder.course.submission import Submission
from autograder.execution.plan import Given, PlannedCell, plan_cells


def cells_to_run(submission: Submission, assignment: Assignment) -> list[PlannedCell]:
    """The submission's code cells, each marked as the student's own or as one of the lesson's."""
    return plan_cells(submission, Given.of(assignment))
