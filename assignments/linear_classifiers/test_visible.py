"""The checks that check("name") runs. They earn no points: hidden checks follow."""

import numpy as np
import pytest
from convexity import assert_shows_nonconvexity

from autograder.checks import assert_matches, assert_unchanged
from autograder.checks.strategies import each

visible = pytest.mark.visible
array = np.array

ROWS = array([[0.5, 2, -1], [3, 1, 0.5], [-1, 0.5, 1], [2, -1.5, 1], [1, 1, -2], [-2, 0.5, 0.5]])
WEIGHTS = array([0.8, -0.4, 0.3])
WITH_BIAS = array([0.2, 0.8, -0.4, 0.3])
SIGNS = array([1.0, 1, -1, -1, 1, 1])
CLASSES = array([1.0, 0, 0, 1, 1, 0])
LABELS = array([2, 0, 1, 2, 0, 2])

# No margin that these runs meet is near 0 or 1.
RUNS = [
    (WEIGHTS, 0.25, ROWS[:4], SIGNS[:4], 0.1, 2),
    (WEIGHTS, -0.55, ROWS[:5], SIGNS[:5], 0.07, 3),
    (-WEIGHTS, 0.6, ROWS, SIGNS, 0.15, 4),
]


@visible("classify")
@each(
    ((WEIGHTS, 0.45, ROWS[:4]), [-1.0, 1, -1, 1]),
    ((WEIGHTS, -0.6, ROWS[:5]), [-1.0, 1, -1, 1, -1]),
    ((-WEIGHTS, 0.9, ROWS), [1.0, -1, 1, -1, 1, 1]),
    ((WEIGHTS, 0.85, ROWS[:5]), [1.0, 1, 1, 1, 1]),
    ((-WEIGHTS, -0.9, ROWS), [-1.0, -1, -1, -1, -1, 1]),
)
def test_classify_values(student, case):
    """It gives known labels."""
    assert_matches(student.classify, case[1], at=case[0])


@visible("classify", edge=True)
def test_classify_on_the_boundary(student):
    """It has shape (n,), and a score of exactly 0 gets the label 0."""
    problem = array([1.0, -0.5, 0.5]), 1.0, ROWS
    assert_matches(student.classify, [0.0, 1, 1, 1, 1, -1], at=problem, exact_shape=True)


@visible("signed_margins")
@each(
    ((WEIGHTS, 0.45, ROWS[:4], SIGNS[:4]), [-0.25, 2.6, 0.25, -2.95]),
    ((WEIGHTS, -0.6, ROWS[:5], SIGNS[:5]), [-1.3, 1.55, 1.3, -1.9, -0.8]),
    ((-WEIGHTS, 0.9, ROWS, SIGNS), [1.6, -1.25, -1.6, 1.6, 1.1, 2.55]),
)
def test_signed_margins_values(student, case):
    """It gives known values."""
    assert_matches(student.signed_margins, case[1], at=case[0])


@visible("signed_margins", edge=True)
def test_signed_margins_of_one_row(student):
    """It has shape (n,), also for a single row."""
    problem = WEIGHTS, 0.45, ROWS[:1], SIGNS[:1]
    assert_matches(student.signed_margins, [-0.25], at=problem, exact_shape=True)


@visible("svm_descent")
@each(
    (RUNS[0], ([0.7, 0.2, -0.3], 0.05)),
    (RUNS[1], ([0.625, 0.475, -0.4], -0.41)),
    (RUNS[2], ([0.1, 1.375, -0.675], 0.75)),
)
def test_svm_descent_values(student, case):
    """It gives known values."""
    assert_matches(student.svm_descent, case[1], at=case[0])


@visible("svm_descent", edge=True)
def test_svm_descent_without_passes(student):
    """After 0 passes it is still at the start."""
    run = WEIGHTS, 0.25, ROWS, SIGNS, 0.1, 0
    assert_matches(student.svm_descent, (WEIGHTS, 0.25), at=run, exact_shape=True)


@visible("perceptron")
@each(
    (RUNS[0], ([0.45, 0.1, 0], 0.15, 3)),
    (RUNS[1], ([0.52, 0.265, -0.19], -0.55, 6)),
    (RUNS[2], ([0.1, 0.55, -0.6], 0.6, 8)),
)
def test_perceptron_values(student, case):
    """It gives known values."""
    assert_matches(student.perceptron, case[1], at=case[0])


@visible("perceptron", edge=True)
@each((SIGNS, ([-0.75, 1, -1], 0.5, 5)), (-SIGNS, ([0.75, -1, 1], -0.5, 5)))
def test_perceptron_from_zero(student, case):
    """A margin of exactly 0 is a mistake, so it can start from zero."""
    assert_matches(student.perceptron, case[1], at=(np.zeros(3), 0.0, ROWS, case[0], 0.5, 2))


