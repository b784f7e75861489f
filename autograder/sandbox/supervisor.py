"""What happens when a student's process hangs or dies.

A `Supervisor` starts the process when it is first needed. If a request is cut off, it kills the
process and describes the cause as a `Fault`. The next request gets a new process, which must first
be brought to the state of the old one. What is run again for that depends on the kind of test:

- `Sandbox` serves checks. It runs the whole notebook again, less the statements that were stopped.
- `CellSession` serves test cells. It runs the cells so far again, and of a cell that was stopped
  only the definitions.
"""

import signal
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from msgspec.structs import replace

from autograder.runtime.clocks import Clocks
from autograder.runtime.edits import EditRequest, EditResults
from autograder.runtime.faults import clip
from autograder.runtime.limits import Overrun, Position
from autograder.runtime.outcomes import (
    MAX_FRAMES,
    TIMEOUTS,
    Aborted,
    Fault,
    FaultKind,
    Outcome,
    Step,
    Stopped,
)
from autograder.runtime.outputs import Output, OutputKind
from autograder.runtime.plan import SkipLevel, Stops
from autograder.runtime.stand_ins import SOLUTION, Replacements
from autograder.sandbox.channel import ProtocolError
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import (
    CellRan,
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
    ReadWrittenFiles,
    Run,
    RunCell,
    StartSession,
    Tried,
    TryEdits,
    WriteFile,
    WrittenFiles,
)
from autograder.sandbox.process import Process
from autograder.source.cells import Address, PlannedCell, cut_before
from autograder.source.places import Frame
from autograder.values import wire

SINGLE_CALLS = Clocks(20, 3)  # how many times each limit may be used by those of one exercise
MAX_STOPS = 30  # cells of one notebook that hang or crash, before the rest is left unrun
GRACE_SECONDS = 2  # for a cell to stop in, after an interrupt
_PIECE_BYTES = 4 * 2**20

Callables = dict[str, wire.AnyCallable]


class Supervisor(ABC):
    """Keeps one student's process at a time, and replaces it after it hangs or dies."""

    _NAMED_SIGNALS: Collection[int]  # a crash by one of these is reported with the signal's name

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._process: Process | None = None
        self._asking = False
        self._stop_count = 0

    @abstractmethod
    def _catch_up(self, process: Process) -> None:
        """Run what a new process needs before any request. If that stops it, run less next time."""

    @abstractmethod
    def _reason_to_give_up(self) -> Fault | None:
        """The fault that every request gets, once the code has been stopped too often."""

    def _traceback_cells(self) -> list[PlannedCell]:
        """The cells whose lines are shown in the fault of a process that hung or crashed."""
        return []

    def _running(self) -> Process:
        """Return a process that is ready for a request, or raise `Stopped`."""
        while not (fault := self._reason_to_give_up()):
            if self._process:
                return self._process
            self._process = Process(self._launcher)
            self._catch_up(self._process)
        raise Stopped(fault)

    def _ask(self, request: Message, expected: type[Message], offered: Callables) -> Any:
        """Make a request, during which the student's code may call back what is offered.

        A function that is called back may make a request in turn. If the process hangs or dies,
        the outermost request ends it and raises `Stopped`.
        """
        process = self._running()
        outer, nested = process.offered, self._asking
        process.offered, self._asking = outer | offered, True
        try:
            return process.ask(request, expected)
        except Aborted as error:
            if nested:
                raise
            fault, where = self._kill(process, error)
            raise Stopped(fault, where.item if where else 0) from None
        finally:
            process.offered, self._asking = outer, nested

    def _kill(self, process: Process, error: Aborted) -> tuple[Fault, Position | None]:
        """End a process whose request was cut off, and say why and where that happened."""
        self._stop_count += 1
        cells = self._traceback_cells()
        if cells and isinstance(error, Overrun):
            process.dump_traceback()
        self._process = None
        exit_code, position, dumped = process.end()
        if isinstance(error, ProtocolError):
            # Code runs on after it has written stray bytes, so its position tells nothing.
            return Fault(FaultKind.GARBLED), None
        frames = _with_source(dumped, cells)
        if isinstance(error, Overrun):
            return Fault(error.kind, "", error.limit, frames), position
        reason = signal.strsignal(-exit_code) if -exit_code in self._NAMED_SIGNALS else None
        return Fault(FaultKind.CRASH, "", reason or "", frames), position

    def close(self) -> None:
        """End the process, if there is one. A later request starts another."""
        if self._process:
            process, self._process = self._process, None
            process.end()


