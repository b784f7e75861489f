"""The student's process for a stock notebook, which is sent one cell at a time."""

import os
import random
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from autograder.runtime.faults import clip
from autograder.runtime.kernel.kernel import Kernel
from autograder.runtime.outcomes import MAX_NAMES
from autograder.runtime.shortage import raise_if_shortage
from autograder.runtime.witness import Witness
from autograder.sandbox.child import Child
from autograder.sandbox.messages import (
    CellRan,
    Done,
    Enter,
    Gather,
    Gathered,
    Message,
    Observe,
    Observed,
    Put,
    RunCell,
)
from autograder.sandbox.pipes import Pipes

MAX_COPIED_BYTES = 32 * 2**20  # the assignment's files beyond this stay read-only links
MAX_GATHERED_BYTES = 12 * 2**20
MAX_GATHERED_FILES = 200


class CellChild(Child):
    """Runs the cells that the grader sends, in a writable copy of the assignment's folder."""

    def __init__(self, pipes: Pipes, trace: int, kernel: Kernel) -> None:
        super().__init__(pipes, trace, kernel)
        self._kernel = kernel
        self._witness = Witness(kernel.namespace)
        self._folder = Path()
        self._at_start: dict[Path, tuple[int, int]] = {}
        self._unguarded: list[str] = []

    def serve(self, message: Message) -> Message:
        match message:
            case Put():
                _put(message)
                return Done()
            case Enter():
                self._enter(message)
                return Done()
            case RunCell():
                return self._run_cell(message)
            case Observe():
                return Observed(self._witness.serve(message.data))
            case Gather():
                return Gathered(self._written_files())
        return super().serve(message)

    def _enter(self, request: Enter) -> None:
        self._folder = Path.cwd()
        self._unguarded = request.unguarded
        _copy_linked_files(self._folder)
        self._at_start = dict(_stamps(self._folder))
        random.seed(request.seed)
        np.random.seed(request.seed)

    def _run_cell(self, cell: RunCell) -> CellRan:
        kernel = self._kernel
        restored = kernel.comparisons.restore(self._unguarded) if cell.is_test else []
        sys.path_importer_cache.pop(str(self._folder), None)  # a cell may have written a module
        # The grader interrupts a slow cell. An interrupt that comes just too late must do no harm.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            outputs, fault = kernel.run_cell(cell.place, cell.source)
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        if cell.is_locked:
            kernel.comparisons.note_imports()
        skipped, kernel.shell.skipped_commands = kernel.shell.skipped_commands, []
        return CellRan(outputs, fault, _names(restored), _names(skipped))

    def _written_files(self) -> dict[str, bytes]:
        """The files that the cells made or changed, the smallest first, as far as there is room."""
        changed = {
            path: size
            for path, (size, time) in _stamps(self._folder)
            if self._at_start.get(path) != (size, time)
        }
        files = {}
        room = MAX_GATHERED_BYTES
        for path in sorted(changed, key=changed.__getitem__)[:MAX_GATHERED_FILES]:
            room -= changed[path]
            if room >= 0:
                with suppress(OSError):
                    files[clip(path.relative_to(self._folder).as_posix())] = path.read_bytes()
        return files


def _names(texts: list[str]) -> tuple[str, ...]:
    return tuple(map(clip, texts[:MAX_NAMES]))


def _put(piece: Put) -> None:
    path = Path(piece.name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not piece.append:
            path.unlink(missing_ok=True)
        with path.open("ab") as file:
            file.write(piece.content)
    except OSError as error:  # or else a file is in the way of its folder
        raise_if_shortage(error)


def _copy_linked_files(folder: Path) -> None:
    """Replace the links to the assignment's files by copies, since cells may write to them."""
    links = [path for path in folder.rglob("*") if path.is_symlink()]
    room = MAX_COPIED_BYTES
    for size, link in sorted((link.stat().st_size, link) for link in links):
        room -= size
        if room >= 0:
            original = link.readlink()
            link.unlink()
            shutil.copyfile(original, link)


def _stamps(folder: Path) -> Iterator[tuple[Path, tuple[int, int]]]:
    """The size and time of each file. Hidden ones are left out: they are libraries' caches."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            with suppress(OSError):
                status = path.lstat()
                yield path, (status.st_size, status.st_mtime_ns)
