"""The worker's end of a warm parent: it starts the parent, and asks it for student processes."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterable
from multiprocessing import Pipe
from pathlib import Path

import msgspec
from msgspec.structs import replace

from autograder.errors import UserError
from autograder.sandbox.confine import library_paths, needs_user
from autograder.sandbox.setup import Setup, Warm
from autograder.sandbox.unprivileged import close_to_others, require_reachable

# One thread and one hash seed, so that results are the same everywhere.
STEADY_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONBREAKPOINT": "0",
    "PYTHONUTF8": "1",
    "MPLBACKEND": "Agg",
    "MALLOC_ARENA_MAX": "1",
}
_STUDENT_ENVIRONMENT = {
    "JOBLIB_MULTIPROCESSING": "0",  # so that scikit-learn's `n_jobs` starts no process
    "NUMBA_NUM_THREADS": "1",
    "USER": "student",  # for getpass.getuser(), which may not read /etc/passwd
}
# What Python needs to find its libraries and caches. No other variable reaches student code.
_INHERITED = (
    "HOME TMPDIR LD_LIBRARY_PATH PYTHONPATH PYTHONHOME PYTHONUSERBASE MPLCONFIGDIR "
    "OPENBLAS_CORETYPE OPENBLAS_L2_SIZE"
)


class Launcher:
    """Starts a warm parent, and through it one student process at a time."""

    def __init__(self, setup: Setup, secrets: Iterable[Path] = ()) -> None:
        """`secrets` are the folders to close, should file modes have to do Landlock's work."""
        if setup.readable is not None and needs_user():
            require_reachable([Path(setup.public), *library_paths()])
            close_to_others(secrets, map(Path, [setup.public, *setup.readable]))
            setup = replace(setup, as_user=True)
        self.setup = setup
        self._control, theirs = Pipe()
        self._handover, receiver = socket.socketpair()
        descriptors = [theirs.fileno(), receiver.fileno()]
        inherited = {name: os.environ[name] for name in _INHERITED.split() if name in os.environ}
        self._parent = subprocess.Popen(
            [sys.executable, "-P", "-m", "autograder.sandbox.parent", *map(str, descriptors)],
            env=inherited | STEADY_ENVIRONMENT | _STUDENT_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,
        )
        theirs.close()
        receiver.close()
        self._control.send_bytes(msgspec.msgpack.encode(setup))
        self._warm: Warm | None = None

    def wait(self) -> None:
        """Wait until the parent is warm. Raises `UserError` if it must not be used."""
        if self._warm is None:
            try:
                self._warm = msgspec.msgpack.decode(self._control.recv_bytes(), type=Warm)
            except (EOFError, ConnectionError):
                self._warm = Warm(error="The process that runs the lesson's set-up cells died.")
        if self._warm.error:
            raise UserError(self._warm.error)
        for fault in self._warm.faults:
            code = f" at `{fault.frames[-1].code}`" if fault.frames else ""
            raise UserError(
                f"The lesson's set-up cell fails{code}: {fault.type_name}: {fault.text}"
            )

    def start(self, channel: socket.socket, trace: int) -> int:
        """Fork a process that talks over `channel`, and return its id."""
        self.wait()
        socket.send_fds(self._handover, [b"."], [channel.fileno(), trace])
        return int(self._control.recv_bytes())

    def stop(self) -> int:
        """End that process and remove its files. Returns its exit code."""
        self._control.send_bytes(b".")
        return int(self._control.recv_bytes())
