"""A simulated term under a syllabus: slip days, totals, exports, and the next term."""

import csv
import re
import shutil
import zipfile

import pytest

from autograder.assignment.loading import load_assignment
from autograder.engines.job import Job
from autograder.gradebook import marks
from autograder.gradebook.gradebook import open_unlocked
from autograder.gradebook.rubrics import RubricItem
from autograder.settings.course import load_course
from tests.gradebook.term import column
from tests.lms.samples import write_zip
from tests.support import (
    HW,
    RIGHT,
    ROOT,
    WRONG,
    configure,
    edit,
    exported,
    grade,
    notebook,
    page_of,
    place,
    run,
)

pytestmark = pytest.mark.slow

GUIDE = (ROOT / "docs/instructor.md").read_text().partition("## Settings")[2]
SYLLABUS = re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1]
ROSTER = "id,first_name,last_name\n" + "".join(
    f"{id},{id.title()},Simulated\n" for id in ("ada", "ben", "cleo", "dev")
)
IDS = ("hw1", "hw2", "project")


def worked_example():
    """The rows of the guide's table, by assignment."""
    lines = [line for line in GUIDE.splitlines() if re.match(r"\| (hw\d|project) \|", line)]
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return {id: rest for id, *rest in cells}


def hand_in(course, student, id, answers, time):
    folder = place(
        course, student, notebook(course, answers, assignment=id), None, f"{id}.ipynb", id
    )
    (folder / "timestamp.txt").write_text(time)
    return folder


@pytest.fixture(scope="module")
def graded_term(tmp_path_factory):
    """Blank questions earn 0, so right work earns 8 of 10, and wrong work 4."""
    root = tmp_path_factory.mktemp("syllabus") / "spring"
    run(root, "init")
    for id in IDS:
        run(root, "new", id)
    for folder in ("assignments", "reference"):
        shutil.rmtree(root / folder / HW)
    (root / "course_config.py").write_text(SYLLABUS)
    (root / "roster.csv").write_text(ROSTER)
    run(root, "roster", root / "roster.csv")
    for id, (_, time, _, _, earned, *_) in worked_example().items():
        run(root, "build", id)
        hand_in(root, "ada", id, {"8": RIGHT, "4": WRONG}[earned], time)
        hand_in(root, "ben", id, RIGHT, "2027-02-01 12:00")
        grade(root, assignment=id)
    return root


@pytest.fixture
def spring(graded_term, tmp_path):
    return shutil.copytree(graded_term, tmp_path / "spring")


def totals(course):
    return exported(course, "--totals")


def text_of(course, student, id):
    return " ".join(page_of(course, student, id).read_text().split())


def test_the_guides_worked_total_is_what_the_export_gives(spring):
    ada = totals(spring)["ada"]
    assert float(ada["total"]) == float(re.search(r"= \*\*([\d.]+)%\*\*", GUIDE)[1])
    assert ada["dropped"] == "hw2"
    assert set(worked_example()) == set(IDS)
    for id, (due, _, late, slip_days, earned, penalty, score) in worked_example().items():
        row = exported(spring, id)["ada"]
        found = (row["raw_score"], row["late_submission_penalty"], ada[id])
        assert [*map(float, found)] == [*map(float, (earned, penalty, score))]
        assert f"Slip days used here: {slip_days}." in text_of(spring, "ada", id)
        assert float(penalty) == (int(late) - int(slip_days)) * (2 if id == "project" else 1)
        if float(penalty):
            assert f"after {due}" in text_of(spring, "ada", id)
    assert "Left afterwards: 1." in text_of(spring, "ada", "hw1")


def test_only_a_change_of_limits_needs_grading(spring):
    settings = spring / "course_config.py"
    edit(settings, "slip_days = 3", "slip_days = 4")
    assert totals(spring)["ada"]["total"] == "80.0"
    assert "late penalty" not in text_of(spring, "ada", "project")
    course = load_course(spring)
    limits = {id: Job.of(course, load_assignment(course, id)).limits.cpu_seconds for id in IDS}
    assert limits == {"hw1": 3, "hw2": 3, "project": 30}
    edit(settings, '"cpu_seconds": 30', '"cpu_seconds": 20')
    ada = totals(spring)["ada"]
    assert (ada["hw1"], ada["project"], ada["total"]) == ("8.0", "", "")
    assert ada["reason"] == "project: has work that is not graded yet"


