"""The parts of the audit that run in a worker, here in process and on one small assignment."""

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.audit.contents import prove_contents_count
from autograder.audit.equivalence import equals_solution
from autograder.audit.listed import groups_in, visible_problems
from autograder.audit.mutants import mutants_of
from autograder.engines.engine import CheckEngine
from autograder.engines.job import Job
from autograder.settings.course import load_course
from tests.audit.courses import stubs_and_checks, write_course

pytestmark = pytest.mark.slow

SOLUTION = """
import numpy as np

def flat(X, scale):
    return scale * X.reshape(-1)

def root(a):
    x = 1.0 + a * a / (1 + a * a)
    for _ in range(10):
        x = (x + (1 + a * a / (1 + a * a)) / x) / 2
    return x

def relu(x):
    return np.where(x > 0, x, 0.0)

def count_above(x, limit):
    return int((x > limit).sum())

def capped(x):
    if len(x) > 5000:
        return 2 * x
    return np.minimum(x, 500)

def letters(word):
    return set(word)

def forward(x):
    return x * x, (x,)

def backward(slope, cache):
    return 2 * slope * cache[0]

class Total:
    def __init__(self):
        self.calls = 0

    def add(self, x):
        self.calls += 1
        return x.reshape(-1).sum()
"""
NAMES = ["flat", "root", "relu", "count_above", "capped", "letters", "forward", "backward", "Total"]
CHECKS = """
import numpy as np
import pytest
from autograder.checks import assert_matches

X = np.array([0.3, -1.2, 2.6, 0.9])

@pytest.mark.MARK
def test_weakly(student, exercise):
    '''It is right on one input.'''
    match exercise:
        case "flat":
            assert_matches(student.flat, X, at=(X.reshape(2, 2), 1.0))
        case "root":
            assert_matches(student.root, 1.5**0.5, at=(1.0,))
        case "relu" | "capped":
            assert_matches(getattr(student, exercise), abs(X), at=(abs(X),))
        case "count_above":
            assert_matches(student.count_above, 2, at=(X, 0.55))
        case "letters":
            assert len(student.letters("abba")) == 2
        case "forward":
            assert np.allclose(student.forward(X)[0], X * X)
        case "backward":
            assert np.allclose(student.backward(1.0, student.forward(X)[1]), 2 * X)
        case "Total":
            assert_matches(student.Total().add, 2.6, at=(X,))
"""
PAIR = """
from autograder.checks import alternative

@alternative("forward", group="doubled")
def keeps_twice(x):
    return x * x, {"twice": 2 * x}

@alternative("backward", group="doubled")
def uses_twice(slope, cache):
    return slope * cache["twice"]
"""


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    root = write_course(
        tmp_path_factory.mktemp("course"),
        stubs_and_checks(NAMES),
        solution=SOLUTION,
        visible=CHECKS.replace("MARK", f"visible({NAMES})"),
        hidden=CHECKS.replace("MARK", f"points(1, exercise={NAMES})"),
        alternatives=PAIR,
    )
    course = load_course(root)
    return CheckEngine(Job.of(course, load_lesson(course, "hw")))


@pytest.fixture(scope="module")
def mutants():
    return {(each.function, each.new): each for each in mutants_of(SOLUTION)}


@pytest.mark.parametrize(
    ("function", "line"),
    [
        ("flat", "return scale * X.reshape(-2)"),
        ("root", "for _ in range(11):"),
        ("relu", "return np.where(x >= 0, x, 0.0)"),
        ("Total", "return x.reshape(-2).sum()"),
    ],
)
def test_a_mutant_that_equals_the_solution_is_set_aside(engine, mutants, function, line):
    assert equals_solution(engine, SOLUTION, mutants[function, line]) >= 100


DIFFERENT = {
    "where the checks' scale is not 1": ("flat", "return X.reshape(-1)"),
    "where the checks' x is negative": ("relu", "return np.where(x > 0, x, 1.0)"),
    "only on a tie": ("count_above", "return int((x >= limit).sum())"),
    "only past a threshold": ("capped", "return np.minimum(x, 501)"),
    "in a branch that no input reaches": ("capped", "return 3 * x"),
    "on a boundary that no input reaches": ("capped", "if len(x) >= 5000:"),
    "in state that no check reads": ("Total", "self.calls += 2"),
}


@pytest.mark.parametrize("where", DIFFERENT)
def test_a_mutant_that_differs_is_left_to_the_author(engine, mutants, where):
    assert equals_solution(engine, SOLUTION, mutants[DIFFERENT[where]]) == 0


def test_a_check_of_the_form_alone_is_found_and_can_be_excused(engine):
    (problem,) = prove_contents_count(engine, []).problems
    assert "lesson.md:27: An answer to letters with the right type and shape" in problem
    assert 'line = "other contents"' in problem
    assert not prove_contents_count(engine, [("letters", "other contents")]).problems


def test_alternatives_of_one_group_are_tried_together(engine):
    (group,) = groups_in(engine.reference)
    assert [answer.exercise for answer in group] == ["forward", "backward"]
    assert visible_problems(engine) == []
