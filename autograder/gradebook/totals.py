"""Each student's total for the term: which assignments count, and what holds a total back."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from autograder.gradebook import policy
from autograder.settings.syllabus import Syllabus
from autograder.submission.students import Standing


class TermTotal(NamedTuple):
    """One student's row of `export --totals`."""

    student: str
    scores: dict[str, float]  # of the assignments that count, with any that are dropped
    excused: list[str]
    dropped: list[str]
    percent: float | None
    holdups: list[str]  # why there is no total
    open: list[str]  # not handed in, and not yet due


def term_totals(
    syllabus: Syllabus, standings: Iterable[Standing], now: datetime
) -> list[TermTotal]:
    """Total the standings of all assignments, for each student."""
    by_student = defaultdict(list)
    for standing in standings:
        by_student[standing.student.id].append(standing)
    return [_total(syllabus, student, own, now) for student, own in sorted(by_student.items())]


def _total(syllabus: Syllabus, student: str, own: list[Standing], now: datetime) -> TermTotal:
    counted, excused, holdups, still_open = {}, [], [], []
    for each in own:
        id, weight = each.assignment, syllabus.rules(each.assignment).weight
        if each.excused:
            excused.append(id)
        elif each.is_absent:
            if each.last_moment and each.last_moment < now:
                counted[id] = (0.0, each.max_score)
            else:
                still_open.append(id)
        elif each.final and weight and not each.max_score:
            holdups.append(f"{id}: has a score out of 0 points, which cannot be weighted")
        elif each.final:
            counted[id] = (each.score, each.max_score)
        elif weight != 0:
            holdups.append(f"{id}: {each.holdup}")
    percent, dropped = (None, []) if holdups else policy.total(syllabus, counted)
    if percent is None and not holdups:
        holdups.append("has no grade that counts yet")
    scores = {id: score for id, (score, _) in counted.items()}
    return TermTotal(student, scores, excused, dropped, percent, holdups, still_open)
