"""Proves that confinement works, before any student's code runs.

The libraries that set up Landlock and seccomp are young, and kernels differ. So a child is confined
just as a student's would be, and tries what a student must not manage.
"""

import os
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from autograder.errors import UserError
from autograder.sandbox.confine import Confinement

_ALL_TRIED = "."


def prove(confinement: Confinement) -> None:
    """Raise `UserError` unless a confined child is refused a read, a write, a socket and a fork."""
    with (
        tempfile.NamedTemporaryFile(prefix="autograder-") as ours,
        tempfile.TemporaryDirectory(prefix="autograder-") as scratch,
    ):
        confinement.prepare(scratch)
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            _report(confinement, ours.name, writer)
        os.close(writer)
        with open(reader, encoding="utf-8") as pipe:
            report = pipe.read()
        os.waitpid(pid, 0)
    if report != _ALL_TRIED:
        problem = report.removesuffix(_ALL_TRIED) or "a confined process died"
        raise UserError(f"The sandbox failed its self-test, so nothing is graded: {problem}.")


def _report(confinement: Confinement, our_file: str, pipe: int) -> NoReturn:
    """In the child: write down what was not refused, and then that everything was tried."""
    try:
        confinement.enter()
        managed = [name for name, attempt in _attempts(our_file).items() if _succeeds(attempt)]
        report = f"a confined process could {', '.join(managed)}" if managed else ""
        os.write(pipe, (report + _ALL_TRIED).encode())
    except Exception as error:
        os.write(pipe, f"confining a process gave {error!r}".encode())
    finally:
        os._exit(0)


def _attempts(our_file: str) -> dict[str, Callable[[], object]]:
    return {
        "read a file of the grader's": lambda: os.open(our_file, os.O_RDONLY),
        "write to a file of the grader's": lambda: os.open(our_file, os.O_WRONLY),
        "open a socket": socket.socket,
        "start a process": lambda: os.fork() or os._exit(0),
    }


def _succeeds(attempt: Callable[[], object]) -> bool:
    """Only a refusal counts as failing: any other error proves nothing, and is raised."""
    with suppress(PermissionError):
        attempt()
        return True
    return False
