"""Moodle's worksheet says whose an anonymous folder is, and when work was handed in."""

import csv
import shutil

import pytest

from autograder.gradebook import tables
from autograder.gradebook.attempts import collected
from autograder.gradebook.gradebook import open_gradebook, read_gradebook
from autograder.settings.course import load_course
from autograder.submission.students import Student
from autograder.workflow.attempts import list_attempts
from tests.lms.samples import collect_into, write_zip
from tests.support import HW, RIGHT, WRONG, configure, exported, grade, notebook, run

ON_TIME = "Tuesday, 1 December 2026, 11:59 PM"
LATE = "Thursday, 3 December 2026, 10:00 AM"
NAMES = {501: "Ann Sample", 502: "Bo Mock"}


class Site:
    """One assignment on a simulated Moodle. Each day late costs 1 of its 10 points."""

    def __init__(self, root):
        self.root, self.times = root, {501: ON_TIME, 502: LATE}
        self.is_anonymous = False

    def worksheet(self):
        with (path := self.root / "worksheet.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            named = [] if self.is_anonymous else ["Full name", "Email address"]
            writer.writerow(
                ["Identifier", *named, "Grade", "Maximum Grade", "Last modified (submission)"]
            )
            for number, name in NAMES.items():
                named = named and [name, f"{name.split()[0].lower()}@example.edu"]
                writer.writerow([f"Participant {number}", *named, "", "10.00", self.times[number]])
        return path

    def load(self):
        return run(self.root, "roster", self.worksheet())

    def collect(self, work=None):
        files = {}
        for number, content in (work or dict.fromkeys(NAMES, "first")).items():
            who = "Participant" if self.is_anonymous else NAMES[number]
            files[f"{who}_{number}_assignsubmission_file/{HW}.ipynb"] = content
        download = write_zip(self.root.parent / "in.zip", files)
        return " ".join(run(self.root, "collect", HW, "--from", download).split())

    def attempt(self, student):
        folder = self.root / "grading/submitted" / student / HW
        return [path.read_text() for path in sorted(folder.iterdir(), reverse=True)]

    def fill(self):
        """The grades that go back into the worksheet, and what was printed."""
        filled = self.root / "filled.csv"
        words = ["--into", self.worksheet(), "--column", "Grade", "--output", filled]
        output = run(self.root, "export", HW, *words)
        with filled.open(newline="") as file:
            return [row["Grade"] for row in csv.DictReader(file)], " ".join(output.split())


@pytest.fixture
def site(released_course, tmp_path):
    root = shutil.copytree(released_course, tmp_path / "site")
    configure(
        root,
        f'timezone = "America/New_York"\nassignments = {{"{HW}": {{"due": "2026-12-01 23:59"}}}}\n'
        'late = {"percent_per_day": 10}',
    )
    return Site(root)


def test_anonymous_work_gets_its_penalty_and_later_its_student(site):
    site.is_anonymous = True
    assert "no student is participant 501" in site.collect()
    site.load()
    site.collect({501: notebook(site.root, WRONG), 502: notebook(site.root, RIGHT)})
    grade(site.root)
    assert site.fill()[0] == ["4", "6"]

    site.is_anonymous = False
    assert "now named: 2" in site.load()
    assert {id: row["score"] for id, row in exported(site.root).items()} == {
        "ann": "4.0",
        "bo": "6.0",
    }
    assert site.fill()[0] == ["4", "6"]
    site.is_anonymous = True
    assert site.load() == "Students loaded: 2.\n"
    assert (site.fill()[0], list(exported(site.root))) == (["4", "6"], ["ann", "bo"])


def test_a_worksheet_with_names_serves_an_anonymous_download(site):
    site.load()
    site.is_anonymous = True
    site.collect({502: "work"})
    assert site.attempt("bo") == ["work", "2026-12-03 15:00:00.000000 UTC"]


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("Thursday, December 3, 2026, 10:00 PM", ["2026-12-04 03:00:00.000000 UTC"]),
        ("Thursday, 3 December 2026, 22:00", ["2026-12-04 03:00:00.000000 UTC"]),
        ("12/03/2026 10:00", ["12/03/2026 10:00"]),
        ("jeudi 3 décembre 2026, 10:00", ["jeudi 3 d?cembre 2026, 10:00"]),
        ("-", []),
    ],
)
def test_a_time_is_read_in_the_courses_zone_or_kept_as_unclear(site, written, stored):
    site.times[502] = written
    site.load()
    site.collect()
    assert site.attempt("bo") == ["first", *stored]
    assert "Unchanged: 2" in site.collect()


def test_the_same_files_follow_a_corrected_zone_unless_a_person_has_set_their_time(site):
    site.load()
    site.collect()
    run(site.root, "set-time", HW, "ann", "2026-12-01 10:00")
    for zone, hour in (("Europe/Berlin", "09"), ("America/Chicago", "16"), ("Europe/Berlin", "09")):
        configure(site.root, f"timezone = {zone!r}")
        site.load()
        assert "Collected 1" in site.collect()
        assert site.attempt("bo") == ["first", f"2026-12-03 {hour}:00:00.000000 UTC"]
        assert site.attempt("ann") == ["first", "2026-12-01 15:00:00.000000 UTC"]
        assert "Unchanged: 2" in site.collect()
    assert not list(site.root.glob("grading/attempts/*/*/*/"))


