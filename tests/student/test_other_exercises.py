"""check() on exercises that are a variable, a multiple choice, or a stub in a module."""

import sys

import pytest

from autograder import check
from autograder.assignment.model import HINTS
from autograder.engines.checks.hints import record_hints
from autograder.settings.course import Limits
from autograder.suite.reference import load_reference
from tests.engines.checks.workshop import cell, write_course

STUB = "def halve(x):\n    raise NotImplementedError()\n"
HALVE = "def halve(x):\n    return x / 2\n"
LESSON = "".join(
    [
        cell("from halving import halve", 'tags=["setup"]') + cell('check("halve")'),
        cell("rate = ...") + cell('check("rate")'),
        cell("kind = ...", 'options=["odd", "even"]') + cell('check("kind")'),
    ]
)
HIDDEN = """
@points(1, exercise="halve")
def test_halve(student):
    assert student.halve(3) == 1.5


@points(1, exercise=["rate", "kind"])
def test_value(student, reference, exercise):
    assert_matches(getattr(student, exercise), getattr(reference, exercise))
"""
VISIBLE = """
@visible("halve")
def test_halve(student):
    assert_matches(student.halve, 2.5, at=(5,))
    assert_matches(student.halve, 0.5, at=(1,))


@visible("rate")
def test_rate(student):
    assert 0 < student.rate < 1
"""
MISTAKES = '@mistake("kind", "It has no remainder.")\ndef chose_odd():\n    return "odd"'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files of the release, in which a student may have two seconds for each request."""
    assignment = write_course(
        tmp_path_factory.mktemp("course"),
        f"{HALVE}rate = 0.5\nkind = 'even'",
        HIDDEN,
        lesson=LESSON,
        visible=VISIBLE,
        mistakes=MISTAKES,
        public={"halving.py": STUB},
    )
    hints = record_hints(assignment, load_reference(assignment.secret), Limits(2, 2))
    (assignment.public / HINTS).write_bytes(hints)
    yield assignment.public
    sys.modules.pop("halving", None)


@pytest.mark.parametrize(
    ("code", "exercise", "start"),
    [
        ("rate = ...", "rate", "rate: still to do Your rate is still `...`"),
        ("rate = 0.25", "rate", "rate: passes"),
        ("rate = 3", "rate", "rate: FAILS"),
        ("kind = 'odd'", "kind", "kind: is one of the options Whether it is the right one"),
        ("kind = 'even'", "kind", "kind: is one of the options Whether it is the right one"),
        ("kind = 'prime'", "kind", "kind: FAILS"),
    ],
)
def test_a_variable_or_a_choice(check_in, folder, code, exercise, start):
    assert check_in(folder, code, exercise).startswith(start)


@pytest.mark.slow
def test_a_module_is_read_again_each_time(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    namespace = {"check": check}
    for source, told in (
        (STUB, "halve: still to do"),
        (HALVE.replace("/", "*"), "halve: FAILS"),
        ("def halve(x:\n", "syntax error at line 1 of halving.py"),
        (HALVE, "halve: passes"),
        (HALVE.replace("return x / 2", "while True: pass"), "after 2 s"),
    ):
        (folder / "halving.py").write_text(source)
        exec("check('halve')", namespace)
        assert told in " ".join(capsys.readouterr().out.split())
