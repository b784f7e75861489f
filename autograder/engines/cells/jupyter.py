"""The two jobs that are left to nbgrader's own code and a real Jupyter kernel.

These are expanding AUTOTEST lines, and running an assignment that our runner cannot. Nothing here
is confined. nbgrader is slow to import, so this module is imported only when it is needed.
"""

import json
import logging
import os
import resource
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import nbformat
from jupyter_client.kernelspec import NoSuchKernel
from nbclient.exceptions import DeadKernelError
from nbgrader.preprocessors import Execute, InstantiateTests

from autograder.assignment.stock import SourceNotebook, StockAssignment
from autograder.engines.cells.restore import RestoredCell
from autograder.engines.cells.run import NotebookRun, scored, working_files
from autograder.errors import UserError
from autograder.runtime.clocks import TICK_SECONDS
from autograder.runtime.outcomes import Fault, FaultKind, Shortage
from autograder.runtime.outputs import Output, OutputKind
from autograder.runtime.shortage import raise_if_shown_shortage
from autograder.sandbox.messages import CellRan
from autograder.sandbox.scratch import DiskWatch, passed_quota, write_file
from autograder.sandbox.supervisor import failed
from autograder.settings.course import Limits
from autograder.submission.model import Submission
from autograder.submission.scan import files_in

log = logging.getLogger(__name__)


def expand_autotests(
    source: SourceNotebook, assignment: StockAssignment, solution: Submission
) -> list[str]:
    """The source of each cell, with AUTOTEST lines turned into tests of the solution's values."""
    if not assignment.autotest:
        raise UserError(f"{source.filename} has AUTOTEST lines, but there is no autotests.yml.")
    expander = InstantiateTests(log=log, **assignment.autotest["options"])
    notebook = _notebook(source, [(cell.cell_type, cell.source) for cell in source.cells])
    for node, cell in zip(notebook.cells, source.cells, strict=True):
        node.metadata.update(nbformat.from_dict(cell.metadata))
    templates = {expander.autotest_filename: assignment.autotest["templates"].encode()}
    with _working_folder(assignment, working_files(solution, assignment) | templates) as folder:
        try:
            notebook, _ = expander.preprocess(notebook, {"metadata": {"path": str(folder)}})
        except Exception as error:  # nbgrader raises all sorts, a bare Exception among them
            raise UserError(
                f"nbgrader cannot expand the AUTOTEST lines of {source.filename}: {error!r}"
            ) from None
    return [node.source for node in notebook.cells]


@dataclass(frozen=True)
class JupyterExecutor:
    """Runs a notebook as stock nbgrader does. Cells after one that kills the kernel stay unrun."""

    assignment: StockAssignment
    limits: Limits | None = None  # of these, only the quota holds

    def execute(
        self, source: SourceNotebook, cells: list[RestoredCell], files: dict[str, bytes]
    ) -> NotebookRun:
        notebook = _notebook(source, [("code", cell.source if cell.runs else "") for cell in cells])
        settings = self.assignment.settings
        execute = Execute(
            log=log,
            timeout=int(settings.timeout),
            kernel_name=settings.kernel_name,
            extra_arguments=list(settings.kernel_arguments),
        )
        started = [0]
        execute.on_cell_start = lambda cell, cell_index: started.append(cell_index)
        finished = len(cells)
        with _working_folder(self.assignment, files) as folder:
            before = _stamps(folder)
            guard = _QuotaGuard(folder, execute, self.limits, started)
            try:
                with guard.watching():
                    execute.preprocess(notebook, {"metadata": {"path": str(folder)}})
            except NoSuchKernel as error:
                raise UserError(
                    f"{source.filename} needs the kernel {error.name}, which is not installed."
                ) from None
            except DeadKernelError:
                finished = started[-1]
            if guard.stop:
                finished = guard.stop[0]
            written = {
                path.relative_to(folder).as_posix(): path.read_bytes()
                for path, stamp in _stamps(folder).items()
                if before.get(path) != stamp and not guard.stop
            }
        runs = []
        for index, (cell, node) in enumerate(zip(cells, notebook.cells, strict=True)):
            has_run = cell.runs and index < finished
            ran = CellRan([_output(each) for each in node.outputs]) if has_run else None
            if guard.stop and index == finished:
                ran = failed(CellRan([]), guard.stop[1])
            runs.append(scored(cell, ran, self.assignment))
        run = NotebookRun(source, runs, written)
        if any(score.points != test.points for test, _, score in run.tests()):
            for output in (each for cell in runs if cell.ran for each in cell.ran.outputs):
                raise_if_shown_shortage(output.error_name, output.error_text)
        return run


