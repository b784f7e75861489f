"""Turns our results into the contents of Gradescope's results.json."""

from collections.abc import Iterable
from typing import Any

from autograder.course.result import ExerciseResult, Result
from autograder.reports.terminal import finding_text, printable

Json = dict[str, Any]


def graded(visible: Result, hidden: Result, for_staff: Iterable[str] = ()) -> Json:
    """Show the visible checks at once, and the hidden ones when grades are published."""
    tests = [
        _test(f"{name} (visible checks)", each, "visible")
        for name, each in visible.exercises.items()
    ]
    tests += [_test(name, each, "after_published") for name, each in hidden.exercises.items()]
    tests += [_staff_note(text) for text in (*hidden.doubts, *for_staff)]
    lines = [
        "The visible checks show now. Hidden checks set your score, and show later.",
        *visible.notes,
    ]
    return {"output": printable("\n".join(lines)), "output_format": "text", "tests": tests}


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


def _staff_note(text: str) -> Json:
    entry = {"name": "For the TA", "score": 0, "max_score": 0, "visibility": "hidden"}
    return entry | {"output": printable(text), "output_format": "text"}
