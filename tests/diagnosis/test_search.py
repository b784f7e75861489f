"""The search for the wrong line in a student's own code."""

import ast
import json
import linecache
import random
import re
import textwrap
import tomllib

import pytest

from autograder.diagnosis.conditions import shared_condition
from autograder.diagnosis.items import _orders_of
from autograder.reports.class_report import mistake_groups
from autograder.reports.feedback import listing
from autograder.runtime.edits import UNEDITED, Editor, EditRequest
from autograder.runtime.outcomes import Step
from autograder.runtime.tracing import OVERRUN
from autograder.source.flaws import flaws_in
from autograder.source.mutations import Mutator, mutations_in
from autograder.source.repairs import repairs_in
from autograder.submission.result import Result
from autograder.submission.work import Excerpt
from autograder.values import wire
from tests.diagnosis.shipped import searched
from tests.engines.checks.workshop import assess, graded, pool_for, suite_of, write_course
from tests.support import BASE, ROOT, copy_of, run

SOLUTION = """
def position(x, seq):
    return sum(each < x for each in seq)

def distinct(items):
    return list(dict.fromkeys(items))

def spread(items):
    return len(items) - len(distinct(items))

def count(text):
    words = text.lower().split()
    return {word: words.count(word) for word in words}

def shares(A):
    B = A - A.min(axis=1, keepdims=True) + 1
    return B / B.sum(axis=1, keepdims=True)

def table(rows, columns):
    return [[i * j for j in range(columns)] for i in range(rows)]

def by_price(rows):
    return sorted(rows, key=lambda row: row[1])
"""
HIDDEN = """
import numpy as np
from autograder.checks.strategies import each

@points(1, exercise="position")
@each((4, [1, 3, 8]), (3, [1, 3, 8]), (9, [1, 3, 8]), (0, [2, 5]), (5, [2, 5]), (2, []), (7, [6]))
def test_position(student, reference, case):
    assert_matches(student.position, reference.position, at=case)

@points(1, exercise=["distinct", "spread"])
@each([], [2, 2, 2, 7], [4, 1, 4, 9], [5, 3, 8], [6, 1, 1, 6, 2], [7, 3, 5, 7])
def test_lists(student, reference, exercise, case):
    assert_matches(getattr(student, exercise), getattr(reference, exercise), at=(case,))

@points(1, exercise="count")
@each("a b", "a a", "A a", "b  a", "B", "c a b", "a C a", "b c b a", "C c", "a\\tb")
def test_count(student, reference, case):
    assert_matches(student.count, reference.count, at=(case,))

@points(1, exercise="shares")
@each(*([[1.0, n, 4.0], [7.0, 2.0, n * n]] for n in range(2, 9)))
def test_shares(student, reference, case):
    assert_matches(student.shares, reference.shares, at=(np.array(case),))

@points(1, exercise="table")
@each((1, 1), (2, 3), (3, 2), (4, 4), (1, 5), (5, 1))
def test_table(student, reference, case):
    assert_matches(student.table, reference.table, at=case)

@points(1, exercise="by_price")
@each([4, 9, 2], [8, 6, 7, 1, 3], [5, 2, 5, 9, 2, 1])
def test_by_price(student, reference, case):
    rows = list(zip("pictam", case))
    assert_matches(student.by_price, reference.by_price, at=(rows,))
"""
FOR_LOOP = """\
def position(x, seq):
    for i in range(len(seq)):
        if x <= seq[i]:
            return i
    return len(seq)
"""
WHILE_LOOP = """\
def position(x, seq):
    i = 0
    while i < len(seq) and seq[i] < x:
        i += 1
    return i
"""
RECURSIVE = """\
def position(x, seq):
    if not seq or seq[0] >= x:
        return 0
    return 1 + position(x, seq[1:])
"""
BISECTING = """\
def position(x, seq):
    low, high = 0, len(seq)
    while low < high:
        middle = (low + high) // 2
        if seq[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low
"""
APPENDING = """\
def distinct(items):
    kept = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept
"""
WITH_HELPER = """\
def is_first(i, items):
    return items.index(items[i]) == i

def distinct(items):
    return [items[i] for i in range(len(items)) if is_first(i, items)]
"""
RIGHT = [FOR_LOOP, WHILE_LOOP, RECURSIVE, BISECTING, APPENDING, WITH_HELPER]


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return write_course(tmp_path_factory.mktemp("search"), SOLUTION, HIDDEN)


@pytest.fixture(scope="module")
def suite(assignment):
    return suite_of(assignment)


def exercise_of(code):
    names = "position", "distinct", "by_price", "count", "shares", "table", "evens", "series"
    return next(name for name in names if f"def {name}" in code)


def result_for(suite, code):
    linecache.cache["<cell 1>"] = (len(code), None, code.splitlines(True), "<cell 1>")
    exec(compile(code, "<cell 1>", "exec"), namespace := {})
    return searched(suite, exercise_of(code), namespace)


