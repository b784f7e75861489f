"""Shows a student's attempts, chooses the one that counts, and corrects its time."""

from dataclasses import dataclass
from datetime import datetime

from autograder.errors import UserError
from autograder.gradebook.attempt_files import Attempt
from autograder.gradebook.attempts import Attempts, collected
from autograder.gradebook.gradebook import Gradebook, open_gradebook, read_gradebook
from autograder.gradebook.groups import Groups
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.settings.times import UnclearTime


@dataclass(frozen=True)
class ListedAttempt:
    """One attempt, under the number by which a TA can choose it."""

    number: int
    counts: bool
    attempt: Attempt


def list_attempts(course: Course, assignment_id: str, student: str) -> list[ListedAttempt]:
    """List a student's attempts, the oldest first."""
    with read_gradebook(course) as book:
        attempts = _attempts_of(book, assignment_id, student)
        counts = student not in _groups(book, assignment_id).superseded(student)
        return [
            ListedAttempt(number, counts and folder == attempts.graded, attempts.read(folder))
            for number, folder in enumerate(attempts.folders(), 1)
        ]


def use_attempt(
    course: Course, assignment_id: str, student: str, number: int, *, by: str = ""
) -> bool:
    """Make an attempt count, for the student's group too. Return False if it counted already."""
    with exclusively(course), open_gradebook(course) as book:
        Attempts.of(book, student, assignment_id).finish_swap()  # or the numbers would shift
        attempts = _attempts_of(book, assignment_id, student)
        folders = attempts.folders()
        if not 1 <= number <= len(folders):
            raise UserError(f"{student} has no attempt {number}. The last is {len(folders)}.")
        is_other = folders[number - 1] != attempts.graded
        if is_other:
            attempts.choose(folders[number - 1], by=by)
        return _groups(book, assignment_id).prefer(student, by=by) or is_other


def set_time(course: Course, assignment_id: str, student: str, written: str) -> datetime:
    """Correct when a student's work was handed in. Return that time in the course's zone."""
    try:
        moment = course.read_time(written)
    except UnclearTime as problem:
        raise UserError(f"{problem}.") from None
    with exclusively(course), open_gradebook(course) as book:
        _attempts_of(book, assignment_id, student).set_time(moment)
    return moment.astimezone(course.timezone)


def _groups(book: Gradebook, assignment_id: str) -> Groups:
    return Groups(book, assignment_id, collected(book, assignment_id))


def _attempts_of(book: Gradebook, assignment_id: str, student: str) -> Attempts:
    book.course.require(assignment_id)
    if student not in book.course.folders("submitted", assignment_id):
        raise UserError(f"Nothing of {student!r} has been collected for {assignment_id}.")
    return Attempts.of(book, student, assignment_id)
