"""Advice fits the code that earned it, or is left out."""

import numpy as np
import pytest

from autograder.assignment.model import HIDDEN_CHECKS, VISIBLE_CHECKS
from autograder.checks.failures import Mismatch
from autograder.diagnosis.evidence import Context, Sample
from autograder.diagnosis.mismatches import Examiner
from autograder.runtime.calls import Call
from tests.diagnosis.shipped import assessed, solution_of, suite_of

DESCENT, LINES, CLASSIFIERS = "gradient_descent", "linear_regression", "linear_classifiers"
BIAS_COLUMN = "np.column_stack([np.ones(len(X)), X])"
MEAN_HINGE = "np.mean(np.maximum(0, 1 - margins))"
ROW_LOOP = "0\n    total = 0\n    for m in margins:\n        total {} max(0, 1 - m)\n{}return total"


def loop_over_rows(operator, indent):
    return "return " + MEAN_HINGE, ROW_LOOP.format(operator, " " * indent) + " / len(y)"


# The exercise, the change to its solution, what the student is told, and what they are not.
QUICK = [
    ("sigmoid", ("0.5 * (1 + np.tanh(z / 2))", "1 / (1 + np.e^(-z))"), "^ is not a power", None),
    ("bce_gradient", ("X.T @ errors", "X @ errors"), "any transpose", "one more"),
    (
        "bce_gradient",
        ("X.T @ errors", "X * errors"),
        "`X` has shape (4, 3), and `errors` has shape (4,)",
        "keepdims",
    ),
    ("bce_gradient", ("X.T @ errors", "X + errors"), "has shape", "matrix product"),
    ("bce_gradient", ("errors / len(X)", "errors / len(w)"), "columns", "hard-coded"),
    ("hinge_loss", ("np.maximum(", "np.max("), "np.maximum", None),
    ("hinge_loss", loop_over_rows("+=", 8), "does not belong in the loop", None),
    ("hinge_loss", loop_over_rows("=", 4), "replacing a value and adding to it", None),
    ("gradient_descent", ("range(n_steps)", "range(lr)"), "A whole number", "np.max"),
]
FURTHER = [
    (CLASSIFIERS, "fit_logistic", (BIAS_COLUMN, "X"), "the other has one more", "transpose"),
    (
        CLASSIFIERS,
        "fit_logistic",
        ("y) / len(X)", "y) / len(w)"),
        "another of your variables is needed",
        None,
    ),
    (
        CLASSIFIERS,
        "fit_logistic",
        ("X)\n    return w", "X)\n        return w"),
        "not belong in the loop",
        None,
    ),
    (
        CLASSIFIERS,
        "one_against_rest",
        ("y, lr, n_steps) for", "y, n_steps, lr) for"),
        "in the wrong order",
        "np.max",
    ),
    (LINES, "update_line", ("lr * db", "lr * da"), "b moves by the derivative for a", "left out"),
]


@pytest.mark.parametrize("checks", [HIDDEN_CHECKS, VISIBLE_CHECKS])
@pytest.mark.parametrize(
    ("assignment", "exercise", "change", "told", "not_told"),
    [
        *((DESCENT, *each) for each in QUICK),
        *(pytest.param(*each, marks=pytest.mark.course) for each in FURTHER),
    ],
)
def test_the_advice_fits(checks, assignment, exercise, change, told, not_told):
    solution = solution_of(assignment)
    assert change[0] in solution
    message = assessed(assignment, exercise, solution.replace(*change), checks).message
    assert told in message
    assert not_told is None or not_told not in message


def test_a_wrong_part_of_a_part_is_named_in_full_and_the_rest_is_called_right_once():
    check = suite_of(DESCENT).checks[0]
    context = Context(check, None, None, {}, [])
    samples = []
    for right in np.arange(1.0, 10).reshape(3, 3):
        got, expected = (({"dw": sign * right, "db": 1.0}, 2.0) for sign in (-1, 1))
        samples.append(Sample(Call().then("f", [], {}, None), got, expected, failed=True))
    assert Examiner(Mismatch(None, None), context).cause(samples).message == (
        "The entry 'dw' of the first part of your result has the right size, but the wrong sign. "
        "The rest is right."
    )
