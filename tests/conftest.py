import os
import shutil

import pytest
from hypothesis import settings

import autograder.cli  # noqa: F401 (registers the commands)
from tests.support import HW, run

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def quick_start(tmp_path_factory):
    """Each nbgrader command would spend a second on an optional grammar that it never uses."""
    folder = tmp_path_factory.mktemp("without")
    (folder / "rfc3987_syntax.py").write_text("raise ImportError")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder))
        yield


@pytest.fixture(scope="session")
def released_course(tmp_path_factory):
    root = tmp_path_factory.mktemp("released") / "course"
    run(root, "init")
    run(root, "release", HW, "--force")
    return root


@pytest.fixture
def course(released_course, tmp_path):
    """A new course whose one small assignment is released."""
    return shutil.copytree(released_course, tmp_path / "course")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that can reach files and loopback alone."""
    context = browser.new_context()
    context.route(
        lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"),
        lambda route: route.abort(),
    )
    yield context.new_page()
    context.close()