def _with_source(dumped: list[tuple[str, int, str]], cells: list[PlannedCell]) -> tuple[Frame, ...]:
    """Add the student's source to the lines of a traceback that faulthandler wrote."""
    sources = {place: source for place, source, *_ in cells}
    frames = []
    for place, line, function in dict.fromkeys(dumped):
        if place in sources:
            code = "".join(sources[place].split("\n")[line - 1 : line]).strip()
            frames.append(Frame(place, line, clip(function), clip(code)))
    return tuple(frames[-MAX_FRAMES:])


class Helpers(NamedTuple):
    """Functions and classes of the solution that take the place of the student's."""

    stand_ins: dict[str, bytes]  # by name
    solution: Replacements  # what they call back
    own_layout: bool = False  # see `OwnLayout`


class Sandbox(Supervisor):
    """A submission that checks can call. Every new process runs its notebook from the top."""

    _NAMED_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)

    def __init__(
        self,
        launcher: Launcher,
        cells: list[PlannedCell],
        modules: dict[str, str],
        stub_modules: Mapping[str, list[str]] | None = None,
        drawing_cells: Sequence[int] = (),
    ) -> None:
        super().__init__(launcher)
        self._load = Load(
            cells,
            modules,
            Stops(),
            stub_modules=dict(stub_modules or {}),
            drawing_cells=list(drawing_cells),
        )
        self._pinned: Helpers | None = None
        self._stops: list[Fault] = []
        self._errors: list[Fault] = []
        self._spent = Clocks(0, 0)  # by calls that came alone, since `reset_time_budget`

    @property
    def problems(self) -> list[Fault]:
        """Statements of the notebook that failed or had to be stopped."""
        return self._stops + self._errors

    @property
    def cut_short(self) -> bool:
        """Whether the notebook was stopped so often that sound statements were skipped too."""
        return self._load.stops.skip_level > SkipLevel.NONE

    def pin(self, pins: list[Pin], helpers: Helpers, retry: Collection[Address] | None) -> Helpers:
        """From now on, run the notebook with these values and helpers in place of the student's.

        If one of the statements in `retry` had to be stopped, or with None if any had, all get
        another chance. This returns the helpers in use, which are earlier ones if nothing changed.
        """
        load = self._load
        if not self._pinned or (pins, helpers.stand_ins) != (load.pins, load.helpers):
            self.close()
            load.pins, load.helpers, self._pinned = pins, helpers.stand_ins, helpers
            if retry is None or not set(retry).isdisjoint(load.stops.skipped):
                load.stops = Stops()
        return self._pinned

    def unpin(self) -> None:
        """From now on, run the notebook as the student wrote it."""
        if self._pinned:
            self.close()
            self._load.pins, self._load.helpers, self._pinned = [], {}, None

    @contextmanager
    def stopping_at(self, address: Address) -> Iterator[None]:
        """During the block, answer from a new run of only the statements above this one."""
        cells, errors = self._load.cells, self._errors
        self.close()
        self._load.cells = cut_before(cells, address)
        try:
            yield
        finally:
            self.close()
            self._load.cells, self._errors = cells, errors

    def run(
        self, calls: list[tuple[Step, ...]], callables: Callables, helpers: Helpers | None = None
    ) -> list[Outcome]:
        """Make the calls, with `helpers` in place of the student's functions of those names."""
        request = Run(calls, helpers.stand_ins, helpers.own_layout) if helpers else Run(calls)
        offered = callables | {SOLUTION: helpers.solution} if helpers else callables
        outcomes: list[Outcome] = self._ask(request, Ran, offered).outcomes
        last_fault = outcomes[-1].fault if outcomes else None
        if last_fault and last_fault.kind == FaultKind.MEMORY and not self._asking:
            self.close()
            raise Stopped(last_fault, len(outcomes) - 1)
        if len(outcomes) == len(calls):
            if len(calls) == 1 and not self._asking:
                self._charge_last_request()
            return outcomes
        if self._asking:
            raise ProtocolError
        self.close()
        raise Stopped(Fault(FaultKind.GARBLED))

    def try_edits(
        self, request: EditRequest, callables: Callables, helpers: Helpers
    ) -> EditResults:
        """Make calls to edited code, with `helpers` as for `run`."""
        offered = callables | {SOLUTION: helpers.solution}
        reply: Tried = self._ask(TryEdits(request, helpers.stand_ins), Tried, offered)
        return reply.trials

    def reset_time_budget(self) -> None:
        """Start afresh the time that an exercise's single calls share."""
        self._spent = Clocks(0, 0)

    def _charge_last_request(self) -> None:
        """Stop code that keeps within the limit on each of many calls, and so stalls a batch."""
        assert self._process
        last, limits = self._process.last_request, self._launcher.setup.limits
        self._spent = Clocks(self._spent.cpu + last.cpu, self._spent.asleep + last.asleep)
        for kind, spent, allowed in (
            (FaultKind.SLOW, self._spent.cpu, SINGLE_CALLS.cpu * limits.cpu_seconds),
            (FaultKind.ASLEEP, self._spent.asleep, SINGLE_CALLS.asleep * limits.wall_seconds),
        ):
            if spent > allowed:
                self.reset_time_budget()
                self.close()
                raise Stopped(Fault(kind, text=f"{allowed:g}"))

    def draw(self, cells: list[int]) -> Drawn:
        """Render the figures that these cells drew."""
        drawn: Drawn = self._ask(Draw(cells), Drawn, {})
        return drawn

    def _catch_up(self, process: Process) -> None:
        """Run the notebook. A statement that hangs or crashes is skipped at the next try."""
        process.offered = {SOLUTION: self._pinned.solution} if self._pinned else {}
        if stop := self._try_loading(process):
            fault, where = stop
            self._stops.append(fault)
            self._load.stops.add(fault, (where.cell, where.item) if where else None)

    def _try_loading(self, process: Process) -> tuple[Fault, Position | None] | None:
        """Run the cells. If the process had to be ended, return why, and the statement to blame."""
        try:
            self._errors = process.ask(self._load, Loaded).problems
        except Aborted as error:
            fault, where = self._kill(process, error)
            if not isinstance(error, Overrun):
                return fault, where
            if error.culprit not in (None, where):  # it finished before it was ended
                fault = replace(fault, frames=())
            return fault, error.culprit
        if self._errors and self._errors[0].kind == FaultKind.MEMORY:
            self._process = None
            return self._errors.pop(0), process.end()[1]
        return None

    def _reason_to_give_up(self) -> Fault | None:
        return self._stops[-1] if self._load.stops.is_hopeless else None

    def _traceback_cells(self) -> list[PlannedCell]:
        return self._load.cells


