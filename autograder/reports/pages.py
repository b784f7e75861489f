"""Fills in the HTML templates. Every value is escaped, and no page loads or runs anything."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from autograder.reports.plots import plot_uri

# A backtick inside a word or a quoted text is part of a student's value, and marks no code.
_CODE = re.compile(r"""(?<![\w'"`])`([^`\n]+)`(?![\w`])""")


def with_code(text: str) -> Markup:
    """Escape a hint, and show its parts in backticks as code."""
    parts = enumerate(_CODE.split(text))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if index % 2 else part for index, part in parts)


def templates_of(package: str) -> Environment:
    """Load a package's templates, which escape every value and refuse an undefined one."""
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters["with_code"] = with_code
    return templates


@cache
def _templates() -> Environment:
    templates = templates_of("autograder.reports")
    templates.filters["points"] = lambda value: f"{value:g}"
    templates.globals["plot_uri"] = plot_uri
    return templates


def render(template: str, **values: Any) -> str:
    """Fill in templates/<template>.html."""
    return _templates().get_template(f"{template}.html").render(values)


def block(name: str, *arguments: Any, **keywords: Any) -> Markup:
    """Call the macro of this name in templates/blocks.html."""
    macros = _templates().get_template("blocks.html").module
    return Markup(getattr(macros, name)(*arguments, **keywords))
