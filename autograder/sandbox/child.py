"""The student's process, from the fork to its end."""

import faulthandler
import mmap
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from autograder.execution.drawing import MAX_PICTURE_BYTES, MAX_PICTURES, Easel, as_png
from autograder.execution.faults import clip
from autograder.execution.kept import reseed
from autograder.execution.modules import loading
from autograder.execution.notebook import Notebook
from autograder.execution.outcomes import MAX_PROBLEMS, Fault, FaultKind
from autograder.execution.runner import WHOLE_CELL, Action, Runner
from autograder.execution.shortage import raise_if_shortage
from autograder.execution.stops import Shortage
from autograder.sandbox.answering import Answering
from autograder.sandbox.channel import READY
from autograder.sandbox.messages import (
    Done,
    Draw,
    Drawn,
    Load,
    Loaded,
    Measure,
    Message,
    Pin,
    RanShort,
)
from autograder.sandbox.pipes import Pipes
from autograder.sandbox.quota import DiskWatch

RESERVE_BYTES = 32 * 2**20  # freed when memory runs out, so that there is room to say so


class Child(Answering):
    """Runs a submission when the grader sends one, and then answers calls until it is killed."""

    def __init__(self, pipes: Pipes, trace: int, notebook: Notebook) -> None:
        super().__init__(pipes, trace, notebook)
        self._notebook = notebook
        self._easels: dict[int, Easel] = {}  # by cell
        self._reserve = mmap.mmap(-1, RESERVE_BYTES, mmap.MAP_PRIVATE)
        notebook.on_exhaustion = self._reserve.close
        self._trace = trace
        self._disk: DiskWatch | None = None  # until it is in its scratch folder

    def converse(self) -> None:
        """Serve the grader's requests. This never returns."""
        # These write a traceback from C, so they work when the interpreter is stuck or broken.
        faulthandler.enable(self._trace, all_threads=False)
        faulthandler.register(signal.SIGUSR1, self._trace, all_threads=False)
        reseed()
        self._disk = DiskWatch(os.getcwd())
        self.write(READY)
        try:
            while True:
                self.send(self._reply_to(self.receive()))
        except Shortage as shortage:
            self.request(RanShort(clip(str(shortage))), Done)

    def _reply_to(self, message: Message) -> Message:
        try:
            reply = self.serve(message)
        except Exception as error:  # in our own code, such as that which writes their modules
            raise_if_shortage(error)
            raise
        self._have_files_measured()
        return reply

    def _have_files_measured(self) -> None:
        if self._disk and self._disk.is_due():
            self.request(Measure(), Done)

    def serve(self, message: Message) -> Message:
        if isinstance(message, Load):
            return self._load(message)
        if isinstance(message, Draw):
            return self._draw(message)
        return super().serve(message)

    def _load(self, load: Load) -> Loaded:
        """Run the submission, marking each step so that a hang can be traced to it."""
        _copy_links(load.stub_modules)
        _write_modules(load.modules, replacing=load.stub_modules)
        self._easels = {cell: Easel() for cell in load.drawing_cells}
        pins, easel = load.pins, None
        for action in self._actions(load):
            self._mark(action.cell, action.statement, action.importing)
            if action.importing:  # or a module written a moment ago is found only some of the time
                sys.path_importer_cache.pop(tempfile.gettempdir(), None)
            if pins or load.helpers:
                pins = self._pin_before(action, pins, load)
            last, easel = easel, self._easels.get(action.cell)
            if last and last is not easel:
                last.finish()
            with easel.in_use() if easel else nullcontext():
                fault = action.perform()
            if fault and fault.kind == FaultKind.MEMORY:
                return Loaded([fault])
            self._have_files_measured()
        if easel:
            easel.finish()
        self.pin(pins, load.helpers)
        return Loaded(self._notebook.problems)

    def _pin_before(self, action: Action, pins: list[Pin], load: Load) -> list[Pin]:
        """Apply the pins that hold before an action. Return those that have not ended."""
        is_in_cell = action.statement != WHOLE_CELL and action.cell < len(load.cells)
        now = (action.cell, action.statement) if is_in_cell else (0, 0)
        self.pin([each for each in pins if each.start <= now], load.helpers)
        return [each for each in pins if each.end is None or now < each.end]

    def _actions(self, load: Load) -> Iterator[Action]:
        yield from self._loading_modules(load)
        yield from Runner(self._notebook, load.cells, load.stops).actions()
        yield from self._loading_modules(load)  # a cell may have written one, with %%writefile

    def _loading_modules(self, load: Load) -> Iterator[Action]:
        """Yield the statements of the modules with stubs, numbered as cells after the last."""
        for cell, (filename, exercises) in enumerate(load.stub_modules.items(), len(load.cells)):
            statements = loading(self._notebook, Path(filename).absolute(), exercises)
            for index, (importing, run) in enumerate(statements):
                if (cell, index) not in load.stops.skipped:
                    yield Action(cell, index, importing, partial(self._noting_fault, run))

    def _noting_fault(self, run: Callable[[], Fault | None]) -> Fault | None:
        fault = run()
        if fault and len(self._notebook.problems) < MAX_PROBLEMS:
            self._notebook.problems.append(fault)
        return fault

    def _draw(self, draw: Draw) -> Drawn:
        """Render figures. Matplotlib finds some errors, such as a bad formula, only now."""
        figures = [figure for cell in draw.cells for figure in self._easels[cell].figures()]
        pictures, fault = [], None
        if len(figures) > MAX_PICTURES:
            fault = Fault(FaultKind.OVERSIZED, text=f"only {MAX_PICTURES} figures are shown")
        for index, figure in enumerate(figures[:MAX_PICTURES]):
            self._mark(0, index, False)
            try:
                picture = as_png(figure)
            except Exception as error:
                fault = self._notebook.explain(error, "", None)
                continue
            if len(picture) > MAX_PICTURE_BYTES:
                fault = Fault(FaultKind.OVERSIZED, text="the picture is too large")
            else:
                pictures.append(picture)
        return Drawn(pictures, fault)


def _copy_links(names: Collection[str]) -> None:
    """Turn the links to these files of the assignment into copies, which can be overwritten."""
    for path in map(Path, names):
        content = path.read_bytes()
        path.unlink()
        path.write_bytes(content)


def _write_modules(modules: dict[str, str], replacing: Collection[str]) -> None:
    """Put the student's Python files in the working folder.

    The assignment's own files win, except those that students are meant to fill in.
    """
    for name, source in modules.items():
        is_taken = os.path.lexists(name) or os.path.islink(name.partition("/")[0])
        if name in replacing or not is_taken:
            try:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(source, encoding="utf-8")
            except OSError as error:  # or else a file is in the way of its folder
                raise_if_shortage(error)
