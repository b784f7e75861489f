import nbformat
import pytest

from autograder.engines.checks.rules import Rule, RuleChecker, read_rules
from autograder.errors import UserError
from autograder.source.cells import PlannedCell
from autograder.source.scopes import Program
from autograder.source.stubs import fingerprint
from autograder.submission.model import parse
from autograder.submission.result import CheckResult, ExerciseResult
from tests.engines.checks.workshop import cell, pool_for, write_course

GIVEN = "def show(A):\n    for row in A:\n        np.linalg.det(row)"
SETUP = f"import numpy as np\n{GIVEN}"
BY_HAND = Rule(
    forbid=("numpy.linalg", "sklearn.metrics.hinge_loss", "loss", "sorted", ".argsort"),
    allow=("numpy.linalg.norm",),
)
NO_LOOP, ONE_LOOP = Rule(max_loop_depth=0), Rule(max_loop_depth=1)
MODULES = {"tools.py": "import numpy\ndef quick(A):\n    return numpy.linalg.inv(A)\ndef own(): 1"}


def judged(rule, code):
    cells = [PlannedCell("set-up cell", SETUP), PlannedCell("cell 2", code.replace(" | ", "\n"))]
    given = [fingerprint(each.node) for each in Program(cells[:1], {}).statements]
    rule_checker = RuleChecker({"f": rule}, ["loss", "other", "f"], given, cells, MODULES)
    result = rule_checker.applied("f", ExerciseResult((CheckResult("It is right.", 3, True),)))
    return result, list(rule_checker.undecided.values())


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("def f(A): return np.linalg.inv(A)", "uses numpy.linalg.inv at line 1 of cell 2"),
        ("from numpy.linalg import inv as i | def f(A): return i(A)", "linalg.inv at line 2"),
        ("la = np.linalg | def f(A): return la.inv(A)", "numpy.linalg.inv at line 2"),
        ("def f(A): |  import numpy.linalg as m |  g = m.inv |  return g(A)", "inv at line 4"),
        ("def f(A): return h(A) | def h(A): return np.linalg.inv(A)", "inv at line 2"),
        ("h = lambda A: np.linalg.inv(A) | def f(A): return h(A)", "inv at line 1"),
        ("class H: |  def go(s, A): np.linalg.inv(A) | def f(A): H().go(A)", "inv at line 2"),
        ("class H: |  go = np.linalg.inv | def f(A): H.go(A)", "inv at line 2"),
        ("def f(A, g=np.linalg.inv): return g(A)", "numpy.linalg.inv"),
        ("def f(A): return getattr(np.linalg, 'inv')(A)", "numpy.linalg.inv"),
        ("from numpy.linalg import * | def f(A): return inv(A)", "numpy.linalg.inv"),
        ("from math import * | from numpy import * | def f(A): linalg.inv(A)", "linalg.inv"),
        ("from sklearn.metrics._classification import hinge_loss as f", "hinge_loss itself"),
        ("f = np.linalg.inv", "is numpy.linalg.inv itself"),
        ("def f(A): return np.linalg.inv(A) | f = cache(f)", "inv at line 1"),
        ("def f(A): np.linalg.inv(A) | if False: |  def f(A): 1", "inv at line 1"),
        ("def f(A): np.linalg.inv(A) | def f(A): raise NotImplementedError()", "inv at line 1"),
        ("f = np.linalg.det(A) | f = ...", "det at line 1"),
        (
            "class f: |  go = np.linalg.inv | class f: |  def __init__(s): s.n = 1 | "
            " def go(s): raise NotImplementedError()",
            "inv at line 2",
        ),
        ("t = {} | t['k'] = np.linalg.inv | def f(A): t['k'](A)", "inv at line 2"),
        ("import tools | def f(A): return tools.quick(A)", "inv at line 3 of tools.py"),
        ("from tools import * | def f(A): return quick(A)", "inv at line 3 of tools.py"),
        ("def f(w): return (loss(w + 1e-6) - loss(w)) / 1e-6", "uses loss"),
        ("height = loss | def f(w): return height(w)", "uses loss at line 2"),
        ("def f(x): return sorted(x)", "uses sorted"),
        ("def f(x): return (-x).argsort()", "uses .argsort"),
        ("%time x = np.linalg.inv(A) | f = np.linalg.det(A) + 1", "det at line 2"),
    ],
)
def test_a_forbidden_name_is_found_under_any_alias(code, told):
    result, _ = judged(BY_HAND, code)
    assert (result.score, result.max_score, result.mistake) == (0, 3, "broken_rule")
    assert told in result.message


