import stat
import zipfile
from pathlib import Path

import pytest

from autograder.errors import UserError
from autograder.gradebook.attempts import collected
from autograder.gradebook.gradebook import read_gradebook
from autograder.lms import archive
from autograder.submission.students import Student
from tests.lms.samples import collect_into, write_zip

AL = Student("al", "Al", "Mock", lms_user_id="11")
OTHER_AL = Student("b_al", "Al", "Mock", lms_user_id="12")
ZOE = Student("z.o", "Zoë", "O'Sample", lms_user_id="13")
TWO_PM = "HW_al_attempt_2026-02-03-14-00-00_hw1.py"
THREE_PM = "HW_al_attempt_2026-02-03-15-00-00_hw1.py"


@pytest.fixture
def collect(course, tmp_path):
    def collect(files, students=(AL, ZOE)):
        source = files if isinstance(files, Path) else write_zip(tmp_path / "in.zip", files)
        return collect_into(course, source, list(students))

    return collect


@pytest.fixture
def zipped(tmp_path):
    return lambda files: write_zip(tmp_path / "inner.zip", files).read_bytes()


def submitted(course, student="al"):
    folder = course.folder("submitted", student, "hw1")
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text("latin-1") for path in files}


def kept(course):
    return sorted(path.read_text() for path in course.work_dir.glob("attempts/al/hw1/*/hw1.*"))


def test_an_attempt_names_its_lms_and_the_account_there(collect, course):
    collect({"mockal_11_900_hw1.py": "a"})
    with read_gradebook(course) as book:
        work = collected(book, "hw1")["al"]
    assert (work.origin, work.account) == ("Canvas", "11")


def test_canvas_gives_a_late_mark_and_no_time(collect, course):
    result = collect(
        {
            "mockal_LATE_11_900_13_5_hw1.py": "a",
            "mockal_11_901_TIMESTAMP.txt": "2020-01-01",
            "osamplezoe\u0308_13_902_late.txt": "",
            "osamplezoë_13_text.html": "hello",
            "anon_12345_13_hw1.py": "",
            "stranger_99_903_hw1.py": "",
            "mockal_13_904_hw1.py": "",
            "__MACOSX/._mockal_11_900_hw1.py": "",
        }
    )
    assert submitted(course) == {
        "13_5_hw1.py": "a",
        "student_TIMESTAMP.txt": "2020-01-01",
    }
    assert submitted(course, "z.o") == {"late.txt": "", "text.html": "hello"}
    assert [reason.split(":")[0] for _, reason in result.unmatched] == [
        "it is anonymous",
        "no student has the Canvas ID 99",
        "the ID is z.o's, and the name another's",
    ]
    assert "Canvas gives no times, only a LATE mark, which these have: al." in result.notes


def test_moodle_namesakes_need_this_assignments_numbers(collect, course):
    files = {
        "Al Mock_{}_assignsubmission_file_/hw1.py": "first",
        "Al Mock_{}_assignsubmission_file_hw1.py": "second",
    }

    def numbered(*numbers):
        return {name.format(n): files[name] for name, n in zip(files, numbers, strict=True)}

    for students in ([AL, OTHER_AL], [AL]):
        stale = collect(numbered(21, 22), students)
        assert (stale.collected, len(stale.unmatched)) == ([], 2)
    collect(numbered(12, 11), [AL, OTHER_AL])
    assert submitted(course) == {"hw1.py": "second"}
    assert submitted(course, "b_al") == {"hw1.py": "first"}


def test_a_moodle_number_counts_only_with_the_name(collect):
    assert collect({"Zoe OSample_11_assignsubmission_file/hw1.py": ""}).collected == ["z.o"]


def test_a_moodle_namesake_missing_from_the_worksheet_is_not_taken(collect):
    names = ("Zoë O'Sample_13", "Al Mock_14")
    result = collect({f"{name}_assignsubmission_file/hw1.py": "" for name in names})
    assert result.collected == ["z.o"]


def test_blackboard_usernames_with_underscores(collect):
    head = "HW_b_al_attempt_2026-02-03-14-00-00"
    assert collect({f"{head}_hw1.py": ""}, [AL, OTHER_AL]).collected == []
    with_receipt = {f"{head}_hw1.py": "", f"{head}.txt": "Name: Al Mock (b_al)\n"}
    assert collect(with_receipt, [AL]).collected == []
    assert collect(with_receipt, [AL, OTHER_AL]).collected == ["b_al"]


def test_brightspace_times_and_namesakes(collect, course):
    result = collect(
        {
            "1-9 - Al Mock - Jul 3, 2026 126 PM/hw1.py": "",
            "2-9 - al - Jul 3, 2026 126 PM - hw1.py": "mine",
            "3-9 - Zoë O'Sample - 3 juil. 2026 1326/hw1.py": "z",
        },
        [AL, OTHER_AL, ZOE],
    )
    assert submitted(course) == {
        "hw1.py": "mine",
        "timestamp.txt": "2026-07-03 17:26:00.000000 UTC",
    }
    assert result.unmatched[0][1].startswith("it fits al and b_al")
    assert result.notes == ["No time could be read, so lateness is unknown, for: z.o."]


