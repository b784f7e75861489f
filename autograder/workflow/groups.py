"""Loads and lists an assignment's groups, and adjusts one student's grade."""

from pathlib import Path
from typing import NamedTuple

from autograder import lms
from autograder.errors import UserError
from autograder.gradebook import decisions
from autograder.gradebook.gradebook import open_gradebook, open_unlocked, read_gradebook
from autograder.gradebook.groups import Group, save_memberships
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.rubrics import read_points
from autograder.gradebook.term import Term
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.submission.students import Standing, State
from autograder.workflow.roster import find_student, load_roster


class ListedGroup(NamedTuple):
    """A group, and the member whose submission counts, or "" if none has handed in."""

    group: Group
    submitter: str


def load_groups(course: Course, assignment_id: str, path: Path) -> list[str]:
    """Take an assignment's groups from a CSV file. Return what the TA should know.

    Moodle's worksheet is also loaded as the roster, since it has the times of submission.
    """
    course.require(assignment_id)
    sheet = lms.read_group_sheet(path)
    notes = load_roster(course, path).notes if sheet.has_times else []
    with exclusively(course), open_gradebook(course) as book:
        rows = lms.members_in(sheet, Term(book).known_students(), book.aliases())
        save_memberships(book, assignment_id, rows)
    return notes


def list_groups(course: Course, assignment_id: str) -> list[ListedGroup]:
    """List an assignment's groups by name, wherever they were set."""
    course.require(assignment_id)
    with read_gradebook(course) as book:
        groups = Term(book).of(assignment_id).groups
        return [
            ListedGroup(group, groups.submitter(first) if groups.handed_in(first) else "")
            for group in sorted(set(groups.by_student.values()))
            for first in group.members[:1]
        ]


def adjust(course: Course, assignment_id: str, name: str, written: str, reason: str) -> Standing:
    """Add points to one student's grade, in place of any earlier adjustment, and return it."""
    course.require(assignment_id)
    points = read_points(written)
    with open_unlocked(course) as book:
        student = find_student(course, book, name)
        choice = repr(points) if points else None
        made = decisions.Decision(student, decisions.ADJUSTMENT, "", choice, reason=reason)
        decisions.record(book, assignment_id, made)
        standings = Ledger(course, book, assignment_id).standings()
        own = next((each for each in standings if each.student.id == student), None)
        if own is None or (points and own.state == State.MISSING):
            raise UserError(f"{student} has no work in {assignment_id}, so no grade to adjust.")
        return own
