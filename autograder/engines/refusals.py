"""Tells the student and the TA when points were lost to the sandbox, and not to a mistake."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from autograder.diagnosis.faults import where
from autograder.runtime.outcomes import Fault
from autograder.submission.result import Result

_RULE = (
    "During grading, code cannot start a process, use the network, or reach files other than "
    "the assignment's and its own."
)
_WAY_ON = "If the work is right, grade it by hand, or read it and then use --unconfined."


def with_refusals(
    result: Result, in_calls: Mapping[str, Fault], in_statements: Sequence[Fault]
) -> Result:
    """Add a note and a warning for each refusal that cost points, or may have.

    `in_calls` holds a refusal for each exercise that met one. `in_statements` are those of the
    notebook's top-level statements, which can cost points only through what they left undefined.
    """
    failed = [name for name, exercise in result.exercises.items() if not exercise.passed]
    reasons = [
        f"{name} lost points because the sandbox refused {_what(in_calls[name])}."
        for name in failed
        if name in in_calls
    ]
    unexplained = [name for name in failed if name not in in_calls]
    if unexplained and in_statements:
        reasons.append(
            f"The sandbox refused {_what(in_statements[0])}. "
            f"That may be why {', '.join(unexplained)} lost points."
        )
    if not reasons:
        return result
    return replace(
        result,
        notes=(*result.notes, " ".join([*reasons, _RULE])),
        doubts=(*result.doubts, " ".join([*reasons, _WAY_ON])),
    )


def _what(fault: Fault) -> str:
    return f"what the code tried{where(fault)} ({fault.type_name}: {fault.text})"
