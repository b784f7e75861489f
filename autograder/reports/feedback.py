"""The feedback page: a student's total, and under it a list of blocks.

A block is a piece of HTML, such as a heading with a score, a listing or a comment, and most are
macros in `templates/blocks.html`. Work on a lesson gives a section for each exercise and question.
Work on a stock assignment gives a table of scores, and then each notebook as it ran, cell by cell.
As under nbgrader, that includes the hidden tests, unless the course's own feedback leaves them out.
A marking scheme is never shown.

That is the whole page. `restricted` makes the one for while others may still hand in.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from markupsafe import Markup, escape

from autograder.assignment.stock import (
    COLOUR_CODE,
    HiddenLines,
    SourceCell,
    SourceNotebook,
    replace_regions,
)
from autograder.reports.pages import block, render
from autograder.reports.prose import StudentsProse, authors_html, prose_html
from autograder.settings.stock import Delimiters
from autograder.source.notebooks import Cell
from autograder.submission.attachments import attached_to, named_in
from autograder.submission.result import ExerciseResult, Finding, Result
from autograder.submission.students import Mark, Standing
from autograder.submission.work import Excerpt, ExecutedCell, LessonWork, StockWork
from autograder.submission.written import Passage

MAX_TITLE_CHARACTERS = 100
_LEAD = re.compile(r"\s*(?:\#+ +(?P<heading>.+)|\*\*(?P<bold>[^*\n]+)\*\*[.:]?)")
_POINTS = re.compile(r" *[(\[][\d.]+ (?:points?|pts?|marks?)[)\]]", re.IGNORECASE)
MAX_OUTPUT_CHARACTERS = 20_000  # of one output
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/svg+xml")

Blocks = Iterator[Markup]


def feedback_page(standing: Standing, result: Result, blocks: Iterable[Markup] = ()) -> str:
    """The page that a student gets back. The blocks are shown once the work has a score."""
    shown = blocks if standing.state == "graded" else ()
    return render("feedback", standing=standing, result=result, blocks=shown)


class Score(NamedTuple):
    """A mark, as a heading or a table shows it."""

    mark: Mark
    title: str
    anchor: str  # by which the class report links to it
    has_full_marks: bool
    checks_gave: float | None


def score_of(mark: Mark, title: str, anchor: str, verdict: ExerciseResult | None) -> Score:
    """Where there are no points to earn, the checks say whether an answer is right."""
    if verdict and not mark.max_score:
        has_full_marks = verdict.passed
    else:
        has_full_marks = (mark.score or 0) >= mark.max_score
    return Score(mark, title, anchor, has_full_marks, verdict.score if verdict else None)


@lru_cache(maxsize=1024)
def heading(score: Score, tag: str) -> Markup:
    """A section's title, score and rubric items. It is cached, as many students get the same."""
    ticked = [(points, prose_html(text)) for points, text in score.mark.rubric]
    return block("heading", score, tag) + (block("rubric", ticked) if ticked else Markup())


@lru_cache(maxsize=1024)
def verdict_block(result: ExerciseResult, plots: bool = True) -> Markup:
    """What the checks found in one exercise. It is cached, as many students get the same."""
    return block("verdict", result, plots)


def listing(excerpt: Excerpt, verdicts: Iterable[ExerciseResult]) -> Markup:
    """A student's code with line numbers. The lines to mend, or in tracebacks, stand out.

    As a template, this took a third of the time for a page.
    """
    findings = (finding for verdict in verdicts for finding in verdict.findings)
    frames = (frame for finding in findings for frame in finding.to_mend or finding.frames)
    marked = {frame.line for frame in frames if frame.place == excerpt.place}
    numbers, lines = zip(*excerpt.lines, strict=True)
    escaped = str(escape("\n".join(lines))).split("\n")
    rows = []
    for number, line in zip(numbers, escaped, strict=True):
        tag = "mark" if number in marked else "span"
        rows.append(f'<{tag} data-line="{number}">{line}\n</{tag}>')
    return Markup(f'<pre class="listing">{"".join(rows)}</pre>')


# A lesson


