"""Makes the Finding for a failed check: the cause, the smallest failing call, and a plot.

`diagnose` takes the smallest failing case, since that is the one a student has to read. How it
failed says which rules are tried, and they look at all the cases. A plot is only numbers here,
which `reports/plots.py` draws.
"""

import hashlib
from typing import Any

import numpy as np
from msgspec.structs import replace

from autograder.checks.failures import Changed, Explained, Mismatch
from autograder.diagnosis import faults
from autograder.diagnosis.conditions import EMPTY_FAILS_TOO, has_empty_argument, is_trivial
from autograder.diagnosis.evidence import Context, Sample
from autograder.diagnosis.forms import fits
from autograder.diagnosis.items import wrong_items, wrong_table
from autograder.diagnosis.mismatches import cause_of_mismatch
from autograder.diagnosis.named import Align, Mistake
from autograder.diagnosis.pasting import lines_for
from autograder.runtime.outcomes import FATAL, Fault, FaultKind
from autograder.source.places import MAX_TEXT
from autograder.submission.result import Finding, Plot, Points
from autograder.suite.check import Case
from autograder.suite.replies import NothingDrawn
from autograder.suite.state import plain_value
from autograder.values.compare import Vector, conform, flatten, only_real_numbers
from autograder.values.printing import shown

# The plot


MAX_POINTS = 60


def plot_for(mismatch: Mismatch, samples: list[Sample], context: Context) -> Plot | None:
    """The most telling plot of a failed check, or None if its results are no plain numbers.

    That is a path over steps if the assertion has one, else the function's curve, and else the
    student's numbers against the expected ones.
    """
    can_be_drawn = all(only_real_numbers(each.expected) and fits(each) for each in samples)
    if context.check.edge or not can_be_drawn:
        return None
    if mismatch.paths:
        try:
            yours, expected = mismatch.paths()
        except AssertionError:  # it fails in another way for fewer steps
            return None
        return _plot("steps", "loss", expected, yours)
    got = np.concatenate([flatten(conform(each.got, each.expected)) for each in samples])
    due = np.concatenate([flatten(each.expected) for each in samples])
    if all(map(_is_entry_by_entry, samples)):
        x = np.concatenate([flatten(each.call.arguments()[0]) for each in samples])
        if _is_curve(x, due):
            name = context.parameter_names(samples[0].call)[0]
            return _plot(name, f"{context.check.exercise}({name})", (x, due), (x, got))
    return _plot(mismatch.origin, "yours", (due, due), (due, got))


def _is_entry_by_entry(sample: Sample) -> bool:
    """Whether a call has one argument, with as many numbers as its result."""
    arguments = sample.call.arguments()
    if len(arguments) != 1 or not isinstance(arguments[0], np.ndarray | float):
        return False
    return flatten(arguments[0]).size == flatten(sample.expected).size > 0


def _is_curve(x: Vector, y: Vector) -> bool:
    """Whether some points lie on a line that turns only a few times, and are no cloud."""
    climbs_and_falls = np.abs(np.diff(y[np.argsort(x)])).sum()
    return bool(climbs_and_falls <= 3 * np.ptp(y))


def _plot(x_label: str, y_label: str, expected: Any, yours: Any) -> Plot | None:
    plot = Plot(x_label, y_label, _points(*expected), _points(*yours))
    return plot if len(plot.yours) > 1 else None


