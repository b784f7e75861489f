"""Writes the students' feedback pages from what the gradebook holds now, and hands them back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from autograder import lms
from autograder.errors import UserError, is_disk_full
from autograder.gradebook.exchange.outbound import return_address, send_feedback
from autograder.gradebook.gradebook import Gradebook, open_gradebook, read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.submission.result import Result
from autograder.submission.students import Standing, State, Student
from autograder.workflow.pages import HAS_A_PAGE, Pages, pages_lock

NO_ADDRESS = "did not use the exchange: send the page yourself"


@dataclass(frozen=True)
class Feedback:
    """What one run of `feedback` did. Students are listed by id."""

    open_until: datetime | None  # the last deadline, if that is ahead
    pages: dict[str, Path] = field(default_factory=dict)
    restricted: list[str] = field(default_factory=list)  # whose page has only scores and causes
    released: list[str] = field(default_factory=list)  # whose page arrived in the exchange
    undelivered: list[str] = field(default_factory=list)  # whose page the exchange did not take
    remarks: list[tuple[str, str]] = field(default_factory=list)  # a student, and what to know

    @property
    def restriction(self) -> str:
        """Tell staff why pages are not whole, or return "" if all are."""
        if not self.restricted:
            return ""
        lead = f"Pages with scores and causes only: {len(self.restricted)}."
        if self.open_until:
            return (
                f"{lead} Somebody may hand in until {self.open_until:%Y-%m-%d %H:%M %Z}. "
                "Release the feedback after that, to give whole pages."
            )
        return f"{lead} Release the feedback to give whole pages, also if you upload them yourself."


def give_feedback(
    course: Course,
    assignment_id: str,
    *,
    release: bool = False,
    chosen: Callable[[str], bool] = lambda student: True,
) -> Feedback:
    """Write each chosen student's page, and with `release` put it in the exchange.

    Releasing is what makes pages whole, once the last deadline has passed. It does so in feedback/
    too, for work that came by another way than the exchange.
    """
    course.require(assignment_id)
    course.require_supported(assignment_id)
    with exclusively(course), open_gradebook(course) as book:
        ledger = Ledger(course, book, assignment_id).ask_exchange()
        results = graded_results(ledger)
        ledger.term.check_students()
        with pages_lock(course):
            standings = [
                each
                for each in ledger.sync()
                if each.state != State.MISSING
                and chosen(each.student.id)
                and not course.excludes(each.student.id)
            ]
            pages = Pages(ledger)
            if release:
                with_page = (each for each in standings if each.state in HAS_A_PAGE)
                pages.release([each.student.id for each in with_page if each.submitter in results])
                book.commit()
            feedback = _write_pages(ledger, pages, standings, results)
        if release:
            _release(book, assignment_id, feedback)
            released = set(feedback.released)
            ledger.mark_returned([each for each in standings if each.student.id in released])
        return feedback


def pack_pages(
    course: Course, assignment_id: str, given: Feedback, output: Path, worksheet: Path | None
) -> lms.ExportSummary:
    """Copy the pages just written into one folder, or with Moodle's worksheet into its zip."""
    with pages_lock(course), read_gradebook(course) as book:
        known = {each: Student(each) for each in given.pages} | book.students()
        pages = {student: given.pages.get(id) for id, student in known.items()}
        if worksheet:
            return lms.write_moodle_zip(output, pages, worksheet, book.aliases(), assignment_id)
        return lms.write_folder(output, pages)


def graded_results(ledger: Ledger) -> dict[str, Result]:
    """Return the stored results by student, or stop if there is none."""
    results = ledger.book.results(ledger.id)
    if not results:
        raise UserError(f"Nothing is graded yet. Run `autograder grade {ledger.id}` first.")
    return results


def _write_pages(
    ledger: Ledger, pages: Pages, standings: list[Standing], results: dict[str, Result]
) -> Feedback:
    feedback, entries = Feedback(pages.open_until), ledger.book.entries(ledger.id)
    for standing in standings:
        student, submitter = standing.student.id, standing.submitter
        if submitter not in results:
            by_stock = standing.state == State.GRADED
            reason = "was graded by stock nbgrader" if by_stock else standing.holdup
            feedback.remarks.append((student, f"{reason}, so has no page: run `autograder grade`"))
            continue
        page = pages.write(standing, results[submitter], entries[submitter])
        if page:
            feedback.pages[student] = page
            if not pages.is_whole(student, entries[submitter]):
                feedback.restricted.append(student)
        if standing.holdup:
            remark = standing.holdup if page else f"{standing.holdup}, so has no page"
            feedback.remarks.append((student, remark))
    return feedback


def _release(book: Gradebook, assignment_id: str, feedback: Feedback) -> None:
    """Send each page, and add the outcome to `feedback`. One failure stops no other page."""
    for student, page in feedback.pages.items():
        address = return_address(book, student, assignment_id)
        if address is None:
            feedback.remarks.append((student, NO_ADDRESS))
            continue
        try:
            send_feedback(book.course, assignment_id, _content_of(page), address)
        except UserError as error:
            if is_disk_full(error):
                raise
            feedback.undelivered.append(student)
            feedback.remarks.append((student, f"got no page. {error}"))
        else:
            feedback.released.append(student)


def _content_of(page: Path) -> bytes:
    try:
        return page.read_bytes()
    except FileNotFoundError:
        raise UserError("Their grade has just changed. Release the feedback again.") from None
