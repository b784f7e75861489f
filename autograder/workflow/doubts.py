"""Lists the doubts that hold grades, with like ones together, and settles them or undoes that."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from autograder.errors import UserError
from autograder.gradebook import marks
from autograder.gradebook.exchange import collect_exchange
from autograder.gradebook.gradebook import Gradebook, open_gradebook, read_gradebook
from autograder.gradebook.history import remember_totals
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.submission.doubts import IN_EXCHANGE, Doubt, Settlement
from autograder.submission.students import Standing, State

MAX_NAMED = 20


@dataclass(frozen=True)
class DoubtGroup:
    """Like doubts in one assignment: of one kind, about one item, and with like evidence."""

    assignment: str
    id: str  # such as "warning-3fa2". It stays the same when other doubts come and go
    doubts: list[Doubt]  # one for each student


@dataclass(frozen=True)
class Settled:
    """What settling or undoing did."""

    doubts: list[Doubt]
    needs_grading: bool  # other work counts now, which `grade` has yet to grade


def list_doubts(
    course: Course, assignment_id: str | None = None, *, settled: bool = False
) -> list[DoubtGroup]:
    """List the open doubts, or else the settled ones, of one assignment or all. Writes nothing."""
    if assignment_id:
        course.require(assignment_id)
    with read_gradebook(course) as book:
        ids = [assignment_id] if assignment_id else filter(book.assignment_row, course.all_ids())
        return [each for id in ids for each in _groups(_ledger(book, id), settled)]


def settle(
    course: Course,
    assignment_id: str,
    group: str,
    choice: str,
    students: Collection[str] = (),
    *,
    by: str = "",
    reason: str = "",
) -> Settled:
    """Make one choice on the open doubts of a group, or of a whole kind, for some students or all.

    Either all of them are settled or, with a UserError, none. `by` defaults to this account.
    """
    course.require(assignment_id)
    with exclusively(course), open_gradebook(course) as book:
        ledger = _ledger(book, assignment_id)
        doubts = _picked(ledger, group, students, settled=False)
        for doubt in doubts:
            if not doubt.choice(choice):
                names = ", ".join(each.name for each in doubt.choices)
                raise UserError(
                    f"For {doubt.student}, the choices are: {names}. Nothing was settled."
                )
        ledger.sync()  # so that the history blames no earlier change on this decision
        ledger.doubts.carry_out_all(
            [(each, Settlement(choice, by, reason=reason)) for each in doubts]
        )
        book.commit()
        chosen = ((each.student, each.choice(choice)) for each in doubts)
        if waiting := {student for student, each in chosen if each and each.attempt == IN_EXCHANGE}:
            collect_exchange(
                course,
                book,
                assignment_id,
                force=False,
                before_due_date=False,
                chosen=waiting.__contains__,
                replaces_untimed=True,
            )
        return _take_effect(book, assignment_id, doubts, f"settled as {choice!r}")


def undo(
    course: Course,
    assignment_id: str,
    group: str,
    students: Collection[str] = (),
    *,
    by: str = "",
    reason: str = "",
) -> Settled:
    """Take back people's decisions on a group or a kind, so that its doubts are open again."""
    course.require(assignment_id)
    with exclusively(course), open_gradebook(course) as book:
        ledger = _ledger(book, assignment_id)
        picked = _picked(ledger, group, students, settled=True)
        doubts = [each for each in picked if each.settlement and each.settlement.at]
        if not doubts:
            raise UserError("No person decided these: a setting or the upgrade settled them.")
        ledger.sync()
        ledger.doubts.carry_out_all([(each, Settlement("", by, reason=reason)) for each in doubts])
        book.commit()
        return _take_effect(book, assignment_id, doubts, "the decision was undone")


def take_in_marks(course: Course, assignment_id: str) -> None:
    """Take in the formgrader's marks under today's points, before nbgrader may change those."""
    with read_gradebook(course) as book:
        is_graded = bool(book.entries(assignment_id))
    if is_graded:
        with exclusively(course), open_gradebook(course) as book:
            remember_totals(book, assignment_id)
            marks.take_in(book, assignment_id)
            marks.rescale(book, assignment_id)


def notices(ledger: Ledger, standings: list[Standing]) -> list[str]:
    """Return what a TA should know of one assignment's dates, versions and held grades."""
    id, found = ledger.id, []
    known = {each.student.id for each in standings} | ledger.dropped
    if nobody := sorted(ledger.deadline.extensions.keys() - known):
        found.append(
            f"These have an extension, but are no known student's id: {', '.join(nobody)}."
        )
    for cause, students in ledger.outdated(standings).items():
        named = (
            ", ".join(students) if len(students) <= MAX_NAMED else f"{len(students)} submissions"
        )
        found.append(
            f"Since these were graded, {cause}: {named}. Their scores count until "
            f"`autograder grade {id}` makes them again."
        )
    if held := sum(bool(each.doubts) for each in standings):
        found.append(f"Grades held for a decision: {held}. Run `autograder doubts {id}`.")
    return [*ledger.dates.notes, *(f"{id}: {each}" for each in found)]


def _ledger(book: Gradebook, assignment_id: str) -> Ledger:
    return Ledger(book.course, book, assignment_id).ask_exchange()


def _groups(ledger: Ledger, settled: bool) -> list[DoubtGroup]:
    standings = ledger.standings()
    if settled:
        doubts = [doubt for each in standings for doubt in ledger.settled_doubts(each)]
    else:
        doubts = [doubt for each in standings for doubt in each.doubts]
    return grouped(ledger.id, doubts)


def grouped(assignment_id: str, doubts: Iterable[Doubt]) -> list[DoubtGroup]:
    """Put like doubts together, the largest group first."""
    groups = defaultdict(list)
    # Every member of a group has the doubts about its work.
    for doubt in {(each.student, each.kind, each.item): each for each in doubts}.values():
        digest = hashlib.sha256(repr((doubt.item, doubt.likeness)).encode()).hexdigest()
        groups[f"{doubt.kind}-{digest[:6]}"].append(doubt)
    largest_first = sorted(groups, key=lambda id: (-len(groups[id]), id))
    return [DoubtGroup(assignment_id, id, groups[id]) for id in largest_first]


def _picked(ledger: Ledger, name: str, logins: Collection[str], *, settled: bool) -> list[Doubt]:
    """Find the doubts that a group's id or a kind names, and stop if a student has none."""
    groups = (each for each in _groups(ledger, settled) if name in (each.id, each.doubts[0].kind))
    doubts = [doubt for each in groups for doubt in each.doubts]
    students = {ledger.book.student_id_for(login) or login for login in logins}
    owners = {each.student for each in doubts}
    students = {id if id in owners else ledger.groups.submitter(id) for id in students}
    without = students - owners
    if without or not doubts:
        whose = f" of {', '.join(sorted(without))}" if without else ""
        state, option = ("settled", " --settled") if settled else ("open", "")
        raise UserError(
            f"{name} is no {state} doubt{whose}. See `autograder doubts {ledger.id}{option}`."
        )
    return [each for each in doubts if each.student in students or not students]


def _take_effect(book: Gradebook, assignment_id: str, doubts: list[Doubt], what: str) -> Settled:
    """Bring the gradebook and the history up to date."""
    causes = defaultdict(list)
    for doubt in doubts:
        causes[doubt.student].append(f"{doubt.summary}: {what}")
    standings = Ledger(book.course, book, assignment_id).sync(causes)
    states = {each.state for each in standings if each.student.id in causes}
    return Settled(doubts, State.UNGRADED in states)
