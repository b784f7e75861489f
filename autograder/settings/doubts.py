"""The kinds of doubt, and the setting `settle`, by which a course decides one once and for all."""

from typing import NamedTuple


class DoubtKind(NamedTuple):
    """What a kind of doubt is about, and the choices that a setting may name for it."""

    summary: str
    choices: tuple[str, ...]


_TIMES = ("on-time", "one-day", "collected")

KINDS = {
    # How the work came.
    "other-account": DoubtKind("handed in from another account", ("accept",)),
    "backdated": DoubtKind("written long after the time that it claims", ("claimed", "written")),
    "late-mark": DoubtKind("marked late by the LMS, with no time", _TIMES),
    "replaces-late": DoubtKind("has no time, and replaces late work", _TIMES),
    "no-time": DoubtKind("has no time, and was collected after the deadline", _TIMES),
    "unclear-time": DoubtKind("has a time that is not clear", _TIMES),
    "extension": DoubtKind("an extension under an unknown id may be theirs", ("ignore",)),
    "newer-work": DoubtKind("newer work waits in the exchange", ("ignore",)),
    "no-exchange": DoubtKind("the exchange cannot be reached", ("ignore",)),
    "after-feedback": DoubtKind("came late, after whole pages went out", ("accept",)),
    # Whose work it is.
    "partner": DoubtKind("named as a partner by another student", ("reject",)),
    "whose-work": DoubtKind("members handed in different work, in no known order", ()),
    # What a TA gave.
    "above-points": DoubtKind("a manual mark is above its points", ("keep", "cap")),
    "other-answer": DoubtKind("a manual mark may be for another answer", ("keep", "drop")),
    "stray-mark": DoubtKind("a manual mark is on work that no longer counts", ("ignore",)),
    "points-changed": DoubtKind("a manual mark may be out of other points", ("keep", "rescale")),
    # What grading found.
    "warning": DoubtKind("a test passes, but prints a warning", ("nbgrader", "accept")),
    "odd-value": DoubtKind("a test ends in a value that looks like failure", ("nbgrader", "zero")),
    "broken-test": DoubtKind("the solution itself loses points in a test", ("nbgrader", "full")),
    "answer-elsewhere": DoubtKind("an answer may be below its cell", ("nbgrader", "mark")),
    "forged": DoubtKind("a test's pass may be forged", ("keep", "zero")),
    "hard-coded": DoubtKind("an answer may be hard-coded for the tests", ("keep", "zero")),
    "rule": DoubtKind("the source does not show whether a rule is kept", ("keep", "zero")),
    "refusal": DoubtKind("points may be lost to the sandbox", ("keep", "full")),
    "limit": DoubtKind("points may be lost to a limit of the grader", ("keep", "full")),
    "charged-twice": DoubtKind("one mistake may cost points twice", ("keep", "full")),
    "several-files": DoubtKind("several files have answers that differ", ("likeliest",)),
    "wrong-file": DoubtKind("the file defines none of the exercises", ("keep", "reject")),
    "unread-file": DoubtKind("a file that was not graded may have the answers", ("keep",)),
}


def problem_with(kind: str, choice: str) -> str:
    """Say what is wrong with one entry of `settle`, or return "" if nothing is."""
    if kind not in KINDS:
        return f"there is no such kind of doubt. There are: {', '.join(KINDS)}"
    if not KINDS[kind].choices:
        return "only `autograder settle` can decide this kind"
    if choice not in KINDS[kind].choices:
        return f"it can be {' or '.join(map(repr, KINDS[kind].choices))}, and not {choice!r}"
    return ""
