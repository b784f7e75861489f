"""Calls that each end well within the limit, but together pass it."""

from contextlib import closing

import pytest

from autograder.diagnosis.faults import explain
from autograder.runtime.calls import Call
from autograder.runtime.outcomes import Step, Stopped
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.setup import Setup
from autograder.sandbox.supervisor import Sandbox
from autograder.settings.course import Limits

CODE = """
import time
def work():
    finish = time.process_time() + 0.05
    while time.process_time() < finish: pass
def endless():
    while True: pass
"""


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    scratch = str(tmp_path_factory.mktemp("slow"))
    launcher = Launcher(Setup([], scratch, Limits(cpu_seconds=0.3), readable=None))
    with closing(Sandbox(launcher, [("cell 1", CODE)], {})) as sandbox:
        yield lambda names: sandbox.run([(Step(name, ()),) for name in names], {}, {})


def test_short_calls_are_not_taken_for_an_endless_one(call):
    assert [outcome.fault for outcome in call(["work"] * 12)] == [None] * 12


@pytest.mark.parametrize(
    ("names", "says"),
    [
        (["work"] * 100, "after 1.2 s in all, the time limit. The code is too slow."),
        (["work", "endless"], "after 0.3 s, the time limit. It never ends, or is too slow."),
    ],
)
def test_a_slow_batch_and_an_endless_call_are_stopped_and_told_apart(call, names, says):
    with pytest.raises(Stopped) as stopped:
        call(names)
    failure = Call((Step(names[-1], ()),)), stopped.value.fault
    assert explain([failure], edge=False).message.endswith(says)
