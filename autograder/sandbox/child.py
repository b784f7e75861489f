"""The student's process, from the fork to its end."""

import ast
import faulthandler
import inspect
import mmap
import os
import random
import signal
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from autograder.execution.notebook import Notebook
from autograder.execution.outcomes import Fault, Outcome
from autograder.execution.statements import bound_by, needed
from autograder.sandbox import progress
from autograder.sandbox.channel import MAX_MESSAGE_BYTES, READY, Callback, Channel
from autograder.sandbox.messages import Load, Loaded, Message, Ran, Run, decode_request

Statement = tuple[int, int, ast.stmt]  # with the number of its cell, and its own in that cell


class Child(Channel):
    def __init__(self, connection: socket.socket, trace: int, notebook: Notebook) -> None:
        super().__init__(connection, decode_request)
        self._notebook = notebook
        self._mark = progress.marker(trace)
        self._reserve = mmap.mmap(-1, 2**25, mmap.MAP_PRIVATE)  # room to report a lack of memory
        notebook.on_exhaustion = self._reserve.close
        # These write from C, so they work when the interpreter is stuck or broken.
        faulthandler.enable(trace, all_threads=False)
        faulthandler.register(signal.SIGUSR1, trace, all_threads=False)

    def converse(self) -> None:
        _reseed()
        self.write(READY)
        while True:
            self.send(self.serve(self.receive()))

    def serve(self, message: Message) -> Message:
        if isinstance(message, Load):
            return self._load(message)
        if isinstance(message, Run):
            with self._helped(message.helpers):
                return Ran(self._run(message))
        return super().serve(message)

    def _load(self, load: Load) -> Loaded:
        notebook = self._notebook
        for name, source in load.modules.items():
            if not os.path.lexists(name):
                Path(name).write_text(source, encoding="utf-8")
        early: list[tuple[Statement, Fault]] = []
        for statement in chain(self._statements(load), self._second_chances(early)):
            number, index, node = statement
            importing = isinstance(node, ast.Import | ast.ImportFrom)
            self._mark(number, index, importing)
            if importing:  # or a module written a moment ago is found only some of the time
                sys.path_importer_cache.pop(tempfile.gettempdir(), None)
            fault = notebook.execute(load.cells[number][0], node)
            if fault and fault.kind == "memory":
                return Loaded([fault])
            if fault and fault.type_name == "NameError" and bound_by(node):
                early.append((statement, fault))
        return Loaded(notebook.problems)

    def _statements(self, load: Load) -> Iterator[Statement]:
        for number, (place, source) in enumerate(load.cells):
            self._mark(number, progress.WHOLE_CELL, False)
            if (number, progress.WHOLE_CELL) not in load.skip:
                for index, node in self._notebook.parse(place, source):
                    if (number, index) not in load.skip and needed(node, load.caution):
                        yield number, index, node

    def _second_chances(self, early: list[tuple[Statement, Fault]]) -> Iterator[Statement]:
        """Definitions that stand above a name they need. None may replace one that worked."""
        notebook = self._notebook
        before = len(early) + 1
        while len(early) < before:
            waiting, before = early.copy(), len(early)
            early.clear()
            for statement, fault in waiting:
                if bound_by(statement[2]) not in notebook.namespace:
                    notebook.problems = [each for each in notebook.problems if each is not fault]
                    yield statement

    def _run(self, run: Run) -> list[Outcome]:
        # A warning costs nothing, even where a scratch cell or another function made it an error.
        np.seterr(all="ignore")
        warnings.resetwarnings()
        warnings.simplefilter("ignore")
        outcomes = []
        room = MAX_MESSAGE_BYTES // 2
        for index, steps in enumerate(run.calls):
            self._mark(0, index, False)
            if len(steps) > 1:
                _reseed()  # the object must come out as it did for the call before
            outcome = self._notebook.perform(steps, self.resolve, self.offer)
            if len(outcome.value) > room:
                outcome = Outcome(fault=Fault("oversized", text="it is far too large"))
            room -= len(outcome.value)
            outcomes.append(outcome)
            if outcome.fault and outcome.fault.kind == "memory":
                break
        return outcomes

    @contextmanager
    def _helped(self, helpers: list[str]) -> Iterator[None]:
        """Put calls back in the place of the student's own functions, under every alias."""
        namespace = self._notebook.namespace
        replaced: dict[str, Any] = {}
        for helper in helpers:
            own = namespace.get(helper)
            stand_in = _with_parameters_of(own, Callback(self, helper))
            aliases = [name for name, value in namespace.items() if value is own and callable(own)]
            for name in aliases or [helper]:
                replaced.setdefault(name, own)
                namespace[name] = stand_in
        try:
            yield
        finally:
            namespace.update(replaced)
            for name in [name for name, own in replaced.items() if own is None]:
                del namespace[name]


def _with_parameters_of(own: Any, callback: Callback) -> Any:
    """Students may have renamed the parameters, and pass arguments under their own names."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if kwargs and callable(own):
            bound = inspect.signature(own).bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
        return callback(*args, **kwargs)

    return stand_in


def _reseed() -> None:
    random.seed(0)
    np.random.seed(0)
