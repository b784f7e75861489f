"""How workers start, are replaced and end."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from autograder.submission.model import parse
from tests.engines.checks.workshop import pool_for, write_course
from tests.sandbox.classroom import copy_course, descendants, survivors


@pytest.mark.slow
def test_a_worker_that_spins_in_c_ends_with_its_killed_command(tmp_path):
    spinning = tmp_path / "spinning"
    with (copy_course(tmp_path) / "reference/gradient_descent/solution.py").open("a") as solution:
        solution.write(f"\nopen({str(spinning)!r}, 'w')\nsum(__import__('itertools').count())\n")
    command = [sys.executable, "-m", "autograder", "build", "gradient_descent"]
    with subprocess.Popen(command, cwd=tmp_path) as build:
        while build.poll() is None and not spinning.exists():
            time.sleep(0.05)
        started = psutil.Process(build.pid).children(recursive=True)
        build.kill()
    left = survivors(started)
    for process in left:
        process.kill()
    assert started
    assert left == []


@pytest.mark.slow
def test_copies_of_a_worker_grade_apart_and_outlive_the_original(tmp_path):
    solution = "def f():\n    return 1"
    hidden = '@points(1, exercise="f")\ndef test_one(student):\n    assert student.f() == 1'
    others = descendants()
    with pool_for(write_course(tmp_path, solution, hidden)) as pool:
        pool.size = 3
        pool.warm(3)
        for _ in range(200):  # a warm parent is copied in the background
            if len(started := descendants() - others) >= 6:
                break
            time.sleep(0.05)
        assert len(started) == 6  # three workers, and the warm parent of each
        answers = [parse(f"def f(): return {n % 2}".encode(), "a.py", str(n)) for n in range(12)]
        scores = {int(each.student): each.score for each in pool.map(answers)}
        assert scores == {n: n % 2 for n in range(12)}
        (original,) = (each for each in started if each.ppid() == os.getpid())
        original.kill()
        statuses = [each.status for each in pool.map(answers)]
        assert statuses.count("error") <= 1
        started |= descendants() - others
    assert survivors(started) == []
