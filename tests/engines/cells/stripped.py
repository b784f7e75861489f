"""Notebooks that have lost nbgrader's metadata, and some or all of their test cells."""

from tests.engines.cells.courses import answer, cell, tested

F, G, H = "def f(x):\n    return 2 * x", "def g(x):\n    return x + 1", "def f(x):\n    return -x"
TEST_F, TEST_G = "assert f(2) == 4", "assert g(2) == 3"
ONE, TWO = (cell(f"## {title}", kind="markdown") for title in ("One", "Two"))
SOURCE = [
    ONE,
    answer("f", F),
    tested("test_f", TEST_F),
    TWO,
    answer("g", G),
    tested("test_g", TEST_G),
    answer("h", H),  # binds f again, so test_f cannot simply go last
    tested("test_h", "### BEGIN HIDDEN TESTS\nassert f(2) == -2\n### END HIDDEN TESTS"),
]
EXTRA = "import math"
# All of these are right. Each is given as its cells, with code as text.
RIGHT = {
    "stripped": [EXTRA, ONE, F, TEST_F, TWO, G, TEST_G, H, ""],
    "answers_only": [F, G, H],
    "headings_kept": [ONE, EXTRA, F, TWO, EXTRA, G, EXTRA, H],
    "extra_cells": [EXTRA, "print('my work')", F, G, H],
    "empty_cell_first": ["", F, G, H],
    "tests_edited": [EXTRA, F, f"{TEST_F}\nprint('ok')", G, f"{TEST_G}\nprint('ok')", H],
    "other_order": [G, F, H],
    "below_the_headings": [ONE, EXTRA, TWO, F, G, H],
}


def as_cells(cells):
    return [cell(each) if isinstance(each, str) else each for each in cells]
