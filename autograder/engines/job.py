"""Everything that a worker needs to grade one assignment.

A command makes a `Job`, and sends it to each worker as it starts. The first worker finds the
assignment's `Inputs`, which are then put into the job so that no other has to.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import HIDDEN_CHECKS, Assignment
from autograder.assignment.stock import StockAssignment
from autograder.engines.provenance import Provenance
from autograder.errors import UserError
from autograder.sandbox.confine import obstacle
from autograder.settings.course import Course, Limits


@dataclass(frozen=True)
class Job:
    """An assignment, with the limits and confinement under which its submissions run."""

    assignment: Assignment
    limits: Limits
    confined: bool
    secrets: tuple[Path, ...]  # folders that student code must not read, wherever they lie
    examples: dict[str, list[bytes]] = field(default_factory=dict)  # empty: draw them
    read_for_examples: dict[str, str] = field(default_factory=dict)  # `Inputs.files_read`
    proof: bytes = b""  # of a stock assignment's source; empty: run the source
    seed: str | None = None  # in place of the assignment's own
    checks: str = HIDDEN_CHECKS
    deadline: float = math.inf  # by `time.monotonic`: student code is stopped sooner as it nears

    @classmethod
    def of(cls, course: Course, assignment: Assignment, *, unconfined: bool = False) -> "Job":
        """The job of grading an assignment under its course's settings."""
        secrets = (course.root, course.work_dir, course.exchange, *assignment.secret_folders)
        confined = assignment.can_be_confined and not unconfined
        limits = replace(assignment.limits(course.limits), **course.rules(assignment.id).own_limits)
        return cls(assignment, limits, confined, secrets)

    @property
    def lesson(self) -> Lesson:
        """The assignment, for the steps that only a lesson has, such as building it."""
        assert isinstance(self.assignment, Lesson)
        return self.assignment

    @property
    def stock(self) -> StockAssignment:
        """The assignment, for the steps that only a stock assignment has."""
        assert isinstance(self.assignment, StockAssignment)
        return self.assignment

    @cached_property
    def provenance(self) -> Provenance:
        """What every result of this job is made from."""
        return Provenance.of(self.assignment, self.limits, confined=self.confined, seed=self.seed)

    def require_confinement(self) -> None:
        """Stop before any student code runs, if it is to be confined and cannot be."""
        if self.confined and (reason := obstacle()):
            raise UserError(
                f"Student code cannot be confined here: {reason}. With --unconfined it still runs "
                "in its own process under limits, but can read and change whatever you can."
            )


class Inputs(Struct):
    """The worth of each exercise, and the inputs that every student meets."""

    points: dict[str, float]  # by exercise
    examples: dict[str, list[bytes]]  # by check
    files_read: dict[str, str] = {}  # digests, by path from the course's root

    @property
    def total(self) -> float:
        return round(sum(self.points.values()), 6)