def lesson_blocks(work: LessonWork, standing: Standing, result: Result) -> Blocks:
    """A section for each of the student's marks, in their order."""
    prose = StudentsProse()
    questions = {}
    for number, question in enumerate(work.assignment.having("question"), 1):
        title, text = split_title(question.source)
        written = list(_question(text, question.name, work, prose))
        questions[question.name] = title or f"Question {number}", written
    for mark in standing.marks:
        title, written = questions.get(mark.name, (mark.name, []))
        verdict = result.exercises.get(mark.name)
        score = score_of(mark, title, mark.name, verdict)
        comment = prose_html(mark.comment) if mark.comment else None
        blocks = [heading(score, "h2"), *written]
        if comment:
            blocks.append(block("comment", comment))
        if verdict:
            if code := work.code(mark.name):
                is_open = bool(comment) or not score.has_full_marks
                blocks.append(block("folded_code", code.place, listing(code, [verdict]), is_open))
            blocks.append(verdict_block(verdict))
        yield block("section", blocks, score.anchor)
    if not all(work.writing.answers.values()):
        yield from _other_writing(work)


def _question(text: str, name: str, work: LessonWork, prose: StudentsProse) -> Blocks:
    if question := prose_html(text):
        yield block("prose", question, "question")
    if answer := prose.cells(work.writing.answers[name]):
        yield block("paragraph", "Your answer", "label")
        yield block("prose", answer, "answer")
    if name in work.writing.undrawn:
        yield block("paragraph", "Your code drew no figure when we ran it.")


def _other_writing(work: LessonWork) -> Blocks:
    """What the TA may have graded as an answer, where a question has none under it."""
    prose = StudentsProse()
    pictures = [file for file in work.writing.files if file.picture_type]
    others = ", ".join(file.name for file in work.writing.files if not file.picture_type)
    named = Markup("<p>{}</p>").format(others) if others else Markup()
    if html := prose.cells(work.writing.unplaced) + prose.files(pictures) + named:
        yield block("title", "Your other writing, pictures and files")
        remark = "These stand under no question. The TA is shown them too."
        yield block("paragraph", remark, "aside")
        yield block("prose", html, "answer")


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


# A stock assignment


def stock_blocks(work: StockWork, standing: Standing, result: Result) -> Blocks:
    """A table of scores, and a section for each cell of each notebook that was run."""
    prose = StudentsProse()
    cells = (each.cell for notebook in work.notebooks.values() for each in notebook)
    code = (cell.source for cell in cells if cell.kind == "code")
    hidden = HiddenLines(work.assignment.settings, code)
    pages = [
        _NotebookPage(notebook, standing, result, work, prose, hidden)
        for notebook in work.assignment.notebooks
    ]
    rows = [(page.filename, bool(page.cells), page.scores.values()) for page in pages]
    yield block("score_table", rows)
    for page in pages:
        yield from page.blocks()


