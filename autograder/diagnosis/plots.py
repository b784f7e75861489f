"""The numbers for a plot of the student's results against the expected ones."""

from typing import Any

import numpy as np

from autograder.checks.failures import Mismatch
from autograder.course.result import Plot, Points
from autograder.diagnosis.evidence import Context, Sample
from autograder.diagnosis.forms import fits
from autograder.values.compare import conform, flatten

MAX_POINTS = 60


def plot_for(mismatch: Mismatch, samples: list[Sample], context: Context) -> Plot | None:
    if context.check.edge or not all(map(fits, samples)):
        return None
    if mismatch.paths:
        try:
            yours, expected = mismatch.paths()
        except AssertionError:  # it fails in another way for fewer steps
            return None
        return _plot("steps", "loss", expected, yours)
    got = np.concatenate([flatten(conform(each.got, each.expected)) for each in samples])
    due = np.concatenate([flatten(each.expected) for each in samples])
    inputs = [each.call.arguments() for each in samples]
    if all(
        len(given) == 1
        and isinstance(given[0], np.ndarray | float)
        and flatten(given[0]).size == flatten(each.expected).size
        for given, each in zip(inputs, samples, strict=True)
    ):
        x = np.concatenate([flatten(given[0]) for given in inputs])
        name = context.parameter_names(samples[0].call)[0]
        order = np.argsort(x)
        if np.abs(np.diff(due[order])).sum() <= 3 * np.ptp(due):  # a curve, and not a cloud
            return _plot(name, f"{context.check.exercise}({name})", (x, due), (x, got))
    return _plot(mismatch.origin, "yours", (due, due), (due, got))


def _plot(x_label: str, y_label: str, expected: Any, yours: Any) -> Plot | None:
    plot = Plot(x_label, y_label, _points(*expected), _points(*yours))
    return plot if len(plot.yours) > 1 else None


def _points(x: Any, y: Any) -> Points:
    """Rounded, so that students with the same outputs share one drawing."""
    pairs = sorted((a, b) for a, b in zip(x, y, strict=True) if abs(a) + abs(b) < 1e100)
    pairs = pairs[:: len(pairs) // MAX_POINTS + 1]
    return tuple((float(f"{a:.4g}"), float(f"{b:.4g}")) for a, b in pairs)
