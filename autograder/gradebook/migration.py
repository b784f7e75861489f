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
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path
from typing import Any

from sqlalchemy import Boolean, Column, Double, Integer, MetaData, Table, Text, func, select

from autograder.engines.provenance import GRADER, Provenance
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
from autograder.submission.doubts import digest_of_mark
from autograder.submission.model import is_work
from autograder.submission.result import FORMAT_VERSION as RESULT_VERSION
from autograder.submission.result import digest_of_stored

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
_NO_MARK: dict[str, Any] = {
    **dict.fromkeys(["score", "points", "former_points", "given_at", "base"]),
    **dict.fromkeys(["comment", "answer", "given_by"], ""),
    **dict.fromkeys(["extra_credit", "adjustment"], 0.0),
    **dict.fromkeys(["flagged", "second_look", "superseded"], False),
    "rubric": (),
}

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
    _convert_marks(db, defaultdict(list, old), new)
    _settle_high_marks(db, course, new)
    _find_untraced_dates(db, new)
    new[t.upgrade] = [{"time": datetime.now(UTC)}]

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


def recover_provenance(
    fingerprint: str | None, now: Provenance, work: tuple[Path, str] | None
) -> Provenance:
    """Tell what a result of format 1 was made from, given the folder and digest of today's work.

    It has one hash of the work and the checks together, which can only be compared with today's.
    That cannot be done once and for all: the lesson may be missing or half edited at that moment.
    """
    is_same = work and fingerprint == _first_format_fingerprint(work[0], now.checks)
    digest = work[1] if work and is_same else ""
    return Provenance(digest, now.checks, now.versions | {GRADER: "1"})


def _first_format_fingerprint(folder: Path, checks: str) -> str:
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
            place = {"submission_id": id, "notebook": notebook, "cell": cell}
            if key.startswith(_GRADED_BY_HAND):
                new[t.mark].append(_NO_MARK | place | {"answer": digest, "flagged": True})
            else:
                new[t.answer].append(place | {"digest": digest})
        if returned := result.pop("returned"):
            student, assignment = owners[id]
            new[t.returned].append(
                {"assignment": assignment, "student": student, "digest": returned}
            )
        new[t.result].append(
            result | {"provenance": provenance, "digest": digest_of_stored(row.result)}
        )


def _convert_marks(db: Database, old: dict[Table, list[Any]], new: NewRows) -> None:
    """Complete the marks that were flagged, and add those of cells that had left the assignment.

    All others are whole in nbgrader's tables, and `marks` takes them in like any edit made there.
    """
    key = itemgetter("submission_id", "notebook", "cell")
    marks = {key(row): row for row in new[t.mark]}
    answers = {key(row): row["digest"] for row in new[t.answer]}
    copy, grade = t.submitted_notebook.c, t.grade.c
    query = select(copy.id, copy.assignment_id, t.notebook.c.name)
    rows = db.rows(query.where(copy.notebook_id == t.notebook.c.id))
    copies = {id: (submission, notebook) for id, submission, notebook in rows}

    points = func.coalesce(t.grade_cell.c.max_score, t.task_cell.c.max_score)
    query = (
        select(
            grade.notebook_id, t.base_cell.c.name, grade.manual_score, grade.extra_credit, points
        )
        .join_from(t.grade, t.base_cell, t.base_cell.c.id == grade.cell_id)
        .outerjoin(t.grade_cell, t.grade_cell.c.id == grade.cell_id)
        .outerjoin(t.task_cell, t.task_cell.c.id == grade.cell_id)
    )
    for id, cell, score, extra, most in db.rows(query.where(t.IS_MANUAL)):
        if id in copies and (mark := marks.get((*copies[id], cell))):
            mark.update(score=score, extra_credit=extra or 0.0, points=most)

    for row in old[_old_retired]:
        if row.notebook_id not in copies:
            continue
        id, notebook = copies[row.notebook_id]
        place = {"submission_id": id, "notebook": notebook, "cell": row.cell}
        mark = marks.setdefault(key(place), _NO_MARK | place)
        mark["comment"] = row.comment or ""
        if row.manual_score is not None or row.extra_credit:
            mark.update(score=row.manual_score, extra_credit=row.extra_credit or 0.0)
            mark["flagged"] = bool(row.needs_manual_grade)
            if not mark["flagged"]:
                mark["answer"] = answers.get(key(place), "")
    new[t.mark] = []
    for mark in marks.values():
        if mark["score"] is not None or mark["extra_credit"]:
            new[t.mark].append(mark)
        elif mark["comment"]:
            new[t.mark].append(mark | {"flagged": False, "answer": ""})


def _settle_high_marks(db: Database, course: Course, new: NewRows) -> None:
    """A mark above its points was exported as it stood, and so is no doubt."""
    grade, cell, copy = t.grade.c, t.base_cell.c, t.submitted_notebook.c
    points = func.coalesce(t.grade_cell.c.max_score, t.task_cell.c.max_score)
    owner = (t.assignment.c.name, t.submission.c.student_id)
    query = (
        select(*owner, t.notebook.c.name, cell.name, grade.manual_score, points)
        .join_from(t.grade, t.base_cell, cell.id == grade.cell_id)
        .join(t.submitted_notebook, copy.id == grade.notebook_id)
        .join(t.notebook, t.notebook.c.id == copy.notebook_id)
        .join(t.submission, t.submission.c.id == copy.assignment_id)
        .join(t.assignment, t.assignment.c.id == t.submission.c.assignment_id)
        .outerjoin(t.grade_cell, t.grade_cell.c.id == grade.cell_id)
        .outerjoin(t.task_cell, t.task_cell.c.id == grade.cell_id)
    )
    rows = db.rows(query.where(grade.manual_score > points))
    for assignment, student, notebook, name, score, most in rows:
        name = name.removeprefix(course.conventions(assignment).points_prefix)
        row = {
            "assignment": assignment,
            "student": student,
            "topic": "upgrade",
            "item": "",
            "digest": digest_of_mark(notebook, name, score, most),
            "choice": "keep",
            "reason": "",
            "decided_by": "",
            "decided_at": datetime.now(UTC),
        }
        new[t.decision].append(row)


def _find_untraced_dates(db: Database, new: NewRows) -> None:
    """Format 1 copied dates from course_config.py, and kept no record of that."""
    has_records = t.copied_date.name in db.tables()
    traced = {id for (id,) in db.rows(select(t.copied_date.c.row_id))} if has_records else set()
    assignments = dict(db.rows(select(t.submission.c.id, t.submission.c.assignment_id)))
    ids = {assignments[row["submission_id"]] for row in new[t.result] if not row["provenance"]}
    new[t.untraced_dates] = [{"assignment_id": id} for id in sorted(ids - traced)]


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
                "origin": "",
                "account": "",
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
