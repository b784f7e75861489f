"""The shipped assignments. `make test` takes the first one's demo, and `make course` the rest."""

import re
import tempfile

import nbformat
import pytest
from nbclient import NotebookClient

from autograder.settings.course import load_course
from tests.support import ROOT, exported, rows_of, run

FIRST, *REST = load_course(ROOT).lesson_ids()
IDS = [FIRST, *(pytest.param(id, marks=pytest.mark.course) for id in REST)]
ENDINGS = {
    "linear_classifiers": "w = [-0.02, 1.01], b = 0.02",
    "neural_networks": "XOR solved: True",
}


@pytest.mark.course
@pytest.mark.parametrize("id", [FIRST, *REST])
def test_the_solutions_run_from_top_to_bottom(id, tmp_path):
    run(ROOT, "solutions", id, "--output", tmp_path)
    notebook = nbformat.read(tmp_path / f"{id}_solutions.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [each for cell in notebook.cells for each in cell.get("outputs", [])]
    text = "".join(each.get("text") or each.data["text/plain"] for each in outputs)
    assert (
        text.count(": passes") + text.count(": is one of the options")
        == sum(cell.source.startswith("check(") for cell in notebook.cells)
        >= 7
    )
    assert sum("image/png" in each.get("data", {}) for each in outputs) >= 3
    assert ENDINGS.get(id, "") in text
    assert not [each for each in outputs if each.get("name") == "stderr"]


@pytest.mark.parametrize("id", IDS)
def test_the_demo_grades_everyone(id, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    output = run(ROOT, "demo", id)
    grades = next(tmp_path.glob("*/grades.csv"))
    assert 15 <= sum(bool(row["score"]) for row in rows_of(grades).values()) < 40
    assert f"autograder serve --course {grades.parent}" in output
    so_far = exported(grades.parent, "--pending-as-zero")
    scores = [float(row["score"]) for row in so_far.values()]
    assert len(scores) == 40
    assert min(scores) == 0 < len(set(scores)) - 5
    assert not re.search("no known cause|human look", output)
