"""What one run of `collect` took in, and what it left."""

from dataclasses import dataclass, field

from autograder.course.students import Student


@dataclass(frozen=True)
class Collection:
    lms: str  # "Canvas", "Moodle", "Blackboard", "Brightspace", "plain" or "exchange"
    collected: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    new_students: list[Student] = field(default_factory=list)
    unmatched: list[tuple[str, str]] = field(default_factory=list)  # a file, and why
    notes: list[str] = field(default_factory=list)
