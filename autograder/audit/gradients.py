"""Finds the exercises that are gradients, and compares each with finite differences.

A gradient is recognised by its direction, so one that no check differences is found too. That is a
guess: a force or a decay rate is minus a gradient, and right. So a gap is only noted. Where a check
says that an exercise is a gradient, the solution has to pass that check.

This runs in a worker, which holds the solution and the inputs of the checks.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from autograder.audit.proofs import Proof
from autograder.checks.calling import called
from autograder.checks.gradients import differences
from autograder.engines.checks.judge import Suite
from autograder.engines.engine import CheckEngine
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.values.compare import Vector, flatten

SAMPLES = 6
MAX_PARAMETERS = 200
PARALLEL = 0.9995  # the cosine above which a result may be meant as that gradient
AGREEMENT = 1e-4
SECONDS = 5.0  # for one guess at a loss, which may never end on another function's arguments


def prove_gradients(engine: CheckEngine) -> Proof:
    """Compare each exercise that looks like a gradient with the slopes of its loss."""
    gradients, notes = [], []
    for name in engine.job.lesson.exercises:
        gaps = dict(_gaps_to_gradients(name, engine.reference.namespace, engine.suite))
        loss = min(gaps, key=gaps.__getitem__, default=None)
        if loss and gaps[loss] < AGREEMENT:
            gradients.append(name)
        elif loss:
            notes.append(
                f"{name} is {gaps[loss]:.2%} off the finite differences of {loss}. If it is meant "
                "to be that gradient, mend it, and check it with assert_gradient."
            )
    claim = f"Gradients agree with finite differences: {', '.join(gradients) or 'none'}"
    return Proof(claim, notes=notes)


def _gaps_to_gradients(
    name: str, solution: dict[str, Any], suite: Suite
) -> Iterator[tuple[str, float]]:
    """Yield each function whose slope points the way of exercise `name`, with the relative gap."""
    calls = [call for call in suite.stages[name][0].script if call.name == name]
    inputs = [tuple(call.arguments()) for call in calls if len(call.steps) == 1][:SAMPLES]
    if not inputs:
        return
    losses = [
        key
        for key, each in solution.items()
        if key != name and getattr(each, "__module__", "") == "solution"
    ]
    count = len(inputs[0])
    spans = [tuple(range(a, b)) for a in range(count) for b in range(a + 1, count + 1)]
    for loss in losses:
        for wrt in spans:
            # Most functions do not take these arguments.
            with suppress(Exception, OutOfTime), cpu_limit(SECONDS):
                got, slopes = _beside_slopes(solution[name], solution[loss], inputs, wrt)
                size = np.linalg.norm(slopes)
                if abs(got @ slopes) > PARALLEL * np.linalg.norm(got) * size:
                    yield loss, float(np.linalg.norm(got - slopes) / size)


def _beside_slopes(
    function: Any, loss: Any, inputs: list[tuple[Any, ...]], wrt: tuple[int, ...]
) -> tuple[Vector, Vector]:
    """Return the results of `function` and the measured slopes of `loss`, over all inputs."""
    values, slopes = [], []
    for at in inputs:
        got = flatten(called(function, at))
        if not got.size == flatten(tuple(at[index] for index in wrt)).size <= MAX_PARAMETERS:
            raise ValueError("no gradient with respect to these arguments")
        slope, error = differences(loss, at, wrt)
        if error < AGREEMENT * np.abs(slope).max():
            values.append(got)
            slopes.append(slope)
    if sum(map(len, values)) < SAMPLES:
        raise ValueError("too few numbers to tell")
    return np.concatenate(values), np.concatenate(slopes)
