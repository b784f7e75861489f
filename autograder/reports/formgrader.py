"""The notebook that the formgrader shows: a student's code and writing, with our verdicts.

The formgrader renders Markdown unescaped, in a page that holds the TA's credentials. So no text
of a student's goes in as Markdown: we render it, and put in the finished HTML.
"""

import re
from functools import cache

from markupsafe import Markup

from autograder.assignment.lesson_cells import LessonCell
from autograder.assignment.model import CHECK_PREFIX
from autograder.reports.feedback import verdict_block
from autograder.reports.notebooks import cell, notebook_bytes
from autograder.reports.pages import render
from autograder.reports.prose import StudentsProse, prose_html
from autograder.source.new_notebooks import Json
from autograder.submission.result import Result
from autograder.submission.work import LessonWork
from autograder.submission.written import PLACEHOLDERS

_HTML_OR_PICTURE = re.compile(r"</?[a-z]+[^<>$]*>|!\[")
_NO_ANSWER = Markup("<p><em>No answer.</em></p>")
_MAYBE_ELSEWHERE = Markup(
    '<p><em>No answer here, but it may be among <a href="#other-writing">their other writing, '
    "pictures and files</a>.</em></p>"
)
_UNDRAWN = Markup(
    "<p><em>No figure was drawn when this was graded. Any picture above was saved by the student."
    "</em></p>"
)
_ALSO_FILES = Markup('<p><em>They also handed in <a href="#other-writing">{}</a>.</em></p>')


def formgrader_notebook(work: LessonWork, points: dict[str, float], result: Result) -> bytes:
    """The notebook for autograded/. `points` has the most that each exercise can earn."""
    cells = [
        cell("markdown", _style()),
        _html_cell(Markup(render("formgrader_heading", result=result))),
    ]
    prose = StudentsProse()
    shown: dict[str, str] = {}  # each piece of code, and the first exercise that it is shown for
    for asked in work.assignment.having("exercise", "question"):
        if asked.role == "question":
            cells += [_question_cell(asked), _answer_cell(asked, work, prose)]
        else:
            cells.append(_code_cell(asked.name, work, shown))
            cells.append(_verdict_cell(asked.name, points.get(asked.name, 0), result))
    return notebook_bytes([*cells, *_other_writing(work, prose), *_other_code(work, shown)])


@cache
def _style() -> str:
    return render("formgrader_style")


def _question_cell(question: LessonCell) -> Json:
    """Our rendering needs no network for mathematics, but would show an author's HTML as text."""
    if _HTML_OR_PICTURE.search(question.source):
        return cell("markdown", question.source)
    return _html_cell(prose_html(question.source))


def _answer_cell(question: LessonCell, work: LessonWork, prose: StudentsProse) -> Json:
    writing = work.writing
    html = prose.cells(writing.answers[question.name])
    if question.name in writing.undrawn:
        html += _UNDRAWN
    if not html:
        html = _NO_ANSWER if writing.is_blank(question.name) else _MAYBE_ELSEWHERE
    elif writing.files:
        html += _ALSO_FILES.format(", ".join(file.name for file in writing.files))
    return _html_cell(html, question.name, question.points)


def _code_cell(exercise: str, work: LessonWork, shown: dict[str, str]) -> Json:
    source = "# Not found."
    if code := work.code(exercise):
        first = shown.setdefault(code.source, exercise)
        source = code.source if first == exercise else f"# See {first}, above."
    return cell("code", source, exercise, answer=True)


def _verdict_cell(exercise: str, points: float, result: Result) -> Json:
    """The cell that holds an exercise's score, with what the checks found as its output."""
    check = cell("code", f'check("{exercise}")', CHECK_PREFIX + exercise, points=points)
    if verdict := result.exercises.get(exercise):
        data = {"text/html": f'<div class="verdict">{verdict_block(verdict, False)}</div>'}
        check["outputs"] = [{"output_type": "display_data", "data": data, "metadata": {}}]
    return check


def _other_writing(work: LessonWork, prose: StudentsProse) -> list[Json]:
    """Whatever might be an answer, and stands under no question."""
    writing = work.writing
    parts = [*(prose.cells([each]) for each in writing.unplaced), prose.files(writing.files)]
    if not any(parts):
        return []
    heading = Markup('<h2 id="other-writing">Other writing, pictures and files</h2>')
    return [_html_cell(heading + Markup("<hr>").join(filter(None, parts)))]


def _other_code(work: LessonWork, shown: dict[str, str]) -> list[Json]:
    """The student's own code that is not shown under an exercise or a question."""
    known = {each.released.strip() for each in work.assignment.cells} | {"", *PLACEHOLDERS}
    known |= {source.strip() for source in shown}
    known |= {each.source.strip() for answer in work.writing.answers.values() for each in answer}
    sources = [each.source for each in work.submission.code if each.source.strip() not in known]
    sources += [f"# {name!a}\n{source}" for name, source in work.submission.modules.items()]
    if not sources:
        return []
    heading = cell("markdown", "## The rest of the student's code")
    return [heading, *(cell("code", source) for source in sources)]


def _html_cell(html: Markup, label: str = "", points: float | None = None) -> Json:
    """A Markdown cell that the formgrader shows just as `html` has it.

    Markdown passes a <div> through untouched up to the first blank line, so it gets no line
    break. nbconvert rewrites what looks like a link, so it gets no bracket. The class keeps
    MathJax, whose commands can add links and styles, out of it.
    """
    one_line = str(html).replace("\n", "&#10;").replace("\r", "&#13;").replace("[", "&#91;")
    source = f'<div class="writing tex2jax_ignore mathjax_ignore">{one_line}</div>'
    return cell("markdown", source, label, answer=bool(label), points=points)
