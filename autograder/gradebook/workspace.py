"""The folder that nbgrader works in: its gradebook's place, its lock, and writing files in it.

A command that writes holds the lock throughout, and leaves an nbgrader_config.py that leads
nbgrader to the same folders and gradebook.
"""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from filelock import FileLock, Timeout

from autograder.errors import UserError
from autograder.settings.course import Course
from autograder.settings.nbgrader import NBGRADER_CONFIG, setting

_GENERATED_CONFIG = """\
# Written by autograder. Add any settings of nbgrader's own at the end: they are kept.
from pathlib import Path

from autograder.integrations.nbgrader import configure

c = get_config()  # noqa: F821
configure(c, Path(__file__).parent / {root!r})
"""
_ROOT_IN_CONFIG = re.compile(r"(?<=Path\(__file__\)\.parent / )'[^']*'")


def sqlite_file(course: Course) -> Path | None:
    """The file that holds the gradebook, or None if a server does."""
    url = course.db_url
    if url is None:
        return course.work_dir / "gradebook.db"
    if not url.startswith("sqlite"):
        return None
    location = url.partition(":///")[2]
    if (inner := location.removeprefix(f"{course.root}/")).startswith("file:"):
        location = unquote(urlsplit(inner).path)
    elif not (course.root / location).parent.is_dir():
        location = unquote(location.partition("?")[0])
    else:
        # What follows a "?" in the file's own name are options. One in a folder's name is not.
        folder, slash, name = location.rpartition("/")
        location = folder + slash + name.partition("?")[0]
    if Path(location).name in ("", ":memory:"):
        raise UserError(f"The db_url {url} names no file, so no grade would be kept.")
    return course.root / location


def gradebook_url(course: Course) -> str:
    """The URL by which nbgrader reaches the same database as we do."""
    if path := sqlite_file(course):
        return sqlite_url(path)
    return str(course.db_url)


def sqlite_url(path: Path) -> str:
    """A URL for a SQLite file, even if its path has a character that a URL gives a meaning to."""
    if not re.search("[?%]", str(path)):
        return f"sqlite:///{path}"
    from sqlalchemy import make_url

    escaped = f"sqlite:///{quote(str(path))}"
    if make_url(escaped).database == str(path):
        return escaped
    # Before 2.1, SQLAlchemy does not unescape a path. SQLite itself does so for a "file:" name.
    return f"sqlite:///file:{quote(str(path))}?uri=true"


@contextmanager
def exclusively(course: Course) -> Iterator[None]:
    """Set the work folder up, and keep other commands from writing in it meanwhile.

    The operating system frees the lock of a process that is killed.
    """
    course.make_work_dir()
    lock = FileLock(course.private_dir / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print("Waiting for another autograder command in this course to end.", file=sys.stderr)
        lock.acquire()
    try:
        if not course.adopted:
            _write_config(course.root, course)
            _write_config(course.work_dir, course)
        yield
    finally:
        if course.is_group_shared:
            share_with_group(course)
        lock.release()


def share_with_group(course: Course) -> None:
    """Let the other instructors write wherever we have written, as `groupshared` asks."""
    paths = [course.private_dir, *course.private_dir.rglob("*")]
    paths += filter(None, [sqlite_file(course)])
    for assignment_id in course.all_ids():
        for step in ("submitted", "autograded", "feedback"):
            for folder in course.folders(step, assignment_id).values():
                above = [each for each in folder.parents if course.work_dir in each.parents]
                paths += [*above, folder, *folder.rglob("*")]
    for path in set(paths):
        with suppress(OSError):  # it is another instructor's
            mode = path.lstat().st_mode
            wanted = mode | (0o2770 if stat.S_ISDIR(mode) else 0o060)
            if wanted != mode and not stat.S_ISLNK(mode):
                path.chmod(stat.S_IMODE(wanted))


def set_permissions(course: Course, converter: str, files: Iterable[Path]) -> None:
    """Give files the mode that the course sets for one of nbgrader's converters, if it does."""
    if digits := setting(course.nbgrader, converter, "permissions", None):
        for path in files:
            if path.is_file():
                path.chmod(int(str(digits), 8))


def generated_config(root: str) -> str:
    """Return an nbgrader_config.py for the course at the path `root` from that file's folder."""
    return _GENERATED_CONFIG.format(root=root)


def _write_config(folder: Path, course: Course) -> None:
    """Make nbgrader find the course when it runs in `folder`.

    An existing file may hold a person's settings. So only its path to the course is brought up to
    date, which changes when the work folder moves.
    """
    path = folder / NBGRADER_CONFIG
    root = os.path.relpath(course.root, folder)
    if not path.exists():
        replace_file(path, generated_config(root).encode())
        return
    old = path.read_bytes().decode(errors="surrogateescape")
    if old.startswith("# Written by autograder"):
        new = _ROOT_IN_CONFIG.sub(lambda _: repr(root), old, count=1)
        if new != old:
            replace_file(path, new.encode(errors="surrogateescape"))


def replace_file(path: Path, content: bytes, mode: int | None = None) -> None:
    """Write a file atomically. With a `mode`, it has no wider one at any moment."""
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.unlink(missing_ok=True)  # one that is there could be a link, or be open to others
        with open(draft, "xb", opener=partial(os.open, mode=mode or 0o666)) as file:
            file.write(content)
        if mode:
            draft.chmod(mode)  # which the umask may have narrowed
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        raise


def write_output(path: Path, content: bytes, *, private: bool = False) -> None:
    """Write a file that a person named. A failure leaves an earlier one whole.

    A `private` one is for its owner alone, and is never written in place, since half a file of
    grades could be uploaded unnoticed. Its folder must exist.
    """
    is_special = path.exists() and not path.is_file()
    try:
        if private and is_special:
            raise UserError(f"{path} is not an ordinary file. Name a file to write.")
        if private:
            return replace_file(path.resolve(), content, 0o600)
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_special or path.is_symlink() or not os.access(path.parent, os.W_OK):
            path.write_bytes(content)  # it cannot be replaced, as with /dev/stdout
        else:
            mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
            replace_file(path, content, mode)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}.") from None


def put_scripts_on_path() -> None:
    """Add this environment's programs to PATH, since nbgrader runs `alembic` by name."""
    folders = os.environ.get("PATH", "").split(os.pathsep)
    scripts = os.path.dirname(sys.executable)
    if scripts not in folders:
        os.environ["PATH"] = os.pathsep.join([scripts, *folders])
