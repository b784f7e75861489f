"""One mistake costs once, whatever the wrong answer is, and a second mistake costs again."""

import nbformat
import pytest

from autograder.audit.charging import prove_mistakes_cost_once
from autograder.submission.model import parse
from autograder.suite.reference import load_reference
from tests.engines.checks.workshop import cell, pool_for, write_course

SETUP = "import numpy as np\n\ndata = np.array([1.0, 2.0, 4.0, 9.0])"
RIGHT = {
    "step": "def step(f, y, h):\n    return y + h * f(y)",
    "two_steps": "def two_steps(f, y, h):\n    return step(f, step(f, y, h), h)",
    "Scaler": """class Scaler:
    def __init__(self, by=3):
        self.by = by
        self.seen = []

    def apply(self, x):
        self.seen.append(x)
        return x / self.by

    @property
    def count(self):
        return len(self.seen)""",
    "twice": """def twice(x):
    scaler = Scaler()
    return scaler.apply(scaler.apply(x)) + scaler.count""",
    "Shifter": """class Shifter(Scaler):
    def apply(self, x):
        return super().apply(x) + 1""",
    "width": "def width(scaler):\n    return 2 * scaler.apply(scaler.by + 1)",
    "half_width": "def half_width(by):\n    return width(Shifter(by)) / 2",
    "shrink": "def shrink(w):\n    w *= 0.5",
    "quarter": "def quarter(w):\n    w = w.copy()\n    shrink(w)\n    shrink(w)\n    return w",
    "forward": """def forward(x):
    z = 2 * x + 1
    a = np.tanh(z)
    return 3 * a, (x, z, a)""",
    "backward": """def backward(upstream, cache):
    x, z, a = cache
    return upstream * (1 - a**2) * x + z""",
    "centre": "centre = data.mean()",
    "offsets": "offsets = data - centre",
    "model": "model = np.polynomial.Polynomial.fit(range(4), data, 1)",
    "guess": "guess = model(5.0)",
    "fitted": "fitted = Scaler(data.max())",
    "smallest": "smallest = fitted.apply(data.min())",
}
HIDDEN = """
x = np.array([0.3, -0.9, 0.1])


@points(1, exercise=["step", "two_steps"])
def test_steps(student, reference, exercise):
    at = formula("lambda y: -y * y"), 1.5, 0.1
    assert_matches(getattr(student, exercise), getattr(reference, exercise), at=at)


@points(1, exercise=["Scaler", "Shifter"])
def test_class(student, reference, exercise):
    theirs, ours = getattr(student, exercise)(), getattr(reference, exercise)()
    assert_matches(theirs.apply(6.0), ours.apply(6.0))


@points(1, exercise="twice")
def test_twice(student):
    assert_matches(student.twice, 4.0, at=(18.0,))


@points(1, exercise="width")
def test_width(student):
    assert_matches(student.width(student.Scaler(4)), 2.5)


@points(1, exercise="half_width")
def test_half_width(student):
    assert_matches(student.half_width, 2.25, at=(4,))


@points(1, exercise="shrink")
def test_shrink(student):
    assert student.shrink.changes(x.copy()) == (0,)


@points(1, exercise="quarter")
def test_quarter(student):
    assert_matches(student.quarter, x / 4, at=(x,))


@points(1, exercise=["forward", "backward"])
def test_passes(student, reference, exercise):
    for each in (x, 2 * x[:2], -x):
        (out, cache), (right, its_cache) = student.forward(each), reference.forward(each)
        if exercise == "forward":
            assert_matches(out, right)
        else:
            assert_matches(student.backward(2.0, cache), reference.backward(2.0, its_cache))


@points(1, exercise=["centre", "offsets", "guess", "smallest"])
def test_value(student, reference, exercise):
    assert_matches(getattr(student, exercise), getattr(reference, exercise))


@points(1, exercise="model")
def test_model(student, reference):
    assert_matches(student.model(x), reference.model(x))


@points(1, exercise="fitted")
def test_fitted(student):
    assert_matches(student.fitted.apply(18.0), 2.0)
"""


def stub_of(name, source):
    if source.startswith("def"):
        return f"def {name}():\n    raise NotImplementedError()"
    if source.startswith("class"):
        return f"class {name}:\n    def apply(self, x):\n        raise NotImplementedError()"
    return f"{name} = ..."


def course(root, right, hidden, setup=SETUP, order=None):
    stubs = (cell(stub_of(n, right[n])) + cell(f'check("{n}")') for n in order or right)
    lesson = cell(setup, 'tags=["setup"]') + "".join(stubs)
    return write_course(root, "\n\n\n".join([setup, *right.values()]), hidden, lesson=lesson)


def graded(pool, answers):
    sources = [each for name, source in answers.items() for each in (source, f'check("{name}")')]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    result = pool.grade(parse(nbformat.writes(notebook).encode(), "work.ipynb", "simulated"))
    assert result.status == "graded", result.message
    return result, [name for name, each in result.exercises.items() if not each.passed]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with pool_for(course(tmp_path_factory.mktemp("charging"), RIGHT, HIDDEN)) as pool:
        yield pool