def test_the_same_files_take_an_earlier_time_but_not_from_a_worksheet_that_was_replaced(site):
    times = ["3 December 2026, 10:00", "2 December 2026, 10:00", "4 December 2026, 10:00"]
    for written, day in zip([*times, times[1]], "3244", strict=True):
        site.times[502] = written
        site.load()
        site.collect()
        assert site.attempt("bo") == ["first", f"2026-12-0{day} 15:00:00.000000 UTC"]


def collected_with_no_times(site, forget):
    """Collect before the worksheet has times, as is all that 1fe521a could."""
    site.times = dict.fromkeys(NAMES, "-")
    site.load()
    site.collect()
    run(site.root, "set-time", HW, "ann", "2020-12-01 10:00")
    site.times = dict.fromkeys(NAMES, "3 December 2020, 10:00")

    def collect_again():
        if forget:  # that version kept only what had arrived
            with open_gradebook(load_course(site.root)) as book:
                book.db.rows(tables.attempt.delete())
                book.db.rows(tables.decision.delete())
        site.load()
        return site.collect()

    return collect_again


def mail(site, student):
    (folder := site.root.parent / f"mail_{student}").mkdir()
    (folder / f"{student}.ipynb").write_text("mailed")
    return " ".join(run(site.root, "collect", HW, "--from", folder).split())


@pytest.mark.parametrize("forget", [False, True])
def test_work_with_no_time_gets_the_worksheets_unless_a_person_gave_it_one(site, forget):
    assert "Collected 1" in collected_with_no_times(site, forget)()
    assert "Unchanged: 2" in site.collect()
    assert site.attempt("ann") == ["first", "2020-12-01 15:00:00.000000 UTC"]
    assert site.attempt("bo") == ["first", "2020-12-03 15:00:00.000000 UTC"]
    assert not list(site.root.glob("grading/attempts/*/*/*/"))


@pytest.mark.parametrize("forget", [False, True])
def test_work_that_was_replaced_does_not_come_back_for_getting_a_time(site, forget):
    collect_again = collected_with_no_times(site, forget)
    assert "Collected 1" in mail(site, "ann")
    mail(site, "bo")
    assert "Unchanged: 2" in collect_again()
    assert "Unchanged: 2" in site.collect()
    assert site.attempt("ann") == site.attempt("bo") == ["mailed"]
    assert len(list(site.root.glob("grading/attempts/*/*/*/"))) == 2
    assert "2020-12-01 10:00:00 EST" in run(site.root, "attempts", HW, "ann")
    assert "2020-12-03 10:00:00 EST" in run(site.root, "attempts", HW, "bo")


def test_files_that_are_uploaded_again_after_they_were_replaced_count(site):
    collect_again = collected_with_no_times(site, forget=False)
    mail(site, "bo")
    site.times[502] = "3 December 2099, 10:00"
    collect_again()
    assert site.attempt("bo") == ["first", "2099-12-03 15:00:00.000000 UTC"]


def test_attempts_with_no_time_are_numbered_as_they_came(site):
    site.times[502] = "-"
    site.load()
    texts = ["one", "two", "three", "four"]
    for text in texts:
        site.collect({502: text})
    listed = list_attempts(load_course(site.root), HW, "bo")
    assert [path.read_text() for each in listed for path in each.attempt.files.values()] == texts


def test_work_that_is_newer_than_the_worksheet_waits_for_a_fresh_one(site):
    site.load()
    site.collect()
    said = site.collect({501: "second"})
    assert "ann: these files came after the worksheet" in said
    assert "no notebook" not in said
    with read_gradebook(load_course(site.root)) as book:
        assert "need a fresh grading worksheet" in collected(book, HW)["ann"].unclear_time
    assert "unclear: after 2026-12-01 23:59" in run(site.root, "attempts", HW, "ann")
    site.times[501] = LATE
    site.load()
    site.collect({501: "second"})
    assert site.attempt("ann") == ["second", "2026-12-03 15:00:00.000000 UTC"]
    assert "Unchanged: 2" in site.collect()  # the older download, by mistake
    assert site.attempt("ann")[0] == "second"


@pytest.mark.slow
def test_a_score_without_its_penalty_does_not_go_into_the_worksheet(site):
    (people := site.root / "people.csv").write_text(
        "First name,Last name,Email address\nAnn,Sample,ann@example.edu\nBo,Mock,bo@example.edu\n"
    )
    run(site.root, "roster", people)
    work = dict.fromkeys(NAMES, notebook(site.root, RIGHT))
    assert "No time is known for: ann, bo" in site.collect(work)
    grade(site.root)
    assert site.fill()[0] == ["", ""]
    configure(site.root, 'settle = {"no-time": "on-time"}')
    grades, output = site.fill()
    assert grades == ["8", ""]
    assert f"handed in on {LATE}, which the score does not allow for" in output

    site.load()
    site.collect(work)
    grade(site.root)
    assert site.fill()[0] == ["8", "6"]
    run(site.root, "set-time", HW, "bo", "2026-12-01 10:00")
    assert "Unchanged: 2" in site.collect(work)
    grade(site.root)
    assert site.fill()[0] == ["8", "8"]


def test_another_lmss_id_is_no_participant_number(course, tmp_path):
    download = write_zip(tmp_path / "in.zip", {"Participant_501_assignsubmission_file/a.py": ""})
    students = [Student("al", "Al", "Mock", lms_user_id="501")]
    assert collect_into(course, download, students).collected == []
