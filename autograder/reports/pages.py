"""Results as HTML. Every value is escaped, and no page loads or runs anything."""

from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from autograder.reports.plots import plot_uri
from autograder.reports.sections import Heading, other_writing, sections_of
from autograder.reports.stock_sections import notebooks_of
from autograder.submission.result import ExerciseResult, Result
from autograder.submission.students import Standing
from autograder.submission.work import Excerpt, LessonWork, StockWork, Work


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("autograder.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters["points"] = lambda value: f"{value:g}"
    templates.filters["words"] = lambda name: name.replace("_", " ")
    templates.globals |= {
        "plot_uri": plot_uri,
        "verdict": verdict_fragment,
        "score_heading": _score_heading,
        "listing": _listing,
    }
    return templates


def render(template: str, **values: Any) -> str:
    """Fill in templates/<template>.html."""
    return _templates().get_template(f"{template}.html").render(values)


@lru_cache(maxsize=1024)
def verdict_fragment(result: ExerciseResult, plots: bool = True) -> Markup:
    """What the checks found in one exercise. It is cached, as many students get the same."""
    return Markup(render("verdict", result=result, plots=plots))


@lru_cache(maxsize=1024)
def _score_heading(heading: Heading, tag: str) -> Markup:
    """A section's title and score. It is cached, as many students get the same."""
    macros: Any = _templates().get_template("score.html").module
    return Markup(macros.score_heading(heading, tag))


def _listing(excerpt: Excerpt, marked: Collection[int]) -> Markup:
    """A student's code with line numbers. The lines numbered in `marked` stand out.

    As a template, this took a third of the time for a page.
    """
    numbers, lines = zip(*excerpt.lines, strict=True)
    escaped = str(escape("\n".join(lines))).split("\n")
    rows = []
    for number, line in zip(numbers, escaped, strict=True):
        tag = "mark" if number in marked else "span"
        rows.append(f'<{tag} data-line="{number}">{line}\n</{tag}>')
    return Markup(f'<pre class="listing">{"".join(rows)}</pre>')


def feedback_page(standing: Standing, result: Result, work: Work | None = None) -> str:
    """The page that a student gets back. With `work`, it shows their own code and writing."""
    if standing.state != "graded":
        return render("feedback", standing=standing, result=result, sections=[], other_writing="")
    if isinstance(work, StockWork):
        notebooks = notebooks_of(standing, result, work)
        return render("stock_feedback", standing=standing, result=result, notebooks=notebooks)
    assert work is None or isinstance(work, LessonWork)
    return render(
        "feedback",
        standing=standing,
        result=result,
        sections=sections_of(standing, result, work),
        other_writing=other_writing(work),
    )
