"""Takes in the students' work, from the exchange or from a download."""

from pathlib import Path

from autograder import lms
from autograder.course.settings import Course
from autograder.store.exchange import (
    collect_exchange,
)
from autograder.store.gradebook import open_gradebook
from autograder.store.workspace import exclusively


def collect(
    course: Course, assignment_id: str, source: Path | None = None, *, force: bool = False
) -> lms.Collection:
    course.require(assignment_id)
    with exclusively(course):
        if source is None:
            return collect_exchange(course, assignment_id, force)
        with open_gradebook(course) as book:
            students = list(book.students().values())
            collection = lms.collect_download(source, course, assignment_id, students, force)
            book.save_students(collection.new_students)
            if new := ", ".join(each.id for each in collection.new_students):
                collection.notes.append(f"Added as new students: {new}.")
            return collection
