import pytest

from tests.support import HW, edit, run

pytestmark = pytest.mark.course

HIDDEN, SOLUTION = f"reference/{HW}/test_hidden.py", f"reference/{HW}/solution.py"
LESSON, VISIBLE = f"assignments/{HW}/lesson.md", f"assignments/{HW}/test_visible.py"
COMPARED = "assert_matches(student.penalty_gradient, reference.penalty_gradient, at=problem)"


def test_a_new_assignment_passes_and_is_released(course):
    run(course, "new", "week_2")
    output = run(course, "release", "week_2")
    assert "FAIL" not in output
    assert "finite differences: penalty_gradient" in output
    assert (course / "exchange/course/outbound/week_2/week_2.ipynb").exists()


def test_a_weakened_check_lets_mutants_survive_until_each_has_a_reason(course):
    edit(course / SOLUTION, "strength * np.sum(w**2)", "strength * np.sum(w**2) * (strength > 0)")
    edit(course / HIDDEN, "abs(generic(rng))))", "1.0))")
    (course / f"reference/{HW}/survivors.toml").write_text(
        '[[right]]\nfunction = "penalty"\nline = "return strength * np.sum(w ** 2)"\n'
        'reason = "A strength is never negative."\n'
    )
    output = run(course, "audit", HW, code=1)
    assert "- return 2 * strength * w\n          + return 2 * w\n" in output
    assert "+ return strength * np.sum(w ** 2)\n" not in output
    assert "and 1 are marked as right" in output


def test_a_gradient_that_is_1_percent_off_fails_its_own_check(course):
    edit(course / SOLUTION, "2 * strength * w", "2.02 * strength * w")
    assert "the reference solution fails this check" in run(course, "audit", HW, code=1)


def test_each_other_fault_is_named_and_stops_the_release(course):
    edit(course / SOLUTION, "2 * strength * w", "2.02 * strength * w")
    edit(
        course / HIDDEN,
        "assert_gradient(student.penalty_gradient, of=reference.penalty, at=problem)",
        COMPARED,
    )
    edit(
        course / VISIBLE,
        "assert_gradient(student.penalty_gradient, of=student.penalty, at=(w, 0.3))",
        "student.penalty_gradient(w, 0.3)",
    )
    edit(course / LESSON, "def penalty(w, strength)", "def penalty(w, lam)")
    edit(course / LESSON, "(2 points)", "(3 points)")
    (course / f"assignments/{HW}/notes.py").write_text("# return strength*np.sum(w**2)\n")
    edit(course / f"reference/{HW}/alternatives.py", "weight * weight", "weight")
    edit(course / f"reference/{HW}/mistakes.py", "np.sum(w) ** 2", "w @ w")
    output = run(course, "release", HW, code=1)
    for problem in (
        "penalty_gradient is 1.00% off the finite differences of penalty",
        "the stub is penalty(w, lam)",
        "says (3 points), but is worth 2",
        f"assignments/{HW}/notes.py gives away penalty",
        "alternatives.py:7: penalty earns 0 of 4",
        "square_of_sum keeps full marks",
        "Not released",
    ):
        assert problem in output
    assert not list(course.glob("exchange/**/notes.py"))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (HIDDEN, '@pytest.mark.points(3, exercise="penalty")\n', "", "has no points"),
        (HIDDEN, 'exercise="penalty")', 'exercise="penalti")', "no exercise 'penalti'"),
        (
            HIDDEN,
            "assert_matches(student.",
            "assert_matches(reference.",
            "never calls student.penalty",
        ),
        (SOLUTION, "return 2 *", "return 2 2 *", "SyntaxError"),
        (LESSON, 'check("penalty")', 'check("penalti")', "no stub named penalti"),
    ],
)
def test_an_authors_error_has_a_file_and_a_line(course, file, old, new, message):
    edit(course / file, old, new)
    where, _, rest = run(course, "audit", HW, code=1).partition(f"{file}:")[2].partition(":")
    assert int(where) > 1
    assert message in rest
