"""Puts into plain words a call that gave no value: a missing name, an exception or an overrun."""

import numpy as np
from msgspec.structs import replace

from autograder.diagnosis.evidence import Cause
from autograder.diagnosis.exceptions import advice_on, error_text
from autograder.execution.calls import Call
from autograder.execution.outcomes import FATAL, Fault, FaultKind

NOT_IMPLEMENTED = "not_implemented"  # the cause, when a stub has not been filled in
FOR_MEMORY = "for using too much memory, or too many threads."
_ECHOES = (FaultKind.MISSING, FaultKind.SKIPPED)  # of something else that the student is told of


def where(fault: Fault) -> str:
    """The student's line at which a fault happened, as a phrase that starts with a space."""
    if not fault.frames:
        return ""
    frame = fault.frames[-1]
    code = f" (`{frame.code}`)" if frame.code else ""
    return f" at line {frame.line} of {frame.place}{code}"


def explain(failures: list[tuple[Call, Fault]], *, edge: bool) -> Cause:
    """Say why the first of these calls gave no value. All are from one check."""
    call, fault = failures[0]
    if fault.kind == FaultKind.MISSING:
        return _missing(call.name, fault)
    if fault.kind == FaultKind.SKIPPED:
        return _skipped(fault, f"Your {call.title} needs a statement that")
    if fault.kind != FaultKind.RAISED:
        return _stoppage(fault, f"Your {call.title}")
    if fault.type_name == "NotImplementedError":
        if call.reads_variable and not fault.frames:
            return Cause(NOT_IMPLEMENTED, f"Your {call.name} is still `...`. Give it a value.")
        stub = fault.frames[-1].function if fault.frames else call.title
        return Cause(NOT_IMPLEMENTED, f"Your {stub} still raises NotImplementedError.")
    fails = f"fails{where(fault)} with {error_text(fault).rstrip('. ')}."
    if fault.unread and fault.notebook_data:
        return Cause(
            "ignored_argument",
            f"Your {call.title} never reads its argument {fault.unread[0]}, and reads the "
            f"notebook's {', '.join(fault.notebook_data)} instead. It {fails}",
        )
    lead = f"Your {call.title} {fails}"
    if edge and all(_fails_on_one_number(*each) for each in failures):
        return Cause("arrays_only", f"{lead} It works for arrays, but not for a single number.")
    if advice := advice_on(failures):
        return Cause(advice.name, f"{lead} {advice.message}")
    return Cause("exception", lead)


def _fails_on_one_number(call: Call, fault: Fault) -> bool:
    """Whether it looks as if a single number was treated as an array."""
    arguments = call.arguments()
    is_one_number = len(arguments) == 1 and np.isscalar(arguments[0])
    return is_one_number and fault.type_name in ("TypeError", "AttributeError", "IndexError")


def _missing(name: str, fault: Fault) -> Cause:
    if fault.type_name:
        return Cause(
            "overwritten",
            f"When your notebook has run, {name} is no function but of type {fault.type_name}. "
            "Does a later cell reuse the name?",
        )
    return Cause("missing", f"No {name} is defined. Keep the name that the stub has.")


def _skipped(fault: Fault, subject: str) -> Cause:
    if fault.type_name in FATAL:
        return _stoppage(replace(fault, kind=FaultKind(fault.type_name)), subject)
    reason = "because the notebook had to be stopped too often, or was too slow as a whole"
    return Cause("skipped", f"{subject} was left out{where(fault)}, {reason}.")


def _stoppage(fault: Fault, subject: str) -> Cause:
    """For code that could not start or had to be stopped. `fault.text` is a reason or a limit."""
    at = where(fault)
    reason = f": {fault.text}" if fault.text else ""
    stopped = f"was stopped{at}"
    name, text = {
        FaultKind.SYNTAX: ("syntax_error", f"cannot run: there is a syntax error{at}{reason}."),
        FaultKind.OVERSIZED: ("oversized", f"returned a value that cannot be checked{reason}."),
        FaultKind.MEMORY: ("memory", f"{stopped} {FOR_MEMORY}"),
        FaultKind.QUOTA: (
            "quota",
            f"{stopped} because your files passed the quota of {fault.text}.",
        ),
        FaultKind.CPU: (
            "timeout",
            f"{stopped} after {fault.text} s, the time limit. Does a loop never end?",
        ),
        FaultKind.SLOW: (
            "timeout",
            f"{stopped} after {fault.text} s in all, the time limit. The code is too slow.",
        ),
        FaultKind.ASLEEP: (
            "timeout",
            f"{stopped} after sleeping or waiting for {fault.text} s, the time limit.",
        ),
        FaultKind.CRASH: ("crash", f"ended the Python process{at}{reason}."),
        FaultKind.GARBLED: ("crash", "wrote to the grader's connection, and was stopped."),
    }[fault.kind]
    return Cause(name, f"{subject} {text}")


def note_on(fault: Fault) -> str | None:
    """A remark on a top-level statement that did not finish, unless it only met a stub."""
    if fault.type_name == "NotImplementedError" or fault.kind in _ECHOES:
        return None
    if fault.kind == FaultKind.RAISED:
        return f"A statement failed{where(fault)} with {error_text(fault)}"
    return _stoppage(fault, "A statement").message
