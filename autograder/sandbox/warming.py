"""What the warm parent loads once for all students, and which kind of child it forks."""

import importlib
import os
import sys
import warnings
from contextlib import suppress

import numpy as np
import psutil

from autograder.execution import reads
from autograder.execution.kernel.kernel import Kernel
from autograder.execution.notebook import Notebook
from autograder.sandbox.cell_child import CellChild
from autograder.sandbox.child import Child
from autograder.sandbox.pipes import Pipes
from autograder.sandbox.setup import Setup

# These start threads at their first computation, and hang in a process forked after that.
FORK_UNSAFE_LIBRARIES = ("jax", "tensorflow")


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


def make_child(pipes: Pipes, trace: int, notebook: Notebook) -> Child:
    """Make the object that serves the grader. This runs after the fork, before confinement."""
    if isinstance(notebook, Kernel):
        return CellChild(pipes, trace, notebook)
    return Child(pipes, trace, notebook)
