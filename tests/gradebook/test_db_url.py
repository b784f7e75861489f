"""The gradebook is where nbgrader's db_url says: in another file, or on a PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from nbgrader.api import Base, Gradebook
from sqlalchemy import MetaData, NullPool, create_engine, inspect

from autograder.gradebook.database import Database
from tests import support
from tests.gradebook import test_lesson, test_marks, test_migration
from tests.gradebook.term import SCORES, column
from tests.support import HW, grade, grade_by_hand, run
from tests.workflow.test_marking import Desk


def use_database(course, url):
    with (course / "nbgrader_config.py").open("a") as file:
        file.write(f"\nget_config().CourseDirectory.db_url = {url!r}\n")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def postgres():
    """The URL of an empty database, on a server of our own on loopback."""
    pytest.importorskip("psycopg")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def server(program, *arguments):
            words = [programs / program, "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(words, user=user, cwd=folder, check=True, timeout=120)

        server("initdb", "--auth=trust", "--username=grader", "--no-sync", "--encoding=UTF8")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        server("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", options)
        try:
            yield f"postgresql+psycopg://grader@127.0.0.1:{port}/postgres"
        finally:
            server("pg_ctl", "stop", "--mode=immediate")


def test_another_sqlite_file_is_used(term):
    (term / "grading/gradebook.db").rename(term / "elsewhere.db")
    use_database(term, "sqlite:///elsewhere.db")
    run(term, "drop", "sample_e")
    assert column(term)["sample_a"] == "9.5"
    assert not (term / "grading/gradebook.db").exists()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://ta:hunter2@127.0.0.1/grades", "knows only SQLite and PostgreSQL"),
        ("postgresql+nodriver://ta:hunter2@127.0.0.1/grades", "driver"),
        ("ta:hunter2", "not a URL"),
        ("sqlite://", "names no file"),
    ],
)
def test_a_url_that_cannot_work_is_refused_without_its_password(term, url, message):
    use_database(term, url)
    output = run(term, "status", code=1)
    assert message in output
    assert "hunter2" not in output


@pytest.mark.slow
def test_a_missing_database_is_named(term, postgres):
    use_database(term, postgres.replace("grader@", "grader:hunter2@") + "_missing")
    output = " ".join(run(term, "status", code=1).split())
    assert "cannot be used" in output
    assert "hunter2" not in output


@pytest.mark.slow
def test_format_2_on_postgresql_is_read_as_it_is_and_migrated_atomically(
    tmp_path, postgres, monkeypatch
):
    with create_engine(postgres, isolation_level="AUTOCOMMIT").connect() as server:
        server.exec_driver_sql("CREATE DATABASE earlier")
    url = postgres.removesuffix("/postgres") + "/earlier"
    root = test_migration.unpack(tmp_path)
    engine = move_to_server(root / "grading/gradebook.db", url)
    old_tables = inspect(engine).get_table_names()
    settings = (root / "nbgrader_config.py").read_text()

    use_database(root, f"{url}?options=-cdefault_transaction_read_only%3Don")
    test_migration.assert_as_that_version_showed_it(root)
    as_read = test_migration.our_rows(root)
    (root / "nbgrader_config.py").write_text(settings)
    use_database(root, url)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Database, "commit", test_migration.fail)
        test_migration.migrate(root)
    assert inspect(engine).get_table_names() == old_tables

    test_migration.migrate(root)
    assert "autograder_retired" not in inspect(engine).get_table_names()
    assert test_migration.our_rows(root) == as_read
    test_migration.assert_as_that_version_showed_it(root)
    assert "wrong zone" in " ".join(run(root, "collect", HW).split())


def move_to_server(path, url):
    """Copy a gradebook of format 2, whose own tables were made by the same SQL on both."""
    source, target = (
        create_engine(each, poolclass=NullPool) for each in (f"sqlite:///{path}", url)
    )
    with source.connect() as file, target.begin() as server:
        Base.metadata.create_all(server)
        query = "SELECT sql FROM sqlite_master WHERE name LIKE 'autograder%' AND type = 'table'"
        for statement in file.exec_driver_sql(query).scalars():
            server.exec_driver_sql(statement)
        (ours := MetaData()).reflect(file, only=lambda name, _: name.startswith("autograder"))
        for table in [*Base.metadata.sorted_tables, *ours.sorted_tables]:
            for row in file.execute(table.select()):
                server.execute(table.insert(), row._asdict())
    path.unlink()
    return target


@pytest.mark.slow
def test_a_term_on_postgresql(term, postgres, monkeypatch):
    def gradebook(course):
        return Gradebook(postgres)

    for module in (support, test_lesson):
        monkeypatch.setattr(module, "gradebook", gradebook)
    (term / "grading/gradebook.db").unlink()
    use_database(term, postgres)
    assert f"autograder grade {HW}" in run(term, "status")
    (term / "roster.csv").write_text("id,first_name\nsample_e,Édouard\n", encoding="utf-8")
    run(term, "roster", term / "roster.csv")
    grade(term)
    grade_by_hand(term, "sample_a", "shrinking", 1.5, "Say by how much.")
    grade_by_hand(term, "sample_b", "shrinking", 0.5)
    grade_by_hand(term, "sample_b", "check-penalty_gradient", 3)
    assert column(term) == SCORES
    test_marks.edit_on_both_sides(term)
    test_marks.mark_while_grading(term)
    desk = Desk(term, "shrinking")
    desk.item("x", "1")
    desk.give("sample_a", items=("x",), second_look=True)
    desk.item("x", "2")
    assert desk.answer("sample_a").score == 2
    assert desk.next("ulf").student != "sample_a"  # which is flagged
    test_marks.give(term, "sample_a", score=1.5, comment="Say by how much.")
    test_marks.give(term, "sample_b", score=0.5)
    test_lesson.change_the_lesson_back_and_forth(term)

    with gradebook(term) as book:
        late = book.find_submission(HW, "sample_b")
        assert (late.score, late.late_submission_penalty) == (7.5, 2)
        assert late.timestamp == datetime(2027, 2, 5, 12)
        assert book.find_submission(HW, "sample_c").extension > timedelta(days=7)
        book.grant_extension(HW, "sample_b", days=1)
    run(term, "merge", "sample_a", "sample_b")
    run(term, "drop", "sample_d")
    run(term, "feedback", HW)
    assert column(term) == {"sample_b": "6.5", "sample_c": "8.0", "sample_e": ""}
    assert "sample_a was merged into sample_b" in run(term, "history", "sample_b")
    assert not (term / "grading/gradebook.db").exists()
