"""A student's attempts at an assignment: the one that counts, and those kept beside it.

An attempt is a folder and a row of the gradebook. The folder of the one that counts is in
submitted/, and the others are in attempts/. No attempt is ever deleted or overwritten.

Files and rows cannot change in one transaction. So a row is committed for the place that a folder
is about to take, and then the folder is renamed. A killed run may leave a row with no folder, which
nothing reads, but never a folder without its row.
"""

import itertools
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from glob import escape
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, and_, bindparam, select

from autograder.gradebook import decisions
from autograder.gradebook import tables as t
from autograder.gradebook.attempt_files import (
    TIMESTAMP,
    Attempt,
    files_in,
    note_in,
    time_from,
    time_in,
    work_digest,
    written_time,
)
from autograder.gradebook.decisions import Decision
from autograder.gradebook.gradebook import Gradebook
from autograder.settings.course import Course
from autograder.settings.times import UnclearTime

_NEXT = ".next"
_REPLACED = "it replaced this one"


class AttemptRecord(NamedTuple):
    """What we know of an attempt, beyond what its folder holds."""

    # If both of these have changed, another program has put other work in the folder.
    digest: str = ""
    timestamp: str = ""
    stamp: str = ""  # the time as it first came, where timestamp.txt says it differently
    local_time: str = ""  # the time as an LMS gave it, to see that only the zone has changed
    late: bool = False  # the LMS said "late", and gave no time
    origin: str = ""  # as in Attempt
    account: str = ""
    received: float = 0.0  # when it was collected, in Unix time
    saved: float = 0.0  # when its newest file was last changed, before it was collected
    written: datetime | None = None  # as in Attempt, until a person sets its time
    true_time: datetime | None = None  # what `collect` is to set, where the zone was misread
    ignored_files: Sequence[str] = ()  # those in the folder that are not the student's


@dataclass(frozen=True)
class Collected:
    """The attempt of one student that counts."""

    folder: Path
    time: datetime | None
    unclear_time: str  # why a time that is there cannot be read
    marked_late: bool
    ignored_files: Sequence[str]  # as in AttemptRecord
    origin: str  # as in Attempt
    account: str
    exchange_stamp: str  # the time by which the exchange knows it, even if corrected
    received: datetime  # when it was collected
    written: datetime | None  # as in AttemptRecord

    @cached_property
    def digest(self) -> str:
        """Identify the student's own files, pictures and data too. This reads them all."""
        return work_digest(self.folder, self.ignored_files)


def _is_own(table: Table, *more: str) -> ColumnElement[bool]:
    """Match the rows whose assignment, student and further columns are the given parameters."""
    return and_(*(table.c[name] == bindparam(name) for name in ("assignment", "student", *more)))


_RECORD_COLUMNS = [t.attempt.c[name] for name in AttemptRecord._fields]
_RECORD = select(*_RECORD_COLUMNS).where(_is_own(t.attempt, "folder"))
_FORGET = t.attempt.delete().where(_is_own(t.attempt, "folder"))
_ARRIVED = select(t.arrival.c.digest).where(_is_own(t.arrival, "time"))
_UPLOADS = select(t.upload.c.number).where(_is_own(t.upload, "digest"))
_LOGIN = select(t.receipt.c.login).where(_is_own(t.receipt, "time"))


def collected(book: Gradebook, assignment_id: str) -> dict[str, Collected]:
    """Find each student's work."""
    stored = _records_that_count(book, assignment_id)
    found = {}
    for student, folder in book.course.folders("submitted", assignment_id).items():
        timestamp = note_in(folder / TIMESTAMP)  # once: slip days need a whole term's
        try:
            time, unclear_time = time_from(timestamp, book.course), ""
        except UnclearTime as problem:
            time, unclear_time = None, str(problem)
        record = _record_for(folder, stored.get(student), timestamp)
        found[student] = Collected(
            folder,
            time,
            unclear_time,
            record.late,
            record.ignored_files,
            record.origin,
            record.account,
            record.stamp or record.timestamp,
            datetime.fromtimestamp(record.received, UTC),
            record.written,
        )
    return found


