"""Recognises the mistakes that an author has listed, by their outputs."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from autograder.checks.failures import ATOL, RTOL
from autograder.runtime.calls import Cache, Call, Respondent
from autograder.runtime.outcomes import FaultKind, Outcome
from autograder.suite.state import plain_value
from autograder.values.compare import agrees
from autograder.values.handles import handle_of

Align = Callable[[Any, Any], Any]  # see `Mismatch.align`


@dataclass(frozen=True)
class Mistake:
    """A wrong answer that the author has listed."""

    name: str
    exercise: str
    hint: str
    respondent: Respondent
    passes: Cache[Hashable, bool] = field(default_factory=Cache)  # by stage; kept for the judge


def aligned(value: Any, other: Any, align: Align | None) -> Any:
    """`other`, rearranged to be nearest `value`, where a check takes many answers as one."""
    if align:
        with suppress(ValueError):  # the two differ in form
            return align(value, other)
    return other


def matches(
    mistake: Mistake, log: dict[Call, Outcome], *, strictly: bool, align: Align | None = None
) -> bool:
    """Whether a mistake gives a student's outcome on every call in the log.

    `strictly` also compares exact shapes, and which arguments were changed.
    """
    return bool(log) and all(
        same_outcome(outcome, mistake.respondent.ask(call), strictly=strictly, align=align)
        for call, outcome in log.items()
    )


def same_outcome(
    one: Outcome, other: Outcome, *, strictly: bool = False, align: Align | None = None
) -> bool:
    """Whether two outcomes are the same exception, or values that agree."""
    if one.fault and other.fault:
        both_raised = one.fault.kind == other.fault.kind == FaultKind.RAISED
        same_type = one.fault.type_name == other.fault.type_name
        return both_raised and same_type and one.fault.text == other.fault.text
    if one.fault or other.fault or (strictly and one.changed != other.changed):
        return False
    if one.drew != other.drew:
        return False
    if one.value == other.value:
        return True
    value, model = plain_value(one), plain_value(other)
    if handle_of(model):  # two objects cannot be compared, but they are at least both objects
        return handle_of(value) is not None
    model = aligned(value, model, align)
    return agrees(value, model, RTOL, ATOL, exact_shape=strictly, skip_handles=True)
