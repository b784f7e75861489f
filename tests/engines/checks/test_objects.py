"""A class as the exercise, in an assignment that ships a data file and a helper module."""

from contextlib import closing

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.engines.job import Job
from autograder.settings.course import load_course
from autograder.submission.model import parse
from autograder.workers.pool import Pool
from tests.support import ROOT

SOLUTION = (ROOT / "reference/neural_networks/solution.py").read_text()


@pytest.fixture(scope="module")
def grade():
    course = load_course(ROOT)
    with closing(Pool(Job.of(course, load_lesson(course, "neural_networks")), 1)) as pool:
        yield lambda code: pool.grade(parse(f"{SOLUTION}\n{code}".encode(), "a.py", "a"))


def test_student_code_can_use_the_shipped_files(grade):
    result = grade("import network_tools\nassert open('switches.csv').read()")
    assert (result.score, result.notes) == (result.max_score, ())


def test_a_wrong_entry_is_named_by_its_own_key(grade):
    code = (
        "right = backward\n"
        "def backward(*at):\n    return right(*at) | {'W1': np.cos(right(*at)['W1'])}"
    )
    assert "The entry 'W1'" in grade(code).exercises["backward"].message


def test_a_wrong_method_is_named_with_lines_that_rebuild_the_object(grade):
    code = "class Adam(Adam):\n    def step(self, *arguments):\n        super().step(*arguments)"
    finding = grade(code).exercises["Adam"].findings[0]
    assert "Your Adam.step returns None" in finding.message
    *making, call = finding.lines.split("\nmy_adam.step", 1)
    exec("\n".join([SOLUTION, code, *making]), namespace := {})
    assert eval(f"my_adam.step{call}", namespace) is None
