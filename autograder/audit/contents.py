"""Tries an answer whose results have the solution's type and shape, but other contents.

It earns everything where the checks look at the form of a result and never at what is in it. This
runs in a worker.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from autograder.audit.mutation import OTHER_CONTENTS, Excuse, how_to_excuse
from autograder.audit.proofs import Proof
from autograder.engines.engine import CheckEngine
from autograder.runtime.calls import Call, Respondent
from autograder.runtime.outcomes import Outcome
from autograder.source.names import owner_of
from autograder.suite.state import plain_value
from autograder.values import wire
from autograder.values.compare import perturbed
from autograder.values.kinds.frames import is_labelled


def prove_contents_count(engine: CheckEngine, excuses: list[Excuse]) -> Proof:
    lesson = engine.job.lesson
    problems = [
        f"{lesson.place_of(name)}: An answer to {name} with the right type and shape, but other "
        f"contents, keeps full marks.\n{how_to_excuse(name, OTHER_CONTENTS)}"
        for name in lesson.in_focus
        if (name, OTHER_CONTENTS) not in excuses
        and all(_passes_with(alter, engine, name) for alter in (perturbed, _perturbed_but_first))
    ]
    unordered = [name for name in lesson.in_focus if _passes_with(_keys_reversed, engine, name)]
    note = (
        f"The keys of {', '.join(unordered)} may be in any order: a check always sees the "
        "solution's. If the order counts, use assert_matches(..., key_order=True)."
    )
    claim = "Answers of the right type and shape with other contents lose points"
    return Proof(claim, problems, [note] if unordered else [])


def _keys_reversed(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_keys_reversed, value))
    return dict(reversed(value.items())) if isinstance(value, dict) and len(value) > 1 else value


def _perturbed_but_first(value: Any) -> Any:
    """Keep the first of a row of entries. With all of them changed, labels are only renamed."""
    if type(value) is tuple:
        return tuple(map(_perturbed_but_first, value))
    other = perturbed(value)
    is_array = isinstance(value, np.ndarray) or is_labelled(value)
    is_row = isinstance(value, list) or (is_array and value.ndim == 1)
    if is_row and len(value) > 1:
        getattr(other, "iloc", other)[0] = getattr(value, "iloc", value)[0]
    return other


def _passes_with(alter: Callable[[Any], Any], engine: CheckEngine, exercise: str) -> bool:
    """An exercise that only ever returns None has no contents to change, and so gives False."""
    solution = Respondent.of(engine.reference.namespace)
    altered: list[Call] = []

    def reply(call: Call) -> Outcome:
        outcome = solution.ask(call)
        if call.name != owner_of(exercise) or outcome.fault:
            return outcome
        other = wire.encode(alter(plain_value(outcome)))
        if other == wire.encode(plain_value(outcome)):
            return outcome
        altered.append(call)
        return replace(outcome, value=other)

    student = engine.suite.student
    student.respondent = Respondent(lambda calls: [reply(call) for call in calls])
    checks = [check for check in engine.suite.checks if check.exercise == exercise]
    try:
        for check in checks:
            student.reset()
            if any(check.attempt(example, student).failure for example in check.examples):
                return False
        return bool(altered)
    except Exception:  # the check tripped over the contents, so it does look at them
        return False
