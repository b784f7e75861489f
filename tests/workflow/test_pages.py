"""What a page may show and when, and that none is stale. Every student is simulated."""

import shutil
import urllib.request
from datetime import UTC, datetime

import pytest
from msgspec import structs

from autograder.gradebook import tables
from autograder.gradebook.gradebook import open_gradebook
from autograder.gradebook.writer import Graded, _result_row
from autograder.reports.restricted import safe_causes
from autograder.settings.course import load_course
from autograder.submission.result import CheckResult, ExerciseResult, Finding
from autograder.workflow.pages import refresh_pages
from tests.engines.cells import courses
from tests.gradebook.test_marks import give
from tests.integrations.ways import formgrader, nbgrader, released_page, submit
from tests.support import (
    HW,
    RIGHT,
    WRONG,
    configure,
    edit,
    exported,
    grade_by_hand,
    gradebook,
    notebook,
    page_of,
    place,
    run,
    whole_page,
)

PAST, AHEAD = "2026-03-02 12:00", "2099-01-01 12:00"
ECHO = "def penalty(w, strength):\n    print('SAW', w)\n    raise ValueError('sa' + f'w {w}')"
OF_A_WHOLE_PAGE = ("try-it", "Yours:", "traceback", "saw [", "<img")


def set_dates(course, due, **extensions):
    configure(course, f"assignments = {{{HW!r}: {dict(due=due, extensions=extensions)}}}")


def text_of(course, student, assignment=HW):
    return page_of(course, student, assignment).read_text()


def is_whole(course, student="ann"):
    return "try-it" in text_of(course, student)


@pytest.fixture(scope="module")
def graded_once(released_course, tmp_path_factory):
    course = shutil.copytree(released_course, tmp_path_factory.mktemp("pages") / "course")
    configure(course, 'late = {"percent_per_day": 10}')
    submit(course, "ann", notebook(course, WRONG | {"penalty": ECHO}))
    place(course, "ben", notebook(course, RIGHT), "2026-03-01 10:00")
    run(course, "collect", HW)
    run(course, "grade", HW, "--jobs", 1)
    return course


@pytest.fixture
def graded(graded_once, tmp_path):
    return shutil.copytree(graded_once, tmp_path / "course")


def sent_to_ann(course):
    (folder,) = course.glob("exchange/course/inbound/ann+*")
    return released_page(course, folder).read_text()


@pytest.mark.slow
def test_a_page_is_not_final_while_newer_work_waits_in_the_exchange(graded):
    grade_by_hand(graded, "ben", "shrinking", 2)
    submit(graded, "ben", notebook(graded, WRONG), "2026-03-02 10:00:00.000000 UTC")
    run(graded, "status")
    assert "<h1>10 / 10 so far</h1>" in text_of(graded, "ben")
    written = page_of(graded, "ben").stat().st_mtime_ns
    run(graded, "grade", HW)
    assert page_of(graded, "ben").stat().st_mtime_ns == written  # so it was at no moment final
    output = run(graded, "feedback", HW, "--output", graded.parent / "pages")
    assert "newer work waits" in " ".join(output.split())
    (copy,) = graded.parent.glob("pages/*ben*")
    assert "<h1>10 / 10 so far</h1>" in copy.read_text()
    run(graded, "settle", HW, "newer-work", "ignore")
    assert "<h1>10 / 10</h1>" in text_of(graded, "ben")


@pytest.mark.parametrize("dates", [{"due": AHEAD}, {"due": PAST, "not_on_the_roster": AHEAD}])
def test_while_anyone_may_hand_in_a_page_has_scores_and_causes_alone(graded, dates):
    set_dates(graded, **dates)
    assert "Somebody may hand in until 2099-01-01 12:00" in run(graded, "feedback", HW, "--release")
    page = sent_to_ann(graded)
    assert page == text_of(graded, "ann")
    for shown in ("0 / 10", "Yours lacks the 2", "raises an exception", "return w * strength"):
        assert shown in page
    assert [each for each in OF_A_WHOLE_PAGE if each in page] == []

    set_dates(graded, PAST)
    run(graded, "feedback", HW)
    assert not is_whole(graded)  # an earlier release does not make it whole later
    assert f"feedback {HW} --release" in run(graded, "status")
    run(graded, "feedback", HW, "--release")
    assert [each for each in OF_A_WHOLE_PAGE if each not in sent_to_ann(graded)] == []


