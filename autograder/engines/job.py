"""Everything that a worker needs to grade one assignment."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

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
    read_for_examples: dict[str, str] = field(default_factory=dict)  # as in an Outline
    proof: bytes = b""  # of a stock assignment's source; empty: run the source
    seed: str | None = None  # in place of the assignment's own
    checks: str = HIDDEN_CHECKS
    with_mutants: bool = True  # False after a mutant that was run for a hint has hung a worker
    deadline: float = math.inf  # by `time.monotonic`: student code is stopped sooner as it nears

    @classmethod
    def of(cls, course: Course, assignment: Assignment, *, unconfined: bool = False) -> "Job":
        """The job of grading an assignment under its course's settings."""
        secrets: tuple[Path, ...] = (course.root, course.work_dir, course.exchange)
        limits = course.limits
        if isinstance(assignment, StockAssignment):
            timeout = assignment.settings.timeout  # nbgrader's own limit on a cell holds
            limits = msgspec.structs.replace(limits, cpu_seconds=timeout, wall_seconds=timeout)
            secrets += (assignment.public,)
            unconfined = unconfined or assignment.in_kernel
        return cls(assignment, limits, not unconfined, secrets)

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


# What one run of the checks on the solution finds out about an assignment.


class Outline(Struct):
    """The worth of each exercise, and the inputs that every student meets."""

    points: dict[str, float]  # by exercise
    examples: dict[str, list[bytes]]  # by check
    files_read: dict[str, str] = {}  # digests, by path from the course's root

    @property
    def total(self) -> float:
        return round(sum(self.points.values()), 6)
