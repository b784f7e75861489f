"""Grading stops unless confinement is seen to work."""

import subprocess
import sys

import pytest

from tests.sandbox.classroom import BASE, copy_course

pytestmark = pytest.mark.slow

# The command line, on a kernel that accepts one of the two restrictions and enforces nothing.
ON_A_LYING_KERNEL = """
import sys, seccompy
calls = seccompy.Filter(seccompy.Action.ALLOW)
calls.errno(sys.argv.pop(1), 0)
calls.load()
from autograder.cli import main
main()
"""


@pytest.mark.parametrize(
    ("ignored", "managed"),
    [
        ("landlock_restrict_self", "read a file of the grader's, write to a file of the grader's"),
        ("seccomp", "open a socket, start a process"),
    ],
)
def test_nobody_is_graded_if_a_restriction_does_nothing(tmp_path, ignored, managed):
    ran = tmp_path / "ran"
    (copy_course(tmp_path) / "ada.py").write_text(f"open({str(ran)!r}, 'w')\n{BASE}")
    command = [sys.executable, "-c", ON_A_LYING_KERNEL, ignored]
    command += ["score", "gradient_descent", "ada.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    printed = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 1
    assert f"self-test, so nothing is graded: a confined process could {managed}." in printed
    assert not ran.exists()
