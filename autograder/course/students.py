"""Who takes the course, and where each of them stands in an assignment."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

# missing: nothing handed in. ungraded: collected, or changed since it was graded.
State = Literal["missing", "ungraded", "unreadable", "error", "graded"]


@dataclass(frozen=True)
class Student:
    id: str
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    lms_user_id: str = ""


@dataclass(frozen=True)
class Mark:
    """The gradebook's entry for one exercise or written question."""

    name: str
    score: float | None  # the manual score if there is one, with extra credit
    max_score: float
    manual: bool = False
    pending: bool = False  # waits for a human
    comment: str = ""


@dataclass(frozen=True)
class Standing:
    assignment: str
    student: Student
    state: State
    max_score: float
    marks: tuple[Mark, ...] = ()
    due: datetime | None = None  # with any extension
    submitted: datetime | None = None
    marked_late: bool = False  # the LMS said "late" and gave no time
    days_late: int = 0
    penalty: float = 0.0

    @property
    def raw_score(self) -> float:
        return round(sum(mark.score or 0.0 for mark in self.marks), 6)

    @property
    def score(self) -> float:
        return round(max(0.0, self.raw_score - self.penalty), 6)

    @property
    def pending(self) -> list[str]:
        return [mark.name for mark in self.marks if mark.pending]

    @property
    def final(self) -> bool:
        """Whether the score may be handed on as a grade."""
        return self.state == "graded" and not self.pending

    @property
    def holdup(self) -> str:
        """Why the score is not final, or "" when it is."""
        if self.state == "graded":
            return f"waits for a manual grade of {', '.join(self.pending)}" if self.pending else ""
        return {
            "missing": "handed in nothing",
            "ungraded": "has work that is not graded yet",
            "unreadable": "handed in a file that cannot be read",
            "error": "met a fault of the grader",
        }[self.state]
