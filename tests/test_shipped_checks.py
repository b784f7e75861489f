"""The shipped checks grade all that a docstring states, and nothing else."""

import itertools

import numpy as np
import pytest
from scipy.special import expit

from autograder.assignment.lesson import load_lesson
from autograder.assignment.model import VISIBLE_CHECKS
from autograder.settings.course import load_course
from tests.diagnosis.shipped import assessed, solution_of
from tests.support import ROOT

pytestmark = pytest.mark.course


def fixed_pair_passes(pair):
    code = f"def nonconvex_pair(x, y):\n    return {pair}"
    return assessed("linear_classifiers", "nonconvex_pair", code).passed


def least_rise(pair):
    """The rise above the chord on the worst data: 99 rows of one label, and one of the other."""
    x = np.linspace(-10, 10, 201)
    first, last = np.array(pair, dtype=float)
    least = []
    for label in (0, 1):
        at_first, at_middle, at_last = (
            (expit(a + b * x) - label) ** 2 for a, b in (first, (first + last) / 2, last)
        )
        least.append((at_middle - (at_first + at_last) / 2).min())
    return 0.99 * min(least) + 0.01 * max(least)


def test_a_fixed_pair_earns_everything_only_if_it_holds_for_a_rare_label():
    assert not fixed_pair_passes(((-10, 0), (-2, 0)))
    assert fixed_pair_passes(((12, 0), (16, 0)))
    for one, other in itertools.combinations(range(-16, 17, 2), 2):
        pair = (one, 0), (other, 0)
        assert fixed_pair_passes(pair) == (least_rise(pair) > 1e-9), pair


def test_the_order_of_keys_is_stated_and_checked_visibly_wherever_it_is_graded():
    assignment = load_lesson(load_course(ROOT), "neural_networks")
    stubs = {cell.name: cell.source for cell in assignment.having("exercise")}
    assert "may come in another order" in stubs["sgd_epoch"]
    assert "in any order" in stubs["Adam"]
    by_position = solution_of("neural_networks").replace(
        "lr * grads[key] for key, value in params.items()",
        "lr * grad for (key, value), grad in zip(params.items(), grads.values())",
    )
    result = assessed("neural_networks", "sgd_epoch", by_position, VISIBLE_CHECKS)
    assert result.mistake == "paired_by_position"


def test_a_gradient_with_one_misshapen_part_loses_points_and_is_no_error():
    summed = solution_of("neural_networks").replace("hidden_errors, axis=0", "hidden_errors")
    result = assessed("neural_networks", "backward", summed)
    assert (result.score, result.mistake) == (0, "bias_summed_over_units")
