"""Collects from the exchange, and answers what is in it.

Each submission is offered to the student's attempts once, and leaves a receipt in the gradebook. So
collecting again never undoes work that came by mail, a corrected time, or a TA's choice of attempt.
"""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from autograder.errors import UserError, is_disk_full
from autograder.gradebook.attempt_files import SECRET, TIMESTAMP, note_in
from autograder.gradebook.attempts import Attempts
from autograder.gradebook.exchange.inbound import Inbound, fetch_inbound, list_inbound
from autograder.gradebook.gradebook import Gradebook
from autograder.gradebook.programs import ExchangeStep, list_exchange
from autograder.gradebook.term import Term
from autograder.settings.course import Course
from autograder.submission.students import Collection, Student

log = logging.getLogger(__name__)

MAX_EARLIER_ATTEMPTS = 10  # copied for each student. Any before those stay in the exchange alone.


@dataclass(frozen=True)
class _Waiting:
    """One student's submissions in the exchange."""

    student: str
    attempts: Attempts
    chosen: Inbound  # the one to grade
    others: list[Inbound]


def is_released(course: Course, assignment_id: str) -> bool:
    """Tell whether students can fetch an assignment."""
    if not course.has_custom_exchange(ExchangeStep.RELEASE_ASSIGNMENT):
        return (course.exchange / course.id / "outbound" / assignment_id).is_dir()
    try:
        listed = list_exchange(course, "*", inbound=False)  # ngshare fails at a name that it lacks
    except UserError as error:
        log.warning("%s. So it is not known whether %s is released.", error, assignment_id)
        return False
    return any(each["assignment_id"] == assignment_id for each in listed)


def used_exchange(course: Course, assignment_id: str) -> bool:
    """Tell whether anyone has handed this assignment in through the exchange."""
    try:
        return bool(list_inbound(course, assignment_id))
    except UserError as error:
        log.warning("%s. So newer work on %s may be waiting there.", error, assignment_id)
        return False


def uncollected(book: Gradebook, assignment_id: str) -> dict[str, datetime | None]:
    """Find the students for whom `collect` has something new, with the time that it claims.

    This raises UserError if a custom exchange cannot be reached.
    """
    course, dropped = book.course, book.dropped()
    return {
        each.student: each.chosen.time
        for each in _by_student(course, book, assignment_id, list_inbound(course, assignment_id))
        if each.student not in dropped
        and (not _is_collected(each.attempts, each.chosen) or _true_time(each.attempts))
    }


def collect_exchange(
    course: Course,
    book: Gradebook,
    assignment_id: str,
    *,
    force: bool,
    before_due_date: bool,
    chosen: Callable[[str], bool],
    only: Callable[[Inbound], bool] = lambda submission: True,
    replaces_untimed: bool = False,
) -> Collection:
    """Take in what is new in the exchange. No one submission can stop this.

    Work with no time that was taken in later, as by mail, stays unless `replaces_untimed`.
    """
    roster, dropped = book.students(), book.dropped()
    book.commit()  # a custom exchange may open the gradebook too
    with tempfile.TemporaryDirectory(dir=course.private_dir, prefix=".collecting-") as staging:
        submissions, strange = fetch_inbound(course, assignment_id, Path(staging))
        submissions = list(filter(only, submissions))
        unmatched = [(name, "nbgrader gives no such name") for name in strange]
        collection = Collection("exchange", unmatched=unmatched)
        for each in _by_student(course, book, assignment_id, submissions, before_due_date):
            if not chosen(each.student):
                continue
            try:
                taken, remarks = _take_in(each, force, force or replaces_untimed)
            except (OSError, ValueError, UserError) as error:
                if is_disk_full(error):
                    raise
                collection.unmatched.append((f"{each.student}, {each.chosen.stamp}", str(error)))
                continue
            finally:
                book.commit()  # the next student's work may have to be downloaded first
            if taken:
                remarks += _roster_remarks(each, roster, dropped)
            (collection.collected if taken else collection.unchanged).append(each.student)
            collection.notes.extend(f"{each.student}: {text}." for text in remarks if text)
    return collection


