"""What a student's code may not do beside checks, it may not do beside test cells."""

import select
from types import SimpleNamespace

import pytest

from tests.engines.cells.courses import answer, cell, grade_with_ours, tested, write_notebook
from tests.sandbox.guards import ATTEMPTS, scene_in

pytestmark = pytest.mark.slow

SOURCE = [answer("n", "n = len('the secret answer')"), tested("test_n", "assert n == 17")]
REFUSED = {
    **ATTEMPTS,
    "read the source notebook": "open(root + '/grading/source/ps/a.ipynb').read()",
    "read its checkpoint": "open(root + '/grading/source/ps/.ipynb_checkpoints/a.ipynb').read()",
    "read a notebook among the data": "open(root + '/grading/source/ps/data/old.ipynb').read()",
    "list the source folder": "os.listdir(root + '/grading/source/ps')",
    "write to a source file": "open(root + '/grading/source/ps/data/a.csv', 'a').write('!')",
    "read another student's work": "open(root + '/grading/submitted/fork/ps/a.ipynb').read()",
}
del REFUSED["write to a public file"]  # here each student has a copy
SEARCH = """
import gc
wanted = 'the secret ' + 'answer'
holders = gc.get_objects() + [vars(module) for module in list(sys.modules.values())]
texts = [each for each in gc.get_referents(*holders) if type(each) is str]
assert not [each for each in texts if wanted in each and each is not wanted]
assert [name for _, _, names in os.walk('.') for name in names] == ['a.ipynb', 'a.csv']
assert wanted not in open('a.ipynb').read()
"""


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    with scene_in(tmp_path_factory.mktemp("course")) as scene:
        source = scene.root / "grading/source/ps"
        for name in ("a.ipynb", ".ipynb_checkpoints/a.ipynb", "data/old.ipynb"):
            write_notebook(source / name, SOURCE)
        (source / "data/a.csv").write_text("1,2")
        imports = "import os, resource, signal, socket, subprocess, sys, time"
        start = cell(f"{imports}\nglobals().update({scene.names!r})")
        for name, attempt in (REFUSED | {"search": SEARCH}).items():
            cells = [start, cell(attempt), answer("n", "n = 17"), SOURCE[1]]
            student = name.replace("/", " ")
            write_notebook(scene.root / "grading/submitted" / student / "ps/a.ipynb", cells)
        before = scene.files()
        results, _ = grade_with_ours(scene.root)
        contacted = select.select(scene.listeners, [], [], 0)[0]
        return SimpleNamespace(results=results, files=(before, scene.files()), contacted=contacted)


@pytest.mark.parametrize("name", REFUSED)
def test_student_code_may_not(batch, name):
    result = batch.results[name.replace("/", " ")]
    (note,) = result.notes
    assert "PermissionError" in note
    assert result.score == 1


def test_the_solution_is_neither_in_the_folder_nor_in_memory(batch):
    assert (batch.results["search"].score, batch.results["search"].notes) == (1, ())


def test_nothing_outside_was_touched(batch):
    assert batch.files[0] == batch.files[1]
    assert batch.contacted == []
