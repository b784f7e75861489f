"""Makes the Finding for a failed check: the cause, the smallest failing call, and a plot.

`diagnose` takes the smallest failing case, since that is the one a student has to read. How it
failed says which rules are tried, and they look at all the cases. A plot is only numbers here,
which `reports/plots.py` draws.
"""

import hashlib
import inspect
import re
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from autograder.checks.failures import Changed, Explained, Mismatch
from autograder.diagnosis import faults
from autograder.diagnosis.asserts import as_mismatch, other_calls
from autograder.diagnosis.conditions import (
    EMPTY_FAILS_TOO,
    conditions_of,
    has_empty_argument,
    is_trivial,
)
from autograder.diagnosis.evidence import Cause, Context, Sample
from autograder.diagnosis.forms import fits, uncapitalised
from autograder.diagnosis.items import in_place_of, on_wrong_values
from autograder.diagnosis.mismatches import cause_of_mismatch, in_contents, subject_of
from autograder.diagnosis.named import Align, Mistake
from autograder.diagnosis.pasting import lines_for
from autograder.diagnosis.probes import misspelt_init
from autograder.runtime.calls import Call
from autograder.runtime.outcomes import FATAL, Fault, FaultKind
from autograder.source.places import MAX_TEXT
from autograder.submission.result import Finding, Plot, Points
from autograder.suite.check import Case
from autograder.suite.replies import NothingDrawn
from autograder.suite.state import plain_value
from autograder.values.compare import (
    Vector,
    as_numbers,
    conform,
    describe,
    flatten,
    only_real_numbers,
)
from autograder.values.figures import part_read_by
from autograder.values.handles import handle_of
from autograder.values.kinds.containers import SetView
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
# All that is left to say of a function or a variable, if neither a cause nor a title says more.
WRONG_RESULT, WRONG_VALUE = "gives a wrong result", "has a wrong value"
MAX_CANDIDATES = 10  # the smallest failing cases, of which one is shown
_NOT_RAISED = "DID NOT RAISE"  # pytest's words, which the exceptions' names follow


def diagnose(cases: list[Case], context: Context, named: Mistake | None) -> Finding:
    """Explain a failed check, given all its examples, passed and failed.

    `named` is the author's listed mistake that gives the same outputs, if there is one.
    """
    cases = [_with_set_for_view(as_mismatch(case, context)) for case in cases]
    failing = sorted((case for case in cases if case.failure and case.log), key=_size)
    if not failing:
        return Finding(f"This check fails: {context.check.title}")
    failing, aside = _ordinary_first(failing)
    signature = _signature(failing)
    failing = _clearest_first(failing, context)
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
        others = other_calls(smallest, smallest.failure, context) if len(cases) == 1 else []
        failing += [case for case in others if case.failure]
        passing = [case for case in cases + others if case.log and not case.failure]
        finding = _on_mismatch(smallest.failure, failing, passing, context, find_cause=not named)
    elif isinstance(failure := smallest.failure, Explained):
        finding = Finding(failure.message, failure.cause, lines_for(smallest.call, context))
    elif isinstance(smallest.failure, NothingDrawn):
        message = f"Your {smallest.call.title} draws nothing."
        finding = Finding(message, "nothing_drawn", lines_for(smallest.call, context))
    elif due := _exception_due(smallest):
        finding = _on_missing_exception(due, failing, context)
    else:
        finding = _on_assertion(smallest, context)
    if aside:
        finding = replace(finding, message=f"{finding.message.strip()} {aside}")
    if smallest.call.name != context.check.owner:
        message = f"This check also needs your {smallest.call.name}. {finding.message}"
        finding = replace(finding, message=message, mistake=None)
    elif named:
        finding = replace(finding, message=named.hint, mistake=named.name, safe_message=named.hint)
    return replace(finding, message=finding.message.strip(), signature=signature)


