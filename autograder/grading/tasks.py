"""The tasks that commands ask of a worker, through `Pool.run`.

The command imports this module only to name a task, so each task imports what it needs itself.
"""

from typing import Protocol

from autograder.course.result import Result
from autograder.course.submission import Submission
from autograder.grading.outline import Outline
from autograder.grading.workbench import Workbench


class Grader(Protocol):
    """An engine: it turns one submission into one result."""

    def grade(self, submission: Submission) -> Result: ...


def _engine(bench: Workbench) -> Grader:
    """Build the engine that suits the job."""
    launcher = bench.launcher  # warms up while we import the rest
    from autograder.grading.engine import Engine

    return Engine(bench.job.assignment, bench.reference, bench.suite, launcher)


def prepare(bench: Workbench) -> None:
    """Load all that grading needs, and wait for the warm parent. Fails if a set-up cell does."""
    bench.once(_engine)
    bench.launcher.wait()


def grade(bench: Workbench, submission: Submission) -> Result:
    return bench.once(_engine).grade(submission)


def outline(bench: Workbench) -> Outline:
    """Find what each exercise is worth, and draw the examples."""
    return bench.suite.outline()


def hints(bench: Workbench) -> bytes:
    """Record the contents of the release's hints.dat."""
    from autograder.grading.hints import record_hints

    return record_hints(bench.job.assignment, bench.reference)
