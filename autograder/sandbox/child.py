"""The student's process, from the fork to its end.

It serves one request of the grader's after another, until it is killed. `Child` runs a whole
submission and then answers calls to its functions. `CellChild` also runs a stock notebook, one cell
to a request. Before each statement or call it marks its position (progress.py), so that the grader
can tell what hung or crashed. Student code shares this process, so the grader trusts none of it.
"""

import faulthandler
import mmap
import os
import random
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np

from autograder.runtime.drawing import (
    MAX_PICTURE_BYTES,
    MAX_PICTURES,
    CellFigures,
    IsolatedFigures,
    as_png,
)
from autograder.runtime.edits import Editor
from autograder.runtime.faults import clip
from autograder.runtime.kernel import Kernel
from autograder.runtime.modules import loading
from autograder.runtime.notebook import Notebook
from autograder.runtime.objects import reseed
from autograder.runtime.outcomes import MAX_NAMES, MAX_PROBLEMS, Fault, FaultKind, Outcome, Shortage
from autograder.runtime.replay import ReplayServer
from autograder.runtime.runner import WHOLE_CELL, Action, Runner
from autograder.runtime.shortage import raise_if_shortage
from autograder.runtime.stand_ins import SOLUTION, OwnLayout, StandIns, adapted_to, is_stand_in
from autograder.sandbox import progress
from autograder.sandbox.channel import MAX_MESSAGE_BYTES, READY, Callback, Channel, Pipes
from autograder.sandbox.messages import (
    CellRan,
    CheckQuota,
    Done,
    Draw,
    Drawn,
    Load,
    Loaded,
    Message,
    Observe,
    Observed,
    Pin,
    Ran,
    RanShort,
    ReadWrittenFiles,
    Run,
    RunCell,
    StartSession,
    Tried,
    TryEdits,
    WriteFile,
    WrittenFiles,
    decode_request,
)
from autograder.sandbox.scratch import DiskWatch, copy_link, write_file
from autograder.source.compiled import answer_in
from autograder.source.names import method_of

RESERVE_BYTES = 32 * 2**20  # freed when memory runs out, so that there is room to say so
MAX_COPIED_BYTES = 32 * 2**20  # the assignment's files beyond this stay read-only links
MAX_RETURNED_BYTES = 12 * 2**20
MAX_RETURNED_FILES = 200
_IGNORE_ALL = [("ignore", None, Warning, None, 0)]


