"""The gradebook's tables: those of nbgrader that we use, and our own beside them.

nbgrader creates its tables, and we never alter them, so that it goes on working on the same
database. They are declared again here, because importing `nbgrader.api` takes seconds. Ours have no
foreign keys, so that they never stop it from deleting a row.

A change to our tables needs a new FORMAT_VERSION, and a step in `migration`.
"""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Double,
    Enum,
    Integer,
    Interval,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    func,
)

FORMAT_VERSION = 3


class UtcTime(TypeDecorator[datetime]):
    """A time as nbgrader stores it: in UTC, without saying so."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: object) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: object) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Words(TypeDecorator[tuple[str, ...]]):
    """Names that hold no space, as one text."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[str, ...] | None, dialect: object) -> str:
        return " ".join(value or ())

    def process_result_value(self, value: str | None, dialect: object) -> tuple[str, ...]:
        return tuple((value or "").split())


def _key(*names: str) -> list[Column[Any]]:
    return [Column(name, Text, primary_key=True) for name in names]


def _texts(*names: str, nullable: bool = True) -> list[Column[Any]]:
    return [Column(name, Text, nullable=nullable) for name in names]


# nbgrader's tables. In those of a submission, `assignment_id` and `notebook_id` may mean a
# submitted assignment or a submitted notebook.

NBGRADERS = MetaData()

student = Table(
    "student", NBGRADERS, *_key("id"), *_texts("first_name", "last_name", "email", "lms_user_id")
)
assignment = Table(
    "assignment", NBGRADERS, *_key("id"), *_texts("name"), Column("duedate", UtcTime)
)
notebook = Table("notebook", NBGRADERS, *_key("id"), *_texts("name", "assignment_id"))
base_cell = Table("base_cell", NBGRADERS, *_key("id"), *_texts("name", "notebook_id", "type"))
grade_cell = Table(
    "grade_cells",
    NBGRADERS,
    *_key("id"),
    Column("max_score", Double),
    Column("cell_type", Enum("code", "markdown", name="grade_cell_type")),
)
task_cell = Table("task_cells", NBGRADERS, *_key("id"), Column("max_score", Double))
solution_cell = Table("solution_cells", NBGRADERS, *_key("id"))
source_cell = Table(
    "source_cell",
    NBGRADERS,
    *_key("id"),
    *_texts("name", "notebook_id", "source"),
    Column("cell_type", Enum("code", "markdown", name="source_cell_type")),
    Column("locked", Boolean),
)
submission = Table(
    "submitted_assignment",
    NBGRADERS,
    *_key("id"),
    *_texts("assignment_id", "student_id"),
    Column("timestamp", UtcTime),
    Column("extension", Interval),
    UniqueConstraint("assignment_id", "student_id"),
)
submitted_notebook = Table(
    "submitted_notebook",
    NBGRADERS,
    *_key("id"),
    *_texts("assignment_id", "notebook_id"),  # a submission, and the notebook that this copies
    Column("flagged", Boolean),
    Column("late_submission_penalty", Double),
    UniqueConstraint("notebook_id", "assignment_id"),
)
grade = Table(
    "grade",
    NBGRADERS,
    *_key("id"),
    *_texts("notebook_id", "cell_id"),  # a submitted notebook, and a base cell
    Column("auto_score", Double),
    Column("manual_score", Double),
    Column("extra_credit", Double),
    Column("needs_manual_grade", Boolean),
    UniqueConstraint("cell_id", "notebook_id"),
)
comment = Table(
    "comment",
    NBGRADERS,
    *_key("id"),
    *_texts("notebook_id", "cell_id", "auto_comment", "manual_comment"),
    UniqueConstraint("cell_id", "notebook_id"),
)

IS_MANUAL = grade.c.manual_score.is_not(None) | (func.coalesce(grade.c.extra_credit, 0) != 0)

# Our tables.

OURS = MetaData()

version = Table("autograder_version", OURS, Column("version", Integer, nullable=False))
# When the gradebook was made, or was brought to a format that holds grades for doubts.
upgrade = Table("autograder_upgrade", OURS, Column("time", UtcTime, primary_key=True))

