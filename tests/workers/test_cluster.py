"""A real Dask scheduler with two worker processes, on loopback."""

import json
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

from tests.assignment.test_source_notebook import ANSWERS, as_notebook
from tests.support import HW, RIGHT, SCRIPTS, WRONG, grade, notebook, place, run


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:

        def start(*arguments):
            options = [
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            options += ["--scheduler-file", tmp_path / "scheduler.json"]
            command = [SCRIPTS / "dask", *arguments, *options]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", tmp_path / "scratch"]
        workers = [start("worker", *options) for _ in range(2)]
        from distributed import Client

        with Client(scheduler_file=tmp_path / "scheduler.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, workers


@pytest.mark.slow
def test_scores_are_those_of_the_local_pool_even_when_a_worker_is_killed(course, cluster):
    address, workers = cluster
    secret = course / "reference" / HW / "solution.py"
    for number in range(24):
        answers = (RIGHT, WRONG)[number % 2]
        slow = {"penalty": "import time\ntime.sleep(0.1)\n" + answers["penalty"]}
        place(course, f"s{number}", notebook(course, answers | slow))
    place(course, "reader", notebook(course, {"penalty": f"exec(open({str(secret)!r}).read())"}))
    local = grade(course)[0]
    assert {each["score"] for each in local.values()} == {0, 4, 8}
    with closing(
        sqlite3.connect(course / "grading/gradebook.db", timeout=30, isolation_level=None)
    ) as book:
        book.execute("DELETE FROM autograder_result")
        command = [
            SCRIPTS / "autograder",
            "grade",
            HW,
            "--scheduler",
            address,
            "--json",
            "dask.json",
        ]
        with subprocess.Popen(command, cwd=course, stdout=subprocess.DEVNULL) as grading:
            done = 0
            while grading.poll() is None and not done:
                time.sleep(0.02)
                (done,) = book.execute("SELECT count(*) FROM autograder_result").fetchone()
            workers[0].kill()
    assert 0 < done < len(local)
    assert grading.returncode == 0
    remote = json.loads((course / "dask.json").read_text())["submissions"]
    assert {each["student"]: each for each in remote} == local


@pytest.mark.slow
def test_an_assignment_in_one_notebook(tmp_path, cluster):
    root = as_notebook(tmp_path / "course")
    run(root, "build", "hw")
    for student, answers in ANSWERS.items():
        work = notebook(root, answers, assignment="hw")
        place(root, student, work, name="hw.ipynb", assignment="hw")
    grades = grade(root, "--scheduler", cluster[0], assignment="hw")[0]
    assert [grades[student]["score"] for student in ANSWERS] == [4, 0, 0]