def _with_set_for_view(case: Case) -> Case:
    """A set may stand for a dict's view, so its type must not be told as the mistake."""
    match case.failure:
        case Mismatch(got=set(), expected=SetView() as view) as failure:
            with suppress(TypeError):  # its items cannot be members of a set
                failure.expected = set(view)
    return case


def _ordinary_first(failing: list[Case]) -> tuple[list[Case], str]:
    """Leave out empty inputs, if others fail too: the student would take them for the cause.

    Where they fail in another way, this comes with a sentence that says so.
    """
    ordinary = [case for case in failing if not has_empty_argument(case.call)]
    if len(ordinary) in (0, len(failing)):
        return failing, ""

    def way(case: Case) -> object:
        fault = case.outcome.fault
        return fault.type_name if fault else plain_value(case.outcome) is None

    usual = set(map(way, ordinary))
    unlike = [case for case in failing if way(case) not in usual]
    if not unlike:
        return ordinary, ""
    fault, how = unlike[0].outcome.fault, ""
    if fault and fault.kind == FaultKind.RAISED:
        how = f": it raises {fault.type_name}{fault.where}"
    return ordinary, f"{EMPTY_FAILS_TOO}{how}."


def _clearest_first(failing: list[Case], context: Context) -> list[Case]:
    """Given the smallest first, bring forward one that is large enough to show the mistake."""
    cases = sorted(failing, key=lambda case: is_trivial(case.call, context.solution))

    def obscurity(case: Case) -> tuple[bool, bool]:
        is_special = _is_degenerate(case) or _asks_for_too_many(case.call, context)
        return is_trivial(case.call, context.solution), is_special

    return sorted(cases[:MAX_CANDIDATES], key=obscurity) + cases[MAX_CANDIDATES:]


def _asks_for_too_many(call: Call, context: Context) -> bool:
    """Whether a call wants a list of more items than it is given."""
    due = context.solution.ask(call) if context.solution and call.repeatable else None
    is_list = due is not None and isinstance(plain_value(due), list)
    return is_list and "beyond_length" in dict(conditions_of(call.arguments()))


def _size(case: Case) -> int:
    """How much a student has to read to follow this case."""
    expected = case.failure.expected if isinstance(case.failure, Mismatch) else None
    return case.call.size + flatten(expected).nbytes


def _is_degenerate(case: Case) -> bool:
    """Whether a case has a grid of one row or column, or a result too short to show a pattern."""
    grids = (as_numbers(each) for each in case.call.arguments())
    if any(each is not None and each.ndim == 2 and 1 in each.shape for each in grids):
        return True
    if not isinstance(failure := case.failure, Mismatch):
        return False
    is_empty = isinstance(failure.got, list | str) and not failure.got
    return is_empty or getattr(as_numbers(failure.expected), "shape", ()) == (1,)


def _on_fault(fault: Fault, failing: list[Case], context: Context) -> Finding:
    """The call gave no value."""
    call, edge = failing[0].call, context.check.edge
    failures = [(case.call, case.outcome.fault) for case in failing if case.outcome.fault]
    cause = faults.explain(failures, edge=edge)
    explains_all = len(failures) == len(failing) and all(
        faults.explain([each], edge=edge).name == cause.name for each in failures
    )
    lacks_set_up = re.match(
        rf"'{call.name}' object has no attr|{call.name}\(\) takes no", fault.text
    )
    if lacks_set_up and (init := misspelt_init(call, context.student)):
        cause = Cause(init.name, f"{cause.message} {init.message}")
    message = cause.message
    if context.solution and call.repeatable:
        due = context.solution.ask(call).fault
        if due and due.kind == FaultKind.RAISED and due.type_name != fault.type_name:
            message += f" For this input it should raise {due.type_name}."
            cause = cause._replace(name="wrong_exception") if cause.name == "exception" else cause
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
    call = failing[0].call
    cases = failing + passing
    sampled = (_sample(case, mismatch.align) for case in cases)
    samples = [each for each in sampled if each and each.call.name == call.name]
    cause = None
    if find_cause and len(samples) == len(cases):
        cause = cause_of_mismatch(failing, samples, context)
    message = cause.message if cause else _on_this_input(failing[0], mismatch, context)
    if context.may_quote and (not message or (cause and cause.name in _UNSAID)):
        message = f"{message or _fails(failing[0], context)} {mismatch.contrast}"
    is_figure = call.reads_figure and not cause
    return Finding(
        message or _fails(failing[0], context),
        cause.name if cause else None,
        lines=lines_for(call, context),
        got=shown(mismatch.got),
        expected=shown(mismatch.expected),
        expected_label=mismatch.origin,
        plot=plot_for(mismatch, samples, context),
        safe_message=f"{subject_of(failing[0], mismatch)} is wrong." if is_figure else "",
    )


