"""The tasks that commands ask of a worker, through `Pool.run`.

The command imports this module only to name a task, so each task imports what it needs itself.
"""

from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from autograder.assignment.model import files_under
from autograder.assignment.stock import StockAssignment
from autograder.engines.cells.source import outline_of, require_supported, with_autotests
from autograder.engines.job import Outline
from autograder.engines.workbench import Workbench
from autograder.runtime.reads import files_read, relative_to
from autograder.submission.model import Submission
from autograder.submission.result import Result

if TYPE_CHECKING:
    from autograder.engines.cells.engine import StockEngine
    from autograder.engines.checks.engine import Engine


def _engine(bench: Workbench) -> "Engine":
    """Build the engine for an assignment with checks."""
    launcher = bench.launcher  # warms up while we import the rest
    from autograder.engines.checks.engine import Engine

    return Engine(bench.job.assignment, bench.reference, bench.suite, launcher)


def _stock_engine(bench: Workbench) -> "StockEngine":
    """Build the engine for an assignment with test cells."""
    assignment = bench.job.assignment
    assert isinstance(assignment, StockAssignment)
    require_supported(assignment)
    launcher = None if assignment.in_kernel else bench.launcher
    from autograder.engines.cells.engine import StockEngine

    job = bench.job
    return StockEngine(with_autotests(assignment, job.examples), launcher, job.limits, job.proof)


def _outside(bench: Workbench, digests: dict[str, str]) -> dict[str, str]:
    """Leave out the assignment's own files. A cluster has those, and their folders, elsewhere."""
    own = bench.once(_own_paths)
    return {path: digest for path, digest in digests.items() if path not in own}


def _own_paths(bench: Workbench) -> set[str]:
    assignment = bench.job.assignment
    files = files_under(assignment.public) + files_under(assignment.secret)
    return {str(path) for file in files for path in (file, file.parent)}


def prepare(bench: Workbench) -> list[str]:
    """Load all that grading needs, and return warnings for the TA.

    This raises UserError if a set-up cell fails, or if a source notebook loses a point through us.
    """
    if isinstance(bench.job.assignment, StockAssignment):
        return bench.once(_stock_engine).proof.warnings
    bench.once(_engine)
    bench.launcher.wait()
    return []


def proof(bench: Workbench) -> bytes:
    """Return what the runs of a stock assignment's source showed, for a later job to reuse."""
    return msgspec.msgpack.encode(bench.once(_stock_engine).proof)


def pin(bench: Workbench, core: int) -> None:
    """Keep a worker and its students' processes to one core, where they take turns often.

    With checks they do so a hundred times for each student, and waking a process on another core
    can take ten times as long.
    """
    if not isinstance(bench.job.assignment, StockAssignment):
        bench.launcher.pin(core)


def grade(bench: Workbench, submission: Submission) -> Result:
    """Grade one submission, with the engine that suits the assignment."""
    if isinstance(bench.job.assignment, StockAssignment):
        return bench.once(_stock_engine).grade(submission)
    result = bench.once(_engine).grade(submission)
    read = bench.job.read_for_examples | bench.launcher.files_read | files_read()
    return replace(result, files_read=_outside(bench, read))


def grade_with_seed(bench: Workbench, submission: Submission, seed: int) -> Result:
    """Score a stock submission under another seed for random numbers, and seek no hints."""
    return bench.once(_stock_engine).grade(submission, seed)


def outline(bench: Workbench) -> Outline:
    """Find what each exercise is worth, and draw the examples."""
    if isinstance(bench.job.assignment, StockAssignment):
        return outline_of(bench.job.assignment)
    found = bench.suite.outline()
    read = relative_to(bench.job.assignment.root, _outside(bench, files_read()))
    return replace(found, files_read=read)


def hints(bench: Workbench) -> bytes:
    """Record the contents of the release's hints.dat."""
    from autograder.engines.checks.hints import record_hints

    return record_hints(bench.job.assignment, bench.reference, bench.job.limits)
