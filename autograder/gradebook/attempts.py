"""A student's attempts at an assignment: the one that counts, and those kept beside it.

submitted/ shows the attempt that counts. No attempt is ever deleted or overwritten.

An attempt's folder holds the student's files and nbgrader's two, and nothing of ours. What else we
know of it is in a file of `Marks` under attempts/, which follows the folder when that moves.
"""

import hashlib
import itertools
import os
import re
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from autograder.errors import UserError
from autograder.gradebook.workspace import replace_file
from autograder.settings.course import Course
from autograder.settings.times import UnclearTime
from autograder.submission.model import is_work

# nbgrader's files, which lie beside the student's own.
TIMESTAMP = "timestamp.txt"  # the time that counts
SECRET = "submission_secret.txt"  # the key under which the exchange hands back feedback
RESERVED = (TIMESTAMP, SECRET)

# Formats 1 and 2 kept marks as these files in the attempt's folder.
OLD_LATE_MARK, OLD_STAMP_MARK = OLD_MARKS = ("late.txt", "exchange_timestamp.txt")
MARKS_VERSION = 3

MAX_NOTE_BYTES = 1000


class Marks(Struct, frozen=True):
    """What we know of an attempt, beyond what its folder holds."""

    late: bool = False  # the LMS said "late", and gave no time
    stamp: str = ""  # the time as it first came, where timestamp.txt says it differently
    corrected: bool = False  # a TA has set its time
    received: float = 0.0  # when it was collected, in Unix time
    saved: float = 0.0  # when its newest file was last changed, before it was collected
    # If both of these have changed, another program has put other work in the folder.
    timestamp: str = ""
    digest: str = ""
    old_files: tuple[str, ...] = ()  # those in the folder that are marks of format 1 or 2
    format_version: int = MARKS_VERSION


@dataclass
class Attempt:
    """The files that a student handed in at one time."""

    files: dict[Path, Path] = field(default_factory=dict)  # its name -> where its bytes are
    time: datetime | None = None
    late: bool = False
    upload: int | None = None  # the highest of Canvas's file numbers
    secret: str = ""
    stamp: str = ""  # the time as it was written; with no `time`, one that could not be read
    received: datetime = field(default_factory=lambda: datetime.now(UTC))  # by `collect`
    _is_file: dict[str, bool] = field(default_factory=dict, init=False)  # each path in use

    def write(self, folder: Path) -> Marks:
        """Copy the files into a new folder, with nbgrader's beside them. Return its marks."""
        folder.mkdir(parents=True)
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content, folder / name, follow_symlinks=False)
        if self.secret:
            (folder / SECRET).write_text(self.secret)
        if timestamp := written_time(self.time) if self.time else self.stamp:
            (folder / TIMESTAMP).write_text(timestamp)
        return Marks(
            late=self.late and not timestamp,
            stamp="" if self.stamp == timestamp else self.stamp,
            received=self.received.timestamp(),
            saved=max((each.lstat().st_mtime for each in self.files.values()), default=0.0),
            timestamp=note_in(folder / TIMESTAMP),
            digest=self.digest(),
        )

    def add(self, parts: tuple[str, ...], content: Path) -> None:
        """Take a file under the student's own name for it, unless that is nbgrader's or in use."""
        top, *rest = (part if part.strip(". ") else "_" for part in parts)
        wanted = Path(f"student_{top}" if top.casefold() in RESERVED else top, *rest)
        elsewhere = (f"same_name_{number}" / wanted for number in itertools.count(2))
        name = next(filter(self._is_free, itertools.chain([wanted], elsewhere)))
        self.files[name] = content
        self._is_file |= {_folded(path): path == name for path in (name, *name.parents)}

    def _is_free(self, name: Path) -> bool:
        is_below_a_file = any(self._is_file.get(_folded(folder)) for folder in name.parents)
        return _folded(name) not in self._is_file and not is_below_a_file

    @property
    def has_work(self) -> bool:
        """Whether it holds a notebook or a Python file."""
        return any(is_work(name.name) for name in self.files)

    def digest(self) -> str:
        """Return a short hash of the files' names and contents."""
        total = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            with content.open("rb") as file:
                total.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()[:16]

    def folder_name(self) -> str:
        """Return a name that the same files with the same time always get."""
        untimed = "late" if self.late else "undated"
        return f"{self.time.strftime('%Y%m%dT%H%M%SZ') if self.time else untimed}-{self.digest()}"


