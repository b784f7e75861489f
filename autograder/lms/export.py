"""Grades in nbgrader's columns, and what every export reports."""

import csv
import io
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from autograder.course.students import Standing
from autograder.errors import UserError

COLUMNS = (
    "assignment",
    "duedate",
    "timestamp",
    "student_id",
    "last_name",
    "first_name",
    "email",
    "raw_score",
    "late_submission_penalty",
    "score",
    "max_score",
)


@dataclass(frozen=True)
class ExportSummary:
    filled: list[str] = field(default_factory=list)  # a student id for each score written
    held_back: list[tuple[str, str]] = field(default_factory=list)  # student id, and why
    notes: list[str] = field(default_factory=list)


def write_grades(output: Path, standings: list[Standing]) -> ExportSummary:
    if output.is_file():
        with output.open("rb") as old:
            if (start := old.read(100)).strip() and COLUMNS[1].encode() not in start:
                raise UserError(f"{output} exists, and is no earlier export. Choose another name.")
    export = ExportSummary()
    several = len({standing.assignment for standing in standings}) > 1
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for standing in standings:
        writer.writerow(_row(standing))
        if standing.final:
            export.filled.append(standing.student.id)
        elif standing.state != "missing":
            where = f" ({standing.assignment})" if several else ""
            export.held_back.append((standing.student.id, standing.holdup + where))
    if missing := sum(standing.state == "missing" for standing in standings):
        export.notes.append(f"Scores left blank because nothing was handed in: {missing}.")
    write_whole(output, text.getvalue().encode())
    return export


def write_whole(output: Path, content: bytes) -> None:
    """Half a file of grades could be uploaded unnoticed, so there never is one."""
    if output.exists() and not output.is_file():
        raise UserError(f"{output} is not an ordinary file. Name a file to write.")
    try:
        target = output.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
            draft = Path(scratch, "draft")
            draft.touch(mode=0o600)
            draft.write_bytes(content)
            draft.replace(target)
    except OSError as error:
        raise UserError(f"{output} cannot be written: {error.strerror}.") from None


def _row(standing: Standing) -> list[object]:
    student = standing.student
    scores = (standing.raw_score, standing.penalty, standing.score)
    return [
        _inert(standing.assignment),
        _utc(standing.due),
        _utc(standing.submitted),
        *map(_inert, (student.id, student.last_name, student.first_name, student.email)),
        *(float(score) if standing.final else "" for score in scores),
        float(standing.max_score),
    ]


def _inert(text: str) -> str:
    """One line that no spreadsheet takes for a formula."""
    line = " ".join(text.split())
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line


def _utc(moment: datetime | None) -> str:
    return str(moment.astimezone(UTC).replace(tzinfo=None)) if moment else ""
