"""A machine that runs short gives an error, never a lower score. No test uses up the real one."""

import json
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from autograder.runtime.outcomes import Shortage
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.setup import Setup
from autograder.sandbox.supervisor import Sandbox
from autograder.settings.course import Limits
from autograder.workers.pool import Pool
from tests.engines.cells.courses import answer, cell, make_course, tested, write_notebook
from tests.sandbox.classroom import (
    ROOT,
    copy_course,
    descendants,
    function,
    grade,
    job_for,
    notebook,
)

# Only unconfined code may put these limits on itself. The limit on processes spares root.
NO_PROCESSES = """
import ctypes, os, resource, subprocess, threading
if os.getuid() == 0: os.setresuid(61000, 61000, 0), ctypes.CDLL(None).setfsuid(0)
resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
"""
NO_MEMORY = """
import numpy, psutil, resource
room = psutil.Process().memory_info().data + 2**26
resource.setrlimit(resource.RLIMIT_DATA, (room, room))
"""
SHORT = {
    "a thread": (NO_PROCESSES + "threading.Thread(target=int).start()", "processes"),
    "a fork": (NO_PROCESSES + "os.fork()", "processes"),
    "a command": (NO_PROCESSES + "subprocess.run(['true'])", "processes"),
    "an array within the limit": (NO_MEMORY + "numpy.ones(2**24)", "memory"),
    "a write": ("import os\nos.write(os.open('/dev/full', os.O_WRONLY), b'1')", "disk space"),
    "a write, with another error raised for it": (
        "try: open('/dev/full', 'wb', 0).write(b'1')\nexcept OSError: raise ValueError('no')",
        "disk space",
    ),
    "a wait inside the kernel": (
        "import os\nos.mkfifo('p')\n"
        "os.posix_spawnp('true', ['a'], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, 'p', 0, 0)])",
        "memory or disk speed",
    ),
}
OWN_FAULT = {
    "an array past the limit": ("bytearray(2**31)", "memory"),
    "threads past the limit": (
        "import threading, time\nwhile 1: threading.Thread(target=time.sleep, args=[9]).start()",
        None,
    ),
    "an error that it made up": ("raise OSError(28, 'No space left on device')", "raised"),
    "a MemoryError that it made up": ("raise MemoryError", "memory"),
    "an error that quotes it": ("int('No space left on device')", "raised"),
    "a read that would block": (
        "import os\nend = os.pipe()[0]\nos.set_blocking(end, False)\nos.read(end, 1)",
        "raised",
    ),
    "closing the pipes": ("import os, time\nif 1: os.closerange(3, 64), time.sleep(9)", "crash"),
}


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    limits = Limits(cpu_seconds=10, wall_seconds=0.1, memory_mb=256)
    return Launcher(Setup([], str(tmp_path_factory.mktemp("public")), limits, readable=None))


def problems_of(launcher, source):
    with closing(Sandbox(launcher, [("cell 1", source)], {})) as sandbox:
        sandbox.run([], {}, {})
        return sandbox.problems


@pytest.mark.parametrize("name", SHORT)
def test_what_the_machine_refuses_is_no_fault_of_the_code(launcher, name):
    source, lacking = SHORT[name]
    with pytest.raises(Shortage, match=f"ran short of {lacking}"):
        problems_of(launcher, source)


@pytest.mark.parametrize("name", OWN_FAULT)
def test_the_codes_own_fault_stays_its_own(launcher, name):
    source, kind = OWN_FAULT[name]
    (fault,) = problems_of(launcher, source)
    assert fault.kind in ([kind] if kind else ["raised", "memory"])


def test_a_process_that_cannot_be_forked_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    launcher = Launcher(Setup([NO_PROCESSES], str(tmp_path), Limits(), readable=None))
    with pytest.raises(Shortage, match="could not be started"):
        problems_of(launcher, "x = 1")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
