"""Outputs that are those of a known wrong answer, alone or with one more mistake on top."""

from collections.abc import Callable

import numpy as np

from autograder.diagnosis.evidence import Cause, Context, Sample
from autograder.diagnosis.forms import alike
from autograder.diagnosis.named import Mistake
from autograder.suite.proxy import plain_value
from autograder.values.compare import Misshapen, conform, flatten

MIN_NUMBERS = 3
_ON_TOP = {
    "sum_for_mean": "your result is n times too large for n rows, as a sum is in place of a mean",
    "fixed_size": "you divide by a fixed number, and not by the number of rows",
    "extra_division": "your result is n times too small for n rows",
    "unreduced": "your result has an axis too many: a sum or a mean is missing",
}


def lookalike(
    samples: list[Sample], context: Context, examine: Callable[[list[Sample]], Cause | None]
) -> Cause | None:
    """`examine` gives the cause of a difference between two sets of outputs."""
    failing = [each for each in samples if each.failed]
    if len(np.unique(flatten(tuple(each.got for each in failing)))) < MIN_NUMBERS:
        return None
    for slip in context.slips():
        beside = _beside(slip, failing[:1], exactly=True) and _beside(slip, samples, exactly=True)
        # A slip that changes nothing here would fit any result that is nearly right.
        if beside and _gap(beside) < _gap(samples) / 10:
            return Cause(slip.name, slip.hint)
    # Not the slips: among so many, some pair would fit by accident.
    for mistake in context.mistakes:
        beside = _beside(mistake, samples, exactly=False)
        cause = examine(beside) if beside and not _is_multiple(beside, samples) else None
        if cause and cause.name in _ON_TOP:
            message = f"{mistake.hint} Apart from that, {_ON_TOP[cause.name]}."
            return Cause(f"{mistake.name}_and_{cause.name}", message)
    return None


def _beside(mistake: Mistake, samples: list[Sample], *, exactly: bool) -> list[Sample]:
    """The student's outputs, with the mistake's as the expected ones. Empty if it cannot fit."""
    beside = []
    for each in samples:
        outcome = mistake.respondent.ask(each.call)
        value = plain_value(outcome)
        if outcome.fault or not np.isfinite(flatten(value)).all():
            return []
        beside.append(Sample(each.call, each.got, value, failed=not alike(each.got, value)))
        if exactly and beside[-1].failed:
            return []
    return beside if exactly or any(each.failed for each in beside) else []


def _gap(samples: list[Sample]) -> float:
    try:
        got = flatten(tuple(conform(each.got, each.expected) for each in samples))
    except Misshapen:
        return np.inf
    return float(np.abs(got - flatten(tuple(each.expected for each in samples))).max(initial=0))


def _is_multiple(beside: list[Sample], samples: list[Sample]) -> bool:
    """A mistake that only scales the right result would be the same mistake, told twice."""
    wrong, right = (flatten(tuple(each.expected for each in group)) for group in (beside, samples))
    return wrong.shape == right.shape and bool(
        np.allclose(wrong * (right @ right), right * (wrong @ right))
    )
