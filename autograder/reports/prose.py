"""Markdown with mathematics as HTML, for questions, answers and comments.

The result is safe to put into any page. HTML in the text stays text, nothing is loaded from
elsewhere, and a link leads to the web or nowhere. The one exception is asked for by name: the HTML
of a stock assignment's author.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from autograder.course.enclosures import DATA_URI, Enclosure, from_base64, spelling_key
from autograder.course.written import Passage

MAX_MARKDOWN_CHARACTERS = 50_000  # a longer text is shown as it was typed

_IMG_TAG = re.compile(r"""<img\s[^<>]*?src=(?:"([^"<>]*)"|'([^'<>]*)'|([^\s<>]+))[^<>]*>""", re.I)
_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_MATH_TOKENS = {"math_inline": False, "math_inline_double": True, "math_block": True}


@lru_cache(maxsize=256)
def prose_html(text: str) -> Markup:
    """A text that has no pictures, such as a question or a TA's comment."""
    return _render(text, _Pictures(()))


def passage_html(passage: Passage, *, trust_html: bool = False) -> Markup:
    """A cell of a notebook. Pictures that its text does not place are shown after it.

    `trust_html` is for a cell that is just as the course's author wrote it.
    """
    if trust_html:
        return _authors_html(passage.source, passage.enclosures)
    return _cell_html(passage.source, passage.enclosures, is_code=passage.cell.kind == "code")


@lru_cache(maxsize=1024)
def _authors_html(source: str, enclosures: tuple[Enclosure, ...]) -> Markup:
    """It is cached, since every student's notebook holds the same."""
    pictures = [each for each in enclosures if each.picture_type]
    return _cell_html(source, pictures, trust_html=True)


def _cell_html(
    source: str, enclosed: Sequence[Enclosure], *, is_code: bool = False, trust_html: bool = False
) -> Markup:
    enclosures = list(enclosed)

    def set_aside(found: re.Match[str]) -> str:
        """Colab pastes a picture into the text itself, where it would be slow to parse."""
        enclosures.append(from_base64(f"pasted-picture-{len(enclosures) + 1}", found[1]))
        return enclosures[-1].name

    text = DATA_URI.sub(set_aside, source)
    pictures = _Pictures(enclosures)
    body = _as_typed(text) if is_code else _render(text, pictures, trust_html)
    return body + enclosures_html(pictures.unplaced)


def enclosures_html(enclosures: Sequence[Enclosure]) -> Markup:
    """Each picture, and a link that saves each other file."""
    return Markup("").join(Markup("<p>{}</p>").format(_enclosure(each)) for each in enclosures)


class _Pictures:
    """The enclosures of one cell, and which of them its text has placed so far."""

    def __init__(self, enclosures: Sequence[Enclosure]) -> None:
        self._all = enclosures
        self.unplaced = list(enclosures)

    def named(self, address: str) -> Enclosure | None:
        wanted = self._key(address.removeprefix("attachment:"))
        return next((each for each in self._all if self._key(each.name) == wanted), None)

    def place(self, address: str) -> Markup:
        enclosure = self.named(address)
        if enclosure is None and _WEB_ADDRESS.match(address):
            return Markup('<a href="{0}" rel="noreferrer">a picture at {0}</a>').format(address)
        if enclosure is None:
            return Markup("<em>(the picture {} was not handed in)</em>").format(address)
        if enclosure not in self.unplaced:  # one picture, named many times, would swell the page
            return Markup("<em>({}, as above)</em>").format(enclosure.name)
        self.unplaced.remove(enclosure)
        return _enclosure(enclosure)

    @staticmethod
    def _key(address: str) -> str:
        return re.split(r"[/\\]", spelling_key(address))[-1]


def _enclosure(enclosure: Enclosure) -> Markup:
    name = enclosure.name
    if enclosure.content is None:
        size = enclosure.size / 2**20
        return Markup("<em>({}, of {:.0f} MB, is too large to show here)</em>").format(name, size)
    if not enclosure.content:
        return Markup("<em>({} is damaged)</em>").format(name)
    if enclosure.picture_type:
        return Markup('<img src="{}" alt="{}">').format(enclosure.uri, name)
    return Markup('<a href="{0}" download="{1}">{1}</a>').format(enclosure.uri, name)


def _as_typed(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(text)


def _render(text: str, pictures: _Pictures, trust_html: bool = False) -> Markup:
    if len(text) > MAX_MARKDOWN_CHARACTERS:
        return _as_typed(text)

    def as_markdown(tag: re.Match[str]) -> str:
        """An <img> tag is the usual way to size a picture. Any other stays text."""
        address = tag[tag.lastindex or 0]
        if not pictures.named(address):
            return tag[0]
        # Markdown is not read inside an author's HTML block, so there the picture goes in at once.
        return str(pictures.place(address)) if trust_html else f"![](<{address}>)"

    text = _IMG_TAG.sub(as_markdown, text)
    return Markup(_parser(trust_html).render(text, {"pictures": pictures}))


@cache
def _parser(trust_html: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": trust_html}).enable(["table", "strikethrough"])
    parser.use(dollarmath_plugin, allow_labels=False, double_inline=True)
    parser.use(amsmath_plugin)
    for token in (*_MATH_TOKENS, "amsmath"):
        parser.add_render_rule(token, _math)
    parser.add_render_rule("image", _image)
    parser.add_render_rule("link_open", _link)
    for token in ("heading_open", "heading_close"):
        parser.add_render_rule(token, _heading)
    return parser


def _math(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    from autograder.reports.mathml import formula_html  # slow to import, and often not needed

    token = tokens[index]
    return formula_html(token.content.strip(), _MATH_TOKENS.get(token.type, True))


def _image(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    return str(env["pictures"].place(tokens[index].attrGet("src")))


def _link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    """A relative link would lead into the formgrader, with the TA's credentials."""
    address = tokens[index].attrGet("href")
    return (
        f'<a href="{escape(address)}" rel="noreferrer">' if _WEB_ADDRESS.match(address) else "<a>"
    )


def _heading(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    """Headings in a text rank below those of the page that holds it."""
    return "<h4>" if tokens[index].nesting > 0 else "</h4>"
