"""The warm parent: it imports the libraries and runs the set-up cells once, then only forks.

It never holds a check, the reference or a submission, because a fork inherits memory.
"""

import gc
import importlib
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
import numpy as np
import psutil

from autograder.course.assignment import LESSON, VISIBLE_CHECKS
from autograder.errors import UserError
from autograder.execution.notebook import Notebook
from autograder.sandbox.child import Child
from autograder.sandbox.confine import Confinement
from autograder.sandbox.selftest import prove
from autograder.sandbox.settle import settle
from autograder.sandbox.setup import Setup, Warm
from autograder.sandbox.substitutes import install_substitutes


def warm_up(setup: Setup) -> Notebook:
    notebook = Notebook()
    sys.stdout = sys.stderr = notebook.output
    sys.dont_write_bytecode = True
    sys.argv = [""]
    os.chdir(setup.public)
    sys.path.insert(0, setup.public)
    for module in setup.imports:
        with suppress(Exception):  # the student's own import will show the error
            importlib.import_module(module)
    for source in setup.cells:
        for _, node in notebook.parse("set-up cell", source):
            notebook.execute("set-up cell", node)
    np.seterr(all="ignore")
    warnings.simplefilter("ignore")
    return notebook


def serve(control: Connection, handover: socket.socket) -> None:
    setup = msgspec.msgpack.decode(control.recv_bytes(), type=Setup)
    most_memory = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (most_memory, most_memory))  # not the worker's limit
    notebook = warm_up(setup)
    confinement = None
    if setup.readable is not None:
        confinement = Confinement([*setup.readable, setup.public], as_user=setup.as_user)
        try:
            prove(confinement)
        except UserError as error:
            control.send_bytes(msgspec.msgpack.encode(Warm(error=str(error))))
            return
        install_substitutes()
    shipped = [
        path
        for path in Path(setup.public).iterdir()
        if path.name not in (LESSON, VISIBLE_CHECKS, "__pycache__")
    ]
    control.send_bytes(msgspec.msgpack.encode(Warm(notebook.problems)))
    np.random.seed(0)  # imports numpy.random here, not in every child
    baseline = psutil.Process().memory_info().vms
    scratch_root = os.path.realpath(tempfile.gettempdir())
    gc.freeze()  # or a child's first collection would copy every page
    while descriptors := socket.recv_fds(handover, 1, 2)[1]:
        scratch = tempfile.mkdtemp(prefix="autograder-", dir=scratch_root)
        for path in shipped:
            os.symlink(path, os.path.join(scratch, path.name))
        if confinement:
            confinement.prepare(scratch)
        if (pid := os.fork()) == 0:
            try:
                control.close()
                handover.close()
                child = Child(socket.socket(fileno=descriptors[0]), descriptors[1], notebook)
                settle(scratch, setup.limits, baseline, confinement)
                os.dup2(1, 2)  # until here, a fault of ours shows on the grader's terminal
                child.converse()
            except Exception as error:
                os.write(2, f"The sandbox failed: {error!r}\n".encode())
            finally:
                os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)
        try:
            control.send_bytes(b"%d" % pid)
            control.recv_bytes()  # the word to stop, or the end of the grader
        finally:
            status = _end(pid)
            _remove(scratch, shipped)
        control.send_bytes(b"%d" % status)


def _end(pid: int) -> int:
    os.kill(pid, signal.SIGKILL)
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _remove(scratch: str, shipped: list[Path]) -> None:
    try:
        for path in shipped:
            os.unlink(os.path.join(scratch, path.name))
        os.rmdir(scratch)
    except OSError:
        # In another process, so that not even a file's name stays in this one.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, scratch], stderr=subprocess.DEVNULL, check=False)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])), socket.socket(fileno=int(sys.argv[2])))
    os._exit(0)
