"""One submission to a stock assignment in, one result out.

A `CellGrader` first runs the source notebooks, or reads the stored `SourceProof` of such a run. It
then runs and scores each submission in the same way. Where a score is nbgrader's and may still be
wrong, the result carries a doubt for the TA. Hints are added last, and change no score.
"""

import logging
from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from autograder.assignment.stock import StockAssignment
from autograder.engines.cells.doubts import with_cell_doubts
from autograder.engines.cells.hints import HintFinder
from autograder.engines.cells.proof import PlainUsage, SourceProof
from autograder.engines.cells.recording import CallRecorder, Usages
from autograder.engines.cells.result import result_of
from autograder.engines.cells.run import (
    Executor,
    ForkExecutor,
    Observer,
    run_submission,
)
from autograder.engines.cells.source import solution_of, worth_preloading
from autograder.errors import UserError
from autograder.runtime.outcomes import Aborted, Shortage
from autograder.sandbox.launcher import Launcher
from autograder.settings.course import Limits
from autograder.submission.model import Submission
from autograder.submission.result import Result

log = logging.getLogger(__name__)


class CellGrader:
    """Grades submissions by running the assignment's test cells in them."""

    def __init__(
        self,
        assignment: StockAssignment,
        launcher: Launcher | None,
        limits: Limits,
        kept_proof: bytes = b"",
    ) -> None:
        """Raise UserError if the solution loses a point to our runner.

        `assignment` has its AUTOTEST lines expanded. With no launcher, a real kernel runs it.
        """
        self.assignment = assignment
        self._launcher = launcher
        self._limits = limits
        if kept_proof:
            self.proof = msgspec.msgpack.decode(kept_proof, type=SourceProof)
            self._preload()
        else:
            self.proof = self._run_source()
            self._preload()
            for test, usages in self._record_usages().items():
                self.proof.recorded[test] = list(map(PlainUsage.of, usages))
        self._usages = self.proof.usages()
        log.info("There are hints for %d test cells.", len(self._usages))

    def _run_source(self) -> SourceProof:
        """Run the source notebooks as a submission is run."""
        log.info("Running the source of %s.", self.assignment.id)
        loaded: list[str] = []
        if self._launcher:
            executor: Executor = ForkExecutor(
                self.assignment, self._launcher, loaded_modules=loaded
            )
        else:
            executor = self._executor(0, [], {})
        runs = run_submission(solution_of(self.assignment), self.assignment, executor)
        return SourceProof.of(self.assignment, runs, worth_preloading(loaded, self.assignment))

    def _preload(self) -> None:
        """Libraries import many of their parts only at first use. Do that once for the class."""
        if self._launcher:
            self._launcher.preload(self.proof.modules)

    def grade(self, submission: Submission, seed: int | None = None) -> Result:
        """Run and score a submission.

        An audit gives a `seed` for Python's and NumPy's random generators, and gets no hints.
        """
        try:
            finders = self._hint_finders() if seed is None else {}
            executor = self._executor(seed or 0, self.proof.replaced, finders)
            runs = run_submission(submission, self.assignment, executor)
            result = result_of(submission, self.assignment, runs)
            confined = bool(self._launcher and self._launcher.setup.readable is not None)
            result = with_cell_doubts(result, runs.values(), self.proof, confined=confined)
            return _with_hints(result, finders.values())
        except UserError as error:
            return Result(submission.student, "error", message=str(error))
        except Shortage:
            raise
        except (Exception, Aborted) as error:
            log.info("Grading %s failed.", submission.student, exc_info=True)
            return Result(submission.student, "error", message=f"The grader failed: {error!r}")

    def _executor(
        self, seed: int, unguarded: list[str], observers: Mapping[str, Observer]
    ) -> Executor:
        if self._launcher:
            return ForkExecutor(self.assignment, self._launcher, seed, unguarded, observers)
        from autograder.engines.cells.jupyter import JupyterExecutor

        return JupyterExecutor(self.assignment, self._limits)

    def _hint_finders(self) -> dict[str, HintFinder]:
        settings = self.assignment.settings
        notebooks = self.assignment.notebooks
        return {each.name: HintFinder(self._usages, settings, each) for each in notebooks}

    def _record_usages(self) -> Usages:
        """Record what each test cell asks of the solution. That takes a run of its own.

        It wraps the solution's functions, which could change a score.
        """
        if not self._launcher:
            return {}
        mark = self.assignment.settings.autotest_mark
        recorders = {each.name: CallRecorder(each, mark) for each in self.assignment.notebooks}
        executor = self._executor(0, self.proof.replaced, recorders)
        try:
            run_submission(solution_of(self.assignment), self.assignment, executor)
        except Exception:
            log.info("No hints could be recorded.", exc_info=True)
            return {}
        return {name: used for each in recorders.values() for name, used in each.usages.items()}


# If a test cell's own error has one of these causes, a hint with one would only repeat it.
_WHOLE_STORY = ("missing", "not_implemented", "syntax_error", "never_defined")


def _with_hints(result: Result, finders: Iterable[HintFinder]) -> Result:
    """Put each hint before the bare error of its test cell."""
    exercises, doubts = dict(result.exercises), result.doubts
    for finder in finders:
        doubts += tuple(finder.doubts)
        for name, hints in finder.hints.items():
            errors = exercises[name].findings
            if exercises[name].mistake in _WHOLE_STORY:
                hints = tuple(each for each in hints if each.mistake not in _WHOLE_STORY)
            exercises[name] = replace(exercises[name], findings=hints + errors)
    return replace(result, exercises=exercises, doubts=doubts)
