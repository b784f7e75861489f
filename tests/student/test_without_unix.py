"""The student's side needs nothing that only Unix has."""

import subprocess
import sys

import pytest

from tests.support import HW, WRONG, notebook

# Libraries choose their imports by sys.platform, so they come in before Unix's names go.
WITHOUT_UNIX = """
import click, filelock, hypothesis, IPython, numpy as np, pytest, rich.console
import matplotlib.pyplot, os, signal, socket, sys
for name in "fcntl grp pty pwd resource termios tty landlockpy seccompy".split():
    sys.modules[name] = None
on_windows = "SIGABRT SIGFPE SIGILL SIGINT SIGSEGV SIGTERM SIG_DFL SIG_IGN".split()
for name in list(vars(signal)):
    if name.startswith(("SIG", "ITIMER", "pthread", "setitimer", "alarm")):
        if name not in on_windows:
            delattr(signal, name)
for name in "fork geteuid getgid killpg mkfifo sched_getaffinity O_NOFOLLOW O_NONBLOCK".split():
    delattr(os, name)
del socket.AF_UNIX

from autograder import check
from autograder.cli import main
exec(sys.argv.pop())
check("penalty_gradient")
try:
    main()
finally:
    print("Of the sandbox:", [each for each in sys.modules if "autograder.sandbox" in each])
"""


@pytest.mark.slow
def test_both_ways_to_check_work_where_the_names_of_unix_are_missing(course):
    folder = course / "grading/release" / HW
    (folder / "mine.ipynb").write_bytes(notebook(course, WRONG))
    command = [sys.executable, "-c", WITHOUT_UNIX, "check", "mine.ipynb", "\n".join(WRONG.values())]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.stderr, done.returncode) == ("", 1)
    assert done.stdout.count("Yours lacks the 2") == 2
    assert "Of the sandbox: []" in done.stdout
