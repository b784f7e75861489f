"""Planted copies in simulated classes."""

import ast
import random

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.settings.course import load_course
from autograder.source.shapes import Shapes
from autograder.workflow.simulated import AnswerBank
from benchmarks import copying
from benchmarks.similar import COPIED, COPIES, count_found
from tests.support import ROOT, copy_of, run

LESSON = "gradient_descent"


@pytest.fixture(scope="module")
def lesson():
    return load_lesson(load_course(ROOT), LESSON)


def shapes(source):
    found = (Shapes([node], {"len", "range"}, {"np": "numpy"}) for node in ast.parse(source).body)
    return {key for each in found for key in each.found}


def test_no_disguise_takes_a_shape_away(lesson):
    rng, bank = random.Random(0), AnswerBank.of(lesson)
    for _ in range(10):
        work = copying.honest(rng, bank)
        copy = copying.copy_of(work, "all five", rng)
        for name, source in work.code.items():
            assert shapes(source) <= shapes(copy.code[name]), copy.code[name]


def test_shapes_tell_which_variable_is_which():
    assert shapes("def f(a, b): return a - b") != shapes("def f(a, b): return b - a")


def test_a_named_result_and_a_turned_comparison_change_no_shape():
    plain = shapes("def f(a, b): return a + 1 < b")
    assert shapes("def f(a, b): result = b > a + 1; return result") == plain
    assert shapes("def f(a, b): return a + 1 > b") != plain


@pytest.mark.slow
def test_copies_are_found_and_honest_students_are_not(lesson, tmp_path):
    run(copy_of(LESSON, tmp_path), "build", LESSON)
    notebook = (tmp_path / f"grading/release/{LESSON}/{LESSON}.ipynb").read_bytes()
    found, false = count_found(lesson, notebook, range(5), COPIED["everything"])
    assert found.total() >= 0.95 * 5 * COPIES
    assert found.total() >= 0.9 * (found.total() + false)
    _, false = count_found(lesson, notebook, range(5), copied=0, copies=0)
    assert false == 0
