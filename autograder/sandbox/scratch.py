"""The folder in which one student's code runs: made before it starts, removed after it ends."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from autograder.course.assignment import LESSON, VISIBLE_CHECKS
from autograder.sandbox.setup import Setup


class ScratchFolders:
    """Makes folders that hold a link to each file that students were given."""

    def __init__(self, setup: Setup) -> None:
        self._root = os.path.realpath(tempfile.gettempdir())
        self._public = setup.public
        names = setup.shipped
        if names is None:
            unshipped = (LESSON, VISIBLE_CHECKS, "__pycache__")
            names = [name for name in os.listdir(setup.public) if name not in unshipped]
        self._names = names
        folders = {folder for name in self._names for folder in Path(name).parents[:-1]}
        self._folders = sorted(map(str, folders))  # each before those inside it
        self.entries = len(self._names) + len(self._folders)  # in a new folder

    def make(self) -> str:
        scratch = tempfile.mkdtemp(prefix="autograder-", dir=self._root)
        try:
            for folder in self._folders:
                os.mkdir(f"{scratch}/{folder}")
            for name in self._names:
                os.symlink(f"{self._public}/{name}", f"{scratch}/{name}")
        except OSError:
            self.remove(scratch)
            raise
        return scratch

    def remove(self, scratch: str) -> None:
        """Remove a folder, whatever the student's code left in it."""
        try:
            for name in self._names:
                if "/" not in name:  # a folder on the way might have been replaced by a link
                    os.unlink(f"{scratch}/{name}")
            os.rmdir(scratch)
        except OSError:
            # In another process, so that no file's name stays here for a later student to find.
            try:
                for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
                    subprocess.run([*command, scratch], stderr=subprocess.DEVNULL, check=False)
            except OSError:  # no process can start, so this one ends before it forks again
                shutil.rmtree(scratch, ignore_errors=True)
                raise
