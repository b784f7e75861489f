"""The warm parent: it imports the libraries and runs the set-up cells once, and then only forks.

It never holds a check, the solution or a submission, because a fork inherits memory. It talks to
its worker over two sockets: `handover` brings requests with their file descriptors, and `control`
carries everything else. launcher.py is the other end.
"""

import gc
import os
import resource
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

import msgspec
import psutil

from autograder.errors import UserError
from autograder.runtime.outcomes import Shortage
from autograder.runtime.reads import files_read
from autograder.sandbox import progress
from autograder.sandbox.channel import Pipes
from autograder.sandbox.child import make_child
from autograder.sandbox.confine import Confinement, self_test
from autograder.sandbox.huge_pages import use_huge_pages
from autograder.sandbox.scratch import MAX_FILE_BYTES, ScratchFolders
from autograder.sandbox.setup import Request, Setup, Started, WarmupReport
from autograder.sandbox.substitutes import install_substitutes
from autograder.sandbox.warmup import (
    import_late_parts,
    preload,
    run_dummy_submission,
    started_libraries,
    warm_up,
)
from autograder.settings.course import Limits

MAX_OPEN_FILES = 64
FORKS_BEFORE_HUGE_PAGES = 5  # the change takes as long as it saves in thirty forks


def check_ulimits(limits: Limits, inherited: int) -> None:
    """Raise `Shortage` if the grader is itself under a tighter limit than a student is promised."""
    for limit, needed, name, option in (
        (resource.RLIMIT_AS, inherited + limits.memory_mb * 2**20, "memory", "-v"),
        (resource.RLIMIT_FSIZE, MAX_FILE_BYTES, "disk space", "-f"),
    ):
        allowed = resource.getrlimit(limit)[1]
        if allowed != resource.RLIM_INFINITY and allowed < needed:
            raise Shortage.of(
                name,
                f"`ulimit {option}` allows {allowed // 2**20} MB, "
                f"and a student's process needs {needed // 2**20}",
            )


