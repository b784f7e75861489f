"""An exercise that only looks like a gradient is noted, and fails no audit."""

from autograder.assignment.lesson import load_lesson
from autograder.audit.gradients import prove_gradients
from autograder.engines.engine import CheckEngine
from autograder.engines.job import Job
from autograder.settings.course import load_course
from tests.audit.courses import stubs_and_checks, write_course

NAMES = ("energy", "slope", "force")
SOLUTION = """
def energy(x):
    return x @ x

def slope(x):
    return 2 * x

def force(x):
    return -2 * x
"""
CHECKS = """
import numpy as np
import pytest
from autograder.checks import assert_matches
"""
CHECK = """
@pytest.mark.points(1, exercise="NAME")
def test_NAME(student, reference):
    assert_matches(student.NAME, reference.NAME, at=(np.arange(1.0, 8),))
"""


def test_minus_a_gradient_is_no_problem(tmp_path):
    hidden = CHECKS + "".join(CHECK.replace("NAME", name) for name in NAMES)
    cells = stubs_and_checks(NAMES, "x")
    course = load_course(
        write_course(tmp_path, cells, solution=SOLUTION, visible="", hidden=hidden)
    )
    proof = prove_gradients(CheckEngine(Job.of(course, load_lesson(course, "hw"))))
    assert (proof.claim, proof.problems) == ("Gradients agree with finite differences: slope", [])
    (note,) = proof.notes
    assert note.startswith("force is 200.00% off the finite differences of energy.")
