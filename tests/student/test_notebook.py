"""What a student sees in a real kernel."""

import shutil

import pytest

from autograder.settings.course import load_course
from tests.student.kernel import cells_of, run_all, shown
from tests.support import HW, RIGHT, ROOT, WRONG, copy_of, notebook, program, run

SET_UP = "import numpy as np\nfrom autograder import check"


@pytest.fixture
def folder(released_course, tmp_path):
    return shutil.copytree(released_course / "grading/release" / HW, tmp_path / HW)


@pytest.mark.slow
def test_run_all_on_an_untouched_notebook_reaches_the_end_calmly(folder):
    done = run_all((folder / f"{HW}.ipynb").read_bytes(), folder)
    assert list(filter(None, map(shown, done.cells))) == [
        "penalty: still to do\n    Your penalty still raises NotImplementedError.",
        "penalty_gradient: still to do\n"
        "    Your penalty_gradient still raises NotImplementedError.",
        "Still to do: penalty. Run this cell again when you have written it.\n",
    ]


@pytest.mark.course
@pytest.mark.parametrize("id", load_course(ROOT).lesson_ids())
def test_so_does_every_shipped_lesson(id, tmp_path):
    run(copy_of(id, tmp_path), "build", id)
    release = tmp_path / "grading/release" / id
    done = run_all((release / f"{id}.ipynb").read_bytes(), release)
    text = "".join(map(shown, done.cells))
    assert text.count(": still to do") == sum(
        each.source.startswith("check(") for each in done.cells
    )
    assert "FAILS" not in text


@pytest.mark.slow
def test_only_a_stub_is_passed_over_and_a_cell_not_yet_run_is_asked_for(folder):
    steps = {
        SET_UP: "",
        "check('penalty')": "Run the cell above, which defines it.",
        RIGHT["penalty_gradient"]: "",
        "check('penalty_gradient')": "This needs your penalty. Run the cell above",
        "def penalty(w, strength)\n    return 0": "SyntaxError",
        'check("penalty")': "Its cell was run, but stopped before defining it.",
        "class Model:\n    def __init__(self):\n        raise NotImplementedError": "",
        "model = Model()": "Still to do: Model.",
        "model.fit()": "This needs model from a cell above, which waited for Model.",
        "rate = ...": "",
        "np.ones(2) * rate": "Still to do: rate.",
        "1 / 0": "division by zero",
        "modle.fit()": "NameError",
        "def f():\n    raise NotImplementedError('for negative n')\nf()": "for negative n",
    }
    done = run_all(cells_of(*steps), folder, allow_errors=True)
    for cell, expected in zip(done.cells, steps.values(), strict=True):
        assert expected in shown(cell)
    errors = [each.ename for cell in done.cells for each in cell.outputs if "ename" in each]
    assert errors == ["SyntaxError", "ZeroDivisionError", "NameError", "NotImplementedError"]


@pytest.mark.slow
def test_validate_shows_the_cause_and_no_line_of_ours(released_course, folder):
    (folder / f"{HW}.ipynb").write_bytes(notebook(released_course, WRONG, "It shrinks."))
    output = program(folder, "nbgrader", "validate", f"{HW}.ipynb")
    assert "VALIDATION FAILED ON 1 CELL" in output
    assert "Yours lacks the 2" in output
    assert "Traceback" not in output
    assert "check.py" not in output


@pytest.mark.slow
def test_under_nbgrader_a_stub_still_fails_its_test_cell(folder, monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    cells = cells_of(SET_UP, "def f():\n    raise NotImplementedError()", "assert f() == 1")
    (error,) = run_all(cells, folder, allow_errors=True).cells[-1].outputs
    assert error.ename == "NotImplementedError"
