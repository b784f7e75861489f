"""`check()` on exercises for which the author wrote no visible check."""

from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from autograder.assignment.lesson import load_lesson
from autograder.assignment.model import write_files
from autograder.audit.lesson import _form_only
from autograder.engines.checks.hints import read_hints, record_hints
from autograder.engines.checks.loading import load_suite
from autograder.engines.checks.secret_data import secret_data_of
from autograder.runtime.calls import Call, in_process, recording_key
from autograder.runtime.invoke import Functions
from autograder.settings.course import load_course
from autograder.student.check import check_text
from autograder.student.visible import VisibleChecks
from autograder.suite.reference import load_reference

SOLUTIONS = {
    "mean(x)": "return np.sum(x) / len(x)",
    "slope(x)": "return np.ones(len(x)) / len(x)",
    "called(x)": "return 2 * x",
    "ranked(x)": "return sorted(x.tolist())",
    "seen(x)": "return dict.fromkeys(x.tolist()).keys()",
    "either(x)": "return x[0]",
    "direction(x)": "return x / np.linalg.norm(x)",
    "above(x)": "return np.max(x) + 1",
    "fixed(x)": "return 3 * x",
    "few(n)": "return n + 1",
    "on_secret(x)": "return -x",
    "on_inline(x)": "return -x",
    "with_table(table, k)": "return k * table",
}
HIDDEN = """
import pytest
from hypothesis import example, given, strategies as st

from autograder.checks import *
from autograder.checks.strategies import built_with, generic

rows = built_with(lambda rng: generic(rng, rng.integers(3, 7)))

@pytest.mark.points(1, exercise="mean")
@given(x=rows)
@example(x=np.array([123.456, 7.0]))
def test_mean(student, reference, x):
    '''A telling title.'''
    assert_well_behaved(student.mean, reference.mean, at=(x,), atol=0.01)

@pytest.mark.points(1, exercise="slope")
@given(x=rows)
def test_slope(student, reference, x):
    assert_gradient(student.slope, of=reference.mean, at=(x,))

@pytest.mark.points(1, exercise="called")
@given(x=rows)
def test_called(student, reference, x):
    assert_matches(student.called(x), reference.called(x))

@pytest.mark.points(1, exercise="ranked")
@given(x=rows)
def test_ranked(student, reference, x):
    assert_matches(np.sort(student.ranked(x)), reference.ranked(x))

@pytest.mark.points(1, exercise="seen")
@given(x=rows)
def test_seen(student, reference, x):
    assert_matches(student.seen, reference.seen, at=(x,))

@pytest.mark.points(1, exercise="either")
@given(x=rows)
def test_either(student, x):
    try:
        assert_matches(student.either, x[0], at=(x,))
    except AssertionError:
        assert_matches(student.either, x[-1], at=(x,))

@pytest.mark.points(1, exercise="direction")
@given(x=rows)
def test_direction(student, reference, x):
    assert_matches(student.direction, reference.direction, at=(x,), up_to="sign")

@pytest.mark.points(1, exercise="above")
@given(x=rows)
def test_above(student, x):
    assert 0 < student.above(x) - x.max() < 1.5

@pytest.mark.points(1, exercise="fixed")
def test_fixed(student):
    assert_matches(student.fixed, 370.368, at=(123.456,))

@pytest.mark.points(1, exercise="few")
@given(n=st.sampled_from([11, 12]))
def test_few(student, reference, n):
    assert_matches(student.few, reference.few, at=(n,))

@pytest.mark.points(1, exercise="on_secret")
@given(n=st.integers(1, 1000))
def test_on_secret(student, reference, n):
    x = np.loadtxt("../../reference/hw/held_out.csv")[: n % 2 + 1].tolist() + [n]
    assert_matches(student.on_secret, reference.on_secret, at=(np.array(x),))

HELD_OUT = [123.456, 654.321]

@pytest.mark.points(1, exercise="on_inline")
@given(x=st.lists(st.sampled_from(HELD_OUT), min_size=1).map(np.array))
def test_on_inline(student, reference, x):
    assert_matches(student.on_inline, reference.on_inline, at=(x,))

@pytest.mark.points(1, exercise="with_table")
@given(k=built_with(generic))
def test_with_table(student, reference, k):
    assert_matches(student.with_table, reference.with_table, at=(np.full(9, 123.456), k))

@pytest.mark.points(1, exercise="rate")
def test_rate(student, reference):
    assert_matches(student.rate, reference.rate)

@pytest.mark.points(1, exercise="Total")
@given(x=rows)
def test_total(student, x):
    total = student.Total()
    total.add(x[0])
    assert_matches(total.add, x[0] + x[1], at=(x[1],))

@pytest.mark.points(1, exercise="Box")
@given(x=rows)
def test_box(student, x):
    assert student.Box(x).size() == len(x)

@mistake("mean", "Divide by the count.")
def just_the_sum(x):
    return np.sum(x)
"""
OTHERS = """
### BEGIN SOLUTION
rate = 123.456
### END SOLUTION

class Box:
    def __init__(self, x):
        self.x = x
    def size(self):
        ### BEGIN SOLUTION
        return len(self.x)
        ### END SOLUTION

class Total:
    so_far = 0
    def add(self, value):
        ### BEGIN SOLUTION
        self.so_far += value
        return self.so_far
        ### END SOLUTION
"""


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    root = tmp_path_factory.mktemp("recorded")
    solved = "def {}:\n    ### BEGIN SOLUTION\n    {}\n    ### END SOLUTION\n"
    code = "".join(solved.format(*each) for each in SOLUTIONS.items()) + OTHERS
    source = f'```python tags=["setup"]\nimport numpy as np\n```\n\n```python\n{code}```\n\n'
    files = {
        "course_config.py": 'course_id = "simulated"',
        "reference/hw/source.md": f'{source}```python tags=["hidden"]{HIDDEN}```\n',
        "reference/hw/held_out.csv": "123.456\n123.456\n",
        "reference/hw/seed.txt": "seed",
    }
    write_files(root, {name: text.encode() for name, text in files.items()})
    lesson = load_lesson(load_course(root), "hw")
    (root / "hints.dat").write_bytes(record_hints(lesson, load_reference(lesson.secret)))
    return lesson