def test_missing_work_is_zero_only_after_its_deadline_and_excused_work_never(spring):
    configure(spring, 'drop_lowest = 0\nassignments["hw2"]["due"] = "2999-01-01"')
    rows = totals(spring)
    assert [rows["cleo"][each] for each in ("hw1", "hw2")] == ["8.0", ""]
    configure(spring, 'for _id in assignments: assignments[_id]["due"] = "2020-01-01"')
    configure(spring, "late = {}\ndel assignments['project']['late']")
    rows = totals(spring)
    assert [rows["cleo"][each] for each in (*IDS, "total")] == ["8.0", "0.0", "0.0", "16.0"]
    assert [rows["dev"][each] for each in (*IDS, "total")] == ["0.0", "0.0", "EX", "0.0"]
    configure(spring, 'for _id in assignments: del assignments[_id]["weight"]')
    assert totals(spring)["cleo"]["total"] == "26.6667"


def test_an_assignment_whose_download_was_never_collected_holds_the_totals(spring):
    run(spring, "new", "quiz")
    run(spring, "build", "quiz")
    configure(spring, 'drop_lowest = 0\nassignments["quiz"] = {"due": "2020-01-01", "weight": 5}')
    configure(spring, "assignments['project']['due'] = '2999-01-01'")
    ben = totals(spring)["ben"]
    assert (ben["quiz"], ben["total"]) == ("", "")
    assert "quiz: waits for its work to be collected" in ben["reason"]
    assert exported(spring, "--totals", "--pending-as-zero")["ben"]["total"] == "40.0"
    run(spring, "release", "quiz", "--force")  # now the exchange shows that nothing came
    assert totals(spring)["ben"]["total"] == "40.0"


def test_an_unsettled_time_holds_a_later_grade_that_its_slip_days_could_change(spring):
    edit(spring / "course_config.py", "2027-02-03 23:59", "2020-02-03 23:59")
    (spring / "grading/submitted/ada/hw1/timestamp.txt").write_text("03.04.2020 10:00")
    configure(spring, "settle = {}")
    ada = totals(spring)["ada"]
    assert [ada[id] for id in IDS] == ["", "4.0", ""]  # hw2 was on time
    assert "project: waits for the time of hw1" in ada["reason"]
    run(spring, "settle", "hw1", "unclear-time", "on-time")
    assert column(spring, "score", "project")["ada"] == "8.0"
    run(spring, "settle", "hw1", "unclear-time", "--undo")
    run(spring, "settle", "hw1", "unclear-time", "collected")
    assert column(spring, "score", "project")["ada"] == "4.0"


def test_an_unknown_student_is_an_error_that_names_the_line(spring):
    edit(spring / "course_config.py", '["dev"]', '["deb"]')
    line = next(n for n, text in enumerate(SYLLABUS.splitlines(), 1) if '["dev"]' in text)
    for words in (["export", "--totals", "--output", spring / "t.csv"], ["grade", "project"]):
        output = " ".join(run(spring, *words, code=1).split())
        assert f"line {line}, assignments['project']['excused'][0]: there is no student" in output
    (spring / "roster.csv").write_text("id\ndeb\n")
    run(spring, "roster", spring / "roster.csv")
    assert totals(spring)["deb"]["project"] == "EX"


def test_each_question_has_a_column(spring):
    rows = exported(spring, "hw2", "--by-question")
    assert list(rows["ada"].items())[1:3] == [("penalty", "4.0"), ("penalty_gradient", "0.0")]
    assert (rows["ada"]["score"], rows["ben"]["score"]) == ("4.0", "8.0")
    assert (rows["dev"]["penalty"], rows["dev"]["reason"]) == ("", "handed in nothing")


