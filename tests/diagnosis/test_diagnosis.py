"""Causes found from the numbers alone: the assignment's named mistakes are taken away."""

from contextlib import closing

import numpy as np
import pytest

from autograder.assignment.lesson import load_lesson
from autograder.engines.job import Job
from autograder.settings.course import load_course
from autograder.submission.model import parse
from autograder.workers.pool import Pool
from tests.support import BASE, copy_of

SIGNATURES = {
    "sigmoid": "z",
    "bce_loss": "w, X, y",
    "bce_gradient": "w, X, y",
    "hinge_loss": "w, b, X, y",
    "hinge_subgradient": "w, b, X, y",
    "gd_step": "w, grad, lr",
}
# `r` is the right result.
CAUSES = [
    ("sign", "bce_gradient", "-r"),
    ("factor", "bce_gradient", "2 * r"),
    ("offset", "hinge_loss", "r + 1"),
    ("factor_and_offset", "sigmoid", "2 * r - 1"),
    ("sum_for_mean", "bce_loss", "r * len(y)"),
    ("wrong_axis", "bce_gradient", "r * len(y) / len(w)"),
    ("n_minus_one", "hinge_loss", "r * len(y) / (len(y) - 1)"),
    ("fixed_size", "hinge_loss", "r * len(y) / 8"),
    ("sign_and_sum_for_mean", "bce_gradient", "-r * len(y)"),
    ("ignored_argument", "gd_step", "w - 0.01 * grad"),
    ("unreduced", "hinge_loss", "np.maximum(0, 1 - y * (X @ w + b))"),
    ("overreduced", "bce_gradient", "r.sum()"),
    ("transposed", "gd_step", "r.T"),
    ("broadcast", "gd_step", "w[:, None] - lr * grad"),
    ("shape", "bce_gradient", "r[:, None]"),
    ("sign", "hinge_subgradient", "(r[0], -r[1])"),
    ("swapped_parts", "hinge_subgradient", "r[::-1]"),
    ("missing_part", "hinge_subgradient", "r[0]"),
    ("some_entries", "bce_gradient", "np.r_[r[:-1], 0]"),
    ("integer_truncation", "sigmoid", "np.asarray(r, np.asarray(z).dtype)"),
    ("overflow", "sigmoid", "np.exp(z) / (1 + np.exp(z))"),
    ("floor", "sigmoid", "np.clip(r, 1e-4, 1)"),
    ("changed_argument", "gd_step", "np.subtract(w, lr * grad, out=w)"),
    ("nothing_returned", "gd_step", "None"),
    ("scalars_only", "sigmoid", "r if z > 0 else r"),
    ("arrays_only", "sigmoid", "r + 0 * len(z)"),
    ("kink", "hinge_subgradient", "(r[0] + (y * (X @ w + b) == 1).any(), r[1])"),
    ("shape_error", "bce_gradient", "X @ y"),
    ("sign", "hinge_loss", "np.maximum(0, 1 - y * (X @ w - b)).mean()"),
    ("grouping", "hinge_loss", "np.maximum(0, 1 - (y * (X @ w) + b)).mean()"),
    ("dropped_term", "bce_gradient", "r + np.sin(w)"),
    # In a string, these are beyond any edit.
    ("nearly", "hinge_loss", "eval('r * (1 + 5e-5 * np.sin(b))')"),
    (None, "gd_step", "eval('w if len(w) == 3 else r')"),  # lr counts on the inputs that pass
    (None, "hinge_loss", "eval('r * (2 if len(y) % 2 else 3.7)')"),
]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    root = copy_of("gradient_descent", tmp_path_factory.mktemp("course"))
    (root / "reference/gradient_descent/mistakes.py").unlink()
    course = load_course(root)
    with closing(Pool(Job.of(course, load_lesson(course, "gradient_descent")), 1)) as pool:
        yield pool


def answer(exercise, expression):
    arguments = SIGNATURES[exercise]
    return (
        f"{BASE}\nright = {exercise}\n"
        f"def {exercise}({arguments}):\n    r = right({arguments})\n    return {expression}"
    )


def finding_for(pool, exercise, expression):
    result = pool.grade(parse(answer(exercise, expression).encode(), "a.py", "a"))
    return result.exercises[exercise].findings[0]


@pytest.mark.parametrize(("cause", "exercise", "expression"), CAUSES)
def test_the_cause_is_named_only_if_it_explains_every_failure(pool, cause, exercise, expression):
    finding = finding_for(pool, exercise, expression)
    assert finding.mistake == cause
    assert exercise in finding.lines
    assert cause or (finding.got and finding.expected)


def test_the_pasted_lines_give_the_very_value_that_is_shown(pool):
    finding = finding_for(pool, "bce_gradient", "r + np.sin(w)")
    exec(answer("bce_gradient", "r + np.sin(w)"), namespace := {})
    assert np.allclose(eval(finding.lines, namespace), eval(finding.got), rtol=1e-6, atol=0)


def test_the_same_wrong_outputs_share_a_signature_and_a_plot(pool):
    one, same, other = (
        finding_for(pool, "sigmoid", each) for each in ("r**3", "r * r * r", "r**5")
    )
    assert one.signature == same.signature != other.signature
    assert one.plot == same.plot != other.plot
