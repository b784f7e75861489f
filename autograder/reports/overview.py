"""The class report: what a TA wants to know after a batch."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from autograder.course.result import Finding, Result
from autograder.course.students import Standing
from autograder.reports.pages import render

BINS = 10


@dataclass
class Group:
    """Students who went wrong in the same way."""

    exercise: str
    finding: Finding
    students: list[str] = field(default_factory=list)


def report_page(
    assignment_id: str,
    standings: list[Standing],
    results: list[Result],
    sample: Callable[[str, str], str],
) -> str:
    """`sample` gives a student's code for an exercise."""
    scores = [each.score for each in results if each.score is not None]
    max_score = max((each.max_score for each in results), default=0.0)
    groups: dict[tuple[str, str], Group] = {}
    passes: dict[str, Counter[tuple[int, str]]] = defaultdict(Counter)
    for result in results:
        for name, exercise in result.exercises.items():
            for index, check in enumerate(exercise.checks):
                passes[name][index, check.title] += bool(check.passed)
            for finding in exercise.findings:
                key = name, finding.mistake or finding.signature
                groups.setdefault(key, Group(name, finding)).students.append(result.student)
    ranked = sorted(groups.values(), key=lambda group: -len(group.students))
    return render(
        "overview",
        assignment=assignment_id,
        scores=scores,
        max_score=max_score,
        mean=statistics.mean(scores or [0]),
        median=statistics.median(scores or [0]),
        histogram=_histogram(scores, max_score),
        passes=passes,
        mistakes=[group for group in ranked if group.finding.mistake],
        unexplained=[group for group in ranked if not group.finding.mistake],
        attention=_attention(standings, results),
        sample=sample,
    )


def _histogram(scores: list[float], max_score: float) -> list[tuple[str, int]]:
    """Full marks have a bar of their own."""
    counts = Counter(int(round(BINS * score / max_score, 6)) for score in scores)
    edges = [f"{max_score * step / BINS:.3g}" for step in range(BINS + 1)]
    labels = [f"{edges[step]} to under {edges[step + 1]}" for step in range(BINS)] + edges[-1:]
    return [(labels[step], counts[step]) for step in reversed(range(BINS + 1))] if scores else []


def _attention(standings: list[Standing], results: list[Result]) -> dict[str, list[str]]:
    reasons = defaultdict(list)
    for result in results:
        for concern in result.concerns:
            reasons[concern].append(result.student)
    for standing in standings:
        if standing.state in ("ungraded", "graded") and standing.holdup:
            reasons[standing.holdup].append(standing.student.id)
    return reasons
