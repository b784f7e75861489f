"""A submission that can be called. It is loaded again, in a new process, after any fatal fault."""

import signal
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec.structs import replace

from autograder.runtime.budget import Overrun, Position
from autograder.runtime.clocks import Clocks
from autograder.runtime.faults import clip
from autograder.runtime.outcomes import MAX_FRAMES, Fault, FaultKind, Hangup, Outcome, Step, Stopped
from autograder.runtime.plan import Caution, Stops
from autograder.runtime.stand_ins import SOLUTION, Replacements
from autograder.sandbox.channel import Garbled
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import Draw, Drawn, Load, Loaded, Message, Pin, Ran, Run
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
            raise Garbled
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
        except Hangup as hangup:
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
        except Hangup as hangup:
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

    def _autopsy(self, process: Process, hangup: Hangup) -> tuple[Fault, Position | None]:
        """End a process that hung, crashed or broke the rules, and say why and where it was."""
        if isinstance(hangup, Overrun):
            process.dump_traceback()
        self._process = None
        exit_code, position, dumped = process.end()
        if isinstance(hangup, Garbled):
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
