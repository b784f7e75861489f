"""How a pool gets its workers ready."""

import os
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from autograder.engines import tasks
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.settings.course import load_course
from autograder.submission.model import parse
from autograder.workers.pool import Pool
from tests.engines.checks.workshop import write_course

HIDDEN = """
from hypothesis import given, strategies

@points(1, exercise="cores")
@given(number=strategies.integers(0, 9))
def test_cores(student, number):
    assert student.cores(number) == 0
"""
TELLS_ITS_CORES = b"import os\ndef cores(number): raise OSError(sorted(os.sched_getaffinity(0)))"


@pytest.fixture
def job(tmp_path):
    assignment = write_course(tmp_path, "def cores(number): return 0", HIDDEN)
    return Job.of(load_course(tmp_path), assignment)


@pytest.fixture
def two_cores():
    allowed = os.sched_getaffinity(0) if sys.platform == "linux" else ()
    if len(allowed) < 2:
        pytest.skip("this needs Linux and two cores")
    os.sched_setaffinity(0, two := sorted(allowed)[:2])
    yield two
    os.sched_setaffinity(0, allowed)


def test_a_worker_that_was_started_early_gets_the_stored_examples(job):
    with closing(Pool(job, 1)) as pool:
        stored = {"test_cores": pool.run(tasks.draw_inputs).examples["test_cores"][:2]}
    with closing(Pool(job, 1)) as pool:
        pool.start_early()
        pool.job = replace(job, examples=stored)
        assert pool.run(tasks.draw_inputs).examples == stored


def test_a_worker_that_gets_ready_early_answers_each_later_task_with_its_own_reply(job):
    right = parse(b"def cores(number): return 0", "answer.py", "simulated")
    with closing(Pool(job, 1)) as pool:
        inputs = pool.run(tasks.draw_inputs)
    for asks_for_outline_first in (False, True):
        with closing(Pool(replace(job, examples=inputs.examples), 1)) as pool:
            pool.start_early()
            if asks_for_outline_first:
                assert pool.run(tasks.draw_inputs) == inputs
            assert pool.grade(right).score == 1
            assert pool.run(tasks.draw_inputs) == inputs


def test_a_worker_that_fails_to_get_ready_early_says_why(job):
    with closing(Pool(job, 1)) as pool:
        examples = pool.run(tasks.draw_inputs).examples
    (job.assignment.secret / "solution.py").write_text("1 / 0")
    with closing(Pool(replace(job, examples=examples), 1)) as pool:
        pool.start_early()
        pool.warm(1)
        with pytest.raises(UserError, match=r"solution\.py:1: ZeroDivisionError"):
            pool.run(tasks.prepare)


@pytest.mark.parametrize("workers", [1, 2])
def test_students_are_kept_to_one_core_only_when_all_are_in_use(job, two_cores, workers):
    submissions = [parse(TELLS_ITS_CORES, "answer.py", f"simulated{n}") for n in range(6)]
    with closing(Pool(job, 2)) as pool:
        pool.warm(workers)
        results = map(pool.grade, submissions) if workers == 1 else pool.map(submissions)
        messages = [each.exercises["cores"].message for each in results]
    expected = [two_cores] if workers == 1 else [[core] for core in two_cores]
    assert all(any(str(cores) in message for cores in expected) for message in messages)
