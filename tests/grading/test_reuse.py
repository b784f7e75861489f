"""After an edit to one check, only the exercises that it touches are run again."""

from dataclasses import replace

import pytest
from msgspec.structs import replace as but

from autograder.course.result import Finding
from autograder.course.submission import parse
from autograder.grading.reuse import basis_of
from tests.grading.workshop import pool_for, suite_of, write_course

SOLUTION = """
def half(x):
    return x / 2


def double(x):
    return 2 * x


def quarter(x):
    return half(half(x))
"""
HIDDEN = """
START = 8.0


@points(1, exercise="half")
def test_half(student):
    assert student.half(START) == 4


@points(1, exercise="double")
def test_double(student):
    assert student.double(START) == 16


@points(1, exercise="quarter")
def test_quarter(student):
    assert student.quarter(START) == 2
"""
STRICTER = HIDDEN.replace("== 4", "== 4 == 4 * student.half(2.0)")
ALL = ["half", "double", "quarter"]


def basis(root, hidden=HIDDEN, solution=SOLUTION):
    assignment = write_course(root, solution, hidden)
    return basis_of(assignment, suite_of(assignment).checks, ())


@pytest.mark.parametrize(
    ("change", "touched"),
    [
        ({"hidden": STRICTER}, ["half"]),
        ({"hidden": HIDDEN.replace('1, exercise="double"', '2, exercise="double"')}, ["double"]),
        ({"hidden": f"# A remark.\n{HIDDEN}"}, []),
        ({"hidden": HIDDEN.replace("8.0", "8")}, ALL),
        ({"solution": SOLUTION.replace("2 * x", "x + x")}, ALL),
    ],
)
def test_an_edit_touches_the_exercises_that_depend_on_it(tmp_path, change, touched):
    before, after = basis(tmp_path / "before"), basis(tmp_path / "after", **change)
    assert [name for name in ALL if before[name] != after[name]] == touched


@pytest.mark.slow
def test_the_result_is_that_of_a_whole_run(tmp_path):
    """A finding that no run would give shows which parts were taken over."""
    right = parse(SOLUTION.encode(), "a.py", "simulated")
    lucky = parse(SOLUTION.replace("x / 2", "4.0").encode(), "a.py", "simulated")
    with pool_for(write_course(tmp_path, SOLUTION, HIDDEN)) as pool:
        earlier = [pool.grade(each) for each in (right, lucky)]
    assert [each.score for each in earlier] == [3, 2]
    with pool_for(write_course(tmp_path, SOLUTION, STRICTER)) as pool:
        for work, old, reused in zip((right, lucky), earlier, (ALL[1:], []), strict=True):
            assert pool.grade(replace(work, previous=old)) == pool.grade(work)
            marked = {name: but(old.exercises[name], findings=(Finding("old"),)) for name in ALL}
            new = pool.grade(replace(work, previous=but(old, exercises=marked)))
            assert [name for name in ALL if new.exercises[name].message == "old"] == reused
