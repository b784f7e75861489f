"""An engine turns one submission into one result. Each worker holds one for its whole life.

There are two, because the two ways to test really differ. `CheckEngine` runs an author's checks
outside the student's process, and `CellEngine` runs nbgrader's test cells inside it. `engine_for`
chooses once, when the worker starts, and everything else calls the methods of `Engine`.

An engine loads each of its parts at first use, and imports their modules only then: a command
imports this module, and must not pay for importing pytest and NumPy.
"""

import os
import tempfile
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import structs

from autograder.assignment.lesson import libraries_for_answers
from autograder.assignment.stock import StockAssignment
from autograder.assignment.working import as_public
from autograder.engines.cells.source import (
    inputs_of,
    libraries_of,
    require_supported,
    with_autotests,
)
from autograder.engines.job import Inputs, Job
from autograder.errors import UserError
from autograder.runtime.reads import files_read, relative_to
from autograder.sandbox.confine import readable_paths
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.setup import Setup
from autograder.submission.model import Submission
from autograder.submission.result import Result

if TYPE_CHECKING:
    from autograder.engines.cells.grader import CellGrader
    from autograder.engines.checks.grader import CheckGrader
    from autograder.engines.checks.judge import Suite
    from autograder.suite.reference import Reference


def engine_for(job: Job) -> "Engine":
    """Choose the engine that grades a job's assignment."""
    return CellEngine(job) if isinstance(job.assignment, StockAssignment) else CheckEngine(job)


class Engine(ABC):
    """What a worker can do with one job."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def draw_inputs(self) -> Inputs:
        """Find what each exercise is worth, and the inputs that every student meets."""

    @abstractmethod
    def prepare(self) -> list[str]:
        """Load all that grading needs, and return warnings for the TA. Raises UserError."""

    @abstractmethod
    def proof(self) -> bytes:
        """Return what `prepare` proved that a later job may reuse as `Job.proof`, or nothing."""

    @abstractmethod
    def grade(self, submission: Submission) -> Result:
        """Grade one submission."""

    @abstractmethod
    def pin(self, core: int) -> None:
        """Keep the worker and its students' processes to one core, if that makes them faster."""

    @abstractmethod
    def setup(self) -> Setup:
        """Describe the warm parent. Every student's process inherits all of it."""

    def _setup_with(self, cells: list[str]) -> Setup:
        job = self.job
        secrets = [*job.secrets, Path(tempfile.gettempdir()).resolve()]
        return Setup(
            cells=cells,
            public=str(job.assignment.public),
            limits=job.limits,
            readable=readable_paths(secrets) if job.confined else None,
        )

    def fork(self) -> bool:
        """Fork this worker, and its warm parent if it has one. Returns True in the copy."""
        launcher: Launcher | None = vars(self).get("launcher")
        second_parent = launcher.copy_parent() if launcher else None
        is_copy = os.fork() == 0
        if launcher and second_parent:
            if is_copy:
                launcher.switch_to(second_parent)
            else:
                second_parent.close()
        return is_copy

    @cached_property
    def launcher(self) -> Launcher:
        """The warm parent. It starts in the background, so ask for it before slower parts."""
        self.job.require_confinement()
        return Launcher(self.setup(), self.job.secrets, self.job.deadline)


class CheckEngine(Engine):
    """Grades a lesson by its checks."""

    def draw_inputs(self) -> Inputs:
        examples = {check.id: check.examples for check in self.suite.checks}
        read = relative_to(self.job.lesson.root, self._outside(files_read()))
        return Inputs(self.suite.points(), examples, read)

    def prepare(self) -> list[str]:
        _ = self._grader
        try:
            self.launcher.wait()
        except UserError as error:  # it quotes the line at which a set-up cell fails
            lesson = self.job.lesson
            for cell in lesson.having("setup"):
                if any(f"`{line.strip()}`" in str(error) for line in cell.source.splitlines()):
                    raise UserError(f"{lesson.place_of(cell.name)}: {error}") from None
            raise
        return []

    def proof(self) -> bytes:
        return b""

    def grade(self, submission: Submission) -> Result:
        result = self._grader.grade(submission)
        read = self.job.read_for_examples | self.launcher.files_read | files_read()
        return structs.replace(result, files_read=self._outside(read))

    def pin(self, core: int) -> None:
        # They take turns a hundred times for each student, and waking a process on another core
        # can take ten times as long.
        self.launcher.set_affinity(core)

    def setup(self) -> Setup:
        lesson = self.job.lesson
        setup = self._setup_with([cell.source for cell in lesson.having("setup")])
        setup.imports = libraries_for_answers(lesson)
        if lesson.figures:
            setup.imports += ["matplotlib.pyplot", "matplotlib.backends.backend_agg"]
        return setup

    def hints(self) -> bytes:
        """Record the contents of the release's hints.dat."""
        from autograder.engines.checks.hints import record_hints

        return record_hints(self.job.lesson, self.reference, self.job.limits)

    @cached_property
    def reference(self) -> "Reference":
        """The solution, its named mistakes and its alternatives."""
        from autograder.suite.reference import load_reference

        reference = load_reference(self.job.lesson.secret)
        seed = self.job.seed or reference.seed
        return replace(reference, seed=seed)

    @cached_property
    def suite(self) -> "Suite":
        """The checks, after their dry run on the solution."""
        from autograder.engines.checks.loading import load_suite

        return load_suite(self.job.lesson, self.reference, self.job.examples, self.job.checks)

    @cached_property
    def _grader(self) -> "CheckGrader":
        launcher = self.launcher  # warms up while we import the rest
        from autograder.engines.checks.grader import CheckGrader

        return CheckGrader(self.job.lesson, self.reference, self.suite, launcher)

    def _outside(self, digests: dict[str, str]) -> dict[str, str]:
        """Leave out the lesson's own files. A cluster has those, and their folders, elsewhere."""
        digests = as_public(digests, self.job.lesson.public)
        return {path: digest for path, digest in digests.items() if path not in self._own_paths}

    @cached_property
    def _own_paths(self) -> set[str]:
        return {str(path) for file in self.job.lesson.own_files() for path in (file, file.parent)}


class CellEngine(Engine):
    """Grades a stock assignment by its test cells."""

    def draw_inputs(self) -> Inputs:
        return inputs_of(self.job.stock)

    def prepare(self) -> list[str]:
        return self._grader.proof.warnings  # raises UserError if we cost the source a point

    def proof(self) -> bytes:
        return msgspec.msgpack.encode(self._grader.proof)

    def grade(self, submission: Submission, seed: int | None = None) -> Result:
        """With a `seed` for random numbers, as the audit gives, no hints are sought."""
        return self._grader.grade(submission, seed)

    def pin(self, core: int) -> None:
        """Do nothing: the two take turns only once for each cell."""

    def setup(self) -> Setup:
        assignment = self.job.stock
        setup = self._setup_with([])
        shipped = [path.relative_to(assignment.public) for path in assignment.shipped_files()]
        setup.shipped = [path.as_posix() for path in shipped]  # the notebooks hold the solutions
        setup.imports = libraries_of(assignment)
        setup.test_cells = True
        return setup

    @cached_property
    def _grader(self) -> "CellGrader":
        job, assignment = self.job, self.job.stock
        require_supported(assignment)
        assignment.require_students_files()
        launcher = None if assignment.in_kernel else self.launcher  # warms up meanwhile
        from autograder.engines.cells.grader import CellGrader

        return CellGrader(with_autotests(assignment, job.examples), launcher, job.limits, job.proof)