@pytest.mark.slow
def test_a_restricted_page_shows_code_in_a_cause_as_code(graded):
    set_dates(graded, AHEAD)
    stub = "def penalty(w, strength):\n    raise NotImplementedError()"
    place(graded, "cy", notebook(graded, RIGHT | {"penalty": stub}))
    run(graded, "grade", HW, "--jobs", 1)
    assert 'id="restricted"' in text_of(graded, "cy")
    assert "it is <code>...</code>, or" in text_of(graded, "cy")


def test_only_a_release_makes_a_page_whole_and_a_new_deadline_undoes_that(graded):
    assert "Release the feedback to give whole pages" in run(graded, "feedback", HW)
    assert not is_whole(graded)
    assert 'id="restricted"' not in whole_page(graded, "ben")  # who did not use the exchange
    grade_by_hand(graded, "ann", "shrinking", 2)
    run(graded, "status")
    assert is_whole(graded)
    assert "2 / 10" in text_of(graded, "ann")
    set_dates(graded, PAST, ben=AHEAD)
    run(graded, "status")
    assert not is_whole(graded)


@pytest.mark.parametrize(
    "command", [["status"], ["grade", HW], ["export", "--output", "grades.csv"]]
)
def test_the_next_command_after_a_deadline_is_moved_mends_the_page(graded, command, monkeypatch):
    monkeypatch.chdir(graded)
    for due, total in (("2026-02-27 12:00", 6), ("2026-03-05 12:00", 8)):
        set_dates(graded, due)
        run(graded, *command)
        assert f"<h1>{total} / 10" in text_of(graded, "ben")
        assert float(exported(graded, HW)["ben"]["score"]) == total
    written = page_of(graded, "ben").stat().st_mtime_ns
    run(graded, *command)
    assert page_of(graded, "ben").stat().st_mtime_ns == written


def test_a_command_on_another_assignment_meets_a_moved_deadline_too(graded):
    run(graded, "new", "second")
    set_dates(graded, "2026-02-27 12:00")
    run(graded, "history", "ben", "second")
    assert "<h1>6 / 10" in text_of(graded, "ben")


def test_a_page_goes_with_its_grade_and_comes_back_with_it(graded):
    def pages():
        return sorted(path.parts[-3] for path in graded.glob("grading/feedback/*/*/*.html"))

    run(graded, "drop", "ben")
    assert pages() == ["ann"]
    run(graded, "enrol", "ben")
    assert pages() == ["ann", "ben"]
    submit(graded, "ann", notebook(graded, RIGHT), "2026-03-02 10:00:00.000000 UTC")
    run(graded, "collect", HW)
    assert pages() == ["ben"]
    edit(graded / "reference" / HW / "test_hidden.py", "points(3", "points(5")
    run(graded, "status")
    assert pages() == []


def test_a_new_result_with_the_same_scores_makes_a_page_stale(graded):
    run(graded, "feedback", HW, "--release")
    course = load_course(graded)
    with open_gradebook(course) as book:  # as if `grade --force` were killed before the page
        entry, result = book.entries(HW)["ben"], book.results(HW)["ben"]
        result = structs.replace(result, notes=("Line 3 failed.",))
        again = Graded(result, {}, entry.timestamp, entry.provenance, entry, is_same_work=True)
        book.db.save(tables.result, [_result_row(entry.id, again)])
    refresh_pages(course)
    assert "Line 3 failed." in text_of(graded, "ben")


def test_grade_writes_a_page_whose_folder_was_cleared_away(graded):
    shutil.rmtree(graded / "grading/feedback")
    assert "Graded 0 now" in run(graded, "grade", HW)
    assert "<h1>8 / 10" in text_of(graded, "ben")


