"""The tables that we add to nbgrader's gradebook, and how a gradebook gets them.

nbgrader's own tables are never altered, so that stock nbgrader goes on working on the same
database. Ours have no foreign keys, so that they never stop it from deleting a row.
"""

from typing import Any

from autograder.errors import UserError
from autograder.gradebook.database import Database, gradebook_url, sqlite_file, sqlite_url
from autograder.gradebook.workspace import put_scripts_on_path
from autograder.settings.course import Course
from autograder.submission.result import FORMAT_VERSION

# Version 1 had autograder_result alone. Version 2 only adds tables.
SCHEMA_VERSION = 2

OUR_TABLES = {
    "autograder_version": "version INTEGER NOT NULL",
    # The Result of each graded submission. `answers` has a digest of each cell's answer, and
    # `returned` one of the grade that was last handed back.
    "autograder_result": """
        submission_id TEXT PRIMARY KEY, format_version INTEGER NOT NULL, fingerprint TEXT NOT NULL,
        status TEXT NOT NULL, result TEXT NOT NULL, answers TEXT NOT NULL, returned TEXT""",
    # What each result was made from, as a JSON Provenance.
    "autograder_origin": "submission_id TEXT PRIMARY KEY, origin TEXT NOT NULL",
    # Dates as last copied from course_config.py: an assignment's, or a submission's extension.
    "autograder_copied_date": """
        row_id TEXT PRIMARY KEY, date TIMESTAMP, extension_seconds DOUBLE PRECISION""",
    # Each total that a submission has had, as a JSON Total, and why it changed.
    "autograder_history": """
        submission_id TEXT NOT NULL, number INTEGER NOT NULL, recorded TIMESTAMP NOT NULL,
        total TEXT NOT NULL, reasons TEXT NOT NULL, PRIMARY KEY (submission_id, number)""",
    # Manual grades and comments of cells that have left the assignment.
    "autograder_retired": """
        notebook_id TEXT NOT NULL, cell TEXT NOT NULL, manual_score DOUBLE PRECISION,
        extra_credit DOUBLE PRECISION, needs_manual_grade BOOLEAN NOT NULL, comment TEXT,
        PRIMARY KEY (notebook_id, cell)""",
    # Former names of exercises and questions, which work handed in earlier still uses.
    "autograder_renamed": """
        assignment TEXT NOT NULL, former TEXT NOT NULL, name TEXT NOT NULL,
        PRIMARY KEY (assignment, former)""",
    "autograder_dropped": "student TEXT PRIMARY KEY",
    # Ids that were merged into another student's.
    "autograder_alias": "alias TEXT PRIMARY KEY, student TEXT NOT NULL",
}


def create_file(course: Course) -> None:
    """Have nbgrader create gradebook.db, if the course uses one and it is missing."""
    path = sqlite_file(course)
    if path is None or path.exists():
        return
    if not path.parent.is_dir():
        raise UserError(f"The gradebook cannot be made, because there is no folder {path.parent}.")
    draft = path.with_suffix(".part")
    draft.unlink(missing_ok=True)
    _create_stock_tables(sqlite_url(draft), course)
    draft.chmod(0o600)
    draft.rename(path)


def prepare_to_write(db: Database, course: Course) -> None:
    """Create whichever tables are missing, which is all that an older gradebook needs."""
    existing = db.tables()
    _refuse_newer(db, existing)
    if "assignment" not in existing:
        db.commit()
        _create_stock_tables(gradebook_url(course), course)
    for name, columns in OUR_TABLES.items():
        if name not in existing:
            db.rows(f"CREATE TABLE {name} ({columns})")
    if not db.rows("SELECT 1 FROM autograder_version"):
        db.rows("INSERT INTO autograder_version VALUES (:version)", version=SCHEMA_VERSION)
    db.commit()


class ReadOnly(Database):
    """A view of a database that refuses to write, and reads a missing table as an empty one.

    So a query works on an archive, on an older gradebook, and in a course that has none yet.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self.name = db.name
        self._tables = db.tables()
        _refuse_newer(db, self._tables)

    def rows(self, query: str, /, **values: Any) -> list[Any]:
        if not query.lstrip().startswith("SELECT"):
            raise RuntimeError("The gradebook was opened for reading.")
        missing = (name for name in OUR_TABLES if name not in self._tables)
        if "assignment" not in self._tables or any(name in query for name in missing):
            return []
        return self._db.rows(query, **values)

    def run_each(self, statement: str, values: object) -> None:
        raise RuntimeError("The gradebook was opened for reading.")

    def tables(self) -> set[str]:
        return self._tables

    def commit(self) -> None:
        """There is never anything to commit."""


def _refuse_newer(db: Database, existing: set[str]) -> None:
    versions = (
        ("autograder_version", "version", SCHEMA_VERSION),
        ("autograder_result", "format_version", FORMAT_VERSION),
    )
    for table, column, known in versions:
        if table in existing and db.rows(f"SELECT 1 FROM {table} WHERE {column} > {known} LIMIT 1"):
            raise UserError(f"{db.name} was written by a newer autograder. Please upgrade.")


def _create_stock_tables(url: str, course: Course) -> None:
    from nbgrader.api import Gradebook

    put_scripts_on_path()
    Gradebook(url, course.id or "default_course").close()
