"""Answers "why did my grade change?"."""

from autograder.course.settings import Course
from autograder.store.gradebook import read_gradebook
from autograder.store.history import Change, history_of
from autograder.workflow.roster import find_student


def grade_history(course: Course, name: str, assignment_id: str | None = None) -> list[Change]:
    """Return every total that a student has had, in one assignment or in all. Writes nothing."""
    if assignment_id:
        course.require(assignment_id)
    with read_gradebook(course) as book:
        student = find_student(course, book, name)
        ids = [assignment_id] if assignment_id else book.assignment_ids()
        return [change for id in ids for change in history_of(book, id, student)]
