"""A connection to the course's database, which is SQLite or PostgreSQL, through SQLAlchemy Core.

The same statements serve both. In SQLite, a transaction begins at the first write and ends at the
next commit, so reading never keeps a TA from saving a mark.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Engine,
    Executable,
    NullPool,
    Table,
    bindparam,
    create_engine,
    exc,
    inspect,
    make_url,
)

from autograder.errors import UserError
from autograder.gradebook.workspace import gradebook_url, sqlite_file
from autograder.settings.course import Course

SECONDS_TO_WAIT_FOR_A_WRITER = 60

Rows = Iterable[Mapping[str, Any]]


class Database:
    """An open connection. What it writes is lost unless it is committed."""

    def __init__(self, connection: Connection, name: str, *, writable: bool) -> None:
        self.connection = connection
        self.name = name  # for messages; it holds no password
        self.writable = writable
        self.dialect = connection.dialect.name

    def rows(self, query: Executable, /, **values: Any) -> list[Any]:
        """Run one statement, and return its rows, if it has any."""
        result = self._execute(query, values)
        return list(result.all()) if result.returns_rows else []

    def run_each(self, statement: Executable, values: Rows) -> None:
        """Run a statement once for each set of parameters."""
        if parameters := list(values):
            self._execute(statement, parameters)

    def add_missing(self, table: Table, rows: Rows) -> None:
        """Insert those of the rows that the table does not have yet."""
        self.run_each(insert_for(self.dialect, table).on_conflict_do_nothing(), rows)

    def save(self, table: Table, rows: Rows, *, key: Iterable[str] = ()) -> None:
        """Insert rows. Where the table has one with the same key, set the given columns in that.

        The key is the primary key, unless another is named. No row's primary key is changed.
        """
        if parameters := list(rows):
            statement = _upsert(self.dialect, table, tuple(key), tuple(parameters[0]))
            self._execute(statement, parameters)

    def update(self, column: Column[Any], values: Mapping[str, Any]) -> None:
        """Set one column of existing rows, given by their primary key."""
        (key,) = column.table.primary_key
        statement = column.table.update().where(key == bindparam("key"))
        self.run_each(statement, ({"key": id, column.name: each} for id, each in values.items()))

    def delete(self, table: Table, keys: Rows) -> None:
        """Delete rows, given by their primary key."""
        is_named = (column == bindparam(column.name) for column in table.primary_key)
        self.run_each(table.delete().where(*is_named), keys)

    def tables(self) -> set[str]:
        """The names of the tables that exist."""
        return set(inspect(self.connection).get_table_names())

    def begin(self) -> None:
        """Begin a transaction now. In SQLite it can then change tables, and has the write lock."""
        driver: Any = self.connection.connection.driver_connection
        if self.dialect == "sqlite" and not driver.in_transaction:  # it would wait for a write
            self.connection.exec_driver_sql("BEGIN IMMEDIATE")

    def lock(self, *tables: Table) -> None:
        """Make other writers of these tables wait until the next commit. Readers go on."""
        self.begin()
        if self.dialect == "postgresql":  # SQLAlchemy has no construct for this
            names = ", ".join(table.name for table in tables)
            self.connection.exec_driver_sql(f"LOCK TABLE {names} IN SHARE ROW EXCLUSIVE MODE")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit after the block, or roll back if it raises. Either way, all locks are freed."""
        try:
            yield
        except BaseException:
            self.connection.rollback()
            raise
        self.commit()

    def commit(self) -> None:
        """Make everything written so far permanent."""
        self.connection.commit()

    @contextmanager
    def copy_in_memory(self, tables: Iterable[Table]) -> Iterator["Database"]:
        """Copy at least these tables into a database that is lost when it is closed."""
        with _open(_sqlite_engine(":memory:"), self.name, writable=True) as copy:
            if self.dialect == "sqlite":  # its own way is a hundred times as fast
                source: Any = self.connection.connection.driver_connection
                source.backup(copy.connection.connection.driver_connection)
            else:
                for table in tables:
                    table.create(copy.connection)
                    rows = (row._asdict() for row in self.rows(table.select()))
                    copy.run_each(table.insert(), rows)
                copy.commit()
            yield copy

    def _execute(self, statement: Executable, parameters: Any) -> Any:
        if not self.writable and not statement.is_select:
            raise RuntimeError("The gradebook was opened for reading.")
        return self.connection.execute(statement, parameters)


def insert_for(dialect: str, table: Table) -> Any:
    """Begin an INSERT that can take ON CONFLICT. Only the dialect in use is imported."""
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


@cache
def _upsert(dialect: str, table: Table, key: tuple[str, ...], columns: tuple[str, ...]) -> Any:
    insert, primary = insert_for(dialect, table), table.primary_key.columns.keys()
    changes = {name: insert.excluded[name] for name in columns if name not in (*primary, *key)}
    return insert.on_conflict_do_update(index_elements=key or primary, set_=changes)


@contextmanager
def connect(course: Course, *, writable: bool) -> Iterator[Database]:
    """Open the course's database. Its errors are raised as a UserError that names it."""
    if path := sqlite_file(course):
        # A reader asks for "rw" too, so that SQLite can roll back what a killed writer left. This
        # mode creates no file, and falls back to reading where the file is write-protected.
        uri = f"{path.absolute().as_uri()}?mode=rw" if writable or path.exists() else ":memory:"
        engine, name = _sqlite_engine(uri), str(path)
    else:
        engine = _server_engine(gradebook_url(course))
        name = f"The database {engine.url.render_as_string(hide_password=True)}"
    with _open(engine, name, writable=writable) as db:
        yield db


@contextmanager
def _open(engine: Engine, name: str, *, writable: bool) -> Iterator[Database]:
    try:
        with engine.connect() as connection:
            yield Database(connection, name, writable=writable)
    except exc.DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise UserError(f"{name} cannot be used: {cause}.") from None


@lru_cache(maxsize=8)  # an engine keeps its compiled statements, and no connection
def _sqlite_engine(uri: str) -> Engine:
    def open_file() -> sqlite3.Connection:
        return sqlite3.connect(
            uri, uri=True, timeout=SECONDS_TO_WAIT_FOR_A_WRITER, isolation_level="IMMEDIATE"
        )

    return create_engine("sqlite://", creator=open_file, poolclass=NullPool, hide_parameters=True)


@lru_cache(maxsize=8)
def _server_engine(written: str) -> Engine:
    try:
        url = make_url(written)
    except (exc.ArgumentError, ValueError):
        raise UserError("nbgrader's db_url is not a URL such as postgresql://host/name.") from None
    name = url.render_as_string(hide_password=True)
    if url.get_backend_name() != "postgresql":
        raise UserError(f"The db_url is {name}, but autograder knows only SQLite and PostgreSQL.")
    try:
        return create_engine(url, poolclass=NullPool, hide_parameters=True)
    except (ImportError, exc.ArgumentError) as error:
        raise UserError(
            f"The driver for {name} is missing: {error}. Install autograder's `postgres` extra, "
            "and begin the db_url with postgresql+psycopg://."
        ) from None