@dataclass(frozen=True)
class Attempts:
    """One student's attempts at one assignment. Folders only ever appear or move whole."""

    course: Course
    graded: Path  # the attempt that counts, in submitted/
    superseded: Path  # holds a folder for each other attempt, and marks of what has been seen

    @classmethod
    def of(cls, course: Course, student: str, assignment_id: str) -> "Attempts":
        graded = course.folder("submitted", student, assignment_id)
        return cls(course, graded, course.folder("attempts", student, assignment_id))

    def folders(self) -> list[Path]:
        """List every attempt's folder, the oldest first. Those with no time come last."""
        folders = [*self.superseded.glob("[!.]*/"), *[self.graded] * self.graded.is_dir()]
        return sorted(folders, key=lambda each: self.read(each).folder_name())

    def read(self, folder: Path) -> Attempt:
        """Describe the attempt that one of the folders holds."""
        marks = self.marks(folder)
        attempt = Attempt(
            _files_in(folder, marks.old_files),
            late=marks.late,
            stamp=marks.stamp or note_in(folder / TIMESTAMP),
            received=datetime.fromtimestamp(marks.received, UTC),
        )
        with suppress(UnclearTime):  # the export is held for that, but the files still count
            attempt.time = time_in(folder, self.course)
        return attempt

    def marks(self, folder: Path) -> Marks:
        """Return the marks of the attempt that one of the folders holds."""
        path = self._marks_file(folder)
        try:
            marks = msgspec.json.decode(path.read_bytes(), type=Marks)
        except FileNotFoundError:
            return self._old_marks(folder)
        except msgspec.DecodeError as error:
            raise UserError(f"{path} is damaged ({error}). Restore it, or delete it.") from None
        if marks.format_version > MARKS_VERSION:
            raise UserError(f"{path} was written by a newer autograder. Please upgrade.")
        has_same_time = marks.timestamp == note_in(folder / TIMESTAMP)
        if has_same_time or marks.digest == Attempt(_files_in(folder, marks.old_files)).digest():
            return marks
        return Marks(received=_changed_at(folder))

    def exchange_stamp(self) -> str:
        """Return the time by which the exchange knows the graded attempt, even if corrected."""
        return self.marks(self.graded).stamp or note_in(self.graded / TIMESTAMP)

    def offer(self, new: Attempt, *, force: bool = False) -> tuple[bool, str]:
        """Take in an attempt. Return whether it now counts, and anything the TA should know."""
        was_waiting = self._next.is_dir()
        self.finish_swap()
        old = self._read_graded()
        if old and (_is_duplicate(new, old) or (self._was_corrected(new, old) and not force)):
            self._mark_upload(new)
            return was_waiting, ""
        if old and not force and (reason := self._reason_to_stay(old, new)):
            self.keep(new)
            return False, f"the attempt collected before stays, because {reason} (see --force)"
        self._mark_upload(new)
        self._write(new, self._next)
        self._arrival_mark(new).touch()
        self.finish_swap()
        if old and old.time and not (new.time or new.stamp):
            return True, (
                "this attempt has no time, and so no late penalty. The last one's was "
                f"{old.time:%F %T} UTC: `autograder set-time` gives it one"
            )
        return True, ""

    def has_other_work_at(self, new: Attempt) -> bool:
        """Tell whether other files than these have been taken in with this attempt's time."""
        time = new.folder_name().partition("-")[0]
        arrived = list(self.superseded.glob(f".arrived-{time}-*")) if new.time else []
        return bool(arrived) and self._arrival_mark(new) not in arrived

    def keep(self, attempt: Attempt) -> None:
        """Store an attempt that does not count."""
        folder = self.superseded / attempt.folder_name()
        if not folder.exists():
            self._write(attempt, folder)

    def choose(self, folder: Path) -> None:
        """Make one of the superseded attempts the one that counts."""
        self.finish_swap()
        self._move(folder, self._next)
        self.finish_swap()

    def set_time(self, moment: datetime) -> None:
        """Correct the time of the attempt that counts. Collecting it again does not undo that."""
        self.superseded.mkdir(parents=True, exist_ok=True)
        before, marks = self.read(self.graded), self.marks(self.graded)
        self._arrival_mark(before).touch()
        text = written_time(moment)
        draft = self.superseded / ".timestamp"
        draft.write_text(text)
        marks = replace(marks, stamp=before.stamp, timestamp=text, digest=before.digest())
        self._save_marks(self.graded, replace(marks, late=False, corrected=True))
        draft.replace(self.graded / TIMESTAMP)

    def yields_to(self, other: "Attempts") -> bool:
        """Tell whether, of two ids of one student, the other has the attempt that should count."""
        self.finish_swap()
        other.finish_swap()
        ours, theirs = self._read_graded(), other._read_graded()
        if not (ours and theirs):
            return bool(theirs)
        return other._rank(theirs, ours) > self._rank(ours, theirs)

    def absorb(self, other: "Attempts") -> bool:
        """Move in the attempts of a second id of this student. Return whether one now counts."""
        is_newer = self.yields_to(other)
        self.superseded.mkdir(parents=True, exist_ok=True)
        if theirs := other._read_graded():
            place = self._next if is_newer else self._free_place(theirs.folder_name())
            self._move(other.graded, place, other)
            self.finish_swap()
        for folder in list(other.superseded.glob("*/")):
            self._move(folder, self._free_place(folder.name), other)
        for mark in list(other.superseded.glob("*")):
            if mark.name.startswith(".marks"):  # its folder is gone
                mark.unlink()
            else:
                mark.replace(self.superseded / mark.name)
        return is_newer

    def _rank(self, graded: Attempt, rival: Attempt) -> tuple[bool, int, datetime, float, str]:
        """A key by which the later of two ids' graded attempts wins, whichever id is kept.

        Work with no time is as late as its collection. Within one collection, the files' own
        times decide.
        """
        goes_by_upload = rival.upload and not (graded.time and rival.time)
        return (
            graded.has_work,
            graded.upload if graded.upload and goes_by_upload else 0,
            graded.time or graded.received,
            self.marks(self.graded).saved,
            graded.folder_name(),
        )

    @property
    def _next(self) -> Path:
        """Where a complete attempt waits for the moment in which it replaces the graded one."""
        return self.superseded / ".next"

    def _reason_to_stay(self, old: Attempt, new: Attempt) -> str:
        """Say why `old` goes on counting, or return "" if `new` replaces it."""
        if old.has_work != new.has_work:
            return "this one has no notebook or Python file" if old.has_work else ""
        if old.time and new.time and old.time > new.time:
            return "it is newer"
        has_later_time = old.time and new.time and old.time < new.time
        if old.upload and new.upload and old.upload > new.upload and not has_later_time:
            return "it is newer"
        has_unclear_time = new.stamp and not new.time
        name = f"[!.]*-{new.digest()}" if has_unclear_time else new.folder_name()
        is_known = any(self.superseded.glob(name))
        is_uploaded_again = new.upload and not self._upload_mark(new).exists()
        return "it replaced this one" if is_known and not is_uploaded_again else ""

    def _was_corrected(self, new: Attempt, old: Attempt) -> bool:
        """Tell whether `new` is the graded attempt as it came, before a TA changed its time."""
        return self._arrival_mark(new).exists() and new.digest() == old.digest()

    def _arrival_mark(self, attempt: Attempt) -> Path:
        return self.superseded / f".arrived-{attempt.folder_name()}"

    def _upload_mark(self, attempt: Attempt) -> Path:
        return self.superseded / f".upload-{attempt.digest()}-{attempt.upload}"

    def _mark_upload(self, attempt: Attempt) -> None:
        if attempt.upload:
            self.superseded.mkdir(parents=True, exist_ok=True)
            self._upload_mark(attempt).touch()

    def _read_graded(self) -> Attempt | None:
        if not self.graded.is_dir():
            return None
        attempt = self.read(self.graded)
        marks = self.superseded.glob(f".upload-{attempt.digest()}-*")
        attempt.upload = max((int(mark.name.rpartition("-")[2]) for mark in marks), default=None)
        return attempt

    def _write(self, attempt: Attempt, folder: Path) -> None:
        """Write an attempt atomically."""
        draft = self.superseded / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        self._save_marks(folder, attempt.write(draft))
        draft.rename(folder)

    def _move(self, folder: Path, place: Path, owner: "Attempts | None" = None) -> None:
        """Move an attempt to a free place. Its marks are there first, so a kill loses none."""
        owner = owner or self
        self._save_marks(place, owner.marks(folder))
        folder.rename(place)
        owner._marks_file(folder).unlink(missing_ok=True)

    def _marks_file(self, folder: Path) -> Path:
        return self.superseded / (".marks" if folder == self.graded else f".marks-{folder.name}")

    def _save_marks(self, folder: Path, marks: Marks) -> None:
        self.superseded.mkdir(parents=True, exist_ok=True)
        replace_file(self._marks_file(folder), msgspec.json.encode(marks))

    def _old_marks(self, folder: Path) -> Marks:
        """Read the marks of a folder that an earlier version or stock nbgrader wrote.

        A file of a mark's name is the student's, unless it is as we wrote it.
        """
        flag, stamp = folder / OLD_LATE_MARK, note_in(folder / OLD_STAMP_MARK)
        late = flag.is_file() and not flag.stat().st_size and not note_in(folder / SECRET)
        has_stamp = bool(re.search(r"20\d\d", stamp)) and self.superseded.is_dir()
        timestamp = note_in(folder / TIMESTAMP)
        old_files = (OLD_LATE_MARK,) * late + (OLD_STAMP_MARK,) * has_stamp
        return Marks(
            late=late,
            stamp=stamp if has_stamp else "",
            corrected=bool(timestamp),  # it cannot be told, so a time stands
            received=_changed_at(folder),
            timestamp=timestamp,
            digest=Attempt(_files_in(folder, old_files)).digest() if old_files else "",
            old_files=old_files,
            format_version=2,
        )

    def finish_swap(self) -> None:
        """Put a waiting attempt in place: this run's, or that of a run that was killed."""
        if not self._next.is_dir():
            return
        if old := self._read_graded():
            self._move(self.graded, self._free_place(old.folder_name()))
        self.graded.parent.mkdir(parents=True, exist_ok=True)
        self._move(self._next, self.graded)

    def _free_place(self, name: str) -> Path:
        numbered = (f"{name}-{number}" for number in itertools.count(2))
        places = (self.superseded / each for each in itertools.chain([name], numbered))
        return next(place for place in places if not place.exists())


