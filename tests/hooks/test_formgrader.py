import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from tests.hooks.ways import formgrader
from tests.support import HW, WRONG, exported, grade, gradebook, notebook, page_of, place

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
