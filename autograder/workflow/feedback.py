"""Writes the students' feedback pages from what the gradebook holds now, and hands them back."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from autograder.assignment.loading import load_assignment
from autograder.assignment.model import Assignment
from autograder.engines.job import Job
from autograder.errors import UserError, is_disk_full
from autograder.gradebook.attempt_files import SECRET, TIMESTAMP, note_in
from autograder.gradebook.attempts import Collected
from autograder.gradebook.edits import keep_page_edits, sealed
from autograder.gradebook.exchange.outbound import notebook_names, return_address, send_feedback
from autograder.gradebook.gradebook import Gradebook, open_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.work import WorkReader
from autograder.gradebook.workspace import exclusively, replace_file, set_permissions
from autograder.reports.feedback import feedback_page
from autograder.settings.course import Course
from autograder.submission.result import Result
from autograder.submission.students import Standing, State
from autograder.submission.work import Work
from autograder.workflow.kinds import AssignmentKind, kind_of


@dataclass(frozen=True)
class Feedback:
    """What one run of `feedback` did. Students are listed by id."""

    pages: dict[str, Path] = field(default_factory=dict)
    released: list[str] = field(default_factory=list)  # whose page arrived in the exchange
    undelivered: list[str] = field(default_factory=list)  # whose page the exchange did not take
    remarks: list[tuple[str, str]] = field(default_factory=list)  # a student, and what to know


def give_feedback(
    course: Course,
    assignment_id: str,
    *,
    release: bool = False,
    chosen: Callable[[str], bool] = lambda student: True,
) -> Feedback:
    """Write each chosen student's page, and with `release` put it in the exchange.

    Releasing always writes the pages first, so that none goes out with an old grade on it.
    """
    course.require(assignment_id)
    course.require_supported(assignment_id)
    with exclusively(course), open_gradebook(course) as book:
        ledger = Ledger(course, book, assignment_id)
        results = graded_results(ledger)
        standings = [
            each
            for each in ledger.settle()
            if each.state != State.MISSING
            and chosen(each.student.id)
            and not course.excludes(each.student.id)
        ]
        feedback = _write_pages(ledger, standings, results)
        if release:
            _release(book, assignment_id, feedback)
            released = set(feedback.released)
            ledger.mark_returned([each for each in standings if each.student.id in released])
        return feedback


def graded_results(ledger: Ledger) -> dict[str, Result]:
    """Return the stored results by student, or stop if there is none."""
    results = ledger.book.results(ledger.id)
    if not results:
        raise UserError(f"Nothing is graded yet. Run `autograder grade {ledger.id}` first.")
    return results


def work_reader(ledger: Ledger) -> WorkReader:
    """Make a reader of the students' work, which knows the earlier names of exercises."""
    job = ledger.job or Job.of(ledger.course, load_assignment(ledger.course, ledger.id))
    return kind_of(ledger.course, ledger.id).reader(ledger.book, job)


def _write_pages(ledger: Ledger, standings: list[Standing], results: dict[str, Result]) -> Feedback:
    kind, reader = kind_of(ledger.course, ledger.id), work_reader(ledger)
    feedback = Feedback()
    for standing in standings:
        student = standing.student.id
        if student not in results:
            by_stock = standing.state == State.GRADED
            reason = "was graded by stock nbgrader" if by_stock else standing.holdup
            feedback.remarks.append((student, f"{reason}, so has no page: run `autograder grade`"))
            continue
        page = write_page(ledger, kind, standing, results[student], reader.read(student))
        if page:
            feedback.pages[student] = page
        if standing.holdup:
            remark = standing.holdup if page else f"{standing.holdup}, so has no page"
            feedback.remarks.append((student, remark))
    return feedback


def write_page(
    ledger: Ledger, kind: AssignmentKind, standing: Standing, result: Result, work: Work
) -> Path | None:
    """Write one student's page, or remove it if their grade no longer holds or never did.

    A new page takes the old one's place in one step, so a killed run leaves one or the other.
    """
    course, student = ledger.course, standing.student.id
    folder = course.folder("feedback", student, ledger.id)
    folder.mkdir(parents=True, exist_ok=True)
    old_pages = [folder / name for name in os.listdir(folder) if name.endswith(".html")]
    for old in old_pages:
        keep_page_edits(course, old)

    pages = []
    if standing.state in (State.GRADED, State.UNREADABLE):
        blocks = kind.page_blocks(work, standing, result)
        content = sealed(feedback_page(standing, result, blocks).encode())
        submitted = course.folder("submitted", student, ledger.id)
        pages = [folder / f"{name}.html" for name in _page_names(work.assignment, submitted)]
        for page in pages:
            replace_file(page, content)
        set_permissions(course, "GenerateFeedback", pages)
        if student in ledger.work:
            _copy_address(ledger.work[student], folder)
    for old in set(old_pages) - set(pages):
        old.unlink()
    return pages[0] if pages else None


def _page_names(assignment: Assignment, submitted: Path) -> list[str]:
    """Name the page as stock nbgrader would: after each notebook that was asked for and came."""
    asked, came = assignment.notebook_names, notebook_names(submitted)
    return [name for name in asked if name in came] or came[:1] or asked[:1]


def _copy_address(work: Collected, folder: Path) -> None:
    """Put beside a page the two files that stock nbgrader needs to release it."""
    texts = {TIMESTAMP: work.exchange_stamp, SECRET: note_in(work.folder / SECRET)}
    for name, text in texts.items():
        if text:
            replace_file(folder / name, text.encode())
        else:
            (folder / name).unlink(missing_ok=True)


def _release(book: Gradebook, assignment_id: str, feedback: Feedback) -> None:
    """Send each page, and add the outcome to `feedback`. One failure stops no other page."""
    for student, page in feedback.pages.items():
        address = return_address(book, student, assignment_id)
        if address is None:
            feedback.remarks.append((student, "did not use the exchange: send the page yourself"))
            continue
        try:
            send_feedback(book.course, assignment_id, page, address)
        except UserError as error:
            if is_disk_full(error):
                raise
            feedback.undelivered.append(student)
            feedback.remarks.append((student, f"got no page. {error}"))
        else:
            feedback.released.append(student)
