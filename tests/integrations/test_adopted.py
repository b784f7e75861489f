"""An existing nbgrader course, as it stands and after `autograder init .`"""

import shutil
from pathlib import Path

import nbgrader as stock_package
import pytest
from nbgrader.api import Gradebook

from autograder.workflow.simulated import filled_in
from tests.integrations.ways import formgrader, nbgrader
from tests.support import HW, RIGHT, configure, edit, run

EXAMPLES = Path(stock_package.__file__).parent / "docs/source/user_guide"
SETTINGS = """\
c = get_config()
c.CourseDirectory.course_id = "old"
c.CourseDirectory.submitted_directory = "handed_in"
c.CourseDirectory.db_url = "sqlite:///marks.db"
c.Exchange.root = {exchange!r}
c.ClearSolutions.code_stub = {{"python": "# over to you"}}
c.ExchangeFactory.collect = "nbgrader.exchange.default.ExchangeCollect"
"""


@pytest.fixture
def old(tmp_path):
    """A course of nbgrader's own example, with some settings changed."""
    root = tmp_path / "old"
    shutil.copytree(EXAMPLES / "source/ps1", root / "source/ps1")
    (tmp_path / "exchange").mkdir()
    (root / "nbgrader_config.py").write_text(SETTINGS.format(exchange=str(tmp_path / "exchange")))
    return root


def hand_in(root, login, assignment, folder):
    stamp = "2026-03-01 10:00:00.000000 UTC"
    name = f"{login}+{assignment}+{stamp}+abcdefghijkl"
    inbound = shutil.copytree(folder, root.parent / "exchange/old/inbound" / name)
    (inbound / "timestamp.txt").write_text(stamp)
    (inbound / "submission_secret.txt").write_text(name)
    return inbound


def files_of(root):
    paths = [root / "nbgrader_config.py", *root.glob("source/*/*")]
    return {path: path.read_bytes() for path in paths}


def test_init_adds_our_settings_and_keeps_theirs(old):
    before = files_of(old)
    assert "Run `autograder init" in run(old, "new", "week_2", code=1)
    assert "Added course_config.py" in run(old, "init")
    assert sorted(path.name for path in old.iterdir()) == [
        "course_config.py",
        "nbgrader_config.py",
        "source",
    ]
    assert all(path.read_bytes().startswith(content) for path, content in before.items())
    assert "is a course already" in run(old, "init", code=1)
    assert "ps1" in run(old, "status")


def test_init_writes_nothing_beside_settings_that_do_not_load(old):
    (old / "nbgrader_config.py").write_text("c = get_config(\n")
    assert "nbgrader_config.py" in run(old, "init", code=1)
    assert not (old / "course_config.py").exists()


@pytest.mark.slow
def test_the_buttons_of_our_formgrader_use_our_engine_and_change_no_setting(old):
    before = files_of(old)
    with formgrader(old) as server:
        for button in ("assign", "release"):
            server.press(f"assignment/ps1/{button}")
        assert (
            "# over to you" in (old.parent / "exchange/old/outbound/ps1/problem1.ipynb").read_text()
        )
        hand_in(old, "hacker", "ps1", EXAMPLES / "submitted/hacker/ps1")
        assert "Collected 1" in server.press("assignment/ps1/collect")
        assert "hacker: 3 of" in server.press("submission/ps1/hacker/autograde")
        assert "Released: 1." in server.press("assignment/ps1/release_feedback")
        (row,) = server.ask("GET", "submissions/ps1")
    assert (row["score"], row["autograded"]) == (3, True)
    assert (old / "handed_in/hacker/ps1/problem1.ipynb").exists()
    assert len(list(old.parent.glob("exchange/old/feedback/*.html"))) == 2
    assert files_of(old) == before
    assert not (old / "gradebook.db").exists()


@pytest.mark.slow
def test_after_init_nbgraders_commands_use_our_engine_for_both_kinds(old):
    run(old, "init")
    with (old / "nbgrader_config.py").open("a") as file:
        file.write('c.ExchangeFactory.collect = "nbgrader.exchange.default.ExchangeCollect"\n')
    run(old, "new", HW)
    run(old, "release", HW, "--force")
    inbound = hand_in(old, "hacker", HW, old / "release" / HW)
    path = inbound / f"{HW}.ipynb"
    path.write_bytes(filled_in(path.read_bytes(), RIGHT, "YOUR ANSWER HERE"))
    hand_in(old, "hacker", "ps1", EXAMPLES / "submitted/hacker/ps1")

    for assignment, score in ((HW, 8), ("ps1", 3)):
        assert "Collected 1. Unchanged: 0." in nbgrader(old, "collect", assignment)
        assert f"hacker: {score} of" in nbgrader(old, "autograde", assignment)
        assert "Released: 1." in nbgrader(old, "release_feedback", assignment)
        with Gradebook(f"sqlite:///{old}/marks.db", "old") as book:
            assert book.find_submission(assignment, "hacker").score == score


@pytest.mark.slow
def test_what_stock_graded_before_init_still_gets_stocks_pages(old):
    (old / "source/ps1/problem1.ipynb").unlink()  # the other notebook has no code to wait for
    nbgrader(old, "generate_assignment", "ps1")
    nbgrader(old, "release_assignment", "ps1")
    hand_in(old, "hacker", "ps1", old / "release/ps1")
    nbgrader(old, "collect", "ps1")
    nbgrader(old, "autograde", "ps1")
    run(old, "init")
    assert "Collected 0. Unchanged: 1." in nbgrader(old, "collect", "ps1")
    nbgrader(old, "generate_feedback", "ps1")
    configure(old, 'assignments = {"ps1": {"due": "2999-01-01"}}')
    assert "show the hidden tests" in nbgrader(old, "release_feedback", "ps1", fails=True)
    assert not list(old.parent.glob("exchange/old/feedback/*.html"))
    edit(old / "course_config.py", "2999-01-01", "2026-03-02")
    nbgrader(old, "release_feedback", "ps1")
    (page,) = old.parent.glob("exchange/old/feedback/*.html")
    assert "problem2 (Score: 0.0 / " in page.read_text()
