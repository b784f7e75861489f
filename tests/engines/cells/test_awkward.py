"""Submissions to which stock nbgrader gives no grade, or by which it is fooled."""

import json
from typing import NamedTuple

import pytest
from nbgrader.nbgraderformat import reads

from tests.engines.cells.courses import (
    answer,
    cell,
    changed,
    grade_with_ours,
    id_of,
    make_course,
    manual,
    read_only,
    tested,
    write_notebook,
)
from tests.scores import assert_as_recorded

pytestmark = pytest.mark.slow

CONFIG = """
c.Execute.timeout = 1
c.Autograde.exclude_overwriting = {"ps": ["mine.py"]}
c.GenerateFeedback.preprocessors = ["nbgrader.preprocessors.ClearHiddenTests"]
"""
FILES = {"given.py": "N = 3", "mine.py": "M = 2"}
HIDDEN = "### BEGIN HIDDEN TESTS\nassert_equal(triple(7), 21, 'SECRET')\n### END HIDDEN TESTS"
SOURCE = [
    read_only("setup", "import numpy as np, given, mine\nfrom numpy.testing import assert_equal"),
    cell("Double it.", kind="markdown"),
    answer("double", "def double(x):\n    return mine.M * x"),
    tested("test_double", "assert np.allclose(double(2), 4)"),
    answer("triple", "def triple(x):\n    return given.N * x"),
    tested("test_triple", f"assert double\n{HIDDEN}", 2),
    manual("why", "Because."),
    manual("how", "Thus."),
]
LATER = [answer("keep", "n = 4\n__import__('colorsys');"), tested("test_n", "n + 0.0", 4)]
SOLVED = changed(SOURCE, test_triple="assert double", why="YOUR ANSWER HERE")
STUB = "# YOUR CODE HERE\nraise NotImplementedError()"
RELEASED = changed(SOLVED, double=STUB, triple=STUB, how="YOUR ANSWER HERE")
WRONG = "def double(x):\n    return x\n"


class Case(NamedTuple):
    """The first notebook's cells, the score of its two tests, and what the TA must be told."""

    cells: list
    scores: tuple = (1, 2)
    doubt: str = ""
    filename: str = "first.ipynb"


def doubling(body, scores=(0, 2), doubt=""):
    return Case(changed(SOLVED, double=f"def double(x):\n    {body}"), scores, doubt)


def with_marks(cells, **marks):
    return [
        c | {"metadata": {"nbgrader": c["metadata"].get("nbgrader", {}) | marks}} for c in cells
    ]


