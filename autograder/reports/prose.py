"""Markdown with mathematics as HTML, for questions, answers and comments.

The result is safe to put into any page. HTML in the text stays text, nothing is loaded from
elsewhere, and a link leads to the web or nowhere. The one exception is asked for by name: the HTML
of a stock assignment's author.
"""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from autograder.submission.attachments import DATA_URI, Attachment, from_base64, spelling_key
from autograder.submission.written import Passage

# Formulas, as MathML, which browsers draw without a script or a network


MAX_FORMULA_CHARACTERS = 4000

# Formulas come from students too, so only what draws mathematics is let through: no link,
# style, colour or size.
_ALLOWED_TAGS = re.compile(
    r"m(ath|i|n|o|text|space|row|frac|sqrt|root|style|phantom|enclose"
    r"|sub|sup|subsup|under|over|underover|table|tr|td)"
)
_ALLOWED_ATTRIBUTES = re.compile(
    r"accent(under)?|columnalign|display(style)?|fence|form|largeop|linethickness|mathvariant"
    r"|(min|max)size|movablelimits|notation|separator|stretchy|width"
)
_ALLOWED_VALUES = re.compile(r"[a-z -]+|\d(\.\d+)?(em)?")
_DEFINES_A_MACRO = re.compile(r"\\(def|let|(re)?new(command|environment)|DeclareMath)")
# The converter lays out rows only in align* and in matrices.
_ROWS = re.compile(r"\\(begin|end)\{(align(ed)?|eqnarray|gather(ed)?|multline|split)\*?\}")
_LINE_BREAK = "\\\\"


@lru_cache(maxsize=4096)
def formula_html(latex: str, display: bool) -> str:
    """A formula as MathML, or as its source where it cannot be converted."""
    as_written = f"<code>{escape(latex)}</code>"
    if len(latex) > MAX_FORMULA_CHARACTERS or _DEFINES_A_MACRO.search(latex):
        return as_written  # macros can expand without end
    latex = _ROWS.sub(r"\\\1{align*}", latex)
    if _LINE_BREAK in latex and "\\begin" not in latex and "\\substack" not in latex:
        latex = rf"\begin{{matrix}}{latex}\end{{matrix}}"
    try:
        return _markup(convert_to_element(latex, display="block" if display else "inline"))
    except Exception:  # the converter's errors share no base class
        return as_written


def _markup(element: Element) -> str:
    """Write an element out, with its text escaped and only what is allowed kept."""
    tag = element.tag if _ALLOWED_TAGS.fullmatch(element.tag) else "mrow"
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in element.attrib.items()
        if _ALLOWED_ATTRIBUTES.fullmatch(name) and _ALLOWED_VALUES.fullmatch(value)
    )
    text = escape(html.unescape(element.text or ""))
    return f"<{tag}{attributes}>{text}{''.join(map(_markup, element))}</{tag}>"


# Markdown


# Past these, text is shown as it was typed and a picture is only named. They keep a submission
# from making its page slow to write or too large to open.
MAX_MARKDOWN_IN_A_CELL = 20_000  # characters
MAX_MARKDOWN_ON_A_PAGE = 100_000
MAX_ENCLOSED_ON_A_PAGE_MB = 60

