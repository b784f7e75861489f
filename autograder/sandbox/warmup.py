"""What the warm parent does once, so that no student's process has to.

It imports the libraries and runs the set-up cells. Then it runs a dummy submission, so that its
children inherit warm caches: Python rewrites a function's bytecode once it has run a few times, and
NumPy fills caches on first use. In a child, each such write would also cost a copy of the page.
"""

import importlib
import linecache
import os
import sys
import warnings
from contextlib import closing, suppress
from typing import Any

import numpy as np
import psutil

from autograder.runtime import reads
from autograder.runtime.kernel import Kernel
from autograder.runtime.notebook import Notebook
from autograder.runtime.outcomes import Step
from autograder.runtime.plan import Stops
from autograder.sandbox import progress
from autograder.sandbox.channel import Channel, connected_pipes
from autograder.sandbox.child import Child
from autograder.sandbox.messages import CallBackReply, Load, Message, Run, decode_reply
from autograder.sandbox.setup import Setup
from autograder.source.cells import Origin, PlannedCell
from autograder.source.places import filename_of
from autograder.values import wire

# These start threads at their first computation, and hang in a process forked after that.
FORK_UNSAFE_LIBRARIES = ("jax", "tensorflow")
LATE_PARTS = {"torch": "torch._dynamo"}  # the first optimiser imports it
ROUNDS = 12  # more than Python waits before it specialises a function
_PLACE = "warm-up"
# The dummy submission, with the parts of NumPy that most answers use.
_SOURCE = '''
import numpy as np

def arithmetic(matrix, vector, number):
    """Return an array and a number."""
    z = np.asarray(matrix @ np.array(vector), dtype=float) * number - 1
    z = np.where(z > 0, np.exp(-np.abs(z)), np.log(1 + np.maximum(z, 0) ** 2))
    z = np.clip(z, -1, 1) / len(z) + np.zeros_like(z) + np.ones(2)
    for row, entry in zip(matrix, z.copy()):
        z -= -entry * np.dot(row, row) if entry < 1 else np.sqrt(abs(entry))
    z[z >= 2] += np.minimum(np.log1p(2.0), np.logaddexp(0, np.tanh(z))).sum()
    return np.dot(matrix.T, z), np.mean(z) + np.sum(z[z < 2]) + z.mean() + np.max(z)

def first(*arguments):
    return arithmetic(*arguments)[0]

def applied(function, vector):
    return function(vector)
'''


def warm_up(setup: Setup) -> Notebook:
    """Import the libraries and run the set-up cells, in the namespace that children inherit."""
    sys.dont_write_bytecode = True
    sys.argv = [""]
    if setup.test_cells:
        return Kernel(setup.imports)
    notebook = Notebook()
    sys.stdout = sys.stderr = notebook.output
    os.chdir(setup.public)
    sys.path.insert(0, setup.public)
    for module in setup.imports:
        with suppress(Exception):  # the student's own import will show the error
            importlib.import_module(module)
    if not setup.cells_in_child:
        reads.watch()
        notebook.run_setup(setup.cells)
        reads.stop_watching()
    np.seterr(all="ignore")
    np.random.seed(0)  # imports numpy.random here, and not in every child
    warnings.simplefilter("ignore")
    return notebook


def preload(notebook: Notebook, modules: list[str]) -> None:
    """Import more modules: those that a stock source notebook turned out to load as it ran."""
    assert isinstance(notebook, Kernel)
    notebook.preload(name for name in modules if not name.startswith(FORK_UNSAFE_LIBRARIES))


def started_libraries() -> list[str]:
    """Name the libraries that the set-up has left in a state that does not survive a fork."""
    if psutil.Process().num_threads() == 1:
        return []
    return [name for name in FORK_UNSAFE_LIBRARIES if name in sys.modules]


def import_late_parts() -> None:
    """Import the large parts of loaded libraries that ordinary use would import in every child."""
    for library, part in LATE_PARTS.items():
        if library in sys.modules:
            with suppress(Exception):  # another version may have no such part
                importlib.import_module(part)


def run_dummy_submission() -> None:
    """Go through loading a submission and answering calls, in a namespace that is thrown away."""
    for _ in range(ROUNDS):
        graders_end, students_end = connected_pipes()
        with closing(graders_end), closing(students_end), progress.new_file() as trace:
            grader = Channel(graders_end, decode_reply)
            child = Child(students_end, trace.fileno(), Notebook({}))
            for messages in _turns():
                for message in messages:
                    grader.send(message)
                child.send(child.serve(child.receive()))
    del linecache.cache[filename_of(_PLACE)]


def _turns() -> list[list[Message]]:
    """Make the grader's requests, each with the replies to the calls back that it leads to."""
    matrix = np.linspace(-1, 1, 6).reshape(2, 3)
    vector = matrix[0]
    arguments: list[tuple[Any, ...]] = [
        ("arithmetic", matrix, vector, 0.5),
        ("first", matrix, vector, vector[0]),
        ("arithmetic", matrix, [1.0, 2.0, 3.0], 2),
        ("applied", abs, vector),
    ]
    calls: list[tuple[Step, ...]] = [
        (Step(name, tuple(wire.encode(each, repr) for each in given)),)
        for name, *given in arguments
    ]
    cells = [PlannedCell(_PLACE, _SOURCE), PlannedCell(_PLACE, "", Origin.EXAMPLE)]
    return [
        [Load(cells, {}, Stops())],
        [Run(calls), CallBackReply(wire.encode(vector))],
    ]
