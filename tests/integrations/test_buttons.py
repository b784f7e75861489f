"""A TA presses every button of Manage Assignments and Manage Submissions, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.integrations.ways import formgrader, released_page, submit
from tests.support import (
    HW,
    RIGHT,
    WRONG,
    configure,
    edit,
    exported,
    grade_by_hand,
    notebook,
    page_of,
    run,
)

pytestmark = pytest.mark.slow

WRITING = "It shrinks."


def row_of(page, text):
    return page.locator("#main-table tr").filter(has=page.get_by_text(text, exact=True))


def press(page, row, button, outcome="success"):
    """Press a button, close its dialog, and return the dialog's text."""
    row_of(page, row).locator(f"td.{button} a").click()
    dialog = page.locator("#success-modal, #error-modal")
    expect(dialog).to_be_visible()
    text = dialog.inner_text()
    assert dialog.get_attribute("id") == f"{outcome}-modal", text
    assert "Traceback" not in text
    dialog.get_by_role("button", name="Close").last.click()
    expect(dialog).to_have_count(0)
    return text


def add_assignment(page, name):
    page.get_by_role("link", name="Add new assignment").click()
    page.fill("#add-assignment-modal input.name", name)
    with page.expect_response(lambda response: response.request.method == "PUT"):
        page.click("#add-assignment-modal button.save")
    expect(page.locator("#add-assignment-modal")).to_have_count(0)


def test_every_button(course, page, tmp_path):
    course = course.rename(tmp_path / "ML [2027]")
    configure(course, 'late = {"percent_per_day": 10}')
    configure(course, 'settle = {"backdated": "claimed", "no-time": "on-time"}')
    run(course, "new", "unbuilt")
    prompt = submit(course, "prompt", notebook(course, RIGHT, WRITING))
    late = submit(course, "late", notebook(course, RIGHT, WRITING), "2026-03-03 10:00:00.0 UTC")
    submit(course, "mailer", notebook(course, WRONG, WRITING))
    run(course, "collect", HW)
    (tmp_path / "mail").mkdir()
    (tmp_path / "mail/mailer.ipynb").write_bytes(notebook(course, RIGHT, WRITING))
    run(course, "collect", HW, "--from", tmp_path / "mail")
    submit(course, "newcomer", notebook(course, WRONG))
    edit(course / "assignments" / HW / "lesson.md", "can fit noise", "may fit noise")
    outbound = course / "exchange/course/outbound" / HW / f"{HW}.ipynb"
    page.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)

    with formgrader(course) as server:
        page.goto(server.url("manage_assignments"))
        expect(row_of(page, "unbuilt")).to_contain_text("draft")
        add_assignment(page, "week_2")
        assert "Built" in press(page, "week_2", "assign")
        assert (course / "assignments/week_2/lesson.md").exists()
        add_assignment(page, "Week 3")
        assert "holds no notebook" in press(page, "Week 3", "assign", "error")

        row_of(page, HW).locator("td.edit a").click()
        page.fill("input.modal-duedate", "2026-03-01T23:59")
        page.click("#edit-assignment-modal button.save")
        expect(page.locator("#edit-assignment-modal")).to_have_count(0)
        run(course, "status")
        page.reload()
        expect(row_of(page, HW)).to_contain_text("2026-03-01 23:59:00 UTC")

        press(page, HW, "assign")
        preview = row_of(page, HW).locator("td.preview a")
        assert preview.get_attribute("href").endswith(f"release/{HW}")
        press(page, HW, "release")  # which takes it back, as it is released
        assert not outbound.exists()
        expect(row_of(page, HW)).to_contain_text("draft")
        press(page, HW, "release")
        assert "may fit noise" in outbound.read_text()
        assert "Collected 1. Unchanged: 3." in press(page, HW, "collect")
        assert "Nothing is graded yet" in press(page, HW, "release-feedback", "error")

        row_of(page, HW).locator("td.num-submissions a").click()
        assert "late: 8 of 8" in press(page, "late", "autograde")
        run(course, "grade", HW)
        for student in ("prompt", "late", "mailer"):
            grade_by_hand(course, student, "shrinking", 1.5)
        press(page, "late", "generate-feedback")
        assert "7.5 / 10" in page_of(course, "late").read_text()
        assert "Released: 1." in press(page, "late", "release-feedback")
        assert "7.5 / 10" in released_page(course, late).read_text()
        assert "send the page yourself" in press(page, "mailer", "release-feedback", "error")

        page.reload()
        totals = {"prompt": 9.5, "late": 7.5, "mailer": 9.5, "newcomer": 4}
        for student, total in totals.items():
            expect(row_of(page, student).locator("td.score")).to_have_text(f"{total} / 10")
        assert {id: float(row["score"]) for id, row in exported(course, HW).items()} == totals
        for path, key in (("students", "id"), (f"submitted_notebooks/{HW}/{HW}", "student")):
            assert {row[key]: row["score"] for row in server.ask("GET", path)} == totals

        page.goto(server.url("manage_assignments"))
        assert "Pages written: 4." in press(page, HW, "generate-feedback")
        grade_by_hand(course, "prompt", "shrinking", 2)
        assert "Released: 3." in press(page, HW, "release-feedback")
        assert "10 / 10" in released_page(course, prompt).read_text()

        run(course, "drop", "newcomer")
        for path in ("students", f"submissions/{HW}", f"submitted_notebooks/{HW}/{HW}"):
            assert len(server.ask("GET", path)) == 3

        configure(course, "limit = 3")
        page.reload()
        assert "there is no setting `limit`" in press(page, HW, "collect", "error")
