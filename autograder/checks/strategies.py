"""Hypothesis strategies for generic, well-conditioned problems, and for their edge cases.

Hypothesis's own arrays favour zeros and repeats, where many wrong answers look right. These draw
a seed instead, and build short decimals from it, which a student can read in the feedback.
"""

from autograder.checks.drawing import built_with, each, generic, in_every_shape, sizes
from autograder.checks.ml.problems import (
    kink_problems,
    logistic_problems,
    margin_problems,
    separated_problems,
)

__all__ = [
    "built_with",
    "each",
    "generic",
    "in_every_shape",
    "kink_problems",
    "logistic_problems",
    "margin_problems",
    "separated_problems",
    "sizes",
]