@pytest.mark.parametrize(
    "code",
    [
        "def f(A): return np.linalg.norm(A)",
        "def f(A): |  la = np.linalg |  return la.norm(A)",
        "def f(A): return A | print(f(A), np.linalg.inv(A))",
        "def f(A): np.linalg.inv(A) | def f(A): return A",
        "def f(A): |  'Not np.linalg.inv.' |  return A  # np.linalg.inv",
        "def f(loss): return loss(1)",
        "def f(x): |  loss = x * x |  return loss",
        "def f(x): return [loss for loss in x]",
        "def sorted(x): return x | def f(x): return sorted(x)",
        "from numpy.linalg import inv | def inv(A): 1 | def f(A): return inv(A)",
        "def other(A): np.linalg.inv(A) | def f(A): return other(A)",
        "def f(A): return show(A)",
        "import tools | def f(A): return tools.own()",
        "def f(A: np.linalg.X) -> np.linalg.X: return f(A)",
        "def f(A): |  a = b |  b = a |  return a",
        "f = np.linalg.det(A) | f = 2 * 3",
    ],
)
def test_honest_work_keeps_its_points(code):
    result, warnings = judged(BY_HAND, code)
    assert (result.score, warnings) == (3, [])


@pytest.mark.parametrize(
    ("rule", "code", "told"),
    [
        (NO_LOOP, "def f(x): |  for a in x: pass", "has a loop at line 2"),
        (NO_LOOP, "def f(x): |  while x: f(x)", "has a loop at line 2"),
        (NO_LOOP, "def f(x): return sum(a for a in x)", "has a loop at line 1"),
        (NO_LOOP, "def f(x): return np.vectorize(abs)(x)", "through numpy.vectorize"),
        (NO_LOOP, "f = 0 | for a in x: f += a", "has a loop at line 2"),
        (NO_LOOP, "T = [a for a in range(9)] | def f(x): return T[x]", None),
        (NO_LOOP, "def f(x): return show(x) | for a in x: f(a)", None),
        (ONE_LOOP, "def f(x): |  for a in x: pass |  for a in x: pass", None),
        (ONE_LOOP, "def f(x): |  for a in [b for b in x]: pass", None),
        (ONE_LOOP, "def f(x): return [b for a in x for b in a]", "loops 2 deep"),
        (ONE_LOOP, "def h(x): [b for b in x] | def f(x): h(x), [h(a) for a in x]", "at line 1"),
    ],
)
def test_loops_are_counted_through_helpers(rule, code, told):
    result, _ = judged(rule, code)
    assert result.score == (0 if told else 3)
    assert (told or "All checks pass") in result.message


@pytest.mark.parametrize(
    "code",
    [
        "def f(A): return eval('np.lin' + 'alg.inv')(A)",
        "def f(A): return getattr(np, 'lin' + 'alg').inv(A)",
        "from math import * | from numpy.linalg import * | def f(A): return sqrt(A)",
    ],
)
def test_what_the_source_does_not_settle_goes_to_the_ta(code):
    result, (warning,) = judged(BY_HAND, code)
    assert result.score == 3
    assert "of cell 2" in warning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[g]\nmax_loop_depth = 0", r"\[g\] is no exercise"),
        ("[f]\nloops = 0", "unknown field `loops`"),
        ('[f]\nforbid = ["np.linalg"]', "write np.linalg as numpy.linalg"),
        ('[f]\nforbid = ["sorted()"]', r"forbid\[0\]"),
        ("[f", "line 1|end of document"),
    ],
)
def test_a_rule_that_could_never_apply_is_refused(tmp_path, text, cause):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_rules(tmp_path, ["f"])


def test_an_answer_above_a_stub_with_given_lines_is_held_to_its_rule(tmp_path):
    stub = "def least(x):\n    x = list(x)\n    raise NotImplementedError()"
    assignment = write_course(
        tmp_path,
        "def least(x):\n    return min(x)",
        '@points(1, exercise="least")\ndef test_it(student): assert student.least([2, 1]) == 1',
        lesson=cell("import numpy as np", 'tags=["setup"]') + cell(stub) + cell('check("least")'),
        public={"rules.toml": '[least]\nforbid = ["sorted"]'},
    )

    def result_of(answer):
        cells = [nbformat.v4.new_code_cell(source) for source in (answer, stub)]
        saved = nbformat.writes(nbformat.v4.new_notebook(cells=cells))
        return pool.grade(parse(saved.encode(), "work.ipynb", "simulated")).exercises["least"]

    with pool_for(assignment) as pool:
        assert result_of("def least(x):\n    return min(x)").passed
        assert result_of("def least(x):\n    return sorted(x)[0]").mistake == "broken_rule"
