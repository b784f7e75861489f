"""A formula's replies are reused between students only where that changes nothing."""

import numpy as np
import pytest

from autograder.checks import formula
from autograder.values import wire
from autograder.values.memo import MAX_BYTES, MAX_RESULTS, Memo
from tests.grading.workshop import graded, pool_for, write_course

SOLUTION = """
import numpy as np

def spread(f):
    return np.ptp([f(0.0) for _ in range(20)])

def twice(f, x):
    return f(f(x))

def applied(f):
    return f(lambda x: x + 1)
"""
HIDDEN = """
@points(1, exercise="spread")
def test_noise(student):
    assert student.spread(formula("lambda x: x + np.random.normal()")) > 0
    assert student.spread(formula("lambda x: rng.normal(x)", rng=np.random.default_rng(0))) > 0

@points(1, exercise="twice")
def test_twice(student):
    assert student.twice(formula("lambda x: a * x", a=3), 2.0) == 18
    assert student.twice(formula("lambda x: a * x", a=5), 2.0) == 50

@points(1, exercise="applied")
def test_applied(student):
    assert student.applied(formula("lambda g: g(2.0)")) == 3
"""


def test_each_student_gets_what_the_formula_itself_would_give(tmp_path):
    wrong = SOLUTION.replace("f(f(x))", "f(f(x + 1))").replace("x: x + 1", "x: x + 2")
    with pool_for(write_course(tmp_path, SOLUTION, HIDDEN)) as pool:
        results = [graded(pool, code) for code in (SOLUTION, wrong, SOLUTION)]
    scores = [[each.score for each in result.exercises.values()] for result in results]
    assert scores == [[1, 1, 1], [1, 0, 0], [1, 1, 1]]


@pytest.mark.parametrize(
    ("constant", "is_pure"),
    [
        (2.0, True),
        (np.eye(2), True),
        (formula("lambda x: x"), True),
        (formula("lambda x: np.random.rand()"), False),
        ([], False),
        (iter([1]), False),
        (print, False),
    ],
)
def test_only_a_formula_of_fixed_numbers_has_a_memo(constant, is_pure):
    assert (formula("lambda x: c", c=constant).memo is not None) == is_pure


def test_a_memo_is_bounded_and_holds_no_callable():
    memo, result = Memo(), wire.encode(1.0)
    memo.keep(wire.encode([abs], repr), result)
    memo.keep(wire.encode([np.zeros(MAX_BYTES)]), result)
    assert not memo
    for number in range(MAX_RESULTS + 1):
        memo.keep(wire.encode([number]), result)
    assert len(memo) == MAX_RESULTS