def test_an_excuse_goes_to_canvas_as_ex_and_is_reported_for_the_others(spring):
    canvas = "Student,ID,SIS Login ID,P (1)\nPoints Possible,,,10\nAda,1,ada,\nDev,2,dev,3\n"
    blackboard = "Last Name,Username,P [Total Pts: 10 Score] |1\nSimulated,dev,\n"
    sheet, filled = spring / "sheet.csv", spring / "filled.csv"
    words = ["export", "project", "--into", sheet, "--column", "P", "--output", filled]
    sheet.write_text(canvas.replace("Ada,", "Ada Simulated,").replace("Dev,", "Dev Simulated,"))
    run(spring, *words)
    assert [row[-1] for row in csv.reader(filled.read_text().splitlines())][2:] == ["6", "EX"]
    sheet.write_text(blackboard)
    assert "excuse them there by hand" in " ".join(run(spring, *words).split())
    assert filled.read_text() == blackboard


def test_pages_go_into_one_folder_or_into_moodles_zip(spring):
    folder, archive, worksheet = spring / "pages", spring / "pages.zip", spring / "worksheet.csv"
    run(spring, "feedback", "hw1", "--output", folder)
    assert sorted(path.name for path in folder.iterdir()) == [
        f"Simulated, {id.title()} ({id}).html" for id in ("ada", "ben", "cleo")
    ]
    worksheet.write_text(
        "Identifier,Full name,Grade\nParticipant 7,Ada Simulated,\nParticipant 8,Cleo_Simulated,\n"
    )
    output = run(spring, "feedback", "hw1", "--worksheet", worksheet, "--output", archive)
    assert "has no row in worksheet.csv" in output
    with zipfile.ZipFile(archive) as opened:
        assert {name: opened.read(name) for name in opened.namelist()} == {
            f"{id.title()} Simulated_{number}_assignsubmission_file/hw1-feedback.html": page_of(
                spring, id, "hw1"
            ).read_bytes()
            for id, number in (("ada", 7), ("cleo", 8))
        }
    write_zip(archive, {"work.ipynb": "{}"})
    words = ["feedback", "hw1", "--worksheet", worksheet, "--output", archive]
    assert "no earlier zip" in run(spring, *words, code=1)


def test_the_next_term_has_the_assignments_and_policy_and_no_student(spring):
    configure(spring, "# cleo broke her arm")
    with (spring / "nbgrader_config.py").open("a") as file:
        file.write('c.CourseDirectory.student_id_exclude = "dev"\nc.Exchange.timezone = "EST"\n')
    with open_unlocked(load_course(spring)) as book:
        question = next(key for key in book.points("hw1") if not key.name.startswith("check-"))
        item = RubricItem("a", -1, "No reason is given.")
        marks.change_rubric(book, "hw1", question, lambda old, _: old.with_item(item), by="ta")
    fall = spring.parent / "fall"
    output = run(fall, "init", "--from", spring)
    assert re.search(r"hw1\W+.*2027-02-03 23:59", output)
    assert "roster.csv" in output

    files = {path: path.read_text() for path in fall.rglob("*") if path.is_file()}
    named = re.compile(r"\b(ada|ben|cleo|dev|simulated)\b", re.IGNORECASE)
    assert [path for path, text in files.items() if named.search(f"{path.name} {text}")] == []
    assert "-1 No reason is given." in files[fall / f"reference/hw1/{question.name}.rubric.md"]
    old, new = load_course(spring), load_course(fall)
    assert (new.id, new.all_ids(), new.nbgrader.Exchange.timezone) == ("fall", [*IDS], "EST")
    assert (new.syllabus.slip_days, new.syllabus.drop_lowest, new.timezone) == (3, 1, old.timezone)
    for id in IDS:
        was, now = old.rules(id), new.rules(id)
        assert (now.late, now.weight, now.tries) == (was.late, was.weight, was.tries)
        assert (now.own_limits, now.deadline.due) == (was.own_limits, None)
        seed = f"reference/{id}/seed.txt"
        assert files[fall / seed] != (spring / seed).read_text()
    run(fall, "build", "hw1")
    hand_in(fall, "new", "hw1", RIGHT, "2027-09-01 12:00")
    grade(fall, assignment="hw1")
    assert column(fall) == {"new": "8.0"}
    assert "is not empty" in run(fall, "init", "--from", spring, code=1)