def test_a_saved_mark_leaves_no_stale_page(graded):
    give(graded, "ben", score=1.5, comment="Say by how much.")
    assert not list(graded.glob("grading/feedback/ben/*/*.html"))
    refresh_pages(load_course(graded))
    assert "9.5 / 10" in text_of(graded, "ben")
    assert "Say by how much." in text_of(graded, "ben")


def test_a_grade_that_is_held_is_not_shown_as_final(graded):
    set_dates(graded, PAST)
    (graded / "grading/submitted/ben" / HW / "timestamp.txt").write_text("some Tuesday")
    run(graded, "status")
    assert "8 / 10 so far" in text_of(graded, "ben")
    assert "This grade is not final." in text_of(graded, "ben")


@pytest.mark.parametrize("claimed", ["now", "2026-03-01 11:00:00 UTC"])
@pytest.mark.slow
def test_late_work_after_whole_pages_went_out_waits_for_a_person(graded, claimed):
    configure(graded, "late = {}")  # so its time alone would hold nothing
    set_dates(graded, PAST)
    run(graded, "feedback", HW, "--release")
    stamp = f"{datetime.now(UTC):%F %T.%f} UTC" if claimed == "now" else claimed
    submit(graded, "ann", notebook(graded, RIGHT), stamp)
    run(graded, "collect", HW)
    run(graded, "grade", HW, "--jobs", 1)
    assert "after whole pages went out" in run(graded, "doubts")
    assert [row["score"] for row in exported(graded).values()] == ["", "8.0"]
    assert "This grade is not final." in text_of(graded, "ann")
    assert 'id="restricted"' in text_of(graded, "ann")

    rejecting = shutil.copytree(graded, graded.parent / "rejecting")
    run(graded, "settle", HW, "after-feedback", "accept")
    assert "not final" not in text_of(graded, "ann")
    assert exported(graded)["ann"]["score"] == "8.0"
    run(rejecting, "settle", HW, "after-feedback", "reject")
    run(rejecting, "grade", HW, "--jobs", 1)
    assert exported(rejecting)["ann"]["score"] == "0.0"


@pytest.mark.slow
def test_rejected_work_gives_way_to_the_newest_attempt_and_not_to_older_mail(graded, tmp_path):
    def hand_in(answers):
        submit(graded, "ann", notebook(graded, answers), f"{datetime.now(UTC):%F %T.%f} UTC")
        run(graded, "collect", HW)
        run(graded, "grade", HW, "--jobs", 1)

    configure(graded, "late = {}")
    set_dates(graded, PAST)
    (mail := tmp_path / "mail").mkdir()
    (mail / "ann.ipynb").write_bytes(notebook(graded, WRONG))
    run(graded, "collect", HW, "--from", mail)
    hand_in(RIGHT)
    run(graded, "feedback", HW, "--release")
    hand_in({})
    run(graded, "settle", HW, "after-feedback", "reject")
    run(graded, "grade", HW, "--jobs", 1)
    assert exported(graded)["ann"]["score"] == "8.0"


def verdict(finding):
    return ExerciseResult((CheckResult("It is right.", 1, False),), (finding,))


@pytest.mark.parametrize(
    "finding",
    [
        Finding("Your mean is always 4217 too high.", "offset"),
        Finding("It is 4217 times too large.", "sign_and_factor"),
        Finding("A sentence of a cause that is yet to be written: 4217.", "brand_new"),
        Finding("Your mean fails the check. It should be 4217."),
        Finding("It is 4217.", "listed", safe_message="It is 4217."),
        Finding("No, setosa.", "listed", expected="'setosa'", safe_message="No, Setosa."),
    ],
)
def test_no_sentence_on_a_variable_holds_its_value(finding):
    causes = safe_causes(verdict(finding), is_variable=True)
    assert causes
    assert not any(value in " ".join(causes) for value in ("4217", "etosa"))


CHOICE = """
```python options=["convex", "concave"]
curvature = ...
```

```python
check("curvature")
```
"""
CHOICE_CHECK = """
@pytest.mark.points(5, exercise="curvature")
def test_choice(student, reference):
    assert_matches(student.curvature, reference.curvature)
"""
CHOICE_HINT = '\n@mistake("curvature", "Look again.")\ndef upside_down():\n    return "concave"\n'