def finish_swaps(book: Gradebook, assignment_id: str) -> None:
    """Put in place each attempt that a killed run left on its way to submitted/."""
    for folder in book.course.folder("attempts", "", "").glob(f"*/{escape(assignment_id)}/{_NEXT}"):
        Attempts.of(book, folder.parts[-3], assignment_id).finish_swap()


def ignored_files(book: Gradebook, assignment_id: str) -> dict[str, Sequence[str]]:
    """Find the files in submitted/ that are not the student's own, apart from nbgrader's two."""
    return {
        student: _record_for(Attempts.of(book, student, assignment_id).graded, stored).ignored_files
        for student, stored in _records_that_count(book, assignment_id).items()
        if stored.ignored_files
    }


def _records_that_count(book: Gradebook, assignment_id: str) -> dict[str, AttemptRecord]:
    query = select(t.attempt.c.student, *_RECORD_COLUMNS)
    rows = book.db.rows(query.filter_by(assignment=assignment_id, folder=t.COUNTS))
    return {student: AttemptRecord(*values) for student, *values in rows}


def _record_for(folder: Path, stored: AttemptRecord | None, timestamp: str = "") -> AttemptRecord:
    """Return the stored record, unless stock nbgrader or a person has put the work there."""
    timestamp = timestamp or note_in(folder / TIMESTAMP)
    if not folder.is_dir():
        return AttemptRecord()
    if stored and stored.timestamp == timestamp:
        return stored
    if stored and stored.digest == Attempt(files_in(folder, stored.ignored_files)).digest():
        return stored._replace(true_time=None, written=None)
    return AttemptRecord(timestamp=timestamp, received=folder.stat().st_mtime)


