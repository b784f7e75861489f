"""What one run of `collect` took in, and what it left."""

from dataclasses import dataclass, field

from autograder.course.students import Student


@dataclass(frozen=True)
class Collection:
    """The outcome of collecting one assignment from one place. Students are listed by id."""

    lms: str  # the name of an LMS, such as "Canvas", or else "plain" or "exchange"
    collected: list[str] = field(default_factory=list)  # who has a new attempt to grade
    unchanged: list[str] = field(default_factory=list)
    new_students: list[Student] = field(default_factory=list)
    unmatched: list[tuple[str, str]] = field(default_factory=list)  # a file, and why it was left
    notes: list[str] = field(default_factory=list)  # sentences for the TA
