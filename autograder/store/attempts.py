"""A student's folder under submitted/, and the other attempts that are kept beside it."""

import hashlib
import itertools
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from autograder.course.settings import Course
from autograder.course.submission import is_work

TIMESTAMP = "timestamp.txt"
LATE_MARK = "late.txt"
SECRET = "submission_secret.txt"  # the key under which the exchange hands back feedback
RESERVED = (TIMESTAMP, LATE_MARK, SECRET)


@dataclass
class Attempt:
    files: dict[Path, Path] = field(default_factory=dict)  # its name -> where its bytes are
    time: datetime | None = None
    late: bool = False
    upload: int | None = None  # the highest of Canvas's file numbers
    secret: str = ""
    _is_file: dict[str, bool] = field(default_factory=dict, init=False)  # each path in use

    def add(self, parts: tuple[str, ...], content: Path) -> None:
        """Take a file under the student's own name for it, unless that is ours or is in use."""
        top, *rest = (part if part.strip(". ") else "_" for part in parts)
        name = Path(f"student_{top}" if top.casefold() in RESERVED else top, *rest)
        elsewhere = (f"same_name_{n}" / name for n in itertools.count(2))
        name = next(filter(self._is_free, itertools.chain([name], elsewhere)))
        self.files[name] = content
        self._is_file |= {_folded(path): path == name for path in (name, *name.parents)}

    def _is_free(self, name: Path) -> bool:
        is_below_a_file = any(self._is_file.get(_folded(folder)) for folder in name.parents)
        return _folded(name) not in self._is_file and not is_below_a_file

    @property
    def has_work(self) -> bool:
        return any(is_work(name.name) for name in self.files)

    def digest(self) -> str:
        total = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            with content.open("rb") as file:
                total.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()[:16]

    def folder_name(self) -> str:
        untimed = "late" if self.late else "undated"
        return f"{self.time.strftime('%Y%m%dT%H%M%SZ') if self.time else untimed}-{self.digest()}"


@dataclass(frozen=True)
class Attempts:
    """One student's attempts at one assignment. Folders only ever appear or move whole."""

    graded: Path
    superseded: Path

    @classmethod
    def of(cls, course: Course, student: str, assignment_id: str) -> "Attempts":
        current = course.folder("submitted", student, assignment_id)
        return cls(current, course.folder("attempts", student, assignment_id))

    def offer(self, new: Attempt, *, force: bool = False) -> tuple[bool, str]:
        """Whether `new` became the attempt to grade, and anything that the TA should know."""
        self._finish_swap()
        old = self._read_current()
        if old and is_duplicate(new, old):
            self._record_upload(new)
            return False, ""
        if old and not force and (reason := self._reason_to_stay(old, new)):
            self.keep(new)
            return False, f"the attempt collected before stays, because {reason} (see --force)"
        self._record_upload(new)
        self._write(new, self.superseded / ".next")
        self._finish_swap()
        if old and old.time and not new.time:
            lost = f"{old.time:%F %T} UTC"
            return True, (
                f"this attempt has no time, and so no late penalty. To keep the last one's, "
                f"write {lost} into {self.graded / TIMESTAMP}"
            )
        return True, ""

    def keep(self, attempt: Attempt) -> None:
        folder = self.superseded / attempt.folder_name()
        if not folder.exists():
            self._write(attempt, folder)

    def _reason_to_stay(self, old: Attempt, new: Attempt) -> str:
        if old.has_work != new.has_work:
            return "this one has no notebook or Python file" if old.has_work else ""
        if old.time and new.time and old.time != new.time:
            return "it is newer" if old.time > new.time else ""
        if old.upload and new.upload and old.upload != new.upload:
            return "it is newer" if old.upload > new.upload else ""
        return "it replaced this one" if (self.superseded / new.folder_name()).exists() else ""

    def _read_current(self) -> Attempt | None:
        if not self.graded.is_dir():
            return None
        attempt = Attempt(time=time_of(self.graded), late=(self.graded / LATE_MARK).exists())
        for folder, _, names in os.walk(self.graded):
            for path in (Path(folder, name) for name in names):
                name = path.relative_to(self.graded)
                if path.is_file() and not path.is_symlink() and str(name) not in RESERVED:
                    attempt.files[name] = path
        marks = self.superseded.glob(f".upload-{attempt.digest()}-*")
        attempt.upload = max((int(mark.name.rpartition("-")[2]) for mark in marks), default=None)
        return attempt

    def _record_upload(self, attempt: Attempt) -> None:
        if attempt.upload:
            self.superseded.mkdir(parents=True, exist_ok=True)
            (self.superseded / f".upload-{attempt.digest()}-{attempt.upload}").touch()

    def _write(self, attempt: Attempt, folder: Path) -> None:
        draft = self.superseded / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        for name, content in attempt.files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content, draft / name, follow_symlinks=False)
        if attempt.secret:
            (draft / SECRET).write_text(attempt.secret)
        if attempt.time:
            (draft / TIMESTAMP).write_text(attempt.time.strftime("%Y-%m-%d %H:%M:%S.%f UTC"))
        elif attempt.late:
            (draft / LATE_MARK).touch()
        draft.rename(folder)

    def _finish_swap(self) -> None:
        """Put a complete .next in place: this run's, or that of a run that was killed."""
        waiting = self.superseded / ".next"
        if not waiting.is_dir():
            return
        if old := self._read_current():
            name = old.folder_name()
            names = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
            self.graded.rename(
                next(self.superseded / n for n in names if not (self.superseded / n).exists())
            )
        self.graded.parent.mkdir(parents=True, exist_ok=True)
        waiting.rename(self.graded)


def time_of(folder: Path) -> datetime | None:
    """When a collected folder was handed in, if that is known."""
    text = note_in(folder / TIMESTAMP)
    return read_time(text) if text else None


def read_time(text: str) -> datetime | None:
    """A time as nbgrader writes it, such as "2027-02-03 23:59:00.000000 UTC"."""
    with suppress(ValueError, OverflowError, OSError):
        if text.strip().endswith(" UTC"):
            moment = datetime.fromisoformat(text.strip().removesuffix(" UTC"))
        else:
            from nbgrader.utils import parse_utc  # knows every zone, but is slow to import

            moment = parse_utc(text.strip())
        if 2000 <= moment.year < 3000:
            return moment.replace(tzinfo=UTC)
    return None


def note_in(path: Path) -> str:
    """A short text file that a student's process wrote. Anything else reads as empty."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink() and path.stat().st_size < 1000:
            return path.read_text(encoding="ascii", errors="ignore")
    return ""


def _folded(path: Path) -> str:
    return str(path).casefold()


def is_duplicate(new: Attempt, old: Attempt) -> bool:
    """The same files, and no news of when they came."""
    if new.digest() != old.digest():
        return False
    if new.time:
        return new.time == old.time
    return bool(old.time) or not new.upload or new.late == old.late
