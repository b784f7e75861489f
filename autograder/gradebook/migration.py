"""Brings what any earlier autograder stored to the present format, in one transaction.

    format 1  `autograder_result` alone, with the digests of answers as a JSON object
    format 2  more tables, of which `autograder_origin` and `autograder_retired` are gone now

Both kept what they knew of attempts in marker files. A gradebook that has none of our tables goes
the same way, with nothing to convert.

Everything is read, the tables are replaced, and the version is set, before one commit. No file
changes until then, so a failed or killed migration leaves the old format whole. A query runs the
same migration on a copy in memory, which is how an archive opens.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Boolean, Column, Double, Integer, MetaData, Table, Text, func, select

from autograder.errors import UserError
from autograder.gradebook import tables as t
from autograder.gradebook.attempt_files import (
    RESERVED,
    SECRET,
    TIMESTAMP,
    Attempt,
    files_in,
    heading_and_content,
    note_in,
    paths_in,
    time_in,
    work_digest,
)
from autograder.gradebook.database import Database
from autograder.settings.course import Course
from autograder.settings.times import UnclearTime
from autograder.submission.model import is_work
from autograder.submission.result import FORMAT_VERSION as RESULT_VERSION

_OLD = MetaData()
_old_result = Table(
    "autograder_result",
    _OLD,
    Column("format_version", Integer),
    *(Column(name, Text) for name in ("submission_id", "fingerprint", "status", "result")),
    Column("answers", Text),
    Column("returned", Text),
)
_old_origin = Table(
    "autograder_origin", _OLD, Column("submission_id", Text), Column("origin", Text)
)
_old_retired = Table(
    "autograder_retired",
    _OLD,
    *(Column(name, Text) for name in ("notebook_id", "cell", "comment")),
    Column("manual_score", Double),
    Column("extra_credit", Double),
    Column("needs_manual_grade", Boolean),
)
_GRADED_BY_HAND = "graded by hand: "  # began the key of the answer that a stale mark was given to

# Marker files in an attempt's folder. They stay there, since format 1's fingerprint covers them.
_LATE, _STAMP = _MARKERS = ("late.txt", "exchange_timestamp.txt")
# Marker files beside the attempts that do not count.
_RECEIPT = re.compile(r"\.(arrived|upload|seen)-(.+)")
_FINGERPRINTED_MB = 50  # of a larger file, format 1's fingerprint has the size alone

NewRows = dict[Table, list[dict[str, Any]]]


def is_up_to_date(db: Database) -> bool:
    """Tell whether a gradebook has the present format. Stop if it has a later one."""
    existing = db.tables()

    def highest(column: Column[int]) -> int:
        is_there = column.table.name in existing
        return (db.rows(select(func.max(column)))[0][0] or 0) if is_there else 0

    version = highest(t.version.c.version)
    if version > t.FORMAT_VERSION or highest(t.result.c.format_version) > RESULT_VERSION:
        raise UserError(f"{db.name} was written by a newer autograder. Please upgrade.")
    return version == t.FORMAT_VERSION


def stored_tables(db: Database) -> list[Table]:
    """List the tables that a gradebook of an earlier format has, as that format had them."""
    known, existing = {**t.NBGRADERS.tables, **t.OURS.tables, **_OLD.tables}, db.tables()
    return [table for name, table in known.items() if name in existing]


def migrate(db: Database, course: Course) -> None:
    """Convert a gradebook that has nbgrader's tables, and commit."""
    db.begin()
    old = {table: db.rows(table.select()) for table in stored_tables(db) if table.metadata is _OLD}
    new: NewRows = defaultdict(list)
    new_digests = {}
    for student, assignment in _handed_in(db, course):
        new_digests[student, assignment] = _convert_attempts(course, student, assignment, new)
    _convert_results(db, defaultdict(list, old), new_digests, new)

    for table in old:
        table.drop(db.connection)
    t.OURS.create_all(db.connection)
    for table, rows in new.items():
        db.add_missing(table, rows)
    db.rows(t.version.delete())
    db.rows(t.version.insert(), version=t.FORMAT_VERSION)
    db.commit()


def remove_marker_files(course: Course) -> None:
    """Tidy up after a migration. Any that stay behind are never read again."""
    for path in course.folder("attempts", "", "").glob("*/*/.*"):
        if _RECEIPT.fullmatch(path.name):
            with suppress(OSError):
                path.unlink()


def first_format_fingerprint(folder: Path, checks: str) -> str:
    """Return what format 1 stored in place of a provenance.

    It is one hash of the work and the checks together, so no migration can take it apart.
    """
    fingerprint = hashlib.sha256(checks.encode())
    for path, inside in paths_in(folder):
        if is_work(path) or os.path.basename(path) in (*RESERVED, *_MARKERS):
            heading, content = heading_and_content(path, inside)
            fingerprint.update(heading)
            fingerprint.update(content if len(content) <= _FINGERPRINTED_MB * 2**20 else b"")
    return fingerprint.hexdigest()


# Results and marks