class CellSession(Supervisor):
    """A stock notebook, which is run one cell at a time.

    A cell that overruns is interrupted, as under stock nbgrader. If that does not stop it, or if it
    crashes, a new process runs the earlier cells again, so that the later ones lose nothing.
    """

    _NAMED_SIGNALS = frozenset(range(1, signal.NSIG)) - {signal.SIGKILL}  # that one is ours

    def __init__(self, launcher: Launcher, files: dict[str, bytes], start: StartSession) -> None:
        super().__init__(launcher)
        self._files = files
        self._start_request = start
        self._history: list[RunCell | Load] = []  # what brings a new process to this point
        self._starts = 0

    def run(self, cell: RunCell) -> CellRan | None:
        """Run the next cell. Returns None once the notebook has been stopped too often."""
        try:
            process = self._running()
        except Stopped:
            return None
        try:
            ran: CellRan = process.ask(cell, CellRan)
        except Aborted as error:
            self._history.append(_definitions_of(cell))
            return self._stop_cell(process, error)
        self._history.append(cell)
        return ran

    def _stop_cell(self, process: Process, error: Aborted) -> CellRan:
        """Interrupt or kill a cell that did not reply, and give it an error of its own."""
        if isinstance(error, Overrun) and error.kind in TIMEOUTS:
            with suppress(Aborted):
                ran: CellRan = process.interrupt(CellRan, GRACE_SECONDS)
                self._stop_count += 1
                frames = ran.fault.frames if ran.fault else ()
                return failed(ran, Fault(error.kind, "", error.limit, frames))
        fault, _ = self._kill(process, error)
        return failed(CellRan([]), fault)

    @property
    def was_restarted(self) -> bool:
        """Whether the process that ran the first cell is gone."""
        return self._starts > 1 or self._process is None

    def observe(self, request: bytes) -> bytes:
        """Put a request to the process's `ReplayServer`. Raises Stopped if there is no reply."""
        reply: Observed = self._ask(Observe(request), Observed, {})
        return reply.data

    def written_files(self) -> dict[str, bytes]:
        """The files that the cells wrote, under names that cannot lead out of a folder."""
        try:
            files: dict[str, bytes] = self._ask(ReadWrittenFiles(), WrittenFiles, {}).files
        except Stopped:
            return {}
        return {name: content for name, content in files.items() if _is_plain_name(name)}

    def loaded_modules(self) -> list[str]:
        """The modules that the process has imported so far."""
        ran = self.run(RunCell("listing", "print(*__import__('sys').modules)", False, False))
        return [name for output in (ran.outputs if ran else ()) for name in output.text.split()]

    def _catch_up(self, process: Process) -> None:
        """Send the files and run the history. What stops it is cut down for the next try."""
        self._starts += 1
        for name, content in self._files.items():
            for start in range(0, len(content) or 1, _PIECE_BYTES):
                process.ask(WriteFile(name, content[start : start + _PIECE_BYTES], start > 0), Done)
        process.ask(self._start_request, Done)
        for index, request in enumerate(self._history):
            try:
                process.ask(request, CellRan if isinstance(request, RunCell) else Loaded)
            except Aborted as error:
                self._kill(process, error)
                lighter = [_definitions_of(request)] if isinstance(request, RunCell) else []
                self._history[index : index + 1] = lighter
                return

    def _reason_to_give_up(self) -> Fault | None:
        return Fault(FaultKind.CRASH) if self._stop_count >= MAX_STOPS else None


def _definitions_of(cell: RunCell) -> Load:
    """A request to run only the imports, definitions and constants of a cell that was stopped."""
    return Load([PlannedCell(cell.place, cell.source)], {}, Stops(skip_level=SkipLevel.CALLS))


def failed(ran: CellRan, fault: Fault) -> CellRan:
    """Add the error that nbgrader shows for a timeout or for a dead kernel."""
    if fault.kind in TIMEOUTS:
        name, text = "CellTimeoutError", f"The cell was stopped after {fault.text} s."
    elif fault.kind is FaultKind.QUOTA:
        name, text = "QuotaError", f"The notebook's files passed the quota of {fault.text}."
    else:
        name, text = "DeadKernelError", "The cell ended the Python process."
    error = Output(OutputKind.ERROR, f"{name}: {text}", b"", name, text)
    return replace(ran, outputs=[*ran.outputs, error], fault=fault)


def _is_plain_name(name: str) -> bool:
    parts = PurePosixPath(name).parts
    is_normal = "/".join(parts) == name and name.isprintable() and not name.startswith("/")
    return bool(parts) and is_normal and all(len(p.encode()) < 200 and p[0] != "." for p in parts)
