"""The page as a service of a real JupyterHub, on 127.0.0.1."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest
import requests
from playwright.sync_api import expect

from autograder.settings.course import load_course
from tests.gradebook.test_marks import mark_of
from tests.support import HW, ROOT, SCRIPTS
from tests.web.site import WORK

pytestmark = pytest.mark.slow

HUBS_PROGRAMS = ROOT / ".venv-jupyterhub/bin"
# As on many real hubs, every user may reach every service.
SETTINGS = """
c.JupyterHub.bind_url = "http://127.0.0.1:{public}"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{hub}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{proxy}"
c.JupyterHub.authenticator_class = "dummy"
c.Authenticator.allow_all = True
c.JupyterHub.load_groups = {{"formgrade-{course}": {{"users": ["tess"]}}}}
c.JupyterHub.load_roles = [{{"name": "user", "scopes": ["self", "access:services"]}}]
c.JupyterHub.services = [{{
    "name": "marking",
    "url": "http://127.0.0.1:{service}",
    "command": [{program!r}, "serve", "--course", {root!r}, "--url", "http://127.0.0.1:{public}"],
    "oauth_no_confirm": True,
}}]
"""


def free_ports(*names):
    with ExitStack() as sockets:
        bound = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        return {name: each.getsockname()[1] for name, each in zip(names, bound, strict=True)}


@pytest.fixture
def hub(graded_class, tmp_path):
    if not (HUBS_PROGRAMS / "jupyterhub").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("JupyterHub is not installed")
    root = shutil.copytree(graded_class, tmp_path / "course")
    ports = free_ports("public", "hub", "proxy", "service")
    places = {"program": str(SCRIPTS / "autograder"), "root": str(root)}
    settings = SETTINGS.format(course=load_course(root).id, **ports, **places)
    (tmp_path / "jupyterhub_config.py").write_text(settings)
    environment = os.environ | {"PATH": f"{HUBS_PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    address, log = f"http://127.0.0.1:{ports['public']}/services/marking", tmp_path / "hub.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [HUBS_PROGRAMS / "jupyterhub"], cwd=tmp_path, env=environment, stderr=output
        )
    try:
        wait_for(f"{address}/static/style.css", process, log)
        yield root, address
    finally:
        process.terminate()  # it stops its proxy and its service
        process.wait(60)


def wait_for(address, process, log):
    session = requests.Session()
    session.trust_env = False
    for _ in range(400):
        with suppress(requests.ConnectionError):
            if session.get(address, allow_redirects=False).status_code == 200:
                return
        assert process.poll() is None, log.read_text()
        time.sleep(0.3)
    pytest.fail(log.read_text())


def log_in(page, address, name):
    page.context.clear_cookies()
    page.goto(address)
    page.fill("#username_input", name)
    page.fill("#password_input", "anything")
    page.click("#login_submit")


def test_the_hubs_login_serves_for_staff_and_not_for_a_student(hub, page):
    root, address = hub
    expect.set_options(timeout=60_000)
    screen = f"{address}/assignments/{HW}/mark?question=shrinking"
    log_in(page, screen, "sample_a")
    expect(page.locator("main")).to_contain_text("for the course's staff")
    assert HW not in page.content()

    log_in(page, screen, "tess")
    expect(page.locator("#which")).to_contain_text("Answer")
    page.keyboard.press("0")
    expect(page.locator("#saving")).to_have_text("Saved")
    given = [mark_of(root, student) for student in WORK]
    assert [(mark.given_by, mark.score) for mark in given if mark.has_score] == [("tess", 2)]
    assert page.goto(f"{address}/staff").status == 403
