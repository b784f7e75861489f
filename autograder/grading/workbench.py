"""What a worker keeps from one task to the next: the solution, the checks and the warm parent.

A task is any function that can be pickled by name and takes a `Workbench` first. `Pool.run` calls
it in a worker. Each part of the workbench is loaded when a task first uses it, and so are its
modules: the command that only names a task must not pay for importing pytest and NumPy.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from autograder.grading.job import Job
from autograder.grading.warmup import setup_for
from autograder.sandbox.launcher import Launcher

if TYPE_CHECKING:
    from autograder.grading.judge import Suite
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
        return replace(reference, seed=seed, with_slips=self.job.with_slips)

    @cached_property
    def suite(self) -> "Suite":
        """The checks, rehearsed on the solution."""
        from autograder.grading.loading import load_suite

        return load_suite(self.job.assignment, self.reference, self.job.examples, self.job.checks)
