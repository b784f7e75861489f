"""What staff read of an assignment: the page on how the class did, and one student's work."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from autograder.errors import UserError
from autograder.gradebook.gradebook import read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.workspace import write_output
from autograder.reports.class_report import Addresses, report_page
from autograder.reports.feedback import feedback_page
from autograder.settings.course import Course
from autograder.submission.students import Mark, Standing, State, by_label
from autograder.workflow.attempts import ListedAttempt, list_attempts
from autograder.workflow.feedback import graded_results
from autograder.workflow.kinds import kind_of
from autograder.workflow.pages import work_reader


class StudentReport(NamedTuple):
    """One student's grade in one assignment, with the work that it is for."""

    standing: Standing
    submitter: str  # another member of their group may have handed it in
    submission: str
    marks: dict[str, Mark]  # by the name of the question
    attempts: list[ListedAttempt]


def write_report(course: Course, assignment_id: str, output: Path | None = None) -> Path:
    """Write the class report, and return its path. Nothing else is written."""
    output = output or _default_folder(course) / f"{assignment_id}.html"
    write_output(output, class_report(course, assignment_id, output.parent).encode())
    return output


def class_report(course: Course, assignment_id: str, place: Path | Addresses) -> str:
    """Make the class report for a folder, or with the given addresses of students' pages."""
    course.require(assignment_id)
    with read_gradebook(course) as book:
        ledger = Ledger(course, book, assignment_id)
        results, standings = graded_results(ledger), ledger.standings()
        reader = work_reader(ledger)
    graded = {each.submitter: each for each in standings if each.state != State.UNGRADED}
    current = [results[student] for student in graded if student in results]
    style = kind_of(course, assignment_id).report_style
    return report_page(assignment_id, standings, current, reader, place, style)


def student_report(course: Course, assignment_id: str, student: str) -> StudentReport:
    course.require(assignment_id)
    with read_gradebook(course) as book:
        ledger = Ledger(course, book, assignment_id)
        standing = _standing_of(ledger, student)
        submitter = standing.submitter
        submission = book.submission_ids(assignment_id).get(submitter, "")
    attempts = list_attempts(course, assignment_id, submitter) if submitter in ledger.work else []
    return StudentReport(standing, submitter, submission, by_label(standing.marks), attempts)


def work_page(course: Course, assignment_id: str, student: str) -> str:
    """Make a student's whole feedback page for staff, even while their own is restricted."""
    course.require(assignment_id)
    with read_gradebook(course) as book:
        ledger = Ledger(course, book, assignment_id)
        standing = _standing_of(ledger, student)
        submitter = standing.submitter
        result = book.results(assignment_id, [submitter]).get(submitter)
        if result is None or standing.state != State.GRADED:
            raise UserError(f"{student} has no graded work. `autograder grade` may make it.")
        work = work_reader(ledger).read(submitter)
    blocks = kind_of(course, assignment_id).page_blocks(work, standing, result)
    return feedback_page(standing, result, blocks)


def _standing_of(ledger: Ledger, student: str) -> Standing:
    found = next((each for each in ledger.standings() if each.student.id == student), None)
    if found is None:
        raise UserError(f"There is no student {student!r} in {ledger.id}.")
    return found


def _default_folder(course: Course) -> Path:
    """Return reports/ in the work folder, or a private temporary folder for a read-only archive."""
    if os.access(course.private_dir, os.W_OK):
        return course.private_dir / "reports"
    return Path(tempfile.mkdtemp(prefix="autograder-report-"))
