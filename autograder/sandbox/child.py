"""The student's process, from the fork to its end."""

import faulthandler
import mmap
import os
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from autograder.execution.notebook import Notebook
from autograder.execution.outcomes import FaultKind
from autograder.execution.runner import Runner
from autograder.sandbox.answering import Answering, reseed
from autograder.sandbox.channel import READY
from autograder.sandbox.messages import Load, Loaded, Message

RESERVE_BYTES = 32 * 2**20  # freed when memory runs out, so that there is room to say so


class Child(Answering):
    """Runs a submission when the grader sends one, and then answers calls until it is killed."""

    def __init__(self, connection: socket.socket, trace: int, notebook: Notebook) -> None:
        super().__init__(connection, trace, notebook)
        self._notebook = notebook
        self._reserve = mmap.mmap(-1, RESERVE_BYTES, mmap.MAP_PRIVATE)
        notebook.on_exhaustion = self._reserve.close
        # These write a traceback from C, so they work when the interpreter is stuck or broken.
        faulthandler.enable(trace, all_threads=False)
        faulthandler.register(signal.SIGUSR1, trace, all_threads=False)

    def converse(self) -> None:
        """Serve the grader's requests. This never returns."""
        reseed()
        self.write(READY)
        while True:
            self.send(self.serve(self.receive()))

    def serve(self, message: Message) -> Message:
        if isinstance(message, Load):
            return self._load(message)
        return super().serve(message)

    def _load(self, load: Load) -> Loaded:
        """Run the submission's cells, marking each step so that a hang can be traced to it."""
        _write_modules(load.modules)
        for action in Runner(self._notebook, load.cells, load.skip, load.caution).actions():
            self._mark(action.cell, action.statement, action.importing)
            if action.importing:  # or a module written a moment ago is found only some of the time
                sys.path_importer_cache.pop(tempfile.gettempdir(), None)
            fault = action.perform()
            if fault and fault.kind == FaultKind.MEMORY:
                return Loaded([fault])
        return Loaded(self._notebook.problems)


def _write_modules(modules: dict[str, str]) -> None:
    """Put the student's Python files in the working folder. The assignment's own files win."""
    for name, source in modules.items():
        if not os.path.lexists(name) and not os.path.islink(name.partition("/")[0]):
            with suppress(OSError):  # a file is in the way of its folder
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(source, encoding="utf-8")
