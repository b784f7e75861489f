"""The checks that check("name") runs. They earn no points: hidden checks follow."""

import numpy as np
import pytest
from hypothesis import given, settings

from autograder.checks import (
    assert_gradient,
    assert_matches,
    assert_subgradient,
    assert_unchanged,
    formula,
)
from autograder.checks.strategies import each, logistic_problems, margin_problems

visible = pytest.mark.visible
few = settings(max_examples=5)
array = np.array

ROWS = array([[0.5, 2, -1], [3, 1, 0.5], [-1, 0.5, 1], [2, -1.5, 1], [1, 1, -2], [-2, 0.5, 0.5]])
WEIGHTS = array([0.8, -0.4, 0.3])
CLASSES = array([1.0, 0, 0, 1, 1, 0])
SIGNS = array([1.0, 1, -1, -1, 1, 1])


@visible("sigmoid")
@each(
    (array([0.0, 2.0, -2.0]), [0.5, 0.8807971, 0.1192029]),
    (array([-4.0, -0.5, 1.0, 3.5]), [0.01798621, 0.3775407, 0.7310586, 0.9706878]),
    (array([0.25, -1.5, 5.0, -3.0, 1.5]), [0.5621765, 0.1824255, 0.9933071, 0.04742587, 0.8175745]),
)
def test_sigmoid_values(student, case):
    """It gives known values."""
    assert_matches(student.sigmoid, case[1], at=(case[0],))


@visible("sigmoid", edge=True)
def test_sigmoid_of_a_float(student):
    """It takes a single float."""
    assert_matches(student.sigmoid, 0.8807971, at=(2.0,), exact_shape=True)


@visible("sigmoid", edge=True)
def test_sigmoid_of_integers(student):
    """It takes a table of integers, and keeps its shape."""
    expected = [[0.5, 0.7310586, 0.8807971], [0.2689414, 0.1192029, 0.5]]
    assert_matches(
        student.sigmoid, expected, at=(array([[0, 1, 2], [-1, -2, 0]]),), exact_shape=True
    )


@visible("sigmoid", edge=True)
def test_sigmoid_far_out(student):
    """It is right far from 0."""
    z = array([-1000.0, -50, 50, 1000])
    assert_matches(student.sigmoid, [0.0, 0, 1, 1], at=(z,), rtol=0)


@visible("bce_loss")
@each(
    ((WEIGHTS, ROWS[:4], CLASSES[:4]), 0.9613616),
    ((WEIGHTS, ROWS[:5], CLASSES[:5]), 0.9287171),
    ((-WEIGHTS, ROWS, CLASSES), 1.10321),
    ((1.5 * WEIGHTS, ROWS[1:], CLASSES[1:]), 0.9044907),
)
def test_bce_loss_values(student, case):
    """It gives known values."""
    assert_matches(student.bce_loss, case[1], at=case[0], rtol=5e-4)


@visible("bce_loss", edge=True)
@each((1000.0, 0.0, 1000.0), (100.0, 0.0, 100.0), (-1000.0, 1.0, 1000.0), (1000.0, 1.0, 0.0))
def test_bce_loss_far_out(student, case):
    """It is right for large logits."""
    logit, label, loss = case
    problem = array([logit, 0]), np.ones((3, 2)), np.full(3, label)
    assert_matches(student.bce_loss, loss, at=problem, exact_shape=True)


@visible("bce_gradient")
@each(
    ((WEIGHTS, ROWS[:4], CLASSES[:4]), [0.467346, -0.0402533, 0.3429941]),
    ((WEIGHTS, ROWS[:5], CLASSES[:5]), [0.26391, -0.1421695, 0.4943288]),
    ((-WEIGHTS, ROWS, CLASSES), [-0.7495553, 0.1883822, 0.2413002]),
)
def test_bce_gradient_values(student, case):
    """It gives known values."""
    assert_matches(student.bce_gradient, case[1], at=case[0])


@visible("bce_gradient")
@few
@given(problem=logistic_problems())
def test_bce_gradient_is_a_slope(student, problem):
    """It agrees with finite differences of your own bce_loss."""
    assert_gradient(student.bce_gradient, of=student.bce_loss, at=problem)


@visible("bce_gradient", edge=True)
def test_bce_gradient_far_out(student):
    """It has shape (d,), and is right for large logits."""
    problem = array([1000.0, 0]), array([[1.0, 2], [-1, 4], [1, 1]]), array([0.0, 1, 1])
    assert_matches(student.bce_gradient, [2 / 3, -2 / 3], at=problem, exact_shape=True)


