"""The grader's handle on a warm parent."""

import os
import socket
import subprocess
import sys
from multiprocessing import Pipe

import msgspec

from autograder.errors import UserError
from autograder.execution.outcomes import Fault
from autograder.sandbox.setup import Setup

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
# What Python needs to find its libraries and caches. No other variable reaches student code.
_INHERITED = (
    "HOME TMPDIR LD_LIBRARY_PATH PYTHONPATH PYTHONHOME PYTHONUSERBASE MPLCONFIGDIR "
    "OPENBLAS_CORETYPE OPENBLAS_L2_SIZE"
)


class Launcher:
    """Starts one student process at a time."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._control, theirs = Pipe()
        self._handover, receiver = socket.socketpair()
        descriptors = [theirs.fileno(), receiver.fileno()]
        inherited = {name: os.environ[name] for name in _INHERITED.split() if name in os.environ}
        self._parent = subprocess.Popen(
            [sys.executable, "-P", "-m", "autograder.sandbox.parent", *map(str, descriptors)],
            env=inherited | STEADY_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,
        )
        theirs.close()
        receiver.close()
        self._control.send_bytes(msgspec.msgpack.encode(setup))
        self._problems: list[Fault] | None = None

    def wait(self) -> None:
        """Until the parent is warm."""
        if self._problems is None:
            self._problems = msgspec.msgpack.decode(self._control.recv_bytes(), type=list[Fault])
        for fault in self._problems:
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