@pytest.mark.parametrize(
    ("right", "old", "new", "lines", "told"),
    [
        (FOR_LOOP, "x <= seq", "x < seq", [3], "only when `x` equals an item of `seq`"),
        (FOR_LOOP, "range(len(seq))", "len(seq)", [2], "its length and its positions"),
        (FOR_LOOP, "    return len(seq)\n", "", [4], "a `return` is missing below"),
        (FOR_LOOP, "    return len", "        return len", [5], "does not belong in the loop"),
        (FOR_LOOP, "return len(seq)", "return i + 1", [], "only when `seq` is empty"),
        (RECURSIVE, "return 0", "return None", [3], "it returns None, where a value is needed"),
        (WHILE_LOOP, "i < len", "i <= len", [3], "`seq` has length 1, and the index `i` is 1"),
        (APPENDING, "kept.append(item)", "kept = kept.append(item)", [5], "returns None"),
        (APPENDING, "kept.append(item)", "kept += item", [5], "needs another list"),
        (APPENDING, "append(item)", "append[item]", [5], "A call needs ( )"),
        (APPENDING, "if item not", "if thing not", [4], "NameError"),
        (APPENDING, "return kept", "print(kept)", [6], "not returned"),
        (APPENDING, "return kept", "return items", [6], "as they were"),
        (RECURSIVE, "seq[1:]", "seq", [], "go position(7, [6]), position(7, [6]), and so on."),
        (APPENDING, "return kept", "return kept.reverse", [6], "a part of it should not be there"),
        (APPENDING, "in items", "in list", [3], "With that name corrected everywhere"),
        (APPENDING, "kept = []", "empty = []", [4], "With that name corrected everywhere"),
        (APPENDING, "kept.append(item)", "kept.insert(0, item)", [5], "the wrong end"),
        (APPENDING, "return kept", "return Kept", [6], "close to that of your `kept`"),
        (APPENDING, "return kept", "return list(set(kept))", [6], "does not keep the order"),
        (WITH_HELPER, "== i", "!= i", [2], "a comparison"),
        (FOR_LOOP.replace("<=", "<"), "range(len(seq))", "len(seq)", [2, 3], "both of these"),
    ],
)
def test_the_line_and_the_kind_of_change_are_named(suite, right, old, new, lines, told):
    result = result_for(suite, right.replace(old, new))
    (finding,) = result.findings
    assert [frame.line for frame in finding.to_mend] == lines, finding.message
    assert told in finding.message
    assert "?" not in finding.message
    assert old.strip() not in finding.message or old in new  # the mended line is not given


COUNTING = """\
def count(text):
    counts = {}
    for word in text.lower().split():
        if word not in counts:
            counts[word] = 0
        counts[word] += 1
    return counts
"""
SHARING = """\
def shares(A):
    B = A - A.min(axis=1, keepdims=True) + 1
    return B / B.sum(axis=1, keepdims=True)
"""
FILLING = """\
def table(rows, columns):
    made = [[0] * columns for _ in range(rows)]
    for i in range(rows):
        for j in range(columns):
            made[i][j] = i * j
    return made
"""


@pytest.mark.parametrize(
    ("right", "old", "new", "line", "told"),
    [
        (COUNTING, ".lower()", "", 3, "capital and small letters"),
        (COUNTING, "split()", "split(' ')", 3, "only at single spaces"),
        (COUNTING, "+= 1", "=+ 1", 6, "replacing a value and adding to it"),
        (COUNTING, "        counts[word] +=", "        else: counts[word] +=", 6, "every time"),
        (SHARING, "axis=1, keepdims=True", "axis=0", 2, "the wrong axis"),
        (FILLING, " for _ in range(rows)]", "] * rows", 2, "one and the same list"),
        (WHILE_LOOP, "i = 0", "i = 1", 2, "from the wrong value"),
    ],
)
def test_slips_with_texts_arrays_and_nested_lists(suite, right, old, new, line, told):
    (finding,) = result_for(suite, right.replace(old, new)).findings
    assert [frame.line for frame in finding.to_mend] == [line], finding.message
    assert told in finding.message


@pytest.mark.parametrize(
    ("start", "told"),
    [
        ("def count(text, counts={}):", "all calls share the one default value of `counts`"),
        ("counts = {}\ndef count(text):", "`counts` is made outside the function"),
    ],
)
def test_what_earlier_calls_leave_behind_is_named(suite, start, told):
    code = COUNTING.replace("def count(text):\n    counts = {}", start)
    message = result_for(suite, code).message
    assert told in message
    assert "may look right the first time" in message


GUARD_IN_LOOP = """\
def position(x, seq):
    i = 0
    while i < len(seq):
        if not seq:
            return 0
        if x <= seq[i]:
            return i
        if x > seq[-1]:
            return len(seq)
        i += 1
    return seq
"""


def test_a_loop_is_not_blamed_for_not_running_on_an_empty_input(suite):
    assert result_for(suite, GUARD_IN_LOOP).line == "if not seq:"
    hidden = GUARD_IN_LOOP.replace("if not seq:", "if i + len(seq) == 0:")
    assert "line 3" not in result_for(suite, hidden.replace("return seq", "return [x]")).message


def test_an_else_that_belongs_to_the_loop_is_named(suite):
    body = "for n, a in enumerate(seq):\n if x <= a:\n  break\n else:\n  n = len(seq)\nreturn n"
    message = result_for(suite, f"def position(x, seq):\n{textwrap.indent(body, ' ')}").message
    assert "(`n = len(seq)`): it should run only after the whole loop has found nothing" in message


def test_a_needless_statement_is_not_moved_to_where_it_does_nothing(suite):
    code = "def distinct(items):\n items = sorted(items) + [0]\n kept = [*dict.fromkeys(items)]\n"
    assert "statement should not be there" in result_for(suite, f"{code} return kept").message


