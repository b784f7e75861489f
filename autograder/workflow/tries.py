"""Answers a submission at once through the exchange, within the student's `tries`.

An answer is the restricted page while the student has tries left, and after that only a receipt.
A try is committed to the gradebook before its page goes out, so no restart and nothing that a
student does in the exchange gives one back. A group shares its tries.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from autograder.errors import UserError, is_disk_full
from autograder.gradebook import decisions
from autograder.gradebook.decisions import Decision
from autograder.gradebook.exchange.outbound import has_feedback, return_address, send_feedback
from autograder.gradebook.gradebook import read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.reports.restricted import receipt_page, restricted_page
from autograder.settings.course import Course
from autograder.submission.result import Result
from autograder.submission.students import Standing, State, Student
from autograder.workflow.pages import HAS_A_PAGE, Pages

# The topics under which these are stored among the decisions. The item is the exchange's stamp.
TRY = "try"  # a submission used one of the student's tries
ANSWER = "answer"  # its page has gone out
_BY = "autograder watch"


@dataclass(frozen=True)
class Answers:
    """What became of each student's submission, in words for the TA."""

    sent: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    is_outdated: bool = False  # whether some work still lacks a result that holds


def unanswered(course: Course, assignment_id: str, logins: Collection[str]) -> dict[str, str]:
    """Find, by login, the students whose collected submission has had no page."""
    with read_gradebook(course) as book:
        tries = _Tries(Ledger(course, book, assignment_id))
        students = {login: book.student_id_for(login) or login for login in logins}
        return {login: id for login, id in students.items() if tries.is_unanswered(id)}


def answer(ledger: Ledger, standings: list[Standing]) -> Answers:
    """Send a page for each of these that is graded, and has had none. Hold the course's lock."""
    course, book, assignment_id = ledger.course, ledger.book, ledger.id
    tries = _Tries(ledger)
    results = book.results(assignment_id, [each.submitter for each in standings])
    waiting = {each.student.id: each for each in standings if tries.is_unanswered(each.student.id)}
    answers = Answers(is_outdated=any(e.state == State.UNGRADED for e in waiting.values()))
    pages = {}
    for student, standing in waiting.items():
        if standing.state in HAS_A_PAGE and standing.submitter in results:
            pages[student] = tries.page_for(standing, results[standing.submitter])
        else:
            answers.failed[student] = standing.holdup
    book.commit()  # the tries, before any page leaves
    for student, (page, summary) in pages.items():
        address = return_address(book, student, assignment_id)
        assert address
        try:
            send_feedback(course, assignment_id, page.encode(), address)
        except UserError as error:
            if is_disk_full(error):
                raise
            answers.failed[student] = f"got no page. {error}"
        else:
            answers.sent[student] = summary
    for student in answers.sent:
        tries.record(student, ANSWER)
    return answers


class _Tries:
    """Which submissions to one assignment have been answered, and which of those used a try."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._pages = ledger, Pages(ledger)
        course, book = ledger.course, ledger.book
        self._entries, groups = book.entries(ledger.id), ledger.groups
        self._work = {  # also of a member who has handed in the group's work once more
            student: work
            for student, work in ledger.term.of(ledger.id).collected.items()
            if student not in ledger.dropped and student not in groups.superseded(student)
        }
        made = (each for each in decisions.read(book, ledger.id) if each.topic in (TRY, ANSWER))
        self._rows = {(each.student, each.topic, each.digest, each.item) for each in made}
        roster = book.students()
        self._left_out = course.left_out(ledger.work, roster)
        # Grading adds anyone to the gradebook, but only a roster gives a name or an address.
        self._enrolled = {id for id, each in roster.items() if each != Student(id)}

    def is_unanswered(self, student: str) -> bool:
        """Tell whether a page is due. None may take the place of one that a person released."""
        ledger = self._ledger
        submitter = ledger.groups.submitter(student)
        work, entry = self._work.get(student), self._entries.get(submitter)
        if not work or student in self._left_out or self._row(student, ANSWER) in self._rows:
            return False
        if entry and entry.provenance is None and ledger.is_of_same_work(submitter, entry):
            return False  # stock nbgrader or an earlier version has dealt with it
        release = self._pages.release_of(student)
        if release and release.decided_at and work.time and release.decided_at > work.time:
            return False
        address = return_address(ledger.book, student, ledger.id)
        return address is not None and not has_feedback(ledger.course, ledger.id, address)

    def page_for(self, standing: Standing, result: Result) -> tuple[str, str]:
        """Make a submission's page, using up a try if it has a verdict. Say which page it is."""
        student, allowed = standing.student.id, self._ledger.course.rules(self._ledger.id).tries
        if self._may_be_anothers(standing):
            reason = "We cannot tell that this work is from a student of this name."
            return receipt_page(standing, reason), "no verdict, as the name is in doubt"
        work = self._pages.reader.read(standing.submitter)
        if standing.state == State.UNREADABLE:
            note = "This used none of your tries."
            return restricted_page(work, standing, result, note), standing.holdup
        if self._row(student, TRY) not in self._rows:
            if self._used(student) >= allowed:
                reason = "This submission counts, but you have no try left for a score at once."
                return receipt_page(standing, reason), "no verdict, as no try is left"
            self.record(student, TRY)
        count = f"try {self._used(student)} of {allowed}"
        note = f"This was {count}. A submission after the last try counts, but shows no score."
        summary = f"{standing.score:g} of {standing.max_score:g}, {count}"
        return restricted_page(work, standing, result, note), summary

    def _may_be_anothers(self, standing: Standing) -> bool:
        """Anyone can submit under any name: to get more tries, or to use up somebody else's."""
        is_stranger = bool(self._enrolled) and standing.student.id not in self._enrolled
        return is_stranger or any(each.kind == "other-account" for each in standing.doubts)

    def _used(self, student: str) -> int:
        members = self._ledger.groups.members(student)
        return sum(topic == TRY and who in members for who, topic, *_ in self._rows)

    def _row(self, student: str, topic: str) -> tuple[str, str, str, str]:
        work = self._work[student]
        return student, topic, work.digest, work.exchange_stamp

    def record(self, student: str, topic: str) -> None:
        row = _, _, digest, stamp = self._row(student, topic)
        made = Decision(student, topic, digest, "sent", stamp, decided_by=_BY)
        decisions.record(self._ledger.book, self._ledger.id, made)
        self._rows.add(row)
