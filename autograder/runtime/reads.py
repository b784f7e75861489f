"""Notes the files that an author's code reads, so that a result can go stale when one changes.

Python announces each file that it opens, folder that it lists and module that it runs, through
`sys.addaudithook`. What a library reads for the author counts. What the grader itself reads does
not, and nor do the files of installed libraries, which are known by their versions. A library that
opens a file from C announces nothing.
"""

import hashlib
import os
import site
import sys
import sysconfig
from pathlib import Path
from types import FrameType
from typing import Any

MISSING = ""  # in place of the digest of what is not there, or cannot be read

_GRADER = f"{Path(__file__).parent.parent}/"
_LIBRARIES = tuple(
    f"{folder}/"
    for named in (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    for folder in (named, os.path.realpath(named))
)
_NEVER_NOTED = (*_LIBRARIES, _GRADER, "/proc/", "/sys/", "/dev/")
# These search the import path, or keep caches, whoever calls them.
_READING_FOR_THEMSELVES = (
    _GRADER,
    "<frozen importlib",
    *(f"{folder}{name}/" for folder in _LIBRARIES for name in ("importlib/metadata", "hypothesis")),
)
_EVENTS = frozenset(
    ("open", "os.listdir", "os.scandir", "os.mkdir", "exec", "sqlite3.connect", "subprocess.Popen")
)

_digests: dict[str, str] = {}  # by absolute path, as each file was when it was first read
_made: set[str] = set()  # files and folders that the author's code wrote, which are no inputs
_watching = False


def watch() -> None:
    """Start noting what is read in this process. Call this once."""
    global _watching
    _watching = True
    sys.addaudithook(_hook)


def stop_watching() -> None:
    """Note no more. Python cannot take the hook out again."""
    global _watching
    _watching = False


def files_read() -> dict[str, str]:
    """Return the digest of each file and folder that has been read so far, by absolute path."""
    made = tuple(f"{path}/" for path in _made)
    return {path: digest for path, digest in _digests.items() if not f"{path}/".startswith(made)}


def relative_to(root: Path, digests: dict[str, str]) -> dict[str, str]:
    """Give each path from the course's root, so that the course can be moved or copied."""
    return dict(sorted((os.path.relpath(root / path, root), digests[path]) for path in digests))


def digest_of(path: str | Path) -> str:
    """Return a digest of a file's content, or of the names in a folder."""
    try:
        if os.path.isdir(path):
            names = [name for name in os.listdir(path) if not name.startswith((".", "__pycache__"))]
            return hashlib.sha256(repr(sorted(names)).encode()).hexdigest()[:16]
        if not os.path.isfile(path):  # reading a named pipe would never end
            return MISSING
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except (OSError, ValueError):
        return MISSING


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if _watching and event in _EVENTS:
        if event == "exec":  # an import may open only the bytecode, and this names the source
            _note_if_file(getattr(arguments[0], "co_filename", ""))
        elif _is_for_author(sys._getframe().f_back):
            _note_event(event, arguments)


def _note_event(event: str, arguments: tuple[Any, ...]) -> None:
    match event, arguments:
        case _, (int(), *_):
            pass  # a descriptor, which was noted when it was opened
        case "open", (path, _, flags) if not os.path.isdir(path):
            if flags & (os.O_WRONLY | os.O_CREAT):
                _made.add(_absolute(path))
            else:
                _note(path)
        case "os.mkdir", (path, *_) if not os.path.exists(path):
            _made.add(_absolute(path))
        case "os.listdir" | "os.scandir", (path,):
            _note(path or ".")
        case "sqlite3.connect", (address,):
            _note_if_file(os.fsdecode(address).removeprefix("file:").partition("?")[0])
        case "subprocess.Popen", (_, words, folder, _):
            for word in words:
                _note_if_file(os.path.join(os.fsdecode(folder or ""), os.fsdecode(word)))


def _is_for_author(frame: FrameType | None) -> bool:
    """Tell whether the nearest caller that is no library is the author's code."""
    while frame:
        filename = frame.f_code.co_filename
        if filename.startswith(_READING_FOR_THEMSELVES):
            return False
        if not filename.startswith((*_LIBRARIES, "<frozen ")):
            break
        frame = frame.f_back
    return True


def _note_if_file(path: str) -> None:
    if os.path.isfile(path):
        _note(path)


def _note(named: Any) -> None:
    path = _absolute(named)
    if path not in _digests and not f"{path}/".startswith(_NEVER_NOTED):
        _digests[path] = digest_of(path)


def _absolute(path: Any) -> str:
    """Keep links, since one may be turned to another file, except where `..` leads out of one."""
    text = os.fsdecode(path)
    return os.path.realpath(text) if ".." in text.split("/") else os.path.abspath(text)