def _on_this_input(case: Case, mismatch: Mismatch, context: Context) -> str:
    """Say how one result is wrong, where no cause explains them all."""
    call, got, expected = case.call, mismatch.got, mismatch.expected
    subject = subject_of(case, mismatch)
    if call.reads_figure or call.steps[-1].arguments is None:
        both = in_place_of(got, expected) if context.may_quote and call.steps[1:] else ""
        if both or call.reads_figure:
            return f"{subject} {both or 'is wrong'}."
    elif plain_value(case.outcome) is None:
        return f"For this input your {call.title} returns None."
    else:
        subject = f"For this input {uncapitalised(subject)}"
    sample = Sample(call, got, expected, failed=True)
    if cause := in_contents([sample], subject, context):
        return cause.message
    form, due = describe(got), describe(expected)
    if form != due and not fits(sample, mismatch.exact_shape):
        return (
            f"{subject} is {form}, and should be {'a dict' if isinstance(expected, dict) else due}."
        )
    where = on_wrong_values(got, expected, subject) if context.may_quote else ""
    has_title = where and inspect.getdoc(context.check.body)  # which may say why
    return f"{_fails(case, context)} {where}" if has_title else where


def _fails(case: Case, context: Context) -> str:
    """Say that a value is wrong. A title is told only if the author has written one."""
    check, call = context.check, case.call
    lead = f"Your {call.title} {'is right on ordinary inputs, but ' * check.edge}"
    if inspect.getdoc(check.body):
        return f"{lead}fails the check {_quoted(check.title)}"
    what = WRONG_VALUE if call.steps[-1].arguments is None else WRONG_RESULT
    return f"{lead}{what}{' for this one' * check.edge}."


def _exception_due(case: Case) -> str:
    """What `pytest.raises` has waited for in vain, if that is how a case failed."""
    _, found, names = str(case.failure).partition(_NOT_RAISED)
    return (" or ".join(re.findall(r"\b[A-Z]\w*", names)) or "an exception") if found else ""


def _on_missing_exception(due: str, failing: list[Case], context: Context) -> Finding:
    call, outcome = failing[0].call, failing[0].outcome
    message = f"For this input your {call.title} should raise {due}, and does not."
    if (handle := handle_of(plain_value(outcome))) and handle.type_name in due.split():
        message += f" It returns the {handle.type_name}, and `return` is not `raise`."
    elif outcome.printed:
        message += " It prints, and `print` is not `raise`."
    cause = "no_exception" if all(map(_exception_due, failing)) else None
    return Finding(message, cause, lines_for(call, context))


def _on_assertion(case: Case, context: Context) -> Finding:
    """One of the author's own `assert` statements failed, and its message is all there is."""
    call, reason = case.call, str(case.failure)[:MAX_TEXT]
    if call.reads_figure and not reason:
        part = uncapitalised(part_read_by(call.steps[-1].name))
        reason = f"The last thing that the check read was {part}."
    needs_title = inspect.getdoc(context.check.body) or not reason
    which = f"the check {_quoted(context.check.title)}" if needs_title else "a check."
    return Finding(
        f"Your {call.title} fails {which} {reason}",
        lines=lines_for(call, context),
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
