"""Puts a newly forked child under its limits and its confinement."""

import os
import resource
import sys
import tempfile
from contextlib import suppress

from autograder.course.settings import Limits
from autograder.sandbox.confine import Confinement

MAX_FILE_BYTES = 64 * 2**20
MAX_OPEN_FILES = 64


def settle(scratch: str, limits: Limits, inherited: int, confinement: Confinement | None) -> None:
    """Move this process into its scratch folder, limit it and confine it.

    `inherited` is the memory that came with the fork, which does not count towards the limit.
    """
    os.setpgid(0, 0)  # so that whatever it starts, if unconfined, can be killed with it
    os.chdir(scratch)
    sys.path.insert(0, scratch)
    tempfile.tempdir = os.environ["HOME"] = os.environ["TMPDIR"] = scratch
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
