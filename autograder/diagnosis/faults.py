"""Puts into plain words a call that gave no value: a missing name, an exception or an overrun.

`explain` is the way in. For the exceptions that learners meet most, it adds advice from the table
`_ADVICE`, where a new row is all that new advice needs. Advice must fit the code, or be left out.
So it says only what the exception shows, and asks no question that the answer to may be no. Advice
that speaks of a function or an operator is given only if the failing line has it.
"""

import re
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from autograder.diagnosis.evidence import Cause
from autograder.runtime.calls import Call
from autograder.runtime.outcomes import FATAL, Fault, FaultKind

# Advice on exceptions


class Advice(NamedTuple):
    """What to say about one kind of exception."""

    cause: str
    error: str  # a pattern, searched for in "Type: text"
    text: str
    line: str = ""  # a pattern that the failing line of code must hold


_ONE_NUMBER = r"(0-dimensional|length-1|size-1) arrays can be converted"
_NO_BROADCAST = r"could not be broadcast|non-broadcastable|could not broadcast"
_SHAPES_DIFFER = "An entry-by-entry operation met arrays whose shapes do not fit."
_NO_INTEGER = r"only integer scalar arrays can be converted|cannot be interpreted as an integer"
_PRODUCT = r"matmul: |not aligned"
# The two lengths that a matrix product could not pair, as @ and as np.dot report them.
_UNPAIRED = re.compile(r"size (\d+) is different from (\d+)|(\d+) \(dim \d+\) != (\d+)")

