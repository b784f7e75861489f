"""What a feedback page says about each exercise and question."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from autograder.reports.prose import StudentsProse, prose_html
from autograder.submission.result import ExerciseResult, Result
from autograder.submission.students import Mark, Standing
from autograder.submission.work import Excerpt, LessonWork

MAX_TITLE_CHARACTERS = 100
_LEAD = re.compile(r"\s*(?:\#+ +(?P<heading>.+)|\*\*(?P<bold>[^*\n]+)\*\*[.:]?)")
_POINTS = re.compile(r" *[(\[][\d.]+ (?:points?|pts?|marks?)[)\]]", re.IGNORECASE)


class Heading(NamedTuple):
    """All that the top of a section shows."""

    mark: Mark
    title: str
    has_full_marks: bool
    checks_gave: float | None


@dataclass
class Section:
    """One exercise, question or test cell on a student's page."""

    mark: Mark
    anchor: str  # by which the class report links to it
    title: str
    comment: Markup | None = None
    verdict: ExerciseResult | None = None
    code: Excerpt | None = None
    failing_lines: frozenset[int] = frozenset()
    question: Markup | None = None
    answer: Markup | None = None
    is_undrawn: bool = False  # the answer is code that should have drawn a figure

    @property
    def has_full_marks(self) -> bool:
        """Whether it is right. Where there are no points to earn, its checks say."""
        if self.verdict and not self.mark.max_score:
            return self.verdict.passed
        return (self.mark.score or 0) >= self.mark.max_score

    @property
    def heading(self) -> Heading:
        checks_gave = self.verdict.score if self.verdict else None
        return Heading(self.mark, self.title, self.has_full_marks, checks_gave)


def sections_of(standing: Standing, result: Result, work: LessonWork | None) -> list[Section]:
    """A section for each of the student's marks, in their order."""
    sections = {
        mark.name: Section(
            mark,
            anchor=mark.name,
            title=mark.name,
            comment=prose_html(mark.comment) if mark.comment else None,
            verdict=result.exercises.get(mark.name),
        )
        for mark in standing.marks
    }
    if work:
        _add_code(sections, work)
        _add_writing(sections, work)
    return list(sections.values())


def _add_code(sections: dict[str, Section], work: LessonWork) -> None:
    for section in sections.values():
        if section.verdict and (code := work.code(section.mark.name)):
            section.code = code
            section.failing_lines = failing_lines([section.verdict], code.place)


def failing_lines(verdicts: Iterable[ExerciseResult], place: str) -> frozenset[int]:
    """The lines of one cell or file that the verdicts' tracebacks pass through."""
    findings = (finding for verdict in verdicts for finding in verdict.findings)
    frames = (frame for finding in findings for frame in finding.frames)
    return frozenset(frame.line for frame in frames if frame.place == place)


def _add_writing(sections: dict[str, Section], work: LessonWork) -> None:
    prose = StudentsProse()
    for number, question in enumerate(work.assignment.having("question"), 1):
        if section := sections.get(question.name):
            title, text = split_title(question.source)
            section.title = title or f"Question {number}"
            section.question = prose_html(text)
            section.answer = prose.cells(work.writing.answers[question.name])
            section.is_undrawn = question.name in work.writing.undrawn


def other_writing(work: LessonWork | None) -> Markup:
    """What the TA may have graded as an answer, where a question has none under it."""
    if work is None or all(work.writing.answers.values()):
        return Markup()
    prose = StudentsProse()
    pictures = [file for file in work.writing.files if file.picture_type]
    others = ", ".join(file.name for file in work.writing.files if not file.picture_type)
    named = Markup("<p>{}</p>").format(others) if others else Markup()
    return prose.cells(work.writing.unplaced) + prose.files(pictures) + named


def split_title(question: str) -> tuple[str, str]:
    """A question's title, which is the heading or bold words that open it, and its other text.

    >>> split_title("**Question 1 (3 points).** Why?")
    ('Question 1', 'Why?')
    """
    lead = _LEAD.match(question)
    if not lead:
        return "", question
    title = _POINTS.sub("", lead["heading"] or lead["bold"]).strip(" .:*#")
    rest = question[lead.end() :].strip()
    is_plain = len(title) <= MAX_TITLE_CHARACTERS and not re.search(r"[$`]", title)
    starts_a_sentence = lead["bold"] and rest[:1].islower()  # as in "**Prove** that"
    return (title, rest) if is_plain and not starts_a_sentence else ("", question)
