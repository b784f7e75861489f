"""Outputs that are those of a known wrong answer, alone or with one more mistake on top."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import MIN_EVIDENCE, Cause, Context, Sample
from autograder.diagnosis.forms import alike
from autograder.diagnosis.named import Mistake, aligned
from autograder.diagnosis.slips import EARLY_RETURN, LEAD
from autograder.suite.state import plain_value
from autograder.values.compare import Misshapen, Vector, conform, flatten, only_real_numbers
from autograder.values.printing import shown

MAX_SLIPS_TOLD = 2
_ON_TOP = {
    "sum_for_mean": "your result is n times too large for n rows, as a sum is in place of a mean",
    "fixed_size": "you divide by a fixed number, and not by the number of rows",
    "extra_division": "your result is n times too small for n rows",
    "unreduced": "your result has an axis too many: a sum or a mean is missing",
}


def early_return(samples: list[Sample], context: Context) -> Cause | None:
    """The cause, if these are the outputs of a right answer with `return` inside its loop."""
    if not any(type(each) is int for each in samples[0].call.arguments()):
        return None  # with no count among the arguments, it is not worth making the slips
    slips = (each for each in context.slips() if each.name == EARLY_RETURN)
    return next((Cause(each.name, each.hint) for each in _fitting(slips, samples)), None)


def lookalike(
    samples: list[Sample], context: Context, examine: Callable[[list[Sample]], Cause | None]
) -> Cause | None:
    """The cause, if these are the outputs of a slip, or of a listed mistake and one more.

    `examine` gives the cause of a difference between two sets of outputs.
    """
    if _variety([each.got for each in samples if each.failed]) < MIN_EVIDENCE:
        return None
    # Outputs cannot tell apart two slips that give the same, so the student hears of both.
    if slips := list(islice(_fitting(context.slips(), samples), MAX_SLIPS_TOLD)):
        changes = [each.hint.removeprefix(LEAD).removesuffix(".") for each in slips]
        return Cause(slips[0].name, f"{LEAD}{', or when '.join(changes)}.")
    # Not the slips: among so many, some pair would fit by accident.
    for mistake in context.mistakes:
        compared = list(_compared_with(mistake, samples))
        if len(compared) < len(samples) or not any(each.failed for each in compared):
            continue
        cause = None if _is_multiple(compared, samples) else examine(compared)
        if cause and cause.name in _ON_TOP:
            message = f"{mistake.hint} Apart from that, {_ON_TOP[cause.name]}."
            return Cause(f"{mistake.name}_and_{cause.name}", message)
    return None


def _variety(results: list[Any]) -> int:
    """How many different numbers, and results of other kinds, there are to go by."""
    others = {shown(each) for each in results if not only_real_numbers(each)}
    return max(len(others), len(np.unique(flatten(tuple(results)))))


def _fitting(slips: Iterable[Mistake], samples: list[Sample]) -> Iterator[Mistake]:
    """The slips that give the student's outputs on every sample, one of each kind."""
    samples = sorted(samples, key=lambda each: not each.failed)
    told: set[str] = set()
    for slip in slips:
        if slip.name not in told and _gives(slip, samples):
            told.add(slip.name)
            yield slip


def _gives(slip: Mistake, samples: list[Sample]) -> bool:
    compared = []
    for each in _compared_with(slip, samples):
        if each.failed:
            return False
        compared.append(each)
    if len(compared) < len(samples):
        return False
    # A slip that changes nothing here would fit any result that is nearly right.
    clearly_wrong = not all(alike(each.got, each.expected) for each in samples)
    return _gap(compared) < _gap(samples) / 10 or (clearly_wrong and _gap(compared) == 0)


def _compared_with(mistake: Mistake, samples: list[Sample]) -> Iterator[Sample]:
    """The student's outputs, with the mistake's as the expected ones. Ends where it has none."""
    for each in samples:
        outcome = mistake.respondent.ask(each.call)
        value = plain_value(outcome)
        if outcome.fault or not np.isfinite(flatten(value)).all():
            return
        value = aligned(each.got, value, each.align)
        yield Sample(each.call, each.got, value, failed=not alike(each.got, value))


def _expected_numbers(samples: list[Sample]) -> Vector:
    return flatten(tuple(each.expected for each in samples))


def _gap(samples: list[Sample]) -> float:
    """The largest difference between one of the student's numbers and the expected one."""
    try:
        got = flatten(tuple(conform(each.got, each.expected) for each in samples))
    except Misshapen:
        return np.inf
    expected = _expected_numbers(samples)
    return float(np.abs(got - expected).max(initial=0)) if got.shape == expected.shape else np.inf


def _is_multiple(compared: list[Sample], samples: list[Sample]) -> bool:
    """Whether a mistake only scales the right result, and so would be one mistake told twice."""
    wrong, right = _expected_numbers(compared), _expected_numbers(samples)
    if wrong.shape != right.shape:
        return False
    return bool(np.allclose(wrong * (right @ right), right * (wrong @ right)))
