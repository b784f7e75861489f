"""The diagnosis on values that are no plain arrays: it says what is true of them, or nothing."""

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.engines.checks.loading import load_suite
from autograder.runtime.calls import in_process
from autograder.runtime.invoke import Functions
from autograder.settings.course import load_course
from autograder.suite.reference import load_reference

IMPORTS = """
import datetime, math
from fractions import Fraction
import numpy as np, pandas as pd, scipy.sparse
"""
SOLUTIONS = {
    "spectrum": "np.fft.fft(np.arange(n) ** 2)",
    "divisors": "{k for k in range(1, n + 1) if n % k == 0}",
    "table": "pd.DataFrame({'x': np.arange(1.0, n)}, index=np.arange(1, n) * 10)",
    "prices": "pd.DataFrame({'net': np.arange(1.0, n), 'tax': np.arange(1.0, n) / 7})",
    "pairs": "[('k', k) for k in range(n)]",
    "band": "scipy.sparse.diags_array(np.arange(1.0, n))",
    "due": "datetime.date(2027, 1, 1) + datetime.timedelta(days=n)",
    "word": "'ab' * n",
    "arrangements": "math.factorial(n + 25)",
    "with_gap": "np.r_[np.nan, np.arange(1.0, n)]",
    "share": "Fraction(n, 7)",
    "rows": "np.column_stack([np.arange(n) + 1.0, np.arange(n) ** 2])",
    "with_object": "np.arange(1.0, n), object()",
}
CHECKS = """
import pytest
from autograder.checks import assert_matches
from autograder.checks.strategies import each

@pytest.mark.points(1, exercise={names})
@each(4, 6, 9, 12)
def test_values(student, reference, exercise, case):
    "It gives the right value."
    theirs, ours = getattr(student, exercise), getattr(reference, exercise)
    if exercise == "with_object":
        assert_matches(theirs(case)[0], ours(case)[0])
    elif exercise == "rows":
        assert_matches(theirs, ours, at=(case,), up_to="row order")
    else:
        assert_matches(theirs, ours, at=(case,))
"""
# `r` is the right result.
CASES = [
    ("spectrum", "-r", "sign", "the wrong sign"),
    ("spectrum", "r / 2", "factor", "0.5 times"),
    ("spectrum", "r + 1j * n", None, "fails the check"),
    ("divisors", "r - {1, 2}", None, "It lacks 1"),
    ("divisors", "r - {n}", None, "It lacks 4"),
    ("table", "r.reset_index(drop=True)", "row_labels", "right values, but other row labels"),
    ("table", "-r.reset_index(drop=True)", "wrong_rows", "lacks the rows labelled 10, 20, 30"),
    ("table", "r[::-1]", "wrong_order", "right rows, but in reverse order"),
    ("table", "r[1:]", "wrong_rows", "lacks the row labelled 10."),
    ("table", "r.assign(y=1)", "wrong_columns", "should not have the column 'y'."),
    ("prices", "r[['net']]", "wrong_columns", "lacks the column 'tax'."),
    ("prices", "r[['tax', 'net']]", "wrong_columns", "its columns in the wrong order"),
    ("prices", "r.round(1)", "rounded", "is rounded in the column 'tax'."),
    ("prices", "r.assign(tax=r.net)", "wrong_column", "in the column 'tax', and right in the"),
    ("prices", "r.replace(1.0, 9.0)", "wrong_column", "column 'net' at the row labelled 0."),
    ("pairs", "r[::-1]", "reversed", "right items, in reverse order"),
    ("pairs", "r[1:] + r[:1]", "wrong_order", "right items, but in the wrong order"),
    ("pairs", "r[:-1]", "missing_items", "lacks the last item"),
    ("pairs", "r + r", "extra_items", "more often than it should"),
    ("pairs", "[k for _, k in r]", "wrong_items", "holds numbers, and should hold tuples"),
    ("table", "3 * r", "factor", "3 times"),
    ("band", "-r", "sign", "the wrong sign"),
    ("due", "r + datetime.timedelta(days=40)", None, "fails the check"),
    ("due", "str(r)", "wrong_type", "is text"),
    ("word", "r.upper()", "wrong_case", "only in upper and lower case"),
    ("arrangements", "int(float(r))", "float_for_integer", "last digits"),
    ("with_gap", "2 * r", "factor", "2 times"),
    ("with_gap", "np.nan_to_num(r)", None, "fails the check"),
    ("share", "-r", "sign", "the wrong sign"),
    (
        "rows",
        "np.column_stack([np.arange(n) + 1, np.arange(n) ** 3])[::-1]",
        None,
        "fails the check",
    ),
    ("with_object", "-r[0], None", "sign", "One part of your result has the right size"),
]


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    root = tmp_path_factory.mktemp("kinds")
    stub = (
        "```python\ndef {0}(n):\n    raise NotImplementedError()\n```\n\n"
        "```python\ncheck({0!r})\n```"
    )
    solution = [f"def {name}(n):\n    return {value}" for name, value in SOLUTIONS.items()]
    for name, text in {
        "course_config.py": 'course_id = "simulated"',
        "assignments/kinds/lesson.md": "\n\n".join(map(stub.format, SOLUTIONS)),
        "reference/kinds/solution.py": "\n".join([IMPORTS, *solution]),
        "reference/kinds/seed.txt": "any text",
        "reference/kinds/test_hidden.py": CHECKS.format(names=list(SOLUTIONS)),
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    assignment = load_lesson(load_course(root), "kinds")
    return load_suite(assignment, load_reference(assignment.secret), {})


def finding_for(suite, exercise, expression):
    code = f"{IMPORTS}\ndef {exercise}(n):\n    r = {SOLUTIONS[exercise]}\n    return {expression}"
    exec(code, namespace := {})
    return suite.assess(exercise, in_process(Functions(namespace))).findings[0]


@pytest.mark.parametrize(("exercise", "expression", "cause", "told"), CASES)
def test_a_cause_is_named_only_where_it_is_true(suite, exercise, expression, cause, told):
    finding = finding_for(suite, exercise, expression)
    assert finding.mistake == cause, finding.message
    assert told in finding.message
    assert finding.got != finding.expected
    assert finding.lines == f"{exercise}(4)"


def test_different_wrong_texts_are_not_grouped_as_one_mistake(suite):
    upper, short = (finding_for(suite, "word", each) for each in ("r.upper()", "r[1:]"))
    assert upper.signature != short.signature