class _NotebookPage:
    """One notebook's part of the page. It has no cells if the notebook was not handed in."""

    def __init__(
        self,
        notebook: SourceNotebook,
        standing: Standing,
        result: Result,
        work: StockWork,
        prose: StudentsProse,
        hidden: HiddenLines,
    ) -> None:
        self.filename = notebook.filename
        self.cells = work.notebooks.get(notebook.name, [])
        self._files, self._settings, self._prose = work.files, work.assignment.settings, prose
        self._hidden = hidden
        self._authors_texts = {cell.released.strip() for cell in notebook.cells}
        # All the rest are by nbgrader's label of a cell.
        self._sources = {cell.grade_id: cell for cell in notebook.cells if cell.grade_id}
        marks = (*standing.remarks, *standing.marks)
        self._marks = {mark.name: mark for mark in marks if mark.notebook == notebook.name}
        self._verdicts: dict[str, ExerciseResult] = {}
        self.scores: dict[str, Score] = {}
        for label, cell in self._sources.items():
            if cell.has_points and label in self._marks:
                if verdict := result.exercises.get(cell.name):
                    self._verdicts[label] = verdict
                self.scores[label] = score_of(self._marks[label], label, cell.name, verdict)

    def blocks(self) -> Blocks:
        if self.cells:
            yield block("title", self.filename)
        unseen = dict(self._sources)
        for executed in self.cells:
            source = unseen.pop(executed.cell.label, None)  # a copy of a cell is a plain one
            label = source.grade_id if source else ""
            blocks = list(self._content(executed, source, self._verdicts.get(label)))
            mark = self._marks.get(label)
            if mark and mark.comment and (comment := prose_html(mark.comment)):
                blocks.append(block("comment", comment))
            if score := self.scores.get(label):
                yield block("section", [heading(score, "h3"), *blocks], score.anchor, boxed=True)
            else:
                yield block("section", blocks)

    def _content(
        self, executed: ExecutedCell, source: SourceCell | None, verdict: ExerciseResult | None
    ) -> Blocks:
        """A cell's text, outputs and hints. `source` is the author's, if nbgrader tracks it."""
        cell, settings = executed.cell, self._settings
        text, has_hidden_part = cell.source, False
        is_answer = bool(source and source.is_answer)
        if source and not is_answer:
            text = _without(settings.mark_scheme_marks, text, source)
            if settings.feedback_hides_tests and settings.hidden_test_marks[0] in source.source:
                text, has_hidden_part = _without(settings.hidden_test_marks, text, source), True
        if settings.feedback_hides_code if cell.kind == "code" else settings.feedback_hides_text:
            text, is_answer, cell = "", False, replace(cell, attachments={})

        if is_answer:
            yield block("paragraph", "Your answer", "label")
        if cell.kind != "code":
            yield block("prose", self._markdown(cell, text), "answer" if is_answer else "")
        elif text.strip():
            yield listing(Excerpt(cell.place, 1, text), self._verdicts.values())

        outputs = Markup()
        if has_hidden_part:  # and so no outputs, where a traceback would quote the hidden test
            yield block("paragraph", "This cell also has hidden tests.", "aside")
        elif any(self._hidden.are_quoted_in(_text_of(each)) for each in executed.outputs):
            remark = "This cell's output is left out, because it shows a hidden test."
            yield block("paragraph", remark, "aside")
            if verdict:  # its hints may have that test's inputs, and come before how it failed
                yield from _hints(verdict.findings[-1:], None)
            return
        elif cell.kind == "code" and not settings.feedback_hides_outputs:
            outputs = Markup().join(output_block(each, self._prose) for each in executed.outputs)
            yield outputs
        if verdict:
            yield from _hints(verdict.findings, cell.place if outputs else None)

    def _markdown(self, cell: Cell, text: str) -> Markup:
        cell = replace(cell, source=text)
        attachments = (*attached_to(cell), *named_in(cell, self._files))
        if text.strip() in self._authors_texts:
            return authors_html(text, attachments)
        return self._prose.cells([Passage(cell, attachments)])


def _hints(findings: Iterable[Finding], place_shown: str | None) -> Blocks:
    """A test cell's findings, less any that only repeats the traceback in its output."""
    shown = (
        finding
        for finding in findings
        if finding.mistake or all(frame.place != place_shown for frame in finding.frames)
    )
    for index, finding in enumerate(shown):
        yield block("hint", finding, plots=index == 0)


def _without(marks: Delimiters, text: str, source: SourceCell) -> str:
    """A cell's text less the author's regions between these marks."""
    if marks[0] not in source.source:
        return text
    if marks[0] in text:
        with suppress(ValueError):
            return replace_regions(text, marks)
    return source.released  # the marks are gone or broken, so the region cannot be told


def output_block(output: dict[str, Any], prose: StudentsProse) -> Markup:
    """One output. HTML that the student's code made is shown in its plain form."""
    data = _data_of(output)
    for kind in _PICTURE_TYPES:
        if kind in data:
            figure = Cell("code", "", 0, attachments={"A figure": {kind: data[kind]}})
            return prose.files(attached_to(figure))
    if formatted := data.get("text/markdown") or data.get("text/latex"):
        return block("prose", prose.text(_joined(formatted)))
    is_error = output.get("output_type") == "error" or output.get("name") == "stderr"
    plain = COLOUR_CODE.sub("", _text_of(output)).rstrip()
    if len(plain) > MAX_OUTPUT_CHARACTERS:
        half = MAX_OUTPUT_CHARACTERS // 2
        plain = f"{plain[:half]}\n…\n{plain[-half:]}"
    return block("output", plain, is_error) if plain else Markup()


def _text_of(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return _joined(output.get("traceback"), "\n")
    return _joined(output.get("text") or _data_of(output).get("text/plain"))


def _data_of(output: dict[str, Any]) -> dict[str, Any]:
    data = output.get("data")
    return data if isinstance(data, dict) else {}


def _joined(saved: Any, separator: str = "") -> str:
    """A text as a notebook saves it: whole, or as a list of lines."""
    text = separator.join(map(str, saved)) if isinstance(saved, list) else str(saved or "")
    return text.encode(errors="replace").decode()
