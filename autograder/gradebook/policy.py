"""The syllabus applied to one student's term. Nothing here reads a file, a database or the clock.

Slip days go to late work in the order of the class's due dates. An extension does not change that
order, or it could move a slip day from a heavy assignment to a light one, and lower the total. Nor
does the score matter, or one more point could. Missing and excused work spends none.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

from autograder.settings.syllabus import Syllabus
from autograder.settings.times import days_after


@dataclass(frozen=True)
class Handin:
    """One student's work on one assignment: when it was due, when it came, and what it earned."""

    assignment: str
    class_due: datetime | None
    due: datetime | None  # the student's own, with any extension and accommodation
    submitted: datetime | None = None
    excused: bool = False
    score: float = 0.0
    max_score: float = 0.0
    is_exact: bool = False  # the deadline ends on the second, as under stock nbgrader
    other_rule: Callable[[float], float] | None = None  # for `late`: seconds late to points lost


class Verdict(NamedTuple):
    """What the syllabus makes of a `Handin`."""

    days_late: int  # after slip days
    penalty: float
    slip_days_used: int
    slip_days_left: int  # after this assignment, and those due before it
    last_moment: datetime | None  # to hand in with no penalty


def assess(syllabus: Syllabus, term: Iterable[Handin]) -> dict[str, Verdict]:
    """Spend a student's slip days, and charge for the days that those do not cover."""
    left, verdicts = syllabus.slip_days, {}
    for each in sorted(term, key=lambda each: place_in_term(each.assignment, each.class_due)):
        late = syllabus.rules(each.assignment).late
        last_moment = each.due and late.last_moment(each.due, left)
        days = used = 0
        seconds = 0.0
        if each.due and each.submitted and not each.excused:
            days = late.days_late(each.submitted, each.due, is_exact=each.is_exact)
            used = min(days, left)
            days, left = days - used, left - used
            if days:
                seconds = each.submitted.timestamp() - days_after(each.due, used).timestamp()
        if each.other_rule:
            penalty = each.other_rule(seconds)
        else:
            penalty = late.penalty(days, each.score, each.max_score)
        verdicts[each.assignment] = Verdict(days, penalty, used, left, last_moment)
    return verdicts


def place_in_term(assignment_id: str, class_due: datetime | None) -> tuple[float, str]:
    """Return the key by which assignments get their turn at the slip days."""
    return class_due.timestamp() if class_due else math.inf, assignment_id


class Total(NamedTuple):
    """A student's grade for the term."""

    percent: float | None  # None if nothing counts yet
    dropped: list[str]


def total(syllabus: Syllabus, scores: Mapping[str, tuple[float, float]]) -> Total:
    """Average the assignments that count, each given as its score and its points.

    `drop_lowest` drops those whose absence helps most, but keeps at least one. They need not have
    the lowest percentages: a heavy 60% may cost more than a light 50%. An assignment costs what it
    falls short of the average, times its weight. So we drop those that cost most, take the new
    average, and repeat until it stops rising. That is Dinkelbach's method, and it ends at the best.
    """
    earned, weights = {}, {}
    for id, (score, points) in scores.items():
        weight = syllabus.rules(id).weight
        weights[id] = Fraction(points if weight is None else weight)
        share = Fraction(score) / Fraction(points) if points else 0
        earned[id] = Fraction(score) if weight is None else share * weights[id]
    droppable = sorted(id for id in scores if weights[id])
    if not droppable:
        return Total(None, [])

    def average_without(dropped: list[str]) -> Fraction:
        kept = scores.keys() - dropped
        return Fraction(sum(earned[id] for id in kept), sum(weights[id] for id in kept))

    dropped: list[str] = []
    while True:
        average = average_without(dropped)
        by_cost = sorted(droppable, key=lambda id: earned[id] - average * weights[id])
        candidates = by_cost[: min(syllabus.drop_lowest, len(droppable) - 1)]
        if average_without(candidates) <= average:
            return Total(round(float(100 * average), 4), sorted(dropped))
        dropped = candidates
