"""A submission that can be called. It is loaded again, in a new process, after any fatal fault."""

import signal

from msgspec.structs import replace

from autograder.course.frames import Frame
from autograder.execution.faults import clip
from autograder.execution.outcomes import MAX_FRAMES, Fault, Outcome, Step
from autograder.execution.plan import PlannedCell
from autograder.execution.statements import Caution
from autograder.execution.stops import Hangup, Stopped
from autograder.sandbox.channel import Garbled
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import Load, Loaded, Ran, Run
from autograder.sandbox.process import Overrun, Process
from autograder.sandbox.progress import Position
from autograder.values import wire

STOPS_PER_CAUTION = 3


class Sandbox:
    """One submission in a confined process, which is started at the first call."""

    def __init__(
        self, launcher: Launcher, cells: list[PlannedCell], modules: dict[str, str]
    ) -> None:
        self._launcher = launcher
        self._load = Load(cells, modules, skip=[], caution=Caution.NONE)
        self._process: Process | None = None
        self._stops: list[Fault] = []
        self._errors: list[Fault] = []
        self._running = False
        self._hopeless = False  # it cannot be loaded even with the greatest caution

    @property
    def problems(self) -> list[Fault]:
        """Statements of the notebook that failed or had to be stopped."""
        return self._stops + self._errors

    @property
    def cut_short(self) -> bool:
        """Whether the notebook was stopped so often that sound statements were skipped too."""
        return self._load.caution > Caution.NONE

    def run(
        self,
        calls: list[tuple[Step, ...]],
        callables: dict[str, wire.AnyCallable],
        helpers: dict[str, wire.AnyCallable],
    ) -> list[Outcome]:
        """Make the calls, with `helpers` in place of the student's functions of those names."""
        process = self._process or self._start()
        outer, nested = process.offered, self._running
        process.offered = outer | callables | helpers
        self._running = True
        try:
            outcomes: list[Outcome] = process.ask(Run(calls, list(helpers)), Ran).outcomes
            if outcomes and (fault := outcomes[-1].fault) and fault.kind == "memory" and not nested:
                self.close()
                raise Stopped(fault, len(outcomes) - 1)
            if len(outcomes) != len(calls):
                raise Garbled
            return outcomes
        except Hangup as hangup:
            if nested:
                raise
            fault, where = self._autopsy(process, hangup)
            raise Stopped(fault, where.item if where else 0) from None
        finally:
            process.offered, self._running = outer, nested

    def _start(self) -> Process:
        """Load the submission. A statement that hangs or crashes is skipped at the next try."""
        if self._hopeless:
            raise Stopped(self._stops[-1])
        load = self._load
        while True:
            process = self._process = Process(self._launcher)
            try:
                self._errors = process.ask(load, Loaded).problems
                if not (self._errors and self._errors[0].kind == "memory"):
                    return process
                self._process = None
                fault = self._errors.pop(0)
                where: Position | None = process.end()[1]
            except Hangup as hangup:
                fault, where = self._autopsy(process, hangup)
                if isinstance(hangup, Overrun):
                    if hangup.culprit not in (None, where):  # it finished before it was ended
                        fault = replace(fault, frames=())
                    where = hangup.culprit
            self._stops.append(fault)
            if where:
                load.skip.append(where[:2])
            if not where or len(load.skip) % STOPS_PER_CAUTION == 0:
                if load.caution == max(Caution):
                    self._hopeless = True
                    raise Stopped(fault)
                load.caution = Caution(load.caution + 1)

    def _autopsy(self, process: Process, hangup: Hangup) -> tuple[Fault, Position | None]:
        """End a process that hung, crashed or broke the rules, and say why and where it was."""
        if isinstance(hangup, Overrun):
            process.dump_traceback()
        self._process = None
        code, position, dumped = process.end()
        if isinstance(hangup, Garbled):
            # Code runs on after it has written stray bytes, so its position tells nothing.
            return Fault("garbled"), None
        sources = {place: source for place, source, *_ in self._load.cells}
        frames = [
            Frame(
                place,
                line,
                clip(name),
                clip("".join(sources[place].split("\n")[line - 1 : line]).strip()),
            )
            for place, line, name in dict.fromkeys(dumped)
            if place in sources
        ]
        if isinstance(hangup, Overrun):
            kind, text = hangup.kind, f"{hangup.seconds:g}"
        else:
            kind, text = "crash", (signal.strsignal(-code) or "") if -code in _CRASHES else ""
        return Fault(kind, "", text, tuple(frames[-MAX_FRAMES:])), position

    def close(self) -> None:
        if self._process:
            process, self._process = self._process, None
            process.end()


_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)
