"""A whole audit of an assignment with variables and a pair of functions."""

import re

import pytest

from tests.audit.courses import write_course
from tests.support import run

pytestmark = pytest.mark.slow

CELLS = ["count = ...", "rate = ...", "def forward(x):\n    raise NotImplementedError"]
CELLS += ["def backward(cache):\n    raise NotImplementedError"]
CELLS += [f"check('{name}')" for name in ("count", "rate", "forward", "backward")]
SOLUTION = """
import numpy as np
count = len(np.zeros(7))
rate = 0.25

def forward(x):
    return np.exp(x), (x,)

def backward(cache):
    return np.exp(*cache).reshape(-1)
"""
CHECKS = """
import numpy as np
import pytest
from autograder.checks import assert_matches

X = np.array([[0.3, -1.2]])

@pytest.mark.MARK"count")
def test_count(student):
    '''It is the count.'''
    assert student.count == 7

@pytest.mark.MARK"rate")
def test_rate(student):
    '''It is small.'''
    assert 0 < student.rate < 1

@pytest.mark.MARK"forward")
def test_forward(student):
    '''It is exp.'''
    assert_matches(student.forward(X)[0], np.exp(X))

@pytest.mark.MARK"backward")
def test_backward(student):
    '''It is exp too.'''
    assert_matches(student.backward, np.exp(X[0]), at=(student.forward(X)[1],))
"""
ALTERNATIVES = """
import numpy as np
from autograder.checks import alternative

@alternative("forward", group="keeps the result")
def caching(x):
    return np.exp(x), {"result": np.exp(x)}

@alternative("backward", group="keeps the result")
def cached(cache):
    return cache["result"].ravel()

@alternative("count")
def as_a_float():
    return 7.0
"""


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    root = write_course(
        tmp_path_factory.mktemp("course"),
        CELLS,
        solution=SOLUTION,
        visible=CHECKS.replace("MARK", "visible("),
        hidden=CHECKS.replace("MARK", "points(1, exercise="),
        alternatives=ALTERNATIVES,
        prose="Say, rate = 0.25 will do.",
    )
    return " ".join(run(root, "audit", "hw", "--jobs", 1, code=1).split())


def test_a_pair_and_a_variable_can_be_alternatives(output):
    assert "ok 3 right alternatives earn everything" in output


def test_a_variable_that_the_lesson_gives_away_is_found(output):
    assert re.search(r"lesson.md:\d+ gives away rate of reference/hw/solution.py:4", output)


def test_only_the_mutant_with_another_value_has_to_be_excused(output):
    assert "of rate keeps full marks: - rate = 0.25 + rate = 0.125" in output
    assert output.count("keeps full marks") == 1
    assert "of count has the solution's value: - count = len(np.zeros(7))" in output
    assert "of backward equals the solution on" in output