def _points(x: Any, y: Any) -> Points:
    """Thin the points out and round them, so that students with like outputs share a drawing."""
    pairs = sorted((a, b) for a, b in zip(x, y, strict=True) if abs(a) + abs(b) < 1e100)
    pairs = pairs[:: len(pairs) // MAX_POINTS + 1]
    return tuple((float(f"{a:.4g}"), float(f"{b:.4g}")) for a, b in pairs)


# The finding


_UNSAID = ("wrong_part", "nearly")  # causes that do not say where the two values differ


def diagnose(cases: list[Case], context: Context, named: Mistake | None) -> Finding:
    """Explain a failed check, given all its examples, passed and failed.

    `named` is the author's listed mistake that gives the same outputs, if there is one.
    """
    failing = sorted((case for case in cases if case.failure and case.log), key=_size)
    if not failing:
        return Finding(f"This check fails: {context.check.title}")
    failing, aside = _ordinary_first(failing)
    failing.sort(key=lambda case: is_trivial(case.call, context.solution))
    smallest = failing[0]
    fault = smallest.outcome.fault
    if fault and fault.kind == FaultKind.RAISED and smallest.call.reads_figure:
        message = f'Your figure lacks something that the check "{context.check.title}" looks for.'
        finding = Finding(message, "wrong_figure", lines_for(smallest.call, context))
    elif fault:
        finding = _on_fault(fault, failing, context)
    elif isinstance(smallest.failure, Changed):
        finding = _on_changed_argument(smallest.failure, failing, context)
    elif isinstance(smallest.failure, Mismatch):
        passing = [case for case in cases if case.log and not case.failure]
        finding = _on_mismatch(smallest.failure, failing, passing, context, find_cause=not named)
    elif isinstance(failure := smallest.failure, Explained):
        finding = Finding(failure.message, failure.cause, lines_for(smallest.call, context))
    elif isinstance(smallest.failure, NothingDrawn):
        message = f"Your {smallest.call.title} draws nothing."
        finding = Finding(message, "nothing_drawn", lines_for(smallest.call, context))
    else:
        finding = _on_assertion(smallest, context)
    if aside:
        finding = replace(finding, message=f"{finding.message.strip()} {aside}")
    if smallest.call.name != context.check.owner:
        message = f"This check also needs your {smallest.call.name}. {finding.message}"
        finding = replace(finding, message=message, mistake=None)
    elif named:
        finding = replace(finding, message=named.hint, mistake=named.name, safe_message=named.hint)
    return replace(finding, message=finding.message.strip(), signature=_signature(failing))


def _ordinary_first(failing: list[Case]) -> tuple[list[Case], str]:
    """Leave out empty inputs, if others fail too: the student would take them for the cause.

    Where they fail in another way, this comes with a sentence that says so.
    """
    ordinary = [case for case in failing if not has_empty_argument(case.call)]
    if len(ordinary) in (0, len(failing)):
        return failing, ""

    def ways(cases: list[Case]) -> set[object]:
        faults = ((case.outcome.fault, case.outcome) for case in cases)
        return {f.type_name if f else plain_value(outcome) is None for f, outcome in faults}

    is_alike = ways(failing) == ways(ordinary)
    return ordinary, "" if is_alike else EMPTY_FAILS_TOO


def _size(case: Case) -> int:
    """How much a student has to read to follow this case."""
    expected = case.failure.expected if isinstance(case.failure, Mismatch) else None
    return case.call.size + flatten(expected).nbytes


def _on_fault(fault: Fault, failing: list[Case], context: Context) -> Finding:
    """The call gave no value."""
    call, edge = failing[0].call, context.check.edge
    failures = [(case.call, case.outcome.fault) for case in failing if case.outcome.fault]
    cause = faults.explain(failures, edge=edge)
    explains_all = len(failures) == len(failing) and all(
        faults.explain([each], edge=edge).name == cause.name for each in failures
    )
    message = cause.message
    if context.solution and call.repeatable:
        due = context.solution.ask(call).fault
        if due and due.kind == FaultKind.RAISED and due.type_name != fault.type_name:
            message += f" For this input it should raise {due.type_name}."
    finding = Finding(message, cause.name if explains_all else None, fatal=fault.kind in FATAL)
    if fault.kind in (FaultKind.MISSING, FaultKind.SYNTAX) or cause.name == faults.NOT_IMPLEMENTED:
        return finding  # any input fails, so none is worth showing
    return replace(finding, lines=lines_for(call, context), frames=fault.frames)


def _on_changed_argument(failure: Changed, failing: list[Case], context: Context) -> Finding:
    call, position = failing[0].call, failure.positions[0]
    name = context.parameter_names(call)[position]
    explains_all = all(isinstance(case.failure, Changed) for case in failing)
    advice = "Work on a copy instead."
    if isinstance(call.arguments()[position], np.ndarray):
        advice = (
            "Operators such as -= and *=, and assignment to entries, write into an array: make a "
            "new one instead."
        )
    return Finding(
        f"Your {call.title} changes the caller's {name}. {advice}",
        "changed_argument" if explains_all else None,
        lines=lines_for(call, context, position),
        expected=shown(call.arguments()[position]),
        expected_label=f"your {name} must stay",
    )


def _on_mismatch(
    mismatch: Mismatch,
    failing: list[Case],
    passing: list[Case],
    context: Context,
    *,
    find_cause: bool,
) -> Finding:
    """The call gave another value than the one expected."""
    call, check = failing[0].call, context.check
    cases = failing + passing
    sampled = (_sample(case, mismatch.align) for case in cases)
    samples = [each for each in sampled if each and each.call.name == call.name]
    cause = None
    if find_cause and len(samples) == len(cases):
        cause = cause_of_mismatch(failing, samples, context)
    fails = "is right on ordinary inputs, but fails" if check.edge else "fails"
    message = cause.message if cause else _on_this_input(failing[0], mismatch, context)
    if not message:
        message = f"Your {call.title} {fails} the check {_quoted(check.title)} {mismatch.contrast}"
    elif cause and cause.name in _UNSAID:
        message += f" {mismatch.contrast}"
    return Finding(
        message,
        cause.name if cause else None,
        lines=lines_for(call, context),
        got=shown(mismatch.got),
        expected=shown(mismatch.expected),
        expected_label=mismatch.origin,
        plot=plot_for(mismatch, samples, context),
    )


def _on_this_input(case: Case, mismatch: Mismatch, context: Context) -> str:
    """Say how one result is wrong, where no cause explains them all."""
    call = case.call
    if call.reads_variable or call.reads_figure:
        return ""
    if plain_value(case.outcome) is None:
        return f"For this input your {call.title} returns None."
    sample = Sample(call, mismatch.got, mismatch.expected, failed=True)
    subject = "For this input your result"
    cause = wrong_table([sample], subject) or wrong_items([sample], subject, context)
    return cause.message if cause else ""


def _on_assertion(case: Case, context: Context) -> Finding:
    """One of the author's own `assert` statements failed, and its message is all there is."""
    reason = str(case.failure)[:MAX_TEXT]
    return Finding(
        f"Your {case.call.title} fails the check {_quoted(context.check.title)} {reason}",
        lines=lines_for(case.call, context),
        got=shown(plain_value(case.outcome)),
    )


def _quoted(title: str) -> str:
    """A check's title, as the end of a sentence."""
    return f'"{title}"' if title.endswith((".", "?", "!")) else f'"{title}".'


def _sample(case: Case, align: Align | None) -> Sample | None:
    """A case as a value and the one expected. None if it failed in another way."""
    if isinstance(case.failure, Mismatch):
        return Sample(case.call, case.failure.got, case.failure.expected, failed=True, align=align)
    value = plain_value(case.outcome)
    return None if case.failure else Sample(case.call, value, value, failed=False, align=align)


def _signature(failing: list[Case]) -> str:
    """A digest of the wrong outputs, by which the class report groups students who err alike."""
    digest = hashlib.sha256()
    for case in failing:
        if fault := case.outcome.fault:
            digest.update(f"{fault.kind}{fault.type_name}".encode())
        else:
            value = plain_value(case.outcome)
            with np.errstate(over="ignore"):
                rounded = np.float32(flatten(value)).round(4)
            digest.update((rounded + 0).tobytes())  # adding 0 turns -0.0 into 0.0
            if not only_real_numbers(value):
                digest.update(shown(value).encode(errors="replace"))
    return digest.hexdigest()[:16]