@visible("hinge_loss")
@each(
    ((WEIGHTS, 0.25, ROWS[:4], SIGNS[:4]), 1.4375),
    ((WEIGHTS, -0.5, ROWS[:5], SIGNS[:5]), 1.38),
    ((WEIGHTS, 0.4, ROWS, SIGNS), 1.4916667),
    ((-WEIGHTS, 0.6, ROWS[1:], SIGNS[1:]), 1.01),
)
def test_hinge_loss_values(student, case):
    """It gives known values."""
    assert_matches(student.hinge_loss, case[1], at=case[0])


@visible("hinge_subgradient")
@each(
    ((WEIGHTS, 0.25, ROWS[:4], SIGNS[:4]), ([0.125, -0.75, 0.75], 0.25)),
    ((WEIGHTS, -0.5, ROWS[:5], SIGNS[:5]), ([0.1, -0.9, 0.8], -0.2)),
    ((WEIGHTS, 0.4, ROWS, SIGNS), ([0.25, -0.75, 0.75], -0.1666667)),
    ((-WEIGHTS, 0.6, ROWS[1:], SIGNS[1:]), ([-1.0, -0.3, 0.5], -0.2)),
)
def test_hinge_subgradient_values(student, case):
    """It gives known values."""
    assert_matches(student.hinge_subgradient, case[1], at=case[0])


@visible("hinge_subgradient")
@few
@given(problem=margin_problems())
def test_hinge_subgradient_is_a_slope(student, problem):
    """Away from the corner, it agrees with finite differences of your own hinge_loss."""
    assert_gradient(student.hinge_subgradient, of=student.hinge_loss, at=problem, wrt=(0, 1))


@visible("hinge_subgradient", edge=True)
def test_hinge_subgradient_at_rest(student):
    """With no margin below 1, dw is still an array."""
    problem = array([2.0, 0, 0]), 0.0, array([[1.0, 2, 3], [-1, 1, 0]]), array([1.0, -1])
    assert_matches(student.hinge_subgradient, (np.zeros(3), 0.0), at=problem, exact_shape=True)


@visible("hinge_subgradient", edge=True)
def test_hinge_subgradient_at_the_corner(student):
    """At a margin of exactly 1, it is a true subgradient."""
    problem = array([1.0, 0, 0]), 0.0, array([[0.5, 2, 1], [1, 1, -2]]), array([1.0, 1])
    first_row, second_row = (array([-0.25, -1, -0.5]), -0.5), (array([-0.5, -0.5, 1]), -0.5)
    assert_subgradient(student.hinge_subgradient, at=problem, base=first_row, spans=[second_row])


@visible("gd_step")
@each(
    ((array([1.0, -2, 3]), array([4.0, 1, -2]), 0.25), [0, -2.25, 3.5]),
    ((array([0.5, 2, -1, 4]), array([-1.0, 3, 2, 5]), 0.1), [0.6, 1.7, -1.2, 3.5]),
    ((array([-3.0, 1, 2]), array([2.0, -0.5, 1]), 2.0), [-7.0, 2, 0]),
)
def test_gd_step_values(student, case):
    """It gives known values."""
    assert_matches(student.gd_step, case[1], at=case[0])


BOWL = formula("lambda w: A @ w", A=array([[2.0, 1, 0], [1, 2, 0], [0, 0, 1]]))


@visible("gradient_descent")
@each(
    ((array([8.0, -4, 2]), 0.25, 2), [3.5, -3.25, 1.125]),
    ((array([1.0, 2, -3]), 0.1, 3), [0.15, 0.879, -2.187]),
    ((array([-2.0, 6, 4]), 0.5, 4), [-0.125, 0.375, 0.25]),
)
def test_gradient_descent_values(student, case):
    """It gives known values."""
    assert_matches(student.gradient_descent, case[1], at=(BOWL, *case[0]))


@visible("gradient_descent", edge=True)
def test_gradient_descent_without_steps(student):
    """After 0 steps it is still at the start."""
    assert_matches(student.gradient_descent, WEIGHTS, at=(BOWL, WEIGHTS, 0.1, 0), exact_shape=True)


ARGUMENTS = {
    "sigmoid": (WEIGHTS,),
    "bce_loss": (WEIGHTS, ROWS, CLASSES),
    "bce_gradient": (WEIGHTS, ROWS, CLASSES),
    "hinge_loss": (WEIGHTS, 0.4, ROWS, SIGNS),
    "hinge_subgradient": (WEIGHTS, 0.4, ROWS, SIGNS),
    "gd_step": (WEIGHTS, ROWS[0], 0.1),
    "gradient_descent": (BOWL, WEIGHTS, 0.1, 2),
}


@visible(list(ARGUMENTS), edge=True)
def test_arguments_are_left_alone(student, exercise):
    """It does not change its arguments."""
    assert_unchanged(getattr(student, exercise), at=ARGUMENTS[exercise])
