"""A test cell that is put back runs after its answer. Where that is unsure, it costs no points."""

import random

import pytest

from autograder.engines.cells.restore import restore
from autograder.source.notebooks import Cell
from tests.engines.cells.courses import grade_with_ours, job_of, make_course, write_notebook
from tests.engines.cells.stripped import (
    EXTRA,
    ONE,
    RIGHT,
    SOURCE,
    TEST_F,
    TEST_G,
    TWO,
    F,
    G,
    H,
    as_cells,
)

BAD_F = "def f(x):\n    return x"
OTHERS = {
    "wrong": [BAD_F, G, H],
    "wrong_with_tests": [EXTRA, ONE, BAD_F, TEST_F, TWO, G, TEST_G, H],
    "helper_below": ["def f(x):\n    return twice(x)", G, "twice = lambda x: 2 * x", H],
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return make_course(tmp_path_factory.mktemp("stripped"), {"p": SOURCE})


@pytest.fixture(scope="module")
def results(root):
    for student, cells in (RIGHT | OTHERS).items():
        write_notebook(root / "submitted" / student / "ps/p.ipynb", as_cells(cells))
    return grade_with_ours(root)[0]


def scores(result):
    return [each.score for each in result.cells if each.grade_id.startswith("test")]


@pytest.mark.parametrize("student", RIGHT)
def test_right_work_earns_everything(results, student):
    assert (scores(results[student]), results[student].for_staff) == ([1, 1, 1], ())


@pytest.mark.parametrize("student", ["wrong", "wrong_with_tests"])
def test_wrong_work_fails_a_test_whose_place_is_sure(results, student):
    assert (scores(results[student]), results[student].for_staff) == ([0, 1, 1], ())


def test_a_test_that_fails_at_a_guessed_place_waits_for_a_person(results):
    assert scores(results["helper_below"]) == [None, 1, 1]
    assert "test_f was put back at a guess" in results["helper_below"].for_staff[0]


def test_no_order_of_cells_puts_a_test_above_its_answer(tmp_path):
    (source,) = job_of(make_course(tmp_path, {"p": SOURCE[:6]})).assignment.notebooks
    chance = random.Random(0)
    for _ in range(300):
        texts = [F, G, *chance.sample([EXTRA, "", "", "print(1)", "## One", "## Two"], 4)]
        chance.shuffle(texts)
        saved = [Cell("markdown" if "##" in text else "code", text, 1) for text in texts]
        order = [cell.source for cell in restore(source, saved)]
        assert order.index(F) < order.index(TEST_F), texts
        assert order.index(G) < order.index(TEST_G), texts