def _convert_results(
    db: Database,
    old: dict[Table, list[Any]],
    new_digests: dict[tuple[str, str], dict[str, str]],
    new: NewRows,
) -> None:
    query = select(t.submission.c.id, t.submission.c.student_id, t.assignment.c.name)
    rows = db.rows(query.where(t.submission.c.assignment_id == t.assignment.c.id))
    owners = {id: (student, assignment) for id, student, assignment in rows}
    origins = dict(old[_old_origin])
    marks: dict[tuple[str, str, str], dict[str, Any]] = defaultdict(dict)

    for row in old[_old_result]:
        if (id := row.submission_id) not in owners:
            continue  # nbgrader has deleted the submission
        result, provenance = row._asdict(), origins.get(id)
        if provenance and (digests := new_digests.get(owners[id])):
            fields = json.loads(provenance)
            provenance = json.dumps(fields | {"work": digests.get(fields["work"], fields["work"])})
        for key, digest in json.loads(result.pop("answers")).items():
            notebook, _, cell = key.removeprefix(_GRADED_BY_HAND).rpartition("/")
            notebook = notebook or owners[id][1]
            if key.startswith(_GRADED_BY_HAND):
                marks[id, notebook, cell]["answer"] = digest
            else:
                new[t.answer].append(
                    {"submission_id": id, "notebook": notebook, "cell": cell, "digest": digest}
                )
        new[t.result].append(result | {"provenance": provenance})

    copy = t.submitted_notebook.c
    query = select(copy.id, copy.assignment_id, t.notebook.c.name)
    rows = db.rows(query.where(copy.notebook_id == t.notebook.c.id))
    places = {id: (submission, notebook) for id, submission, notebook in rows}
    for row in old[_old_retired]:
        if row.notebook_id in places:
            marks[(*places[row.notebook_id], row.cell)].update(row._asdict())
    for (id, notebook, cell), known in marks.items():
        known.update(submission_id=id, notebook=notebook, cell=cell)
        new[t.mark].append({column.name: known.get(column.name) for column in t.mark.columns})


# Attempts


def _handed_in(db: Database, course: Course) -> list[tuple[str, str]]:
    """List each student and assignment that may have an attempt."""
    found = {(at.parent.name, at.name) for at in course.folder("attempts", "", "").glob("*/*/")}
    ids = {*course.all_ids(), *(name for (name,) in db.rows(select(t.assignment.c.name)))}
    for id in ids:
        found.update((student, id) for student in course.folders("submitted", id))
    return sorted(found)


def _convert_attempts(
    course: Course, student: str, assignment: str, new: NewRows
) -> dict[str, str]:
    """Turn one student's marker files into rows. Return each digest of their work that changes.

    The old digests left out any file with a marker's name, even if it was the student's own.
    """
    owner = {"assignment": assignment, "student": student}
    kept = course.folder("attempts", student, assignment)
    receipts = {}
    for kind, name, path in _receipts_in(kept):
        first, _, last = name.rpartition("-")
        if kind == "arrived":
            new[t.arrival].append(owner | {"time": first, "digest": last})
        elif kind == "upload" and last.isdecimal():
            new[t.upload].append(owner | {"digest": first, "number": last})
        elif kind == "seen":
            receipts[name] = path.read_text(encoding="utf-8", errors="replace") or student

    folders = {folder.name: folder for folder in kept.glob("*/") if folder.name != ".draft"}
    if (graded := course.folder("submitted", student, assignment)).is_dir():
        folders[t.COUNTS] = graded
    new_digests, corrected_receipts = {}, {}
    for key, folder in folders.items():
        timestamp, stamp, flag = (
            note_in(folder / TIMESTAMP),
            note_in(folder / _STAMP),
            folder / _LATE,
        )
        # A file with a marker's name is the student's, unless it is as we wrote it.
        late = flag.is_file() and not flag.stat().st_size and not note_in(folder / SECRET)
        stamp = stamp if re.search(r"20\d\d", stamp) and kept.is_dir() else ""
        markers = [_LATE] * late + [_STAMP] * bool(stamp)
        names = {os.path.basename(path) for path, _ in paths_in(folder)}
        if names.intersection(_MARKERS).difference(markers):
            new_digests[work_digest(folder, _MARKERS)] = work_digest(folder, markers)

        true_time = None
        if times := _misread(course, stamp or timestamp, receipts):
            true, misread = times
            corrected_receipts[str(misread.timestamp())] = str(true.timestamp())
            with suppress(UnclearTime):
                true_time = true if time_in(folder, course) == misread else None
        if markers or true_time:  # the rest can be told from the folder alone
            row = {
                "folder": key,
                "digest": Attempt(files_in(folder, markers)).digest(),
                "timestamp": timestamp,
                "stamp": stamp,
                "local_time": "",
                "late": late,
                "corrected": bool(timestamp),  # it cannot be told, so a time stands
                "received": folder.stat().st_mtime,
                "saved": 0.0,
                "true_time": true_time,
                "ignored_files": markers,
            }
            new[t.attempt].append(owner | row)
    for time, login in receipts.items():
        new[t.receipt].append(owner | {"time": corrected_receipts.get(time, time), "login": login})
    return new_digests


def _receipts_in(folder: Path) -> Iterator[tuple[str, str, Path]]:
    for path in folder.glob(".*"):
        if match := _RECEIPT.fullmatch(path.name):
            yield match[1], match[2], path


def _misread(
    course: Course, stamp: str, receipts: dict[str, str]
) -> tuple[datetime, datetime] | None:
    """Return the true time of a submission in the exchange and that of its receipt, if they differ.

    Formats 1 and 2 read a stamp that names no zone in the course's zone, not the exchange's.
    """
    with suppress(UnclearTime):
        if receipts:
            true, misread = course.read_exchange_time(stamp), course.read_time(stamp)
            if true != misread and str(misread.timestamp()) in receipts:
                return true, misread
    return None
