"""From an LMS's download to its filled sheet, with real grading between."""

import pytest

from tests.integrations.lms.samples import CANVAS, SAMPLES
from tests.support import HW, RIGHT, WRONG, configure, exported, notebook, run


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


def test_a_late_mark_with_no_time_is_reported_and_no_time_is_invented(course, tmp_path):
    configure(
        course,
        f'assignments = {{{HW!r}: {{"due": "2020-01-01"}}}}\nlate = {{"percent_per_day": 50}}',
    )
    collect(course, CANVAS, tmp_path)
    assert "Marked LATE with no time, so no penalty is applied: 007." in run(course, "grade", HW)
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