# The first row that fits is used.
_ADVICE = (
    Advice(
        "caret_for_power",
        r"bitwise_xor|unsupported operand type\(s\) for \^",
        "In Python, ^ is not a power. Write a ** b for a power, and np.exp(x) for e to the x.",
    ),
    Advice(
        "scalars_only",
        _ONE_NUMBER,
        "Something there takes one number and was given an array. The functions of `math` take "
        "one number; those of NumPy, such as np.exp, take whole arrays.",
        line=r"\bmath\.|(?<![\w.])(exp|log|log1p|sqrt|tanh)\(",
    ),
    Advice("scalars_only", _ONE_NUMBER, "Something there takes one number and was given an array."),
    Advice(
        "scalars_only",
        r"truth value of an array",
        "`if`, `and`, `or`, max() and min() need one number, and were given an array. "
        "np.where and np.maximum work entry by entry.",
    ),
    Advice("shape_error", _NO_BROADCAST, _SHAPES_DIFFER),
    Advice(
        "shape_error",
        _PRODUCT,
        "The shapes in a matrix product do not fit: the last axis on the left must be as long as "
        "the first on the right.",
    ),
    Advice(
        "empty_selection",
        r"need at least one array|zero-size array|empty sequence|iterable argument is empty",
        "A function there needs at least one item, and is given none.",
    ),
    Advice(
        "shape_error", r"cannot reshape", "A reshape asks for a size that this input does not have."
    ),
    Advice(
        "array_for_axis",
        _NO_INTEGER,
        "The second argument of np.max and np.min is an axis, which is an integer. To compare "
        "two arrays entry by entry, use np.maximum or np.minimum.",
        line=r"\b(np|numpy)\.a?(max|min)\(",
    ),
    Advice(
        "array_for_axis",
        _NO_INTEGER,
        "The second argument of np.sum and np.mean is an axis, which is an integer.",
        line=r"\b(np|numpy)\.(sum|mean)\(",
    ),
    Advice(
        "not_an_integer",
        r"'(list|tuple|str)' object cannot be interpreted as an integer",
        "range() needs a number, such as a length, and is given a whole sequence.",
        line=r"^(?!.*\.(pop|insert)\().*\brange\(",
    ),
    Advice("not_an_integer", _NO_INTEGER, "A whole number is needed there."),
    Advice("axis_error", r"^AxisError", "That array does not have the axis that you ask for."),
    Advice(
        "integer_array",
        r"Cannot cast ufunc|Integers to negative",
        "An array of integers cannot hold the fractions of this result. Convert it to float.",
    ),
    Advice(
        "array_in_a_slot",
        r"setting an array element with a sequence",
        "A whole array is put where one number belongs.",
    ),
    Advice("overflow", r"^OverflowError", "A number there is too large."),
    Advice(
        "out_of_domain",
        r"math domain error|expected a (positive|nonnegative) input",
        "A function of `math` gets a number there that it is not defined for.",
    ),
    Advice(
        "division_by_zero",
        r"^ZeroDivisionError",
        "Something that you divide by is 0 for this input.",
    ),
    Advice(
        "lowercase_constant",
        r"^NameError: name '(true|false|none)'",
        "Python writes True, False and None with a capital letter.",
    ),
    Advice(
        "undefined_name",
        r"^NameError",
        "Nothing has given that name a value or imported it before this line runs.",
    ),
    Advice(
        "unset_variable",
        r"^UnboundLocalError",
        "For this input, that variable is read before this function has set it.",
    ),
    Advice("index_error", r"pop index out of range", "What pop() is given must be a position."),
    Advice("index_error", r"^IndexError", ""),
    Advice("none_used", r"NoneType", "A value that is used there is None."),
    Advice(
        "bracket_type",
        r"'builtin_function_or_method' object is not subscriptable",
        "A function or method is followed by [ ] there. A call needs ( ).",
    ),
    Advice(
        "item_for_list",
        r"can only concatenate (list|tuple)|for \+=?: '\w+' and '(list|tuple)'",
        "+ joins a list only to a list, and a tuple only to a tuple.",
    ),
    Advice(
        "item_for_list",
        r"'(int|float|bool)' object is not iterable",
        "+= on a list needs another list on its right, and gets a single number there.",
        line=r"^(?!.*(\bfor\b|\w\()).*\+=",
    ),
    Advice(
        "not_iterable",
        r"'(int|float|bool)' object is not iterable|type '(int|float|bool)' is not iterable",
        "A single number stands there where several items, such as a list or a range, are needed.",
    ),
    Advice(
        "not_iterable",
        r"'type' (object )?is not iterable",
        "The name of a type, such as `list`, is used there as if it were a variable.",
    ),
    Advice(
        "not_a_sequence",
        r"'(int|float|bool)' object is not subscriptable|type '(int|float|bool)' has no len",
        "A single number is used there as if it were a list.",
    ),
    Advice(
        "not_an_integer",
        r"indices must be integers",
        "A list, tuple or text takes only a position in [ ], which is a whole number.",
    ),
    Advice(
        "absent_item",
        r"x not in (list|tuple)|is not in list",
        "The item that is looked for is not in the list.",
    ),
    Advice(
        "no_such_method",
        r"'tuple' object (has no attribute '(append|extend|insert|pop|remove|reverse|sort)'|does)",
        "That value is a tuple, which cannot be changed as a list can.",
    ),
    Advice(
        "function_not_called",
        r"^(Type|Attribute)Error.*'(builtin_function_or_method|function|method)'",
        "A function or method is used as if it were its result, without being called.",
    ),
    Advice(
        "not_callable",
        r"object is not callable",
        "Round brackets follow something there that is no function.",
    ),
    Advice("recursion", r"^RecursionError", "The function calls itself too deeply."),
    Advice("exit", r"^SystemExit", "Your code asks Python to exit. Return a value instead."),
    Advice("input", r"^EOFError", "Nobody can type an answer to input() during grading."),
    Advice(
        "signature",
        r"\(\) (takes|missing) \d+ |\(\) takes from",
        "A function is called with another number of arguments than it takes.",
    ),
)


def error_text(fault: Fault) -> str:
    """An exception as the last line of a traceback gives it."""
    return f"{fault.type_name}: {fault.text}".strip(": ")