@visible("perceptron", edge=True)
def test_perceptron_without_passes(student):
    """After 0 passes it is still at the start."""
    run = WEIGHTS, 0.25, ROWS, SIGNS, 0.1, 0
    assert_matches(student.perceptron, (WEIGHTS, 0.25, 0), at=run, exact_shape=True)


@visible("fit_logistic")
@each(
    ((WITH_BIAS, ROWS[:5], CLASSES[:5], 0.5, 2), [0.1746814, 0.5249786, -0.3138929, -0.1443407]),
    ((-WITH_BIAS, ROWS, CLASSES, 0.2, 3), [-0.1731205, -0.385185, 0.3006796, -0.4351216]),
    ((WITH_BIAS / 2, ROWS[1:], CLASSES[1:], 0.3, 4), [-0.0640729, 0.349421, -0.420813, -0.23094]),
)
def test_fit_logistic_values(student, case):
    """It gives known values."""
    assert_matches(student.fit_logistic, case[1], at=case[0])


@visible("fit_logistic", edge=True)
def test_fit_logistic_without_steps(student):
    """After 0 steps it is still at the start."""
    fit = WITH_BIAS, ROWS, CLASSES, 0.1, 0
    assert_matches(student.fit_logistic, WITH_BIAS, at=fit, exact_shape=True)


@visible("boundary_line")
@each(
    ((array([-6.0, 1, 2]), array([2.0, 0, -1, 5]), 0.9), [3.098612, 4.098612, 4.598612, 1.598612]),
    ((array([0.5, -1.5, 0.8]), array([-2.0, 0.5, 1, 3]), 0.5), [-4.375, 0.3125, 1.25, 5]),
    ((array([1.2, 0.7, -2.5]), array([-3.0, 4]), 0.2), [0.1945177, 2.154518]),
)
def test_boundary_line_values(student, case):
    """It gives known values."""
    assert_matches(student.boundary_line, case[1], at=case[0], atol=1e-5)


@visible("boundary_line", edge=True)
def test_boundary_line_of_a_float(student):
    """It takes a single float, and returns one."""
    line = array([-6.0, 1, 2]), 3.0, 0.5
    assert_matches(student.boundary_line, 1.5, at=line, atol=1e-5, exact_shape=True)


@visible("one_against_rest")
@each(
    (
        (ROWS, LABELS, 3, 0.5, 2),
        [
            [-0.1715171, 0.3041395, 0.03100871, -0.2250429],
            [-0.290295, -0.3560796, -0.1696178, 0.1402554],
            [0.01204691, -0.1653343, -0.1089628, 0.06916148],
        ],
    ),
    (
        (ROWS[1:], LABELS[1:], 3, 0.2, 3),
        [
            [-0.06504559, 0.248676, 0.1403575, -0.2198299],
            [-0.1634338, -0.2425573, -0.0263142, 0.05581915],
            [-0.05035996, -0.147154, -0.197779, 0.1076796],
        ],
    ),
)
def test_one_against_rest_values(student, case):
    """It gives known values."""
    assert_matches(student.one_against_rest, case[1], at=case[0])


@visible("one_against_rest", edge=True)
def test_one_against_rest_with_an_empty_class(student):
    """A class with no examples still gets its row."""
    table = array([[0, 5, -2, 3], [-4, -7, -6, 1], [0, -5, 2, -3]]) / 16
    problem = ROWS[:2], LABELS[:2], 3, 0.5, 1
    assert_matches(student.one_against_rest, table, at=problem, exact_shape=True)


@visible("nonconvex_pair")
@each(
    (array([-1.0, 1, 2, 3, 5, 6, 7, 9]), array([0.0, 0, 0, 0, 1, 1, 1, 1])),
    (array([-3.0, -2, -1.5, -0.5, 2]), array([1.0, 1, 1, 0, 1])),
    (array([0.5, 1, 2.5, 3, 4]), array([0.0, 0, 1, 0, 0])),
    (np.arange(-15, 15) / 2, 1.0 * (np.arange(30) == 20)),
)
def test_nonconvex_pair_is_valid(student, case):
    """The loss at the midpoint lies above the chord."""
    assert_shows_nonconvexity(student.nonconvex_pair, *case)


ARGUMENTS = {
    "classify": (WEIGHTS, 0.4, ROWS),
    "signed_margins": (WEIGHTS, 0.4, ROWS, SIGNS),
    "svm_descent": RUNS[0],
    "perceptron": RUNS[0],
    "fit_logistic": (WITH_BIAS, ROWS, CLASSES, 0.1, 2),
    "boundary_line": (WEIGHTS, ROWS[0], 0.7),
    "one_against_rest": (ROWS, LABELS, 3, 0.1, 2),
    "nonconvex_pair": (ROWS[:, 0], CLASSES),
}


@visible(list(ARGUMENTS), edge=True)
def test_arguments_are_left_alone(student, exercise):
    """It does not change its arguments."""
    assert_unchanged(getattr(student, exercise), at=ARGUMENTS[exercise])