class _QuotaGuard:
    """Kills a kernel whose folder passes its quota. `started` lists the cells that have begun."""

    def __init__(
        self, folder: Path, execute: Any, limits: Limits | None, started: list[int]
    ) -> None:
        self._folder, self._execute, self._limits = str(folder), execute, limits
        self._started = started
        sizes = [path.lstat().st_size for path in folder.rglob("*")]
        self._given = len(sizes), sum(sizes)
        self._disk = DiskWatch(self._folder)
        self._lock = threading.Lock()
        self._shortage: Shortage | None = None
        self.stop: tuple[int, Fault] | None = None  # the cell that passed the quota

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Measure at every tick and after every cell. If the disk was full, raise `Shortage`."""
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(TICK_SECONDS):
                self._measure()

        self._execute.on_cell_executed = lambda **about: self._measure()
        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
            if self._shortage:
                raise self._shortage

    def _measure(self) -> None:
        with self._lock:
            provisioner = getattr(self._execute.km, "provisioner", None)
            pid = getattr(provisioner, "pid", None)
            if not (pid and self._limits) or self.stop or self._shortage or not self._disk.is_due():
                return
            try:
                if not (passed := passed_quota(self._folder, pid, self._limits, *self._given)):
                    return self._disk.require_room()
                self.stop = self._started[-1], Fault(FaultKind.QUOTA, text=passed)
            except Shortage as shortage:
                self._shortage = shortage
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)  # a kernel leads a group of its own


def _notebook(source: SourceNotebook, cells: list[tuple[str, str]]) -> Any:
    code, text = nbformat.v4.new_code_cell, nbformat.v4.new_markdown_cell
    notebook = nbformat.v4.new_notebook()
    notebook.cells = [(code if kind == "code" else text)(content) for kind, content in cells]
    if "kernelspec" in source.metadata:
        notebook.metadata.kernelspec = nbformat.from_dict(source.metadata["kernelspec"])
    return notebook


@contextmanager
def _working_folder(assignment: StockAssignment, files: dict[str, bytes]) -> Iterator[Path]:
    """A copy of the assignment's files, and the surroundings that nbgrader gives a kernel."""
    most_memory = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (most_memory, most_memory))  # not the worker's limit
    with (
        tempfile.TemporaryDirectory(prefix="autograder-", ignore_cleanup_errors=True) as name,
        mock.patch.dict(os.environ, NBGRADER_EXECUTION="autograde"),
        _quiet_stderr(),
    ):
        os.environ.pop("MPLBACKEND", None)  # so that the kernel shows figures
        for path in assignment.shipped_files():
            copy = Path(name, path.relative_to(assignment.public))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        for relative, content in files.items():
            write_file(Path(name, relative), content)
        yield Path(name)


@contextmanager
def _quiet_stderr() -> Iterator[None]:
    """Keep a kernel's own log off the TA's terminal. It writes to the descriptor it inherits."""
    terminal = os.dup(2)
    try:
        with open(os.devnull, "w") as nothing:
            os.dup2(nothing.fileno(), 2)
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


def _stamps(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in files_in(folder, lambda name: True, 10_000)}


def _output(saved: Any) -> Output:
    if saved.output_type == "stream":
        return Output(OutputKind(saved.name), saved.text)
    if saved.output_type == "error":
        return Output(OutputKind.ERROR, "\n".join(saved.traceback), b"", saved.ename, saved.evalue)
    forms = dict(saved.data)
    plain = forms.pop("text/plain", "")
    return Output(
        OutputKind(saved.output_type), plain, json.dumps([forms, saved.metadata]).encode()
    )