@pytest.fixture(scope="module")
def hidden(lesson):
    return load_suite(lesson, load_reference(lesson.secret), {})


FORM = "has the right form Only its form is checked here"
UNTRIED = "is written, but was not run There is no input for it here"
STATEFUL = (
    "class Total:\n    t = 0\n    def add(self, v):\n        self.t {} v\n        return self.t"
)
# An answer, whether the hidden checks pass it, and what check() says.
ANSWERS = [
    ("mean = lambda x: round(x.mean(), 2)", True, "passes"),
    ("mean = lambda x: x.sum()", False, "Divide by the count."),
    ("mean = lambda x: x.mean(keepdims=True)", False, "FAILS"),
    ("def mean(x):\n    x /= len(x)\n    return x.sum()", False, "changes the caller's x"),
    ("slope = lambda x: [1 / len(x)] * len(x)", True, "passes"),
    ("slope = np.ones_like", False, "FAILS"),
    ("called = lambda x: list(x + x)", True, "passes"),
    ("called = lambda x: x", False, "FAILS"),
    ("ranked = lambda x: x", True, FORM),
    ("ranked = lambda x: None", False, "should not be None"),
    ("seen = lambda x: set(x)", True, "passes"),
    ("seen = lambda x: set(-x)", False, "FAILS"),
    ("either = lambda x: x[-1]", True, FORM),
    ("direction = lambda x: -x / np.sqrt(x @ x)", True, FORM),
    ("direction = lambda x: x[99]", False, "IndexError"),
    ("above = lambda x: x.max() + 0.5", True, FORM),
    ("fixed = lambda x: 0.0", False, UNTRIED),
    ("fixed = lambda x: 1 / 0", False, UNTRIED),
    ("class Box:\n    def __init__(self, x): pass", False, "none of its methods was called"),
    ("fixed = lambda: 0.0", False, "Keep the parameters"),
    ("def fixed(x):\n    raise NotImplementedError()", False, "still to do"),
    ("few = lambda n: 0", False, UNTRIED),
    ("on_secret = np.negative", True, UNTRIED),
    ("on_inline = np.negative", True, UNTRIED),
    ("with_table = lambda table, k: table * k", True, UNTRIED),
    ("rate = 123.456", True, FORM),
    ("rate = 1.0", False, FORM),
    ("rate = 'fast'", False, "should not be text"),
    ("rate = ...", False, "still to do"),
    (STATEFUL.format("+="), True, "passes"),
    (STATEFUL.format("="), False, "FAILS"),
]


@pytest.mark.parametrize(("code", "is_right", "told"), ANSWERS)
def test_what_check_says(lesson, hidden, code, is_right, told):
    exec(code, namespace := {"np": np})
    name = list(namespace)[-1]
    assert hidden.passes(name, in_process(Functions(namespace))) == is_right
    hints = read_hints(lesson.root / "hints.dat")
    result = VisibleChecks(lesson.root, hints, Functions(namespace), lesson.root).run(name, [])
    assert told in " ".join(check_text({name: result}).split())
    assert result.passed or not is_right


def test_the_recording_holds_nothing_of_the_hidden_checks(lesson, hidden):
    content = (lesson.root / "hints.dat").read_bytes()
    numbers = (np.float64(123.456).tobytes(), msgspec.msgpack.encode(123.456), b"123.456")
    assert not any(each in content for each in (*numbers, b"telling", b"test_", b"assert"))
    secret = {recording_key(call) for check in hidden.checks for call in check.calls if call.size}
    checks = read_hints(lesson.root / "hints.dat").recorded
    calls = [call for check in checks for example in check.examples for call in example]
    assert len(calls) > 30
    assert secret.isdisjoint(recording_key(Call(call.steps)) for call in calls)


