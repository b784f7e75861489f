"""The guards, and the pages beside the marking screen, over plain HTTP."""

import html
import re
import shutil
import subprocess
import time
from contextlib import suppress

import pytest
import requests

from autograder.web.server import MAX_REQUEST_MB, ROUTES
from tests import support
from tests.support import HW, RIGHT, WRONG, exported, notebook, page_of, place, run
from tests.web.site import HOSTILE_FILE, HOSTILE_SVG, Client, serving
from tests.workflow.test_watch import ask

pytestmark = pytest.mark.slow

HOME = f"assignments/{HW}"


@pytest.fixture
def owner(server):
    return Client(server.link).log_in()


def run_step(client, step):
    client.post(f"{HOME}/step", step=step).raise_for_status()
    return outcome(client)


def outcome(client):
    while client.get(f"{HOME}/step").json()["running"]:
        time.sleep(0.3)
    return client.get(HOME).text


def test_nothing_shows_without_a_login(server):
    stranger = Client(server.link)
    for route in [*ROUTES.keys() - {"login", "oauth_callback"}, "no/such/page"]:
        path = route.replace("([^/]+)", HW, 1).replace("([^/]+)", "sample_a")
        for reply in (stranger.get(path), stranger.post(path)):
            assert reply.status_code == 401, path
            assert HW not in reply.text and "sample" not in reply.text


def test_the_host_the_origin_and_the_pages_token_are_checked(owner):
    assert owner.call("open", {}).ok
    assert owner.get("", Host="rebound.example").status_code == 403
    assert owner.get("", **{"Sec-Fetch-Mode": "cors"}).status_code == 403
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": None}, {"X-CSRF-Token": "ü"}):
        assert owner.call("open", {}, **headers).status_code == 403
    assert "script-src 'self';" in owner.get("").headers["Content-Security-Policy"]


def test_a_ta_makes_no_link_and_adds_no_code_and_no_token_is_stored_or_logged(server, owner):
    ta = Client(owner.link_for("Tess")).log_in()
    assert "has a link already" in owner.post("staff", name="tess").text
    for path in ("staff", f"{HOME}/mistake?question=penalty"):
        assert (ta.get(path).status_code, ta.post(path, name="x").status_code) == (403, 403)
    kept = (server.root / "grading/logins.json").read_text() + server.log.read_text()
    assert "Tess" in kept and "/login" in kept
    assert owner.token not in kept and ta.token not in kept


def test_bad_requests_get_a_sentence(server, owner):
    for name, body in (("save", {"changes": 1}), ("open", {"submission": "x"}), ("rubric", [])):
        reply = owner.call(name, body)
        assert (reply.status_code, list(reply.json())) == (400, ["error"])
    assert "no assignment" in owner.get("assignments/..%2Fgrading").text
    assert owner.get(f"{HOME}/students/sample_a/file?attempt=1&name=../x").status_code == 404
    with suppress(requests.ConnectionError):  # it may hang up while we are still sending
        assert not owner.call("open", {"after": "x" * MAX_REQUEST_MB * 2**20}).ok
        assert "Traceback" not in server.log.read_text()


def test_names_reach_the_browser_only_when_asked_for(owner):
    assert "sample_" not in owner.call("open", {}).text
    assert "sample_" not in owner.get(f"{HOME}/answers?question=shrinking").text
    assert "sample_" in owner.call("open", {}, question="shrinking&names=1").text


def test_a_students_work_and_files_and_the_report_are_shown_inert(owner):
    page = owner.get(f"{HOME}/students/sample_c").text
    assert HOSTILE_FILE not in page and html.escape(HOSTILE_FILE) in page
    download = owner.get(html.unescape(re.search(r'href="/([^"]*\.svg)"', page)[1]))
    assert download.text == HOSTILE_SVG
    assert download.headers["Content-Disposition"].startswith("attachment;")
    for path, words in (("students/sample_c/work", "lacks the 2"), ("report", "sample_c/work")):
        reply = owner.get(f"{HOME}/{path}")
        assert words in reply.text
        assert "sandbox" in reply.headers["Content-Security-Policy"]
    assert "sample_f" in owner.get(f"{HOME}/students").text