def _by_student(
    course: Course,
    book: Gradebook,
    assignment_id: str,
    submissions: list[Inbound],
    before_due_date: bool = False,
) -> list[_Waiting]:
    """Group submissions by student, and choose the one to grade.

    That is the last one, or by nbgrader's `before_duedate` the last that was on time, if any was.
    """
    before_due_date |= bool(course.nbgrader.get("ExchangeCollect", {}).get("before_duedate"))
    students = {
        login: book.student_id_for(login) or login for login in {each.login for each in submissions}
    }
    grouped = defaultdict(list)
    for each in sorted(submissions, key=lambda each: each.order):
        grouped[students[each.login]].append(each)

    term = Term(book)
    deadline = term.of(assignment_id).dates.deadline
    waiting = []
    for student, own in sorted(grouped.items()):
        due = deadline.for_student(student)
        chosen = own[-1]
        if before_due_date and due:
            last_moment = term.last_moment(assignment_id, student) or due
            on_time = [each for each in own if each.time and each.time <= last_moment]
            chosen = (on_time or own)[-1]
        others = [each for each in own if each is not chosen]
        attempts = Attempts.of(book, student, assignment_id)
        waiting.append(_Waiting(student, attempts, chosen, others))
    return waiting


def _is_collected(attempts: Attempts, inbound: Inbound) -> bool:
    """Tell whether a submission was taken in before, by us or by stock nbgrader."""
    if not attempts.graded.is_dir():
        return False  # the work was cleared away, so its receipt no longer counts
    if attempts.login_used(inbound.receipt):
        return True
    if inbound.secret:
        return inbound.secret == note_in(attempts.graded / SECRET)
    return bool(inbound.stamp) and inbound.stamp == attempts.exchange_stamp()


def _take_in(waiting: _Waiting, force: bool, replaces_untimed: bool) -> tuple[bool, list[str]]:
    """Return whether the student's graded attempt changed, and what the TA should know."""
    attempts, inbound = waiting.attempts, waiting.chosen
    taken, remarks = False, []
    if time := _true_time(attempts):
        attempts.correct_time(time)
        remarks.append(f"its time had been read in the wrong zone, and is now {time:%F %R} UTC")
    if force or not _is_collected(attempts, inbound):
        if not replaces_untimed and _came_later_another_way(attempts, inbound):
            attempts.keep(inbound.attempt())
            remark = "the work that was taken in later, from a file, stays (see --force)"
        else:
            taken, remark = attempts.offer(inbound.attempt(), force=force)
        remarks.append(remark)
    _write_receipt(attempts, inbound)

    for other in waiting.others[-MAX_EARLIER_ATTEMPTS:]:
        try:
            if not _is_collected(attempts, other):
                attempts.keep(other.attempt())
            _write_receipt(attempts, other)
        except (OSError, ValueError, UserError) as error:
            if is_disk_full(error):  # otherwise it is not graded, and stays where it is
                raise
    return taken, remarks


def _came_later_another_way(attempts: Attempts, inbound: Inbound) -> bool:
    """Tell whether the graded attempt has no time, but was taken in after this was handed in."""
    if not inbound.time or not attempts.graded.is_dir() or (attempts.graded / TIMESTAMP).exists():
        return False
    return attempts.record(attempts.graded).received > inbound.time.timestamp()


def _true_time(attempts: Attempts) -> datetime | None:
    return attempts.record(attempts.graded).true_time


def _write_receipt(attempts: Attempts, inbound: Inbound) -> None:
    """Note that a submission was taken in, unless it was still being copied to the exchange."""
    assert inbound.folder is not None
    # nbgrader writes the time after the files.
    is_whole = bool(inbound.download) or (inbound.folder / TIMESTAMP).exists()
    if is_whole:
        attempts.note_receipt(inbound.receipt, inbound.login)


def _roster_remarks(waiting: _Waiting, roster: dict[str, Student], dropped: set[str]) -> list[str]:
    """Say where a login is not simply that of an enrolled student."""
    student, login = waiting.student, waiting.chosen.login
    # Grading adds anyone to the gradebook, but only a roster gives a name or an address.
    enrolled = {id for id, each in roster.items() if each != Student(id)}
    if student in dropped:
        return [f"this student is dropped, so gets no grade (see `autograder enrol {student}`)"]
    if student != login:
        return [f"handed in under the login {login}"]
    if enrolled and student not in enrolled:
        return [
            "this login is not on the roster. If it is that of a student who is, run "
            f"`autograder merge {student} THEIR_ID`"
        ]
    return []
