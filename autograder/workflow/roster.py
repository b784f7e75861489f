"""Keeps the list of the course's students."""

from pathlib import Path

from autograder import lms
from autograder.course.settings import Course
from autograder.store.gradebook import open_gradebook
from autograder.store.workspace import exclusively


def load_roster(course: Course, path: Path) -> lms.Roster:
    with exclusively(course), open_gradebook(course) as book:
        roster = lms.read_roster(path, list(book.students().values()))
        book.save_students(roster.students)
        return roster
