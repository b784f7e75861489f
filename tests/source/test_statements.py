import ast

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from autograder.source.names import binds
from autograder.source.statements import Invalid, statements

PIECES = [
    *"\n\n\n\t %!?\\'\"()[]:=,;/@#\0\f",
    "x",
    "    ",
    '"""',
    "%%time",
    "def g",
    "if x",
    ">>> ",
]


@pytest.mark.filterwarnings("ignore:`make_tokens_by_line`")
@seed(1)
@settings(max_examples=200, deadline=None, database=None, suppress_health_check=["too_slow"])
@given(st.lists(st.sampled_from(PIECES), max_size=15).map("".join) | st.text())
def test_no_text_spoils_the_definition_above_it(text):
    first, *rest = statements(f"def f():\n    return 1\npass\n{text}")
    assert (binds(first), first.lineno) == ({"f"}, 1)
    assert all(isinstance(each, ast.stmt | Invalid) for each in rest)


def test_statements_around_a_syntax_error_keep_their_lines():
    source = '\n!ls\ndef a(:\n    pass\n@wrap\ndef b():\n    """\ntext\n"""\nc = [\n1]'
    _, invalid, *rest = statements(source)
    assert (invalid.line, invalid.defines) == (3, "a")
    assert [(*binds(each), each.lineno) for each in rest] == [("b", 6), ("c", 10)]


def test_an_expression_too_deep_to_parse_spoils_only_itself():
    invalid, valid = statements("a = " + "-" * 10_000 + "1\nb = 2")
    assert (invalid.line, *binds(valid)) == (1, "b")
