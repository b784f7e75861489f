import shutil
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from tests.integrations.ways import formgrader
from tests.support import (
    HW,
    RIGHT,
    WRONG,
    configure,
    exported,
    grade,
    gradebook,
    notebook,
    page_of,
    place,
    run,
)

HOSTILE = (
    "It shrinks, as $a<b$. <script>window.hit = 1</script> <img src=x onerror='window.hit = 1'> "
    "[link](javascript:void(window.hit=1))"
)


@pytest.fixture
def address(course):
    place(course, "a", notebook(course, WRONG, HOSTILE), "2026-03-01 10:00")
    with formgrader(course) as server:
        yield server.base, server.token


@pytest.mark.slow
def test_a_ta_grades_in_the_formgrader(course, address, page):
    base, token = address
    refused = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        refused.open(f"{base}/api/contents")
    page.set_default_timeout(60_000)
    expect.set_options(timeout=60_000)
    page.goto(f"{base}/formgrader/manage_submissions/{HW}?token={token}")
    page.click("td.autograde a")
    expect(page.locator("#success-modal")).to_contain_text("a: 4 of 8")

    with gradebook(course) as book:
        submission = book.find_submission_notebook(HW, HW, "a").id
    page.goto(f"{base}/formgrader/submissions/{submission}/")
    expect(page.locator("#check-penalty")).to_have_attribute("placeholder", "4")
    for text in ("return w * strength", "Yours lacks the 2", "It shrinks"):
        expect(page.locator("#notebook").last).to_contain_text(text)
    assert page.evaluate("window.hit") is None
    assert page.locator("#notebook a[href^=javascript]").count() == 0
    for field, text in (("#shrinking", "1.5"), ("#shrinking-comment", "By what factor?")):
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.fill(field, text)
            page.locator(field).blur()

    page.goto(f"{base}/formgrader/manage_submissions/{HW}")
    page.click("td.generate-feedback a")
    expect(page.locator("#success-modal")).to_be_visible()
    for _ in ("as the button wrote it", "after regrading"):
        feedback = page_of(course, "a").read_text()
        assert "5.5 / 10" in feedback
        assert "By what factor?" in feedback
        assert "assert_gradient" not in feedback
        assert exported(course, HW)["a"]["score"] == "5.5"
        grade(course, "--force")


def saved(page):
    return page.expect_response(lambda response: response.request.method == "PUT")


def mark_of(course, student):
    with gradebook(course) as book:
        mark = book.find_grade("shrinking", HW, HW, student)
        return mark.manual_score, mark.extra_credit


def due_in_utc(course, assignment):
    with gradebook(course) as book:
        return f"{book.find_assignment(assignment).duedate:%F %R}"


@pytest.mark.slow
def test_a_new_course_in_another_zone_is_released_and_dated(course, page):
    shutil.rmtree(course / "exchange")
    configure(course, 'timezone = "Europe/Berlin"')
    configure(course, f'assignments = {{{HW!r}: {{"due": "2027-07-01 23:59"}}}}')
    page.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)
    with formgrader(course) as server:
        page.goto(server.url("manage_assignments"))
        row = page.locator("#main-table tr").filter(has=page.get_by_text(HW, exact=True))
        expect(row).to_contain_text("2027-07-01 23:59:00 CEST")

        # Whenever this runs, one of these has another offset than today.
        for typed, shown, stored in (
            ("2027-01-15T23:59", "2027-01-15 23:59:00 CET", "2027-01-15 22:59"),
            ("2027-08-15T23:59", "2027-08-15 23:59:00 CEST", "2027-08-15 21:59"),
        ):
            row.locator("td.edit a").click()
            page.fill("input.modal-duedate", typed)
            page.click("#edit-assignment-modal button.save")
            expect(page.locator("#edit-assignment-modal")).to_have_count(0)
            expect(row).to_contain_text(shown)
            assert due_in_utc(course, HW) == stored

        page.get_by_role("link", name="Add new assignment").click()
        expect(page.locator("#add-assignment-modal input.timezone")).to_have_value("Europe/Berlin")
        page.fill("#add-assignment-modal input.name", "week_2")
        page.fill("#add-assignment-modal input.duedate", "2027-06-01T12:00")
        page.click("#add-assignment-modal button.save")
        expect(page.locator("#add-assignment-modal")).to_have_count(0)
        assert due_in_utc(course, "week_2") == "2027-06-01 10:00"

        assert not (course / "exchange").exists()
        row.locator("td.release a").click()
        expect(page.locator("#success-modal")).to_be_visible()
        assert (course / "exchange/course/outbound" / HW / f"{HW}.ipynb").exists()


@pytest.mark.slow
def test_marks_with_a_comma_and_a_dropped_student(course, page):
    for student in "abc":
        place(course, student, notebook(course, RIGHT, "It shrinks."))
    place(course, "gone", notebook(course, {}, "It grows."))
    grade(course)
    run(course, "drop", "gone")
    with gradebook(course) as book:
        ids = {each.student.id: each.id for each in book.notebook_submissions(HW, HW)}
    page.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)
    with formgrader(course) as server:
        (assignment,) = server.ask("GET", "assignments")
        (notebook_row,) = server.ask("GET", f"notebooks/{HW}")
        for row in (assignment, notebook_row):
            assert (row["num_submissions"], row["average_score"]) == (3, 8)

        enrolled = sorted("abc", key=ids.get)
        page.goto(server.url(f"submissions/{ids[enrolled[0]]}/"))
        for number, student in enumerate(enrolled, 1):
            expect(page.locator("#check-penalty")).to_have_attribute("placeholder", "4")
            assert ids[student] in page.url
            expect(page.locator("body")).to_contain_text(f"Submission {number} / 3")
            for field, typed in (("#shrinking", "0,5"), ("#shrinking_extra_credit", ",25")):
                with saved(page):
                    page.locator(field).press_sequentially(typed)
                    page.locator(field).blur()
            assert mark_of(course, student) == (0.5, 0.25)
            with page.expect_navigation():
                page.locator("li.next a").click()
        assert page.url.endswith(f"gradebook/{HW}/{HW}")
        assert not server.ask("GET", f"notebooks/{HW}")[0]["needs_manual_grade"]

        page.goto(server.url(f"submissions/{ids['a']}/"))
        expect(page.locator("#shrinking")).to_have_value("0.5")
        warnings = []
        page.on("dialog", lambda dialog: (warnings.append(dialog.message), dialog.dismiss()))
        page.fill("#shrinking", "1,5,")
        page.locator("#shrinking").blur()
        expect(page.locator("#shrinking")).to_have_value("0.5")
        assert warnings == ['"1,5," is not a number, and was not saved.']
        assert mark_of(course, "a") == (0.5, 0.25)

        assert page.goto(server.url(f"submissions/{ids['gone']}/next")).ok
        assert ids["gone"] not in page.url
