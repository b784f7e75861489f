"""Who takes the course, what was collected from them, and where each stands in an assignment.

These are plain records. The gradebook fills them in, and reports and exports read them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from autograder.submission.doubts import Doubt


class State(StrEnum):
    """How far one student's work on one assignment has come."""

    MISSING = "missing"  # nothing was handed in
    UNGRADED = "ungraded"  # collected and not yet graded, or changed since it was
    UNREADABLE = "unreadable"
    ERROR = "error"  # the grader failed, through no fault of the student
    GRADED = "graded"


_HOLDUPS = {
    State.MISSING: "handed in nothing",
    State.UNGRADED: "has work that is not graded yet",
    State.UNREADABLE: "handed in a file that cannot be read",
    State.ERROR: "met a fault of the grader",
}


@dataclass(frozen=True)
class Student:
    """One person on the roster. The id names their folders, and is usually their login."""

    id: str
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    lms_user_id: str = ""


@dataclass(frozen=True)
class Mark:
    """The gradebook's entry for one exercise, written question or test cell."""

    name: str
    score: float | None  # the manual score if there is one, with extra credit
    max_score: float
    manual: bool = False
    pending: bool = False  # waits for a TA to mark it
    comment: str = ""
    notebook: str = ""  # without .ipynb
    extra_credit: float = 0.0
    automatic: float | None = None  # the score that counts if there is no manual one
    flagged: bool = False  # a TA's score may be for another answer than the one that counts
    former_points: float | None = None  # what a TA's score may be out of, in place of `max_score`
    rubric: tuple[tuple[float, str], ...] = ()  # the points and text of each item that applies
    second_look: bool = False  # it is pending because a TA has asked for that

    @property
    def by_hand(self) -> bool:
        """Whether a TA had any part in the score."""
        return self.manual or bool(self.extra_credit)


@dataclass(frozen=True)
class Standing:
    """One student's grade for one assignment. Every page, export and list shows its `score`."""

    assignment: str
    student: Student
    state: State
    max_score: float
    marks: tuple[Mark, ...] = ()
    due: datetime | None = None  # with any extension and accommodation
    submitted: datetime | None = None
    days_late: int = 0  # after slip days
    penalty: float = 0.0
    doubts: tuple[Doubt, ...] = ()  # the open ones, which keep the score from being handed on
    settled: tuple[Doubt, ...] = ()
    remarks: tuple[Mark, ...] = ()  # comments on a stock assignment's answers that have no points
    slip_days_used: int = 0
    slip_days_left: int | None = None  # after this assignment. None in a course that gives none
    last_moment: datetime | None = None  # to hand in with no penalty
    excused: bool = False
    waits_for: str = ""  # something outside this submission that holds the grade
    adjustment: float = 0.0  # points that a TA gave or took, for this student alone
    adjustment_reason: str = ""
    group: tuple[str, ...] = ()  # all its members
    handed_in_by: str = ""  # the member whose submission counts
    superseded: tuple[str, ...] = ()  # the members who handed in other work, which does not

    @property
    def submitter(self) -> str:
        """The id under which the work, its result and its marks are kept."""
        return self.handed_in_by or self.student.id

    @property
    def raw_score(self) -> float:
        earned = total_of(self.marks)
        return round(max(0.0, earned + self.adjustment), 6) if self.adjustment else earned

    @property
    def score(self) -> float:
        return round(max(0.0, self.raw_score - self.penalty), 6) if self.penalty else self.raw_score

    @property
    def is_held(self) -> bool:
        """Whether the grade waits for anything but grading and marking."""
        return bool(self.doubts or self.waits_for)

    @property
    def is_absent(self) -> bool:
        """Whether it is certain that nothing was handed in."""
        return self.state == State.MISSING and not self.is_held

    @property
    def pending(self) -> list[str]:
        """The names of the marks that wait for a human."""
        return [name for name, mark in by_label(self.marks).items() if mark.pending]

    @property
    def final(self) -> bool:
        """Whether the score may be handed on as a grade."""
        return not self.holdup

    @property
    def holdup(self) -> str:
        """Why the score is not final, or "" when it is."""
        if self.state not in (State.GRADED, State.MISSING) or self.is_absent:
            return _HOLDUPS[self.state]
        waits = [f"a manual grade of {', '.join(self.pending)}"] if self.pending else []
        if self.doubts:
            waits.append(f"a decision: {'; '.join(each.summary for each in self.doubts)}")
        waits += filter(None, [self.waits_for])
        return f"waits for {', and for '.join(waits)}" if waits else ""

    @property
    def outcome(self) -> object:
        """All that the grade is. A doubt holds it only if its choices differ in this."""
        return self.state, self.score, self.pending, self.slip_days_used


def one_per_submission(standings: Iterable[Standing]) -> list[Standing]:
    """Keep one standing of each group: that of who handed in, unless they are not among these."""
    kept: dict[str, Standing] = {}
    for each in standings:
        if each.submitter not in kept or each.submitter == each.student.id:
            kept[each.submitter] = each
    return list(kept.values())


def total_of(marks: Iterable[Mark], penalty: float = 0.0) -> float:
    """Add up marks and take off a late penalty, which never makes a total negative."""
    earned = round(sum(mark.score or 0.0 for mark in marks), 6)
    return round(max(0.0, earned - penalty), 6) if penalty else earned


def state_with(status: str, marks: Sequence[Mark]) -> State:
    """Return the state of work that the grader gave this status.

    Work that the grader could not score counts as graded once a TA has marked all of it.
    """
    all_by_hand = bool(marks) and all(mark.manual and not mark.flagged for mark in marks)
    return State.GRADED if all_by_hand else State(status)


def by_label(marks: Sequence[Mark]) -> dict[str, Mark]:
    """Name each mark for a person: with its notebook, if the assignment has several."""
    several = len({mark.notebook for mark in marks}) > 1
    return {f"{mark.notebook}/{mark.name}" if several else mark.name: mark for mark in marks}


@dataclass(frozen=True)
class Collection:
    """The outcome of collecting one assignment from one place. Students are listed by id."""

    lms: str  # the name of an LMS, such as "Canvas", or else "plain" or "exchange"
    collected: list[str] = field(default_factory=list)  # who has a new attempt to grade
    unchanged: list[str] = field(default_factory=list)
    new_students: list[Student] = field(default_factory=list)
    unmatched: list[tuple[str, str]] = field(default_factory=list)  # a file, and why it was left
    notes: list[str] = field(default_factory=list)  # sentences for the TA
