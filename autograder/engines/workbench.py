"""What a worker keeps from one task to the next: the solution, the checks and the warm parent.

A task is any function that can be pickled by name and takes a `Workbench` first. `Pool.run` calls
it in a worker. Each part of the workbench is loaded when a task first uses it, and so are its
modules: the command that only names a task must not pay for importing pytest and NumPy.
"""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from autograder.assignment.libraries import libraries_for_answers
from autograder.assignment.stock import StockAssignment
from autograder.engines.cells.source import libraries_of
from autograder.engines.job import Job
from autograder.sandbox.confine import readable_paths
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.setup import Setup

# Describes the warm parent that a job needs.


def setup_for(job: Job) -> Setup:
    """Describe the warm parent of this job. Every student's process inherits all of it."""
    secrets = [*job.secrets, Path(tempfile.gettempdir()).resolve()]
    assignment = job.assignment
    setup = Setup(
        cells=[cell.source for cell in assignment.having("setup")],
        public=str(assignment.public),
        limits=job.limits,
        readable=readable_paths(secrets) if job.confined else None,
    )
    if isinstance(assignment, StockAssignment):
        shipped = [path.relative_to(assignment.public) for path in assignment.shipped_files()]
        setup.shipped = [path.as_posix() for path in shipped]  # the notebooks hold the solutions
        setup.imports = libraries_of(assignment)
        setup.test_cells = True
    else:
        setup.imports = libraries_for_answers(assignment)
        if any(cell.figure for cell in assignment.cells):
            setup.imports += ["matplotlib.pyplot", "matplotlib.backends.backend_agg"]
    return setup


# What a worker keeps from one task to the next: the solution, the checks and the warm parent.


if TYPE_CHECKING:
    from autograder.engines.checks.judge import Suite
    from autograder.suite.reference import Reference

Kept = TypeVar("Kept")


class Workbench:
    """One job, as a worker holds it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._kept: dict[Callable[[Workbench], Any], Any] = {}

    def once(self, build: Callable[["Workbench"], Kept]) -> Kept:
        """Return `build(self)`, which is called only the first time in this worker."""
        if build not in self._kept:
            self._kept[build] = build(self)
        return cast(Kept, self._kept[build])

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
        return Launcher(setup_for(self.job), self.job.secrets, self.job.deadline)

    @cached_property
    def reference(self) -> "Reference":
        """The solution, its named mistakes and its alternatives."""
        from autograder.suite.reference import load_reference

        reference = load_reference(self.job.assignment.secret)
        seed = self.job.seed or reference.seed
        return replace(reference, seed=seed, with_mutants=self.job.with_mutants)

    @cached_property
    def suite(self) -> "Suite":
        """The checks, rehearsed on the solution."""
        from autograder.engines.checks.loading import load_suite

        return load_suite(self.job.assignment, self.reference, self.job.examples, self.job.checks)
