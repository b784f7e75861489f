"""The doubts that either engine can find: points that may be lost to something but a mistake."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from autograder.runtime.outcomes import Fault
from autograder.submission.doubts import Choice, Doubt, may_deserve_more
from autograder.submission.model import LIKELIEST, Submission
from autograder.submission.result import Result

_RULE = (
    "During grading, code cannot start a process, use the network, or reach files other than "
    "the assignment's and its own."
)
_REMEDY = "To run it all the same, read it and then grade with --unconfined."


def lost_points(result: Result) -> list[str]:
    """Name the exercises that lost points, less any that a TA is to mark."""
    unscored = (each for each in result.cells if each.score is None)
    for_a_ta = {n for each in unscored for n in (each.grade_id, f"{each.notebook}/{each.grade_id}")}
    return [
        name
        for name, each in result.exercises.items()
        if each.score < each.max_score and name not in for_a_ta
    ]


def attempted(result: Result, names: Iterable[str]) -> list[str]:
    """Leave out the exercises whose stub is still there, which nothing else can have cost."""
    return [name for name in names if result.exercises[name].mistake != "not_implemented"]


def with_doubt(result: Result, kind: str, evidence: str, names: Collection[str]) -> Result:
    """Add the doubt that these exercises rightly lost points, if any of them did."""
    lost = {name: result.exercises[name] for name in lost_points(result) if name in names}
    if not lost:
        return result
    doubt = may_deserve_more(kind, evidence, {n: (e.score, e.max_score) for n, e in lost.items()})
    return replace(result, doubts=(*result.doubts, doubt))


def doubted_or_noted(result: Result, kind: str, sentences: Sequence[str]) -> Result:
    """Doubt all lost points for what these sentences say. With none lost, they are information."""
    doubted = with_doubt(result, kind, " ".join(sentences), result.exercises)
    return (
        replace(result, ta_notes=(*result.ta_notes, *sentences)) if doubted is result else doubted
    )


def with_refusals(
    result: Result, in_calls: Mapping[str, Fault], in_statements: Mapping[str, Fault]
) -> Result:
    """Add a note and a doubt for each refusal of the sandbox that cost points, or may have.

    Both mappings are by exercise. `in_calls` has a refusal that its own calls met, and
    `in_statements` one that a statement of the notebook met, on which it may depend.
    """
    reasons, lost = [], lost_points(result)
    for name in filter(in_calls.__contains__, lost):
        reasons.append(f"{name} lost points because the sandbox refused {_what(in_calls[name])}.")
        result = with_doubt(result, "refusal", f"{reasons[-1]} {_REMEDY}", [name])
    others = [name for name in attempted(result, lost) if name in in_statements]
    if others := [name for name in others if name not in in_calls]:
        reasons.append(
            f"The sandbox refused {_what(in_statements[others[0]])}. "
            f"That may be why {', '.join(others)} lost points."
        )
        result = with_doubt(result, "refusal", f"{reasons[-1]} {_REMEDY}", others)
    return (
        replace(result, notes=(*result.notes, " ".join([*reasons, _RULE]))) if reasons else result
    )


def _what(fault: Fault) -> str:
    return f"what the code tried{fault.where} ({fault.type_name}: {fault.text})"


def with_other_files(submission: Submission, grade: Callable[[Submission], Result]) -> Result:
    """Grade a submission, with a doubt if another of the student's files could change the score."""
    result = grade(dataclasses.replace(submission, rivals={}) if submission.rivals else submission)
    if result.status != "graded":
        return result
    if submission.unread:
        result = doubted_or_noted(result, "unread-file", submission.unread)
    if not submission.rivals:
        return result
    choices = [Choice(submission.name, f"count {submission.filename}")]
    differs = submission.name != LIKELIEST  # a person's choice stays, so that it can be undone
    for name, rival in submission.rivals.items():
        other = grade(rival)
        is_comparable = other.status == "graded" and not rival.has_other_writing
        scores = _scores(other) if is_comparable else {}
        differs |= scores != _scores(result)
        choices.append(Choice(name, f"count {rival.filename}", scores, file=rival.filename))
    others = ", ".join(each.filename for each in submission.rivals.values())
    evidence = f"Graded {submission.filename}. There are other answers in {others}."
    if not differs:
        return replace(result, ta_notes=(*result.ta_notes, f"{evidence} They score the same."))
    doubt = Doubt("several-files", "", evidence, tuple(choices))
    return replace(result, doubts=(doubt, *result.doubts))


def _scores(result: Result) -> dict[str, float | None]:
    return {name: each.score for name, each in result.exercises.items()}
