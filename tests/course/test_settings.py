from datetime import UTC, datetime

import pytest

from autograder.course.settings import find_course, load_course
from autograder.errors import UserError
from tests.support import ROOT


@pytest.fixture
def load(tmp_path):
    (tmp_path / "assignments/hw").mkdir(parents=True)

    def settings(text):
        (tmp_path / "course_config.py").write_text(f'course_id = "c"\n{text}\n')
        return load_course(tmp_path)

    return settings


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('timezone = "Mars/Olympus"', "timezone"),
        ('limits = {"cpu_seconds": "3"}', "limits.cpu_seconds"),
        ('late = {"percent_per_day": 110}', "late.percent_per_day"),
        ('time_zone = "UTC"', "time_zone"),
        ('assignments = {"hw": {"due": "3/2/2027"}}', "assignments['hw']['due']"),
        ('assignments = {"hx": {}}', "assignments['hx']"),
        ('timezone = "Europe/Berlin"\nassignments = {"hw": {"due": "2027-03-28 02:30"}}', "clocks"),
        ("exchange = shared", "line 2: name 'shared'"),
        ("limits = {", "line 2"),
        ('work_dir = "."', "work_dir"),
    ],
)
def test_a_mistake_is_reported_with_the_name_of_the_setting(load, text, named):
    with pytest.raises(UserError) as error:
        load(text)
    assert named in str(error.value)


def test_a_date_alone_means_the_end_of_that_day_in_the_courses_zone(load):
    course = load('timezone = "America/New_York"\nassignments = {"hw": {"due": "2027-07-01"}}')
    assert course.deadlines["hw"].due == datetime(2027, 7, 2, 3, 59, 59, tzinfo=UTC)


def test_the_nearest_course_upward_is_found(load, tmp_path, monkeypatch):
    load("")
    monkeypatch.chdir(tmp_path / "assignments/hw")
    assert find_course().root == tmp_path


def test_the_shipped_course_has_no_due_date():
    assert not any(each.due for each in load_course(ROOT).deadlines.values())
