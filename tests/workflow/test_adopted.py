"""An existing nbgrader course: we take up its records, and it goes on working with ours."""

import pytest
from nbgrader.api import Gradebook

from autograder.errors import UserError
from autograder.gradebook import marks
from autograder.gradebook.gradebook import CellKey, open_unlocked
from autograder.gradebook.marks import NO_MARK, ManualMark
from autograder.gradebook.workspace import put_scripts_on_path
from autograder.settings.course import load_course
from autograder.workflow.status import sync_gradebook
from tests.engines.cells.courses import answer, manual, task, tested, write_notebook
from tests.gradebook.term import column, snapshot
from tests.support import edit, grade, program, rows_of, run

pytestmark = pytest.mark.slow

SETTINGS = """\
c = get_config()
c.CourseDirectory.submitted_directory = "handed_in"
c.CourseDirectory.db_url = "sqlite:///marks.db"
c.Exchange.root = "exchange"
c.AssignLatePenalties.plugin_class = "daily_penalty.Daily"
"""
PLUGIN = """\
from nbgrader.plugins import BasePlugin
class Daily(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return 0.5 * (1 + total_seconds_late // 86400)
"""


def write_notebooks(folder, number, why):
    """Two notebooks that use the same ids. `number` answers the first one's code cell."""
    first = [
        answer("answer", f"n = {number}"),
        tested("check-it", "assert n == int(open('data.txt').read())", 2),
        manual("why", why),
    ]
    second = [
        answer("answer", "m = 1"),
        tested("check-it", "assert m == 1", 4),
        task("style", "Write neatly."),
    ]
    write_notebook(folder / "one.ipynb", first)
    write_notebook(folder / "two.ipynb", second)


def hand_in(course, student, number, why, day):
    write_notebooks(folder := course / "handed_in" / student / "ps", number, why)
    (folder / "timestamp.txt").write_text(f"2027-02-{day:02} 10:00:00.000000 UTC")
    return folder


def gradebook(course):
    return Gradebook(f"sqlite:///{course}/marks.db")


def mark(course, student, why, style):
    with gradebook(course) as book:
        for cell, notebook, score in (("why", "one", why), ("style", "two", style)):
            entry = book.find_grade(cell, notebook, "ps", student)
            entry.manual_score, entry.needs_manual_grade = score, False
        book.find_comment("answer", "one", "ps", student).manual_comment = "Name it better."
        book.db.commit()


@pytest.fixture
def course(tmp_path):
    put_scripts_on_path()
    root = tmp_path / "course"
    write_notebooks(root / "source/ps", 7, "Because.")
    (root / "source/ps/data.txt").write_text("7")
    (root / "nbgrader_config.py").write_text(SETTINGS)
    (root / "daily_penalty.py").write_text(PLUGIN)
    return root


def test_stock_and_we_take_turns_on_one_gradebook(course, tmp_path):
    program(course, "nbgrader", "generate_assignment", "ps")
    with gradebook(course) as book:
        book.update_or_create_assignment("ps", duedate="2027-02-03 12:00:00 UTC")
    hand_in(course, "late", 7, "It is so.", day=4)
    program(course, "nbgrader", "autograde", "ps")
    mark(course, "late", why=2, style=1)
    assert column(course) == {"late": "8.0"}  # 9, less 0.5 for each notebook

    hand_in(course, "wrong", 8, "No idea.", day=2)
    for path in hand_in(course, "damaged", 7, "", day=2).glob("*.ipynb"):
        path.write_text("{")
    theirs = [course / name for name in ("source", "release", "handed_in")]
    before = [snapshot(folder) for folder in theirs]
    entries, output = grade(course, assignment="ps")
    assert {id: each["score"] for id, each in entries.items()} == {
        "damaged": None,
        "late": 6,
        "wrong": 4,
    }
    assert "Totals that changed" not in output
    assert "one/why, two/style" in run(course, "export", "--output", tmp_path / "out.csv")
    mark(course, "wrong", why=0.5, style=0)
    assert column(course) == {"damaged": "", "late": "8.0", "wrong": "4.5"}
    assert "Graded 0 now" in grade(course, assignment="ps")[1]
    assert [snapshot(folder) for folder in theirs] == before
    assert (course / "nbgrader_config.py").read_text() == SETTINGS
    assert (course / "autograded/wrong/ps/data.txt").read_text() == "7"

    program(course, "nbgrader", "export", "--to", "stock.csv")
    assert rows_of(course / "stock.csv")["late"]["score"] == "8.0"
    program(course, "nbgrader", "generate_feedback", "ps", "--student", "wrong", "--force")
    assert "Name it better." in (course / "feedback/wrong/ps/one.html").read_text()

    hand_in(course, "late", 7, "It is so, since.", day=5)
    assert column(course)["late"] == ""
    output = " ".join(grade(course, assignment="ps")[1].split())
    assert "late: from 8 of 11 to 7 of 11" in output
    assert "may be for another answer (one/why)" in run(course, "doubts")

    hand_in(course, "wrong", 7, "No idea.", day=3)
    program(course, "nbgrader", "autograde", "ps", "--student", "wrong")
    mark(course, "wrong", why=0.5, style=0)
    assert column(course)["wrong"] == "6.5"