def test_a_doubt_is_settled_and_undone(server, owner):
    support.grade_by_hand(server.root, "sample_a", "shrinking", 7)
    form = dict(
        re.findall(r'name="(group|student)" value="(.*?)"', owner.get(f"{HOME}/doubts").text)
    )
    assert exported(server.root, HW)["sample_a"]["score"] == ""
    owner.post(f"{HOME}/doubts", choice="cap", reason="A typo.", **form).raise_for_status()
    assert exported(server.root, HW)["sample_a"]["score"] == "10.0"
    assert "A typo." in owner.get(f"{HOME}/doubts?settled=1").text
    owner.post(f"{HOME}/doubts", **form).raise_for_status()
    assert exported(server.root, HW)["sample_a"]["score"] == ""


def test_the_steps_of_a_day_and_a_named_mistake(graded_class, tmp_path):
    root = shutil.copytree(graded_class, tmp_path / "course")
    place(root, "sample_g", notebook(root, RIGHT))
    with serving(root) as server:
        owner = Client(server.link).log_in()
        assert "Collected 0." in run_step(owner, "Collect")
        assert "Graded 1 now. Unchanged: 6." in run_step(owner, "Grade")

        groups = owner.get(f"{HOME}/answers?question=penalty").text
        address = (
            f"{HOME}/mistake?question=penalty&group={re.search('group=([0-9a-f]+)', groups)[1]}"
        )
        draft = re.search(r'(?s)name="source".*?>(.*?)</textarea>', owner.get(address).text)[1]
        form = {"hint": 'You "cube" w. See `a<b`.', "source": html.unescape(draft)}
        assert "already" in owner.post(address, name="two left out", **form).text
        owner.post(address, name="Cubes", **form).raise_for_status()
        assert "Graded 7 now." in outcome(owner)
        assert "See <code>a&lt;b</code>." in owner.get(f"{HOME}/answers?question=penalty").text
        assert "Pages written: 7." in run_step(owner, "Release feedback")
        assert "cube&#34; w." in page_of(root, "sample_f").read_text()

        assert "Scores written: 3. Left blank: 4." in run_step(owner, "Export")
        run(root, "export", HW, "--output", tmp_path / "grades.csv")
        assert owner.get(f"{HOME}/grades").content == (tmp_path / "grades.csv").read_bytes()


@pytest.mark.parametrize(
    ("step", "arguments", "name"),
    [
        ("Export by question", (HW, "--by-question"), f"{HW}-by-question.csv"),
        ("Export the term's totals", ("--totals",), "totals.csv"),
    ],
)
def test_the_other_exports_are_the_commands(server, owner, tmp_path, step, arguments, name):
    assert "Download the file" in run_step(owner, step)
    run(server.root, "export", *arguments, "--output", tmp_path / name)
    download = owner.get(f"{HOME}/grades")
    assert download.content == (tmp_path / name).read_bytes()
    assert name in download.headers["Content-Disposition"]


def test_next_group_goes_past_unfinished_groups_and_ends(course):
    for number in range(6):
        place(course, f"sample_{number}", notebook(course, RIGHT, f"Thought {number // 2}."))
    support.grade(course, "--jobs", 1)
    with serving(course) as server:
        owner, address, seen = Client(server.link).log_in(), f"{HOME}/mark?question=shrinking", []
        while "/mark?" in address and len(seen) < 9:
            following = re.search(r'data-next-group="/(.*?)"', owner.get(address).text)[1]
            seen.append(address := html.unescape(following))
    assert len(seen) == len(set(seen)) == 4  # three groups, and then the list of answers


def test_work_is_answered_as_it_arrives_with_watch(course):
    with serving(course, "--watch") as server:
        assert "lacks the 2" in ask(course, "sample_a", WRONG)
        assert "Watching the exchange" in Client(server.link).log_in().get("").text


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_is_served_and_failed_logins_are_limited(course, tmp_path):
    pem = tmp_path / "both.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    pem.write_bytes(key.read_bytes() + certificate.read_bytes())
    with serving(course, "--certificate", pem) as server:
        owner = Client(server.link, verify=certificate).log_in()
        assert all(cookie.secure for cookie in owner.session.cookies)
        stranger = Client(server.link, verify=certificate)
        codes = [stranger.post("login", token=f"guess{n}").status_code for n in range(22)]
        assert codes == [401] * 20 + [429] * 2
        assert HW in owner.get(HOME).text
