"""`check()` in a kernel, `autograder check FILE` and `grade` agree on what passes."""

import json
import re
import shutil

import pytest

from tests.student.kernel import cells_of, run_all
from tests.support import HW, RIGHT, WRONG, grade, notebook, place, program

pytestmark = pytest.mark.slow

PENALTY = "def penalty(w, strength):\n    return strength * (w @ w)"
# Each student's answers, and whether penalty and penalty_gradient are right.
CLASS = {
    "wrong": (WRONG, [True, False]),
    "untouched": ({}, [False, False]),
    "plot_variable": (RIGHT | {"penalty": f"{PENALTY} * weights[-1] / 2"}, [True, True]),
    "awaiting": (
        RIGHT | {"penalty": f"import asyncio\none = await asyncio.sleep(0, 1)\n{PENALTY} * one"},
        [True, True],
    ),
    "failing_line": (RIGHT | {"penalty": f"{PENALTY}\n\npenalty(no_such_name)"}, [True, True]),
    "timed_and_decorated": (
        RIGHT | {"penalty": f"%%time\nimport functools\n@functools.singledispatch\n{PENALTY}"},
        [True, True],
    ),
}


def verdicts(text):
    found = dict(re.findall(r"^(\w+): (passes|FAILS|still to do)$", text, re.MULTILINE))
    return [found[name] == "passes" for name in RIGHT]


@pytest.fixture(scope="module")
def graded(released_course, tmp_path_factory):
    course = shutil.copytree(released_course, tmp_path_factory.mktemp("agreement") / "course")
    for student, (answers, _) in CLASS.items():
        place(course, student, notebook(course, answers))
    return grade(course)[0]


@pytest.fixture(scope="module")
def in_kernel(released_course):
    """What check() says when each notebook has run to its end. They share one kernel."""
    cells, last = [], {}
    for student, (answers, _) in CLASS.items():
        own = json.loads(notebook(released_course, answers))["cells"]
        code = ["".join(each["source"]) for each in own if each["cell_type"] == "code"]
        code = [each for each in code if not each.startswith("check(")]
        cells += ["%reset -f", *code, "\n".join(f"check({name!r})" for name in RIGHT)]
        last[student] = len(cells) - 1
    folder = released_course / "grading/release" / HW
    done = run_all(cells_of(*cells), folder, allow_errors=True)
    return {student: done.cells[index] for student, index in last.items()}


@pytest.mark.parametrize("student", CLASS)
def test_all_three_agree(student, released_course, graded, in_kernel, tmp_path):
    answers, right = CLASS[student]
    folder = shutil.copytree(released_course / "grading/release" / HW, tmp_path / HW)
    (folder / "mine.ipynb").write_bytes(notebook(released_course, answers))
    saved = program(folder, "autograder", "check", "mine.ipynb", code=0 if all(right) else 1)
    live = "\n".join(each.data["text/plain"] for each in in_kernel[student].outputs)
    scores = graded[student]["exercises"]
    assert [scores[name]["score"] == 4 for name in RIGHT] == right
    assert verdicts(saved) == verdicts(live) == right