def _is_duplicate(new: Attempt, old: Attempt) -> bool:
    """Tell whether `new` has the same files, and no news of when they came."""
    if new.digest() != old.digest():
        return False
    if new.time:
        return new.time == old.time
    if new.stamp:
        return new.stamp == old.stamp
    return bool(old.time) or not new.upload or new.late == old.late


def time_in(folder: Path, course: Course) -> datetime | None:
    """Return when the work in a folder was handed in, if it says. This may raise UnclearTime."""
    text = note_in(folder / TIMESTAMP).strip()
    return course.read_timestamp(text) if text else None


def written_time(moment: datetime) -> str:
    """Spell a time as nbgrader does, in UTC: it misreads most other zones."""
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S.%f UTC")


def _files_in(folder: Path, marks: tuple[str, ...]) -> dict[Path, Path]:
    """Find the student's own files in a folder, by name. Links are left out."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    files = {path.relative_to(folder): path for path in paths}
    return {
        name: path
        for name, path in files.items()
        if path.is_file() and not path.is_symlink() and str(name) not in (*RESERVED, *marks)
    }


def _changed_at(folder: Path) -> float:
    return folder.stat().st_mtime if folder.is_dir() else 0.0


def note_in(path: Path) -> str:
    """Read a short ASCII note that a student's process or a TA wrote. Anything else is empty."""
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size < MAX_NOTE_BYTES:
            # What is dropped here is a byte order mark, and the zero bytes of UTF-16.
            return path.read_text(encoding="ascii", errors="ignore").replace("\0", "")
    return ""


def _folded(path: Path) -> str:
    return str(path).casefold()
