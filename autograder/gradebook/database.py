"""A connection to the course's database, which is SQLite or PostgreSQL.

The rest of `store/` writes one SQL for both, with `:name` parameters, and gets the same Python
types from both. SQLite is opened directly, because importing SQLAlchemy would double the time
of a quick command such as `status`.
"""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from autograder.errors import UserError
from autograder.settings.course import Course

SECONDS_TO_WAIT_FOR_A_WRITER = 60
_TIMES = (datetime, timedelta)
_EPOCH = datetime(1970, 1, 1)  # in SQLite, nbgrader stores an interval as a time after this one


class Database(ABC):
    """An open connection. What it writes is lost unless it is committed."""

    name: str  # for messages; it holds no password

    @abstractmethod
    def rows(self, query: str, /, **values: Any) -> list[Any]:
        """Run one statement, and return its rows, if it has any."""

    @abstractmethod
    def run_each(self, statement: str, values: Iterable[Mapping[str, Any]]) -> None:
        """Run a statement once for each set of parameters."""

    @abstractmethod
    def tables(self) -> set[str]:
        """The names of the tables that exist."""

    @abstractmethod
    def commit(self) -> None:
        """Make everything written so far permanent."""


def connect(course: Course, *, writable: bool) -> AbstractContextManager[Database]:
    """Open the course's database. Its errors are raised as a UserError that names it."""
    if path := sqlite_file(course):
        return _connect_to_file(path, writable)
    return _connect_to_server(gradebook_url(course))


def sqlite_file(course: Course) -> Path | None:
    """The file that holds the gradebook, or None if a server does."""
    url = course.db_url
    if url is None:
        return course.work_dir / "gradebook.db"
    if not url.startswith("sqlite"):
        return None
    location = url.partition(":///")[2]
    if (inner := location.removeprefix(f"{course.root}/")).startswith("file:"):
        location = unquote(urlsplit(inner).path)
    elif not (course.root / location).parent.is_dir():
        location = unquote(location.partition("?")[0])
    else:
        # What follows a "?" in the file's own name are options. One in a folder's name is not.
        folder, slash, name = location.rpartition("/")
        location = folder + slash + name.partition("?")[0]
    if Path(location).name in ("", ":memory:"):
        raise UserError(f"The db_url {url} names no file, so no grade would be kept.")
    return course.root / location


def gradebook_url(course: Course) -> str:
    """The URL by which nbgrader reaches the same database as we do."""
    if path := sqlite_file(course):
        return sqlite_url(path)
    return str(course.db_url)


def sqlite_url(path: Path) -> str:
    """A URL for a SQLite file, even if its path has a character that a URL gives a meaning to."""
    if not re.search("[?%]", str(path)):
        return f"sqlite:///{path}"
    from sqlalchemy import make_url

    escaped = f"sqlite:///{quote(str(path))}"
    if make_url(escaped).database == str(path):
        return escaped
    # Before 2.1, SQLAlchemy does not unescape a path. SQLite itself does so for a "file:" name.
    return f"sqlite:///file:{quote(str(path))}?uri=true"


def read_time(stored: str | datetime | None) -> datetime | None:
    """The time in one of nbgrader's columns, which are in UTC and do not say so."""
    if stored is None:
        return None
    moment = datetime.fromisoformat(stored) if isinstance(stored, str) else stored
    return moment.replace(tzinfo=UTC)


def read_interval(stored: str | timedelta | None) -> timedelta | None:
    """The length of time in one of nbgrader's columns."""
    return datetime.fromisoformat(stored) - _EPOCH if isinstance(stored, str) else stored


def _for_server(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None)
    return value


def _for_file(value: datetime | timedelta) -> Any:
    moment = _EPOCH + value if isinstance(value, timedelta) else _for_server(value)
    return moment.isoformat(" ", "microseconds")


class _SqliteFile(Database):
    """A gradebook.db."""

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._connection = connection
        self.name = name

    def rows(self, query: str, /, **values: Any) -> list[Any]:
        return self._connection.execute(query, self._converted(values)).fetchall()

    def run_each(self, statement: str, values: Iterable[Mapping[str, Any]]) -> None:
        if parameters := [self._converted(each) for each in values]:
            self._connection.executemany(statement, parameters)

    def tables(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM sqlite_master")}

    def commit(self) -> None:
        self._connection.commit()

    @staticmethod
    def _converted(values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: _for_file(value) if isinstance(value, _TIMES) else value
            for name, value in values.items()
        }


class _PostgresServer(Database):
    """A database on a server, reached through whichever driver the URL names."""

    def __init__(self, connection: Any, name: str) -> None:
        self._connection = connection
        self.name = name

    def rows(self, query: str, /, **values: Any) -> list[Any]:
        result = self._execute(query, [values])
        return [tuple(row) for row in result] if result.returns_rows else []

    def run_each(self, statement: str, values: Iterable[Mapping[str, Any]]) -> None:
        if parameters := list(values):
            self._execute(statement, parameters)

    def tables(self) -> set[str]:
        query = "SELECT relname FROM pg_class WHERE relkind = 'r' AND pg_table_is_visible(oid)"
        return {name for (name,) in self.rows(query)}

    def commit(self) -> None:
        self._connection.commit()

    def _execute(self, statement: str, parameters: list[Mapping[str, Any]]) -> Any:
        from sqlalchemy import text

        converted = [
            {name: _for_server(value) for name, value in each.items()} for each in parameters
        ]
        return self._connection.execute(text(statement), converted)


@contextmanager
def _connect_to_file(path: Path, writable: bool) -> Iterator[Database]:
    # A reader asks for "rw" too, so that SQLite can roll back what a killed writer left. This
    # mode creates no file, and falls back to reading where the file is write-protected.
    location = f"{path.absolute().as_uri()}?mode=rw" if writable or path.exists() else ":memory:"
    try:
        connection = sqlite3.connect(
            location, uri=True, timeout=SECONDS_TO_WAIT_FOR_A_WRITER, isolation_level="IMMEDIATE"
        )
        with closing(connection):
            yield _SqliteFile(connection, str(path))
    except sqlite3.DatabaseError as error:
        raise UserError(f"{path} cannot be used: {error}.") from None


@contextmanager
def _connect_to_server(written: str) -> Iterator[Database]:
    from sqlalchemy import NullPool, create_engine, exc, make_url

    try:
        url = make_url(written)
    except (exc.ArgumentError, ValueError):
        raise UserError("nbgrader's db_url is not a URL such as postgresql://host/name.") from None
    name = url.render_as_string(hide_password=True)
    if url.get_backend_name() != "postgresql":
        raise UserError(f"The db_url is {name}, but autograder knows only SQLite and PostgreSQL.")
    try:
        engine = create_engine(url, poolclass=NullPool)
    except (ImportError, exc.ArgumentError) as error:
        raise UserError(
            f"The driver for {name} is missing: {error}. Install autograder's `postgres` extra, "
            "and begin the db_url with postgresql+psycopg://."
        ) from None
    try:
        with engine.connect() as connection:
            yield _PostgresServer(connection, name)
    except exc.DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise UserError(f"The database {name} cannot be used: {cause}.") from None
