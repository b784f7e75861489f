"""Exceptions, crashes and overruns, in plain words."""

import re

import numpy as np

from autograder.diagnosis.evidence import Cause
from autograder.execution.calls import Call
from autograder.execution.outcomes import Fault

# Searched for in "Type: text". The first match wins.
_EXCEPTIONS = (
    (
        "scalars_only",
        r"(0-dimensional|length-1|size-1) arrays can be converted",
        "Something there takes one number and was given an array. The functions of `math`, and "
        "float(), take one number; those of NumPy, such as np.exp, take whole arrays.",
    ),
    (
        "scalars_only",
        r"truth value of an array",
        "`if`, `and`, `or`, max() and min() need one number, and were given an array. "
        "np.where and np.maximum work entry by entry.",
    ),
    (
        "shape_error",
        r"could not be broadcast|non-broadcastable|could not broadcast",
        "An entry-by-entry operation met arrays whose shapes do not fit. Print the shapes there. "
        "Often a * stands for the matrix product @, or a sum along an axis needs keepdims=True.",
    ),
    (
        "shape_error",
        r"matmul: |not aligned",
        "The shapes in a matrix product do not fit: the last axis on the left must be as long as "
        "the first on the right. Check the order of the factors, and any transpose.",
    ),
    (
        "empty_selection",
        r"need at least one array|zero-size array|empty sequence|iterable argument is empty",
        "For this input there is nothing in that list or selection. Allow for that case.",
    ),
    ("shape_error", r"cannot reshape", "A reshape asks for a size that this input does not have."),
    (
        "array_for_axis",
        r"only integer scalar arrays can be converted|cannot be interpreted as an integer",
        "An integer, such as an axis or a count, was needed there. The second argument of np.max "
        "and np.sum is an axis; np.maximum compares two arrays.",
    ),
    ("axis_error", r"^AxisError", "That array does not have the axis that you ask for."),
    (
        "integer_array",
        r"Cannot cast ufunc|Integers to negative",
        "An array of integers cannot hold the fractions of this result. Convert it to float.",
    ),
    (
        "array_in_a_slot",
        r"setting an array element with a sequence",
        "A whole array is put where one number belongs.",
    ),
    (
        "overflow",
        r"^OverflowError",
        "A number grew too large for a float. Rearrange so that no large number is exponentiated.",
    ),
    (
        "out_of_domain",
        r"math domain error|expected a (positive|nonnegative) input",
        "A logarithm or root gets 0 or less there. Has a small number been rounded to 0?",
    ),
    (
        "division_by_zero",
        r"^ZeroDivisionError",
        "Something that you divide by is 0 for this input.",
    ),
    (
        "undefined_name",
        r"^NameError",
        "That name is not defined when your notebook is run afresh, without the lesson's example "
        "and plot cells. Is it misspelt, not imported, or meant to be one of the arguments?",
    ),
    (
        "unset_variable",
        r"^UnboundLocalError",
        "For this input, that variable is read before any line has set it.",
    ),
    ("index_error", r"^IndexError", "An index does not fit this input. Is a size hard-coded?"),
    (
        "none_used",
        r"NoneType",
        "A value there is None. Does a function that you call lack `return`?",
    ),
    (
        "not_callable",
        r"object is not callable",
        "Brackets follow something that is no function. Is a * missing, or a name reused?",
    ),
    ("recursion", r"^RecursionError", "The function calls itself too deeply, perhaps for ever."),
    ("exit", r"^SystemExit", "Your code asks Python to exit. Return a value instead."),
    ("input", r"^EOFError", "Nobody can type an answer to input() during grading."),
    (
        "signature",
        r"\(\) (takes|missing) \d+ |\(\) takes from",
        "A function is called with another number of arguments than it takes. "
        "Keep the parameters of the stub.",
    ),
)


def where(fault: Fault) -> str:
    if not fault.frames:
        return ""
    frame = fault.frames[-1]
    return f" at line {frame.line} of {frame.place}" + (f" (`{frame.code}`)" if frame.code else "")


def explain(fault: Fault, name: str, calls: list[Call], *, edge: bool) -> Cause:
    """`calls` are all those that failed in this way."""
    at = where(fault)
    if fault.kind == "missing":
        name = name.partition(".")[0]
        if fault.type_name:
            text = (
                f"When your notebook has run, {name} is no function but of type {fault.type_name}."
            )
            return Cause("overwritten", f"{text} Does a later cell reuse the name?")
        return Cause("missing", f"No {name} is defined. Keep the name that the stub has.")
    if fault.kind != "raised":
        return _stoppage(fault, f"Your {name}")
    if fault.type_name == "NotImplementedError":
        stub = fault.frames[-1].function if fault.frames else name
        return Cause("not_implemented", f"Your {stub} still raises NotImplementedError.")
    error = f"{fault.type_name}: {fault.text}".strip(": ")
    lead = f"Your {name} fails{at} with {error.rstrip('. ')}."
    if fault.unread and fault.notebook_data:
        return Cause(
            "ignored_argument",
            f"Your {name} never reads its argument {fault.unread[0]}, and reads the notebook's "
            f"{', '.join(fault.notebook_data)} instead. It fails{at} with {error.rstrip('. ')}.",
        )
    inputs = [call.arguments() for call in calls]
    scalars = all(len(each) == 1 and np.isscalar(each[0]) for each in inputs)
    if edge and scalars and fault.type_name in ("TypeError", "AttributeError", "IndexError"):
        return Cause("arrays_only", f"{lead} It works for arrays, but not for a single number.")
    for cause, pattern, advice in _EXCEPTIONS:
        if re.search(pattern, error):
            return Cause(cause, f"{lead} {advice}")
    return Cause("exception", lead)


def _stoppage(fault: Fault, subject: str) -> Cause:
    at = where(fault)
    name, text = {
        "syntax": ("syntax_error", f"cannot run: there is a syntax error{at}: {fault.text}."),
        "oversized": ("oversized", f"returned a value that cannot be checked: {fault.text}."),
        "memory": ("memory", f"was stopped{at} for using too much memory, or too many threads."),
        "cpu": ("timeout", f"was stopped{at} after {fault.text} s. Does a loop never end?"),
        "slow": ("timeout", f"was stopped{at} after {fault.text} s in all. The code is too slow."),
        "asleep": ("timeout", f"was stopped{at} after sleeping or waiting for {fault.text} s."),
        "crash": (
            "crash",
            f"ended the Python process{at}{': ' if fault.text else ''}{fault.text}.",
        ),
        "garbled": ("crash", "wrote to the grader's connection, and was stopped."),
    }[fault.kind]
    return Cause(name, f"{subject} {text}")


def note_on(fault: Fault) -> str | None:
    """A remark on a top-level statement that did not finish."""
    if fault.type_name == "NotImplementedError" or fault.kind == "missing":
        return None
    if fault.kind == "raised":
        return f"A statement failed{where(fault)} with {fault.type_name}: {fault.text}".strip(": ")
    return _stoppage(fault, "A statement").message
