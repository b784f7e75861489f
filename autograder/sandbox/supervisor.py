"""A submission that can be called. It is loaded again, in a new process, after any fatal fault."""

import signal
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from msgspec.structs import replace

from autograder.runtime.budget import Overrun, Position
from autograder.runtime.clocks import Clocks
from autograder.runtime.faults import clip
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
from autograder.runtime.plan import Caution, Stops
from autograder.runtime.stand_ins import SOLUTION, Replacements
from autograder.sandbox.channel import ProtocolError
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import (
    CellRan,
    Done,
    Draw,
    Drawn,
    Enter,
    Gather,
    Gathered,
    Load,
    Loaded,
    Message,
    Observe,
    Observed,
    Pin,
    Put,
    Ran,
    Run,
    RunCell,
)
from autograder.sandbox.process import Process
from autograder.source.cells import Address, PlannedCell, cut_before
from autograder.source.places import Frame
from autograder.values import wire

SINGLE_CALLS = Clocks(20, 3)  # how many times each limit may be used by those of one exercise
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)
Callables = dict[str, wire.AnyCallable]


class Helpers(NamedTuple):
    """Functions and classes of the solution that take the place of the student's."""

    stand_ins: dict[str, bytes]  # by name
    solution: Replacements  # what they call back
    own_layout: bool = False  # see `OwnLayout`


class Sandbox:
    """One submission in a confined process, which is started at the first call."""

    def __init__(
        self,
        launcher: Launcher,
        cells: list[PlannedCell],
        modules: dict[str, str],
        stub_modules: Mapping[str, list[str]] | None = None,
        drawing_cells: Sequence[int] = (),
    ) -> None:
        self._launcher = launcher
        self._load = Load(
            cells,
            modules,
            Stops(),
            stub_modules=dict(stub_modules or {}),
            drawing_cells=list(drawing_cells),
        )
        self._pinned: Helpers | None = None
        self._process: Process | None = None
        self._stops: list[Fault] = []
        self._errors: list[Fault] = []
        self._asking = False
        self._spent = Clocks(0, 0)  # by calls that came alone, since `reset_time_budget`

    @property
    def problems(self) -> list[Fault]:
        """Statements of the notebook that failed or had to be stopped."""
        return self._stops + self._errors

    @property
    def cut_short(self) -> bool:
        """Whether the notebook was stopped so often that sound statements were skipped too."""
        return self._load.stops.caution > Caution.NONE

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

    def _ask(self, request: Message, expected: type[Message], offered: Callables) -> Any:
        """Make a request, during which the student's code may call back what is offered.

        A function that is called back may make a request in turn. If the process hangs or dies,
        the outermost request ends it and raises `Stopped`.
        """
        process = self._process or self._start()
        outer, nested = process.offered, self._asking
        process.offered, self._asking = outer | offered, True
        try:
            return process.ask(request, expected)
        except Aborted as hangup:
            if nested:
                raise
            fault, where = self._autopsy(process, hangup)
            raise Stopped(fault, where.item if where else 0) from None
        finally:
            process.offered, self._asking = outer, nested

    def _start(self) -> Process:
        """Load the submission. A statement that hangs or crashes is skipped at the next try."""
        load = self._load
        while not load.stops.is_hopeless:
            process = self._process = Process(self._launcher)
            process.offered = {SOLUTION: self._pinned.solution} if self._pinned else {}
            stop = self._try_loading(process)
            if stop is None:
                return process
            fault, where = stop
            self._stops.append(fault)
            load.stops.add(fault, (where.cell, where.item) if where else None)
        raise Stopped(self._stops[-1])

    def _try_loading(self, process: Process) -> tuple[Fault, Position | None] | None:
        """Run the cells. If the process had to be ended, return why, and the statement to blame."""
        try:
            self._errors = process.ask(self._load, Loaded).problems
        except Aborted as hangup:
            fault, where = self._autopsy(process, hangup)
            if not isinstance(hangup, Overrun):
                return fault, where
            if hangup.culprit not in (None, where):  # it finished before it was ended
                fault = replace(fault, frames=())
            return fault, hangup.culprit
        if self._errors and self._errors[0].kind == FaultKind.MEMORY:
            self._process = None
            return self._errors.pop(0), process.end()[1]
        return None

    def _autopsy(self, process: Process, hangup: Aborted) -> tuple[Fault, Position | None]:
        """End a process that hung, crashed or broke the rules, and say why and where it was."""
        if isinstance(hangup, Overrun):
            process.dump_traceback()
        self._process = None
        exit_code, position, dumped = process.end()
        if isinstance(hangup, ProtocolError):
            # Code runs on after it has written stray bytes, so its position tells nothing.
            return Fault(FaultKind.GARBLED), None
        frames = self._frames(dumped)
        if isinstance(hangup, Overrun):
            return Fault(hangup.kind, "", hangup.limit, frames), position
        reason = signal.strsignal(-exit_code) if -exit_code in _CRASHES else None
        return Fault(FaultKind.CRASH, "", reason or "", frames), position

    def _frames(self, dumped: list[tuple[str, int, str]]) -> tuple[Frame, ...]:
        """Add the student's source to the lines of a traceback that faulthandler wrote."""
        sources = {place: source for place, source, *_ in self._load.cells}
        frames = []
        for place, line, function in dict.fromkeys(dumped):
            if place in sources:
                code = "".join(sources[place].split("\n")[line - 1 : line]).strip()
                frames.append(Frame(place, line, clip(function), clip(code)))
        return tuple(frames[-MAX_FRAMES:])

    def close(self) -> None:
        if self._process:
            process, self._process = self._process, None
            process.end()


