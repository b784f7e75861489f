"""Calls on an object go one at a time, and share one allowance of time."""

import pytest

from tests.engines.checks.workshop import graded, pool_for, write_course

SOLUTION = "class Clock:\n    def tick(self):\n        return 1"
HIDDEN = """
@points(1, exercise="Clock")
def test_many_ticks(student):
    clock = student.Clock()
    assert sum(clock.tick() for _ in range(200)) == 200
"""
SLEEPY = "import time\nclass Clock:\n    def tick(self):\n        time.sleep(0.3)\n        return 1"


@pytest.mark.slow
def test_many_calls_that_each_keep_the_limit_are_stopped(tmp_path):
    assignment = write_course(tmp_path, SOLUTION, HIDDEN)
    with (tmp_path / "course_config.py").open("a") as settings:
        settings.write('limits = {"wall_seconds": 0.5}\n')
    with pool_for(assignment) as pool:
        assert graded(pool, SOLUTION).score == 1
        result = graded(pool, SLEEPY).exercises["Clock"]
    assert result.mistake == "timeout"
    assert "1.5 s" in result.message
