"""The class report: what a TA wants to know after a batch, with links to each student's work."""

import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from autograder.gradebook.work import WorkReader
from autograder.reports.pages import render
from autograder.submission.result import Finding, Result
from autograder.submission.students import Standing

BINS = 10
MAX_SAMPLE_CHARACTERS = 3000

Addresses = Callable[[str], tuple[str, str]]  # of a student's feedback, and of their work
Passes = dict[str, Counter[tuple[int, str]]]  # by exercise, then by a test's place and title


@dataclass(frozen=True)
class ReportStyle:
    """How the report counts and names the tests of one kind of assignment."""

    test_name: str
    count_passes: Callable[[list[Result]], Passes]
    max_findings: int | None  # of one exercise, by which students are grouped
    has_mistakes_file: bool  # in which the author can name a new mistake


def _passes_of_checks(results: list[Result]) -> Passes:
    """For each exercise, how many pass each check. Two checks may share a title, not a place."""
    passes: Passes = defaultdict(Counter)
    for result in results:
        for name, exercise in result.exercises.items():
            for place, check in enumerate(exercise.checks):
                passes[name][place, check.title] += bool(check.passed)
    return passes


def _passes_of_cells(results: list[Result]) -> Passes:
    """The same for test cells, as one list: how many earn all of each cell's points."""
    passes: Counter[tuple[int, str]] = Counter()
    for result in results:
        for name, cell in result.exercises.items():
            passes[0, name] += cell.passed
    return {"": passes}


BY_CHECK = ReportStyle("check", _passes_of_checks, max_findings=None, has_mistakes_file=True)
# After its hint, a test cell's further findings only repeat that it failed.
BY_TEST_CELL = ReportStyle("test cell", _passes_of_cells, max_findings=1, has_mistakes_file=False)


@dataclass
class MistakeGroup:
    """Students who went wrong in the same way."""

    exercise: str
    finding: Finding
    students: list[str] = field(default_factory=list)
    sample: str = ""  # one student's code, where the cause is not known


@dataclass(frozen=True)
class StudentLinks:
    """A student as the report lists them. An address is empty where there is nothing to open."""

    standing: Standing
    feedback: str
    work: str

    @property
    def name(self) -> str:
        student = self.standing.student
        full_name = f"{student.first_name} {student.last_name}".strip()
        return f"{full_name} ({student.id})" if full_name else student.id


def report_page(
    assignment_id: str,
    standings: list[Standing],
    results: list[Result],
    reader: WorkReader,
    place: Path | Addresses,
    style: ReportStyle = BY_CHECK,
) -> str:
    """The report on the current `results`.

    Its links are relative to the folder where it is put, or else are those that `place` gives.
    """
    scores = [each.score for each in results if each.score is not None]
    max_score = max((each.max_score for each in results), default=0.0)
    groups = mistake_groups(results, style.max_findings)
    unexplained = [group for group in groups if not group.finding.mistake]
    for group in unexplained:
        if code := reader.read(group.students[0]).code(group.exercise):
            group.sample = code.source.rstrip()[:MAX_SAMPLE_CHARACTERS]
    # A result is the submitter's, who may have been dropped while their group goes on.
    by_id = {each.submitter: each for each in standings}
    by_id |= {each.student.id: each for each in standings}
    graded_files = {each.student: each.filename for each in results}
    return render(
        "report",
        assignment=assignment_id,
        style=style,
        scores=scores,
        max_score=max_score,
        mean=statistics.mean(scores or [0]),
        median=statistics.median(scores or [0]),
        histogram=_histogram(scores, max_score),
        passes=style.count_passes(results),
        mistakes=[group for group in groups if group.finding.mistake],
        unexplained=unexplained,
        attention=_attention(standings, results),
        students={
            id: _links(each, graded_files.get(each.submitter, ""), reader, place)
            for id, each in by_id.items()
        },
    )


def mistake_groups(results: list[Result], max_findings: int | None) -> list[MistakeGroup]:
    """Students by cause, or else by wrong outputs. The largest group comes first."""
    groups: dict[tuple[str, str], MistakeGroup] = {}
    for result in results:
        for name, exercise in result.exercises.items():
            for finding in exercise.findings[:max_findings]:
                group = groups.setdefault((name, finding.group_key), MistakeGroup(name, finding))
                if result.student not in group.students[-1:]:
                    group.students.append(result.student)
    return sorted(groups.values(), key=lambda group: -len(group.students))


def _histogram(scores: list[float], max_score: float) -> list[tuple[str, int]]:
    """A label and a count for each bar, from the top. Full marks have a bar of their own."""
    if not scores or not max_score:
        return []
    counts = Counter(int(round(BINS * score / max_score, 6)) for score in scores)
    edges = [f"{max_score * step / BINS:.3g}" for step in range(BINS + 1)]
    labels = [f"{edges[step]} to under {edges[step + 1]}" for step in range(BINS)] + edges[-1:]
    return [(labels[step], counts[step]) for step in reversed(range(BINS + 1))]


def _attention(standings: list[Standing], results: list[Result]) -> dict[str, list[str]]:
    """Each reason for a human to look, with the students whom it concerns."""
    reasons = defaultdict(list)
    for result in results:
        for note in result.ta_notes if result.status == "graded" else result.concerns:
            reasons[note].append(result.student)
    for standing in standings:
        for doubt in standing.doubts:
            reasons[doubt.evidence].append(standing.student.id)
        other_holdup = replace(standing, doubts=()).holdup
        if standing.state in ("ungraded", "graded") and other_holdup:
            reasons[other_holdup].append(standing.student.id)
    return reasons


def _links(
    standing: Standing, graded_file: str, reader: WorkReader, place: Path | Addresses
) -> StudentLinks:
    if not isinstance(place, Path):
        feedback, work = place(standing.student.id)
        return StudentLinks(standing, feedback if standing.state == "graded" else "", work)

    def first_that_exists(*paths: Path) -> str:
        found = next((path for path in paths if os.path.exists(path)), None)
        if found is None:
            return ""
        return quote(os.fsencode(os.path.relpath(found.resolve(), place.resolve())))

    student, assignment_id = standing.student.id, standing.assignment
    pages = reader.course.folder("feedback", student, assignment_id)
    submitted = reader.course.folder("submitted", standing.submitter, assignment_id)
    feedback = first_that_exists(pages / f"{assignment_id}.html", *sorted(pages.glob("*.html")))
    return StudentLinks(
        standing,
        feedback="" if standing.state == "ungraded" else feedback,  # that page is of older work
        work=first_that_exists(submitted / graded_file, submitted),
    )