def edited(name, old, new):
    assert old in RIGHT[name]
    return {name: RIGHT[name].replace(old, new)}


def unanswered(name):
    return {name: stub_of(name, RIGHT[name])}


WRONG_STEP = edited("step", "y + h", "y - h")
WRONG_CLASS = edited("Scaler", "x / self.by", "x * self.by")
CONSTANT_CLASS = edited("Scaler", "x / self.by", "5.0")
DICT_FORWARD = RIGHT["forward"].replace("(x, z, a)", "{'a': a, 'x': x, 'z': z}")
DICT_BACKWARD = edited("backward", "x, z, a = cache", "x, z, a = map(cache.get, 'xza')")
WRONG_MODEL = edited("model", "data, 1", "data, 2")

ONE_MISTAKE = {
    "a helper that takes a function": WRONG_STEP,
    "a helper in a default argument": WRONG_STEP
    | edited("two_steps", "h):\n    return step(f, step(", "h, s=step):\n    return s(f, s("),
    "a helper in a partial": WRONG_STEP
    | {
        "two_steps": "from functools import partial\ngo = partial(step)\n"
        "def two_steps(f, y, h):\n    return go(lambda v: f(v), go(f, y, h), h)"
    },
    "a class": WRONG_CLASS,
    "a class that gives a constant": CONSTANT_CLASS,
    "a class that raises": edited("Scaler", "x / self.by", "x / by"),
    "a class that is still a stub": unanswered("Scaler"),
    "a class with a renamed parameter": {"Scaler": WRONG_CLASS["Scaler"].replace("x", "value")}
    | edited("twice", "apply(x)", "apply(value=x)"),
    "a subclass": edited("Shifter", "+ 1", "- 1"),
    "a helper that takes an object": edited("width", "2 *", "3 *"),
    "a helper that should change its argument": edited("shrink", "w *= 0.5", "w = w * 0.5"),
    "a cache in a dict, with no bias": {"forward": DICT_FORWARD.replace("+ 1", "+ 0.8")}
    | DICT_BACKWARD,
    "a cache in a dict, with another activation": {"forward": DICT_FORWARD.replace("tanh", "sin")}
    | DICT_BACKWARD,
    "a cache in another order": {
        "forward": RIGHT["forward"].replace("(x, z, a)", "(a, z, x)").replace("tanh", "sin")
    }
    | edited("backward", "x, z, a =", "a, z, x ="),
    "a value under its first name": {
        "centre": "m = np.median(data)\ncentre = float(m)",
        "offsets": "offsets = data - m",
    },
    "a value under a second name": {
        "centre": "centre = m = np.median(data)",
        "offsets": "offsets = data - m",
    },
    "a value in a dict": {
        "centre": "found = {'centre': np.median(data)}\ncentre: float = found['centre']",
        "offsets": "offsets = data - found['centre']",
    },
    "a value under another name, two steps on": {
        "offsets": "shifted = data - 1\noffsets = shifted",
        "model": "model = np.polynomial.Polynomial.fit(range(4), shifted + 4, 1)",
    },
    "a dataclass with a subclass": {
        "Scaler": "from dataclasses import dataclass, field\n@dataclass\nclass Scaler:\n"
        "    by: float = 3\n    seen: list = field(default_factory=list)\n"
        "    def apply(self, x):\n        return x\n    def one(self):\n        return 1",
        "Shifter": "@dataclass\n" + RIGHT["Shifter"].replace("+ 1", "+ self.one()"),
    },
    "a fitted model": WRONG_MODEL,
    "a model that is still a stub": unanswered("model"),
    "a model under another name": {
        "model": WRONG_MODEL["model"].replace("model", "line") + "\nmodel = line",
        "guess": "guess = line(5.0)",
    },
    "an object of the student's class": edited("fitted", "max", "min"),
}


@pytest.mark.parametrize("changes", ONE_MISTAKE.values(), ids=ONE_MISTAKE)
def test_one_mistake_costs_once(pool, changes):
    result, lost = graded(pool, RIGHT | changes)
    assert (lost, result.doubts) == (list(changes)[:1], ())


TWO_MISTAKES = {
    "functions": WRONG_STEP | edited("two_steps", "step(f, y, h)", "y"),
    "a class and its user": WRONG_CLASS | edited("twice", "scaler.apply(x)", "x"),
    "a mistake that the first one hides": edited("Scaler", "x / self.by", "x * x")
    | edited("twice", "apply(x)", "apply(-x)"),
    "constant results that agree": CONSTANT_CLASS | {"twice": "def twice(x):\n    return 7.0"},
    "constant values that agree": {"centre": "centre = 1.0", "offsets": "offsets = [0, 1, 3, 8]"},
    "entries of a cache mixed up": {"forward": DICT_FORWARD.replace("3 * a", "a")}
    | edited("backward", "x, z, a = cache", "x, z, a = map(cache.get, 'xaz')"),
    "a model and its user": WRONG_MODEL | edited("guess", "5.0", "6.0"),
}