def enter_sandbox(
    scratch: str, limits: Limits, inherited: int, confinement: Confinement | None
) -> None:
    """Move this process into its scratch folder, limit it and confine it.

    `inherited` is the memory that came with the fork, which does not count towards the limit.
    """
    os.setpgid(0, 0)  # so that whatever it starts, if unconfined, can be killed with it
    os.chdir(scratch)
    sys.path.insert(0, scratch)
    tempfile.tempdir = os.environ["HOME"] = os.environ["TMPDIR"] = scratch
    os.environ.pop("MPLCONFIGDIR", None)  # it is out of reach from here on, and HOME serves
    for limit, value in (
        (resource.RLIMIT_AS, inherited + limits.memory_mb * 2**20),
        (resource.RLIMIT_CPU, int(200 * limits.cpu_seconds) + 60),  # should the grader stall
        (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
        (resource.RLIMIT_NOFILE, MAX_OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # a tighter limit is in force, or macOS has no such limit
            resource.setrlimit(limit, (value, value))
    if confinement:
        confinement.enter()


class WarmParent:
    """Forks one student's process at a time, and removes all trace of it afterwards."""

    def __init__(self, control: int, handover: int) -> None:
        self._connect(control, handover)
        self._setup = setup = msgspec.msgpack.decode(self._control.recv_bytes(), type=Setup)
        self._notebook = warm_up(setup)
        self._scratch_folders = ScratchFolders(setup)  # with the files that the set-up wrote
        self._confinement: Confinement | None = None
        self._inherited_memory = 0
        self._forks = 0

    def _connect(self, control: int, handover: int) -> None:
        self._control = Connection(control)
        self._handover = socket.socket(fileno=handover)

    def _disconnect(self) -> None:
        self._control.close()
        self._handover.close()

    def serve(self) -> None:
        """Report whether we are fit to be used, and then fork on request until the worker ends."""
        report = self._get_ready()
        self._control.send_bytes(msgspec.msgpack.encode((report, files_read())))
        while report == WarmupReport():
            request, descriptors, *_ = socket.recv_fds(self._handover, 1, 3)
            if request == Request.START:
                self._run_child(*descriptors)
            elif request == Request.COPY:
                self._copy(*descriptors)
            elif request == Request.IMPORT:
                preload(self._notebook, msgspec.msgpack.decode(self._control.recv_bytes()))
                self._freeze()
            elif request == Request.AFFINITY:
                os.sched_setaffinity(0, msgspec.msgpack.decode(self._control.recv_bytes()))
            else:
                return

    def _get_ready(self) -> WarmupReport:
        setup = self._setup
        import_late_parts()
        if not setup.cells_in_child and (libraries := started_libraries()):
            return WarmupReport(self._notebook.problems, started_libraries=libraries)
        if setup.readable is not None:
            readable = [*setup.readable, *setup.given_paths]
            self._confinement = Confinement(readable, as_user=setup.as_user)
            try:
                self_test(self._confinement)
            except UserError as error:
                return WarmupReport(error=str(error))
            install_substitutes()
        if not setup.test_cells:
            run_dummy_submission()
        self._freeze()
        gc.enable()
        return WarmupReport(self._notebook.problems)

    def _freeze(self) -> None:
        """Take all that is in memory now as what children inherit."""
        self._inherited_memory = psutil.Process().memory_info().vms
        gc.freeze()  # or a child's first collection would copy every page

    def _copy(self, control: int, handover: int) -> None:
        """Fork a second warm parent, which serves another worker over these sockets."""
        if os.fork() == 0:
            self._disconnect()
            self._connect(control, handover)
        else:
            os.close(control)
            os.close(handover)

    def _run_child(self, incoming: int, outgoing: int, trace: int) -> None:
        """Fork a student's process, say where it is, and send its exit code once told to stop."""
        try:
            started = self._fork(incoming, outgoing, trace)
        except Shortage as shortage:
            started = Started(error=str(shortage))
        except OSError as error:
            started = Started(error=f"The student's process could not be started: {error}.")
        for descriptor in (incoming, outgoing, trace):
            os.close(descriptor)
        if started.error:
            self._control.send_bytes(msgspec.msgpack.encode(started))
            return
        try:
            self._control.send_bytes(msgspec.msgpack.encode(started))
            self._control.recv_bytes()  # the word to stop, or the end of the worker
        finally:
            exit_code = _end(started.pid)
            self._scratch_folders.remove(started.scratch)
        self._control.send_bytes(b"%d" % exit_code)

    def _fork(self, incoming: int, outgoing: int, trace: int) -> Started:
        check_ulimits(self._setup.limits, self._inherited_memory)
        self._forks += 1
        if self._forks == FORKS_BEFORE_HUGE_PAGES:
            use_huge_pages()
        scratch = self._scratch_folders.make()
        try:
            if self._confinement:
                self._confinement.prepare(scratch)
            pid = os.fork()
        except OSError:
            self._scratch_folders.remove(scratch)
            raise
        if pid == 0:
            self._be_child(Pipes.of(incoming, outgoing), trace, scratch)
        return Started(pid, scratch, self._scratch_folders.entries)

    def _be_child(self, pipes: Pipes, trace: int, scratch: str) -> NoReturn:
        setup = self._setup
        try:
            self._disconnect()
            child = make_child(pipes, trace, self._notebook)
            enter_sandbox(scratch, setup.limits, self._inherited_memory, self._confinement)
            if setup.cells_in_child:
                self._notebook.run_setup(setup.cells)
                if problems := self._notebook.problems:
                    raise RuntimeError(f"a set-up cell fails under confinement: {problems[0]}")
            progress.time_imports(trace)
            os.dup2(1, 2)  # until here, a fault of ours shows on the grader's terminal
            child.serve_forever()
        except Exception as error:
            os.write(2, f"The sandbox failed: {error!r}\n".encode())
        finally:
            os._exit(1)


def _end(pid: int) -> int:
    """Kill a student's process, and any that it started if unconfined. Return its exit code."""
    os.kill(pid, signal.SIGKILL)
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
