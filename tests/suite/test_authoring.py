"""Things that authors do, which the shipped assignments do not."""

import json

from tests.support import HW, edit, program, run

DATA_CHECK = """

@pytest.mark.points(1, exercise="penalty")
def test_on_the_data(student, reference):
    assert_matches(student.penalty, reference.penalty, at=(np.loadtxt("w.csv"), STRENGTH))
"""
ERROR_CHECK = """

@pytest.mark.points(1, exercise="penalty", edge=True)
def test_refusal(student):
    with pytest.raises(ValueError):
        student.penalty(np.ones(2), -1.0)
"""
REFUSING = "def penalty(w, strength):\n    if strength < 0:\n        raise {}\n"


def add_check(course, check):
    path = course / "reference" / HW / "test_hidden.py"
    path.write_text(f"import numpy as np\n{path.read_text()}{check}")


def penalty_result(course, code):
    (course / "a.py").write_text(code)
    run(course, "score", HW, course / "a.py", "--json", course / "out.json")
    return json.loads((course / "out.json").read_text())["submissions"][0]["exercises"]["penalty"]


def test_checks_open_a_shipped_file_by_name(course):
    (course / "assignments" / HW / "w.csv").write_text("1\n2\n")
    add_check(course, f'{DATA_CHECK}\nSTRENGTH = np.loadtxt("w.csv")[1]')
    assert penalty_result(course, "def penalty(w, s):\n    return s * (w @ w)")["score"] == 5
    assert "5 passed" in program(course, "pytest", f"reference/{HW}")


def test_the_exception_that_is_due_is_named(course):
    solution = course / "reference" / HW / "solution.py"
    edit(solution, "def penalty(w, strength):\n", REFUSING.format("ValueError"))
    add_check(course, ERROR_CHECK)
    result = penalty_result(course, REFUSING.format("OSError") + "    return strength * (w @ w)")
    assert result["score"] == 4
    assert "it should raise ValueError" in result["message"]