def test_a_manual_grade_outlasts_stocks_grading_of_the_same_answer(course):
    for student in ("same", "changed"):
        hand_in(course, student, 7, "It is so.", day=2)
    grade(course, assignment="ps")
    for student in ("same", "changed"):
        mark(course, student, why=2, style=1)
    hand_in(course, "changed", 7, "It is not.", day=2)
    program(course, "nbgrader", "autograde", "ps", "--force")
    grade(course, assignment="ps")
    assert column(course) == {"same": "9.0", "changed": ""}


def test_marks_that_we_save_fit_stocks_cells_and_outlast_its_grading(course):
    def save(student, notebook, cell, **content):
        item = CellKey(notebook, cell)
        with open_unlocked(load_course(course)) as book:
            mark = ManualMark(answer=book.answers("ps").get((student, item), ""), **content)
            shown = marks.read(book, "ps").get((student, item), NO_MARK)
            assert marks.save_all(book, "ps", [marks.Edit(student, item, mark, shown)]).stored

    for student in ("same", "changed"):
        hand_in(course, student, 7, "It is so.", day=2)
    grade(course, assignment="ps")
    for student in ("same", "changed"):
        save(student, "one", "why", score=2)
        save(student, "two", "style", score=1, comment="Neat.")
    save("same", "one", "answer", comment="Name it better.")
    with pytest.raises(UserError, match="only a comment"):
        save("same", "one", "answer", score=1)
    with pytest.raises(UserError, match="takes no comment"):
        save("same", "one", "check-it", comment="Close.")

    hand_in(course, "changed", 7, "It is not.", day=2)
    program(course, "nbgrader", "autograde", "ps", "--force")
    sync_gradebook(load_course(course))  # takes in the flags that nbgrader has raised
    grade(course, assignment="ps")
    assert column(course) == {"same": "9.0", "changed": ""}
    with gradebook(course) as book:
        assert book.find_comment("answer", "one", "ps", "same").comment == "Name it better."
        assert book.find_comment("style", "two", "ps", "same").comment == "Neat."


def test_a_source_is_recorded_at_need_and_must_then_keep_its_cells(course):
    hand_in(course, "a", 7, "It is so.", day=2)
    assert grade(course, assignment="ps")[0]["a"]["score"] == 6
    assert not (course / "release").exists()
    edit(course / "source/ps/two.ipynb", "assert m == 1", "assert m > 0")
    assert "edited after the assignment was generated: two/check-it" in run(course, "grade", "ps")
    edit(course / "source/ps/two.ipynb", '"points": 4', '"points": 5')
    assert "check-it in two.ipynb" in " ".join(run(course, "grade", "ps", code=1).split())
    with gradebook(course) as book:
        assert book.find_submission("ps", "a").score == 6
    edit(course / "source/ps/two.ipynb", '"grade_id": "style"', '"grade_id": "neat"')
    assert "cannot add, drop or rename" in " ".join(run(course, "grade", "ps", code=1).split())


def test_a_syllabus_holds_beside_nbgraders_dates_and_plugin_and_starts_the_next_term(course):
    program(course, "nbgrader", "generate_assignment", "ps")
    with gradebook(course) as book:
        book.update_or_create_assignment("ps", duedate="2027-02-03 12:00:00 UTC")
    hand_in(course, "ada", 7, "It is so.", day=6)
    program(course, "nbgrader", "autograde", "ps")
    mark(course, "ada", why=2, style=3)
    assert column(course) == {"ada": "8.0"}  # 11, less 0.5 for each of 3 days and 2 notebooks

    settings = course / "course_config.py"
    settings.write_text(
        'slip_days = 1\naccommodations = {"ada": {"extra_days": 1}}\n'
        'assignments = {"ps": {"groups": [["ada", "ben"]], "limits": {"cpu_seconds": 7}}}'
    )
    sync_gradebook(load_course(course))
    assert column(course) == {"ada": "10.0", "ben": "9.0"}
    syllabus, _ = settings.read_text(), settings.write_text("")
    assert column(course) == {"ada": "8.0"}  # nbgrader's own penalty was kept
    settings.write_text(syllabus)
    grade(course, assignment="ps")
    assert column(course, "total", "--totals") == {"ada": "90.9091", "ben": "81.8182"}
    assert column(course, "one/why", "ps", "--by-question") == {"ada": "2.0", "ben": "2.0"}
    assert "Slip days used here: 1." in (course / "feedback/ben/ps/one.html").read_text()

    fall = course.parent / "fall"
    output = run(fall, "init", "--from", course)
    assert "ps: was 2027-02-03 12:00" in output
    assert "CourseDirectory.db_url" in output
    files = sorted(str(path.relative_to(fall)) for path in fall.rglob("*") if path.is_file())
    assert files == [
        "course_config.py",
        "daily_penalty.py",
        "nbgrader_config.py",
        *(f"source/ps/{name}" for name in ("data.txt", "one.ipynb", "two.ipynb")),
    ]
    assert "ada" not in (fall / "course_config.py").read_text()
    hand_in(fall, "new", 7, "It is so.", day=2)
    assert grade(fall, assignment="ps")[0]["new"]["score"] == 6
