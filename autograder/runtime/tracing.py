"""Runs calls to a student's code line by line, to count their work and to see what goes wrong.

Edited code may never end. It is stopped after a number of lines rather than seconds, so that a hint
does not depend on the load of the machine.
"""

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import walk_tb
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any

import numpy as np
from msgspec import Struct

from autograder.runtime.drawing import IsolatedFigures
from autograder.runtime.faults import clip, frame_at
from autograder.runtime.history import History, Recorder
from autograder.runtime.objects import reseed
from autograder.runtime.outcomes import Aborted, Fault, FaultKind, Outcome, Step
from autograder.runtime.variables import PLAIN
from autograder.source.compiled import names_mentioned
from autograder.source.flaws import NEED_A_LIST, Flaw, flaws_in, idle_lines, kept_state
from autograder.source.places import Frame, Text

MAX_LINES = 20_000  # that one call may run
LEAST_LINES = 600  # the same where many edits are tried, unless the unedited code needs more
MAX_VARIABLE_BYTES = 4_000_000  # a list that doubles in each pass fills the memory in few lines
MAX_INTEGER_BYTES = 20_000  # one that is squared in each pass soon takes seconds to multiply
MAX_FLAWS = 20
OVERRUN = Outcome(fault=Fault(FaultKind.CPU))
_MAX_BYTES = dict.fromkeys((list, tuple, str), MAX_VARIABLE_BYTES) | {int: MAX_INTEGER_BYTES}
_LINES_BETWEEN_SIZE_CHECKS = 8
_LINES_TO_CONFIRM = 400  # before a call is stopped, in which to see whether a loop is stuck

Trees = dict[FunctionType, ast.FunctionDef]  # of an answer first, and then of its helpers


class Remark(Struct, frozen=True, array_like=True):
    """An edit or a flaw: its kind, its line, and the variable or expression that it is about."""

    kind: Text
    frame: Frame
    name: Text = ""


class _OutOfWork(Aborted):
    """A call has run too many lines, or made too large a value."""


