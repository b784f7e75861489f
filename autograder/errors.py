"""The faults that commands show as a plain message."""

import errno
import re

DISK_FULL = (
    "The disk is full, but nothing stored is lost: make room for the course and for temporary "
    "files, and run the command again."
)
# SQLite, shutil, tempfile, nbgrader's log and our workers report it as text alone.
_NO_ROOM = re.compile(
    "No space left on device|Disk quota exceeded|disk is full|No usable temporary directory"
    "|ran short of disk space"
)


class UserError(Exception):
    """A fault that the person at the keyboard can mend. It is shown without a traceback."""


def is_disk_full(error: BaseException | None) -> bool:
    """Tell whether an error, or one that led to it, says that there is no room to write."""
    if error is None:
        return False
    text = str(error)
    if isinstance(error, OSError) and error.errno:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return True
        text = error.strerror or ""  # without the file's name, which a student may have chosen
    return bool(_NO_ROOM.search(text)) or is_disk_full(error.__context__)
