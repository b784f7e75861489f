"""What counts as sleep, under a limit on sleep that is far below the one on processor time."""

import sys
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from autograder.sandbox.launcher import Launcher
from autograder.sandbox.setup import Setup
from autograder.sandbox.supervisor import Sandbox
from autograder.settings.course import Limits
from autograder.workers.pool import Pool
from tests.sandbox.classroom import ROOT, busy_cores, function, grade, job_for, notebook

LIMITS = Limits(cpu_seconds=5, wall_seconds=0.2)
IMPORTS = "import ctypes, threading, time\nfrom concurrent.futures import ThreadPoolExecutor"
# A right answer, whose first call takes a while.
SLOW_START = """
    def work(task):
        while time.process_time() < finish: task()
    if "finish" not in globals():
        globals()["finish"] = time.process_time() + 0.3
        {}
    w = np.array(w0, dtype=float)
    for _ in range(n_steps): w = w - lr * grad_fn(w)
    return w
    """
AWAKE = {
    "calling back": "work(lambda: grad_fn(w0))",
    "waiting for a thread at work": "ThreadPoolExecutor(1).submit(work, int).result()",
}
ASLEEP = {
    "between calls back": "while True: time.sleep(0.02), grad_fn(w0)",
    "in a thread": "ThreadPoolExecutor(1).submit(time.sleep, 1000).result()",
    "in the last thread left": """
        threading.Thread(target=time.sleep, args=[1000]).start()
        ctypes.CDLL(None).pthread_exit(0)
        """,
}


@pytest.fixture(scope="module")
def descent():
    def graded(body):
        content = notebook(IMPORTS, gradient_descent=function("gradient_descent", body))
        return grade(pool, content).exercises["gradient_descent"]

    with closing(Pool(replace(job_for(ROOT), limits=LIMITS), 1)) as pool:
        yield graded


@pytest.mark.parametrize("name", AWAKE)
def test_work_is_not_sleep_on_an_idle_or_a_busy_machine(descent, name):
    body = SLOW_START.format(AWAKE[name])
    assert descent(body).score == 4
    with busy_cores():
        assert descent(body).score == 4


@pytest.mark.parametrize("name", ASLEEP)
def test_endless_sleep_is_stopped(descent, name):
    result = descent(ASLEEP[name])
    assert result.score == 0
    assert "after sleeping or waiting for 0.2 s" in result.message


def test_sleep_is_stopped_where_every_process_seems_to_be_running(tmp_path, monkeypatch):
    launcher = Launcher(Setup([], str(tmp_path), LIMITS, readable=None))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(psutil.Process, "status", lambda process: psutil.STATUS_RUNNING)
    with closing(Sandbox(launcher, [("cell 1", "import time\ntime.sleep(20)")], {})) as sandbox:
        sandbox.run([], {}, {})
        assert [fault.kind for fault in sandbox.problems] == ["asleep"]