def test_the_latest_attempt_with_code_counts_and_all_are_kept(collect, course):
    result = collect({THREE_PM: "3", TWO_PM: "2", "HW_al_attempt_2026-02-03-16-00-00_hw1.pdf": "4"})
    assert submitted(course) == {"hw1.py": "3", "timestamp.txt": "2026-02-03 20:00:00.000000 UTC"}
    assert kept(course) == ["2", "4"]
    assert "an earlier one counts" in result.notes[-1]


@pytest.mark.parametrize(
    ("older", "newer"), [(TWO_PM, THREE_PM), ("mockal_11_1_hw1.py", "mockal_11_2_hw1.py")]
)
def test_an_older_download_displaces_nothing(collect, course, older, newer):
    assert collect({newer: "new"}).collected == ["al"]
    assert collect({newer: "new"}).unchanged == ["al"]
    assert collect({older: "old"}).unchanged == ["al"]
    assert (submitted(course)["hw1.py"], kept(course)) == ("new", ["old"])


def test_an_undated_attempt_does_not_come_back(collect, course):
    for content in ("old", "new", "old"):
        result = collect({"al/hw1.py": content})
    assert (submitted(course), kept(course)) == ({"hw1.py": "new"}, ["old"])
    assert "--force" in result.notes[0]


def test_the_same_files_without_a_time_keep_theirs(collect, course):
    collect({TWO_PM: "2"})
    assert collect({"al/hw1.py": "2"}).unchanged == ["al"]
    assert "timestamp.txt" in submitted(course)


@pytest.mark.parametrize("renames", range(3))
def test_a_kill_while_replacing_loses_nothing(collect, course, monkeypatch, renames):
    collect({TWO_PM: "2"})
    allowed, rename = iter(range(renames)), Path.rename

    def dying_rename(path, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", dying_rename)
        collect({THREE_PM: "3"})
    collect({THREE_PM: "3"})
    assert (submitted(course)["hw1.py"], kept(course)) == ("3", ["2"])


def test_a_plain_folder_needs_no_roster(collect, course, tmp_path, zipped):
    folder = tmp_path / "in"
    (folder / "007").mkdir(parents=True)
    for name in ("a.b.ipynb", "007/hw1.py", "007/timestamp.txt", "notes.txt", "hw1.ipynb"):
        (folder / name).write_text("x")
    (folder / "c+d.zip").write_bytes(zipped({"hw1.py": "c"}))
    (folder / "link.py").symlink_to(course.root / "course_config.py")
    result = collect(folder, [])
    assert result.new_students == [Student("007"), Student("a.b"), Student("c_d")]
    assert [name for name, _ in result.unmatched] == ["link.py", "hw1.ipynb", "notes.txt"]
    assert submitted(course, "007") == {"hw1.py": "x", "student_timestamp.txt": "x"}
    assert submitted(course, "c_d") == {"hw1.py": "c"}


def test_with_a_roster_an_unknown_name_is_no_new_student(collect):
    result = collect({"AL.py": "", "ak.py": ""})
    assert (result.collected, result.new_students) == (["al"], [])
    assert result.unmatched[0][0] == "ak.py"


@pytest.mark.parametrize(
    ("names", "students"),
    [
        (["all/ada.py", "all/bo.py"], ["ada", "bo"]),
        (["hw1/ada.py"], ["ada"]),
        (["ada/hw1.py", "ada/helper.py"], ["ada"]),
    ],
)
def test_a_folder_around_the_class_is_no_student(collect, names, students):
    assert collect(dict.fromkeys(names, ""), []).collected == students


def test_zips_inside_the_zip(collect, course, zipped):
    work = zipped({"src\\hw1.py": "a", "more.zip": zipped({"deep.py": ""})})
    download = zipped({"mockal_11_1_work.zip": work, "osamplezoë_13_2_bad.zip": "junk"})
    result = collect({"download.zip": download})
    assert set(submitted(course)) == {"work/src/hw1.py", "work/more.zip"}
    assert submitted(course, "z.o") == {"bad.zip": "junk"}
    assert "3 zips inside each other" in result.unmatched[0][1]
    assert "damaged" in result.unmatched[1][1]


def test_utf8_names_without_their_flag(collect, tmp_path):
    path = write_zip(tmp_path / "mac.zip", {"ZoXXX O'Sample_1_assignsubmission_file/hw1.py": ""})
    path.write_bytes(path.read_bytes().replace(b"XXX", "e\u0308".encode()))
    assert collect(path).collected == ["z.o"]


def test_nothing_is_written_outside_or_over_another_file(collect, course):
    link = zipfile.ZipInfo("mockal_11_5_link.py")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    refused = {"../up.py": "", "/abs.py": "", "x" * 300: "", link: "../hw1.py"}
    clashing = {"mockal_11_1_../a.py": "1", "mockal_11_2_a": "2", "mockal_11_3_A/b.py": "3"}
    assert len(collect(refused | clashing).unmatched) == 4
    assert submitted(course) == {"_/a.py": "1", "a": "2", "same_name_2/A/b.py": "3"}


def test_limits(collect, course, monkeypatch, zipped):
    monkeypatch.setattr(archive, "MAX_INNER_FILES", 1)
    result = collect({"al.zip": zipped({"a.py": "", "b.py": ""}), "z.o.py": ""})
    assert "past the limit" in result.unmatched[0][1]
    monkeypatch.setattr(archive, "MAX_TOTAL_MB", 1)
    with pytest.raises(UserError, match="limit of 1 MB"):
        collect({"z.o.py": "0" * 2**21})
    assert submitted(course, "z.o") == {"z.o.py": ""}


def test_a_source_that_is_no_download(collect, course):
    (course.root / "cut.zip").write_bytes(b"PK")
    for source, cause in [
        (course.root / "absent", "no zip or folder"),
        (course.root / "cut.zip", "is no zip"),
        (course.root / "course_config.py", "in a folder"),
        (course.root, "holds the course itself"),
        ({}, "holds no files"),
    ]:
        with pytest.raises(UserError, match=cause):
            collect(source)


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("05 March 2026 612 PM", "2026-03-05 23:12"),
        ("5 Mar, 2026 1205 AM", "2026-03-05 05:05"),
        ("March 5, 2026 6_12\u202fp.m.", "2026-03-05 23:12"),
        ("5 Sept 2026 1812", "2026-09-05 22:12"),
        ("05-03-2026 612 PM", ""),
    ],
)
def test_brightspace_with_a_student_number_and_the_day_first(collect, course, written, time):
    result = collect({f"27236-46025 - 23304308 Zoë O'Sample - {written}/hw1.py": ""})
    assert result.collected == ["z.o"]
    assert submitted(course, "z.o").get("timestamp.txt", "")[:16] == time


