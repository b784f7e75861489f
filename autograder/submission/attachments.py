"""Pictures and documents that come with a submission, in its notebook or beside it.

Nothing here decodes a picture: its first bytes say what it is, and the browser does the rest.
"""

import base64
import hashlib
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from autograder.source.notebooks import Cell
from autograder.submission.scan import files_in

MAX_ATTACHMENT_MB = 15
MAX_ALL_ATTACHMENTS_MB = 40
MAX_ATTACHMENTS = 100
MAX_FILES_SEARCHED = 50_000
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
    r".*\.(pyc?|dat|csv|tsv|(?<!ipynb\.)json|npy|npz|pkl|pickle|pth?|h5|parquet|db|sqlite3?|log|lock"
    r"|toml|ya?ml|cfg|ini|so)|requirements.*\.txt|Thumbs\.db",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Attachment:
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


def attached_to(cell: Cell) -> list[Attachment]:
    """What a cell carries: its attachments, and the pictures among its saved outputs."""
    found = []
    for name, bundle in cell.attachments.items():
        for kind, saved in bundle.items() if isinstance(bundle, dict) else ():
            text = "".join(map(str, saved)) if isinstance(saved, list) else str(saved)
            if kind == "text/html":
                found += [from_base64(name, encoded) for encoded in DATA_URI.findall(text)]
            elif text.lstrip().startswith("<"):  # SVG may be saved as it is
                content = text.encode(errors="replace")
                found.append(Attachment(name, content, len(content)))
            else:
                found.append(from_base64(name, text))
    return found


def from_base64(name: str, encoded: str) -> Attachment:
    """An attachment that a notebook holds as text. A damaged one is empty."""
    try:
        content = base64.b64decode(encoded + "==")
    except ValueError:
        content = b""
    fits = len(content) <= MAX_ATTACHMENT_MB * 2**20
    return Attachment(name, content if fits else None, len(content))


def spelling_key(name: str) -> str:
    """The same for all spellings of a file's name: percent-encoded, decomposed, or in any case."""
    return unicodedata.normalize("NFC", unquote(name)).casefold()


def named_in(cell: Cell, files: Sequence[Attachment]) -> list[Attachment]:
    """The files whose name a cell's text holds, whatever folder it puts before the name."""
    text = spelling_key(cell.source) if files else ""
    names = {file: spelling_key(file.name.rpartition("/")[2]) for file in files}
    return [
        file
        for file, name in names.items()
        if "." in name and name in text and re.search(rf"(?<![\w-]){re.escape(name)}(?!\w)", text)
    ]


def attachments_in(folder: Path, leave_out: Callable[[Path], bool]) -> list[Attachment]:
    """The files below a student's folder that might hold a written answer.

    `leave_out` tells the files that are known to hold none.
    """
    found: list[Attachment] = []
    bytes_left = MAX_ALL_ATTACHMENTS_MB * 2**20
    try:
        paths = files_in(folder, lambda name: not _NOT_PROSE.fullmatch(name), MAX_FILES_SEARCHED)
    except OSError:  # such a folder is unreadable as code too, and so goes to a human
        return []
    for path in paths:
        if leave_out(path):
            continue
        name = path.relative_to(folder).as_posix()
        size, content = 0, None
        with suppress(OSError):  # it is still named to the TA
            size = path.stat().st_size
            if size <= min(bytes_left, MAX_ATTACHMENT_MB * 2**20):
                content = path.read_bytes()
                bytes_left -= size
        if content != b"":
            found.append(Attachment(name.encode(errors="replace").decode(), content, size))
        if len(found) == MAX_ATTACHMENTS:
            break
    return found