@pytest.mark.parametrize(("lead", "is_tried"), [("", False), ("while a: ", True)])
def test_an_unused_value_replaces_an_argument_only_in_a_loop(lead, is_tried):
    function = ast.parse(f"def f(a):\n {lead}b = a[1:]\n return a").body[0]
    assert ("wrong_target" in [each.kind for each in repairs_in(function, [], [])]) == is_tried


def test_a_sound_condition_is_not_blamed_for_the_lines_under_it(suite):
    code = RECURSIVE.replace(
        "    return 1", "    if len(seq) == 1:\n        return x\n    return 1"
    )
    told = "(`if len(seq) == 1:`): this special case goes wrong, and your function does not need it"
    assert told in result_for(suite, code).message


def test_no_edit_compares_a_variable_with_itself():
    function = ast.parse("def f(a, b):\n return a.count(b), a < b").body[0]
    assert "wrong_variable" not in [each.kind for each in repairs_in(function, [], [])]


def test_a_cache_is_not_blamed(suite):
    code = "known = {}\ndef count(text):\n    known[text] = {text: 7}\n    return known[text]"
    assert "earlier calls" not in result_for(suite, code).message


def test_a_variable_that_hides_a_builtin_is_named(suite):
    assert "hides Python's own `range`" in result_for(suite, f"range = 3\n{FOR_LOOP}").message


def test_an_edit_that_only_changes_the_exception_is_no_step_to_a_mend(suite):
    guarded = FOR_LOOP.replace("    for", "    if x < seq[0]:\n        return 0\n    for")
    assert "brackets" not in result_for(suite, guarded).message


def test_the_page_marks_the_line_to_mend_and_not_that_of_the_exception(suite):
    code = APPENDING.replace("kept = []", "kept = ()")
    html = listing(Excerpt("cell 1", 1, code), [result_for(suite, code)])
    assert re.findall(r'<mark data-line="(\d+)"', html) == ["2"]


def test_a_flaw_is_told_where_no_small_edit_will_do(suite):
    code = (
        "def distinct(items):\n    for item in items:\n"
        "        if item:\n            items.remove(item)\n    return items"
    )
    result = result_for(suite, code)
    assert "line 4" in result.message
    assert "it changes `items` inside a loop over `items`" in result.message
    assert result.line is None


def test_an_argument_that_matters_on_some_input_is_not_called_ignored(suite):
    code = "def position(x, seq):\n    return 0 if x < 1 else 7"
    assert "does not change" not in result_for(suite, code).message
    ignoring = "def position(x, seq):\n    return len(seq) // 2"
    assert "Changing x does not change" in result_for(suite, ignoring).message


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("return sorted(set(items))", "is in ascending order, and should keep the order"),
        ("return [*dict.fromkeys(items[::-1])][::-1]", "Of equal items in `items`, it keeps"),
        (
            "kept = []\nfor a in items:\n for b in kept:\n  kept.insert(0, a)\nreturn kept",
            "(`for b in kept:`): for this input it keeps the line that changes `kept` from ever",
        ),
        (
            "n = len(items)\nwhile n > 0:\n items.pop()\nreturn items",
            "nothing in this loop changes `n`",
        ),
        (
            "for a in items:\n if items[a] == 9:\n  items = []\nreturn items",
            "uses an item of `items` as a position",
        ),
        (
            "kept = [items[0]]\nfor a in items:\n if a not in kept:\n  kept += a\nreturn kept",
            "One small change there ends this failure, though other inputs still fail.",
        ),
    ],
)
def test_what_is_told_where_no_edit_mends_everything(suite, body, told):
    result = result_for(suite, f"def distinct(items):\n{textwrap.indent(body, '    ')}")
    assert told in result.message
    assert result.line is None


SWAP = "if a[i][1] > a[i + 1][1]:\n  a[i], a[i + 1] = a[i + 1], a[i]"
PICK = "kept = []\nwhile a:\n low = a[0]\n for b in a:\n  if b[1] < low[1]:\n   low = b\n"


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (
            "return sorted(a)",
            "first value, and should be in ascending order of each item's second value",
        ),
        ("return sorted(a)", "it compares whole items"),
        ("a.sort(key=lambda b: -b[1])\nreturn list.reverse(a)", "changes a list and returns None"),
        (
            "ranks = [b[1] for b in a]\nkept = []\nwhile a:\n n = ranks.index(max(ranks))\n"
            " ranks.remove(max(ranks))\n kept.append(a.pop(n))\nreturn kept",
            "it mixes up the smallest and the largest",
        ),
        (
            f"{PICK} a.remove(low)\n kept.append(low)\nreturn kept".replace("< low", "> lo"),
            "Also, a comparison or condition is wrong.",
        ),
        ("return sorted(a, key=lambda b: b[::-1])", "Only the items that tie"),
        (f"for i in range(len(a) - 1):\n {SWAP}\nreturn a", "it has to be repeated"),
        (f"{PICK}  a.remove(low)\n  kept.append(low)\nreturn kept", "indented too far"),
        ("if a[1:]:\n a[0] = a[1]\n a[1] = a[0]\nreturn a", "these two lines swap nothing"),
        ("return [min(a) for _ in a]", "an item more often than `rows` has it"),
    ],
)
def test_mistakes_in_sorting(suite, body, told):
    code = f"def by_price(a):\n    a = list(a)\n{textwrap.indent(body, '    ')}"
    assert told in result_for(suite, code).message


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("low = b", "b = low", "(`b = low`): this assignment goes the wrong way"),
        ("low = b", "least = b", "(`least = b`): it stores a value in a variable that is never"),
        ("while a:", "while len(a) > len(a) - 9:", "`len(a)` is on both sides of its condition"),
        ("while a:", "n = 1\nwhile n > n - 9:", "nothing in this loop changes `n`"),
        ("kept = []\nwhile a:", "while a:\n kept = []", "it belongs just above the innermost loop"),
        ("while a:\n low = a[0]", "low = a[0]\nwhile a:", "it belongs inside the loop below it"),
    ],
)
def test_mistakes_in_a_selection_loop(suite, old, new, told):
    body = f"{PICK} a.remove(low)\n kept.append(low)\nreturn kept".replace(old, new)
    code = f"def by_price(a):\n    a = list(a)\n{textwrap.indent(body, '    ')}"
    if "- 9" in new:  # a second mistake, so that no edit mends it
        code = code.replace("return kept", "return 0")
    assert told in result_for(suite, code).message


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (  # one pass, which puts each item at one end or the other
            "kept = []\nfor b in a:\n if kept and b[1] < kept[0][1]:\n  kept = [b] + kept\n"
            " else:\n  kept = kept + [b]\nreturn kept",
            "line 8 of cell 1 (`kept = kept + [b]`) puts ('c', 7) into `kept` at the wrong place",
        ),
        (
            f"{PICK} a.remove(b)\n kept.append(b)\nreturn kept[:99]".replace(
                "low = b", "low = b[:]"
            ),
            "(`low = b[:]`): it changes `low`, and nothing uses `low` for the result.",
        ),
        (
            "kept = []\nwhile a:\n low = a[len(a) // 2]\n a.remove(low)\n kept += [low]\n"
            "return kept",
            "adds ('i', 9) to `kept`, where ('c', 2) should come first. At that moment `low` is "
            "('i', 9) (last changed in line 5).",
        ),
        (
            "a.sort(key=lambda b: b[1])\na[0] = a[1]\na[1] = a[2]\na[2] = a[2]\nreturn a",
            "line 4 of cell 1 (`a[0] = a[1]`) takes ('c', 2) out of `a`",
        ),
        ("kept = []\nfor b in a:\n a.sort()\nreturn kept", "`kept` starts empty, and no line adds"),
        (
            "while len(a) < 0:\n print(a)\nreturn a",
            "this loop ends at once, and nothing in it runs",
        ),
        (
            "if not a:\n return []\nb = a.pop()\nby_price(a)\nreturn [b]",
            "it calls `by_price` again, and drops what that call returns",
        ),
        (
            "kept = []\nwhile len(kept) < 9:\n kept.append(max(a))\n a.remove(max(a))\nreturn 0",
            "`a` is [] (last changed in line 6), and the loop of line 4 is in iteration 4.",
        ),
        ("def tidy(b):\n b.pop()\nreturn tidy(a)[::2]", "Your `tidy` has just returned None."),
        ("n = 0\ndef f():\n n += 9\nf()\nreturn [n]", "hides the `n` that is defined outside it"),
        ("sorted = sorted(a)\nreturn sorted", "hides the `sorted` that is defined outside it"),
    ],
)
def test_what_the_code_did_is_told_where_no_edit_mends_it(suite, body, told):
    code = f"def by_price(a):\n    a = list(a)\n{textwrap.indent(body, '    ')}"
    result = result_for(suite, code)
    assert told in result.message
    assert result.line is None


@pytest.mark.parametrize(
    ("result", "is_told"),
    [("firsts(a)[:9]", True), ("firsts(a) + firsts([])", False), ("sorted(firsts(a))", False)],
)
def test_only_a_list_that_is_the_result_is_held_to_the_right_order(suite, result, is_told):
    helper = "def firsts(a):\n some = []\n for b in a:\n  some.append(a[0])\n return some"
    message = result_for(suite, f"{helper}\ndef by_price(a):\n return {result}").message
    assert ("should come" in message) == is_told


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (
            "kept = []\nfor a in items:\n if [a] != kept[:1] * 5:\n  kept += [a]\nreturn kept[:99]",
            "because `[a] != kept[:1] * 5` in line 4 is true: `[a]` is [2], and `kept[:1] * 5` is",
        ),
        ("items = items.copy\nreturn len(items)", "`items` is the method `copy` (last changed in"),
        ("n = len(items)\nreturn items[: n / 8] + [n]", "At that moment `n / 8` is 0.375, and"),
        ("return [a for a in items if count(a) == 9]", "A list has a method `count`"),
        ("lits = 1\nreturn lists(items) + [lits]", "close to that of Python's `list`"),
        ("a = b = []\nfor c in items:\n a.append(c)\n b.append(9)\nreturn a", "only one list"),
        ("kept = []\nkept == items[:2]\nreturn kept + [8, 8]", "== only compares"),
        ("n = 1\nfor a in items:\n n =+ a\nreturn [n, 8, 8]", "=+ replaces `n`"),
        (
            "kept = [8]\nfor a in items:\n if a > 4:\n  kept = [a, 9, 9]\nreturn kept",
            "(`kept = [a, 9, 9]`). That line runs because `a > 4` in line 4 is true: `a` is 7.",
        ),
        ("return", "this function does nothing yet"),
        ("return [items[0], 99]", "An empty input fails too: it raises IndexError at line 2"),
    ],
)
def test_the_values_behind_a_failure_are_told(suite, body, told):
    result = result_for(suite, f"def distinct(items):\n{textwrap.indent(body, '    ')}")
    assert told in result.message
    assert result.line is None


