"""Recognises the mistakes that an author has listed, by their outputs."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from autograder.checks.failures import ATOL, RTOL
from autograder.execution.calls import Call, Respondent
from autograder.execution.outcomes import Outcome
from autograder.suite.proxy import plain_value
from autograder.values.compare import Misshapen, conform, flatten, leaves, near
from autograder.values.wire import Opaque


@dataclass(frozen=True)
class Mistake:
    name: str
    exercise: str
    hint: str
    respondent: Respondent
    passes: dict[Hashable, bool] = field(default_factory=dict)


def matches(mistake: Mistake, log: dict[Call, Outcome], *, strictly: bool) -> bool:
    """`strictly` also compares exact shapes, and which arguments were changed."""
    return bool(log) and all(
        same_outcome(outcome, mistake.respondent.ask(call), strictly=strictly)
        for call, outcome in log.items()
    )


def same_outcome(one: Outcome, other: Outcome, *, strictly: bool = False) -> bool:
    if one.fault and other.fault:
        first, second = ((f.kind, f.type_name, f.text) for f in (one.fault, other.fault))
        return first == second and one.fault.kind == "raised"
    if one.fault or other.fault or (strictly and one.changed != other.changed):
        return False
    if one.value == other.value:
        return True
    model = plain_value(other)
    try:
        value = conform(plain_value(one), model, exact_shape=strictly)
    except Misshapen:
        return False
    if any(isinstance(leaf, str) for leaf in leaves(model)):
        return False
    got, expected = flatten(value), flatten(model)
    both_nan = np.isnan(got) & np.isnan(expected)
    return isinstance(model, Opaque) or bool((near(got, expected, RTOL, ATOL) | both_nan).all())
