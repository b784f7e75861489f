"""Markdown and mathematics render, and nothing in them can act."""

from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograder.reports import prose
from autograder.reports.feedback import split_title
from autograder.reports.prose import StudentsProse, prose_html
from autograder.source.notebooks import Cell
from autograder.submission.attachments import Attachment
from autograder.submission.written import Passage

PIECES = [
    *("$", "$$", "\n", "\n\n", "`", "*", "[", "](", ")", "![", "{", "}", '"', "&lt;", "|", "x"),
    *("<script>", "<img src=x onerror=f()>", "<a href='/a'>", "javascript:f()", "/formgrader"),
    *(r"\text{", r"\href{javascript:f()}{x}", r"\style{color:red}{x}", r"\hspace{999em}", r"\frac"),
    *(r"\begin{align}", r"\end{align}", r"\unicode{3c}", "data:text/html,x", "https://a.example"),
]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_no_text_can_run_load_or_restyle_anything(pieces):
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag not in ("script", "img", "style")
            for name, value in attributes:
                assert not name.startswith(("on", "src", "style"))
                assert name != "href" or value.startswith("https://")
                assert "999" not in value or name == "href"

    Reader().feed(prose_html("".join(pieces)))


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**w** <br> `<b>`", "<strong>w</strong> &lt;br&gt; <code>&lt;b&gt;</code>"),
        ("$a_1 < b_1$", "<msub><mi>a</mi><mn>1</mn></msub><mo>&lt;</mo>"),
        ("So\n$$\n\\frac12\n$$", "<mfrac><mn>1</mn><mn>2</mn></mfrac>"),
        ("$$\\begin{aligned} a &= b \\\\ &= c \\end{aligned}$$", "</mtr><mtr>"),
        ("\\begin{align}\na &= b \\\\ &= c\n\\end{align}", "</mtr><mtr>"),
        ("$\\left( x$", "<code>\\left( x</code>"),
        ("$\\def\\a{\\a\\a}\\a$", "<code>\\def"),
        ("| a |\n|---|\n| 1 |", "<td>1</td>"),
        ("![](https://a.example/p.png)", "a picture at https://a.example/p.png</a>"),
    ],
    ids=range(9),
)
def test_what_is_shown(text, html):
    assert html in prose_html(text)


@pytest.mark.parametrize(
    ("question", "title", "rest"),
    [
        ("**Question 2 (3 points).** Why?", "Question 2", "Why?"),
        ("### Weight decay [1.5 pts]\nWhy?", "Weight decay", "Why?"),
        ("**Prove** that it is.", "", "**Prove** that it is."),
        ("Why?", "", "Why?"),
    ],
)
def test_a_question_has_the_title_that_opens_it(question, title, rest):
    assert split_title(question) == (title, rest)


def test_past_the_limits_of_a_page_text_is_still_shown_and_pictures_named(monkeypatch):
    monkeypatch.setattr(prose, "MAX_MARKDOWN_ON_A_PAGE", 20)
    monkeypatch.setattr(prose, "MAX_ENCLOSED_ON_A_PAGE_MB", 1)
    photo = Attachment("a.png", b"\x89PNG" * 200_000, 800_000)
    html = StudentsProse().cells([Passage(Cell("markdown", "*x* ![](a.png)", 1), (photo,))] * 2)
    assert (html.count("<img"), html.count("<em>x</em>")) == (1, 1)
    assert "<pre>*x* ![](a.png)</pre><p><em>(a.png, of 1 MB, is too large" in html
