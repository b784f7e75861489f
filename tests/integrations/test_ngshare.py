"""A term on the real ngshare server, whose forced release deletes all work and feedback."""

import os
import shutil
import sqlite3
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest
import requests

from autograder.settings.course import Course, load_course
from tests.integrations.ways import formgrader, nbgrader
from tests.support import (
    HW,
    RIGHT,
    ROOT,
    WRONG,
    configure,
    edit,
    exported,
    grade,
    notebook,
    program,
    run,
)

pytestmark = pytest.mark.slow

SERVERS_PYTHON = ROOT / ".venv-ngshare/bin/python"
SETTINGS = "import ngshare_exchange\nngshare_exchange.configureExchange(get_config(), {url!r})\n"
ZONE = ZoneInfo("America/Los_Angeles")  # a time in UTC that is read here is 7 or 8 hours late


class Server:
    def __init__(self, url, course):
        self.url, self.course = url, course

    def ask(self, method, path, user="teacher", **data):
        headers = {"Authorization": f"token {user}"}
        reply = requests.request(method, f"{self.url}/{path}", headers=headers, data=data)
        assert reply.ok, reply.text
        return reply.json()

    def submissions(self):
        return self.ask("GET", f"submissions/course/{HW}")["submissions"]

    def submit(self, login, answers):
        """Hand work in with ngshare's own client, and return the time that it gives it."""
        from ngshare_exchange import ExchangeSubmit

        (self.home(login) / HW).mkdir(exist_ok=True)
        (self.home(login) / HW / f"{HW}.ipynb").write_bytes(notebook(self.course, answers))
        return self.run_as(login, ExchangeSubmit).timestamp

    def feedback(self, login, stamp):
        from ngshare_exchange import ExchangeFetchFeedback

        self.run_as(login, ExchangeFetchFeedback)
        return (self.home(login) / HW / "feedback" / stamp / f"{HW}.html").read_text()

    def run_as(self, login, step):
        from nbgrader.coursedir import CourseDirectory

        directory, home = CourseDirectory(course_id="course", assignment_id=HW), self.home(login)
        client = step(coursedir=directory, assignment_dir=str(home), cache=str(home / "cache"))
        client.username, client._ngshare_url = login, self.url
        with patch.dict(os.environ, JUPYTERHUB_API_TOKEN=login):
            client.start()
        return client

    def home(self, login):
        (home := self.course.parent / login).mkdir(exist_ok=True)
        return home


@pytest.fixture
def server(course, tmp_path, monkeypatch):
    if not SERVERS_PYTHON.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test-slow` installs ngshare")
    for name in ("JUPYTERHUB_USER", "JUPYTERHUB_API_TOKEN"):
        monkeypatch.setenv(name, "teacher")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = [SERVERS_PYTHON, "-P", Path(__file__).with_name("ngshare_server.py"), tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            server = Server(f"http://127.0.0.1:{int(process.stdout.readline())}/api", course)
            server.ask("POST", "course/course", instructors='["teacher"]')
            for login in ("ann", "bob"):
                server.ask("POST", f"student/course/{login}", first_name="", last_name="", email="")
            shutil.rmtree(course / "exchange")
            with (course / "nbgrader_config.py").open("a") as file:
                file.write(SETTINGS.format(url=server.url))
            due = datetime.now(ZONE) + timedelta(hours=2)
            configure(course, f'timezone = "{ZONE}"\nlate = {{"percent_per_day": 10}}')
            configure(course, f'assignments = {{{HW!r}: {{"due": "{due:%F %R%z}"}}}}')
            yield server
        finally:
            process.terminate()


def collected_time(course, login):
    return (course / "grading/submitted" / login / HW / "timestamp.txt").read_text()


def test_a_term_loses_nothing(course, server, caplog):
    assert f"autograder release {HW}" in run(course, "status")
    assert not caplog.messages
    run(course, "release", HW, "--force")
    released = server.ask("GET", f"assignment/course/{HW}")["files"]
    edit(course / "assignments" / HW / "lesson.md", "can fit noise", "may fit noise")
    run(course, "release", HW, "--force")  # nothing is handed in, so this replaces it
    assert server.ask("GET", f"assignment/course/{HW}")["files"] != released

    server.submit("ann", WRONG)
    stamps = {"ann": server.submit("ann", RIGHT), "bob": server.submit("bob", WRONG)}
    handed_in = server.submissions()
    edit(course / "assignments" / HW / "lesson.md", "may fit noise", "might fit noise")
    assert "handed in (3, by ann, bob)" in run(course, "release", HW, "--force", code=1)
    assert server.submissions() == handed_in

    assert "Collected 2" in run(course, "collect", HW)
    assert "Collected 0" in run(course, "collect", HW)
    assert len(list(course.glob(f"grading/attempts/ann/{HW}/*/{HW}.ipynb"))) == 1
    assert collected_time(course, "ann") == f"{stamps['ann']} UTC"
    grade(course)
    assert {id: row["score"] for id, row in exported(course, HW).items()} == dict(
        ann="8.0", bob="4.0"
    )
    assert "was not released again" in run(course, "release", HW, "--force", code=1)

    run(course, "feedback", HW, "--release")
    log = nbgrader(course, "release_assignment", HW, "--force", fails=True)
    assert "was not released again" in log
    with formgrader(course) as pages:
        outcome = pages.ask("POST", f"assignment/{HW}/unrelease")
    assert (outcome["success"], "was not taken back" in outcome["log"]) == (False, True)
    assert server.submissions() == handed_in
    assert "8 / 10" in server.feedback("ann", stamps["ann"])
    assert "4 / 10" in server.feedback("bob", stamps["bob"])


def test_the_last_attempt_on_time_is_collected_though_another_student_has_left(course, server):
    run(course, "release", HW, "--force")
    on_time, late = server.submit("ann", WRONG), server.submit("ann", RIGHT)
    server.submit("bob", RIGHT)
    server.ask("DELETE", "student/course/bob")
    with sqlite3.connect(course.parent / "ngshare.db") as database:
        tomorrow = f"{datetime.now(UTC) + timedelta(days=1):%F %T.%f}"
        database.execute(
            "UPDATE submissions SET timestamp = ? WHERE timestamp = ?", (tomorrow, late)
        )
    log = program(course, "nbgrader", "collect", HW, "--before-duedate")
    assert "Collected 1." in log
    assert "Not collected: bob" in log
    assert collected_time(course, "ann") == f"{on_time} UTC"


def test_a_time_that_an_earlier_version_misread_is_corrected(course, server):
    run(course, "release", HW, "--force")
    stamp = server.submit("ann", RIGHT)
    with patch.object(Course, "read_exchange_time", Course.read_time):
        run(course, "collect", HW)
    # Leave what that version left: marker files, and none of today's rows.
    misread = load_course(course).read_time(stamp).timestamp()
    (course / "grading/attempts/ann" / HW / f".seen-{misread}").write_text("ann")
    (course / "grading/submitted/ann" / HW / "exchange_timestamp.txt").write_text(stamp)
    (course / "grading/gradebook.db").unlink()
    grade(course)
    assert exported(course, HW)["ann"]["score"] == ""
    assert f"autograder collect {HW}" in run(course, "status")
    assert "had been read in the wrong zone" in run(course, "collect", HW)
    assert "wrong zone" not in run(course, "collect", HW)
    grade(course)
    assert exported(course, HW)["ann"]["score"] == "8.0"
    run(course, "feedback", HW, "--release")
    assert "8 / 10" in server.feedback("ann", stamp)
