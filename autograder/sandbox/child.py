"""The student's process, from the fork to its end."""

import ast
import faulthandler
import mmap
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from autograder.execution.notebook import Notebook
from autograder.execution.outcomes import Fault
from autograder.execution.statements import bound_by, needed
from autograder.sandbox import progress
from autograder.sandbox.answering import Answering, reseed
from autograder.sandbox.channel import READY
from autograder.sandbox.messages import Load, Loaded, Message

Statement = tuple[int, int, ast.stmt]  # with the number of its cell, and its own in that cell


class Child(Answering):
    def __init__(self, connection: socket.socket, trace: int, notebook: Notebook) -> None:
        super().__init__(connection, trace, notebook)
        self._notebook = notebook
        self._reserve = mmap.mmap(-1, 2**25, mmap.MAP_PRIVATE)  # room to report a lack of memory
        notebook.on_exhaustion = self._reserve.close
        # These write from C, so they work when the interpreter is stuck or broken.
        faulthandler.enable(trace, all_threads=False)
        faulthandler.register(signal.SIGUSR1, trace, all_threads=False)

    def converse(self) -> None:
        reseed()
        self.write(READY)
        while True:
            self.send(self.serve(self.receive()))

    def serve(self, message: Message) -> Message:
        if isinstance(message, Load):
            return self._load(message)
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
