"""Runs `autograder serve` on a simulated class, and talks to it as a browser does."""

import re
import subprocess
from contextlib import contextmanager

import requests

from tests.support import HW, RIGHT, SCRIPTS, WRONG, grade, notebook, place

SAME = "It shrinks every weight."
HOSTILE = (
    "By $1 - 2\\eta\\lambda$. <script>window.hit = 1</script> <img src=x onerror='window.hit = 1'> "
    "[link](javascript:void(window.hit=1))"
)
HOSTILE_FILE = "<img src=x onerror=window.hit=1>.svg"
HOSTILE_SVG = '<svg xmlns="http://www.w3.org/2000/svg"><script>top.hit = 1</script></svg>'
ODD = RIGHT | {
    "penalty": "def cube(w):\n    return np.abs(w) ** 3\n\n"
    "def penalty(w, strength):\n    return strength * np.sum(cube(w) + np.sin(w))"
}
WORK = {
    "sample_a": (RIGHT, SAME),
    "sample_b": (WRONG, SAME),
    "sample_c": (WRONG, HOSTILE),
    "sample_d": (WRONG, "Nothing changes."),
    "sample_e": (ODD, "YOUR ANSWER HERE"),
    "sample_f": (ODD, "YOUR ANSWER HERE"),
}


def grade_class(root):
    for student, (answers, writing) in WORK.items():
        folder = place(root, student, notebook(root, answers, writing))
        if writing == HOSTILE:
            (folder / HOSTILE_FILE).write_text(HOSTILE_SVG)
    grade(root, "--jobs", 1)
    return root


class Server:
    """The real command, in a process of its own. All that it prints but the link is in `log`."""

    def __init__(self, root, *options):
        self.root, self.log, self._options = root, root.parent / "serve.log", options
        self.start(0)

    def start(self, port):
        command = [SCRIPTS / "autograder", "serve", "--verbose", "--port", str(port)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, *self._options], cwd=self.root, stdout=subprocess.PIPE, stderr=log
            )
        printed = [self.process.stdout.readline().decode().strip() for _ in range(2)]
        assert "#" in printed[1], self.log.read_text()
        self.link = printed[1]
        self.base = self.link.partition("/login")[0]
        self.port = int(self.base.rpartition(":")[2])

    def stop(self):
        self.process.terminate()
        assert self.process.wait(120) == 0, self.log.read_text()


@contextmanager
def serving(root, *options):
    server = Server(root, *options)
    try:
        yield server
    finally:
        server.stop()


class Client:
    """One browser, without scripts."""

    def __init__(self, link, **settings):
        self.base, self.token = link.split("/login#")
        self.session, self.csrf, self._settings = requests.Session(), "", settings
        self.session.trust_env = False
        self.session.headers["Origin"] = self.base

    def log_in(self):
        self.post("login", token=self.token).raise_for_status()
        self.csrf = re.search(r'data-csrf="(\w+)"', self.get("").text)[1]
        return self

    def ask(self, method, path, **request):
        return self.session.request(method, f"{self.base}/{path}", **self._settings, **request)

    def get(self, path, **headers):
        return self.ask("GET", path, headers=headers)

    def post(self, path, **form):
        return self.ask("POST", path, data={"csrf": self.csrf} | form)

    def call(self, name, body, question="shrinking", **headers):
        headers = {"Accept": "application/json", "X-CSRF-Token": self.csrf} | headers
        path = f"assignments/{HW}/{name}?question={question}"
        return self.ask("POST", path, json=body, headers=headers)

    def link_for(self, name):
        return re.search(r'id="new-link".* value="(.*?)"', self.post("staff", name=name).text)[1]
