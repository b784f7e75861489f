"""The files of a download, with every zip opened as if it were a folder."""

import re
import shutil
import stat
import unicodedata
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from autograder.errors import UserError
from autograder.submission.scan import is_clutter

MAX_TOTAL_MB = 2_000
MAX_FILES = 50_000
MAX_INNER_MB = 200
MAX_INNER_FILES = 2_000
MAX_NESTING = 3
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 700
LITTER = re.compile(
    r"__MACOSX|__pycache__|\.DS_Store|\.git|\.ipynb_checkpoints|\._.*|Thumbs\.db|desktop\.ini"
)
_UTF8_FLAG = 0x800
_ENCRYPTED_FLAG = 0x1


@dataclass(frozen=True)
class File:
    """One file of a download."""

    parts: tuple[str, ...]  # its path, where "work.zip" has become the folder "work"
    shown: str  # its path as the TA will find it in the download
    content: Path


@dataclass
class Contents:
    """What a download holds."""

    files: list[File] = field(default_factory=list)
    refused: list[tuple[str, str]] = field(default_factory=list)  # a path, and why
    litter: set[str] = field(default_factory=set)  # names that tools leave behind


def unpack(source: Path, scratch: Path) -> Contents:
    """List the files of a zip or folder, unpacking zips into `scratch`.

    They land under names of our own, so that no name in a zip decides a path.
    """
    unpacker = _Unpacker(scratch)
    top = File((), "", source)
    if source.is_dir():
        unpacker.read_folder(top)
    elif source.is_file():
        unpacker.read_zip(top, 1)
    else:
        raise UserError(f"There is no zip or folder {source}.")
    return unpacker.contents


class _Unpacker:
    """Walks through one download, and keeps count of its size against the limits."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.contents = Contents()
        self.bytes_left = MAX_TOTAL_MB * 2**20
        self.files_left = MAX_FILES

    def read_folder(self, folder: File) -> None:
        for path in sorted(folder.content.iterdir()):
            status = path.lstat()
            if self._is_litter(folder, f"{path.name}/" if path.is_dir() else path.name):
                continue
            self._spend(status.st_size, 1)
            entry = self._admit(folder, path.name, stat.S_IFMT(status.st_mode), path)
            if entry and path.is_dir():
                self.read_folder(entry)
            elif entry:
                self._add(entry, 1)

    def read_zip(self, zipped: File, depth: int) -> None:
        """Unpack a zip that lies `depth` zips deep. A damaged one adds none of its files."""
        files = []
        try:
            with zipfile.ZipFile(zipped.content) as archive:
                members = [
                    each
                    for each in archive.infolist()
                    if not _is_folder(each) and not self._is_litter(zipped, _name(each))
                ]
                self._check(members, zipped, depth)
                for member in members:
                    kind = stat.S_IFMT(member.external_attr >> 16) or stat.S_IFREG
                    with NamedTemporaryFile(dir=self.scratch, delete=False) as copy:
                        if file := self._admit(zipped, _name(member), kind, Path(copy.name)):
                            with archive.open(member) as content:
                                shutil.copyfileobj(content, copy)
                            files.append(file)
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
            name = zipped.shown or zipped.content.name
            raise UserError(f"{name} is damaged, or is no zip ({error}).") from None
        for file in files:
            self._add(file, depth + 1)

    def _check(self, members: list[zipfile.ZipInfo], zipped: File, depth: int) -> None:
        """Refuse a zip that is too large or that cannot be unpacked safely."""
        name = zipped.shown or zipped.content.name
        size = sum(member.file_size for member in members)
        if depth > MAX_NESTING:
            raise UserError(f"{name} is past the limit of {MAX_NESTING} zips inside each other.")
        if zipped.parts and (size > MAX_INNER_MB * 2**20 or len(members) > MAX_INNER_FILES):
            raise UserError(
                f"{name} is past the limit of {MAX_INNER_MB} MB or {MAX_INNER_FILES:,} files "
                "for a zip inside a download."
            )
        for member in members:
            if member.flag_bits & _ENCRYPTED_FLAG:
                raise UserError(f"{name} has a password. Unpack it yourself.")
            # Only these two methods never unpack to more than the size that a zip states.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UserError(f"{name} uses an unusual compression. Unpack it yourself.")
            if member.header_offset < 0:
                raise zipfile.BadZipFile("its start is missing")
        self._spend(size, len(members))

    def _spend(self, size: int, count: int) -> None:
        if size > self.bytes_left or count > self.files_left:
            raise UserError(
                f"The download is past the limit of {MAX_TOTAL_MB:,} MB or {MAX_FILES:,} files, "
                "unpacked. Collect it in parts."
            )
        self.bytes_left -= size
        self.files_left -= count

    def _is_litter(self, parent: File, path: str) -> bool:
        """Whether a path is of a tool's making, such as venv/. If so, it is noted.

        Such files count toward no limit: one Python environment has thousands.
        """
        *folders, name = re.split(r"[/\\]", path)
        # A folder at the top of the download is a student's, whatever its name.
        inner = folders if parent.parts else folders[1:]
        found = [part for part in (*folders, name) if LITTER.fullmatch(part)]
        found += [part for part in inner if part.strip(".") and is_clutter([part])]
        if found:
            self.contents.litter.add("._*" if found[0].startswith("._") else found[0])
        return bool(found)

    def _admit(self, parent: File, name: str, kind: int, content: Path) -> File | None:
        """The file with this name, or None once it is noted as refused."""
        name = unicodedata.normalize("NFC", name.encode(errors="replace").decode())
        name = re.sub(r"[\x00-\x1f\x7f-\x9f]", "_", name).replace("\\", "/")
        own = [part for part in name.split("/") if part not in ("", ".")]
        shown = f"{parent.shown}/{name}" if parent.shown else name
        file = File((*parent.parts, *own), shown, content)
        sizes = [len(part.encode()) + 1 for part in file.parts]
        if not own or ".." in own or re.match("/|[A-Za-z]:/", name):
            reason = "its path leads out of the download"
        elif kind not in (stat.S_IFREG, stat.S_IFDIR):
            reason = "it is a link or a device, not an ordinary file"
        elif max(sizes) > MAX_NAME_BYTES or sum(sizes) > MAX_PATH_BYTES:
            reason = "its name is too long"
        else:
            return file
        self.contents.refused.append((file.shown, reason))
        return None

    def _add(self, file: File, depth: int) -> None:
        """Take a file, or if it is a zip, the files in it."""
        *folders, name = file.parts
        if name.lower().endswith(".zip"):
            try:
                self.read_zip(File((*folders, name[:-4]), file.shown, file.content), depth)
                return
            except UserError as problem:
                # One student's zip must not stop the class's.
                self.contents.refused.append((file.shown, f"it was not unpacked: {problem}"))
        self.contents.files.append(file)


def _is_folder(member: zipfile.ZipInfo) -> bool:
    return member.filename.endswith(("/", "\\"))


def _name(member: zipfile.ZipInfo) -> str:
    """A member's name. macOS and Linux write UTF-8 without the flag that says so."""
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename
