"""Keeps the pages in feedback/ up to date, and decides how much each may show.

A page is *restricted* to scores and causes, until a person releases the feedback when nobody may
hand in any more. From then on it is *whole*, for as long as the work is the same and no deadline
is moved past that release. So whatever is in feedback/ can be sent at any time.

Each page ends with a digest of all that it was made from. `refresh_pages` compares that with
today's, and every step that can change a grade ends with it.
"""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from markupsafe import escape

from autograder.assignment.loading import load_assignment
from autograder.assignment.model import Assignment
from autograder.engines.job import Job
from autograder.errors import UserError, is_disk_full
from autograder.gradebook import decisions
from autograder.gradebook.attempt_files import SECRET, TIMESTAMP, note_in
from autograder.gradebook.attempts import Collected
from autograder.gradebook.decisions import RELEASE, RESTRICTED, WHOLE, Decision
from autograder.gradebook.edits import inputs_of, keep_page_edits, pages_in, remove_pages, sealed
from autograder.gradebook.exchange.outbound import notebook_names
from autograder.gradebook.gradebook import Entry, is_writable, read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.term import Term
from autograder.gradebook.work import WorkReader
from autograder.gradebook.workspace import replace_file, set_permissions, share_with_group
from autograder.reports.feedback import feedback_page
from autograder.reports.restricted import restricted_page
from autograder.runtime.reads import digest_of
from autograder.settings.course import CONFIG_NAME, Course
from autograder.submission.result import Result
from autograder.submission.students import Standing, State
from autograder.submission.work import Work
from autograder.workflow.kinds import kind_of

log = logging.getLogger(__name__)

HAS_A_PAGE = (State.GRADED, State.UNREADABLE)
_UNLISTED = ""  # stands for the students whom no roster lists, and who have yet to hand in


def refresh_pages(course: Course, assignment_id: str | None = None) -> None:
    """Write again, or take away, each page that no longer fits its result, marks or dates.

    This needs no lock on the course, and changes nothing in the gradebook or in an archive.
    """
    ids = [assignment_id] if assignment_id else course.all_ids()
    ids = [id for id in ids if course.folders("feedback", id)]
    if not (ids and course.private_dir.is_dir() and is_writable(course)):
        return
    # With slip days each assignment needs the earlier ones, so all are read together, and once.
    for together in [ids] if course.syllabus.slip_days else [[id] for id in ids]:
        with _logging_failure(", ".join(together)):
            if os.path.exists(pages_lock(course).lock_file) or _has_stale_pages(course, together):
                with pages_lock(course), read_gradebook(course) as book:
                    term = Term(book)
                    for id in together:
                        with _logging_failure(id):
                            _pages_now(term, id).refresh()
    if course.is_group_shared:
        share_with_group(course)


