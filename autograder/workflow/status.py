"""How far each assignment has come, and what to run next."""

from typing import NamedTuple

from autograder.gradebook.exchange import is_released, used_exchange
from autograder.gradebook.exchange.outbound import return_address
from autograder.gradebook.gradebook import open_gradebook, read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.term import Term
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.submission.students import Standing, State
from autograder.workflow.pages import Pages

_STEPS = {
    "collect": "work to be collected",
    "grade": "grading",
    "doubts": "decisions on doubts",
    "serve": "marking",
    "feedback": "feedback to be released",
    "export": "grades to be exported",
    "": "nothing",
}


class Status(NamedTuple):
    """One assignment's row in `autograder status`. The numbers count students."""

    assignment: str
    released: bool
    to_collect: int
    collected: int
    graded: int
    for_a_human: int
    in_doubt: int  # of those, the ones whose grade waits for a decision
    returned: int | None  # not known where stock nbgrader did the grading
    next_command: str
    notes: list[str]

    @property
    def waits_for(self) -> str:
        """The next step in a few words."""
        step = self.next_command.split()[1] if self.next_command else ""
        return _STEPS.get(step, "its release")


def course_status(course: Course, assignment_ids: list[str] | None = None) -> list[Status]:
    """Return the status of these assignments or of all. This takes no lock, and writes nothing."""
    ids = assignment_ids or course.all_ids()
    with read_gradebook(course) as book:
        term = Term(book)
        ledgers = [Ledger(course, book, id, term=term).ask_exchange() for id in ids]
        return list(map(_status, ledgers))


def sync_gradebook(course: Course) -> None:
    """Bring the gradebook's dates and penalties up to date, for programs that read it."""
    with exclusively(course), open_gradebook(course) as book:
        for id in course.all_ids():
            if book.assignment_row(id):
                Ledger(course, book, id).sync()


def _status(ledger: Ledger) -> Status:
    course, id = ledger.course, ledger.id
    released = is_released(course, id)
    to_collect = len(ledger.doubts.newer_work)
    left_out = course.left_out(ledger.work, ledger.book.students())
    standings = ledger.standings()
    in_doubt = sum(bool(each.doubts) for each in standings if each.student.id not in left_out)
    handed_in = [
        each
        for each in standings
        if each.state != State.MISSING and each.student.id not in left_out
    ]
    graded = [each for each in handed_in if each.state != State.UNGRADED]
    final = [each for each in graded if each.final]
    entries = ledger.book.entries(id)
    # Of what stock nbgrader graded, it is not known whether it was handed back.
    tracked = [each for each in final if not entries[each.submitter].by_stock]
    returned = ledger.returned(tracked)
    unreturned = {each.student.id for each in tracked} - {each.student.id for each in returned}
    unreturned |= set(filter(Pages(ledger).awaits_whole, (each.student.id for each in final)))
    outdated = ledger.outdated(graded)

    if to_collect:
        command = f"autograder collect {id}"
    elif not handed_in:
        step = "autograder collect" if released else course.conventions(id).release_command
        command = f"{step} {id}"
    elif outdated or any(each.state in (State.UNGRADED, State.ERROR) for each in handed_in):
        command = f"autograder grade {id}"
    elif in_doubt:
        command = f"autograder doubts {id}"
    else:
        command = _after_grading(ledger, graded, unreturned)

    notes = list(ledger.dates.notes)
    notes += [f"{id}: {cause} since {len(ids)} were graded." for cause, ids in outdated.items()]
    notes += [f"{id}: {note}" for note in left_out.values()]
    return Status(
        id,
        released,
        to_collect,
        len(handed_in),
        len(graded),
        len(graded)
        - len(final)
        + sum(each.state == State.MISSING and bool(each.doubts) for each in standings),
        in_doubt,
        len(returned) if tracked or not final else None,
        command,
        notes,
    )


def _after_grading(ledger: Ledger, graded: list[Standing], unreturned: set[str]) -> str:
    """Choose the next command once every submission has its automatic scores."""
    id = ledger.id
    if any(each.waits_for for each in graded):
        return "autograder doubts"
    if any(each.state == State.GRADED and each.pending for each in graded):
        return "autograder serve"
    any_unreadable = any(each.state == State.UNREADABLE for each in graded)
    if used_exchange(ledger.course, id) and any(
        return_address(ledger.book, student, id) for student in unreturned
    ):
        return f"autograder feedback {id} --release"
    if unreturned:
        return f"autograder export {id} --into SHEET --column NAME --output FILE"
    return "autograder serve" if any_unreadable else ""
