"""Writes grades in nbgrader's columns, and holds what every kind of export shares."""

import re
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
# Control characters, and the marks that turn the direction of the text around them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Where the list separator is a semicolon, a spreadsheet may start a cell there despite quotes.
_BEFORE_A_FORMULA = re.compile(r"""(^|;)(?=[ "]*[=+\-@])""")


@dataclass(frozen=True)
class ExportSummary:
    """What an export wrote, and what it left out."""

    filled: list[str] = field(default_factory=list)  # a student id for each score written
    held_back: list[tuple[str, str]] = field(default_factory=list)  # student id, and why
    notes: list[str] = field(default_factory=list)


def write_grades(output: Path, standings: list[Standing]) -> ExportSummary:
    """Write a row for each student and assignment. A score that is not final is left blank."""
    _refuse_to_replace_other_files(output)
    export = ExportSummary()
    several = len({standing.assignment for standing in standings}) > 1
    for standing in standings:
        if standing.final:
            export.filled.append(standing.student.id)
        elif standing.state != "missing":
            where = f" ({standing.assignment})" if several else ""
            export.held_back.append((standing.student.id, standing.holdup + where))
    if missing := sum(standing.state == "missing" for standing in standings):
        export.notes.append(f"Scores left blank because nothing was handed in: {missing}.")
    lines = (",".join(map(_quoted, row)) + "\n" for row in (COLUMNS, *map(_row, standings)))
    write_whole(output, "".join(lines).encode())
    return export


def _refuse_to_replace_other_files(output: Path) -> None:
    if output.is_file():
        with output.open("rb") as old:
            start = old.read(100)
        if start.strip() and b"duedate" not in start:
            raise UserError(f"{output} exists, and is no earlier export. Choose another name.")


def write_whole(output: Path, content: bytes) -> None:
    """Write a private file atomically, since half a file of grades could be uploaded unnoticed."""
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


def _row(standing: Standing) -> list[str]:
    student = standing.student
    scores = (standing.raw_score, standing.penalty, standing.score)
    return [
        _inert(standing.assignment),
        _utc(standing.due),
        _utc(standing.submitted),
        *map(_inert, (student.id, student.last_name, student.first_name, student.email)),
        *(str(float(score)) if standing.final else "" for score in scores),
        str(float(standing.max_score)),
    ]


def _inert(text: str) -> str:
    """Text as one line, of which no spreadsheet takes any part for a formula."""
    line = " ".join(_CONTROLS.sub(" ", text).split())
    return _BEFORE_A_FORMULA.sub(r"\1'", line)


def _quoted(cell: str) -> str:
    """Quote a cell that holds a separator. The csv module would not count the semicolon as one."""
    return '"{}"'.format(cell.replace('"', '""')) if re.search('[,;"]', cell) else cell


def _utc(moment: datetime | None) -> str:
    return str(moment.astimezone(UTC).replace(tzinfo=None)) if moment else ""
