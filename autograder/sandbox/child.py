"""The student's process, from the fork to its end."""

import ast
import faulthandler
import inspect
import mmap
import os
import random
import resource
import signal
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from autograder.course.settings import Limits
from autograder.sandbox import progress
from autograder.sandbox.channel import MAX_MESSAGE_BYTES, READY, Callback, Channel
from autograder.sandbox.confine import Confinement
from autograder.sandbox.messages import (
    Fault,
    Load,
    Loaded,
    Message,
    Outcome,
    Ran,
    Run,
    decode_request,
)
from autograder.sandbox.notebook import Notebook
from autograder.sandbox.statements import needed

MAX_FILE_BYTES = 64 * 2**20
MAX_OPEN_FILES = 64


def settle(scratch: str, limits: Limits, baseline: int, confinement: Confinement | None) -> None:
    """Move in, and give up every right. `baseline` is the memory that the fork inherited."""
    os.setpgid(0, 0)
    os.chdir(scratch)
    sys.path.insert(0, scratch)
    tempfile.tempdir = os.environ["HOME"] = os.environ["TMPDIR"] = scratch
    for limit, value in (
        (resource.RLIMIT_AS, baseline + limits.memory_mb * 2**20),
        (resource.RLIMIT_CPU, int(200 * limits.cpu_seconds) + 60),  # should the grader stall
        (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
        (resource.RLIMIT_NOFILE, MAX_OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # a tighter limit is in force, or macOS has no such limit
            resource.setrlimit(limit, (value, value))
    if confinement:
        confinement.enter(scratch)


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
        for number, (place, source) in enumerate(load.cells):
            self._mark(number, progress.WHOLE_CELL, False)
            if (number, progress.WHOLE_CELL) in load.skip:
                continue
            for index, node in notebook.parse(place, source):
                if (number, index) not in load.skip and needed(node, load.caution):
                    self._mark(number, index, isinstance(node, ast.Import | ast.ImportFrom))
                    fault = notebook.execute(place, node)
                    if fault and fault.kind == "memory":
                        return Loaded([fault])
        # A warning costs nothing, even where a scratch cell made it an error.
        np.seterr(all="ignore")
        warnings.resetwarnings()
        warnings.simplefilter("ignore")
        return Loaded(notebook.problems)

    def _run(self, run: Run) -> list[Outcome]:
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
        replaced = {}
        for helper in helpers:
            own = namespace.get(helper)
            stand_in = _with_parameters_of(own, Callback(self, helper))
            aliases = [name for name, value in namespace.items() if value is own and callable(own)]
            for name in aliases or [helper]:
                replaced[name] = own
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
