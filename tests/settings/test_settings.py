from datetime import UTC, datetime

import pytest

from autograder.errors import UserError
from autograder.settings.course import find_course, load_course
from tests.support import ROOT, run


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
        ('limits = {"cpu_seconds": "3"}', "line 2, limits['cpu_seconds']"),
        ('late = {"percent_per_day": 110}', "line 2, late['percent_per_day']"),
        ('time_zone = "UTC"', "time_zone"),
        ('assignments = {"hw": {"due": "3/2/2027"}}', "assignments['hw']['due']"),
        ('assignments = {"hx": {}}', "assignments['hx']"),
        ('timezone = "Europe/Berlin"\nassignments = {"hw": {"due": "2027-03-28 02:30"}}', "clocks"),
        ("exchange = shared", "line 2: name 'shared'"),
        ("limits = {", "line 2"),
        ('work_dir = "."', "work_dir"),
        ('assignments = {"hw": {"due": "2027-02-03 23.59"}}', "'2027-02-03 23.59' is no date"),
        ('assignments = {"hw": {},\n"hw": {}}', "line 3: 'hw' is given a second time"),
        ("from_nbgrader = True", "set this in nbgrader_config.py"),
        ("\nslipdays = 3", "line 3, slipdays: there is no setting"),
        ("slip_days = 1.5", "line 2, slip_days"),
        ('accommodations = {"ada": {\n"extra_day": 2}}', "line 3, accommodations['ada']['extra_"),
        ('assignments = {"hw": {\n\n"wieght": 1}}', "line 4, assignments['hw']['wieght']"),
        ('assignments = {"hw": {"late": {\n"percent": 1}}}', "line 3, assignments['hw']['late']"),
        ('assignments = {"hw": {"limits": {\n"cpu_seconds": 0}}}', "line 3, assignments['hw']"),
        ('assignments = {"hw": {"excused": "ada"}}', "Expected `list`, got `str`"),
        ('assignments = {"hw": {"groups": ["ada", "ben"]}}', "['groups'][0]: Expected `list`"),
        ('assignments = {"hw": {"groups": [["a", "b"],\n["c", "a"]]}}', "line 3, assignments"),
        ('assignments = {"hw": {"weight": 1},\n"hx": {}}', "line 3, assignments['hx']: it has no"),
    ],
)
def test_a_mistake_is_reported_with_the_name_of_the_setting(load, text, named):
    with pytest.raises(UserError) as error:
        load(text)
    assert named in str(error.value)


def test_a_date_alone_means_the_end_of_that_day_in_the_courses_zone(load):
    course = load('timezone = "America/New_York"\nassignments = {"hw": {"due": "2027-07-01"}}')
    assert course.rules("hw").deadline.due == datetime(2027, 7, 2, 3, 59, 59, tzinfo=UTC)


def test_an_assignments_own_settings_are_laid_over_the_courses(load):
    course = load(
        'late = {"grace_minutes": 15, "percent_per_day": 10}\n'
        'assignments = {"hw": {"late": {"percent_per_day": 20}, "tries": 5}}'
    )
    own, other = course.rules("hw"), course.rules("other")
    assert (own.late.grace_minutes, own.late.percent_per_day, own.tries) == (15, 20, 5)
    assert (other.late.percent_per_day, other.tries) == (10, 3)


def test_the_nearest_course_upward_is_found(load, tmp_path, monkeypatch):
    load("")
    monkeypatch.chdir(tmp_path / "assignments/hw")
    assert find_course().root == tmp_path


def test_the_shipped_course_has_no_due_date():
    assert not any(each.deadline.due for each in load_course(ROOT).syllabus.assignments.values())


def test_every_command_warns_of_an_extension_before_the_due_date(load, tmp_path):
    load('assignments = {"hw": {"due": "2027-02-03", "extensions": {"ada": "2027-01-06"}}}')
    assert "extension of ada for hw ends before the due date" in run(tmp_path, "new", "week_2")


@pytest.fixture
def nbgrader_course(tmp_path):
    root = tmp_path / "ML [2027]"
    for folder in ("term/masters/ps1", "term/masters/.ipynb_checkpoints", "term/inbox/ps1/ada"):
        (root / folder).mkdir(parents=True)
    (root / "nbgrader_config.py").write_text(
        """
c.CourseDirectory.course_id = "ml"
c.CourseDirectory.root = "term"
c.CourseDirectory.source_directory = "masters"
c.CourseDirectory.submitted_directory = "inbox"
c.CourseDirectory.directory_structure = "{nbgrader_step}/{assignment_id}/{student_id}"
c.CourseDirectory.db_url = "sqlite:///grades.db"
c.Exchange.timezone = "America/Chicago"
"""
    )
    return root


@pytest.mark.parametrize("ours", [None, "from_nbgrader = True"])
def test_an_existing_nbgrader_course_keeps_its_own_settings(nbgrader_course, ours):
    root = nbgrader_course
    if ours:
        (root / "course_config.py").write_text(ours)
    course = find_course(root)
    assert (course.id, course.stock_ids()) == ("ml", ["ps1"])
    assert course.folders("submitted", "ps1") == {"ada": root / "term/inbox/ps1/ada"}
    assert course.db_url == f"sqlite:///{root}/grades.db"
    assert course.read_time("2027-02-03 10:00 CST").hour == 16
    mode = course.work_dir.stat().st_mode
    course.make_work_dir()
    assert course.work_dir.stat().st_mode == mode
    assert not (course.work_dir / ".gitignore").exists()


def test_a_fault_in_nbgraders_settings_is_reported_by_line(tmp_path):
    (tmp_path / "nbgrader_config.py").write_text("c = get_config()\nc.Exchange.root = shared\n")
    with pytest.raises(UserError, match=r"nbgrader_config.py, line 2: name 'shared'"):
        find_course(tmp_path)


def test_an_existing_course_has_the_zone_of_its_exchange(tmp_path):
    (tmp_path / "source/ps1").mkdir(parents=True)
    (tmp_path / "source/ps1/one.ipynb").write_text("{}")
    (tmp_path / "nbgrader_config.py").write_text('c.Exchange.timezone = "Europe/Warsaw"')
    assert load_course(tmp_path).read_time("2027-02-03 12:00") == datetime(
        2027, 2, 3, 11, tzinfo=UTC
    )
    ours = tmp_path / "course_config.py"
    ours.write_text('from_nbgrader = True\nassignments = {"ps1": {"due": "2027-02-03"}}\n')
    with pytest.raises(UserError, match="'UTC' or in 'Europe/Warsaw'"):
        load_course(tmp_path)
    ours.write_text(ours.read_text() + 'timezone = "UTC"')
    assert load_course(tmp_path).timezone.key == "UTC"
