"""Writes the page on how the class did."""

import os
import tempfile
from pathlib import Path

from autograder.gradebook.gradebook import read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.workspace import write_output
from autograder.reports.class_report import report_page
from autograder.settings.course import Course
from autograder.submission.students import State
from autograder.workflow.feedback import graded_results
from autograder.workflow.kinds import kind_of
from autograder.workflow.pages import work_reader


def write_report(course: Course, assignment_id: str, output: Path | None = None) -> Path:
    """Write the class report, and return its path. Nothing else is written."""
    course.require(assignment_id)
    with read_gradebook(course) as book:
        ledger = Ledger(course, book, assignment_id)
        results, standings = graded_results(ledger), ledger.standings()
        reader = work_reader(ledger)
    graded = [each.student.id for each in standings if each.state != State.UNGRADED]
    current = [results[student] for student in graded if student in results]

    output = output or _default_folder(course) / f"{assignment_id}.html"
    output.parent.mkdir(parents=True, exist_ok=True)
    style = kind_of(course, assignment_id).report_style
    page = report_page(assignment_id, standings, current, reader, output.parent, style)
    write_output(output, page.encode())
    return output


def _default_folder(course: Course) -> Path:
    """Return reports/ in the work folder, or a private temporary folder for a read-only archive."""
    if os.access(course.private_dir, os.W_OK):
        return course.private_dir / "reports"
    return Path(tempfile.mkdtemp(prefix="autograder-report-"))
