"""Keeps the list of the course's students: loading it, dropping one, and merging two.

It also reads the history of one student's totals, which says why a grade changed.
"""

import itertools
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from autograder import lms
from autograder.errors import UserError
from autograder.gradebook import decisions, people
from autograder.gradebook.attempts import Attempts
from autograder.gradebook.gradebook import Gradebook, open_gradebook, read_gradebook
from autograder.gradebook.history import Change, MarkChange, history_of, mark_changes
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.term import Term
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.submission.students import Standing, Student


def load_roster(course: Course, path: Path) -> lms.Roster:
    """Add the students of a class list, and update known ones. Nobody is dropped by this."""
    with exclusively(course), open_gradebook(course) as book:
        known = book.students()
        # Work may have been collected under a login before any roster was loaded.
        unlisted = sorted(_ids_with_work(course) - known.keys() - book.aliases().keys())
        roster = lms.read_roster(path, [*known.values(), *map(Student, unlisted)], book.aliases())
        book.save_students(roster.students)
        lms.save_times(course, roster)
        # A worksheet with names says who the students of the anonymous one were.
        if revealed := sorted(roster.aliases.keys() & {*known, *unlisted}):
            for anonymous in revealed:
                roster.notes.extend(_merge(course, book, anonymous, roster.aliases[anonymous]))
            roster.notes.append(f"Anonymous participants who are now named: {len(revealed)}.")
        people.save_aliases(book, roster.aliases)
        if back := sorted(book.dropped() & {each.id for each in roster.students}):
            people.enrol(book, back)
            roster.notes.append(f"Enrolled again, with their earlier work: {', '.join(back)}.")
        return roster


def drop_student(course: Course, name: str) -> str:
    """Leave a student out from now on, keeping all their work and grades. Return their id."""
    with exclusively(course), open_gradebook(course) as book:
        student = find_student(course, book, name)
        if student not in book.students():
            book.save_students([Student(student)])
        people.drop(book, student)
        return student


def enrol_student(course: Course, name: str) -> str:
    """Take back a student who was dropped. Return their id."""
    with exclusively(course), open_gradebook(course) as book:
        student = find_student(course, book, name)
        if student not in book.dropped():
            raise UserError(f"{student} has not been dropped.")
        people.enrol(book, [student])
        return student


def merge_students(course: Course, old_name: str, new_name: str) -> list[str]:
    """Give all the attempts and grades of one id to another. Return what the TA should know.

    The old id stays known as a login of that student. If this is stopped, run it again.
    """
    with exclusively(course), open_gradebook(course) as book:
        old, new = (find_student(course, book, name) for name in (old_name, new_name))
        if old == new:
            raise UserError(f"{old_name} and {new_name} are the same student already: {new}.")
        return _merge(course, book, old, new)


def _merge(course: Course, book: Gradebook, old: str, new: str) -> list[str]:
    people.merge_details(book, old, new)
    notes = []
    # The gradebook may also hold assignments whose source has been removed.
    for id in dict.fromkeys([*course.all_ids(), *book.assignment_ids()]):
        notes += _merge_assignment(course, book, id, old, new)
    people.retire_id(book, old, new)
    if new in book.dropped():
        notes.append(f"{new} is dropped. `autograder enrol {new}` takes them back.")
    return notes


def find_student(course: Course, book: Gradebook, name: str) -> str:
    """Return the id of the student whom a TA has named, or stop if there is none."""
    if name in _ids_with_work(course):
        return name
    if student := book.student_id_for(name):
        return student
    raise UserError(f"There is no student {name!r}, on the roster or among the collected work.")


def _ids_with_work(course: Course) -> set[str]:
    return {student for id in course.all_ids() for student in course.folders("submitted", id)}


def _merge_assignment(course: Course, book: Gradebook, id: str, old: str, new: str) -> list[str]:
    theirs, ours = Attempts.of(book, old, id), Attempts.of(book, new, id)
    old_counts = ours.yields_to(theirs)
    both_handed_in = theirs.graded.is_dir() and ours.graded.is_dir()
    notes = people.merge_submissions(book, id, old, new, old_counts=old_counts)
    book.commit()
    for step in ("autograded", "feedback"):
        source, target = course.folder(step, old, id), course.folder(step, new, id)
        if source.is_dir() and target.is_dir():
            _set_aside(course, target if old_counts else source, f"{old}-{id}-{step}")
        if source.is_dir():
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
    # The attempts move last, so that a run that was stopped finds the same one to count.
    if theirs.graded.is_dir() or theirs.superseded.is_dir():
        ours.absorb(theirs)
    for step in ("submitted", "attempts", "autograded", "feedback"):
        folder = course.folder(step, old, id)
        own_folders = [folder, folder.parent] if folder.parent.name == old else [folder]
        for each in own_folders:
            with suppress(OSError):  # it is not there, or not empty
                each.rmdir()
    if both_handed_in:
        notes.append(
            f"{id}: both handed in, and the attempt of {old if old_counts else new} counts. "
            f"`autograder attempts {id} {new}` lists them all."
        )
    return notes


def _set_aside(course: Course, folder: Path, name: str) -> None:
    """Move a folder of derived files out of the way. A person may have edited one of them."""
    merged = course.private_dir / "merged"
    merged.mkdir(exist_ok=True)
    places = (merged / f"{name}-{number}" for number in itertools.count(1))
    folder.rename(next(place for place in places if not place.exists()))


def grade_history(course: Course, name: str, assignment_id: str | None = None) -> list[Change]:
    """Return every total that a student has had, in one assignment or in all. Writes nothing."""
    if assignment_id:
        course.require(assignment_id)
    with read_gradebook(course) as book:
        student = find_student(course, book, name)
        ids = [assignment_id] if assignment_id else book.assignment_ids()
        term = Term(book)
        submitters = {id: term.of(id).groups.submitter(student) for id in ids}
        return [change for id in ids for change in history_of(book, id, submitters[id])]


def submitter_history(
    course: Course, name: str, assignment_id: str | None = None
) -> list[tuple[str, decisions.Decision]]:
    """Return each change of whose work counts for a student, with its assignment."""
    with read_gradebook(course) as book:
        student = find_student(course, book, name)
        return [
            (id, each)
            for id in ([assignment_id] if assignment_id else book.assignment_ids())
            for each in decisions.read(book, id, student, topic=decisions.SUBMITTER)
        ]


def standings_of(course: Course, name: str, assignment_ids: Collection[str]) -> list[Standing]:
    """Return one student's grades in these assignments, as they are now."""
    with read_gradebook(course) as book:
        student, term = find_student(course, book, name), Term(book)
        ledgers = [Ledger(course, book, id, term=term) for id in sorted(assignment_ids)]
        standings = (each for ledger in ledgers for each in ledger.ask_exchange().standings())
        return [each for each in standings if each.student.id == student]


def marking_history(
    course: Course, name: str, assignment_id: str | None = None
) -> list[MarkChange]:
    """Return who changed which of a student's marks, in one assignment or in all."""
    with read_gradebook(course) as book:
        changes = mark_changes(book, find_student(course, book, name))
    return [each for each in changes if assignment_id in (None, each.assignment)]
