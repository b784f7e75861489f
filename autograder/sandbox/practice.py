"""Does in the warm parent what would otherwise slow down the start of every child.

Python rewrites a function's bytecode once it has run a few times, and NumPy fills caches on first
use. In a child, each such write also costs a copy of the page. Done here, it is done once.
"""

import importlib
import socket
import sys
import tempfile
from contextlib import suppress
from typing import Any

import numpy as np

from autograder.execution.invoke import Functions
from autograder.execution.outcomes import Step, encode_message
from autograder.execution.statements import statements
from autograder.sandbox import progress
from autograder.sandbox.answering import Answering
from autograder.sandbox.messages import Run
from autograder.values import wire

LATE_PARTS = {"torch": "torch._dynamo"}  # the first optimiser imports it
ROUNDS = 12  # more than Python waits before it specialises a function
_SOURCE = 'def scaled(x, by=2):\n    """A cell."""\n    return [by * each for each in x]'


def import_late_parts() -> None:
    """Import the large parts of loaded libraries that ordinary use would import in every child."""
    for library, part in LATE_PARTS.items():
        if library in sys.modules:
            with suppress(Exception):  # another version may have no such part
                importlib.import_module(part)


def practise() -> None:
    """Go through receiving, making and answering calls. The notebook is not touched."""
    matrix = np.linspace(-1, 1, 6).reshape(2, 3)
    shapes_of_call = [(matrix, matrix[0], 0.5), (matrix, [1.0, 2.0, 3.0], 2)]
    calls: list[tuple[Step, ...]] = [
        (Step("arithmetic", tuple(map(wire.encode, arguments))),) for arguments in shapes_of_call
    ]
    grader, student = socket.socketpair()
    with grader, student, tempfile.TemporaryFile() as trace:
        progress.prepare(trace.fileno())
        answering = Answering(student, trace.fileno(), Functions({"arithmetic": _arithmetic}))
        sender = Answering(grader, trace.fileno(), Functions({}))
        for _ in range(ROUNDS):
            sender.send(Run(calls, []))
            encode_message(answering.serve(answering.receive()))
            list(statements(_SOURCE))


def _arithmetic(matrix: Any, vector: Any, number: float) -> Any:
    """Use the parts of NumPy that most answers do."""
    z = np.asarray(matrix @ np.array(vector), dtype=float) * number - 1
    z = np.where(z > 0, np.exp(-np.abs(z)), np.log(1 + np.maximum(z, 0) ** 2))
    z = np.clip(z, -1, 1) / len(z) + np.zeros_like(z) + np.ones(2)
    return np.dot(matrix.T, z), np.mean(z) + np.sum(z[z < 2]) + z.mean() + np.max(z)
