"""Puts a newly forked child under its limits and its confinement."""

import os
import resource
import sys
import tempfile
from contextlib import suppress

from autograder.course.settings import Limits
from autograder.execution.stops import Shortage
from autograder.sandbox.confine import Confinement
from autograder.sandbox.quota import MAX_FILE_BYTES

MAX_OPEN_FILES = 64


def require_allowance(limits: Limits, inherited: int) -> None:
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


def settle(scratch: str, limits: Limits, inherited: int, confinement: Confinement | None) -> None:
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
