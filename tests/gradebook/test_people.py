"""A student stays one student, and nothing of theirs is lost on the way."""

import pytest

from autograder.gradebook.gradebook import read_gradebook
from autograder.settings.course import load_course
from tests.gradebook.term import SCORES, column
from tests.support import HW, exported, grade, grade_by_hand, gradebook, page_of, run


def without(scores, student):
    return {id: score for id, score in scores.items() if id != student}


def load_roster(course, rows):
    (path := course / "roster.csv").write_text(f"id,first_name,last_name,lms_user_id\n{rows}\n")
    return run(course, "roster", path)


def test_a_dropped_student_comes_back_with_their_grades(term):
    assert "Dropped sample_b" in run(term, "drop", "Sample_B")
    assert column(term) == without(SCORES, "sample_b")
    run(term, "enrol", "sample_b")
    assert column(term) == SCORES
    run(term, "drop", "sample_b")
    assert "Enrolled again" in load_roster(term, "sample_b,Bob,Sample,")
    assert column(term) == SCORES


def test_commands_refuse_a_wrong_name(term):
    assert "no student 'nobody'" in run(term, "drop", "nobody", code=1)
    assert "no student 'nobody'" in run(term, "merge", "sample_a", "nobody", code=1)
    assert "no student 'nobody'" in run(term, "history", "nobody", code=1)
    assert "not been dropped" in run(term, "enrol", "sample_a", code=1)
    assert "same student" in run(term, "merge", "SAMPLE_A", "sample_a", code=1)
    assert column(term) == SCORES


def test_a_merge_moves_work_grades_and_the_extension(term):
    run(term, "merge", "sample_c", "sample_e")
    assert column(term) == without(SCORES, "sample_c") | {"sample_e": "8.0"}
    assert exported(term)["sample_e"]["duedate"] == "2027-02-10 22:59:59"
    assert page_of(term, "sample_e").exists()
    assert not list(term.glob("grading/*/sample_c"))
    run(term, "merge", "sample_e", "sample_d")
    with read_gradebook(load_course(term)) as book:
        assert book.student_id_for("Sample_C") == "sample_d"
        assert book.results(HW)["sample_d"].student == "sample_d"
    assert column(term)["sample_d"] == "8.0"


@pytest.mark.parametrize(("old", "new"), [("sample_a", "sample_b"), ("sample_b", "sample_a")])
def test_of_two_submissions_the_newer_counts_and_the_other_is_kept(term, old, new):
    output = " ".join(run(term, "merge", old, new).split())
    assert "the attempt of sample_b counts" in output
    assert "the 1.5 that a TA gave sample_a for shrinking no longer counts" in output
    assert column(term) == without(SCORES, old) | {new: "5.5"}
    assert run(term, "attempts", HW, new).count("2027-02-0") == 2
    assert "the 1.5 that a TA gave" in run(term, "history", new)
    with gradebook(term) as book:
        assert book.find_comment("shrinking", HW, HW, new).comment == "Say by how much."


def test_a_manual_grade_that_moves_to_another_answer_waits_for_a_look(term):
    run(term, "merge", "sample_a", "sample_c")
    assert column(term, "score", "--pending-as-zero")["sample_c"] == ""
    with gradebook(term) as book:
        moved = book.find_grade("shrinking", HW, HW, "sample_c")
        assert (moved.manual_score, moved.needs_manual_grade) == (1.5, True)


def test_a_new_login_with_the_same_lms_id_is_the_same_student(term):
    load_roster(term, "sample_a,Ann,Sample,77")
    load_roster(term, "renamed,Ann,Renamed,77")
    assert column(term) == SCORES
    with read_gradebook(load_course(term)) as book:
        assert book.student_id_for("renamed") == "sample_a"


def test_a_roster_takes_the_id_under_which_work_was_collected(term):
    (term / "grading/submitted/klee" / HW).mkdir(parents=True)
    load_roster(term, "KLee,Kim,Lee,")
    assert exported(term).keys() == {*SCORES, "klee"}
    assert exported(term)["klee"]["last_name"] == "Lee"


@pytest.mark.slow
def test_grade_says_whose_total_changed_and_history_says_why(term):
    grade(term)
    grade_by_hand(term, "sample_a", "shrinking", 2)
    assert "shrinking went from 1.5 to 2 by hand" in run(term, "history", "sample_a")
    run(term, "set-time", HW, "sample_b", "2027-02-04 10:00")
    output = grade(term)[1]
    assert "Totals that changed: 1." in output
    assert "sample_b: from 5.5 of 10 to 6.5 of 10" in output
    history = run(term, "history", "sample_b", HW)
    assert "the time of submission changed" in history
    assert "the late penalty went from 2 to 1" in history
    assert "10 / 10" in page_of(term, "sample_a").read_text()
    page_of(term, "sample_c").unlink()
    assert "Totals that changed" not in grade(term)[1]
    assert page_of(term, "sample_c").exists()