def test_the_audit_names_what_keeps_a_check_secret(lesson, hidden):
    engine = SimpleNamespace(suite=hidden, job=SimpleNamespace(lesson=lesson))
    notes = _form_only(engine, (lesson.root / "hints.dat").read_bytes())
    (note,) = (each for each in notes if "A check of on_inline" in each)
    assert "`123.456` at reference/hw/source.md:" in note
    assert "set-up cell" in note
    assert "does not run fixed, few, on_secret, on_inline, with_table:" in notes[1]


@pytest.mark.parametrize(
    ("history", "told"),
    [
        (["x = 1"], "Run the cell above"),
        (["rate = 1 / 0"], "stopped before defining it"),
        (["rate = (1"], "stopped before defining it"),
    ],
)
def test_a_cell_that_crashed_is_told_from_one_that_was_not_run(lesson, history, told):
    hints, functions = read_hints(lesson.root / "hints.dat"), Functions({"_ih": history})
    checks = VisibleChecks(lesson.root, hints, functions, lesson.root, live=True)
    assert told in checks.run("rate", []).message


DRAWING = """\
```python tags=["setup"]
NAMES = ["Ada", "Grace"]
```

```python
def f(x, mode="mean"):
    ### BEGIN SOLUTION
    return x
    ### END SOLUTION

### BEGIN SOLUTION
doses = [1.25, 7.75]
total = sum(doses)
### END SOLUTION
```

```python tags=["hidden"]
{above}

@pytest.mark.points(1, exercise="f")
@given(x={strategy})
@example(x=987.654)
def test_f(student, reference, x):
    "A title."
    assert_matches(student.f, reference.f, at=(x,), up_to="sign")
    assert student.f(x), "A message."

@pytest.mark.points(1, exercise="total")
def test_total(student):
    assert student.total == 123.456
```
"""


@pytest.mark.parametrize(
    ("above", "strategy", "is_secret"),
    [
        ("", "st.floats(-273.15, 1024)", False),
        ("", "st.sampled_from([0.02, 0.05, 0.25])", False),
        ("", "st.sampled_from(NAMES)", False),
        ("", "st.sampled_from(['mean'])", False),
        ("unused = ['Quokka']", "built_with(lambda rng: generic(rng, 3, bound=4))", False),
        ("", "built_with(lambda rng: rng.choice(list('abcde')))", False),
        ("", "st.text('wxyzWXYZ789 ,;!')", False),
        ("", "st.text('aeiou')", False),
        ("", "st.text('ACGT')", False),
        ("", "built_with(lambda rng: rng.choice(list('augc')))", False),
        ("", "st.text('ACDEFGHIKLMNPQRSTVWY')", False),
        ("", "st.just('GATC')", True),
        ("", "st.just('ATG')", True),
        ("", "st.just('ACGTACGT')", True),
        ("", "st.just('ACD')", True),
        ("", "st.floats(0, 1).map(formula('lambda v: v**3 + c', c=2))", False),
        ("", "st.floats(0, 1).map(formula('lambda v: v * 17.3'))", True),
        ("", "st.floats(0, 1).map(formula('lambda v: v * c', c=17.3))", True),
        ("", "st.sampled_from(list('BDAC'))", True),
        ("", "st.sampled_from('b,d;c'.split())", True),
        ("", "st.just('#..##.#')", True),
        ("", "st.just('Ωμέγα')", True),
        ("", "st.sampled_from(['Quokka', 'Zebra'])", True),
        ("words = 'quokka zebra'.split()", "st.sampled_from(words)", True),
        ("ages = {'Quokka': 3}", "st.just(ages)", True),
        ("labels = [0, 1, 1, 0, -1, 1]", "st.permutations(labels)", True),
        ("def rows(rng):\n    return rng.choice([17.3, 4.0]) * 2", "built_with(rows)", True),
        ("rows = []\ndef add(x):\n    rows.append(x)\nadd(17.3)", "st.just(rows)", True),
        ("rows = np.random.default_rng(7).normal(size=9)", "st.sampled_from(rows)", True),
        ("", "st.sampled_from(doses)", True),
        ("", "st.floats(0, 1).map(lambda share: share * total)", True),
    ],
)
def test_what_counts_as_secret_data(tmp_path, above, strategy, is_secret):
    source = DRAWING.format(above=above, strategy=strategy)
    files = {"course_config.py": 'course_id = "simulated"', "reference/hw/source.md": source}
    write_files(tmp_path, {name: text.encode() for name, text in files.items()})
    check = SimpleNamespace(id="test_f", fixtures={"student": None})
    assert bool(secret_data_of(check, load_lesson(load_course(tmp_path), "hw"))) == is_secret
