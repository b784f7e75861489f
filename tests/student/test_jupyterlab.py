"""A student's whole round in JupyterLab, from the Assignment List to the feedback page."""

import getpass
import os
import re
import subprocess
import time

import pytest
from playwright.sync_api import expect

from tests.student.kernel import cells_of
from tests.support import HW, SCRIPTS, WRONG, grade, grade_by_hand, run

pytestmark = pytest.mark.slow

PATIENCE_MS = 120_000
STUDENT_CONFIG = """
c.CourseDirectory.course_id = "course"
c.Exchange.root = {exchange!r}
"""


@pytest.fixture
def home(course, tmp_path):
    home = tmp_path / "home"
    (home / ".jupyter").mkdir(parents=True)
    config = STUDENT_CONFIG.format(exchange=str(course / "exchange"))
    (home / ".jupyter/nbgrader_config.py").write_text(config)
    return home


@pytest.fixture
def lab(home, page):
    """A page that shows the student's own JupyterLab."""
    options = "--no-browser --allow-root --ip 127.0.0.1 --port 0"
    offline = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    offline += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command = [SCRIPTS / "jupyter-lab", *options.split(), *offline]
    environment = os.environ | {"HOME": str(home), "PATH": f"{SCRIPTS}:{os.environ['PATH']}"}
    log = home.parent / "lab.log"
    address = re.compile(r"http://127.0.0.1:[1-9]\d*/lab\?token=\w+")
    with (
        log.open("w") as file,
        subprocess.Popen(command, cwd=home, env=environment, stderr=file) as server,
    ):
        try:
            while not (found := address.search(log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            page.set_default_timeout(PATIENCE_MS)
            expect.set_options(timeout=PATIENCE_MS)
            page.set_viewport_size({"width": 1300, "height": 2400})  # so that every cell is drawn
            page.goto(found[0])
            expect(page.locator(".jp-Launcher")).to_be_visible()
            yield page
        finally:
            server.terminate()


def choose(page, menu, item):
    page.locator(".lm-MenuBar-itemLabel").get_by_text(menu, exact=True).click()
    page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


def type_over(page, old, new):
    """Replace the contents of the cell that holds `old`."""
    page.locator(".jp-Cell .cm-content", has_text=old).click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(new)


def test_fetch_run_all_solve_check_submit_and_read_the_feedback(course, home, lab):
    choose(lab, "Nbgrader", "Assignment List")
    lab.get_by_role("button", name="Fetch", exact=True).click()
    lab.locator("#fetched_assignments_list").get_by_text(HW).first.click()
    lab.locator("#fetched_assignments_list .assignment-notebooks").get_by_text(HW).click()
    notebook = lab.locator(".jp-Notebook")
    expect(lab.get_by_text(re.compile(r"Python 3.* \| Idle"))).to_be_visible()

    choose(lab, "Run", "Run All Cells")
    expect(notebook).to_contain_text("Still to do: penalty.")
    expect(notebook).not_to_contain_text("Traceback")

    for name, answer in WRONG.items():
        type_over(lab, f"def {name}(w", answer)
    choose(lab, "Run", "Run All Cells")
    expect(notebook).to_contain_text("✓ penalty passes.")
    expect(notebook).to_contain_text("✗ penalty_gradient fails.")
    expect(notebook).to_contain_text("Yours lacks the 2")
    expect(lab.get_by_text(re.compile(r"Python 3.* \| Idle"))).to_be_visible()
    with lab.expect_response(
        lambda reply: reply.request.method == "PUT" and f"{HW}.ipynb" in reply.url
    ):
        choose(lab, "File", "Save Notebook")

    (home / HW / "Untitled.ipynb").write_bytes(cells_of("print('scratch work')"))
    choose(lab, "Nbgrader", "Assignment List")
    lab.get_by_role("button", name="Submit", exact=True).click()
    fetch_feedback = lab.get_by_role("button", name="Fetch Feedback")
    expect(fetch_feedback).to_be_visible()

    student = getpass.getuser()
    assert "Collected 1" in run(course, "collect", HW)
    assert grade(course)[0][student]["score"] == 4
    grade_by_hand(course, student, "shrinking", 0, "Please answer this next time.")
    run(course, "feedback", HW, "--release")

    fetch_feedback.click()
    lab.get_by_text("(view feedback)").click()
    lab.locator(".jp-DirListing-item", has_text=f"{HW}.html").dblclick()
    feedback = lab.frame_locator(".jp-HTMLViewer iframe").locator("body")
    for text in ("4 / 10", "Yours lacks the 2", "return w * strength", "Please answer this"):
        expect(feedback).to_contain_text(text)