@contextmanager
def _logging_failure(assignments: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:  # any command that needs these grades stops at it
        log.info("The pages of %s cannot be checked: %s", assignments, error)
    except OSError as error:
        level = logging.INFO if is_disk_full(error) else logging.WARNING  # the stale ones are gone
        log.log(level, "The pages of %s could not be written again: %s", assignments, error)


def refresh_after_step(course: Course, assignment_id: str | None) -> None:
    """Refresh the pages after a step on one assignment, or else on the whole course.

    Late in a term, checking every assignment takes seconds. A step on one can reach the others'
    pages only through slip days, or by being the first after an edit of the settings.
    """
    settings, note = digest_of(course.root / CONFIG_NAME), course.private_dir / ".pages.settings"
    is_edited = note_in(note) != settings
    is_alone = assignment_id in course.all_ids() and not (is_edited or course.syllabus.slip_days)
    refresh_pages(course, assignment_id if is_alone else None)
    if is_edited and os.path.exists(pages_lock(course).lock_file):
        with suppress(OSError):  # then the next step checks them all, too
            replace_file(note, settings.encode())


def _has_stale_pages(course: Course, assignment_ids: list[str]) -> bool:
    """Look without the lock, whose file a query would otherwise add to a past term's course."""
    with read_gradebook(course) as book:
        term = Term(book)
        return any(_pages_now(term, id).stale() for id in assignment_ids)


def _pages_now(term: Term, assignment_id: str) -> "Pages":
    """Ask the exchange as an export does, so that no page is final where that is blank."""
    return Pages(Ledger(term.course, term.book, assignment_id, term=term).ask_exchange())


def pages_lock(course: Course) -> FileLock:
    """Held from reading grades to writing their pages, so that an older page never comes last."""
    return FileLock(course.private_dir / ".pages.lock")


def work_reader(ledger: Ledger) -> WorkReader:
    """Make a reader of the students' work, which knows the earlier names of exercises."""
    job = ledger.job or Job.of(ledger.course, load_assignment(ledger.course, ledger.id))
    return kind_of(ledger.course, ledger.id).reader(ledger.book, job)


class Pages:
    """The feedback pages of one assignment. Whoever writes them holds `pages_lock`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._course = ledger, ledger.course
        self._kind = kind_of(ledger.course, ledger.id)
        self._releases = {
            (each.student, each.digest): each
            for each in decisions.read(ledger.book, ledger.id, topic=RELEASE)
        }

    @cached_property
    def reader(self) -> WorkReader:
        return work_reader(self._ledger)

    # How much a page shows

    @cached_property
    def closes(self) -> datetime | None:
        """The last moment at which anyone may hand in, or None if there is no due date."""
        ledger, term = self._ledger, self._ledger.term
        students = {*ledger.book.students(), *ledger.work, *ledger.deadline.extensions}
        students |= {*self._course.syllabus.extra_days, _UNLISTED}
        moments = (term.last_moment(ledger.id, student) for student in students - ledger.dropped)
        last = max(filter(None, moments), default=None)
        return last and last.astimezone(self._course.timezone)

    @property
    def open_until(self) -> datetime | None:
        """The same as `closes`, but only while that is ahead."""
        return self.closes if self.closes and self.closes >= datetime.now(UTC) else None

    def release_of(self, student: str) -> Decision | None:
        """Find the last release by a person of the work that counts now."""
        return self._releases.get((student, self._work_digest(student)))

    def release(self, students: list[str]) -> None:
        """Record that a person releases these students' feedback now. The caller commits."""
        choice = RESTRICTED if self.open_until else WHOLE
        for student in students:
            earlier = self.release_of(student)
            if earlier and (choice == RESTRICTED or self._is_released_whole(student)):
                continue
            decision = Decision(student, RELEASE, self._work_digest(student), choice)
            decisions.record(self._ledger.book, self._ledger.id, decision)
            now = datetime.now(UTC)
            self._releases[student, decision.digest] = decision._replace(decided_at=now)

    def awaits_whole(self, student: str) -> bool:
        """Tell whether a student was given the restricted page, and can now have the whole one."""
        is_restricted = self.release_of(student) and not self._is_released_whole(student)
        return bool(is_restricted) and not self.open_until

    def is_whole(self, student: str, entry: Entry) -> bool:
        if entry.provenance is None:  # graded by an earlier version, whose pages were all whole
            return not self.open_until
        return self._is_released_whole(student)

    def _is_released_whole(self, student: str) -> bool:
        release = self.release_of(student)
        if not (release and release.choice == WHOLE and release.decided_at):
            return False
        return self.closes is None or self.closes < release.decided_at

    def _work_digest(self, student: str) -> str:
        work = self._ledger.work.get(self._ledger.groups.submitter(student))
        return work.digest if work else ""

    # Writing

    def refresh(self) -> None:
        """Replace the stale pages."""
        stale = self.stale()
        for student in stale:  # all go first, so that a run that is stopped leaves none
            remove_pages(self._course, student, self._ledger.id)
        self._write_all(list(filter(None, stale.values())))

    def write_missing(self, standings: list[Standing]) -> None:
        """Write a page for each of these who is due one and has none, or not even its folder."""
        due = (each for each in standings if each.state in HAS_A_PAGE)
        lacking = (each for each in due if not pages_in(self._folder(each.student.id)))
        self._write_all([each for each in lacking if not self._course.excludes(each.student.id)])

    def _write_all(self, standings: list[Standing]) -> None:
        book, id = self._ledger.book, self._ledger.id
        if standings and (results := book.results(id, [each.submitter for each in standings])):
            entries = book.entries(id)
            for each in standings:
                if each.submitter in results:
                    self.write(each, results[each.submitter], entries[each.submitter])

    def stale(self) -> dict[str, Standing | None]:
        """Find whose folder has a stale page or none, with their standing if they are due one."""
        ledger, course = self._ledger, self._course
        by_student = {each.student.id: each for each in ledger.standings()}
        ours = {
            id: each for id, each in ledger.book.entries(ledger.id).items() if not each.by_stock
        }
        stale: dict[str, Standing | None] = {}
        for student, folder in course.folders("feedback", ledger.id).items():
            pages = pages_in(folder)
            standing, entry = by_student.get(student), ours.get(ledger.groups.submitter(student))
            is_nbgraders = not entry and not any(map(inputs_of, pages))
            if is_nbgraders or course.excludes(student):
                continue
            if standing and entry and standing.state in HAS_A_PAGE:
                if not (pages and all(self._fits(page, standing, entry) for page in pages)):
                    stale[student] = standing if ledger.job else None
            elif pages:
                stale[student] = None
        return stale

    def _fits(self, page: Path, standing: Standing, entry: Entry) -> bool:
        if (inputs := inputs_of(page)) or entry.provenance:
            return inputs == self._inputs(standing, entry)
        # An earlier version's page has no digest. It stands while it has the total and comments.
        total = f"{standing.score:g} / {standing.max_score:g}{' so far' * bool(standing.pending)}"
        shown = [f"<h1>{total if standing.state == State.GRADED else 'No score yet'}</h1>"]
        shown += [escape(mark.comment) for mark in (*standing.marks, *standing.remarks)]
        text = page.read_text(encoding="utf-8", errors="replace")
        return all(each in text for each in shown) and not standing.is_held

    def write(
        self, standing: Standing, result: Result, entry: Entry, work: Work | None = None
    ) -> Path | None:
        """Write one student's page, or remove it if their grade no longer holds or never did.

        A new page takes the old one's place in one step, so a killed run leaves one or the other.
        """
        course, ledger, student = self._course, self._ledger, standing.student.id
        folder = self._folder(student)
        folder.mkdir(parents=True, exist_ok=True)
        if standing.state not in HAS_A_PAGE:
            remove_pages(course, student, ledger.id)
            return None
        work = work or self.reader.read(standing.submitter)
        if self.is_whole(student, entry):
            html = feedback_page(standing, result, self._kind.page_blocks(work, standing, result))
        else:
            html = restricted_page(work, standing, result)
        content = sealed(html.encode(), self._inputs(standing, entry))
        own = ledger.term.of(ledger.id).collected.get(student)
        submitted = course.folder("submitted", student if own else standing.submitter, ledger.id)
        pages = [folder / f"{name}.html" for name in _page_names(work.assignment, submitted)]
        old_pages = pages_in(folder)
        for old in old_pages:
            keep_page_edits(course, old)
        for page in pages:
            replace_file(page, content)
        set_permissions(course, "GenerateFeedback", pages)
        if own:
            _copy_address(own, folder)
        for old in set(old_pages) - set(pages):
            old.unlink(missing_ok=True)
        return pages[0]

    def _folder(self, student: str) -> Path:
        return self._course.folder("feedback", student, self._ledger.id)

    def _inputs(self, standing: Standing, entry: Entry) -> str:
        """Digest what a page is made from.

        The fingerprint of the secret checks keeps a student from finding a withheld score by
        trying which one gives this digest.
        """
        student = standing.student.id
        facts = (entry.fingerprint, self._work_digest(student), self.is_whole(student, entry))
        text = repr((facts, entry.digest, standing)).encode(errors="backslashreplace")
        return hashlib.sha256(text).hexdigest()[:16]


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
