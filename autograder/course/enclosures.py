"""Pictures and documents that come with a submission, in its notebook or beside it.

Nothing here decodes a picture: its first bytes say what it is, and the browser does the rest.
"""

import base64
import hashlib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autograder.course.submission import Cell

MAX_ENCLOSURE_MB = 15
MAX_ALL_ENCLOSURES_MB = 40
MAX_ENCLOSURES = 100
DATA_URI = re.compile(r"data:image/[\w.+-]+;base64,([A-Za-z0-9+/=]+)")

_PICTURE_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "image/avif": re.compile(rb"....ftypavif", re.DOTALL),
    "image/bmp": re.compile(rb"BM....\0\0\0\0", re.DOTALL),
    "image/svg+xml": re.compile(rb"\s*(<[?!][^<]*)*<svg"),
}
# Code and data. Any other kind of file might hold a written answer.
_NOT_PROSE = re.compile(
    r".*\.(pyc?|dat|csv|tsv|json|npy|npz|pkl|pickle|pth?|h5|parquet|db|sqlite3?|log|lock"
    r"|toml|ya?ml|cfg|ini|so)|requirements.*\.txt|Thumbs\.db",
    re.IGNORECASE,
)
_TOOL_FOLDERS = {"__pycache__", "__MACOSX", "node_modules", "site-packages"}


@dataclass(frozen=True)
class Enclosure:
    """One picture or document."""

    name: str  # an attachment's name, or a file's path in the student's folder
    content: bytes | None  # None where it is too large to put into a page
    size: int

    @cached_property
    def picture_type(self) -> str | None:
        """Its media type, if it is a picture that a browser can show."""
        start = (self.content or b"")[:1000]
        matching = (kind for kind, sign in _PICTURE_SIGNATURES.items() if sign.match(start))
        return next(matching, None)

    @property
    def uri(self) -> str:
        """Its content as a data: address. What is no picture is typed so that it only downloads."""
        encoded = base64.b64encode(self.content or b"").decode()
        return f"data:{self.picture_type or 'application/octet-stream'};base64,{encoded}"

    @property
    def digest(self) -> str:
        """Changes when the content does, or for a file too large to read, when its size does."""
        return hashlib.sha256(self.content or str(self.size).encode()).hexdigest()


def attached_to(cell: Cell) -> list[Enclosure]:
    """What a cell carries: its attachments, and the pictures among its saved outputs."""
    found = []
    for name, bundle in cell.attachments.items():
        for kind, saved in bundle.items() if isinstance(bundle, dict) else ():
            text = "".join(map(str, saved)) if isinstance(saved, list) else str(saved)
            if kind == "text/html":
                found += [from_base64(name, encoded) for encoded in DATA_URI.findall(text)]
            elif text.lstrip().startswith("<"):  # SVG may be saved as it is
                content = text.encode(errors="replace")
                found.append(Enclosure(name, content, len(content)))
            else:
                found.append(from_base64(name, text))
    return found


def from_base64(name: str, encoded: str) -> Enclosure:
    """An enclosure that a notebook holds as text. A damaged one is empty."""
    try:
        content = base64.b64decode(encoded + "==")
    except ValueError:
        content = b""
    fits = len(content) <= MAX_ENCLOSURE_MB * 2**20
    return Enclosure(name, content if fits else None, len(content))


def enclosures_in(folder: Path, leave_out: Collection[str]) -> list[Enclosure]:
    """The files below a student's folder that might hold a written answer.

    `leave_out` has the paths, relative to the folder, of files that are known to hold none.
    """
    found: list[Enclosure] = []
    bytes_left = MAX_ALL_ENCLOSURES_MB * 2**20
    for path in _own_files(folder):
        name = path.relative_to(folder).as_posix()
        if name in leave_out or _NOT_PROSE.fullmatch(path.name):
            continue
        size, content = 0, None
        with suppress(OSError):  # it is still named to the TA
            size = path.stat().st_size
            if size <= min(bytes_left, MAX_ENCLOSURE_MB * 2**20):
                content = path.read_bytes()
                bytes_left -= size
        if content != b"":
            found.append(Enclosure(name.encode(errors="replace").decode(), content, size))
        if len(found) == MAX_ENCLOSURES:
            break
    return found


def _own_files(folder: Path) -> Iterator[Path]:
    """Ordinary files, outside the folders of tools. Links are left out: they can point anywhere."""
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names and parent != str(folder):
            folders.clear()
            continue
        folders[:] = sorted(
            each for each in folders if each not in _TOOL_FOLDERS and not each.startswith(".")
        )
        for name in sorted(names):
            path = Path(parent, name)
            if not name.startswith(".") and not os.path.islink(path) and os.path.isfile(path):
                yield path