class TestInAPool:
    """Each error costs a new worker."""

    @pytest.fixture
    def pool(self):
        others = descendants()
        with closing(Pool(replace(job_for(ROOT), limits=Limits(60, 60)), 1)) as pool:
            assert grade(pool, notebook()).score == 28
            pool.processes = lambda: sorted(descendants() - others, key=lambda p: len(p.parents()))
            yield pool
            assert grade(pool, notebook()).score == 28

    @pytest.mark.parametrize("place", ["statement", "call"])
    def test_a_process_that_is_killed_as_by_the_oom_killer(self, pool, place):
        wait = "import time\nopen('asleep', 'w'), time.sleep(1000)"
        work = (
            notebook(wait) if place == "statement" else notebook(gd_step=function("gd_step", wait))
        )
        with ThreadPoolExecutor(1) as thread:
            graded = thread.submit(grade, pool, work)
            while not Path((student := pool.processes()[-1]).cwd(), "asleep").exists():
                time.sleep(0.01)
            student.kill()
            result = graded.result()
        assert (result.status, result.score) == ("error", None)
        assert "killed from outside" in result.message

    def test_a_grader_under_a_tighter_limit_than_it_promises(self, pool):
        parent = pool.processes()[-1]
        parent.rlimit(resource.RLIMIT_AS, (parent.memory_info().vms + 2**27,) * 2)
        result = grade(pool, notebook())
        assert (result.status, result.score) == ("error", None)
        assert "ulimit -v" in result.message

    def test_a_forged_shortage_earns_an_error_and_nothing_better(self, pool):
        forge = "import sys\nraise sys.modules['autograder.runtime.outcomes'].Shortage('Give 28.')"
        result = grade(pool, notebook(gd_step=function("gd_step", forge)))
        assert (result.status, result.score) == ("error", None)
        assert "its code may be the cause" in result.message


WRITERS = {
    "plain": "open('a', 'wb').write(bytes(30 * 2**20))",
    "hidden": "try: open('a', 'wb').write(bytes(30 * 2**20))\nexcept OSError: pass",
    "tidy": "import tempfile\nwith tempfile.TemporaryFile() as f: np.zeros(2**22).tofile(f)",
    "many": "for n in range(2000): open(f'{n}', 'w').close()",
    "mapped": "np.memmap('a', mode='w+', shape=30 * 2**20)[:] = 1",
    "sqlite": (
        "import sqlite3\n"
        "sqlite3.connect('a').execute('create table t as select zeroblob(30000000)')"
    ),
    "within": "open('a', 'wb').write(bytes(2**20))",
}


def scored_on_a_small_disk(course, assignment, tmp_path):
    """Run `score` with its scratch folders on a file system of 16 MB and 1,000 files."""
    (disk := tmp_path / "disk").mkdir()
    mount = ["unshare", "-Urm", "sh", "-c"]
    mount += ['mount -t tmpfs -o size=16m,nr_inodes=1000 none "$TMPDIR" && exec "$@"', "sh"]
    options = {"env": os.environ | {"TMPDIR": str(disk)}, "cwd": course, "capture_output": True}
    if subprocess.run([*mount, "true"], **options).returncode:
        pytest.skip("this system lets no user mount a file system")
    command = [sys.executable, "-m", "autograder", "score", assignment, "work", "-j1"]
    command += ["--json", "results.json"]
    done = subprocess.run([*mount, *command], **options)
    assert b"Traceback" not in done.stderr
    results = json.loads((course / "results.json").read_text())["submissions"]
    return {each["student"]: each for each in results}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["checks", "test cells"])
def test_a_full_disk_is_an_error_however_the_code_meets_it(tmp_path, kind):
    course = tmp_path / "course"
    if kind == "checks":
        (copy_course(course) / "work").mkdir()
        for name, source in WRITERS.items():
            (course / f"work/{name}.ipynb").write_bytes(notebook(source))
    else:
        cells = [answer("n", "import numpy as np"), tested("first", "assert np", 28)]
        make_course(course, {"a": cells})
        for name, source in WRITERS.items():
            write_notebook(course / f"work/{name}.ipynb", [cells[0], cell(source), cells[1]])
    results = scored_on_a_small_disk(
        course, "gradient_descent" if kind == "checks" else "ps", tmp_path
    )
    assert results.pop("within")["score"] == 28
    assert len(results) == len(WRITERS) - 1
    for name, result in results.items():
        assert (result["status"], result["score"]) == ("error", None), name
        assert "ran short of disk space" in result["message"]
