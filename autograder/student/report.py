"""What the visible checks show: text for a terminal, and HTML for a notebook."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from autograder.diagnosis.faults import NOT_IMPLEMENTED
from autograder.reports.pages import render
from autograder.reports.terminal import finding_text, printable
from autograder.student.blame import CHOSEN, NOT_RUN
from autograder.submission.result import ExerciseResult

HIDDEN_CHECKS_FOLLOW = "These are the visible checks. After you submit, hidden checks follow."


class Announcement(NamedTuple):
    """How one outcome of a check is announced."""

    word: str  # in text
    phrase: str  # in HTML
    sign: str
    colour: str


PASSES = Announcement("passes", "passes.", "✓", "#2e7d32")
FAILS = Announcement("FAILS", "fails.", "✗", "#b3261e")
TO_DO = Announcement("still to do", "is still to do.", "○", "#808080")
UNCHECKED = Announcement("not checked", "is not checked.", "○", "#808080")
ANSWERED = Announcement("is one of the options", "is one of the options.", "○", "#808080")
_BY_CAUSE = {NOT_IMPLEMENTED: TO_DO, NOT_RUN: UNCHECKED, CHOSEN: ANSWERED}


def state_of(result: ExerciseResult) -> Announcement:
    """Work that is not yet written, or not yet run, is not called a failure."""
    return _BY_CAUSE.get(result.mistake or "", PASSES if result.passed else FAILS)


def check_text(results: dict[str, ExerciseResult], notes: Sequence[str] = ()) -> str:
    """A line for each exercise, with the first thing to mend below each that fails."""
    lines = []
    for name, result in results.items():
        lines.append(f"{name}: {state_of(result).word}")
        if result.findings:
            lines.append(textwrap.indent(finding_text(result.findings[0]), "    ") + "\n")
    lines += notes
    if any(map(_was_checked, results.values())):
        lines.append(HIDDEN_CHECKS_FOLLOW)
    return printable("\n".join(lines).rstrip())


def check_html(exercise: str, result: ExerciseResult) -> str:
    """The same for one exercise, with its plot. Every value is escaped."""
    return render(
        "check",
        exercise=exercise,
        state=state_of(result),
        finding=result.findings[0] if result.findings else None,
        outlook=HIDDEN_CHECKS_FOLLOW if _was_checked(result) else None,
    )


def _was_checked(result: ExerciseResult) -> bool:
    return state_of(result) in (PASSES, FAILS)
