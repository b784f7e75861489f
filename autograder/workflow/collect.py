"""Takes in the students' work, from the exchange or from a download."""

from collections.abc import Callable
from pathlib import Path

from autograder import lms
from autograder.gradebook.exchange import collect_exchange
from autograder.gradebook.exchange.inbound import Inbound
from autograder.gradebook.gradebook import Gradebook, open_gradebook
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.submission.students import Collection


def collect(
    course: Course,
    assignment_id: str,
    source: Path | None = None,
    *,
    force: bool = False,
    before_due_date: bool = False,
    chosen: Callable[[str], bool] = lambda student: True,
    only: Callable[[Inbound], bool] = lambda submission: True,
) -> Collection:
    """Collect from `source`, which is an LMS's download or a folder, or else from the exchange.

    No attempt is ever lost: one that is replaced, or that does not replace another, is kept aside.
    `before_due_date` and `chosen` are nbgrader's options, and apply to the exchange. So does
    `only`, which picks the submissions there that are looked at.
    """
    course.require(assignment_id)
    with exclusively(course), open_gradebook(course) as book:
        if source is not None:
            return _collect_download(book, assignment_id, source, force)
        return collect_exchange(
            course,
            book,
            assignment_id,
            force=force,
            before_due_date=before_due_date,
            chosen=chosen,
            only=only,
        )


def _collect_download(book: Gradebook, assignment_id: str, source: Path, force: bool) -> Collection:
    students = list(book.students().values())
    collection = lms.collect_download(
        source, book, assignment_id, students, force, aliases=book.aliases()
    )
    book.save_students(collection.new_students)
    if collection.new_students:
        ids = ", ".join(each.id for each in collection.new_students)
        collection.notes.append(f"Added as new students: {ids}.")
    return collection
