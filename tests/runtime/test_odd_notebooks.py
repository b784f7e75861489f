"""The same odd notebooks in a real kernel, and in our runner under confinement."""

from contextlib import closing
from dataclasses import replace

import nbformat
import pytest
from nbclient import NotebookClient

from autograder.engines.engine import engine_for
from autograder.runtime.outcomes import Step
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.supervisor import Sandbox
from autograder.settings.course import Limits
from autograder.source.cells import PlannedCell
from autograder.values import wire
from tests.runtime.odd_notebooks import ODD
from tests.sandbox.classroom import copy_course, job_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def in_kernel(tmp_path_factory):
    """What each notebook prints at last, or the errors that it raises. They share one kernel."""
    folder = tmp_path_factory.mktemp("kernel")
    cells = {
        name: [nbformat.v4.new_code_cell(s) for s in ["%reset -f", *sources, "print(answer())"]]
        for name, sources in ODD.items()
    }
    notebook = nbformat.v4.new_notebook(cells=[cell for each in cells.values() for cell in each])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder))
        # A busy kernel sends one printed line in pieces.
        NotebookClient(notebook, allow_errors=True, coalesce_streams=True).execute(cwd=folder)
    done = iter(notebook.cells)
    seen = {}
    for name, each in cells.items():
        outputs = [output for _ in each for output in next(done).outputs]
        errors = [output.evalue for output in outputs if output.output_type == "error"]
        seen[name] = errors or outputs[-1].text
    return seen


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    job = job_for(copy_course(tmp_path_factory.mktemp("course")))
    return Launcher(engine_for(replace(job, limits=Limits(cpu_seconds=30, memory_mb=2048))).setup())


@pytest.mark.parametrize("name", ODD)
def test_what_works_in_a_kernel_works_in_the_runner(name, in_kernel, launcher):
    cells = [PlannedCell(f"cell {n}", source) for n, source in enumerate(ODD[name], 1)]
    with closing(Sandbox(launcher, cells, {})) as sandbox:
        (outcome,) = sandbox.run([(Step("answer", ()),)], {}, {})
    assert in_kernel[name] == "42\n"
    assert (sandbox.problems, outcome.fault) == ([], None)
    assert wire.decode(outcome.value) == 42
