"""A machine like Gradescope's: we are root, and the kernel has no Landlock."""

import errno
import os
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from autograder.errors import UserError
from autograder.sandbox.confine import require_reachable

VERSION = "python{}.{}".format(*sys.version_info)
_REFUSE_AND_RUN = f"""
import os, sys, seccompy
calls = seccompy.Filter(seccompy.Action.ALLOW)
calls.errno("landlock_create_ruleset", {errno.ENOSYS})
calls.load()
os.execvp(sys.argv[1], sys.argv[1:])
"""


def run_without_landlock(*command, cwd=None, **variables):
    return subprocess.run(
        [sys.executable, "-c", _REFUSE_AND_RUN, *map(str, command)],
        cwd=cwd,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


@contextmanager
def open_folder():
    """A folder that any user can reach, which pytest's own are not."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def make_venv(folder):
    """Make an environment with our libraries, on a Python that any user can reach."""
    libraries = Path(sysconfig.get_path("purelib"))
    for python in (Path(sys.executable).resolve(), Path("/usr/bin", VERSION)):
        try:
            require_reachable([python, libraries])
        except UserError:
            continue
        if python.exists():
            subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
            own = folder / "lib" / VERSION / "site-packages"
            own.rmdir()
            own.symlink_to(libraries)
            return folder / "bin/python"
    pytest.skip("Python or its libraries are in a folder that other users cannot enter")
