import codecs
import csv
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from autograder.errors import UserError
from autograder.gradebook.workspace import write_output
from autograder.lms import fill_sheet, read_roster, write_grades
from autograder.submission.students import Mark, Standing, Student
from tests.lms.samples import BLACKBOARD, CANVAS, MOODLE, SAMPLES, collect_into, notebook


def graded(student, score=17.0, **changes):
    student = Student(student) if isinstance(student, str) else student
    return replace(Standing("hw1", student, "graded", 20, (Mark("f", score, 20),)), **changes)


@pytest.fixture
def fill(tmp_path):
    def fill(content, column, *standings):
        sheet, output = tmp_path / "sheet.csv", tmp_path / "out.csv"
        sheet.write_bytes(content if isinstance(content, bytes) else content.encode())
        export = fill_sheet(sheet, column, output, list(standings))
        return output.read_bytes(), export

    return fill


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.lms)
def test_from_download_to_sheet_only_the_grade_cells_change(sample, course, tmp_path, fill):
    students = read_roster(sample.write_sheet(tmp_path / "roster.csv"), []).students
    work = {"zsample": notebook("17"), "007": notebook("20"), "c_dummy": notebook("0")}
    download = sample.write_download(tmp_path / "download.zip", work)
    collection = collect_into(course, download, students)
    assert (collection.lms, collection.unmatched) == (sample.lms, [])

    def standing(student):
        if student.id not in collection.collected:
            return graded(student, state="missing")
        found = (course.folder("submitted", student.id, "hw1") / "hw1.ipynb").read_text()
        return graded(student, {notebook(str(n)): n for n in range(21)}[found])

    output, export = fill(sample.sheet(), sample.column, *map(standing, students))
    assert output == sample.sheet({"zsample": "8.5", "007": "10", "c_dummy": "0"}).encode()
    assert (export.filled, export.held_back) == (list(work), [])
    assert export.notes == ["Scores were scaled from 20 points to the sheet's 10."]


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [(b"", "cp1252"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_a_european_sheet_keeps_its_form(fill, bom, encoding):
    text = "Noten\r\nStudent;ID;SIS Login ID;HW1 (5)\r\nPoints Possible;;;10,00\r\n\r\nZoë;1;z;%s"
    output, _ = fill(bom + (text % "").encode(encoding), "hw1", graded("z"))
    assert output == bom + (text % "8,5").encode(encoding)


def test_a_decimal_comma_among_commas_is_quoted_and_a_short_row_is_lengthened(fill):
    text = 'Student,ID,SIS Login ID,A (4),B (5)\nPoints Possible,,,1,"10,00"\nZoë,1,z%s\n'
    assert fill(text % "", "B (5)", graded("z"))[0].decode() == text % ',,"8,5"'


def test_only_final_scores_are_written(fill):
    old = {"zsample": "3.00", "007": "EX", "c_dummy": "1"}
    output, export = fill(
        CANVAS.sheet(old),
        "HW1",
        graded("zsample", marks=(Mark("essay", None, 20, pending=True),)),
        graded("007"),
        graded("c_dummy", penalty=2),
        graded("absent", state="error"),
        graded("dropped"),
    )
    assert output.decode() == CANVAS.sheet(old | {"c_dummy": "7.5"})
    assert export.held_back == [
        ("zsample", "waits for a manual grade of essay"),
        ("absent", "met a fault of the grader"),
        ("dropped", "has no row in sheet.csv that is clearly theirs"),
    ]
    assert {"007 is excused, and was left alone.", "c_dummy: replaced 1."} < set(export.notes)


def test_what_moodle_would_skip_is_held_back(fill):
    sheet = MOODLE.sheet().replace("Yes", "No", 1)
    output, export = fill(sheet, "Grade", graded("zsample"), graded("007", 21))
    assert output.decode() == sheet
    assert export.held_back == [
        ("zsample", "has a grade that is locked in Moodle"),
        ("007", "has 21 of 20 points, which Moodle would skip"),
    ]


def test_a_row_that_fits_two_students_gets_no_grade(fill):
    sheet = "Identifier,Full name,Grade,Maximum Grade\nParticipant 5,Al Mock,,10\n"
    output, export = fill(sheet, "Grade", *(graded(Student(i, "Al", "Mock")) for i in "ab"))
    assert (output.decode(), export.filled, len(export.held_back)) == (sheet, [], 2)


def test_a_login_that_lost_its_zeros_is_matched_with_the_name(fill):
    sheet = BLACKBOARD.sheet().replace('"007"', "7")
    assert fill(sheet, "HW_1", graded(Student("007", "Bo", "Mock")))[1].filled == ["007"]
    assert fill(sheet, "HW_1", graded(Student("007", "Al", "Mock")))[1].filled == []


@pytest.mark.parametrize(
    ("sheet", "column", "cause"),
    [
        (CANVAS.sheet(), "HW", r"Those that do: 'HW1 \(55012\)', 'HW2 \(55013\)'\.$"),
        (CANVAS.sheet(), "ID", "no column"),
        (CANVAS.sheet().replace("HW2", "HW1"), "HW1", "2 columns"),
        (CANVAS.sheet().replace("10.00", '"1,000"'), "HW1", "'1,000' as the maximum"),
        (CANVAS.sheet({"007": '"1,5"'}), "HW1", "both decimal points and decimal commas"),
        (BLACKBOARD.sheet().replace("Score", "Percentage"), "HW_1", "no column"),
        (MOODLE.sheet().replace("10.00", ""), "Grade", "'' as the maximum"),
    ],
    ids=range(7),
)
def test_an_error_writes_nothing(fill, tmp_path, sheet, column, cause):
    with pytest.raises(UserError, match=cause):
        fill(sheet, column, graded("zsample"))
    assert [path.name for path in tmp_path.iterdir()] == ["sheet.csv"]


def test_nbgraders_columns_are_quoted_inert_and_blank_unless_final(tmp_path):
    due = datetime(2026, 2, 3, 23, 59, tzinfo=ZoneInfo("America/New_York"))
    standings = [
        graded(Student("007", "=1+1", 'Mock, "Jr"'), due=due, submitted=due, penalty=2),
        graded("al", state="ungraded", assignment="hw2"),
        graded("bo", state="missing"),
    ]
    export = write_grades(tmp_path / "out.csv", standings)
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == [
        'hw1,2026-02-04 04:59:00,2026-02-04 04:59:00,007,"Mock, ""Jr""",\'=1+1,,17.0,2.0,15.0,20.0',
        "hw2,,,al,,,,,,,20.0",
        "hw1,,,bo,,,,,,,20.0",
    ]
    assert export.filled == ["007"]
    assert export.held_back == [("al", "has work that is not graded yet (hw2)")]


def test_an_output_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(UserError, match="cannot be written"):
        write_grades(tmp_path / "absent" / "out.csv", [])


def test_grades_replace_a_linked_file_whole_and_for_their_owner_alone(tmp_path):
    (target := tmp_path / "old.csv").write_text("assignment,duedate")
    (other := tmp_path / "other.txt").write_text("other")
    (tmp_path / ".old.csv.part").symlink_to(other)  # in the place of the draft
    (link := tmp_path / "link.csv").symlink_to(target)
    with target.open() as reader:
        write_grades(link, [])
        assert reader.read() == "assignment,duedate"
    assert link.is_symlink() and "student_id" in target.read_text()
    assert (target.stat().st_mode & 0o777, other.read_text()) == (0o600, "other")
    with pytest.raises(UserError, match="not an ordinary file"):
        write_grades(tmp_path, [])


def test_any_other_output_keeps_its_mode(tmp_path):
    write_output(path := tmp_path / "new" / "report.html", b"first")
    path.chmod(0o664)
    write_output(path, b"second")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"second", 0o664)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("points", ["100", "100 Score", "100.00"])
def test_blackboards_header_with_or_without_the_word_score(fill, points):
    sheet = BLACKBOARD.sheet().replace("10 Score", points)
    assert '"Yes","85"' in fill(sheet, "HW_1", graded("zsample"))[0].decode()


def test_a_row_is_found_under_a_students_other_login(tmp_path):
    sheet, output = BLACKBOARD.write_sheet(tmp_path / "sheet.csv"), tmp_path / "out.csv"
    fill_sheet(sheet, "HW_1", output, [graded("zoe")], {"zsample": "zoe"})
    assert output.read_bytes().decode() == BLACKBOARD.sheet({"zsample": "8.5"})


def test_no_cell_holds_a_control_character_or_starts_another(tmp_path):
    student = Student("a", "Al\x1b[2J\x00\x85\u202eBo", "Mock;=1+1", "\x07@a")
    write_grades(tmp_path / "out.csv", [graded(student)])
    line = (tmp_path / "out.csv").read_text().split("\n")[1]
    assert line == """hw1,,,a,"Mock;'=1+1",Al [2J Bo,'@a,17.0,0.0,17.0,20.0"""
    assert next(csv.reader([line]))[4] == "Mock;'=1+1"