# What the grader made of each submission.
result = Table(
    "autograder_result",
    OURS,
    *_key("submission_id"),
    Column("format_version", Integer, nullable=False, index=True),  # of the Result
    *_texts("fingerprint", "status", nullable=False),
    Column("result", Text, nullable=False),  # a Result, as JSON
    Column("digest", Text, nullable=False),  # of that, so that a page is checked without reading it
    Column("provenance", Text),  # a Provenance, as JSON
    Column("doubts", Text),  # the result's, as JSON, so that they can be read without it
)
# A digest of the grade that was last handed back to each student.
returned = Table(
    "autograder_returned", OURS, *_key("assignment", "student"), *_texts("digest", nullable=False)
)
# A digest of the answer that was last graded in each cell.
answer = Table(
    "autograder_answer",
    OURS,
    *_key("submission_id", "notebook", "cell"),
    Column("digest", Text, nullable=False),
    sqlite_with_rowid=False,  # it is the largest of ours, and this stores each key once
)
# Each mark that a person gave. `marks.ManualMark` explains the columns.
mark = Table(
    "autograder_mark",
    OURS,
    *_key("submission_id", "notebook", "cell"),
    Column("score", Double),
    Column("extra_credit", Double, nullable=False),
    Column("flagged", Boolean, nullable=False),
    *_texts("comment", "answer", "given_by", nullable=False),
    Column("points", Double),
    Column("given_at", UtcTime),
    Column("former_points", Double),
    Column("rubric", Words, nullable=False),
    Column("adjustment", Double, nullable=False),
    Column("base", Double),
    Column("second_look", Boolean, nullable=False),
    Column("superseded", Boolean, nullable=False),
)
# Each item's rubric, as JSON.
rubric = Table(
    "autograder_rubric",
    OURS,
    *_key("assignment", "notebook", "cell"),
    Column("rubric", Text, nullable=False),
)
# What each person made of a student's marks, in words.
mark_log = Table(
    "autograder_mark_log",
    OURS,
    Column("number", Integer, primary_key=True),
    Column("student", Text, nullable=False, index=True),
    *_texts("assignment", "item", "marker", "change", nullable=False),
    Column("changed_at", UtcTime, nullable=False),
)
# The answers that TAs have open, and until when each is reserved.
handout = Table(
    "autograder_handout",
    OURS,
    *_key("submission_id", "notebook", "cell"),
    Column("marker", Text, nullable=False),
    Column("until", UtcTime, nullable=False),
)
# The points of each item when its marks were last rescaled. nbgrader can change them unseen.
known_points = Table(
    "autograder_points",
    OURS,
    *_key("assignment", "notebook", "cell"),
    Column("points", Double, nullable=False),
)
# Each decision that a person made. `decisions.Decision` explains the columns.
decision = Table(
    "autograder_decision",
    OURS,
    Column("number", Integer, primary_key=True),
    *_texts("assignment", "student", "topic", "item", "digest", nullable=False),
    Column("choice", Text),
    *_texts("reason", "decided_by", nullable=False),
    Column("decided_at", UtcTime, nullable=False),
    Column("doubt", Text),  # a Doubt, as JSON
)
# Each total that a submission has had, and why it changed.
history = Table(
    "autograder_history",
    OURS,
    *_key("submission_id"),
    Column("number", Integer, primary_key=True),
    Column("recorded", UtcTime, nullable=False),
    *_texts("total", "reasons", nullable=False),  # a Total and a list of sentences, as JSON
)

# Each attempt. `attempts.AttemptRecord` explains the columns.
attempt = Table(
    "autograder_attempt",
    OURS,
    *_key("assignment", "student", "folder"),
    *_texts("digest", "timestamp", "stamp", "local_time", "origin", "account", nullable=False),
    Column("late", Boolean, nullable=False),
    Column("received", Double, nullable=False),
    Column("saved", Double, nullable=False),
    Column("written", UtcTime),
    Column("true_time", UtcTime),
    Column("ignored_files", JSON, nullable=False),
)
COUNTS = ""  # the `folder` of the attempt that counts, which is in submitted/

# What has been collected before, so that collecting it again undoes no TA's decision: the files
# that have counted under each time, Canvas's file numbers, and submissions in the exchange.
arrival = Table("autograder_arrival", OURS, *_key("assignment", "student", "time", "digest"))
upload = Table("autograder_upload", OURS, *_key("assignment", "student", "digest", "number"))
receipt = Table(
    "autograder_receipt",
    OURS,
    *_key("assignment", "student", "time"),
    Column("login", Text, nullable=False),
)

# The groups that a file gave. `groups.Membership` explains the columns.
membership = Table(
    "autograder_membership",
    OURS,
    *_key("assignment", "student"),
    *_texts("name", "participant", nullable=False),
)
# Whose submission last counted for a member of a group, and so had the group's marks.
counted = Table(
    "autograder_counted", OURS, *_key("assignment", "student"), *_texts("submitter", nullable=False)
)
# The partners whom a student's work named when it was last graded, as they were written.
claim = Table("autograder_claim", OURS, *_key("assignment", "student", "name"))

# Dates as last copied from course_config.py: an assignment's, or a submission's extension.
copied_date = Table(
    "autograder_copied_date",
    OURS,
    *_key("row_id"),
    Column("date", UtcTime),
    Column("extension_seconds", Double),
)
# Assignments whose dates may have been copied with no such record.
untraced_dates = Table("autograder_untraced_dates", OURS, *_key("assignment_id"))
# Former names of exercises and questions, which work handed in earlier still uses.
renamed = Table(
    "autograder_renamed", OURS, *_key("assignment", "former"), *_texts("name", nullable=False)
)
dropped = Table("autograder_dropped", OURS, *_key("student"))
# Ids that were merged into another student's.
alias = Table("autograder_alias", OURS, *_key("alias"), *_texts("student", nullable=False))
