"""Extra calls that vary one argument at a time, to find one that has no effect."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import Cause, Context, Sample
from autograder.diagnosis.named import same_outcome
from autograder.execution.calls import Call

MAX_SAMPLES = 5


def probes_for(call: Call) -> Iterator[tuple[int, Call]]:
    for position, argument in enumerate(call.arguments()):
        for other in _variations(argument):
            yield position, call.with_argument(position, other)


def _variations(value: Any) -> list[Any]:
    if isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        return [0.5 - 2 * value, 3 * value + 1]
    if isinstance(value, dict) and value:
        return [
            dict(zip(value, each, strict=True))
            for each in zip(*map(_variations, value.values()), strict=False)
        ]
    return [value + 1, value + 3] if type(value) is int else []


def ignored_argument(samples: list[Sample], context: Context) -> Cause | None:
    student, reference = context.student, context.reference
    if reference is None or not all(sample.call.repeatable for sample in samples):
        return None
    calls = [sample.call for sample in samples if sample.failed][:MAX_SAMPLES]
    calls += [sample.call for sample in samples if not sample.failed][:MAX_SAMPLES]
    probes = [(position, call, probe) for call in calls for position, probe in probes_for(call)]
    ignored = []
    for position, name in enumerate(context.parameter_names(calls[0])):
        pairs = [(call, probe) for varied, call, probe in probes if varied == position]
        telling = [
            probe
            for call, probe in pairs
            if not reference.ask(probe).fault
            and not same_outcome(reference.ask(probe), reference.ask(call))
        ]
        if len(telling) >= max(2, len(pairs) / 4) and all(
            student.ask(probe).value == student.ask(call).value for call, probe in pairs
        ):
            ignored.append(name)
    if not ignored:
        return None
    return Cause(
        "ignored_argument",
        f"Changing {' or '.join(ignored)} does not change your result, and it should. Is it left "
        "out, or is a fixed value or a variable of the notebook used in its place?",
    )
