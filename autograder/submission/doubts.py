"""A doubt: what the grader cannot settle, and could change a grade. It waits for a person.

An engine stores the doubts that grading finds with the result. `gradebook/doubts.py` derives the
rest, works out the grade of each choice, and applies the decisions.
"""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from autograder.settings.doubts import KINDS

NO_WORK = "no work"  # a choice's `attempt`, if the student is to count as not having handed in
IN_EXCHANGE = "in the exchange"  # a choice's `attempt`, if that has yet to be collected


class ManualScore(Struct, frozen=True):
    """The numbers in a person's mark."""

    score: float | None = None
    extra_credit: float = 0.0
    flagged: bool = False
    former_points: float | None = None


class MarkDetails(Struct, frozen=True):
    """What an undo puts back beside the numbers. The fields are those of `ManualMark`."""

    points: float | None = None
    answer: str = ""
    rubric: tuple[str, ...] = ()
    adjustment: float = 0.0
    base: float | None = None


class Choice(Struct, frozen=True, omit_defaults=True):
    """One way to settle a doubt. Of the fields for its effect, it sets those that it needs."""

    name: str  # as `autograder settle` takes it
    meaning: str
    scores: dict[str, float | None] = {}  # automatic ones, by item. None: for a TA to mark
    mark: ManualScore | None = None  # what the manual mark of the doubt's item becomes
    time: datetime | None = None  # when the work counts as handed in
    due: datetime | None = None
    attempt: str = ""  # the folder of another attempt, which then counts
    file: str = ""  # another of the student's files, which is then graded
    # The total under this choice, which the Ledger fills in. None if that takes more grading.
    grade: float | None = None

    @property
    def is_an_edit(self) -> bool:
        """Whether it changes what is stored, so that the doubt does not come up again."""
        return self.mark is not None or self.attempt not in ("", NO_WORK)


class Settlement(Struct, frozen=True):
    """Who chose what, when and why. A course's setting has no time."""

    choice: str
    by: str
    at: datetime | None = None
    reason: str = ""


class Doubt(Struct, frozen=True, omit_defaults=True):
    """One question about one student's work. Until it is settled, its first choice is shown."""

    kind: str  # a key of KINDS
    item: str  # the exercise, question or cell, or "" if it is about more than one
    evidence: str  # for staff alone: it may quote a hidden test
    choices: tuple[Choice, ...]
    likeness: str = ""  # doubts of one kind and item are listed together if this is the same
    student: str = ""
    digest: str = ""  # of what it is about. A decision holds while this is the same
    mark: ManualScore | None = None  # the manual mark as it was found, for an undo
    details: MarkDetails | None = None  # the rest of that mark, once a decision has edited it
    attempt: str = ""  # likewise the attempt that counted
    settlement: Settlement | None = None

    @property
    def summary(self) -> str:
        """What it is about in a few words, with no evidence."""
        return KINDS[self.kind].summary + (f" ({self.item})" if self.item else "")

    def choice(self, name: str) -> Choice | None:
        return next((each for each in self.choices if each.name == name), None)

    @property
    def chosen(self) -> Choice | None:
        return self.choice(self.settlement.choice) if self.settlement else None


def digest_of_mark(notebook: str, name: str, score: float, points: float) -> str:
    """Identify a manual score by its share of the points, so that rescaling keeps a decision."""
    return f"{notebook}/{name} {score / points if points else score:.5f}"


def may_deserve_more(
    kind: str, evidence: str, scores: Mapping[str, tuple[float, float]], keep: str = "keep"
) -> Doubt:
    """Doubt that points were rightly lost. `scores` has each item's score and its maximum."""
    full = Choice("full", "give all the points", {name: most for name, (_, most) in scores.items()})
    return _about_scores(
        kind, evidence, {name: own for name, (own, _) in scores.items()}, keep, full
    )


def may_deserve_none(
    kind: str, evidence: str, scores: Mapping[str, float], keep: str = "keep"
) -> Doubt:
    """Doubt that these scores were rightly earned."""
    zero = Choice("zero", "give no points", dict.fromkeys(scores, 0.0))
    return _about_scores(kind, evidence, scores, keep, zero)


def _about_scores(
    kind: str, evidence: str, scores: Mapping[str, float], keep: str, other: Choice
) -> Doubt:
    meaning = "keep nbgrader's score" if keep == "nbgrader" else "keep the automatic score"
    item = next(iter(scores)) if len(scores) == 1 else ""
    return Doubt(kind, item, evidence, (Choice(keep, meaning, dict(scores)), other))
