"""The numbers for a plot of the student's results against the expected ones."""

from typing import Any

import numpy as np

from autograder.checks.failures import Mismatch
from autograder.course.result import Plot, Points
from autograder.diagnosis.evidence import Context, Sample
from autograder.diagnosis.forms import fits
from autograder.values.compare import Vector, conform, flatten, only_real_numbers

MAX_POINTS = 60


def plot_for(mismatch: Mismatch, samples: list[Sample], context: Context) -> Plot | None:
    """The most telling plot of a failed check, or None if its results are no plain numbers.

    That is a path over steps if the assertion has one, else the function's curve, and else the
    student's numbers against the expected ones.
    """
    can_be_drawn = all(only_real_numbers(each.expected) and fits(each) for each in samples)
    if context.check.edge or not can_be_drawn:
        return None
    if mismatch.paths:
        try:
            yours, expected = mismatch.paths()
        except AssertionError:  # it fails in another way for fewer steps
            return None
        return _plot("steps", "loss", expected, yours)
    got = np.concatenate([flatten(conform(each.got, each.expected)) for each in samples])
    due = np.concatenate([flatten(each.expected) for each in samples])
    if all(map(_is_entry_by_entry, samples)):
        x = np.concatenate([flatten(each.call.arguments()[0]) for each in samples])
        if _is_curve(x, due):
            name = context.parameter_names(samples[0].call)[0]
            return _plot(name, f"{context.check.exercise}({name})", (x, due), (x, got))
    return _plot(mismatch.origin, "yours", (due, due), (due, got))


def _is_entry_by_entry(sample: Sample) -> bool:
    """Whether a call has one argument, with as many numbers as its result."""
    arguments = sample.call.arguments()
    if len(arguments) != 1 or not isinstance(arguments[0], np.ndarray | float):
        return False
    return flatten(arguments[0]).size == flatten(sample.expected).size > 0


def _is_curve(x: Vector, y: Vector) -> bool:
    """Whether some points lie on a line that turns only a few times, and are no cloud."""
    climbs_and_falls = np.abs(np.diff(y[np.argsort(x)])).sum()
    return bool(climbs_and_falls <= 3 * np.ptp(y))


def _plot(x_label: str, y_label: str, expected: Any, yours: Any) -> Plot | None:
    plot = Plot(x_label, y_label, _points(*expected), _points(*yours))
    return plot if len(plot.yours) > 1 else None


def _points(x: Any, y: Any) -> Points:
    """Thin the points out and round them, so that students with like outputs share a drawing."""
    pairs = sorted((a, b) for a, b in zip(x, y, strict=True) if abs(a) + abs(b) < 1e100)
    pairs = pairs[:: len(pairs) // MAX_POINTS + 1]
    return tuple((float(f"{a:.4g}"), float(f"{b:.4g}")) for a, b in pairs)
