"""The part of the audit that needs the checks at hand, and so runs in a worker."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import Struct

from autograder.checks.gradients import differences
from autograder.course.assignment import VISIBLE_CHECKS, Assignment
from autograder.execution.calls import in_process
from autograder.execution.invoke import Functions
from autograder.grading.judge import Suite
from autograder.grading.loading import load_suite
from autograder.suite.reference import Reference
from autograder.values.compare import Vector, flatten

SAMPLES = 6
MAX_PARAMETERS = 200
PARALLEL = 0.9995  # the cosine above which a result is meant to be that gradient
AGREEMENT = 1e-4


class Inspection(Struct):
    gradients: list[str]  # exercises that agree with finite differences of some function
    gradient_problems: list[str]
    visible_problems: list[str]


def inspect_reference(assignment: Assignment, reference: Reference, suite: Suite) -> Inspection:
    gradients, problems = [], []
    for name in assignment.exercises:
        gaps = dict(_gaps_to_gradients(name, reference.namespace, suite))
        loss = min(gaps, key=gaps.__getitem__, default=None)
        if loss and gaps[loss] < AGREEMENT:
            gradients.append(name)
        elif loss:
            problems.append(f"{name} is {gaps[loss]:.2%} off the finite differences of {loss}.")
    return Inspection(gradients, problems, list(_visible_problems(assignment, reference)))


def _gaps_to_gradients(
    name: str, solution: dict[str, Any], suite: Suite
) -> Iterator[tuple[str, float]]:
    """A gradient is known by its direction, so one that no check differences is found too."""
    calls = [call for call in suite.stages[name][0].script if call.name == name]
    inputs = [tuple(call.arguments()) for call in calls if len(call.steps) == 1][:SAMPLES]
    losses = [
        key for key, each in solution.items() if getattr(each, "__module__", "") == "solution"
    ]
    for loss in losses if inputs else ():
        count = len(inputs[0])
        spans = [tuple(range(a, b)) for a in range(count) for b in range(a + 1, count + 1)]
        for wrt in spans if loss != name else ():
            with suppress(Exception):  # most functions do not take these arguments
                got, slopes = _beside_slopes(solution[name], solution[loss], inputs, wrt)
                size = np.linalg.norm(slopes)
                if abs(got @ slopes) > PARALLEL * np.linalg.norm(got) * size:
                    yield loss, float(np.linalg.norm(got - slopes) / size)


def _beside_slopes(
    function: Any, loss: Any, inputs: list[tuple[Any, ...]], wrt: tuple[int, ...]
) -> tuple[Vector, Vector]:
    values, slopes = [], []
    for at in inputs:
        got = flatten(function(*at))
        if not got.size == flatten(tuple(at[index] for index in wrt)).size <= MAX_PARAMETERS:
            raise ValueError("no gradient with respect to these arguments")
        slope, error = differences(loss, at, wrt)
        if error < AGREEMENT * np.abs(slope).max():
            values.append(got)
            slopes.append(slope)
    if sum(map(len, values)) < SAMPLES:
        raise ValueError("too few numbers to tell")
    return np.concatenate(values), np.concatenate(slopes)


def _visible_problems(assignment: Assignment, reference: Reference) -> Iterator[str]:
    suite = load_suite(assignment, reference, {}, VISIBLE_CHECKS)
    for answer in reference.answers:
        if answer.hint is None:
            answerer = in_process(Functions(reference.replacing(answer)))
            if not (result := suite.assess(answer.exercise, answerer)).passed:
                yield f"{answer.where}: {answer.name} fails a visible check. {result.message}"