def test_looking_at_a_condition_does_not_run_it_again(suite):
    body = "kept = []\nwhile a:\n b = a[-1]\n if a.pop() == b:\n  kept += [b]\nreturn kept[:99]"
    message = result_for(
        suite, f"def by_price(a):\n a = a[:]\n{textwrap.indent(body, ' ')}"
    ).message
    assert "adds ('i', 9) to `kept`, where ('p', 4) should come next" in message
    assert "`a.pop() == b` in line 6 is true: `b` is ('i', 9)" in message


def test_a_position_that_only_the_tests_share_is_not_told(tmp_path):
    hidden = """
from autograder.checks.strategies import each

@points(1, exercise="distinct")
@each([2, 2, 7, 1], [4, 1, 4, 9], [5, 3, 8, 6, 5])
def test_distinct(student, reference, case):
    assert_matches(student.distinct, reference.distinct, at=(case,))
"""
    solution = "def distinct(items):\n    return list(dict.fromkeys(items))"
    suite = suite_of(write_course(tmp_path, solution, hidden))
    body = "kept = []\nfor a in items:\n kept += [a] * (items.count(a) < 2)\nreturn kept"
    message = result_for(suite, f"def distinct(items):\n{textwrap.indent(body, ' ')}").message
    assert message.startswith("Your result lacks some of the items.")
    assert "should come first" not in message
    assert "lacks the first item" in result_for(suite, f"{solution}[1:]").message


def test_a_special_case_is_shown_only_if_no_ordinary_input_fails(tmp_path):
    hidden = """
from autograder.checks.strategies import each

@points(1, exercise="evens")
@each(([1], 1), ([6, 2], 5), ([4, 7, 8, 2], 2))
def test_evens(student, reference, case):
    assert_matches(student.evens, reference.evens, at=case)
"""
    solution = "def evens(a, n):\n    return [b for b in a if b % 2 == 0][:n] or None"
    suite = suite_of(write_course(tmp_path, solution, hidden))
    (finding,) = result_for(suite, "def evens(a, n):\n    return [9, 9, 9]").findings
    assert finding.lines == "evens([4, 7, 8, 2], 2)"


SERIES = """\
def series(n, term):
    if n == 0:
        return 1
    return term(n) + 2 * series(n - 1, term)
"""


def series_course(root, *, as_formula):
    hidden = f"""
from autograder.checks import formula
from autograder.checks.strategies import each

@points(1, exercise="series")
@each((2, "x + 3"), (5, "x + 3"), (3, "x * x"), (6, "x * x"))
def test_series(student, reference, case):
    term = {"formula" if as_formula else "eval"}("lambda x: " + case[1])
    assert_matches(student.series, reference.series, at=(case[0], term))
"""
    return write_course(root, SERIES, hidden)


@pytest.fixture(scope="module", params=[True, False], ids=["formula", "lambda"])
def series(request, tmp_path_factory):
    return suite_of(series_course(tmp_path_factory.mktemp("series"), as_formula=request.param))


@pytest.mark.parametrize(
    ("old", "new", "line", "told"),
    [
        ("term(n) +", "n +", 4, "a function has to be applied there"),
        ("n - 1", "n - 3", 4, "a number is wrong"),
        ("* series", "* Series", 4, "With that name corrected everywhere"),
        ("* series", "* n", 4, "it mixes up your function and one of its variables"),
        ("return 1", "return", 3, "it returns None"),
    ],
)
def test_a_line_is_found_where_an_argument_is_a_function(series, old, new, line, told):
    code = SERIES.replace(old, new).replace("n == 0", "n <= 0")
    (finding,) = result_for(series, code).findings
    assert [frame.line for frame in finding.to_mend] == [line], finding.message
    assert told in finding.message


def test_an_endless_recursion_may_call_back_at_the_end_of_the_stack(tmp_path):
    endless = "def series(n, term):\n    return term(n) + 2 * series(n - 1, term)"
    with pool_for(series_course(tmp_path, as_formula=True)) as pool:
        message = graded(pool, endless).exercises["series"].message
    assert "The calls go series(2, term), series(1, term), ..., series(-25, term)" in message


def test_an_endless_recursion_is_told_by_the_call_that_runs_away(suite):
    body = (
        "def f(n, m):\n if n <= 0:\n  return 1\n return sum([\n  f(n - m, m),\n  f(n, m * 2),\n ])"
    )
    code = f"def position(x, seq):\n{textwrap.indent(body, ' ')}\n return [f(9, 1)]"
    message = result_for(suite, code).message
    assert "fails at line 7 of cell 1 (`f(n, m * 2),`)" in message
    assert re.search(r"f\(9, 1\), f\(8, 1\), \.\.\., f\(1, \d{6}\)", message)


def test_a_number_that_grows_without_end_stops_an_edit(tmp_path):
    cell = tmp_path / "cell.py"
    cell.write_text("def f(x):\n    while x:\n        x = x * x\n")
    exec(compile(cell.read_text(), cell, "exec"), namespace := {})
    request = EditRequest("f", [], (), [UNEDITED], [(Step("f", (wire.encode(3),)),)], work=300)
    (trial,) = Editor(namespace).serve(request, None, lambda function: "").trials
    assert trial.outcomes == [OVERRUN]