class Child(Channel):
    """Runs a submission when the grader sends one, and then answers calls until it is killed."""

    def __init__(self, pipes: Pipes, trace: int, notebook: Notebook) -> None:
        super().__init__(pipes, decode_request)
        self._mark = progress.marker(trace)
        self._stand_ins = StandIns(Callback(self, SOLUTION))
        self._layouts: dict[str, OwnLayout] = {}  # by helper
        self._notebook = notebook
        self._editor = Editor(notebook.namespace)
        self._figures: dict[int, CellFigures] = {}  # by cell
        self._reserve = mmap.mmap(-1, RESERVE_BYTES, mmap.MAP_PRIVATE)
        notebook.on_exhaustion = self._reserve.close
        self._trace = trace
        self._disk: DiskWatch | None = None  # until it is in its scratch folder

    def serve_forever(self) -> None:
        """Serve the grader's requests, until this process is killed."""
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
        self._check_quota_if_due()
        return reply

    def _check_quota_if_due(self) -> None:
        if self._disk and self._disk.is_due():
            self.request(CheckQuota(), Done)

    def serve(self, message: Message) -> Message:
        if isinstance(message, Run):
            helpers = message.helpers
            helped = self._helped(helpers, message.own_layout) if helpers else nullcontext()
            with helped, IsolatedFigures():
                return Ran(self._run(message))
        if isinstance(message, Load):
            return self._load(message)
        if isinstance(message, TryEdits):
            self._mark(0, 0, False)
            with self._helped(message.helpers):
                return Tried(self._editor.serve(message.request, self.resolve, self.offer))
        if isinstance(message, Draw):
            return self._draw(message)
        return super().serve(message)

    def _load(self, load: Load) -> Loaded:
        """Run the submission, marking each step so that a hang can be traced to it."""
        _write_modules(load.modules, replacing=load.stub_modules)
        self._figures = {cell: CellFigures() for cell in load.drawing_cells}
        pins, figures = load.pins, None
        for action in self._actions(load):
            self._mark(action.cell, action.statement, action.importing)
            if action.importing:  # or a module written a moment ago is found only some of the time
                sys.path_importer_cache.pop(tempfile.gettempdir(), None)
            if pins or load.helpers:
                pins = self._pin_before(action, pins, load)
            last, figures = figures, self._figures.get(action.cell)
            if last and last is not figures:
                last.finish()
            with figures.in_use() if figures else nullcontext():
                fault = action.perform()
            if fault and fault.kind == FaultKind.MEMORY:
                return Loaded([fault])
            self._check_quota_if_due()
        if figures:
            figures.finish()
        self._pin(pins, load.helpers)
        return Loaded(self._notebook.problems)

    def _pin_before(self, action: Action, pins: list[Pin], load: Load) -> list[Pin]:
        """Apply the pins that hold before an action. Return those that have not ended."""
        is_in_cell = action.statement != WHOLE_CELL and action.cell < len(load.cells)
        now = (action.cell, action.statement) if is_in_cell else (0, 0)
        self._pin([each for each in pins if each.start <= now], load.helpers)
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

    def _run(self, run: Run) -> list[Outcome]:
        """Make the calls, marking each so that a hang can be traced to it."""
        # A warning costs nothing, even where a scratch cell or another function made it an error.
        np.seterr(all="ignore")
        if warnings.filters != _IGNORE_ALL:
            warnings.resetwarnings()
            warnings.simplefilter("ignore")
        outcomes = []
        alone = len(run.calls) == 1  # calls whose results are used again are never batched
        room = MAX_MESSAGE_BYTES // 2
        for index, steps in enumerate(run.calls):
            self._mark(0, index, False)
            outcome = self._notebook.perform(steps, self.resolve, self.offer, keep=alone)
            if len(outcome.value) > room:
                outcome = Outcome(fault=Fault(FaultKind.OVERSIZED, text="it is far too large"))
            room -= len(outcome.value)
            outcomes.append(outcome)
            if outcome.fault and outcome.fault.kind == FaultKind.MEMORY:
                break
        return outcomes

    def _pin(self, pins: list[Pin], helpers: Mapping[str, bytes]) -> None:
        """Put the solution's values, functions and classes in the place of the student's.

        This is done between any two statements, so that what follows is computed from them.
        """
        namespace = self._notebook.namespace
        for name, data in helpers.items():
            if not is_stand_in(answer_in(namespace, name)):
                self._replace(name, data)
        for pin in pins:
            with suppress(Exception):  # a part, such as `fit["w"]`, may not be there yet
                value = {"_pinned_value": self._stand_ins.load(pin.value)}
                exec(f"{pin.target} = _pinned_value", value, namespace)

    @contextmanager
    def _helped(self, helpers: Mapping[str, bytes], own_layout: bool = False) -> Iterator[None]:
        """Put calls back in the place of the student's own functions, during the block."""
        with ExitStack() as undo:
            for name, data in helpers.items():
                undo.push(self._replace(name, data, own_layout=own_layout))
            yield

    def _replace(self, helper: str, data: bytes, *, own_layout: bool = False) -> ExitStack:
        """Replace one definition under each of its aliases, until the returned stack is closed."""
        notebook = self._notebook.namespace
        if method_of(helper):
            return self._stand_ins.replace_method(notebook, helper, data)
        own = notebook.get(helper)
        stand_in = adapted_to(own, self._stand_ins.load(data))
        if own_layout and callable(own):
            stand_in = self._layouts.setdefault(helper, OwnLayout(own, stand_in))
        modules = [sys.modules.get(name) for name in self._notebook.module_sources]
        namespaces = [notebook, *(vars(each) for each in modules if each)]
        if callable(own):
            places = [(each, name) for each in namespaces for name in each if each[name] is own]
        else:
            places = [(each, helper) for each in namespaces]
        undo = ExitStack()
        for namespace, name in places:
            if name in namespace:
                undo.callback(namespace.__setitem__, name, namespace[name])
            else:
                undo.callback(namespace.pop, name, None)
            namespace[name] = stand_in
        return undo

    def _draw(self, draw: Draw) -> Drawn:
        """Render figures. Matplotlib finds some errors, such as a bad formula, only now."""
        figures = [figure for cell in draw.cells for figure in self._figures[cell].figures()]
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


