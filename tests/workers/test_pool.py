"""Workers do not outlive the command that started them."""

import subprocess
import sys
import time

import psutil
import pytest

from tests.sandbox.classroom import copy_course, survivors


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
