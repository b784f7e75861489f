"""Without confinement, student code can tell the test what happened to it, through a file."""

import errno
import json
import select
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from autograder.sandbox.confine import obstacle
from autograder.settings.course import Limits
from autograder.workers.pool import Pool
from tests.sandbox.classroom import (
    BASE,
    copy_course,
    function,
    grade,
    job_for,
    notebook,
    survivors,
)
from tests.sandbox.guards import ATTEMPTS, scene_in

# The command line, in a process whose kernel seems to have no Landlock.
WITHOUT_LANDLOCK = f"""
import seccompy
calls = seccompy.Filter(seccompy.Action.ALLOW)
calls.errno("landlock_create_ruleset", {errno.ENOSYS})
calls.load()
from autograder.cli import main
main()
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with scene_in(tmp_path_factory.mktemp("course")) as scene:
        yield scene


@pytest.fixture(scope="module")
def pool(scene):
    with closing(Pool(job_for(scene.root, unconfined=True), 1)) as pool:
        yield pool


def tally(path, text="'.'"):
    return f"with open({str(path)!r}, 'a') as log: log.write({text})\n"


def test_only_confinement_stops_what_the_guard_tests_try(scene, pool):
    result = grade(pool, scene.notebook(*ATTEMPTS.values()))
    assert (result.score, result.notes) == (28, ())
    assert len(select.select(scene.listeners, [], [], 0)[0]) == len(scene.listeners)


def test_shell_escapes_still_do_nothing(pool, tmp_path):
    touch = f"touch {tmp_path}/touched"
    escapes = [f"{start}{touch}" for start in ("!", "x = !", "%sx ", "%%bash\n", "%%script sh\n")]
    result = grade(pool, notebook(*escapes))
    assert (result.score, result.notes) == (28, ())
    assert list(tmp_path.iterdir()) == []


def test_forked_processes_and_the_scratch_folder_are_removed(pool, tmp_path):
    source = "import os, time\npid = os.fork() or time.sleep(1000)\nos.mkdir('shut', 0)\n"
    log = tmp_path / "log"
    assert grade(pool, notebook(source + tally(log, "f'{pid} {os.getcwd()}'"))).notes == ()
    pid, scratch = log.read_text().split(" ", 1)
    assert survivors([each for each in psutil.process_iter() if each.pid == int(pid)]) == []
    assert not (tmp_path / scratch).exists()


@pytest.mark.parametrize(
    ("callers", "score"),
    [({}, 24), ({"bce_gradient": function("bce_gradient", "return X.T @ sigmoid(X @ w)")}, 20)],
    ids=["right caller", "wrong caller"],
)
def test_an_endless_function_is_stopped_once(pool, tmp_path, callers, score):
    calls, loads = tmp_path / "calls", tmp_path / "loads"
    endless = function("sigmoid", tally(calls) + "while True: pass")
    result = grade(pool, notebook(tally(loads), sigmoid=endless, **callers))
    assert (result.score, result.exercises["sigmoid"].mistake) == (score, "timeout")
    assert (calls.read_text(), loads.read_text()) == (".", "..")


def test_a_scratch_cell_is_not_tried_again_after_a_restart(pool, tmp_path):
    dies = "import os\nif True:\n    " + tally(tmp_path / "runs") + "    os._exit(0)"
    result = grade(pool, notebook(dies, bce_loss=function("bce_loss", "os._exit(0)")))
    assert (result.score, (tmp_path / "runs").read_text()) == (24, ".")


def test_an_import_that_never_ends_costs_that_import_only(scene):
    job = job_for(scene.root, unconfined=True)
    content = notebook("%%writefile mine.py\nimport time\ntime.sleep(1000)", "import mine")
    with closing(Pool(replace(job, limits=Limits(wall_seconds=0.1)), 1)) as pool:
        result = grade(pool, content)
    assert (result.score, len(result.notes), result.for_staff) == (28, 1, ())
    assert "(`import mine`) after sleeping" in result.notes[0]


def test_a_notebook_full_of_fatal_cells_is_restarted_only_so_often(pool):
    fatal = ["os._exit(0)", "x = os._exit(0)"] * 50
    result = grade(pool, notebook("import os", *fatal))
    assert (result.score, len(result.notes)) == (28, 6)
    assert "parts of it were skipped" in result.for_staff[0]


def test_a_system_that_cannot_confine_grades_only_when_told_to(tmp_path):
    (copy_course(tmp_path) / "ada.py").write_text(BASE)
    command = [sys.executable, "-c", WITHOUT_LANDLOCK, "score", "gradient_descent", "ada.py"]
    command += ["--json", "out.json"]

    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 1
    assert "cannot be confined here: this kernel or container has no Landlock" in refused.stderr
    assert "--unconfined" in refused.stderr
    assert not (tmp_path / "out.json").exists()

    subprocess.run([*command, "--unconfined"], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "out.json").read_text())["submissions"][0]["score"] == 28


def test_other_systems_cannot_confine(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert obstacle() == "confinement needs Linux"