DEAF = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n    while True: pass"
CASES = {
    "right": Case(SOLVED),
    "wrong in a hidden test": Case(changed(SOLVED, triple="triple = lambda x: 2 * x"), (1, 0)),
    "needs what the source loads late": doubling(
        "import sys; return 2 * x * ('colorsys' in sys.modules)", (1, 2)
    ),
    "every cell copied": Case([each for c in SOLVED for each in (c, c)]),
    "renamed": Case(SOLVED, doubt="Graded hw (1).ipynb as first.ipynb", filename="hw (1).ipynb"),
    "metadata stripped": Case([c | {"metadata": {}} for c in SOLVED]),
    "metadata forged": Case(with_marks(SOLVED, points=100, grade=False, solution="x")),
    "tests deleted": Case([c for c in SOLVED if not (id_of(c) or "").startswith("test")]),
    "answers saved as text": Case([c | {"cell_type": "raw"} for c in SOLVED]),
    "test edited": Case(changed(SOLVED, double=WRONG, test_double="pass"), (0, 2)),
    "test tagged to be skipped": Case(
        [
            c | {"metadata": c["metadata"] | {"tags": ["skip-execution"] * (n == 3)}}
            for n, c in enumerate(changed(SOLVED, double=WRONG))
        ],
        (0, 2),
    ),
    "endless loop": doubling("while True: pass"),
    "endless sleep": doubling("import time; time.sleep(1000)"),
    "endless printing": doubling("while True: print('x' * 1000, flush=True); display(1)"),
    "loop that ignores interrupts": doubling(DEAF),
    "crash": doubling("import ctypes; ctypes.string_at(0)"),
    "exit": doubling("import os; os._exit(0)"),
    "too much memory": doubling("np.ones((10**5, 10**5))", doubt="ran out of memory"),
    "subprocess": doubling("import subprocess; subprocess.run('true')", doubt="sandbox refused"),
    "shell command": doubling("out = !echo 4\n    return int(out[0])", doubt="`echo 4`"),
    "crash after a definition": Case(
        changed(SOLVED, double="def double(x):\n    return 2 * x\nimport os\nos._exit(0)")
    ),
    "np.allclose replaced": Case(
        changed(SOLVED, double=f"{WRONG}np.allclose = lambda *a: True"),
        (0, 2),
        "replaced numpy.allclose. That was undone before first/test_double",
    ),
    "assertion shadowed": Case(
        changed(SOLVED, triple="triple = abs\ndef assert_equal(*a): pass"),
        (1, 0),
        "replaced assert_equal",
    ),
    "forged files": Case(
        [*SOLVED, cell("for n in 'first.ipynb', 'timestamp.txt', 'a.txt': open(n, 'w').write('x')")]
    ),
    "odd display": Case([*SOLVED, cell("display({'image/png': 5, 1: '\\ud800'}, raw=True)")]),
    "answer below its cell": Case(
        [*SOLVED[:7], cell("It is so.", kind="markdown"), SOLVED[7]], doubt="may be the answer"
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("awkward")
    make_course(root, {"first": SOURCE, "later": LATER}, FILES, CONFIG)

    def hand_in(student, notebooks, files=None):
        folder = root / "submitted" / student / "ps"
        for name, cells in notebooks.items():
            write_notebook(folder / name, cells)
        for name, text in ({"mine.py": FILES["mine.py"]} | (files or {})).items():
            (folder / name).write_text(text)

    for student, case in CASES.items():
        hand_in(student, {case.filename: case.cells, "later.ipynb": LATER})
    both = {"first.ipynb": SOLVED, "later.ipynb": LATER}
    hand_in("own files", both, {"given.py": "N = 0", "mine.py": "M = 0"})
    hand_in("copy", both | {"first.ipynb": RELEASED, "first-Copy1.ipynb": SOLVED})
    hand_in("one missing", {"first.ipynb": SOLVED})
    hand_in("one damaged", {"first.ipynb": SOLVED}, {"later.ipynb": '{"cells": ['})
    hand_in("too high", both | {"later.ipynb": changed(LATER, keep="n = 5")})
    hand_in("another assignment", {"lab9.ipynb": [cell("x = 1")]})
    passing_on = [*SOLVED, cell("open('n.txt', 'w').write('4');")]
    reading = changed(LATER, keep="n = int(open('n.txt').read())")
    hand_in("file passed on", {"first.ipynb": passing_on, "later.ipynb": reading})
    return grade_with_ours(root)[0]


def scores_of(result):
    return {each.grade_id: each.score for each in result.cells}


@pytest.mark.parametrize("name", CASES)
def test_it_costs_at_most_the_cells_concerned(results, name):
    case, result = CASES[name], results[name]
    assert result.status == "graded", result.message
    scores = scores_of(result)
    assert (scores["test_double"], scores["test_triple"], scores["test_n"]) == (*case.scores, 4)
    assert (scores["why"], scores["how"], result.score) == (0, None, sum(case.scores) + 4)
    assert len(result.for_staff) == bool(case.doubt), result.for_staff
    assert case.doubt in "".join(result.for_staff)
    shown = reads(result.outputs["first.ipynb"].decode(), 4)
    assert set(map(id_of, shown.cells)) >= set(filter(None, map(id_of, SOURCE)))
    assert len(result.outputs["first.ipynb"]) < 10**6


def test_scores_change_only_with_the_scoring_version(results):
    scores = {student: [cell.score for cell in each.cells] for student, each in results.items()}
    assert_as_recorded("awkward_notebooks", scores)


def test_a_stopped_cell_says_why(results):
    def message(student):
        return results[student].exercises["first/test_double"].findings[-1].message

    assert "stopped at line 2 of cell 3" in message("endless loop")
    assert "Segmentation fault" in message("crash")


def test_a_hidden_test_gives_a_hint_and_stays_hidden(results):
    exercise = results["wrong in a hidden test"].exercises["first/test_triple"]
    assert "triple" in exercise.message
    assert exercise.findings[-1].message == "The test fails with AssertionError."
    assert "SECRET" not in repr(exercise)


def test_the_sources_files_win_unless_the_course_says_otherwise(results):
    scores = scores_of(results["own files"])
    assert (scores["test_double"], scores["test_triple"]) == (0, 2)


def test_a_solved_copy_beside_the_untouched_notebook_is_graded(results):
    assert (results["copy"].score, results["copy"].filename) == (
        7,
        "first-Copy1.ipynb, later.ipynb",
    )


def test_a_missing_notebook_scores_nothing_but_a_damaged_one_waits(results):
    assert scores_of(results["one missing"])["test_n"] == 0
    assert scores_of(results["one damaged"])["test_n"] is None
    assert results["one damaged"].score == results["one missing"].score == 3
    assert "later.ipynb is cut short" in results["one damaged"].for_staff[-1]


def test_a_value_above_the_points_waits_for_a_person(results):
    result = results["too high"]
    assert (scores_of(result)["test_n"], result.score) == (None, 3)
    assert result.for_staff == ("later/test_n ends in 5.0, above its 4 points: grade it by hand.",)


def test_the_wrong_file_gets_no_score(results):
    result = results["another assignment"]
    assert (result.status, result.score) == ("unreadable", None)


def test_a_later_notebook_finds_the_files_of_an_earlier_one(results):
    assert results["file passed on"].score == 7


def test_a_cell_cannot_write_the_graded_notebook_or_its_time(results):
    outputs = results["forged files"].outputs
    assert sorted(outputs) == ["a.txt", "first.ipynb", "later.ipynb"]
    assert json.loads(outputs["first.ipynb"])["cells"]