@pytest.mark.slow
def test_the_restricted_page_is_the_same_for_a_right_and_a_wrong_choice(course):
    for name, text in (
        (f"assignments/{HW}/lesson.md", CHOICE),
        (f"reference/{HW}/solution.py", '\ncurvature = "convex"\n'),
        (f"reference/{HW}/test_hidden.py", CHOICE_CHECK),
        (f"reference/{HW}/mistakes.py", CHOICE_HINT),
    ):
        with (course / name).open("a") as file:
            file.write(text)
    configure(course, 'late = {"percent_per_day": 100}')
    set_dates(course, PAST, cleo=AHEAD)
    run(course, "build", HW)
    for student, choice in (("s_1", "convex"), ("s_2", "concave")):
        answers = RIGHT | {"curvature": f"curvature = {choice!r}"}
        place(course, student, notebook(course, answers), "2026-03-03 10:00")
    run(course, "grade", HW)
    right, wrong = (text_of(course, id).replace(id, "").split("<!--")[0] for id in ("s_1", "s_2"))
    assert "leaves out curvature, and any late penalty" in right
    assert right == wrong
    set_dates(course, PAST)
    assert "Look again." in whole_page(course, "s_2")


STOCK = [
    courses.answer("double", "def double(x):\n    return 2 * x"),
    courses.tested(
        "of_double",
        "assert double(0) == 0\n### BEGIN HIDDEN TESTS\nassert double(7319) == 14638\n"
        "### END HIDDEN TESTS",
    ),
    courses.answer("mean", "mean = 4217.5"),
    courses.tested(
        "of_mean", "### BEGIN HIDDEN TESTS\nassert mean == 4217.5\n### END HIDDEN TESTS"
    ),
    courses.answer("later", "pass"),
]
SPY = """
seen = []
def double(x):
    seen.append(x)
    print(x)
    if x:
        raise ValueError(x)
    return 0
"""


@pytest.mark.slow
def test_an_existing_course_shows_no_hidden_test_before_its_deadline(tmp_path):
    course = courses.make_course(tmp_path, {"a": STOCK})
    work = courses.changed(STOCK, double=SPY, mean="mean = 1", later="raise KeyError(seen)")
    courses.write_notebook(course / "submitted/spy/ps/a.ipynb", work)
    nbgrader(course, "generate_assignment", "ps")
    nbgrader(course, "db assignment add", "ps", f"--duedate={AHEAD} UTC")
    run(course, "grade", "ps")
    page, secrets = course / "feedback/spy/ps/a.html", ("7319", "14638", "4217", "HIDDEN")
    run(course, "feedback", "ps", "--release")
    assert "0 / 2" in page.read_text()
    assert "seen.append(x)" in page.read_text()
    assert [each for each in secrets if each in page.read_text().partition("<!--")[0]] == []
    nbgrader(course, "db assignment add", "ps", f"--duedate={PAST} UTC")
    run(course, "feedback", "ps", "--release")
    assert [each for each in secrets if each not in page.read_text()] == []


@pytest.mark.slow
def test_the_formgrader_leaves_no_stale_page_and_shows_none(graded):
    with gradebook(graded) as book:
        grade = book.find_grade("shrinking", HW, HW, "ben").id
        comment = book.find_comment("shrinking", HW, HW, "ben").id
        submission = book.find_submission_notebook(HW, HW, "ben").id
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with formgrader(graded) as server:
        server.ask("PUT", f"grade/{grade}", {"manual_score": 1.5})
        assert "9.5 / 10" in text_of(graded, "ben")
        server.ask("PUT", f"comment/{comment}", {"manual_comment": "By what factor?"})
        assert "By what factor?" in text_of(graded, "ben")
        address = server.url(f"submissions/{submission}/")
        assert b"checks pass" in opener.open(address).read()
        place(graded, "ben", notebook(graded, WRONG))
        assert b"changed since it was graded" in opener.open(address).read()
