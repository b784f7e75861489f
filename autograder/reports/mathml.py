"""LaTeX as MathML, which browsers draw without a script or a network."""

import html
import re
from functools import lru_cache
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import escape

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
