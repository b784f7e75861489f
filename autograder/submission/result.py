"""The verdict on one submission. This is what is stored, and what every report is made from."""

import hashlib
from typing import Any, Literal

from msgspec import Struct, field

from autograder.source.places import Frame
from autograder.submission.doubts import Doubt

FORMAT_VERSION = 1
# Causes that are true of quite unlike mistakes.
_TOO_WIDE = ("exception", "index_error", "wrong_type", "wrong_shape", "wrong_part", "wrong_order")
Points = tuple[tuple[float, float], ...]


class Plot(Struct, frozen=True):
    """A student's outputs against the expected ones, for a small chart in the feedback."""

    x_label: str
    y_label: str
    expected: Points  # joined by a line
    yours: Points


class Finding(Struct, frozen=True):
    """What went wrong, and how to see it."""

    message: str
    mistake: str | None = None  # the cause, where one explains every failing input
    lines: str = ""  # Python that makes the failing call
    got: str = ""
    expected: str = ""
    expected_label: str = "expected"
    frames: tuple[Frame, ...] = ()
    plot: Plot | None = None
    signature: str = ""  # the same for all students with the same wrong outputs
    fatal: bool = False  # the student's process had to be ended
    # The cause in words that were fixed before grading, such as an author's hint. Unlike `message`,
    # it can hold no hidden input or right value, so it may be shown before the deadline.
    safe_message: str = ""
    to_mend: tuple[Frame, ...] = ()  # the student's lines, where small edits make all checks pass
    group: str = ""  # what the failing inputs share, which says more of the cause than its name

    @property
    def group_key(self) -> str:
        """The same for students with the same cause, or failing that the same wrong outputs."""
        name = self.mistake or ""
        if name in _TOO_WIDE and self.signature:
            name += self.signature
        return self.group or name or self.signature or self.message

    @property
    def group_title(self) -> str:
        return self.group.rstrip(".") or (self.mistake or "").replace("_", " ")

    @property
    def expected_heading(self) -> str:
        return self.expected_label[:1].upper() + self.expected_label[1:]


class CheckResult(Struct, frozen=True):
    """Whether one check passed."""

    title: str
    points: float
    passed: bool | None  # None: not run, because an earlier failure decided it


class ExerciseResult(Struct, frozen=True, cache_hash=True):
    """The checks of one exercise, or the outcome of one test cell.

    A test cell has one check, or with partial credit two: the points earned, and the rest.
    """

    checks: tuple[CheckResult, ...]
    findings: tuple[Finding, ...] = ()  # the most useful first
    helpers: tuple[str, ...] = ()  # broken functions that were replaced to grade this one

    @property
    def score(self) -> float:
        return round(sum((check.points for check in self.checks if check.passed), 0.0), 6)

    @property
    def max_score(self) -> float:
        return round(sum((check.points for check in self.checks), 0.0), 6)

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def mistake(self) -> str | None:
        """The name of the main cause, if one is known."""
        return self.findings[0].mistake if self.findings else None

    @property
    def line(self) -> str | None:
        """The text of the student's line to mend, or of the first of two."""
        return next((frame.code for each in self.findings for frame in each.to_mend), None)

    @property
    def help_note(self) -> str:
        """Tells the student which of their functions were replaced, if any were."""
        if not self.helpers:
            return ""
        names = " and ".join(self.helpers)
        return f"Graded with a working {names} in place of yours, so a mistake there costs once."

    @property
    def message(self) -> str:
        """The one thing to tell the student about this exercise."""
        lead = self.findings[0].message if self.findings else "All checks pass."
        return f"{lead} {self.help_note}".strip()


class CellGrade(Struct, frozen=True):
    """What the gradebook is to hold for one answer, test or task cell of a stock assignment."""

    notebook: str
    grade_id: str
    score: float | None  # None: a person must grade it, or it has no points
    comment: str | None  # nbgrader's automatic comment
    digest: str  # of the work that a manual grade would be given for


class Result(Struct, frozen=True):
    """What grading one submission came to."""

    student: str
    status: Literal["graded", "unreadable", "error"]
    exercises: dict[str, ExerciseResult] = {}
    message: str = ""  # why there is no score; for an error, only the TA sees it
    notes: tuple[str, ...] = ()  # for the student: lines of the notebook that failed
    # Information for the TA, which changes no grade. Earlier versions stored it as "doubts".
    ta_notes: tuple[str, ...] = field(default=(), name="doubts")
    doubts: tuple[Doubt, ...] = field(default=(), name="held_for")
    filename: str = ""  # of the file that was graded; empty in results stored by older versions
    # Files that grading made, by name, such as executed notebooks and figures. They can be large,
    # so whoever stores a result writes these to files, and stores the result without them.
    outputs: dict[str, bytes] = {}
    cells: tuple[CellGrade, ...] = ()  # of a stock assignment
    # Digests of the files outside the assignment that the author's code read, by path. They are
    # stored in the result's provenance, and not here.
    files_read: dict[str, str] = {}

    @property
    def score(self) -> float | None:
        """The automatic points. Work that was not graded has none, which is not a zero."""
        total = sum(exercise.score for exercise in self.exercises.values())
        return round(total, 6) if self.status == "graded" else None

    @property
    def max_score(self) -> float:
        return round(sum((exercise.max_score for exercise in self.exercises.values()), 0.0), 6)

    @property
    def concerns(self) -> list[str]:
        """Why a human should look at this submission."""
        evidence = [each.evidence for each in self.doubts]
        return evidence if self.status == "graded" else [self.message, *evidence]

    @property
    def for_staff(self) -> tuple[str, ...]:
        """All that staff are told of graded work: the information, and each doubt's evidence."""
        return (*self.ta_notes, *(each.evidence for each in self.doubts))

    def public(self, max_score: float) -> dict[str, Any]:
        """The entry that `--json` writes."""
        return {
            "student": self.student,
            "status": self.status,
            "score": self.score,
            "max_score": max_score,
            "message": self.message or None,
            "notes": [*self.notes, *self.for_staff],
            "doubts": [{"kind": each.kind, "item": each.item or None} for each in self.doubts],
            "exercises": {
                name: {
                    "score": exercise.score,
                    "max_score": exercise.max_score,
                    "mistake": exercise.mistake,
                    "message": exercise.message,
                    "line": exercise.line,
                    "try_it": exercise.findings[0].lines or None if exercise.findings else None,
                }
                for name, exercise in self.exercises.items()
            },
        }


def digest_of_stored(text: str) -> str:
    """Identify a result by the JSON in which it is stored."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]
