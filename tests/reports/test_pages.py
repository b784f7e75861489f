"""The feedback page and the class report, in Chromium."""

import shutil

import pytest

from tests.support import HW, RIGHT, WRONG, grade, grade_by_hand, notebook, page_of, place, run

MARKUP = "<script>window.hit = 1</script><img src=x onerror='window.hit = 1'>"
STRANGE = "def penalty(w, strength):\n    return np.cos(w).sum() + strength  # {}"


@pytest.fixture(scope="module")
def course(released_course, tmp_path_factory):
    course = shutil.copytree(released_course, tmp_path_factory.mktemp("pages") / "course")
    hostile = WRONG | {"penalty": f"def penalty(w, s):\n    raise ValueError({MARKUP!r} * 3)"}
    work = {"hostile": hostile, "halved": WRONG, "right": RIGHT}
    work |= {name: RIGHT | {"penalty": STRANGE.format(MARKUP)} for name in ("odd1", "odd2")}
    for student, answers in work.items():
        place(course, student, notebook(course, answers, "It shrinks."))
    place(course, "empty", b"")
    grade(course)
    grade_by_hand(course, "hostile", "shrinking", 1, MARKUP)
    run(course, "feedback", HW)
    run(course, "report", HW)
    return course


def open_on_a_phone(page, path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("script, img[src=x]").count() == 0


def test_feedback_leads_with_the_score_and_keeps_text_as_text(course, page):
    open_on_a_phone(page, page_of(course, "hostile"))
    assert page.inner_text("body").startswith("1 / 10\n")
    assert "line 2, in penalty" in page.inner_text("#penalty .traceback")
    assert MARKUP in page.inner_text("#penalty .message")
    assert page.inner_text("#shrinking blockquote") == MARKUP
    assert page.inner_text("#penalty_gradient h2").split() == [
        "✗",
        "penalty_gradient",
        "0",
        "/",
        "4",
    ]
    assert page.evaluate("document.querySelector('#penalty_gradient img').naturalWidth") > 0


def test_the_report_ranks_mistakes_and_groups_unexplained_failures(course, page):
    open_on_a_phone(page, course / "grading/reports" / f"{HW}.html")
    assert page.inner_text("#mistakes tr").startswith("2\tpenalty_gradient: two left out.")
    assert page.locator("#unexplained h3").all_inner_texts() == ["penalty: 2 students"]
    assert page.inner_text("#unexplained pre") == STRANGE.format(MARKUP)
    assert f"empty: {HW}.ipynb is empty" in page.inner_text("#attention")
    assert "It is right on ordinary inputs.\t40%" in page.inner_text("#checks")
    assert page.inner_text("#scores tr").split() == ["8", "1"]
