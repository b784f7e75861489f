"""The feedback page and the class report, in Chromium."""

import base64
import json
import shutil

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.gradebook.work import LessonWorkReader
from autograder.reports.class_report import report_page
from autograder.reports.feedback import feedback_page
from autograder.reports.pages import with_code
from autograder.settings.course import load_course
from autograder.student.check import check_html
from autograder.submission.result import CheckResult, ExerciseResult, Finding, Result
from autograder.submission.students import Mark, Standing, Student
from tests.support import HW, RIGHT, WRONG, grade, grade_by_hand, notebook, page_of, place, run

MARKUP = "<script>window.hit = 1</script><img src=x onerror='window.hit = 1'>"
STRANGE = "def penalty(w, strength):\n    return np.cos(w).sum() + strength  # {}"
ANSWER = "It **shrinks** by $1 - 2\\eta\\lambda$ <br>\n\n![A sketch](sketch.png)"
ONE_PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.fixture(scope="module")
def course(released_course, tmp_path_factory):
    course = shutil.copytree(released_course, tmp_path_factory.mktemp("pages") / "course")
    hostile = WRONG | {"penalty": f"def penalty(w, s):\n    raise ValueError({MARKUP!r} * 3)"}
    work = {"hostile": hostile, "halved": WRONG, "right": RIGHT}
    work |= {name: RIGHT | {"penalty": STRANGE.format(MARKUP)} for name in ("odd1", "odd2")}
    for student, answers in work.items():
        folder = place(course, student, notebook(course, answers, ANSWER), name="mine.ipynb")
        (folder / "sketch.png").write_bytes(base64.b64decode(ONE_PIXEL))
    (course / "roster.csv").write_text("id,first_name,last_name\nhalved,Hal,Simulated\n")
    run(course, "roster", course / "roster.csv")
    place(course, "empty", b"")
    grade(course)
    grade_by_hand(course, "hostile", "shrinking", 1, MARKUP)
    grade_by_hand(course, "halved", "shrinking", 2, "Right, if $\\eta < 1 / \\lambda$.")
    run(course, "feedback", HW, "--release")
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
    assert page.inner_text("#penalty .message code").startswith("raise ValueError(")
    assert "`" not in page.inner_text("#penalty .message")
    assert page.inner_text("#shrinking blockquote") == MARKUP
    assert page.inner_text("#penalty_gradient h2").split() == [
        "✗",
        "penalty_gradient",
        "0",
        "/",
        "4",
    ]
    assert page.evaluate("document.querySelector('#penalty_gradient img').naturalWidth") > 0


@pytest.mark.parametrize(
    ("hint", "html"),
    [
        ("(`a < b`) <i> `c`.", "(<code>a &lt; b</code>) &lt;i&gt; <code>c</code>."),
        ("`</code><script>`", "<code>&lt;/code&gt;&lt;script&gt;</code>"),
        ("It has a`b, not `x`", "It has a`b, not <code>x</code>"),
        ("It has '`a`'", "It has &#39;`a`&#39;"),
        ("one ` alone", "one ` alone"),
    ],
)
def test_backticks_mark_code_and_all_else_stays_text(hint, html):
    assert with_code(hint) == html
    failed = ExerciseResult((CheckResult("It is right.", 0, False),), (Finding(hint),))
    assert html in check_html("f", failed)


def test_the_report_ranks_mistakes_and_groups_unexplained_failures(course, page):
    open_on_a_phone(page, course / "grading/reports" / f"{HW}.html")
    assert page.inner_text("#mistakes tr").startswith("2\tpenalty_gradient: two left out.")
    assert page.locator("#unexplained h3").all_inner_texts() == ["penalty: 2 students"]
    assert page.inner_text("#unexplained pre") == STRANGE.format(MARKUP)
    assert f"empty: {HW}.ipynb is empty" in page.inner_text("#attention")
    assert "It is right on ordinary inputs.\t40%" in page.inner_text("#checks")
    assert page.inner_text("#scores tr").split() == ["8", "1"]


@pytest.mark.slow
def test_feedback_shows_the_file_and_the_code_with_its_failing_line(course, page):
    open_on_a_phone(page, page_of(course, "hostile"))
    assert "mine.ipynb" in page.inner_text("#graded-file")
    assert page.inner_text("#penalty .listing mark").strip().startswith("raise ValueError(")
    assert "return w * strength" in page.inner_text("#penalty_gradient .listing")
    clipped = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert page.eval_on_selector_all("pre", clipped) == 0


@pytest.mark.slow
def test_feedback_shows_a_written_answer_beside_the_comment(course, page):
    open_on_a_phone(page, page_of(course, "halved"))
    assert page.inner_text("#shrinking h2").split() == ["✓", "Question", "2", "/", "2"]
    assert page.inner_text("#shrinking .answer strong") == "shrinks"
    assert "<br>" in page.inner_text("#shrinking .answer")
    assert page.evaluate("document.querySelector('#shrinking .answer img').naturalWidth") == 1
    for part in ("question", "answer", "comment"):
        assert page.locator(f"#shrinking .{part} math").first.bounding_box()["width"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "paper"), [("light", 255), ("dark", 22)])
def test_pages_follow_the_theme(course, page, scheme, paper):
    page.emulate_media(color_scheme=scheme)
    page.goto(page_of(course, "halved").as_uri())
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert colour == f"rgb({paper}, {paper}, {paper})"


@pytest.mark.slow
def test_one_click_leads_from_the_commonest_mistake_to_a_students_code(course, page):
    page.goto((course / "grading/reports" / f"{HW}.html").as_uri())
    work = page.locator("#students tr", has_text="Hal Simulated").get_by_text("work")
    assert work.get_attribute("href") == f"../submitted/halved/{HW}/mine.ipynb"
    page.locator("#mistakes tr").first.get_by_text("Hal Simulated (halved)").click()
    assert "return w * strength" in page.inner_text(":target .listing")


@pytest.mark.slow
def test_the_rest_of_a_long_list_of_students_opens(course, page):
    wrong = ExerciseResult((CheckResult("It is right.", 0, False),), (Finding("Wrong.", "sign"),))
    ids = [f"simulated{number}" for number in range(18)]
    settings = load_course(course)
    page.set_content(
        report_page(
            HW,
            [Standing(HW, Student(each), "graded", 0) for each in ids],
            [Result(each, "graded", {"penalty": wrong}) for each in ids],
            LessonWorkReader(settings, load_lesson(settings, HW)),
            course,
        )
    )
    assert page.locator("#mistakes a:visible").count() == 12
    page.get_by_text("and 6 more").click()
    assert page.locator("#mistakes a:visible").count() == 18


@pytest.mark.slow
def test_the_formgrader_gets_the_picture_and_no_markup_of_the_students(course):
    saved = (course / "grading/autograded/halved" / HW / f"{HW}.ipynb").read_text()
    (answer,) = (each["source"] for each in json.loads(saved)["cells"] if each["id"] == "shrinking")
    assert f'<img src="data:image/png;base64,{ONE_PIXEL}"' in answer
    assert "&lt;br&gt;" in answer


@pytest.mark.parametrize(("state", "is_asked_again"), [("unreadable", True), ("graded", False)])
def test_an_unreadable_file_that_a_ta_graded_is_not_asked_for_again(state, is_asked_again):
    standing = Standing(HW, Student("a"), state, 4, (Mark("penalty", 3, 4, manual=True),))
    html = feedback_page(standing, Result("a", "unreadable", message="a.ipynb is empty."))
    assert ("hand in your notebook again" in html) == is_asked_again