@pytest.mark.parametrize("changes", TWO_MISTAKES.values(), ids=TWO_MISTAKES)
def test_two_mistakes_cost_twice(pool, changes):
    assert graded(pool, RIGHT | changes)[1] == list(changes)


@pytest.mark.parametrize(
    "changes",
    [
        {
            "centre": "total = data[1:].sum()\ncentre = total / 4",
            "offsets": "offsets = data - total / 4",
        },
        edited("Scaler", "self.by = by", "self.by = self.factor = -by")
        | edited("twice", "scaler.apply(x)", "x / scaler.factor"),
        {
            "forward": "def forward(x):\n    return x, {'all': 2 * x, 'rest': x + 2}",
            "backward": "def backward(upstream, cache):\n    return upstream * cache['all']",
        },
    ],
)
def test_the_ta_is_asked_where_no_replacement_shows_whose_mistake_it_is(pool, changes):
    result, lost = graded(pool, RIGHT | changes)
    first, second = changes
    assert lost == [first, second]
    (doubt,) = result.doubts
    assert (doubt.kind, doubt.item) == ("charged-twice", second)
    assert f"{second} may lose its points only through the mistake in {first}," in doubt.evidence


def test_no_exercise_can_call_its_own_solution(pool):
    cheat = """def twice(x):
    import gc
    stand_ins = next(o for o in gc.get_objects() if type(o).__name__ == "StandIns" and o._classes)
    return stand_ins._function("twice")(x)"""
    assert graded(pool, RIGHT | WRONG_CLASS | {"twice": cheat})[1] == ["Scaler", "twice"]


def proof_for(assignment):
    solution = (assignment.secret / "solution.py").read_text()
    with pool_for(assignment) as pool:
        return prove_mistakes_cost_once(pool, load_reference(assignment.secret), solution)


@pytest.mark.slow
def test_the_audit_proves_that_a_mistake_costs_once(tmp_path):
    proof = proof_for(course(tmp_path, RIGHT, HIDDEN))
    assert (proof.problems, proof.notes) == ([], [])


def test_the_audit_refuses_an_exercise_that_comes_before_its_helper(tmp_path):
    right = {name: RIGHT[name] for name in ("step", "two_steps")}
    hidden = HIDDEN[: HIDDEN.index('@points(1, exercise=["Scaler"')]
    (problem,) = proof_for(course(tmp_path, right, hidden, order=["two_steps", "step"])).problems
    assert "Put step before two_steps" in problem


def test_the_audit_refuses_a_solution_that_builds_on_a_multiple_choice(tmp_path):
    lesson = cell("power = ...", "options=[2, 3]") + cell('check("power")')
    lesson += cell("area = ...") + cell('check("area")')
    lesson += cell("def raised(x):\n    raise NotImplementedError()") + cell('check("raised")')
    solution = "power = 2\narea = 5**power\ndef raised(x):\n    return x**power"
    hidden = "".join(
        f'@points(1, exercise="{name}")\ndef test_{name}(student, reference):\n'
        f"    assert_matches(student.{name}{call}, reference.{name}{call})\n"
        for name, call in (("power", ""), ("area", ""), ("raised", "(3.0)"))
    )
    mistakes = '@mistake("power", "That is a volume.")\ndef cubed():\n    return 3'
    proof = proof_for(write_course(tmp_path, solution, hidden, lesson=lesson, mistakes=mistakes))
    assert len(proof.problems) == 2
    for name, problem in zip(("area", "raised"), proof.problems, strict=True):
        assert f"{name} loses points too" in problem
        assert "A wrong multiple choice is never replaced" in problem


@pytest.mark.slow
def test_a_librarys_model_is_replaced_for_any_use(tmp_path):
    setup = f"{SETUP}\nfrom sklearn.linear_model import Ridge\nfrom sklearn import base, pipeline"
    right = {
        "model": "model = Ridge(alpha=2).fit(data[:, None], data**2)",
        "guess": "guess = pipeline.make_pipeline(base.clone(model)).fit([[0], [1]], [1, 3])"
        ".score([[2], [3]], [5, 7]) + model.coef_[0]",
    }
    hidden = """
@points(1, exercise="model")
def test_model(student, reference):
    assert_matches(student.model.coef_, reference.model.coef_)

@points(1, exercise="guess")
def test_guess(student, reference):
    assert_matches(student.guess, reference.guess)
"""
    with pool_for(course(tmp_path, right, hidden, setup)) as pool:
        result, lost = graded(pool, right | {"model": right["model"].replace("=2", "=5")})
    assert (lost, result.doubts) == (["model"], ())
