"""The notebook that the formgrader shows: a student's code and writing, with our verdicts."""

import re

from markupsafe import Markup

from autograder.course.assignment import CHECK_PREFIX, Assignment
from autograder.course.result import Result
from autograder.course.submission import Cell, Submission
from autograder.course.written import Writing
from autograder.reports.notebooks import Json, cell, notebook_bytes
from autograder.reports.pages import verdict_fragment

_IMAGE = r"!\[[\w .-]*\]\((?:attachment:[\w.%-]+|data:image/(?:png|jpeg|gif);base64,[\w+/=]+)\)"
# The start of a tag, of a link's target or of a MathJax command that adds links or styles.
_ACTIVE = re.compile(
    rf"({_IMAGE})|<(?=[A-Za-z/!?])|\](?=[(:])|\\(?=href|style|class|cssId|require|unicode|mmlToken|bbox)"
)
_BASE64 = re.compile(r"[A-Za-z0-9+/=\n]*")


def autograded_notebook(
    assignment: Assignment,
    points: dict[str, float],
    submission: Submission,
    writing: Writing,
    result: Result,
) -> bytes:
    cells = []
    if remarks := [*result.concerns, *result.notes]:
        html = Markup("").join(Markup("<pre>{}</pre>").format(each) for each in remarks)
        cells.append(_showing(cell("code", "# Remarks of the grader"), html))
    shown: dict[int, str] = {}  # the student's cells, and the exercise that each is shown under
    for each in assignment.having("exercise", "question"):
        name = each.name
        if each.role == "question":
            cells.append(cell("markdown", each.source))
            blank = "*No answer here. See the rest of the notebook, below.*"
            answer = _text(
                writing.answers[name], "*No answer.*" if writing.is_blank(name) else blank
            )
            marked = cell("markdown", "", name, answer=True, points=each.points)
            cells.append(answer | {"metadata": marked["metadata"]})
            continue
        source = "# Not found."
        if own := submission.defining(name):
            first = shown.setdefault(own.number, name)
            source = own.source if first == name else f"# See {first}, above."
        cells.append(cell("code", source, name, answer=True))
        check = cell("code", f'check("{name}")', CHECK_PREFIX + name, points=points.get(name, 0))
        verdict = result.exercises.get(name)
        cells.append(_showing(check, verdict_fragment(verdict, False)) if verdict else check)
    given = {each.source.strip() for each in assignment.cells} | {""}
    rest = [
        cell("code", each.source)
        for each in submission.code
        if each.number not in shown and each.source.strip() not in given
    ]
    rest += [_text([each]) for each in writing.elsewhere]
    rest += [cell("code", f"# {name!a}\n{source}") for name, source in submission.modules.items()]
    if rest:
        cells += [cell("markdown", "## The rest of the student's notebook"), *rest]
    return notebook_bytes(cells)


def _showing(code: Json, html: str) -> Json:
    output = {"output_type": "display_data", "data": {"text/html": str(html)}, "metadata": {}}
    return code | {"outputs": [output]}


def _text(parts: list[Cell], otherwise: str = "") -> Json:
    """The formgrader renders Markdown unescaped, in a page that holds the TA's credentials."""
    pieces = []
    images: dict[str, Json] = {}
    for part in parts:
        source = part.source if part.kind == "markdown" else f"```\n{part.source}\n```"
        for name, bundle in part.attachments.items():
            for kind in ("image/png", "image/jpeg", "image/gif"):
                data = bundle.get(kind) if isinstance(bundle, dict) else None
                if isinstance(data, str) and _BASE64.fullmatch(data):
                    key = f"image-{len(images)}"
                    images[key] = {kind: data}
                    for spelling in (name, name.replace(" ", "%20")):
                        source = source.replace(f"(attachment:{spelling})", f"(attachment:{key})")
        pieces.append(source)

    def inert(match: re.Match[str]) -> str:
        attached = re.search(r"\(attachment:(.*)\)", match[0])
        if attached and attached[1] not in images:
            return "*(an image that is missing)*"
        return match[1] or f"{match[0]} "

    text = cell("markdown", _ACTIVE.sub(inert, "\n\n".join(pieces)) or otherwise)
    return text | {"attachments": images} if images else text
