"""The grader's own processes: their memory, and how they end."""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from autograder.sandbox.confine import readable_paths
from autograder.settings.course import Limits
from autograder.workers.pool import Pool
from tests.sandbox.classroom import (
    LIMITS,
    ROOT,
    descendants,
    function,
    grade,
    job_for,
    notebook,
    survivors,
)


@pytest.fixture(scope="module")
def pool():
    """Nothing here is meant to run out of time."""
    limits = Limits(cpu_seconds=60, wall_seconds=60, memory_mb=LIMITS.memory_mb)
    with closing(Pool(replace(job_for(ROOT), limits=limits), 1)) as pool:
        pool.others = descendants()
        yield pool


def processes_of(pool):
    """The worker, its warm parent, and the student's process if there is one."""
    return sorted(descendants() - pool.others, key=lambda process: len(process.parents()))


def peak_mb(process):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
    )


def test_memory_does_not_grow_with_what_is_printed_or_returned(pool):
    def flood(mb, salt):
        prints = f"for _ in range({mb}): print(TEXT), os.write(1, DATA), os.write(2, DATA)"
        content = notebook(
            f"import os\nTEXT, DATA = 'x' * 2**20, b'x' * 2**20\n{prints}",
            sigmoid=function("sigmoid", f"{prints}\nreturn np.broadcast_to(0.0, {mb} * 2**17)"),
            bce_loss=function("bce_loss", "raise ValueError(TEXT)"),
            gd_step=function("gd_step", f"return np.full(400_000, {salt}.0)"),  # within the limit
        )
        result = grade(pool, content)
        assert result.score == 16
        assert len(msgspec.json.encode(result)) < 20_000
        return [peak_mb(process) for process in processes_of(pool)]

    before = [flood(1, salt) for salt in range(3)][-1]
    after = [flood(mb, salt) for salt, mb in enumerate([1000, 1, 1, 1, 1, 1, 1, 1], 3)][-1]
    assert len(after) == 2
    assert after == pytest.approx(before, abs=20)  # the replies, if kept, would add 50 MB


def test_a_call_back_cannot_exhaust_the_grader(pool):
    body = "return grad_fn(np.zeros((500_000, 1)))"
    result = grade(pool, notebook(gradient_descent=function("gradient_descent", body)))
    assert (result.status, result.score) == ("graded", 24)


@pytest.mark.parametrize("victim", ["warm parent", "worker"])
def test_a_killed_process_is_an_error_and_leaves_no_other_behind(pool, victim):
    assert grade(pool, notebook()).score == 28  # after the first kill, on a new worker
    with ThreadPoolExecutor(1) as thread:
        graded = thread.submit(
            grade, pool, notebook("import time\nopen('asleep', 'w')\ntime.sleep(1000)")
        )
        while not graded.done():
            processes = processes_of(pool)
            if len(processes) == 3 and Path(scratch := processes[2].cwd(), "asleep").exists():
                break
            time.sleep(0.01)
        processes[victim == "warm parent"].kill()
        assert (graded.result().status, graded.result().score) == ("error", None)
    assert survivors(processes) == []
    if victim == "worker":
        assert not Path(scratch).exists()
    else:
        shutil.rmtree(scratch)  # it is the warm parent that removes it


def test_a_course_among_the_libraries_is_left_out(tmp_path, monkeypatch):
    for name in ("package", "courses/ours/reference", "courses/ours/.venv/site"):
        (tmp_path / name).mkdir(parents=True)
    course = tmp_path / "courses/ours"
    (tmp_path / "shortcut").symlink_to(course)
    monkeypatch.setattr("site.getsitepackages", lambda: [tmp_path, course / ".venv/site"])
    paths = [Path(path) for path in readable_paths([course])]
    inside = {path for path in paths if path.is_relative_to(tmp_path)}
    assert inside == {tmp_path / "package", course / ".venv/site"}
