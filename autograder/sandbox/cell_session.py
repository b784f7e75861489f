"""The grader's side of running a stock notebook: it sends the cells, and outlives any of them."""

import signal
from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from autograder.runtime.budget import Overrun
from autograder.runtime.outcomes import TIMEOUTS, Fault, FaultKind, Hangup, Stopped
from autograder.runtime.outputs import Output, OutputKind
from autograder.runtime.plan import Caution, Stops
from autograder.sandbox.channel import Garbled
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import (
    CellRan,
    Done,
    Enter,
    Gather,
    Gathered,
    Load,
    Loaded,
    Message,
    Observe,
    Observed,
    Put,
    RunCell,
)
from autograder.sandbox.process import Process
from autograder.source.cells import PlannedCell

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
        except Hangup as hangup:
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
        except Hangup as hangup:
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
            except Hangup:
                self.close()
                self._stops += 1
                lighter = [_definitions_of(request)] if isinstance(request, RunCell) else []
                self._history[index : index + 1] = lighter
                return

    def _stop(self, process: Process, hangup: Hangup) -> CellRan:
        """Deal with a cell that did not reply, and give it an error of its own."""
        if not (isinstance(hangup, Overrun) and hangup.kind in TIMEOUTS):
            return failed(CellRan([]), self._end(hangup))
        fault = _fault_of(hangup, 0)
        try:
            ran: CellRan = process.interrupt(CellRan, SECONDS_TO_OBEY)
        except Hangup:
            self.close()
            return failed(CellRan([]), fault)
        return failed(ran, replace(fault, frames=ran.fault.frames if ran.fault else ()))

    def _end(self, hangup: Hangup) -> Fault:
        assert self._process is not None
        process, self._process = self._process, None
        return _fault_of(hangup, process.end()[0])


def _definitions_of(cell: RunCell) -> Load:
    """A request to run only the imports, definitions and constants of a cell that was stopped."""
    return Load([PlannedCell(cell.place, cell.source)], {}, Stops(caution=Caution.NO_CALLS))


def _fault_of(hangup: Hangup, exit_code: int) -> Fault:
    if isinstance(hangup, Overrun):
        return Fault(FaultKind(hangup.kind), text=hangup.limit)
    if isinstance(hangup, Garbled):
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
