"""The limit on the CPU time of the author's code."""

import resource
import signal
import subprocess
import sys

import pytest

from autograder.diagnosis import probes as probing
from autograder.diagnosis.probes import ask_probe
from autograder.runtime.calls import Call, Respondent
from autograder.runtime.outcomes import FaultKind

ENDLESS = """
calls = []

def f(n):
    calls.append(n)
    while n:
        pass
"""
STALLED = """
import resource
from autograder.runtime import limits

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
limits.GRACE_SECONDS = 0
with limits.cpu_limit(0.01):
    sum(range(20**20))
"""


@pytest.mark.parametrize(("give_up", "made"), [(False, [1, 0]), (True, [1])])
def test_an_endless_call_is_stopped(give_up, made):
    before = resource.getrlimit(resource.RLIMIT_CPU)
    exec(ENDLESS, namespace := {})
    respondent = Respondent.of(namespace, 0.05, give_up=give_up)
    endless, quick = (respondent.ask(Call().then("f", [n], {}, None)) for n in (1, 0))
    assert endless.fault.kind == FaultKind.CPU
    assert (bool(quick.fault), namespace["calls"]) == (give_up, made)
    assert resource.getrlimit(resource.RLIMIT_CPU) == before
    assert signal.getitimer(signal.ITIMER_PROF) == (0, 0)


def test_after_one_endless_probe_no_other_of_its_kind_is_run(monkeypatch):
    monkeypatch.setattr(probing, "PROBE_SECONDS", 0.05)
    exec(ENDLESS, namespace := {})
    solution = Respondent.of(namespace, seconds=3600)
    asked = [(1, 0), (2, 0), (0, None)]
    outcomes = [ask_probe(solution, Call().then("f", [n], {}, None), at) for n, at in asked]
    assert [bool(each.fault) for each in outcomes] == [True, True, False]
    assert namespace["calls"] == [1, 0]


@pytest.mark.slow
def test_a_loop_that_python_cannot_interrupt_ends_the_process():
    assert subprocess.run([sys.executable, "-c", STALLED]).returncode == -signal.SIGXCPU
