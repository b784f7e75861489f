"""The exchange cycle as on a JupyterHub, with a Unix account for each person.

It runs only as root, makes three accounts with no password or login shell, and removes them again.
"""

import os
import pwd
import secrets
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from autograder.workflow.simulated import filled_in
from tests.support import HW, RIGHT, WRONG, configure, rows_of

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        os.getuid() != 0 or not shutil.which("useradd"), reason="it may not create Unix accounts"
    ),
]


class Account:
    def __init__(self, name, hub):
        self.name, self.home, self.hub = name, hub / name, hub
        self._entry = pwd.getpwnam(name)
        self.home.mkdir(mode=0o700)

    def own_home(self):
        for path in (self.home, *self.home.rglob("*")):
            os.chown(path, self._entry.pw_uid, self._entry.pw_gid)

    def attempt(self, *command, folder=""):
        return subprocess.run(
            command,
            cwd=self.home / folder,
            env={
                "HOME": str(self.home),
                "PATH": f"{self.hub}/env/bin:{sysconfig.get_path('scripts')}:/usr/bin:/bin",
                "JUPYTER_CONFIG_PATH": str(self.hub / "etc"),
                "TMPDIR": str(self.home),
                "PYTHONPATH": str(self.hub / "etc"),
            },
            user=self._entry.pw_uid,
            group=self._entry.pw_gid,
            extra_groups=[],
            umask=0o077,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=200,
        )

    def run(self, module, *arguments, folder=""):
        python = self.hub / "env/bin/python"
        done = self.attempt(python, "-m", module, *arguments, folder=folder)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def can_read(self, path):
        return self.attempt("test", "-r", path).returncode == 0


def install_for_all(account, folder):
    """Make an environment with our packages. Ours may rest on a Python in root's private home."""
    name = "python{}.{}".format(*sys.version_info)
    for python in (sys.executable, f"/usr/bin/{name}"):
        if account.can_read(python):
            subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
            link = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
            (folder / "lib" / name / "site-packages/shared.pth").write_text(link)
            if account.attempt(folder / "bin/python", "-c", "import autograder").returncode == 0:
                return
    pytest.skip("other accounts cannot read this Python or its packages")


@pytest.fixture
def people():
    """An instructor and two students, on a hub that is set up as docs/instructor.md says."""
    with ExitStack() as cleanup:
        hub = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hub-")))
        hub.chmod(0o755)
        (hub / "exchange").mkdir()
        (hub / "exchange").chmod(0o1777)
        shutil.copytree(os.environ["PYTHONPATH"], hub / "etc")  # for a quick start
        (hub / "etc").chmod(0o755)
        (hub / "etc/nbgrader_config.py").write_text(
            'c = get_config()\nc.CourseDirectory.course_id = "course"\n'
            f'c.Exchange.root = "{hub}/exchange"\n'
        )
        accounts = []
        for role in ("instructor", "ann", "bob"):
            name = f"sim-{role}-{secrets.token_hex(3)}"
            made = subprocess.run(["useradd", "--no-create-home", "--shell", "/bin/false", name])
            if made.returncode:
                pytest.skip("it may not create Unix accounts")
            cleanup.callback(subprocess.run, ["userdel", "--force", name], check=True)
            accounts.append(Account(name, hub))
            accounts[-1].own_home()
        install_for_all(accounts[0], hub / "env")
        yield accounts


def test_the_cycle_works_across_accounts_and_shows_nobody_anothers_files(people, released_course):
    instructor, ann, bob = people
    exchange = instructor.hub / "exchange"
    course = shutil.copytree(released_course, instructor.home / "course")
    configure(course, f'exchange = "{exchange}"')
    instructor.own_home()

    def teach(*arguments):
        return instructor.run("autograder", *arguments, folder="course")

    teach("release", HW, "--force")
    for student, answers in ((ann, RIGHT), (bob, WRONG)):
        student.run("nbgrader", "fetch_assignment", HW)
        path = student.home / HW / f"{HW}.ipynb"
        path.write_bytes(filled_in(path.read_bytes(), answers, "YOUR ANSWER HERE"))
        student.run("nbgrader", "submit", HW)
    assert "Collected 2" in instructor.run("nbgrader", "collect", HW, folder="course")
    teach("grade", HW)
    assert "Released: 2" in teach("feedback", HW, "--release")
    teach("export", HW, "--output", "grades.csv")
    grades = {id: row["score"] for id, row in rows_of(course / "grades.csv").items()}
    assert grades == {ann.name: "8.0", bob.name: "4.0"}
    for student, total in ((ann, "8 / 10"), (bob, "4 / 10")):
        student.run("nbgrader", "fetch_feedback", HW)
        (page,) = student.home.glob(f"{HW}/feedback/*/*.html")
        assert total in page.read_text()

    assert bob.can_read(exchange / "course/outbound" / HW)
    for private in (
        exchange / "course/inbound",
        exchange / "course/feedback",
        course / "reference" / HW / "solution.py",
        course / "grading/gradebook.db",
    ):
        assert private.exists()
        assert not bob.can_read(private)

    bob.run("nbgrader", "submit", HW, f"--student={ann.name}")
    teach("collect", HW)
    teach("grade", HW)
    assert f"{ann.name} was handed in from the account {bob.name}" in teach("doubts")

    assert instructor.attempt("chmod", "-R", "a-w", "course").returncode == 0  # the term's archive
    report = Path(teach("report", HW).split()[-1])
    assert bob.name in report.read_text()
    assert not bob.can_read(report)
