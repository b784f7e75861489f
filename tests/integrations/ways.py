"""The other two ways into a course: nbgrader's commands, and the formgrader's server."""

import json
import logging
import re
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import chdir, contextmanager
from io import StringIO
from unittest.mock import patch

from nbgrader import apps
from nbgrader.utils import notebook_hash

from autograder.gradebook.workspace import put_scripts_on_path
from tests.support import HW, SCRIPTS

APPS = {
    "generate_assignment": apps.GenerateAssignmentApp,
    "release_assignment": apps.ReleaseAssignmentApp,
    "collect": apps.CollectApp,
    "autograde": apps.AutogradeApp,
    "generate_feedback": apps.GenerateFeedbackApp,
    "release_feedback": apps.ReleaseFeedbackApp,
    "export": apps.ExportApp,
    "db assignment add": apps.DbAssignmentAddApp,
}


def nbgrader(folder, command, *arguments, fails=False):
    """Run one of nbgrader's commands in this process, to save its start-up. Return its log."""
    put_scripts_on_path()  # as in an activated environment
    app, log = APPS[command](), StringIO()
    with chdir(folder), patch.object(sys, "path", [*sys.path]), patch.object(sys, "excepthook"):
        app.initialize(list(arguments))
        app.log.addHandler(handler := logging.StreamHandler(log))
        try:
            app.start()
            failed = False
        except SystemExit:
            failed = True
        finally:
            app.log.removeHandler(handler)
    assert failed == fails, log.getvalue()
    return log.getvalue()


def submit(course, login, content, stamp="2026-03-01 10:00:00.000000 UTC", assignment=HW):
    """Put work in the exchange, as `nbgrader submit` does."""
    folder = course / "exchange/course/inbound" / f"{login}+{assignment}+{stamp}+abcdefghijkl"
    folder.mkdir()
    (folder / f"{assignment}.ipynb").write_bytes(content)
    (folder / "timestamp.txt").write_text(stamp)
    (folder / "submission_secret.txt").write_text(f"{login} {stamp}")
    return folder


def released_page(course, folder, notebook=HW):
    """Where the student's side looks for the feedback on a submission."""
    secret = (folder / "submission_secret.txt").read_text()
    key = notebook_hash(secret=secret, notebook_id=notebook)
    return course / "exchange/course/feedback" / f"{key}.html"


class Formgrader:
    """A running `autograder formgrader`."""

    def __init__(self, base, token):
        self.base, self.token = base, token
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def url(self, path):
        return f"{self.base}/formgrader/{path}?token={self.token}"

    def ask(self, method, path, body=None):
        request = urllib.request.Request(
            f"{self.base}/formgrader/api/{path}",
            data=None if method == "GET" else json.dumps(body).encode(),
            headers={"Authorization": f"token {self.token}"},
            method=method,
        )
        with self._opener.open(request, timeout=200) as response:
            return json.load(response)

    def press(self, path):
        """Send what a button sends, and return the log of its dialog."""
        outcome = self.ask("POST", path)
        assert outcome["success"], outcome
        return outcome.get("log", "")


def is_listening(base):
    """Jupyter logs its address a moment before it listens there."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(base.rpartition(":")[2]))) == 0


@contextmanager
def formgrader(course):
    command = [SCRIPTS / "autograder", "formgrader", "--no-browser", "--port", "0"]
    address = re.compile(r"(http://127.0.0.1:[1-9]\d*)/\S*token=(\w+)")
    log = course.parent / "formgrader.log"
    with log.open("w") as file, subprocess.Popen(command, cwd=course, stderr=file) as server:
        try:
            while not ((found := address.search(log.read_text())) and is_listening(found[1])):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield Formgrader(*found.groups())
        finally:
            server.terminate()