def _write_modules(modules: dict[str, str], replacing: Collection[str]) -> None:
    """Put the student's Python files in the working folder.

    The assignment's own files win, except those that students are meant to fill in.
    """
    for name in replacing:
        copy_link(Path(name))
    for name, source in modules.items():
        is_taken = os.path.lexists(name) or os.path.islink(name.partition("/")[0])
        if name in replacing or not is_taken:
            write_file(Path(name), source.encode())


class CellChild(Child):
    """Runs the cells that the grader sends, in a writable copy of the assignment's folder."""

    def __init__(self, pipes: Pipes, trace: int, kernel: Kernel) -> None:
        super().__init__(pipes, trace, kernel)
        self._kernel = kernel
        self._replay_server = ReplayServer(kernel.namespace)
        self._folder = Path()
        self._at_start: dict[Path, tuple[int, int]] = {}
        self._unguarded: list[str] = []

    def serve(self, message: Message) -> Message:
        match message:
            case WriteFile():
                write_file(Path(message.name), message.content, append=message.append)
                return Done()
            case StartSession():
                self._start_session(message)
                return Done()
            case RunCell():
                return self._run_cell(message)
            case Observe():
                return Observed(self._replay_server.serve(message.data))
            case ReadWrittenFiles():
                return WrittenFiles(self._written_files())
        return super().serve(message)

    def _start_session(self, request: StartSession) -> None:
        self._folder = Path.cwd()
        self._unguarded = request.unguarded
        _copy_linked_files(self._folder)
        self._at_start = dict(_stamps(self._folder))
        random.seed(request.seed)
        np.random.seed(request.seed)

    def _run_cell(self, cell: RunCell) -> CellRan:
        kernel = self._kernel
        restored = kernel.comparisons.restore(self._unguarded) if cell.is_test else []
        sys.path_importer_cache.pop(str(self._folder), None)  # a cell may have written a module
        # The grader interrupts a slow cell. An interrupt that comes just too late must do no harm.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            outputs, fault = kernel.run_cell(cell.place, cell.source)
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        if cell.is_locked:
            kernel.comparisons.note_imports()
        skipped, kernel.shell.skipped_commands = kernel.shell.skipped_commands, []
        return CellRan(outputs, fault, _names(restored), _names(skipped))

    def _written_files(self) -> dict[str, bytes]:
        """The files that the cells made or changed, the smallest first, as far as there is room."""
        changed = {
            path: size
            for path, (size, time) in _stamps(self._folder)
            if self._at_start.get(path) != (size, time)
        }
        files = {}
        room = MAX_RETURNED_BYTES
        for path in sorted(changed, key=changed.__getitem__)[:MAX_RETURNED_FILES]:
            room -= changed[path]
            if room >= 0:
                with suppress(OSError):
                    files[clip(path.relative_to(self._folder).as_posix())] = path.read_bytes()
        return files


def _names(texts: list[str]) -> tuple[str, ...]:
    return tuple(map(clip, texts[:MAX_NAMES]))


def _copy_linked_files(folder: Path) -> None:
    """Replace the links to the assignment's files by copies, since cells may write to them."""
    links = [path for path in folder.rglob("*") if path.is_symlink()]
    room = MAX_COPIED_BYTES
    for size, link in sorted((link.stat().st_size, link) for link in links):
        room -= size
        if room >= 0:
            copy_link(link)


def _stamps(folder: Path) -> Iterator[tuple[Path, tuple[int, int]]]:
    """The size and time of each file. Hidden ones are left out: they are libraries' caches."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            with suppress(OSError):
                status = path.lstat()
                yield path, (status.st_size, status.st_mtime_ns)


def make_child(pipes: Pipes, trace: int, notebook: Notebook) -> Child:
    """Make the object that serves the grader. This runs after the fork, before confinement."""
    if isinstance(notebook, Kernel):
        return CellChild(pipes, trace, notebook)
    return Child(pipes, trace, notebook)
