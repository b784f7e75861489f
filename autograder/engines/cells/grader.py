"""One submission to a stock assignment in, one result out.

A `CellGrader` first runs the source notebooks, or reads the stored `SourceProof` of such a run. It
then runs and scores each submission in the same way. Where a score is nbgrader's and may still be
wrong, the result carries a doubt for the TA. Hints are added last, and change no score.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from autograder.assignment.stock import CellRole, StockAssignment
from autograder.engines.cells.hints import HintFinder
from autograder.engines.cells.proof import PlainUsage, SourceProof
from autograder.engines.cells.recording import CallRecorder, Usages
from autograder.engines.cells.result import result_of
from autograder.engines.cells.run import (
    Executor,
    ForkExecutor,
    NotebookRun,
    Observer,
    run_submission,
)
from autograder.engines.cells.scoring import Basis, CellScore, quote
from autograder.engines.cells.source import solution_of, worth_preloading
from autograder.engines.refusals import with_refusals
from autograder.errors import UserError
from autograder.runtime.outcomes import Aborted, FaultKind, Shortage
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
            result = self._with_doubts(result_of(submission, self.assignment, runs), runs)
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

    def _with_doubts(self, result: Result, runs: dict[str, NotebookRun]) -> Result:
        doubts = [doubt for run in runs.values() for doubt in _doubts_about(run, self.proof)]
        result = replace(result, doubts=(*result.doubts, *doubts))
        if not self._launcher or self._launcher.setup.readable is None:
            return result
        in_tests, in_own_cells = {}, []
        for cell in (cell for run in runs.values() for cell in run.cells):
            fault = cell.ran.fault if cell.ran else None
            if fault and fault.refused and cell.score and cell.cell.given:
                own_frames = tuple(each for each in fault.frames if each.place != cell.cell.place)
                in_tests[cell.cell.given.name] = replace(fault, frames=own_frames)
            elif fault and fault.refused and cell.cell.is_students_own:
                in_own_cells.append(fault)
        return with_refusals(result, in_tests, in_own_cells)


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


# Doubts


def _doubts_about(run: NotebookRun, proof: SourceProof) -> Iterator[str]:
    """Warnings about one notebook. What the source notebook shows too is no news."""
    not_run = []
    for test, cell_run, score in run.tests():
        if score.basis is Basis.NOT_RUN:
            not_run.append(test.name)
        elif score != proof.scores[test.name] or score.basis is Basis.TOO_HIGH:
            yield from _about_score(test.name, test.points, score)
        if cell_run.ran and cell_run.ran.restored:
            names = ", ".join(cell_run.ran.restored)
            yield f"The student's code replaced {names}. That was undone before {test.name} ran."
    if not_run:
        yield f"The notebook hung or crashed too often to run {', '.join(not_run)}: grade by hand."
    if any(score.points != test.points for test, _, score in run.tests()):
        yield from _about_limits(run, proof.skipped[run.source.name])
    yield from _about_answers_elsewhere(run)


def _about_score(name: str, points: float, score: CellScore) -> Iterator[str]:
    if score.basis is Basis.TOO_HIGH:
        yield f"{name} ends in {quote(score.text)}, above its {points:g} points: grade it by hand."
    elif score.basis is Basis.MISPLACED:
        yield f"{name} was put back at a guess, and falls short there: grade it by hand."
    elif score.basis is Basis.WARNING and points:
        yield f"{name} passes, but scores 0 by nbgrader's rule, for a warning: {quote(score.text)}"
    elif score.basis is Basis.ODD_VALUE and points:
        yield f"{name} ends in {quote(score.text)}, which by nbgrader's rule earns all its points."


def _about_limits(run: NotebookRun, usual: set[str]) -> Iterator[str]:
    """What stock nbgrader would have allowed, beyond the source's `usual` shell commands."""
    for each in run.cells:
        if not each.ran:
            continue
        if unusual := [command for command in each.ran.skipped if command not in usual]:
            yield (
                f"The sandbox did not run the shell command `{quote(unusual[0])}` in "
                f"{each.cell.place}. That may be why points were lost."
            )
            return
        if each.ran.fault and each.ran.fault.kind is FaultKind.MEMORY:
            yield (
                f"{each.cell.place.capitalize()} ran out of memory or threads. If the work is "
                "right, raise memory_mb under `limits`."
            )
            return


def _about_answers_elsewhere(run: NotebookRun) -> Iterator[str]:
    for above, below in pairwise(each.cell for each in run.cells):
        if above.given and above.saved and above.role is CellRole.MANUAL:
            is_untouched = above.saved.source == above.given.released
            is_added = below.given is None and below.is_students_own
            if is_untouched and is_added and below.source != above.given.released:
                yield (
                    f"{above.given.name} is untouched and scores 0, but the student added "
                    f"{below.place} below it, which may be the answer."
                )
