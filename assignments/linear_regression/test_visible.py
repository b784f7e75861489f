"""The checks that check("name") runs. They earn no points: hidden checks follow."""

import numpy as np
import pytest

from autograder.checks import assert_matches, assert_unchanged
from autograder.checks.strategies import each

visible = pytest.mark.visible
array = np.array

X = array([1.0, -2, 4, 0.5, 3, 2.5])
Y = array([2.0, -1, 3.5, 3, 6, 1.5])

# (a, b, x, y), named for the number of points.
ONE = 0.5, 2.0, X[2:3], Y[2:3]
THREE = 0.5, 2.0, X[:3], Y[:3]
FOUR = -1.5, 0.75, X[:4], Y[:4]
FIVE = 3.0, -0.5, X[:5], Y[:5]
SIX = 2.0, 1.25, X, Y


@visible("predict")
@each(
    (THREE[:3], [2.5, -3.5, 8.5]),
    (FOUR[:3], [-0.75, -3, 1.5, -1.125]),
    (FIVE[:3], [2.5, 4, 1, 2.75, 1.5]),
)
def test_predict_values(student, case):
    """It gives known values."""
    assert_matches(student.predict, case[1], at=case[0])


@visible("predict", edge=True)
def test_predict_of_integers(student):
    """It takes an array of integers."""
    assert_matches(student.predict, [0.5, 1.75, -3.25], at=(0.5, 1.25, array([0, 1, -3])))


@visible("predict", edge=True)
def test_predict_of_one_entry(student):
    """It has shape (n,), also when n is 1."""
    assert_matches(student.predict, [8.5], at=ONE[:3], exact_shape=True)


@visible("mse_loss")
@each((THREE, 10.5), (FOUR, 8.1445312), (FIVE, 10.3625), (SIX, 4.5677083))
def test_mse_loss_values(student, case):
    """It gives known values."""
    assert_matches(student.mse_loss, case[1], at=case[0])


@visible("mse_loss", edge=True)
def test_mse_loss_of_one_point(student):
    """It is a single number, also when n is 1."""
    assert_matches(student.mse_loss, 25.0, at=ONE, exact_shape=True)


@visible("mse_gradient")
@each(
    (THREE, (2.0, 17.0)),
    (FOUR, (-5.4375, -4.40625)),
    (FIVE, (-0.7, -13.25)),
    (SIX, (2.75, 7.4583333)),
)
def test_mse_gradient_values(student, case):
    """It gives known values."""
    assert_matches(student.mse_gradient, case[1], at=case[0])


@visible("mse_gradient", edge=True)
def test_mse_gradient_of_one_point(student):
    """It gives two single numbers, also when n is 1."""
    assert_matches(student.mse_gradient, (10.0, 40.0), at=ONE, exact_shape=True)


@visible("update_line")
@each(
    ((*THREE, 0.05), (0.4, 1.15)),
    ((*FOUR, 0.02), (-1.39125, 0.838125)),
    ((*FIVE, 0.1), (3.07, 0.825)),
    ((*SIX, 0.04), (1.89, 0.9516667)),
)
def test_update_line_values(student, case):
    """It gives known values."""
    assert_matches(student.update_line, case[1], at=case[0])


@visible("update_line", edge=True)
def test_update_line_overshoots(student):
    """It takes the step even if the loss rises, and gives two single numbers."""
    assert_matches(student.update_line, (-1.5, -15.0), at=(*THREE, 1.0), exact_shape=True)


@visible("best_line")
@each(
    (FOUR[2:], (1.2525773, 0.7113402)),
    (FIVE[2:], (1.5103211, 0.9151376)),
    (SIX[2:], (1.2771739, 0.8152174)),
)
def test_best_line_values(student, case):
    """It gives known values."""
    assert_matches(student.best_line, case[1], at=case[0])


@visible("best_line", edge=True)
@each(
    ((array([1.0, 3]), array([2.0, 8])), (-1.0, 3.0)),
    ((array([1.0, 1, 3, 3]), array([1.0, 4, 0, 3])), (3.0, -0.5)),
)
def test_best_line_of_two_values(student, case):
    """Two different values in x are enough, and they may repeat."""
    assert_matches(student.best_line, case[1], at=case[0], exact_shape=True)


@visible("descent_path")
@each(
    ((*THREE, array([0.05, 0.02])), [[0.5, 2], [0.4, 1.15], [0.398, 1.052]]),
    (
        (*FOUR, array([0.02, 0.1, 0.05])),
        [[-1.5, 0.75], [-1.39125, 0.838125], [-0.8846719, 1.1660859], [-0.7107372, 1.1115116]],
    ),
    ((*FIVE, array([0.1, 0.05])), [[3, -0.5], [3.07, 0.825], [2.92575, 0.676775]]),
)
def test_descent_path_values(student, case):
    """It gives known values."""
    assert_matches(student.descent_path, case[1], at=case[0])


@visible("descent_path", edge=True)
def test_descent_path_without_steps(student):
    """With no rates, the start is its only row."""
    assert_matches(student.descent_path, [[0.5, 2]], at=(*THREE, array([])), exact_shape=True)


@visible("descent_path", edge=True)
@each(
    ((*THREE, np.full(3, 0.5)), [[0.5, 2], [-0.5, -6.5], [8, 45.5], [-44, -275]]),
    ((1.0, 2.0, X, 1 + 2 * X, np.full(3, 0.01)), [[1.0, 2]] * 4),
)
def test_descent_path_takes_every_step(student, case):
    """It takes every step, even if the loss rises or has stopped falling."""
    assert_matches(student.descent_path, case[1], at=case[0])


@visible("decaying_rates")
@each(
    ((0.6, 0.5, 3), [0.6, 0.4, 0.3]),
    ((0.21, 2.0, 4), [0.21, 0.07, 0.042, 0.03]),
    ((0.42, 0.25, 5), [0.42, 0.336, 0.28, 0.24, 0.21]),
)
def test_decaying_rates_values(student, case):
    """It gives known values."""
    assert_matches(student.decaying_rates, case[1], at=case[0])


@visible("decaying_rates", edge=True)
@each(((0.1, 0.0, 3), [0.1, 0.1, 0.1]), ((0.1, 0.5, 1), [0.1]), ((0.1, 0.5, 0), []))
def test_decaying_rates_at_the_limits(student, case):
    """It works with a decay of 0, for 1 step and for none."""
    assert_matches(student.decaying_rates, case[1], at=case[0], exact_shape=True)


ARGUMENTS = {
    "predict": SIX[:3],
    "mse_loss": SIX,
    "mse_gradient": SIX,
    "update_line": (*SIX, 0.01),
    "best_line": SIX[2:],
    "descent_path": (*SIX, array([0.02, 0.01])),
}


@visible(list(ARGUMENTS), edge=True)
def test_arguments_are_left_alone(student, exercise):
    """It does not change its arguments."""
    assert_unchanged(getattr(student, exercise), at=ARGUMENTS[exercise])