_IMG_TAG = re.compile(r"<img\s[^<>]*>", re.IGNORECASE)
_SRC = re.compile(r"""\ssrc=(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.IGNORECASE)
_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_MATH_TOKENS = {"math_inline": False, "math_inline_double": True, "math_block": True}


@lru_cache(maxsize=256)
def prose_html(text: str) -> Markup:
    """A text that has no pictures, such as a question or a TA's comment."""
    return _render(text, _Pictures(()))


@lru_cache(maxsize=1024)
def authors_html(source: str, attachments: tuple[Attachment, ...]) -> Markup:
    """A cell that is just as the course's author wrote it, with their HTML let through."""
    text, pasted = _without_pasted_pictures(source)
    pictures = _Pictures([each for each in (*attachments, *pasted) if each.picture_type])
    return _render(text, pictures, trust_html=True)


class StudentsProse:
    """Renders one student's cells for one page, within the limits of a page."""

    def __init__(self) -> None:
        self._characters_left = MAX_MARKDOWN_ON_A_PAGE
        self._bytes_left = MAX_ENCLOSED_ON_A_PAGE_MB * 2**20

    def cells(self, passages: Iterable[Passage]) -> Markup:
        """Cells in a row. Pictures that a cell's text does not place are shown after it."""
        return Markup("").join(map(self._cell, passages))

    def text(self, text: str) -> Markup:
        """Markdown that has no pictures."""
        return prose_html(text) if self._may_parse(text) else _as_typed(text)

    def files(self, attachments: Iterable[Attachment]) -> Markup:
        """Each picture, and a link that saves each other file."""
        return _paragraphs(map(self._if_there_is_room, attachments))

    def _cell(self, passage: Passage) -> Markup:
        text, pasted = _without_pasted_pictures(passage.source)
        attachments = [*passage.attachments, *pasted]
        if passage.cell.kind == "code":
            return _as_typed(text) + self.files(attachments)
        if not attachments:
            return self.text(text)
        pictures = _Pictures([self._if_there_is_room(each) for each in attachments])
        body = _render(text, pictures) if self._may_parse(text) else _as_typed(text)
        return body + _paragraphs(pictures.unplaced)

    def _may_parse(self, text: str) -> bool:
        if len(text) > min(MAX_MARKDOWN_IN_A_CELL, self._characters_left):
            return False
        self._characters_left -= len(text)
        return True

    def _if_there_is_room(self, attachment: Attachment) -> Attachment:
        if len(attachment.content or b"") > self._bytes_left:
            return replace(attachment, content=None)
        self._bytes_left -= len(attachment.content or b"")
        return attachment


def _without_pasted_pictures(source: str) -> tuple[str, list[Attachment]]:
    """Colab pastes a picture into the text itself, where it would be slow to parse. Name it."""
    pasted: list[Attachment] = []

    def set_aside(found: re.Match[str]) -> str:
        pasted.append(from_base64(f"pasted-picture-{len(pasted) + 1}", found[1]))
        return pasted[-1].name

    return DATA_URI.sub(set_aside, source), pasted


def _paragraphs(attachments: Iterable[Attachment]) -> Markup:
    return Markup("").join(Markup("<p>{}</p>").format(_attachment(each)) for each in attachments)


class _Pictures:
    """The attachments of one cell, and which of them its text has placed so far."""

    def __init__(self, attachments: Sequence[Attachment]) -> None:
        self._by_name = {self._key(each.name): each for each in reversed(attachments)}
        self.unplaced = list(attachments)

    def named(self, address: str) -> Attachment | None:
        return self._by_name.get(self._key(address.removeprefix("attachment:")))

    def place(self, address: str) -> Markup:
        """The picture at this address, or words that say why it is not shown."""
        attachment = self.named(address)
        if attachment is None and _WEB_ADDRESS.match(address):
            return Markup('<a href="{0}" rel="noreferrer">a picture at {0}</a>').format(address)
        if attachment is None:
            return Markup("<em>(the picture {} was not handed in)</em>").format(address)
        if attachment not in self.unplaced:  # one picture, named many times, would swell the page
            return Markup("<em>({}, as above)</em>").format(attachment.name)
        self.unplaced.remove(attachment)
        return _attachment(attachment)

    @staticmethod
    def _key(address: str) -> str:
        return re.split(r"[/\\]", spelling_key(address))[-1]


def _attachment(attachment: Attachment) -> Markup:
    name = attachment.name
    if attachment.content is None:
        size = attachment.size / 2**20
        return Markup("<em>({}, of {:.0f} MB, is too large to show here)</em>").format(name, size)
    if not attachment.content:
        return Markup("<em>({} is damaged)</em>").format(name)
    if attachment.picture_type:
        return Markup('<img src="{}" alt="{}">').format(attachment.uri, name)
    return Markup('<a href="{0}" download="{1}">{1}</a>').format(attachment.uri, name)


def _as_typed(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(text)


def _render(text: str, pictures: _Pictures, trust_html: bool = False) -> Markup:
    def as_markdown(tag: re.Match[str]) -> str:
        """An <img> tag is the usual way to size a picture. Any other stays text."""
        source = _SRC.search(tag[0])
        address = source[source.lastindex or 0] if source else ""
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
