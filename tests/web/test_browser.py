"""The marking screen in Chromium."""

import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.gradebook.term import column
from tests.gradebook.test_marks import EXERCISE, mark_of
from tests.integrations.ways import formgrader
from tests.support import HW, gradebook, page_of
from tests.web.site import Client

pytestmark = pytest.mark.slow

WRITERS = ("sample_a", "sample_b", "sample_c", "sample_d")
TIMEOUT_MS = 60_000


class Screen:
    """One TA's browser."""

    def __init__(self, context, server, link):
        self.page, self.server = context.new_page(), server
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(link)
        expect(self.page.get_by_role("heading", name="Assignments")).to_be_visible()

    def open(self, question="shrinking", student=None):
        address = f"{self.server.base}/assignments/{HW}/mark?question={question}"
        if student:
            with gradebook(self.server.root) as book:
                address += f"#{book.find_submission(HW, student).id}"
        self.page.goto(address)
        return self.ready()

    def ready(self):
        expect(self.page.locator("#answer-card")).to_have_attribute("aria-busy", "false")
        return self

    def keys(self, *keys):
        """Press each key, and type each longer text."""
        for each in keys:
            is_key = len(each) == 1 or each in ("Tab", "Enter", "Escape")
            (self.page.keyboard.press if is_key else self.page.keyboard.type)(each)
            self.ready()

    def shows(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def saved(self):
        expect(self.page.locator("#saving")).to_have_text("Saved")


@pytest.fixture
def log_in(browser, server):
    expect.set_options(timeout=TIMEOUT_MS)
    contexts, screens = [], []

    def as_ta(name=None):
        link = Client(server.link).log_in().link_for(name) if name else server.link
        contexts.append(browser.new_context())
        contexts[-1].set_default_timeout(TIMEOUT_MS)
        screens.append(Screen(contexts[-1], server, link))
        return screens[-1]

    yield as_ta
    for context in contexts:
        context.close()
    assert [error for screen in screens for error in screen.errors] == []


def wait_for_page(root, student, words):
    """The server writes pages a moment after the last mark."""
    for _ in range(200):
        pages = (root / "grading/feedback" / student / HW).glob("*.html")
        if any(words in each.read_text() for each in pages):
            return page_of(root, student).read_text()
        time.sleep(0.3)
    pytest.fail(f"The page of {student} never said {words!r}.")


def test_a_question_is_marked_by_keyboard_and_an_item_is_rescored(server, log_in):
    ta = log_in("Tess").open()
    ta.keys("i", "1,5", "Tab", "Says that w shrinks.", "Enter")
    ta.keys("i", "+0.5", "Tab", "Names the factor.", "Enter")
    for _ in WRITERS:
        assert "sample" not in ta.page.content()
        if "Nothing changes" in ta.page.inner_text("#answer"):
            ta.keys("a", "0,5", "Enter", "c", "It does change.", "Escape", "n")
        elif ta.page.locator("#answer math").count():
            expect(ta.page.locator("#answer img")).to_have_count(1)  # the SVG file, as a picture
            ta.keys("2", "1", "n")
        else:
            ta.keys("1", "n")
    ta.shows("#which", "Everything is marked")
    assert ta.page.evaluate("window.hit") is None
    assert [column(server.root)[each] for each in WRITERS] == ["9.5", "5.5", "6.0", "4.5"]

    ta.keys("b", "s")
    student = ta.page.inner_text("#which")
    before = mark_of(server.root, student)
    ta.keys("f", "n", "z")
    ta.shows("#which", student)
    ta.saved()
    assert mark_of(server.root, student).entered == before.entered

    ta.page.get_by_label("Edit the item: Says that w shrinks.").click()
    ta.page.fill("#item-points", "1")
    ta.keys("Enter")
    ta.saved()
    assert [column(server.root)[each] for each in WRITERS] == ["9.0", "5.0", "5.5", "4.5"]
    assert "Says that w shrinks." in wait_for_page(server.root, "sample_c", "5.5 / 10")
    ta.page.goto(f"{server.base}/assignments/{HW}")
    ta.shows(".mean", "Tess 1 over 4")

    with formgrader(server.root) as stock, gradebook(server.root) as book:
        submission = book.find_submission_notebook(HW, HW, "sample_d").id
        ta.page.goto(f"{stock.base}/formgrader/submissions/{submission}/?token={stock.token}")
        expect(ta.page.locator("input#shrinking")).to_have_value("0.5")
        expect(ta.page.locator("#shrinking-comment")).to_have_value("It does change.")
        ta.page.close()
    ta.errors.clear()  # the formgrader's own


def test_a_group_is_marked_without_the_member_that_was_taken_out(server, log_in):
    ta = log_in().open("penalty_gradient")
    ta.page.get_by_text("Mark 3 like answers at once").click()
    ta.shows("#which", "Two left out")
    ta.ready().keys("s")
    ta.page.get_by_label("sample_d").uncheck()
    ta.keys("i", "+3", "Tab", "Right but for a factor.", "Enter", "1", "c", "Nearly.", "Escape")
    ta.saved()
    item = EXERCISE._replace(name="check-penalty_gradient")

    def marks():
        return [mark_of(server.root, each, item).content for each in WRITERS[1:]]

    unmarked = (None, 0, "")
    assert marks() == [unmarked] * 3
    ta.keys("g")
    ta.saved()
    assert marks() == [(3, 0, "Nearly."), (3, 0, "Nearly."), unmarked]
    ta.keys("z")
    ta.saved()
    assert marks() == [unmarked] * 3


def test_two_browsers_get_different_answers_and_the_second_to_edit_chooses(server, log_in):
    first, second = log_in("Ulf").open(), log_in("Vera").open()
    assert first.page.url != second.page.url
    for choice, score in (("Keep theirs", 1), ("Use mine", 2)):
        student = WRITERS[score]
        for each in (first, second):
            each.page.goto(server.base)
            each.open(student=student)
        first.keys("a", "1", "Enter")
        first.saved()
        second.keys("c", "Typed ")
        second.shows("#saving", "needs your decision")
        second.keys("on and on.", "Escape")
        second.shows("#problem-mine", "Typed on and on.")
        second.page.get_by_role("button", name="Decide later").click()
        expect(second.page.locator("#problem")).to_be_hidden()
        second.page.click("#full")
        second.page.click("#decide")
        second.shows("#problem", "Ulf has changed the mark")
        second.shows("#problem-theirs", "1 / 2")
        assert mark_of(server.root, student).score == 1
        second.page.get_by_role("button", name=choice).click()
        second.saved()
        second.shows("#score", str(score))
        assert mark_of(server.root, student).score == score


def test_a_comment_outlasts_a_killed_server_a_cut_network_and_a_closed_tab(server, log_in):
    ta = log_in().open(student="sample_a")
    ta.keys("c", "The first half, ")
    server.process.kill()
    server.process.wait()
    ta.keys("and the second.")
    ta.shows("#saving", "kept in this browser")
    server.start(server.port)
    ta.saved()
    assert mark_of(server.root, "sample_a").comment == "The first half, and the second."

    context = ta.page.context
    context.set_offline(True)
    ta.keys(" More.", "Escape", "0")
    ta.shows("#saving", "kept in this browser")
    ta.page.close()
    context.set_offline(False)
    ta.page = context.new_page()
    ta.page.goto(server.base)
    ta.saved()
    assert mark_of(server.root, "sample_a").content == (
        2,
        0,
        "The first half, and the second. More.",
    )


def test_a_deduction_comes_off_full_points_and_other_items_replace_them(server, log_in):
    ta = log_in().open(student="sample_a")
    ta.keys("i", "+1", "Tab", "Half of it.", "Enter", "i", "-0,5", "Tab", "Sloppy.", "Enter")
    for item, score in (("2", 1.5), ("1", 1)):
        ta.keys("0", item)
        ta.saved()
        assert mark_of(server.root, "sample_a").score == score


def test_typing_that_begins_before_the_answer_shows_is_ignored_whole_and_aloud(server, log_in):
    ta, held = log_in().open(), []
    ta.page.route("**/open?*", lambda route: held.append(route), times=1)
    ta.page.keyboard.type("nc")
    ta.shows("#message", "before the answer showed")
    while not held:
        ta.page.wait_for_timeout(50)
    # The typing goes on as the answer comes, however long that takes on a busy machine.
    ta.page.evaluate(
        """() => new MutationObserver(() => {
            for (const key of "of 0") document.body.dispatchEvent(
                Object.defineProperty(
                    new KeyboardEvent("keydown", {key, bubbles: true}), "timeStamp", {value: last}
                )
            );
        }).observe(document.getElementById("answer-card"), {attributeFilter: ["aria-busy"]})"""
    )
    ta.page.evaluate("addEventListener('keydown', event => window.last = event.timeStamp)")
    ta.page.keyboard.type("x")
    held[0].continue_()
    ta.ready().shows("#message", "before the answer showed")
    expect(ta.page.locator("#score")).to_have_text("\N{EN DASH}")
    expect(ta.page.locator("#second-look")).not_to_be_checked()
    ta.page.wait_for_timeout(700)
    ta.keys("0")
    ta.shows("#score", "2")


def test_the_first_digits_of_what_is_no_number_are_not_left_as_the_mark(server, log_in):
    ta = log_in().open(student="sample_a")
    for before in (None, 2):
        ta.keys("a", "1/2", "Enter")
        ta.shows("#message", "is not saved")
        ta.saved()
        assert mark_of(server.root, "sample_a").score == before
        ta.keys("0")


def test_a_score_out_of_range_is_refused_aloud(server, log_in):
    ta = log_in().open(student="sample_a")
    ta.page.fill("#adjustment", "15")
    ta.keys("Enter")
    ta.shows("#problem", "outside 0 to 2")
    ta.page.get_by_role("button", name="Discard it").click()
    expect(ta.page.locator("#adjustment")).to_have_value("")
    assert mark_of(server.root, "sample_a").score is None


def test_a_revoked_link_gets_nothing(server, log_in):
    owner = log_in()
    owner.page.get_by_text("TAs' links").click()
    owner.page.get_by_label("A TA's name").fill("Walt")
    owner.page.keyboard.press("Enter")
    link = owner.page.input_value("#new-link")
    ta = Screen(owner.page.context.browser.new_context(), server, link).open(student="sample_a")
    owner.page.get_by_label("Revoke the link of Walt").click()
    expect(owner.page.locator("table")).not_to_contain_text("Walt")
    ta.keys("0")
    ta.shows("#saving", "You are not logged in")
    assert mark_of(server.root, "sample_a").score is None
    ta.page.goto(link)
    ta.shows("#message", "not valid")
    ta.page.goto(server.base)
    assert HW not in ta.page.content()
    ta.page.context.close()


def test_a_foreign_page_gets_nothing(server, log_in, tmp_path):
    """It is on another port of the same host, so the browser does send it our cookie."""
    (tmp_path / "index.html").write_text(
        f'<iframe src="{server.base}/"></iframe><form method="post" action="{server.base}/staff">'
        '<input name="name" value="Intruder"><button>Go</button></form>'
    )
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    page = log_in().page
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as foreign:
        threading.Thread(target=foreign.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{foreign.server_port}/")
        read = "url => fetch(url, {credentials: 'include'}).then(r => r.text(), () => 'refused')"
        assert page.evaluate(read, f"{server.base}/") == "refused"
        assert not page.frames[1].url.startswith(server.base)
        page.click("button")
        expect(page.locator("main")).to_contain_text("came from another site")
        foreign.shutdown()
    assert "Intruder" not in (server.root / "grading/logins.json").read_text()
