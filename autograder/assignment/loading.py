"""Loads an assignment, whichever way it is written."""

import logging

from autograder.assignment.lesson import load_lesson
from autograder.assignment.model import Assignment
from autograder.assignment.stock import load_stock
from autograder.errors import UserError
from autograder.settings.course import Course

log = logging.getLogger(__name__)


def load_assignment(course: Course, assignment_id: str) -> Assignment:
    """Read an assignment, or raise UserError with what is wrong in it."""
    load = load_stock if assignment_id in course.stock_ids() else load_lesson
    return load(course, assignment_id)


def load_if_gradable(course: Course, assignment_id: str) -> Assignment | None:
    """Return None for a stock assignment whose source is gone or damaged: its grades stand."""
    try:
        return load_assignment(course, assignment_id)
    except UserError as error:
        if not course.conventions(assignment_id).allows_stock_grading:
            raise
        log.info("%s cannot be graded: %s", assignment_id, error)
        return None


def require_supported_settings(course: Course, assignment: Assignment) -> None:
    """Stop at any of nbgrader's settings that running this assignment would not follow."""
    course.require_supported(assignment.id)
    assignment.require_runnable()
