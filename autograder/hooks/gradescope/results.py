"""Turns our results into the contents of Gradescope's results.json."""

from collections.abc import Iterable
from typing import Any

from autograder.course.result import ExerciseResult, Result
from autograder.reports.terminal import finding_text, printable

Json = dict[str, Any]
FOR_STAFF = "for_the_ta"


def graded(visible: Result | None, hidden: Result, for_staff: Iterable[str] = ()) -> Json:
    """Show the visible checks at once, if there was time for them, and the hidden ones later.

    Notes for the staff are no tests, since one hidden test would hide the student's total.
    """
    tests = [
        _test(f"{name} (visible checks)", each, "visible")
        for name, each in (visible.exercises if visible else {}).items()
    ]
    tests += [_test(name, each, "after_published") for name, each in hidden.exercises.items()]
    lines = [
        "The visible checks show now." if visible else "No time was left for the visible checks.",
        "Hidden checks set your score, and show later.",
        *(visible.notes if visible else ()),
    ]
    return {
        "output": printable("\n".join(lines)),
        "output_format": "text",
        "stdout_visibility": "hidden",
        "extra_data": {FOR_STAFF: [printable(text) for text in (*hidden.doubts, *for_staff)]},
        "tests": tests,
    }


def unreadable(reason: str) -> Json:
    """Give no points, for a reason that the student can mend."""
    output = printable(f"{reason} Please hand it in again.")
    return {"score": 0, "output": output, "output_format": "text"}


def _test(name: str, result: ExerciseResult, visibility: str) -> Json:
    parts = [*map(finding_text, result.findings), result.help_note]
    return {
        "name": name,
        "score": result.score,
        "max_score": result.max_score,
        "status": "passed" if result.passed else "failed",
        "output": printable("\n\n".join(parts).strip()),
        "output_format": "text",
        "visibility": visibility,
    }