def test_true_in_small_letters_is_not_replaced_by_a_variable():
    function = ast.parse("def f(count):\n return true").body[0]
    edits = (each for each in repairs_in(function, [], []) if each.node is function)
    assert [ast.unparse(each.replacement.body) for each in edits] == ["return True"]


def test_an_undefined_name_is_not_taken_for_a_misspelt_plural(suite):
    code = "def distinct(items):\n    items.remove(item)\n    return items"
    assert "spelling" not in result_for(suite, code).message


def test_a_variable_that_is_set_only_in_some_cases_is_not_called_misspelt(suite):
    code = "def distinct(items):\n if not items:\n  items2 = 8\n return [items2, 8]"
    assert "spelling" not in result_for(suite, code).message


def test_the_removal_that_spoils_the_order_is_told(suite):
    body = "for a in items[:]:\n if items.count(a) > 1:\n  items.remove(a)\nreturn items"
    message = result_for(suite, f"def distinct(items):\n{textwrap.indent(body, ' ')}").message
    assert "turns `items` from [7, 3, 5, 7] into [3, 5, 7]" in message
    assert "The cause may be there or in another line" in message


def test_of_several_returns_the_one_that_gave_the_result_is_told(suite):
    code = "def position(x, seq):\n if x > 6:\n  n = x * x\n  return n + 5\n return len(seq) // 7"
    told = "the result comes from line 4 of cell 1 (`return n + 5`). At that moment `n` is 49"
    assert told in result_for(suite, code).message


def test_work_that_reaches_the_result_through_a_second_name_is_not_called_unused():
    def flaws(body):
        function = ast.parse(f"def f(a):\n{textwrap.indent(body, ' ')}").body[0]
        return [each.kind for each in flaws_in(function)]

    assert flaws("b = []\nfor c in a:\n b.append(c)\nreturn a") == ["unused_work"]
    assert flaws("b = a[0]\nfor c in a:\n b.append(c)\nreturn a") == []
    assert flaws("b = []\nd = b\nfor c in a:\n b.append(c)\nreturn d") == []
    assert flaws("b = 0\nfor c in a:\n b = c\nreturn a") == []
    assert flaws("b = 0\nfor c in a:\n if c > b:\n  b = c\nreturn a") == ["unused_work"]
    assert flaws("return f(a) + 1") == ["unread_argument"]
    assert flaws("for i in range(len(a)):\n b = a[i]\n del a[i]\n a = [b] + a\nreturn a") == []
    assert flaws("b = []\nfill(b, a)\nreturn b") == []


def test_every_edit_of_an_expression_compiles():
    function = ast.parse("def f(a, i, j):\n return a[i:j], a[i, j], f(a, i, j)").body[0]
    edited = [Mutator(function).apply(each) for each in repairs_in(function, ["f"], [])]
    assert {"a[i:j + 1]", "a[i - 1, j]"} <= {
        ast.unparse(node)
        for tree in edited
        for node in ast.walk(tree)
        if type(node) is ast.Subscript
    }
    for tree in edited:
        compile(ast.Module([tree], []), "edited", "exec")


def test_a_large_input_neither_hides_the_line_nor_counts_as_failing(tmp_path):
    solution = "def evens(n):\n    return [i for i in range(n) if i % 2 == 0][-3:]"
    hidden = """
from autograder.checks.strategies import each

@points(1, exercise="evens")
@each(0, 1, 2, 3, 5, 8, 9, 20_000)
def test_evens(student, reference, case):
    assert_matches(student.evens, reference.evens, at=(case,))
"""
    code = "def evens(n):\n kept = []\n for i in range(n):\n  if i % 2 != 0:\n   kept.append(i)\n"
    suite = suite_of(write_course(tmp_path, solution, hidden))
    result = result_for(suite, f"{code} return kept[-3:]")
    assert result.line == "if i % 2 != 0:"


def test_code_that_fails_only_after_very_many_lines_gets_its_line(suite):
    counting = "    while i < 30_000:\n        i += 1\n    return i"
    code = WHILE_LOOP.replace("    return i", counting)
    assert result_for(suite, code).line == "while i < 30_000:"


def test_an_undefined_name_is_not_spoken_of_as_a_variable(suite):
    code = "def distinct(items):\n    kept = items[:1]\n    kep + items\n    return kept"
    message = result_for(suite, code).message
    assert "name 'kep' is not defined" in message
    assert "`kep`" not in message


class Arguments:
    """Stands for a call with these arguments."""

    size = 1

    def __init__(self, *values):
        self.arguments = lambda: list(values)
        self.steps = (Step("f", tuple(map(wire.encode, values))),)


ONLY_WHEN = "Of the inputs tested, it fails only when"


def condition_for(names, inputs, fails):
    bad, good = ([Arguments(*n) for n in inputs if fails(*n) == each] for each in (True, False))
    cause = shared_condition(names, bad, good, [], [])
    return cause and cause.message


def test_a_condition_that_comes_with_length_is_not_told():
    def inputs(*texts):
        return [(list(zip(text, range(9), strict=False)),) for text in texts]

    tosses = inputs("h", "t", "ht", "th", "hth", "tth", "htht", "hhtth")
    assert condition_for(["rows"], tosses, lambda rows: len(rows) > 2) is None
    varied = tosses + inputs("abc", "abcd")
    told = condition_for(["rows"], varied, lambda rows: len(dict(rows)) < len(rows))
    assert told == f"{ONLY_WHEN} two items of `rows` have the same first value."