@dataclass(frozen=True)
class Attempts:
    """One student's attempts at one assignment. Folders only ever appear or move whole."""

    book: Gradebook
    student: str
    assignment_id: str
    graded: Path  # the attempt that counts, in submitted/
    superseded: Path  # holds a folder for each other attempt

    @classmethod
    def of(cls, book: Gradebook, student: str, assignment_id: str) -> "Attempts":
        graded = book.course.folder("submitted", student, assignment_id)
        superseded = book.course.folder("attempts", student, assignment_id)
        return cls(book, student, assignment_id, graded, superseded)

    @property
    def course(self) -> Course:
        return self.book.course

    def folders(self) -> list[Path]:
        """List the folders, the oldest first. Work with no time is as new as its collection."""
        folders = [*self.superseded.glob("[!.]*/"), *[self.graded] * self.graded.is_dir()]

        def order(folder: Path) -> tuple[datetime, str]:
            attempt = self.read(folder)
            return attempt.time or attempt.received, attempt.folder_name()

        return sorted(folders, key=order)

    def read(self, folder: Path) -> Attempt:
        """Describe the attempt that one of the folders holds."""
        record = self.record(folder)
        attempt = Attempt(
            files_in(folder, record.ignored_files),
            late=record.late,
            stamp=record.stamp or note_in(folder / TIMESTAMP),
            origin=record.origin,
            account=record.account,
            written=record.written,
            received=datetime.fromtimestamp(record.received, UTC),
        )
        with suppress(UnclearTime):  # the export is held for that, but the files still count
            attempt.time = time_in(folder, self.course)
        return attempt

    def record(self, folder: Path) -> AttemptRecord:
        """Return what is known of the attempt that one of the folders holds."""
        return _record_for(folder, self._stored(folder))

    def _stored(self, folder: Path) -> AttemptRecord | None:
        rows = self.book.db.rows(_RECORD, **self._owner, folder=self._key(folder))
        return AttemptRecord(*rows[0]) if rows else None

    def time_may_be_a_persons(self) -> bool:
        """Tell whether a person set the graded attempt's time, or nobody recorded who did."""
        stored, graded = self._stored(self.graded), self.read(self.graded)
        is_unrecorded = stored is None or not (stored.origin or stored.local_time)
        return self._has_decided_time(graded) or (is_unrecorded and bool(graded.timestamp))

    def _has_decided_time(self, graded: Attempt) -> bool:
        made = decisions.read(self.book, self.assignment_id, self.student)
        decision = decisions.in_force(made, self.student, decisions.TIME, graded.digest())
        return decision is not None and decision.choice == graded.timestamp

    def exchange_stamp(self) -> str:
        """Return the time by which the exchange knows the graded attempt, even if corrected."""
        return self.record(self.graded).stamp or note_in(self.graded / TIMESTAMP)

    def offer(self, new: Attempt, *, force: bool = False) -> tuple[bool, str]:
        """Take in an attempt. Return whether it now counts, and anything the TA should know."""
        was_waiting = self.is_swapping
        self.finish_swap()
        old = self.read_graded()
        if old and new.time and not force and (folder := self._collected_without_time(new)):
            changed = self._give_time(folder, new)
            return changed or was_waiting, "" if folder == self.graded else _stays(_REPLACED)
        if old and new.time and not force and self._has_misread_time(old, new):
            if self._was_set_by_hand(old):
                return was_waiting, ""
            self._retime(self.graded, new.time, local_time=new.local_time)
            self._note_arrival(new)
            return True, f"the same files now have the time {self._spelled(new.time)}"
        if old and (_is_duplicate(new, old) or (self._was_corrected(new, old) and not force)):
            self._note_upload(new)
            return was_waiting, ""
        if old and not force and (reason := self._reason_to_stay(old, new)):
            self.keep(new)
            return False, _stays(reason)
        self._note_upload(new)
        self._write(new, self._next if old else self.graded)
        self.finish_swap()
        return True, ""

    def _spelled(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.course.timezone):%F %T %Z}"

    def _collected_without_time(self, new: Attempt) -> Path | None:
        """Find the folder that has an LMS's attempt already, from before its time was known."""
        if not (new.time and new.local_time):
            return None
        digest = new.digest()
        for folder in (self.graded, *self.superseded.glob(f"[!.]*-{digest}")):
            if self.record(folder).local_time or (known := self.read(folder)).digest() != digest:
                continue
            if folder != self.graded and new.time > known.received:
                continue  # the student has gone back to these files since
            came_undated = digest in self._arrived(Attempt())
            if not known.stamp or (came_undated and digest not in self._arrived(known)):
                return folder
        return None

    def _give_time(self, folder: Path, new: Attempt) -> bool:
        """Give an attempt its LMS's time, unless it has a person's. Say if a grade may change."""
        assert new.time
        if self.read(folder).stamp:
            return False
        source = {"local_time": new.local_time, "origin": new.origin, "account": new.account}
        if folder != self.graded:
            place = self._free_place(new.folder_name())
            self._move(folder, place)
            self._retime(place, new.time, **source)
            return False
        self._note_arrival(new)
        self._retime(folder, new.time, **source)
        return True

    def has_other_work_at(self, new: Attempt) -> bool:
        """Tell whether other files than these have been taken in with this attempt's time."""
        arrived = self._arrived(new) if new.time else []
        return bool(arrived) and new.digest() not in arrived

    def login_used(self, receipt: str) -> str | None:
        """Return the login under which a submission in the exchange was taken in, if it was."""
        rows = self.book.db.rows(_LOGIN, **self._owner, time=receipt)
        return rows[0].login if rows else None

    def note_receipt(self, receipt: str, login: str) -> None:
        """Note that a submission in the exchange was taken in."""
        if self.login_used(receipt) is None:
            self.book.db.rows(t.receipt.insert(), **self._owner, time=receipt, login=login)

    def keep(self, attempt: Attempt) -> None:
        """Store an attempt that does not count."""
        folder = self.superseded / attempt.folder_name()
        if not folder.exists():
            self._write(attempt, folder)

    def choose(self, folder: Path, *, by: str = "", reason: str = "") -> None:
        """Make one of the superseded attempts the one that counts, as a person has decided."""
        self.finish_swap()
        self._decide(decisions.ATTEMPT, folder, folder.name, by, reason)
        self._move(folder, self._next)
        self.finish_swap()

    def work_digest(self) -> str:
        """Identify the files that count, as `Collected.digest` does."""
        return work_digest(self.graded, self.record(self.graded).ignored_files)

    def set_time(self, moment: datetime, *, by: str = "", reason: str = "") -> None:
        """Give the attempt that counts the time that a person has decided on."""
        self._decide(decisions.TIME, self.graded, written_time(moment), by, reason)
        self.correct_time(moment)

    def correct_time(self, moment: datetime) -> None:
        """Correct the time of the attempt that counts. Collecting it again does not undo that."""
        before = self.read(self.graded)
        self._note_arrival(before)
        self._retime(self.graded, moment, stamp=before.stamp)

    def _decide(self, topic: str, folder: Path, choice: str, by: str, reason: str) -> None:
        digest = self.read(folder).digest()
        decision = Decision(self.student, topic, digest, choice, reason=reason, decided_by=by)
        decisions.record(self.book, self.assignment_id, decision)

    def _retime(self, folder: Path, moment: datetime, **changes: Any) -> None:
        """Give an attempt another time, with these changes to its record."""
        self.superseded.mkdir(parents=True, exist_ok=True)
        text, digest = written_time(moment), self.read(folder).digest()
        draft = self.superseded / ".timestamp"
        draft.write_text(text)
        record = self.record(folder)._replace(digest=digest, timestamp=text, **changes)
        self._commit_record(folder, record._replace(late=False, true_time=None, written=None))
        draft.replace(folder / TIMESTAMP)

    def yields_to(self, other: "Attempts") -> bool:
        """Tell whether, of two ids of one student, the other has the attempt that should count."""
        self.finish_swap()
        other.finish_swap()
        ours, theirs = self.read_graded(), other.read_graded()
        if not (ours and theirs):
            return bool(theirs)
        return other._rank(theirs, ours) > self._rank(ours, theirs)

    def absorb(self, other: "Attempts") -> bool:
        """Move in the attempts of a second id of this student. Return whether one now counts."""
        is_newer, db = self.yields_to(other), self.book.db
        for table in (t.arrival, t.upload, t.receipt):
            rows = db.rows(table.select().where(_is_own(table)), **other._owner)
            db.add_missing(table, (row._asdict() | self._owner for row in rows))
        self.superseded.mkdir(parents=True, exist_ok=True)
        if theirs := other.read_graded():
            place = self._next if is_newer else self._free_place(theirs.folder_name())
            self._move(other.graded, place, other)
            self.finish_swap()
        for folder in list(other.superseded.glob("*/")):
            self._move(folder, self._free_place(folder.name), other)
        for table in (t.attempt, t.arrival, t.upload, t.receipt):
            db.rows(table.delete().where(_is_own(table)), **other._owner)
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
            self.record(self.graded).saved,
            graded.folder_name(),
        )

    @property
    def _next(self) -> Path:
        """Where a complete attempt waits for the moment in which it replaces the graded one."""
        return self.superseded / _NEXT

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
        is_uploaded_again = new.upload and new.upload not in self._uploads(new)
        return _REPLACED if is_known and not is_uploaded_again else ""

    def _has_misread_time(self, old: Attempt, new: Attempt) -> bool:
        """Tell whether a download has the graded attempt itself, with a better time.

        It shows the same time on the clock, and the course's zone has been corrected since. Or it
        shows that the very same files were there earlier than we knew.
        """
        if not (new.local_time and new.time and old.time) or new.time == old.time:
            return False
        if new.digest() != old.digest():
            return False
        if new.local_time == self.record(self.graded).local_time:
            return True
        is_known = (self.superseded / new.folder_name()).exists() or self._was_corrected(new, old)
        return new.time < old.time and not is_known

    def _was_set_by_hand(self, graded: Attempt) -> bool:
        """Tell whether the graded attempt's time is a person's, and not the one it came with."""
        is_as_it_came = graded.digest() in self._arrived(graded)  # timestamp.txt can be edited
        return self._has_decided_time(graded) or not is_as_it_came

    def _was_corrected(self, new: Attempt, old: Attempt) -> bool:
        """Tell whether `new` is the graded attempt as it came, before a TA changed its time."""
        return new.digest() == old.digest() and new.digest() in self._arrived(new)

    @property
    def _owner(self) -> dict[str, str]:
        return {"assignment": self.assignment_id, "student": self.student}

    def _arrived(self, attempt: Attempt) -> list[str]:
        """List the digests of all the work that has counted with this attempt's time."""
        rows = self.book.db.rows(_ARRIVED, **self._owner, time=attempt.time_label)
        return [digest for (digest,) in rows]

    def _note_arrival(self, attempt: Attempt) -> None:
        row = self._owner | {"time": attempt.time_label, "digest": attempt.digest()}
        self.book.db.add_missing(t.arrival, [row])

    def _uploads(self, attempt: Attempt) -> list[int]:
        """List the numbers under which Canvas has had this attempt's files."""
        rows = self.book.db.rows(_UPLOADS, **self._owner, digest=attempt.digest())
        return [int(number) for (number,) in rows]

    def _note_upload(self, attempt: Attempt) -> None:
        if attempt.upload:
            row = self._owner | {"digest": attempt.digest(), "number": str(attempt.upload)}
            self.book.db.add_missing(t.upload, [row])

    def read_graded(self) -> Attempt | None:
        """Describe the attempt that counts, with its number in Canvas."""
        if not self.graded.is_dir():
            return None
        attempt = self.read(self.graded)
        attempt.upload = max(self._uploads(attempt), default=None)
        return attempt

    def _write(self, attempt: Attempt, folder: Path) -> None:
        """Write an attempt atomically."""
        draft = self.superseded / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        attempt.write(draft)
        record = AttemptRecord(
            digest=attempt.digest(),
            timestamp=note_in(draft / TIMESTAMP),
            stamp="" if attempt.stamp == attempt.timestamp else attempt.stamp,
            local_time=attempt.local_time,
            origin=attempt.origin,
            account=attempt.account,
            written=attempt.written,
            late=attempt.late and not attempt.timestamp,
            received=attempt.received.timestamp(),
            saved=max((each.lstat().st_mtime for each in attempt.files.values()), default=0.0),
        )
        if folder in (self.graded, self._next):
            self._note_arrival(attempt)
        self._commit_record(folder, record)
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)

    def _move(self, folder: Path, place: Path, owner: "Attempts | None" = None) -> None:
        """Move an attempt to a free place."""
        owner = owner or self
        self._commit_record(place, owner.record(folder))
        folder.rename(place)
        self.book.db.rows(_FORGET, **owner._owner, folder=owner._key(folder))

    def _key(self, folder: Path) -> str:
        return t.COUNTS if folder == self.graded else folder.name

    def _commit_record(self, folder: Path, record: AttemptRecord) -> None:
        row = self._owner | {"folder": self._key(folder)} | record._asdict()
        self.book.db.save(t.attempt, [row])
        self.book.commit()

    @property
    def is_swapping(self) -> bool:
        """Whether an attempt waits to be put in place."""
        return self._next.is_dir()

    def finish_swap(self) -> None:
        """Put a waiting attempt in place: this run's, or that of a run that was killed."""
        if not self.is_swapping:
            return
        if old := self.read_graded():
            self._move(self.graded, self._free_place(old.folder_name()))
        self.graded.parent.mkdir(parents=True, exist_ok=True)
        self._move(self._next, self.graded)

    def _free_place(self, name: str) -> Path:
        numbered = (f"{name}-{number}" for number in itertools.count(2))
        places = (self.superseded / each for each in itertools.chain([name], numbered))
        return next(place for place in places if not place.exists())


def _stays(reason: str) -> str:
    return f"the attempt collected before stays, because {reason} (see --force)"


def _is_duplicate(new: Attempt, old: Attempt) -> bool:
    """Tell whether `new` has the same files, and no news of when they came."""
    if new.digest() != old.digest():
        return False
    if new.time:
        return new.time == old.time
    if new.stamp:
        return new.stamp == old.stamp
    return bool(old.time) or not new.upload or new.late == old.late
