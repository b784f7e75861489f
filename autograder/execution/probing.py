"""Puts a probe to the solution: a call with inputs that no author has vouched for.

The solution may never end on such inputs, as k-means does with more clusters than points.
"""

from autograder.execution.calls import Call, Respondent
from autograder.execution.limits import OutOfTime, cpu_limit
from autograder.execution.outcomes import Fault, FaultKind, Outcome

PROBE_SECONDS = 0.5  # of CPU time
_OVERRUN = Outcome(fault=Fault(FaultKind.CPU, text=f"{PROBE_SECONDS:g}"))


def ask_probe(solution: Respondent, probe: Call, position: int | None) -> Outcome:
    """Ask under a short time limit. `position` is that of the argument that the probe varies.

    After one overrun, the other probes of that function and position get the same fault, until the
    solution is reset.
    """
    given_up = solution.given_up
    if (probe.name, position) in given_up:
        return _OVERRUN
    try:
        with cpu_limit(PROBE_SECONDS):
            outcome = solution.ask(probe)
    except OutOfTime:
        outcome = _OVERRUN
    if outcome.fault and outcome.fault.kind == FaultKind.CPU:
        given_up.add((probe.name, position))
    return outcome
