"""Limits the files that student code can reach, with the kernel's Landlock."""

import os

from landlockpy import AccessFS, Ruleset

# What a process may learn about itself. scikit-learn finds its BLAS library in `maps`.
OWN_PROC_FILES = ("/proc/self/maps", "/proc/self/stat", "/proc/self/statm", "/proc/self/status")

_READ_FOLDER = AccessFS.READ_FILE | AccessFS.READ_DIR
_READ_AND_WRITE = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_SCRATCH = (
    _READ_FOLDER
    | _READ_AND_WRITE
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.REMOVE_DIR
    | AccessFS.REFER  # moving a file to another folder
)


class LandlockGuard:
    """Lets a child read the given paths and write in its scratch folder, and nothing else."""

    def __init__(self, readable: list[str]) -> None:
        self._rules = [
            (path, _READ_FOLDER if os.path.isdir(path) else AccessFS.READ_FILE) for path in readable
        ]
        self._rules.append((os.devnull, _READ_AND_WRITE))
        self._proc_files = [path for path in OWN_PROC_FILES if os.path.exists(path)]
        self._ruleset = Ruleset()

    def prepare(self, scratch: str) -> None:
        """Build the rules for the next child.

        The parent does this, because a forked child is slow to touch new memory.
        """
        self._ruleset.close()
        self._ruleset = Ruleset()
        for path, access in [*self._rules, (scratch, _SCRATCH)]:
            self._ruleset.allow_path(path, access)

    def enter(self) -> None:
        """Put this process under the rules for good."""
        with self._ruleset:
            for path in self._proc_files:
                # A rule is tied to an inode, and /proc may make a new one for a file that nobody
                # holds. So this descriptor stays open.
                os.open(path, os.O_PATH)
                self._ruleset.allow_path(path, AccessFS.READ_FILE)
            self._ruleset.restrict()
