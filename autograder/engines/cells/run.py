"""Runs the notebooks of one stock submission, and scores their test cells."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Protocol

from msgspec.structs import replace

from autograder.assignment.stock import CellRole, SourceCell, SourceNotebook, StockAssignment
from autograder.engines.cells.executed import notebook_file
from autograder.engines.cells.restore import RestoredCell, restore
from autograder.engines.cells.scoring import Basis, CellScore, as_kept, quote, score_of
from autograder.runtime.outcomes import Stopped
from autograder.runtime.outputs import Output, OutputKind
from autograder.runtime.replay import Ask
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import CellRan, RunCell, StartSession
from autograder.sandbox.supervisor import CellSession
from autograder.submission.model import Submission
from autograder.submission.scan import RESERVED_NAMES

MAX_NOTEBOOK_OUTPUT_BYTES = 40 * 2**20  # past this, a notebook's outputs are scored but not kept


class Observer(Protocol):
    """Looks into a notebook's process between its cells, for hints."""

    def before_test(self, ask: Ask, cell: SourceCell) -> None: ...

    def after_test(self, ask: Ask, cell: SourceCell, passed: bool) -> None: ...

    def at_end(self, ask: Ask) -> None:
        """Called once the notebook's scores, outputs and files have all been taken."""


@dataclass(frozen=True)
class CellRun:
    """A cell, with what came of running it."""

    cell: RestoredCell
    ran: CellRan | None  # None: it was not run
    score: CellScore | None  # of a test cell


@dataclass(frozen=True)
class NotebookRun:
    """One notebook of a submission, after it has been run."""

    source: SourceNotebook
    cells: list[CellRun]
    written: dict[str, bytes]  # the files that its cells wrote

    def tests(self) -> Iterator[tuple[SourceCell, CellRun, CellScore]]:
        """Each test cell, in the order in which they ran."""
        for run in self.cells:
            if run.cell.given and run.score:
                yield run.cell.given, run, run.score

    def as_file(self) -> bytes:
        return notebook_file(self.source, [(each.cell, each.ran) for each in self.cells])


class Executor(Protocol):
    """A way to run one notebook, in a folder with these files besides the assignment's."""

    def execute(
        self, source: SourceNotebook, cells: list[RestoredCell], files: dict[str, bytes]
    ) -> NotebookRun: ...


def run_submission(
    submission: Submission,
    assignment: StockAssignment,
    executor: Executor,
    skip: Collection[str] = (),
) -> dict[str, NotebookRun]:
    """Run each notebook that was handed in, but for those that `skip` names.

    A later one finds the earlier ones with their outputs, and the files that they wrote.
    """
    runs = {}
    files = working_files(submission, assignment)
    for source in assignment.notebooks:
        if (saved := submission.notebooks.get(source.name)) and source.name not in skip:
            run = runs[source.name] = executor.execute(source, restore(source, saved), files)
            for name in list(run.written):
                if name.endswith(".ipynb") or name.partition("/")[0] in RESERVED_NAMES:
                    del run.written[name]  # or it could pass for the graded notebook, or its time
            files |= run.written
            if source is not assignment.notebooks[-1]:
                cells = [(each.cell.without_mark_scheme(), each.ran) for each in run.cells]
                files[source.filename] = notebook_file(source, cells)
    return runs


def working_files(submission: Submission, assignment: StockAssignment) -> dict[str, bytes]:
    """The student's own files, and their notebooks with the tests put back, for cells to read."""
    files = dict(submission.files)
    for source in assignment.notebooks:
        if saved := submission.notebooks.get(source.name):
            cells = [(cell.without_mark_scheme(), None) for cell in restore(source, saved)]
            files[source.filename] = notebook_file(source, cells)
    return files


def scored(cell: RestoredCell, ran: CellRan | None, assignment: StockAssignment) -> CellRun:
    """Trim a cell's outputs as nbgrader does, and score it if it is a test."""
    if ran:
        ran = replace(ran, outputs=as_kept(ran.outputs, assignment.settings))
    if not (cell.given and cell.role is CellRole.TEST):
        return CellRun(cell, ran, None)
    if cell.runs and ran is None:
        return CellRun(cell, ran, CellScore(None, Basis.NOT_RUN))
    score = score_of(ran.outputs if ran else [], cell.given.points)
    if cell.is_place_guessed and score.points is not None and score.points < cell.given.points:
        score = CellScore(None, Basis.MISPLACED)
    return CellRun(cell, ran, score)


@dataclass(frozen=True)
class ForkExecutor:
    """Runs a notebook in a fork of the warm parent."""

    assignment: StockAssignment
    launcher: Launcher
    seed: int = 0
    unguarded: list[str] = field(default_factory=list)
    observers: Mapping[str, Observer] = field(default_factory=dict)  # by the notebook's name
    loaded_modules: list[str] | None = None  # if given, each notebook adds those that it imported

    def execute(
        self, source: SourceNotebook, cells: list[RestoredCell], files: dict[str, bytes]
    ) -> NotebookRun:
        observer = self.observers.get(source.name)
        session = CellSession(self.launcher, files, StartSession(self.seed, self.unguarded))
        runs = []
        room = MAX_NOTEBOOK_OUTPUT_BYTES
        with closing(session):
            for cell in cells:
                runs.append(run := self._run(session, cell, observer))
                if run.ran:
                    room -= sum(map(_size, run.ran.outputs))
                    if room < 0:
                        run.ran.outputs = _errors_only(run.ran.outputs)
            written = session.written_files()
            if self.loaded_modules is not None:
                self.loaded_modules.extend(session.loaded_modules())
            if observer and not session.was_restarted:  # a new process has kept nothing for it
                with suppress(Stopped):
                    observer.at_end(session.observe)
        return NotebookRun(source, runs, written)

    def _run(self, session: CellSession, cell: RestoredCell, observer: Observer | None) -> CellRun:
        if not cell.runs:
            return scored(cell, None, self.assignment)
        test = cell.given if cell.role is CellRole.TEST else None
        if observer and test:
            with suppress(Stopped):
                observer.before_test(session.observe, test)
        ran = session.run(RunCell(cell.place, cell.source, test is not None, cell.is_locked))
        run = scored(cell, ran, self.assignment)
        if observer and test and run.score:
            passed = run.score.basis is not Basis.ERROR and run.score.points == test.points
            with suppress(Stopped):
                observer.after_test(session.observe, test, passed)
        return run


def _errors_only(outputs: list[Output]) -> list[Output]:
    names = [quote(each.error_name) for each in outputs if each.kind is OutputKind.ERROR]
    errors = [Output(OutputKind.ERROR, name, b"", name) for name in names[:1]]
    return [Output(OutputKind.STDOUT, "... Output truncated ..."), *errors]


def _size(output: Output) -> int:
    return len(output.text) + len(output.rich) + len(output.error_name) + len(output.error_text)
