"""Further calls on varied inputs, which show what a wrong result does not depend on.

A probe is a failing call with one argument changed, or with the data cut to one row. No author has
vouched for such inputs, and the solution may never end on them, as k-means does with more clusters
than points. So the solution is asked through `ask_probe`, under a short time limit.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import Cause, Context, Sample, data_shape
from autograder.diagnosis.forms import close, fits
from autograder.diagnosis.named import same_outcome
from autograder.runtime.calls import Call, Respondent
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.runtime.outcomes import Fault, FaultKind, Outcome
from autograder.suite.state import plain_value
from autograder.values.compare import conform, flatten, only_real_numbers
from autograder.values.handles import handle_of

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


MAX_SAMPLES = 5
_ROWS = {"first": slice(0, 1), "last": slice(-1, None)}


def probes_for(call: Call) -> Iterator[tuple[int | None, Call]]:
    """Every probe that may follow a call, so that a release can record the solution's replies.

    Each comes with the position of the one argument that it varies, or None if it varies several.
    """
    for position, argument in enumerate(call.arguments()):
        for other in _variations(argument):
            yield position, call.with_argument(position, other)
    if _row_count(call) > 1:
        for rows in _ROWS.values():
            yield None, _cut_to(rows, call)


def _variations(value: Any) -> list[Any]:
    """Two other values of the same form, or none for a value that cannot safely be varied."""
    if isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        return [0.5 - 2 * value, 3 * value + 1]
    if isinstance(value, dict) and value:
        varied_values = zip(*map(_variations, value.values()), strict=False)
        return [dict(zip(value, each, strict=True)) for each in varied_values]
    return [value + 1, value + 3] if type(value) is int else []


def ignored_argument(samples: list[Sample], context: Context) -> Cause | None:
    """The cause, if some argument changes the solution's result and never the student's."""
    student, solution = context.student, context.solution
    if solution is None or not all(sample.call.repeatable for sample in samples):
        return None
    calls = [sample.call for sample in samples if sample.failed][:MAX_SAMPLES]
    calls += [sample.call for sample in samples if not sample.failed][:MAX_SAMPLES]
    probes = [(position, call, probe) for call in calls for position, probe in probes_for(call)]
    ignored = []
    for position, name in enumerate(context.parameter_names(calls[0])):
        pairs = [(call, probe) for varied, call, probe in probes if varied == position]
        # A probe may lie outside what the exercise allows. The solution then fails on it.
        valid = [
            (call, probe) for call, probe in pairs if not ask_probe(solution, probe, position).fault
        ]
        changes = sum(not same_outcome(*map(solution.ask, pair)) for pair in valid)
        matters = changes >= max(2, len(pairs) / 4)
        if matters and all(student.ask(a).value == student.ask(b).value for a, b in valid):
            # A whole number may matter only beyond some threshold, which a probe does not cross.
            swapped = _with_other_values(position, calls, samples)
            if all(student.ask(a).value == student.ask(b).value for a, b in swapped):
                ignored.append(name)
    if not ignored:
        return None
    return Cause(
        "ignored_argument",
        f"Changing {' or '.join(ignored)} does not change your result, and it should.",
    )


def _with_other_values(
    position: int, calls: list[Call], samples: list[Sample]
) -> list[tuple[Call, Call]]:
    """Pair each call with itself on the least and the greatest whole number tested there."""
    tested = (each.call.arguments()[position:][:1] for each in samples)
    numbers = [value for each in tested for value in each if type(value) is int]
    extremes = {min(numbers), max(numbers)} if numbers else set()
    calls = [call for call in calls if position < len(call.steps[-1].arguments or ())]
    return [(call, call.with_argument(position, n)) for call in calls for n in sorted(extremes)]


def misspelt_init(call: Call, student: Respondent) -> Cause | None:
    """The cause, if the class of this call has no `__init__`, but a method with a similar name."""
    name = call.name

    def type_of(member: str) -> str:
        read = Call().then(name, None, {}, None).then(member, None, {}, 0)
        outcome = student.ask(read)
        handle = None if outcome.fault else handle_of(plain_value(outcome))
        return handle.type_name if handle else ""

    if type_of("__init__") != type(object.__init__).__name__:
        return None
    for spelling in ("_init_", "__init_", "_init__", "__init", "___init___", "__int__", "init"):
        is_private = spelling.startswith("__") and not spelling.endswith("__")
        if type_of(f"_{name}{spelling}" if is_private else spelling) == "function":
            return Cause(
                "misspelt_init",
                f"Your {name} has a method `{spelling}`, and no `__init__`. Python sets up a new "
                "object only with `__init__`, which has two underscores on each side.",
            )
    return None


def only_one_row(samples: list[Sample], context: Context) -> Cause | None:
    """The cause, if each result is the solution's for the first row alone, or for the last."""
    failing = [each for each in samples if each.failed]
    if context.solution is None or not all(each.call.repeatable for each in failing):
        return None
    if len({flatten(each.got).tobytes() for each in failing}) < 2:  # 0 every time is no evidence
        return None
    for word in _ROWS:
        if all(_comes_from(_ROWS[word], each, context.solution) for each in failing):
            return Cause(f"{word}_row_only", f"Only the {word} row counts in your result.")
    return None


def _comes_from(rows: slice, sample: Sample, solution: Respondent) -> bool:
    """Whether a result is that for these rows, as it is or as their share of a mean."""
    count = _row_count(sample.call)
    if count < 2 or (outcome := ask_probe(solution, _cut_to(rows, sample.call), None)).fault:
        return False
    alone = plain_value(outcome)
    if not fits(Sample(sample.call, sample.got, alone, failed=True)):
        return False
    got = flatten(conform(sample.got, alone))
    due = flatten(alone)
    return only_real_numbers(alone) and (close(got, due) or close(got * count, due))


def _row_count(call: Call) -> int:
    shape = data_shape(call.arguments())
    return shape[0] if shape else 0


def _cut_to(rows: slice, call: Call) -> Call:
    """The same call on only these rows: of the data, and of any array after it that is as long."""
    arguments = call.arguments()
    shape = data_shape(arguments)
    shapes = [each.shape if isinstance(each, np.ndarray) else () for each in arguments]
    for position in range(shapes.index(shape), len(arguments)):
        if shapes[position][:1] == shape[:1]:
            call = call.with_argument(position, arguments[position][rows])
    return call
