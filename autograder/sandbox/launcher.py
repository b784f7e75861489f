"""The worker's end of a warm parent: it starts the parent, and asks it for student processes."""

import logging
import math
import os
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from autograder.errors import UserError
from autograder.sandbox.confine import close_to_others, library_paths, needs_user, require_reachable
from autograder.sandbox.setup import Request, Setup, Started, WarmupReport

log = logging.getLogger(__name__)

# One thread and one hash seed, so that results are the same everywhere.
STEADY_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",  # Apple's Accelerate
    "PYTHONHASHSEED": "0",
    "PYTHONBREAKPOINT": "0",
    "PYTHONUTF8": "1",
    "MPLBACKEND": "Agg",
    "MALLOC_ARENA_MAX": "1",
}
_STUDENT_ENVIRONMENT = {
    "JOBLIB_MULTIPROCESSING": "0",  # so that scikit-learn's `n_jobs` starts no process
    "NUMBA_NUM_THREADS": "1",
    "JAX_PLATFORMS": "cpu",
    "NPROC": "1",  # JAX would start several threads for each core, and pass our limit
    "USER": "student",  # for getpass.getuser(), which may not read /etc/passwd
}
# What Python needs to find its libraries and caches. No other variable reaches student code.
_INHERITED = (
    "HOME TMPDIR LD_LIBRARY_PATH PYTHONPATH PYTHONHOME PYTHONUSERBASE MPLCONFIGDIR "
    "OPENBLAS_CORETYPE OPENBLAS_L2_SIZE"
)


class ParentSockets(NamedTuple):
    """Our ends of the two sockets to a warm parent. It ends when they close."""

    control: Connection
    handover: socket.socket

    def close(self) -> None:
        self.control.close()
        self.handover.close()


@contextmanager
def _new_sockets() -> Iterator[tuple[ParentSockets, list[int]]]:
    """Yield our ends, and the descriptors of the parent's ends, which are closed afterwards."""
    control, their_control = Pipe()
    handover, their_handover = socket.socketpair()
    with their_control, their_handover:
        yield ParentSockets(control, handover), [their_control.fileno(), their_handover.fileno()]


class Launcher:
    """Starts a warm parent, and through it one student's process at a time."""

    def __init__(
        self, setup: Setup, secrets: Iterable[Path] = (), deadline: float = math.inf
    ) -> None:
        """`secrets` are the folders to close, should file modes have to do Landlock's work."""
        self.deadline = deadline  # as in a Job
        if setup.readable is not None and needs_user():
            log.info("There is no Landlock, so student code runs as an unprivileged user.")
            require_reachable([*map(Path, setup.given_paths), *library_paths()])
            close_to_others(secrets, map(Path, [*setup.given_paths, *setup.readable]))
            setup = replace(setup, as_user=True)
        self.files_read: dict[str, str] = {}  # by the set-up cells, known after `wait`
        self._start_parent(setup)

    def _start_parent(self, setup: Setup) -> None:
        self.setup = setup
        self._report: WarmupReport | None = None
        inherited = {name: os.environ[name] for name in _INHERITED.split() if name in os.environ}
        with _new_sockets() as (self._sockets, theirs):
            self._parent = subprocess.Popen(
                [sys.executable, "-P", "-m", "autograder.sandbox", *map(str, theirs)],
                env=inherited | STEADY_ENVIRONMENT | _STUDENT_ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=theirs,
                start_new_session=True,
            )
        self._sockets.control.send_bytes(msgspec.msgpack.encode(setup))

    def wait(self) -> None:
        """Wait until the parent is warm. Raises `UserError` if it must not be used."""
        report = self._report = self._report or self._read_report()
        if report.error:
            raise UserError(report.error)
        for fault in report.faults:
            at = f" at `{fault.frames[-1].code}`" if fault.frames else ""
            raise UserError(f"The lesson's set-up cell fails{at}: {fault.type_name}: {fault.text}")
        if libraries := report.started_libraries:
            log.info("%s cannot be forked, so each process runs the set-up cells.", libraries[0])
            self._parent.wait()
            imports = [*self.setup.imports, *libraries]
            self._start_parent(replace(self.setup, imports=imports, cells_in_child=True))
            self.wait()

    def _read_report(self) -> WarmupReport:
        try:
            message = self._sockets.control.recv_bytes()
        except (EOFError, ConnectionError):
            return WarmupReport(error="The process that runs the lesson's set-up cells died.")
        report, files_read = msgspec.msgpack.decode(
            message, type=tuple[WarmupReport, dict[str, str]]
        )
        self.files_read |= files_read
        return report

    def start(self, incoming: int, outgoing: int, trace: int) -> Started:
        """Fork a process that talks over these pipes."""
        self._request(Request.START, [incoming, outgoing, trace])
        return msgspec.msgpack.decode(self._sockets.control.recv_bytes(), type=Started)

    def stop(self) -> int:
        """End that process and remove its files. Returns its exit code."""
        self._sockets.control.send_bytes(b".")
        return int(self._sockets.control.recv_bytes())

    def preload(self, modules: list[str]) -> None:
        """Have the parent import more modules, for the processes that it starts from now on."""
        self._request(Request.IMPORT, [])
        self._sockets.control.send_bytes(msgspec.msgpack.encode(modules))

    def set_affinity(self, core: int) -> None:
        """Keep this process, the parent and its later children to one core. This needs Linux."""
        try:
            os.sched_setaffinity(0, [core])
        except OSError:  # a container may forbid it, which costs only speed
            return
        self._request(Request.AFFINITY, [])
        self._sockets.control.send_bytes(msgspec.msgpack.encode([core]))

    def copy_parent(self) -> ParentSockets:
        """Fork a second warm parent, for a copy of this worker. That is quicker than warming up."""
        with _new_sockets() as (ours, theirs):
            self._request(Request.COPY, theirs)
        return ours

    def switch_to(self, sockets: ParentSockets) -> None:
        """In the copy of a worker: leave the original's warm parent, and use this one."""
        self._sockets.close()
        self._sockets = sockets

    def _request(self, request: Request, descriptors: list[int]) -> None:
        self.wait()
        socket.send_fds(self._sockets.handover, [request.value], descriptors)