def test_a_brightspace_student_number_settles_namesakes_and_must_fit_the_name(collect):
    entry = "{}-9 - {} - 05 March 2026 612 PM/hw1.py"
    files = {entry.format(1, "12 Al Mock"): "", entry.format(2, "11 Zoë O'Sample"): ""}
    result = collect(files, [AL, OTHER_AL, ZOE])
    assert result.collected == ["b_al"]
    assert result.unmatched[0][1].startswith("the number is al's, and the name another's")


@pytest.mark.parametrize("name", ["Wed.py", "HW_wed_attempt_2026-02-03-14-00-00_hw1.py"])
def test_work_under_a_students_other_login_is_theirs(course, tmp_path, name):
    download = write_zip(tmp_path / "in.zip", {name: ""})
    assert collect_into(course, download, [AL], aliases={"wed": "al"}).collected == ["al"]


class CountedClass(list):
    """A class list that counts how often it is gone through."""

    passes = 0

    def __iter__(self):
        self.passes += 1
        return super().__iter__()


@pytest.mark.parametrize(
    "entry",
    [
        "other_{0}_9_hw1.py",
        "Al Mock{0}_{0}_assignsubmission_file/hw1.py",
        "HW_s{0}_attempt_2026-02-03-14-00-00_hw1.py",
        "{0}-9 - {0} Al Mock{0} - Jul 3, 2026 126 PM/hw1.py",
        "s{0}@example.edu.py",
    ],
)
def test_the_class_is_not_searched_for_each_file(course, tmp_path, entry):
    numbers = range(100, 120)
    students = CountedClass(
        Student(f"s{n}", "Al", f"Mock{n}", f"s{n}@example.edu", str(n)) for n in numbers
    )
    download = write_zip(tmp_path / "in.zip", {entry.format(n): "" for n in numbers})
    assert len(collect_into(course, download, students).collected) == len(numbers)
    assert students.passes <= 6


def test_a_python_environment_counts_toward_no_limit(collect, course, monkeypatch, zipped):
    monkeypatch.setattr(archive, "MAX_INNER_FILES", 2)
    project = {f"p/{env}/site-packages/{n}.py": "" for env in ("venv", "e") for n in range(3)}
    result = collect({"al.zip": zipped(project | {"p/hw1.py": "a", "p/.env": "b"})})
    assert (submitted(course), result.unmatched) == ({"p/hw1.py": "a", "p/.env": "b"}, [])
    assert result.notes[0] == "Left out as no work: site-packages, venv."