def test_a_kind_of_text_that_every_failing_input_has_is_told_unless_by_chance():
    plain = [(f"{a}{b}",) for a in "abcdefgh" for b in "xyz"]
    inputs = [*plain, *((f"{a}x",) for a in "ABCDEFG")]
    told = condition_for(["text"], inputs, lambda text: text < "G")
    assert told == f"{ONLY_WHEN} `text` has a capital letter."
    assert condition_for(["text"], inputs, lambda text: text < "D") is None


def test_the_simplest_condition_is_told():
    inputs = [(n, items) for n in (0, 2, 3) for items in ([1, 5, 7, 9], [8, 1, 6, 4], [1, 4, 9, 6])]
    names = ["n", "items"]
    assert condition_for(names, inputs, lambda n, _: n == 0) == f"{ONLY_WHEN} `n` is 0."
    shifted = [(n + 1, [each + 1 for each in items]) for n, items in inputs]
    assert condition_for(names, shifted, lambda n, _: n == 1) is None


def test_an_order_that_may_be_chance_is_not_told():
    def orders(*texts):
        return _orders_of([[(letter, None) for letter in text] for text in texts])

    assert orders("hht", "htt", "hhttt") == []
    assert orders("abc", "bdf", "acefg", "xyz") == ["ascending order of each item's first value"]


def test_an_edit_that_only_fits_the_tested_inputs_is_not_named(suite):
    lucky = "def position(x, seq):\n    return {4: 2, 3: 1, 9: 3, 5: 1, 7: 1}.get(x, 0)"
    assert assess(suite, "position", lucky).passed
    assert result_for(suite, lucky.replace("9: 3", "9: 2")).line is None


def with_each(mutations_of, code):
    """Each change to some code, as its line and the new code."""
    tree = ast.parse(code)
    for function in tree.body:
        for mutation in mutations_of(function):
            line = mutation.line or mutation.node.lineno
            yield line, ast.unparse(Mutator(tree).apply(mutation))


def ends(code):
    """The same code, in which an endless loop raises."""
    bounded = code.replace("while ", "while next(fuel) and ")
    return f"fuel = iter([True] * 300)\n{bounded}"


@pytest.mark.parametrize("count", [4, pytest.param(100, marks=pytest.mark.slow)])
def test_a_named_line_can_be_mended_to_pass(suite, count):
    rng, wrong, named = random.Random(0), 0, 0
    for right in RIGHT:
        right = ast.unparse(ast.parse(right))
        exercise = exercise_of(right)
        planted = list(with_each(mutations_in, right))
        for line, code in rng.sample(planted, min(count, len(planted))):
            unedited = assess(suite, exercise, ends(code))
            if "StopIteration" in unedited.message:
                continue  # it would never end in this process
            result = result_for(suite, code)
            assert result.score == unedited.score
            lines = {frame.line for each in result.findings for frame in each.to_mend}
            wrong += not result.passed
            named += bool(lines)
            if lines and line not in lines:  # another line can make up for the planted edit
                mended = [code]
                for _ in result.findings[0].to_mend:
                    repairs = (with_each(lambda f: repairs_in(f, KNOWN, []), c) for c in mended)
                    mended = [new for each in repairs for at, new in each if at in lines]
                assert any(passes(suite, exercise, each) for each in mended), code
    assert named > wrong / 2 > 5


KNOWN = ("len", "range", "position", "is_first")


def passes(suite, exercise, code):
    try:
        return assess(suite, exercise, ends(code)).passed
    except SyntaxError:
        return False


def test_in_the_sandbox_the_line_is_the_students_own_whoever_came_before(assignment):
    one, other = FOR_LOOP.replace("<=", "<"), WHILE_LOOP.replace("] < x", "] <= x")
    broken_helper = APPENDING.replace("not in", "in")
    caller = "def spread(items):\n    return len(items) + len(distinct(items))"
    with pool_for(assignment) as pool:
        first, second, again = (graded(pool, code) for code in (one, other, one))
        both = graded(pool, f"{broken_helper}\n{caller}").public(3)["exercises"]
    assert first == again
    assert first.exercises["position"].line == "if x < seq[i]:"
    assert second.exercises["position"].line == "while i < len(seq) and seq[i] <= x:"
    assert both["distinct"]["line"] == "if item in kept:"
    assert both["spread"]["line"] == "return len(items) + len(distinct(items))"


@pytest.mark.slow
def test_an_endless_loop_gets_its_line_too(assignment):
    stuck = WHILE_LOOP.replace("        i += 1", "        i + 1")
    with pool_for(assignment) as pool:
        result = graded(pool, stuck).exercises["position"]
        assert result.line == "i + 1"
        assert "was stopped in the loop at line 3 " in result.message
        runaway = "def position(x, seq):\n    while x < 99:\n        x -= 7\n    return [x]"
        message = graded(pool, runaway).exercises["position"].message
        assert re.search(r"still going after [\d,]+ iterations. At that moment `x` is -", message)
        growing = "def position(x, seq):\n    while seq:\n        x += 1\n    return [x]"
        assert "just as before the loop" in graded(pool, growing).exercises["position"].message


