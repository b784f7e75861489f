"""Groups of simulated students: one submission and one set of marks, and a total for each."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from autograder.assignment.model import ANSWER_PLACEHOLDER
from autograder.errors import UserError
from autograder.gradebook.groups import claimed_partners
from autograder.lms import members_in, read_group_sheet
from autograder.settings.course import load_course
from autograder.source.notebooks import Cell
from autograder.submission.model import Submission
from autograder.submission.students import Student
from autograder.workflow.status import course_status
from tests.gradebook.term import column
from tests.integrations.ways import submit
from tests.lms.samples import write_zip
from tests.support import (
    HW,
    RIGHT,
    WRONG,
    configure,
    exported,
    grade,
    grade_by_hand,
    notebook,
    page_of,
    place,
    run,
)

IDS = ("ada", "ben", "cleo", "dev")
STUDENTS = [
    Student(id, id.title(), "Simulated", f"{id}@example.edu", str(number))
    for number, id in enumerate(IDS, 1)
]
ROSTER = "id,first_name,last_name,email,lms_user_id\n" + "".join(
    f"{each.id},{each.first_name},Simulated,{each.email},{each.lms_user_id}\n" for each in STUDENTS
)
QUESTION = "shrinking"
ON_TIME, A_DAY_LATE = "2020-02-03 10:00", "2020-02-04 10:00"


@pytest.mark.parametrize(
    "text",
    [
        "name,canvas_user_id,user_id,login_id,sections,group_name,canvas_group_id,group_id\n"
        '"Simulated, Ben",2,S2,ben,ML,A,7,\n"Simulated, Cleo",3,S3,cleo,ML,A,7,\n'
        '"Simulated, Dev",4,S4,dev,ML,,,\n',
        "canvas_user_id,user_id,login_id,group_name\n2,,,A\n,,cleo,A\n",
        '"Group Code","User Name","Student Id","First Name","Last Name"\n'
        '"A","ben","S2","Ben","Simulated"\n"A","cleo","S3","Cleo","Simulated"\n',
        "First name,Last name,Email address,Groups\nBen,Simulated,ben@example.edu,A\n"
        "Cleo,Simulated,CLEO@example.edu,A\nDev,Simulated,dev@example.edu,No groups\n",
        "OrgDefinedId,Username,Group,End-of-Line Indicator\n#S2,#ben,A,#\n#S3,#cleo,A,#\n",
        "Identifier,Full name,Group,Grade\nParticipant 8,Ben Simulated,A,\n"
        "Participant 9,Cleo Simulated,A,\nParticipant 10,Dev Simulated,Default group,\n",
        "\ufeffteam;student_id\r\nA;ben\r\n\r\nA;cleo\r\n",
    ],
)
def test_each_lmss_file_of_groups_is_read(tmp_path, text):
    (path := tmp_path / "groups.csv").write_text(text)
    rows = members_in(read_group_sheet(path), STUDENTS, {})
    assert [row[:2] for row in rows] == [("ben", "A"), ("cleo", "A")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("group,username\nA,ben\nB,ben\n", "line 3: ben is in more than one group"),
        ("group,username\nA,ben\nA,zed\n", "line 3: zed is no known student"),
        ("group,username\nA,ben\n,cleo\n,ada\nB,\n", "line 5: it names a group, and no student"),
        ("group,username\n,ben\n", "puts no student in a group"),
        ("username,section\nben,A\n", "a column called Group"),
    ],
)
def test_a_wrong_file_of_groups_is_refused_with_its_line(tmp_path, text, cause):
    (path := tmp_path / "groups.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        members_in(read_group_sheet(path), STUDENTS, {})


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("**Partner:** Cleo Simulated", ["Cleo Simulated"]),
        ('x = 1\npartners = ["cleo", "dev"]', ["cleo", "dev"]),
        ("# Group members: ben and cleo@example.edu.", ["ben", "cleo@example.edu"]),
        ('COLLABORATORS = "cleo"\nPARTNER = ""', []),
    ],
)
def test_a_claim_is_found_as_students_write_it(text, names):
    assert claimed_partners(Submission.of("ben", "", [Cell("markdown", text, 0)])) == names


class Class:
    """The starter assignment, of 10 points, where each day late costs 1."""

    def __init__(self, root):
        self.root = root

    def set(self, **own):
        configure(self.root, f"assignments = {{{HW!r}: {own | {'due': '2020-02-03'}!r}}}")

    def hand_in(self, student, answers, time=ON_TIME, writing="It keeps the weights small."):
        return place(self.root, student, notebook(self.root, answers, writing), time)

    def run(self, *words, code=0):
        return " ".join(run(self.root, *words, code=code).split())

    def scores(self):
        return [column(self.root).get(id) for id in IDS]

    def page(self, student):
        return " ".join(page_of(self.root, student).read_text().split())

    def load(self, command, text):
        (path := self.root / "loaded.csv").write_text(text)
        return self.run(*command, path)

    def collect(self, files):
        return self.run("collect", HW, "--from", write_zip(self.root.parent / "in.zip", files))


@pytest.fixture
def lab(course):
    configure(course, 'late = {"percent_per_day": 10}')
    lab = Class(course)
    lab.load(["roster"], ROSTER)
    lab.set(groups=[["ben", "cleo"]])
    return lab


@pytest.mark.slow
def test_members_share_work_and_marks_and_have_their_own_totals(lab):
    configure(lab.root, 'accommodations = {"cleo": {"extra_days": 1}}')
    lab.hand_in("ben", RIGHT, A_DAY_LATE)
    assert list(grade(lab.root)[0]) == ["ben"]
    assert lab.scores() == ["", "", "", ""]
    grade_by_hand(lab.root, "ben", QUESTION, 1.5, "Say why that helps.")
    assert lab.scores() == ["", "8.5", "9.5", ""]
    assert "now has 7.5 of 10" in lab.run(
        "adjust", HW, "cleo", "--points", "-2", "--why", "<absent>"
    )
    assert lab.scores() == ["", "8.5", "7.5", ""]
    lab.run("feedback", HW, "--release")
    for student in ("ben", "cleo"):
        assert "Say why that helps." in lab.page(student)
        assert "the work of ben, cleo, as ben handed it in" in lab.page(student)
    assert "adjustment of -2: &lt;absent&gt;" in lab.page("cleo")
    assert "adjustment of" not in lab.page("ben")
    assert "no work" in lab.run("adjust", HW, "dev", "--points", "1", code=1)
    assert "cleo has 7.5 of 10" in lab.run("history", "cleo")

    lab.run("adjust", HW, "cleo", "--points", "0")
    lab.run("drop", "ben")
    assert lab.scores() == ["", None, "9.5", ""]
    grade(lab.root, "--force")
    assert "Wrote" in lab.run("report", HW)
    shutil.rmtree(lab.root / "grading/submitted")
    assert lab.scores() == ["", None, "9.5", ""]


@pytest.mark.slow
def test_a_members_grade_is_unreturned_once_it_differs_from_what_was_handed_back(lab):
    def returned():
        (status,) = course_status(load_course(lab.root))
        return status.returned, status.waits_for

    def fill_sheet():
        sheet = lab.root / "sheet.csv"
        sheet.write_text("Student,ID,HW (1)\nPoints Possible,,10\nBen,2,\nCleo,3,\n")
        lab.run("export", HW, "--into", sheet, "--column", "HW", "--output", lab.root / "out.csv")

    submit(lab.root, "ben", notebook(lab.root, RIGHT, "It shrinks."), f"{ON_TIME}:00.000000 UTC")
    configure(lab.root, 'settle = {"backdated": "claimed"}')
    lab.run("collect", HW)
    grade(lab.root)
    grade_by_hand(lab.root, "ben", QUESTION, 2)
    lab.run("feedback", HW, "--release")
    assert returned() == (2, "nothing")

    lab.run("adjust", HW, "cleo", "--points", "-2")
    assert returned() == (1, "grades to be exported")
    lab.run("feedback", HW, "--release")  # which reaches only ben
    assert returned() == (1, "grades to be exported")
    fill_sheet()
    assert returned() == (2, "nothing")
    lab.run("adjust", HW, "cleo", "--points", "0")  # as ben's again, but not as in the sheet
    assert returned() == (1, "grades to be exported")
    fill_sheet()
    lab.run("adjust", HW, "ben", "--points", "-1")
    assert returned() == (1, "feedback to be released")


@pytest.mark.slow
def test_the_work_that_a_person_chose_still_counts_after_a_merge(lab):
    lab.hand_in("ben", RIGHT)
    lab.hand_in("cleo", WRONG, A_DAY_LATE)
    lab.run("use-attempt", HW, "ben", 1)
    lab.run("merge", "ben", "ada")
    assert lab.run("groups", HW).endswith("ada, cleo ada Groups: 1.")


@pytest.mark.slow
def test_the_later_work_counts_with_the_marks_and_regrouping_loses_nothing(lab):
    lab.hand_in("ben", WRONG, "2020-02-01 10:00")
    grade(lab.root)
    grade_by_hand(lab.root, "ben", QUESTION, 2)
    lab.hand_in("cleo", RIGHT, "2020-02-02 10:00")
    assert lab.scores() == ["", "", "", ""]
    grade(lab.root)
    assert lab.scores() == ["", "10.0", "10.0", ""]  # the same written answer keeps its mark
    for student in ("ben", "cleo"):
        assert "ben handed in other work" in lab.page(student)
    grade_by_hand(lab.root, "cleo", QUESTION, 1)

    assert "counts now" in lab.run("use-attempt", HW, "ben", 1)
    lab.run("feedback", HW)
    assert lab.scores() == ["", "5.0", "5.0", ""]
    assert "counts now" in lab.run("use-attempt", HW, "cleo", 1)

    lab.set()
    grade(lab.root)
    assert lab.scores() == ["", "5.0", "9.0", ""]
    lab.set(groups=[["ada", "ben"], ["cleo", "dev"]])
    assert lab.scores() == ["5.0", "5.0", "9.0", "9.0"]
    lab.set(groups=[["ben", "cleo"]])
    grade(lab.root)
    assert lab.scores() == ["", "9.0", "9.0", ""]

    lab.hand_in("ben", RIGHT, ON_TIME, "Another answer.")
    grade(lab.root)
    assert lab.scores() == ["", "", "", ""]
    assert "Settled: 1" in lab.run("settle", HW, "other-answer", "keep", "--student", "cleo")
    assert lab.scores() == ["", "9.0", "9.0", ""]


@pytest.mark.slow
def test_history_keeps_a_replaced_mark_and_each_change_of_whose_work_counts(lab):
    lab.set()
    lab.hand_in("ben", WRONG, "2020-02-01 10:00", "A first answer.")
    lab.hand_in("cleo", RIGHT, "2020-02-02 10:00")
    grade(lab.root)
    grade_by_hand(lab.root, "ben", QUESTION, 2, "Well put.")
    grade_by_hand(lab.root, "cleo", QUESTION, 1)
    lab.set(groups=[["ben", "cleo", "dev"]])
    change = "the work of cleo (9 of 10) counts, in place of that of ben (6 of 10)"
    assert f"For ben, {change}." in lab.run("grade", HW, "--jobs", 1)
    assert "in place of" not in lab.run("grade", HW, "--jobs", 1)
    assert change in lab.run("history", "ben")

    lab.hand_in("ben", RIGHT, ON_TIME, "Another answer.")
    lab.run("grade", HW, "--jobs", 1)
    assert "Before that, a TA gave 2, and wrote 'Well put.'" in lab.run("history", "ben")
    lab.set()
    assert "For dev, no work counts, in place of" in lab.run("grade", HW, "--jobs", 1)
    assert lab.scores() == ["", "", "9.0", ""]  # ben's new answer has yet to be looked at


@pytest.mark.slow
def test_a_group_with_no_mark_leaves_a_members_own_in_place(lab):
    lab.set()
    lab.hand_in("ben", RIGHT, "2020-02-01 10:00", "A first answer.")
    grade(lab.root)
    grade_by_hand(lab.root, "ben", QUESTION, 2)
    lab.set(groups=[["ben", "cleo"]])
    lab.hand_in("cleo", RIGHT, "2020-02-02 10:00")
    grade(lab.root)
    lab.hand_in("ben", WRONG, ON_TIME)  # with cleo's written answer
    grade(lab.root)
    assert "A TA gave 2 of 2" in lab.run("doubts")


@pytest.mark.slow
def test_a_mark_on_work_that_no_longer_counts_holds_the_grade(lab):
    lab.hand_in("ben", WRONG, "2020-02-01 10:00")
    grade(lab.root)
    grade_by_hand(lab.root, "ben", QUESTION, 2)
    lab.hand_in("cleo", RIGHT, "2020-02-02 10:00")
    grade(lab.root)
    grade_by_hand(lab.root, "cleo", QUESTION, 1)
    assert lab.scores() == ["", "9.0", "9.0", ""]  # ben's 2 is from when his work counted

    grade_by_hand(lab.root, "ben", QUESTION, 0.5)
    assert lab.scores() == ["", "", "", ""]
    assert "gave 0.5 of 2 to the work of ben" in lab.run("doubts")
    lab.run("settle", HW, "stray-mark", "use")
    assert lab.scores() == ["", "8.5", "8.5", ""]
    lab.run("settle", HW, "stray-mark", "--undo")
    assert lab.scores() == ["", "", "", ""]
    lab.run("settle", HW, "stray-mark", "ignore")
    assert lab.scores() == ["", "9.0", "9.0", ""]

    grade_by_hand(lab.root, "ben", QUESTION, 1.5)
    assert lab.scores() == ["", "", "", ""]
    lab.run("settle", HW, "stray-mark", "use")
    grade_by_hand(lab.root, "cleo", QUESTION, 2)
    assert lab.scores() == ["", "10.0", "10.0", ""]


@pytest.mark.slow
def test_a_members_work_still_counts_if_collect_was_killed_while_it_replaced_it(lab):
    lab.hand_in("ben", WRONG, "2020-02-01 10:00", ANSWER_PLACEHOLDER)
    grade(lab.root)
    lab.hand_in("cleo", {}, "2020-02-02 10:00", ANSWER_PLACEHOLDER)
    rename = Path.rename

    def stop_before_the_last_move(folder, place):
        if folder.name == ".next":
            raise KeyboardInterrupt
        return rename(folder, place)

    download = {f"HW_cleo_attempt_2020-02-03-10-00-00_{HW}.ipynb": notebook(lab.root, RIGHT)}
    with patch.object(Path, "rename", stop_before_the_last_move):
        lab.run("collect", HW, "--from", write_zip(lab.root.parent / "in.zip", download), code=1)
    assert not (lab.root / "grading/submitted/cleo" / HW).exists()
    assert lab.scores() == ["", "", "", ""]
    grade(lab.root)
    assert lab.scores() == ["", "8.0", "8.0", ""]


@pytest.mark.slow
def test_the_same_work_from_a_second_member_is_not_late(lab):
    content = notebook(lab.root, RIGHT)
    place(lab.root, "cleo", content, ON_TIME)
    place(lab.root, "ben", content, A_DAY_LATE)
    grade(lab.root)
    assert lab.scores() == ["", "8.0", "8.0", ""]
    assert "other work" not in lab.page("ben")


@pytest.mark.slow
def test_different_work_in_no_known_order_waits_for_a_person(lab):
    configure(lab.root, 'settle = {"no-time": "on-time"}')
    lab.collect({"ben.ipynb": notebook(lab.root, RIGHT), "cleo.ipynb": notebook(lab.root, WRONG)})
    grade(lab.root)
    assert lab.scores() == ["", "", "", ""]
    for member, score in (("cleo", "4.0"), ("ben", "8.0")):
        lab.run("settle", HW, "whose-work", member)
        grade(lab.root)
        assert lab.scores() == ["", score, score, ""]
        lab.run("settle", HW, "whose-work", "--undo")


@pytest.mark.slow
def test_a_claimed_partner_gets_nothing_until_staff_accept(lab):
    claim = "# Partners: Dev Simulated, cleo\n"
    place(
        lab.root, "ada", notebook(lab.root, RIGHT | {"penalty": claim + RIGHT["penalty"]}), ON_TIME
    )
    grade(lab.root)

    def totals():
        return [
            row["total"] for row in exported(lab.root, "--totals", "--pending-as-zero").values()
        ]

    assert totals() == ["80.0", "0.0", "0.0", ""]  # staff have put cleo in a group already
    assert "The work of ada names dev as a partner" in lab.run("doubts")
    assert "autograder doubts" in lab.run("status")
    lab.run("settle", HW, "partner", "accept")
    assert totals() == ["80.0", "0.0", "0.0", "80.0"]
    lab.run("settle", HW, "partner", "--undo")
    assert totals()[-1] == ""
    lab.run("settle", HW, "partner", "reject")
    assert totals()[-1] == "0.0"


@pytest.mark.slow
def test_canvass_download_of_a_group_counts_for_all_under_any_members_id(lab):
    lab.set()
    first = {f"team1_3_100_{HW}.ipynb": notebook(lab.root, WRONG)}
    assert f"autograder groups {HW} FILE" in lab.collect(first)
    lab.load(["groups", HW], "login_id,group_name\nben,Team 1\ncleo,Team 1\n")
    grade(lab.root)
    assert lab.scores() == ["", "4.0", "4.0", ""]
    assert "by ID alone" not in lab.collect({f"team1_2_101_{HW}.ipynb": notebook(lab.root, RIGHT)})
    grade(lab.root)
    assert lab.scores() == ["", "8.0", "8.0", ""]


@pytest.mark.slow
def test_moodles_worksheet_gives_the_groups_and_times_of_its_download(lab):
    lab.set()
    times = {"A/1": "Tuesday, 4 February 2020, 10:00 AM", "B": "Monday, 3 February 2020, 9:00 AM"}

    def load(groups):
        rows = (
            f"Participant {50 + n},{id.title()} Simulated,{id}@example.edu,{name},,10,"
            f'"{times[name]}"\n'
            for n, (id, name) in enumerate(groups.items())
        )
        head = "Identifier,Full name,Email address,Group,Grade,Maximum Grade,"
        lab.load(["groups", HW], f"{head}Last modified (submission)\n{''.join(rows)}")

    download = {
        f"A1_12_assignsubmission_file/{HW}.ipynb": notebook(lab.root, RIGHT, "Small weights."),
        f"B_50_assignsubmission_file/{HW}.ipynb": notebook(lab.root, WRONG),
    }
    assert f"autograder groups {HW} FILE" in lab.collect(download)
    load({"ada": "A/1", "ben": "A/1", "cleo": "B", "dev": "B"})
    lab.collect(download)
    assert list(grade(lab.root)[0]) == ["ada", "cleo"]
    grade_by_hand(lab.root, "ada", QUESTION, 2)
    assert lab.scores() == ["9.0", "9.0", "4.0", "4.0"]

    load({"ada": "B", "ben": "A/1", "cleo": "B", "dev": "B"})
    lab.collect(download)
    grade(lab.root)
    assert lab.scores() == ["4.0", "9.0", "4.0", "4.0"]
