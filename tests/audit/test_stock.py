"""`audit` on assignments written for stock nbgrader."""

import pytest

from autograder.audit.mutation import mutants_of_cells
from tests.engines.cells.courses import answer, job_of, make_course, manual, tested
from tests.support import run

AREA = """
%matplotlib inline
def area(width, height):
    given = 2 + 2
    ### BEGIN SOLUTION
    return width * height
    ### END SOLUTION
"""


def test_only_what_students_write_is_mutated(tmp_path):
    cells = [
        answer("area", AREA),
        answer("rate", "rate = -x\nshape = x.reshape(-1)  # no mutants"),
        manual("plot", "y = 1 + x", kind="code"),
    ]
    found = mutants_of_cells(job_of(make_course(tmp_path, {"p": cells})).assignment)
    assert [(each.mutant.function, each.mutant.new) for each in found] == [
        ("area", "return width / height"),
        ("area", "return width"),
        ("area", "return height"),
        ("rate", "rate = x"),
    ]


@pytest.mark.slow
def test_weak_free_and_flaky_tests_are_named_and_nothing_is_written(tmp_path):
    notebooks = {
        "one": [
            answer("area", AREA.replace("%matplotlib inline", "%env A=1")),
            tested("square", "assert area(3, 1) == 3"),
            tested("free", "assert callable(area)"),
        ],
        "two": [
            answer("coin", "import random\nheads = random.random"),
            tested("lucky", "assert heads() > 0.5"),
        ],
    }
    course = make_course(tmp_path, notebooks)
    before = sorted(course.rglob("*"))
    output = run(course, "audit", "ps", "--jobs", 1, code=1)
    assert "one/free gives 1 of 1 to an untouched notebook" in output
    assert "two/lucky gives the source these scores" in output
    assert "one/square gives" not in output
    assert "Of 3 mutants of the answer cells, 1 lose points" in output
    assert "+ return width / height" in output
    assert "+ return height" not in output
    assert sorted(course.rglob("*")) == before


@pytest.mark.slow
def test_strong_tests_pass_though_a_mutant_never_ends(tmp_path):
    source = "n = 3\n### BEGIN SOLUTION\nwhile n:\n    n -= 1\n### END SOLUTION"
    course = make_course(tmp_path, {"p": [answer("count", source), tested("t", "assert n == 0")]})
    assert "FAIL" not in run(course, "audit", "ps", "--jobs", 1)
