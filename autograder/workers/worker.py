"""The process that holds the checks and the reference, and judges one submission at a time."""

import gc
import os
import resource
import sys
import tempfile
import warnings
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from autograder.errors import UserError
from autograder.grading.job import Job
from autograder.sandbox.confine import readable_paths
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.setup import Setup

MAX_GARBAGE_BYTES = 16 * 2**20


def serve(connection: Connection) -> None:
    job: Job = connection.recv()
    assignment = job.assignment
    job.require_confinement()
    secrets = [*job.secrets, Path(tempfile.gettempdir()).resolve()]
    setup = Setup(
        cells=[cell.source for cell in assignment.having("setup")],
        public=str(assignment.public),
        limits=job.limits,
        readable=readable_paths(secrets) if job.confined else None,
    )
    launcher = Launcher(setup)  # warms up while we import the rest

    from autograder.audit.inspection import inspect_reference
    from autograder.grading.engine import Engine
    from autograder.grading.hints import record_hints
    from autograder.grading.loading import load_suite
    from autograder.sandbox.process import limit_callbacks
    from autograder.suite.reference import load_reference

    warnings.simplefilter("ignore")
    os.chdir(assignment.public)
    reference = load_reference(assignment.secret)
    reference = replace(reference, seed=job.seed or reference.seed)
    suite = load_suite(assignment, reference, job.examples, job.checks)
    engine = Engine(assignment, reference, suite, launcher)
    limit_callbacks(job.limits.cpu_seconds)
    _limit_memory(job.limits.memory_mb)
    services: dict[str, Any] = {
        "grade": engine.grade,
        "outline": suite.outline,
        "hints": lambda: record_hints(assignment, reference),
        "inspect": lambda: inspect_reference(assignment, reference, suite),
        "ready": launcher.wait,
    }
    memory = psutil.Process().memory_info
    modules = allowed = 0
    while True:
        if len(sys.modules) > modules:  # a late import is no garbage
            gc.freeze()  # so that a collection looks only at what comes from here on
            modules, allowed = len(sys.modules), memory().rss + MAX_GARBAGE_BYTES
        name, arguments = connection.recv()
        connection.send(services[name](*arguments))
        # A failed check's traceback holds the replies in a cycle. Python counts objects, not
        # bytes, to decide when to collect, so large arrays would pile up.
        if memory().rss > allowed:
            gc.collect()


def _limit_memory(student_mb: int) -> None:
    """A student can make the reference broadcast an enormous array, through a call back."""
    allowed = psutil.Process().memory_info().vms + (student_mb + 1024) * 2**20
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (allowed, allowed))


if __name__ == "__main__":
    connection = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):
        try:
            serve(connection)
        except UserError as error:
            connection.send(error)
            while True:  # until the grader has read it and hung up
                connection.recv()
    os._exit(0)
