"""From an LMS's download to its filled sheet, with real grading between."""

import zipfile

import pytest

from tests.lms.samples import CANVAS, SAMPLES, write_zip
from tests.support import HW, RIGHT, WRONG, configure, exported, notebook, place, run


def collect(course, sample, tmp_path):
    work = {
        "zsample": notebook(course, RIGHT),
        "007": notebook(course, WRONG),
        "c_dummy": notebook(course, RIGHT, "An answer that no TA has read."),
    }
    run(course, "roster", sheet := sample.write_sheet(tmp_path / "sheet.csv"))
    download = sample.write_download(tmp_path / "download.zip", work)
    assert f"Collected 3 ({sample.lms})" in run(course, "collect", HW, "--from", download)
    return sheet


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.lms)
def test_the_sheet_differs_in_its_grade_cells_alone(course, sample, tmp_path):
    sheet = collect(course, sample, tmp_path)
    run(course, "grade", HW)
    filled = tmp_path / "upload.csv"
    output = run(
        course, "export", HW, "--into", sheet, "--column", sample.column, "--output", filled
    )
    assert filled.read_bytes().decode() == sample.sheet({"zsample": "8", "007": "4"})
    assert "c_dummy: waits for a manual grade of shrinking" in output


def test_a_late_mark_with_no_time_is_held_and_no_time_is_invented(course, tmp_path):
    configure(
        course,
        f'assignments = {{{HW!r}: {{"due": "2020-01-01"}}}}\nlate = {{"percent_per_day": 50}}',
    )
    collect(course, CANVAS, tmp_path)
    assert "Grades held for a decision: 1." in run(course, "grade", HW)
    assert exported(course)["007"]["score"] == ""
    run(course, "settle", HW, "late-mark", "on-time")
    row = exported(course)["007"]
    assert (row["timestamp"], row["score"]) == ("", "4.0")
    assert "did not use the exchange" in run(course, "feedback", HW, "--release")


def test_a_course_that_never_built_can_grade_a_folder(tmp_path):
    run(course := tmp_path / "course", "init")
    (folder := tmp_path / "work").mkdir()
    (folder / "a.py").write_text("\n".join(RIGHT.values()))
    run(course, "collect", HW, "--from", folder)
    run(course, "grade", HW)
    assert exported(course)["a"]["score"] == "8.0"


def test_the_right_download_replaces_a_newer_wrong_one_when_forced(course, tmp_path):
    run(course, "roster", CANVAS.write_sheet(tmp_path / "sheet.csv"))
    right = CANVAS.write_download(tmp_path / "right.zip", {"zsample": notebook(course, RIGHT)})
    with zipfile.ZipFile(right) as archive:
        name, account, *_ = archive.namelist()[0].split("_")
    wrong = write_zip(tmp_path / "wrong.zip", {f"{name}_{account}_99999999_hw2.py": "x = 1"})
    run(course, "collect", HW, "--from", wrong)
    assert "--force" in run(course, "collect", HW, "--from", right)
    assert "the wrong file?" in run(course, "grade", HW)
    run(course, "collect", HW, "--from", right, "--force")
    run(course, "grade", HW)
    assert exported(course)["zsample"]["score"] == "8.0"


def test_a_resent_file_keeps_the_earlier_time_on_record_and_names_any_new_student(course, tmp_path):
    place(course, "a", b"{", "2026-03-01 10:00")
    (mail := tmp_path / "mail").mkdir()
    for name in ("a.py", "mistyped.py"):
        (mail / name).write_text("x = 1")
    assert "in a folder" in run(course, "collect", HW, "--from", mail / "a.py", code=1)
    output = run(course, "collect", HW, "--from", mail)
    assert "2026-03-01 10:00:00 UTC" in run(course, "attempts", HW, "a")
    assert "mistyped" in output.partition("new students")[2]


def test_no_output_replaces_a_sheet_the_gradebook_or_a_submission(course, tmp_path):
    sheet = collect(course, CANVAS, tmp_path)
    for command, path, code in (
        (["export", "--output"], sheet, 1),
        (["export", "--output"], course / "grading/gradebook.db", 2),
        (["score", HW, tmp_path, "--json"], next(course.glob("grading/submitted/*/*/*.ipynb")), 2),
    ):
        before = path.read_bytes()
        assert "Choose another name" in run(course, *command, path, code=code)
        assert path.read_bytes() == before