# The grader's side of running a stock notebook: it sends the cells, and outlives any of them.


MAX_STOPS = 30  # cells of one notebook that hang or crash, before the rest is left unrun
SECONDS_TO_OBEY = 2  # after an interrupt
_PIECE_BYTES = 4 * 2**20


class CellSession:
    """One notebook in a confined process.

    A cell that overruns is interrupted, as under stock nbgrader. If that does not stop it, or if it
    crashes, a new process runs the earlier cells again, so that the later ones lose nothing.
    """

    def __init__(self, launcher: Launcher, files: dict[str, bytes], enter: Enter) -> None:
        self._launcher = launcher
        self._files = files
        self._enter = enter
        self._process: Process | None = None
        self._history: list[RunCell | Load] = []  # what brings a new process to this point
        self._stops = 0
        self._starts = 0

    def run(self, cell: RunCell) -> CellRan | None:
        """Run the next cell. Returns None once the notebook has been stopped too often."""
        process = self._running()
        if process is None:
            return None
        try:
            ran: CellRan = process.ask(cell, CellRan)
            self._history.append(cell)
            return ran
        except Aborted as hangup:
            self._stops += 1
            self._history.append(_definitions_of(cell))
            return self._stop(process, hangup)

    @property
    def was_restarted(self) -> bool:
        """Whether the process that ran the first cell is gone."""
        return self._starts > 1 or self._process is None

    def observe(self, request: bytes) -> bytes:
        """Put a request to the witness that serves hints. Raises Stopped if there is no reply."""
        reply: Observed = self._ask(Observe(request), Observed)
        return reply.data

    def _ask(self, message: Message, expected: type[Message]) -> Any:
        process = self._running()
        if process is None:
            raise Stopped(Fault(FaultKind.CRASH))
        try:
            return process.ask(message, expected)
        except Aborted as hangup:
            self._stops += 1
            raise Stopped(self._end(hangup)) from None

    def written_files(self) -> dict[str, bytes]:
        """The files that the cells wrote, under names that cannot lead out of a folder."""
        try:
            files: dict[str, bytes] = self._ask(Gather(), Gathered).files
        except Stopped:
            return {}
        return {name: content for name, content in files.items() if _is_plain_name(name)}

    def loaded_modules(self) -> list[str]:
        """The modules that the process has imported so far."""
        ran = self.run(RunCell("listing", "print(*__import__('sys').modules)", False, False))
        return [name for output in (ran.outputs if ran else ()) for name in output.text.split()]

    def close(self) -> None:
        if self._process:
            process, self._process = self._process, None
            process.end()

    def _running(self) -> Process | None:
        while self._process is None and self._stops < MAX_STOPS:
            self._start()
        return self._process if self._stops < MAX_STOPS else None

    def _start(self) -> None:
        """Start a process and run the history in it. What stops it is cut down for the next try."""
        self._starts += 1
        process = self._process = Process(self._launcher)
        for name, content in self._files.items():
            for start in range(0, len(content) or 1, _PIECE_BYTES):
                process.ask(Put(name, content[start : start + _PIECE_BYTES], start > 0), Done)
        process.ask(self._enter, Done)
        for index, request in enumerate(self._history):
            try:
                process.ask(request, CellRan if isinstance(request, RunCell) else Loaded)
            except Aborted:
                self.close()
                self._stops += 1
                lighter = [_definitions_of(request)] if isinstance(request, RunCell) else []
                self._history[index : index + 1] = lighter
                return

    def _stop(self, process: Process, hangup: Aborted) -> CellRan:
        """Deal with a cell that did not reply, and give it an error of its own."""
        if not (isinstance(hangup, Overrun) and hangup.kind in TIMEOUTS):
            return failed(CellRan([]), self._end(hangup))
        fault = _fault_of(hangup, 0)
        try:
            ran: CellRan = process.interrupt(CellRan, SECONDS_TO_OBEY)
        except Aborted:
            self.close()
            return failed(CellRan([]), fault)
        return failed(ran, replace(fault, frames=ran.fault.frames if ran.fault else ()))

    def _end(self, hangup: Aborted) -> Fault:
        assert self._process is not None
        process, self._process = self._process, None
        return _fault_of(hangup, process.end()[0])


def _definitions_of(cell: RunCell) -> Load:
    """A request to run only the imports, definitions and constants of a cell that was stopped."""
    return Load([PlannedCell(cell.place, cell.source)], {}, Stops(caution=Caution.NO_CALLS))


def _fault_of(hangup: Aborted, exit_code: int) -> Fault:
    if isinstance(hangup, Overrun):
        return Fault(FaultKind(hangup.kind), text=hangup.limit)
    if isinstance(hangup, ProtocolError):
        return Fault(FaultKind.GARBLED)
    died_of_signal = exit_code < 0 and -exit_code != signal.SIGKILL  # that one is ours
    return Fault(FaultKind.CRASH, text=signal.strsignal(-exit_code) or "" if died_of_signal else "")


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
