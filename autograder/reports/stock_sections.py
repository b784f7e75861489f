"""What a feedback page shows of a stock assignment: each executed notebook, cell by cell.

As under stock nbgrader, that includes the hidden tests, unless the course's own feedback leaves
them out. A marking scheme is never shown.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from markupsafe import Markup

from autograder.assignment.stock import SourceCell, SourceNotebook, replace_regions
from autograder.reports.prose import StudentsProse, authors_html, prose_html
from autograder.reports.sections import Section, failing_lines
from autograder.settings.stock import Delimiters
from autograder.source.notebooks import Cell
from autograder.submission.attachments import attached_to, named_in
from autograder.submission.result import Finding, Result
from autograder.submission.students import Mark, Standing
from autograder.submission.work import Excerpt, ExecutedCell, StockWork
from autograder.submission.written import Passage

MAX_OUTPUT_CHARACTERS = 20_000  # of one output
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/svg+xml")


@dataclass
class ShownCell:
    """One cell on the page. A cell that nbgrader tracks may have a score and a comment."""

    text: Markup | None = None  # of a Markdown cell
    code: Excerpt | None = None
    failing_lines: frozenset[int] = frozenset()
    outputs: Markup | None = None
    is_answer: bool = False
    has_hidden_part: bool = False
    section: Section | None = None  # with its score
    comment: Markup | None = None

    @property
    def findings(self) -> list[Finding]:
        """The hints for a test cell, less any that only repeats the traceback in its output."""
        verdict = self.section.verdict if self.section else None
        place = self.code.place if self.code and self.outputs else None
        return [
            finding
            for finding in (verdict.findings if verdict else ())
            if finding.mistake or all(frame.place != place for frame in finding.frames)
        ]


@dataclass
class ShownNotebook:
    """One notebook on the page. It has no cells if it was not handed in."""

    filename: str
    cells: list[ShownCell]
    sections: list[Section]


def notebooks_of(standing: Standing, result: Result, work: StockWork) -> list[ShownNotebook]:
    """Each notebook of the assignment, with the student's marks in place."""
    shown = []
    prose = StudentsProse()
    for notebook in work.assignment.notebooks:
        marks = _marks_by_cell(standing, notebook)
        sections = {
            cell.grade_id: Section(
                marks[cell.grade_id],
                anchor=cell.name,
                title=cell.grade_id,
                verdict=result.exercises.get(cell.name),
            )
            for cell in notebook.cells
            if cell.has_points and cell.grade_id in marks
        }
        verdicts = [section.verdict for section in sections.values() if section.verdict]
        sources = {cell.grade_id: cell for cell in notebook.cells if cell.grade_id}
        authors_texts = {cell.released.strip() for cell in notebook.cells}
        cells = []
        for executed in work.notebooks.get(notebook.name, ()):
            source = sources.pop(executed.cell.label, None)  # a copy of a cell is a plain one
            cell = _shown(executed, source, authors_texts, work, prose)
            if cell.code:
                cell.failing_lines = failing_lines(verdicts, cell.code.place)
            if source and (mark := marks.get(source.grade_id)):
                cell.section = sections.get(source.grade_id)
                cell.comment = prose_html(mark.comment) if mark.comment else None
            cells.append(cell)
        shown.append(ShownNotebook(notebook.filename, cells, list(sections.values())))
    return shown


def _marks_by_cell(standing: Standing, notebook: SourceNotebook) -> dict[str, Mark]:
    """The scores of one notebook's cells, and the comments on its cells without points."""
    marks = (*standing.remarks, *standing.marks)
    return {mark.name: mark for mark in marks if mark.notebook == notebook.name}


def _shown(
    executed: ExecutedCell,
    source: SourceCell | None,
    authors_texts: set[str],
    work: StockWork,
    prose: StudentsProse,
) -> ShownCell:
    """A cell's text and outputs. `source` is the author's version, if nbgrader tracks the cell."""
    cell, settings = executed.cell, work.assignment.settings
    shown = ShownCell(is_answer=bool(source and source.is_answer))
    visible = cell.source
    if source and not source.is_answer:
        visible = _without(settings.mark_scheme_marks, visible, source)
        if settings.feedback_hides_tests and settings.hidden_test_marks[0] in source.source:
            visible = _without(settings.hidden_test_marks, visible, source)
            shown.has_hidden_part = True
    if settings.feedback_hides_code if cell.kind == "code" else settings.feedback_hides_text:
        visible, shown.is_answer = "", False
        cell = replace(cell, attachments={})
    if cell.kind == "code":
        shown.code = Excerpt(cell.place, 1, visible)
        # A traceback would quote the hidden test.
        if not (shown.has_hidden_part or settings.feedback_hides_outputs):
            shown.outputs = Markup("").join(_output_html(each, prose) for each in executed.outputs)
        return shown
    cell = replace(cell, source=visible)
    attachments = (*attached_to(cell), *named_in(cell, work.files))
    if visible.strip() in authors_texts:
        shown.text = authors_html(visible, attachments)
    else:
        shown.text = prose.cells([Passage(cell, attachments)])
    return shown


def _without(marks: Delimiters, text: str, source: SourceCell) -> str:
    """A cell's text less the author's regions between these marks."""
    if marks[0] not in source.source:
        return text
    if marks[0] in text:
        with suppress(ValueError):
            return replace_regions(text, marks)
    return source.released  # the marks are gone or broken, so the region cannot be told


def _output_html(output: dict[str, Any], prose: StudentsProse) -> Markup:
    """One output. HTML that the student's code made is shown in its plain form."""
    data = output.get("data")
    data = data if isinstance(data, dict) else {}
    for kind in _PICTURE_TYPES:
        if kind in data:
            figure = Cell("code", "", 0, attachments={"A figure": {kind: data[kind]}})
            return prose.files(attached_to(figure))
    if formatted := data.get("text/markdown") or data.get("text/latex"):
        return Markup('<div class="prose">{}</div>').format(prose.text(_joined(formatted)))
    if output.get("output_type") == "error":
        text = _joined(output.get("traceback"), "\n")
    else:
        text = _joined(output.get("text") or data.get("text/plain"))
    is_trouble = output.get("output_type") == "error" or output.get("name") == "stderr"
    plain = _COLOUR_CODE.sub("", text).rstrip()
    if len(plain) > MAX_OUTPUT_CHARACTERS:
        half = MAX_OUTPUT_CHARACTERS // 2
        plain = f"{plain[:half]}\n…\n{plain[-half:]}"
    html = Markup('<pre class="output{}">{}</pre>').format(" trouble" if is_trouble else "", plain)
    return html if plain else Markup()


def _joined(saved: Any, separator: str = "") -> str:
    """A text as a notebook saves it: whole, or as a list of lines."""
    text = separator.join(map(str, saved)) if isinstance(saved, list) else str(saved or "")
    return text.encode(errors="replace").decode()
