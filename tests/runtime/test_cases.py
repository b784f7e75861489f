"""Whole notebooks that work in Jupyter, made from the real release. The answers are simulated."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from autograder.submission.model import parse, read_file
from autograder.workers.pool import Pool
from tests.sandbox.classroom import copy_course, function, job_for, notebook

pytestmark = pytest.mark.slow
CASES = Path(__file__).parent / "cases"


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with closing(Pool(job_for(copy_course(tmp_path_factory.mktemp("course"))), 1)) as pool:
        yield pool


@pytest.mark.parametrize(
    ("name", "notes"),
    [("answer_above_the_stub", 0), ("await_in_a_branch", 0), ("answer_in_markdown_cell", 1)],
)
def test_it_earns_everything(pool, name, notes):
    result = pool.grade(read_file(CASES / f"{name}.ipynb", "ada"))
    assert (result.score, result.filename, result.for_staff) == (28, f"{name}.ipynb", ())
    assert ["was saved as a markdown cell" in note for note in result.notes] == [True] * notes


def test_an_answer_may_use_a_variable_of_the_lessons_plots(pool):
    content = notebook(gd_step=function("gd_step", "return w - one[0, 0] * lr * grad"))
    assert any("one = np.ones" in cell["source"] for cell in json.loads(content)["cells"])
    result = pool.grade(parse(content, "a.ipynb", "ada"))
    assert (result.score, result.notes) == (28, ())