class Tracer:
    """Counts the work that calls do, and stops one that runs too many of the student's lines.

    Those are the lines in the files of the `trees`, and in the further `files`.
    """

    def __init__(self, trees: Trees, files: set[str]) -> None:
        self._trees = trees
        self._files = {function.__code__.co_filename for function in trees} | files
        self._flaws: dict[tuple[str, int], list[tuple[Flaw, CodeType]]] = {}
        for function, tree in trees.items():
            for flaw in flaws_in(tree):
                place = function.__code__.co_filename, flaw.must_run or flaw.line
                self._flaws.setdefault(place, []).append((flaw, function.__code__))
        names = (names_mentioned(function.__code__) for function in trees)
        self._is_random = any("rand" in name for each in names for name in each)
        self._is_watching = False
        self._lines_left = self._lines_seen = 0
        self.usual_limit = LEAST_LINES
        self.work = 0
        self.max_work = 0  # after which every call is stopped

    @contextmanager
    def watching(self, *, records: bool = False) -> Iterator[None]:
        """During the block, also note which lines run, and which flaws they meet.

        If it `records`, the first call gets a `history`.
        """
        self._lines_run: set[tuple[str, int]] = set()
        self._met: list[dict[tuple[Flaw, CodeType], None]] = []  # by call
        self._endless: dict[tuple[Flaw, CodeType], None] = {}  # in any call
        self._states: dict[int, tuple[int, str]] = {}  # by line
        files = ((function.__code__.co_filename, tree) for function, tree in self._trees.items())
        self._recorder = Recorder(files) if records else None
        self._is_watching = True
        try:
            yield
        finally:
            self._is_watching = False

    def has_run(self, file: str, node: ast.AST) -> bool:
        """Whether any line of a node ran while it was last watching."""
        lines = range(getattr(node, "lineno", 0), getattr(node, "end_lineno", 0) + 1)
        return any((file, line) in self._lines_run for line in lines)

    def history(self) -> History:
        """What happened in the first call that was watched."""
        return self._recorder.history() if self._recorder else History()

    def flaws(self) -> list[Remark]:
        """The flaws that every watched call met, any stuck loop, and any state that is kept."""
        common = [each for each in self._met[0] if all(each in met for met in self._met)]
        function, tree = next(iter(self._trees.items()))
        lines = {line for file, line in self._lines_run if file == function.__code__.co_filename}
        common += [(each, function.__code__) for each in idle_lines(tree, lines)]
        for each, tree in self._trees.items():
            common += [(flaw, each.__code__) for flaw in kept_state(tree, self._trees.values())]
        found = [*self._endless, *common][:MAX_FLAWS]
        return [Remark(f.kind, frame_at(code, f.line), clip(f.name)) for f, code in found]

    def outcomes(
        self, make: Callable[[tuple[Step, ...]], Outcome], calls: list[tuple[Step, ...]], limit: int
    ) -> list[Outcome]:
        """Make each call, and stop it after `limit` lines."""
        outcomes = []
        debugger = sys.gettrace()
        if self._is_random:
            reseed()
        with IsolatedFigures():
            for steps in calls:
                self._lines_left = allowed = min(limit, self.max_work - self.work)
                if self._is_watching:
                    self._met.append({})
                sys.settrace(self._on_call)
                try:
                    outcome = make(steps)
                except _OutOfWork:
                    outcome = OVERRUN
                finally:
                    sys.settrace(debugger)
                outcomes.append(outcome)
                self.work += (used := allowed - self._lines_left)
                if outcome is OVERRUN or _is_too_deep(outcome):
                    limit = min(limit, self.usual_limit)
                elif self._is_watching:
                    self.usual_limit = min(MAX_LINES, max(self.usual_limit, 4 * used))
        return outcomes

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._lines_left -= 1  # a call into a library counts as a line
        if frame.f_code.co_filename not in self._files:
            return None
        if self._is_watching:
            self._watch(frame, event, argument)
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._lines_left -= 1
        self._lines_seen += 1
        checks_size = not self._lines_seen % _LINES_BETWEEN_SIZE_CHECKS
        if self._lines_left < 0 or (checks_size and _holds_too_much(frame)):
            if self._is_watching and self._recorder and len(self._met) == 1:
                self._recorder.note_stop()
            raise _OutOfWork
        if self._is_watching:
            self._watch(frame, event, argument)
        return self._on_line

    def _watch(self, frame: FrameType, event: str, argument: Any) -> None:
        place = frame.f_code.co_filename, frame.f_lineno
        self._lines_run.add(place)
        for flaw, code in self._flaws.get(place, ()):
            if flaw.kind == "endless_loop":
                if self._lines_left < _LINES_TO_CONFIRM and self._repeats(frame):
                    self._endless[flaw, code] = None
            elif flaw.kind not in NEED_A_LIST or _holds_list(frame, flaw.name):
                self._met[-1][flaw, code] = None
        if self._recorder and len(self._met) == 1:
            raises = event == "exception" and not self._has_own_frame(argument[2].tb_next)
            self._recorder.note(frame, event, argument, raises=raises)

    def _has_own_frame(self, trace: TracebackType | None) -> bool:
        return any(each.f_code.co_filename in self._files for each, _ in walk_tb(trace))

    def _repeats(self, frame: FrameType) -> bool:
        """Whether a line is reached with the same plain variables as the time before."""
        values = [each for each in frame.f_locals.values() if not callable(each)]
        if self._is_random or not all(type(n) in PLAIN or np.isscalar(n) for n in values):
            return False
        try:
            state = len(self._met), repr(values)
        except ValueError:  # an integer has grown too long to print
            return False
        before, self._states[frame.f_lineno] = self._states.get(frame.f_lineno), state
        return state == before


def _holds_list(frame: FrameType, name: str) -> bool:
    return type(frame.f_locals.get(name.partition(".")[0])) is list


def _is_too_deep(outcome: Outcome) -> bool:
    return bool(outcome.fault and outcome.fault.type_name == "RecursionError")


def _holds_too_much(frame: FrameType) -> bool:
    values = frame.f_locals.values() if frame.f_code.co_name != "<module>" else ()
    return any(sys.getsizeof(n) > _MAX_BYTES[type(n)] for n in values if type(n) in _MAX_BYTES)
