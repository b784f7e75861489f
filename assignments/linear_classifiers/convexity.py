"""What a right answer to nonconvex_pair is, for the visible and the hidden checks alike."""

import numpy as np
from scipy.special import expit

from autograder.values.compare import Misshapen, conform, describe

LEAST_GAP = 0.99e-9  # a little under the stated 1e-9, as a student's sums may round another way


def assert_shows_nonconvexity(nonconvex_pair, x, y):
    # With raw, a pair of the wrong form is not set beside a right one in the feedback.
    returned = nonconvex_pair.raw(x, y)
    try:
        P, Q = np.array(conform(returned, ((0.0, 0.0), (0.0, 0.0))))
    except Misshapen:
        raise AssertionError(
            f"You return {describe(returned)}, in which two points of two numbers each cannot be "
            "found. The form is ((a1, b1), (a2, b2))."
        ) from None
    assert np.isfinite([P, Q]).all(), "Your points hold nan or inf."
    assert (P != Q).any(), "Your two points are the same, so there is no chord between them."
    with np.errstate(all="ignore"):
        first, middle, last = (np.mean((expit(a + b * x) - y) ** 2) for a, b in (P, (P + Q) / 2, Q))
    chord = (first + last) / 2
    assert middle - chord > LEAST_GAP, (
        f"The losses at your points are {first:.6g} and {last:.6g}, with a mean of {chord:.6g}. "
        f"At their midpoint the loss is {middle:.6g}, and it must exceed that mean by over 1e-9."
    )
