"""Limits the files that student code can reach, by running it as a user who owns nothing.

This is for a container where we are root and the kernel has no Landlock, as on Gradescope. It is
weaker than Landlock: outside the course, the code can read whatever any user of the machine can.
"""

import os
import socket
import stat
from collections.abc import Iterable
from pathlib import Path

from autograder.errors import UserError

USER_IDS = range(61184, 65520)  # by convention never given to a person
_OTHERS_MAY_LIST_OR_WRITE = stat.S_IROTH | stat.S_IWOTH


class UserGuard:
    """Runs each child as a user and group that no other process on this machine has."""

    def __init__(self) -> None:
        self._claimed_by = 0  # the warm parent; a copy of it needs an id of its own

    def _claim_id(self) -> None:
        # Binding an abstract name claims the id until this process ends, and leaves no file.
        self._claim = socket.socket(socket.AF_UNIX)
        self._id = next(each for each in USER_IDS if self._try_to_claim(each))
        self._claimed_by = os.getpid()

    def _try_to_claim(self, user_id: int) -> bool:
        try:
            self._claim.bind(f"\0autograder-user-{user_id}")
        except OSError:
            return False
        return True

    def prepare(self, scratch: str) -> None:
        """Give the scratch folder, and all that was put there, to the next child."""
        if self._claimed_by != os.getpid():
            self._claim_id()
        for path in (Path(scratch), *Path(scratch).rglob("*")):
            os.lchown(path, self._id, self._id)

    def enter(self) -> None:
        """Give up root for good."""
        self._claim.close()
        os.umask(0o077)
        os.setgroups([])
        os.setresgid(self._id, self._id, self._id)
        os.setresuid(self._id, self._id, self._id)


def close_to_others(secrets: Iterable[Path], readable: Iterable[Path]) -> None:
    """Change file modes so that other users reach nothing in `secrets` but the `readable` parts."""
    kept = {path.resolve() for path in readable}
    try:
        for secret in secrets:
            if secret.exists():
                _close(secret.resolve(), kept)
    except OSError as error:
        raise UserError(f"{error.filename} cannot be closed to student code: {error}") from None


def _close(path: Path, kept: set[Path]) -> None:
    if path in kept:
        return
    mode = stat.S_IMODE(path.stat().st_mode)
    leads_to_kept = any(each.is_relative_to(path) for each in kept)
    closed = mode & ~(_OTHERS_MAY_LIST_OR_WRITE if leads_to_kept else stat.S_IRWXO)
    if closed != mode:
        path.chmod(closed)
    if leads_to_kept:
        for child in path.iterdir():
            if not child.is_symlink():
                _close(child, kept)


def require_reachable(paths: Iterable[Path]) -> None:
    """Refuse libraries that an unprivileged user could not import, such as those under /root."""
    for path in paths:
        for folder in (path.resolve(), *path.resolve().parents):
            if folder.is_dir() and not folder.stat().st_mode & stat.S_IXOTH:
                raise UserError(
                    f"Student code would run as an unprivileged user, who needs {path}, but "
                    f"{folder} is closed to other users. Move it, or run `chmod o+x {folder}`."
                )