def advice_on(failures: list[tuple[Call, Fault]]) -> Cause | None:
    """Advice on the first of these exceptions. The others help to choose it."""
    fault = failures[0][1]
    line = fault.frames[-1].code if fault.frames else ""
    for advice in _ADVICE:
        if re.search(advice.error, error_text(fault)) and re.search(advice.line, line):
            remarks = [advice.text]
            if advice.error == _PRODUCT:
                remarks.append(_on_product(failures))
            return Cause(advice.cause, " ".join(filter(None, remarks)))
    return None


def _on_product(failures: list[tuple[Call, Fault]]) -> str:
    """Why two lengths in a matrix product differ, if the shapes of the input show it."""
    one_column_off, rows_for_columns = [], []
    for call, fault in failures:
        if not (found := _UNPAIRED.search(fault.text)):
            return ""
        lengths = {int(each) for each in found.groups() if each}
        shapes = [each.shape for each in call.arguments() if _is_matrix(each)]
        one_column_off.append(any(lengths == {columns, columns + 1} for _, columns in shapes))
        rows_for_columns.append(any(lengths == set(shape) for shape in shapes))
    if all(one_column_off) and not all(rows_for_columns):
        return "One side has as many entries as the input has columns, and the other has one more."
    if all(rows_for_columns) and not all(one_column_off):
        return "Rows meet columns there: check the order of the factors, and any transpose."
    return ""


def _is_matrix(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2


# Explaining a fault


NOT_IMPLEMENTED = "not_implemented"  # the cause, when a stub has not been filled in
FOR_MEMORY = "for using too much memory, or too many threads."
_ECHOES = (FaultKind.MISSING, FaultKind.SKIPPED)  # of something else that the student is told of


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
    fails = f"fails{fault.where} with {error_text(fault).rstrip('. ')}."
    if fault.unread and fault.notebook_data and fault.type_name != "NameError":
        return Cause(
            "ignored_argument",
            f"Your {call.title} never reads its argument {fault.unread[0]}, and reads the "
            f"notebook's {', '.join(fault.notebook_data)} instead. It {fails}",
        )
    lead = f"Your {call.title} {fails}"
    if edge and all(_fails_on_one_number(*each) for each in failures):
        return Cause("arrays_only", f"{lead} It works for arrays, but not for a single number.")
    if advice := advice_on(failures):
        if advice.name == "signature" and not fault.frames:  # the check's own call
            return Cause(advice.name, f"{lead} Keep the parameters of the stub.")
        if advice.name == "overflow" and not edge:  # on ordinary inputs, the cause lies earlier
            return Cause("too_large", f"{lead} {advice.message}")
        return Cause(advice.name, f"{lead} {advice.message}".rstrip())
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
            f"When your notebook has run, {name} is no function but of type {fault.type_name}.",
        )
    return Cause("missing", f"No {name} is defined. It must have exactly that name.")


def _skipped(fault: Fault, subject: str) -> Cause:
    if fault.type_name in FATAL:
        return _stoppage(replace(fault, kind=FaultKind(fault.type_name)), subject)
    reason = "because the notebook had to be stopped too often, or was too slow as a whole"
    return Cause("skipped", f"{subject} was left out{fault.where}, {reason}.")


def _stoppage(fault: Fault, subject: str) -> Cause:
    """For code that could not start or had to be stopped. `fault.text` is a reason or a limit."""
    at = fault.where
    reason = f": {fault.text}" if fault.text else ""
    end = "" if reason.endswith((".", "?")) else "."
    stopped = f"was stopped{at}"
    name, text = {
        FaultKind.SYNTAX: ("syntax_error", f"cannot run: there is a syntax error{at}{reason}{end}"),
        FaultKind.OVERSIZED: ("oversized", f"returned a value that cannot be checked{reason}."),
        FaultKind.MEMORY: ("memory", f"{stopped} {FOR_MEMORY}"),
        FaultKind.QUOTA: (
            "quota",
            f"{stopped} because your files passed the quota of {fault.text}.",
        ),
        FaultKind.CPU: (
            "timeout",
            f"{stopped} after {fault.text} s, the time limit. It never ends, or is too slow.",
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
        return f"A statement failed{fault.where} with {error_text(fault)}"
    return _stoppage(fault, "A statement").message