@pytest.mark.slow
def test_without_listed_mistakes_most_wrong_answers_get_a_cause_or_a_line(tmp_path):
    cases = tomllib.loads((ROOT / "tests/data/cases.toml").read_text())["case"]
    course = copy_of("gradient_descent", tmp_path / "course")
    (course / "reference/gradient_descent/mistakes.py").unlink()
    (folder := tmp_path / "answers").mkdir()
    for number, case in enumerate(cases):
        (folder / f"{number:02}.py").write_text(f"{BASE}\n{case['code']}")
    run(course, "score", "gradient_descent", folder, "--json", tmp_path / "out.json")
    entries = json.loads((tmp_path / "out.json").read_text())["submissions"]
    told = {}
    for entry in entries:
        case = cases[int(entry["student"])]
        own = entry["exercises"][case["exercise"]]
        if case["label"] == "full":
            assert not any(each["mistake"] or each["line"] for each in entry["exercises"].values())
        else:
            told[int(entry["student"]) + 1] = own["mistake"]
    assert {number: cause for number, cause in told.items() if cause} == TRUE_CAUSES
    assert len(TRUE_CAUSES) >= 0.8 * len(told)


# By the number of the case. A model compared each with the case's `why`.
TRUE_CAUSES = {
    **{4: "overflow", 5: "integer_truncation", 6: "factor_and_offset", 7: "grouping"},
    **{8: "scalars_only", 9: "nothing_returned", 11: "overflow", 12: "floor", 13: "function"},
    **{14: "sum_for_mean", 15: "sign", 16: "reshaped", 19: "shape", 20: "sum_for_mean"},
    **{21: "sign", 22: "missing_call", 23: "ignored_argument", 26: "grouping"},
    **{29: "scalar_for_array", 30: "kink", 31: "wrong_number", 32: "sign", 35: "changed_argument"},
    **{36: "sign", 37: "ignored_argument", 40: "off_by_one"},
}


def test_unlike_code_that_fails_for_one_reason_is_one_group(suite):
    crashes = FOR_LOOP.replace("return len(seq)", "return i + 1")
    looks_first = WHILE_LOOP.replace("i = 0", "i = int(seq[0] < x)")
    other = FOR_LOOP.replace("<=", "<")
    results = [
        Result(str(number), "graded", {"position": result_for(suite, code)})
        for number, code in enumerate([crashes, other, looks_first])
    ]
    groups = mistake_groups(results, 1)
    assert [(each.finding.group_title, each.students) for each in groups] == [
        ("fails only when `seq` is empty", ["0", "2"]),
        ("fails only when `x` equals an item of `seq`", ["1"]),
    ]


@pytest.mark.parametrize(
    "writes", ["np.savetxt(name, [x])", "np.savez(name, x)", "np.array([x]).tofile(name)"]
)
def test_code_that_writes_a_file_is_not_run_with_edits(tmp_path, monkeypatch, writes):
    monkeypatch.chdir(tmp_path)
    cell = tmp_path / "cell.py"
    cell.write_text(f"import numpy as np\ndef keep(name, x):\n    {writes}\n    return x + 1\n")
    namespace = {}
    exec(compile(cell.read_text(), cell, "exec"), namespace)
    call = (Step("keep", (wire.encode("out"), wire.encode(2))),)
    request = EditRequest("keep", [], (), list(range(40)), [call], work=10_000)
    results = Editor(namespace, is_live=True).serve(request, None, lambda function: "")
    assert list(tmp_path.iterdir()) == [cell]
    assert not results.trials


@pytest.mark.parametrize(
    "writes", ["FileIO(name, 'w').close()", "remove(name)", "rename(name, 'b')", "move(name, 'b')"]
)
def test_an_edit_changes_no_file_under_any_name(tmp_path, monkeypatch, writes):
    monkeypatch.chdir(tmp_path)
    (kept := tmp_path / "out").write_text("kept")
    imports = "from io import FileIO\nfrom os import remove, rename\nfrom shutil import move"
    cell = tmp_path / "cell.py"
    cell.write_text(f"{imports}\ndef keep(name, x):\n    if x > 2:\n        {writes}\n")
    exec(compile(cell.read_text(), cell, "exec"), namespace := {})
    call = (Step("keep", (wire.encode("out"), wire.encode(2))),)
    request = EditRequest("keep", [], (), list(range(40)), [call], work=10_000)
    results = Editor(namespace, is_live=True).serve(request, None, lambda function: "")
    assert kept.read_text() == "kept"
    assert not results.trials
    kept.write_text("the student's own writes go on working")


@pytest.mark.parametrize(
    ("top", "inside", "is_edited"),
    [
        ("from math import floor", "floor(x)", True),
        ("import numpy as np", "np.floor(x)", True),
        ("import zlib", "zlib.crc32(b'')", False),
        ("from zlib import crc32", "crc32(b'')", False),
        ("", "import zlib", False),
    ],
)
def test_outside_the_sandbox_only_code_on_known_libraries_is_edited(
    tmp_path, top, inside, is_edited
):
    cell = tmp_path / "cell.py"
    cell.write_text(f"{top}\ndef f(x):\n    {inside}\n    return x + 1\n")
    exec(compile(cell.read_text(), cell, "exec"), namespace := {})
    request = EditRequest("f", [], (), [0, 1], [(Step("f", (wire.encode(2),)),)], work=10_000)
    results = Editor(namespace, is_live=True).serve(request, None, lambda function: "")
    assert bool(results.trials) == is_edited
