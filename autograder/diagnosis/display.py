"""Values for a student to read, and calls for them to paste."""

import math
import re
from typing import Any

import numpy as np

from autograder.checks.formulas import Formula
from autograder.diagnosis.evidence import Context
from autograder.execution.calls import Call
from autograder.values.compare import describe

MAX_PASTED_BYTES = 6_000
MAX_SHOWN_CHARACTERS = 600
WIDTH = 76


def shown(value: Any) -> str:
    text = _shown(value)
    return text if len(text) <= MAX_SHOWN_CHARACTERS else text[:MAX_SHOWN_CHARACTERS] + " ..."


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic | float):
        array = np.asarray(value)
        if array.size > 40 and (array.ndim > 2 or array.size > 10_000):
            return describe(array)
        digits = {"float_kind": lambda number: f"{number:.7g}"}
        text = np.array2string(array, 10**6, separator=", ", threshold=40, formatter=digits)  # type: ignore[arg-type]
        return re.sub(r"\s+", " ", text)
    if isinstance(value, dict):
        items = list(value.items())[:12]
        return "{" + ", ".join(f"{_shown(key)}: {_shown(item)}" for key, item in items) + "}"
    if isinstance(value, list | tuple):
        inside = ", ".join([*map(_shown, value[:40]), *["..."] * (len(value) > 40)])
        return f"[{inside}]" if isinstance(value, list) else f"({inside})"
    return repr(value) if isinstance(value, str | int | None) else describe(value)


def literal(value: Any, indent: int = 0) -> str:
    """Python for exactly this value."""
    if isinstance(value, Formula):
        head, _, body = value.source.partition(":")
        bound = [f"{name}={literal(each)}" for name, each in value.values.items()]
        return f",\n{' ' * (indent + 4)}".join([head, *bound]) + f":{body}"
    if isinstance(value, np.ndarray):
        if not value.size:
            return f"np.zeros({value.shape}, dtype='{value.dtype}')"
        usual = value.dtype in (np.float64, np.int64, np.bool_)
        rows = literal(value.tolist())
        if value.ndim == 2 and indent:
            rows = rows.replace("], [", f"],\n{' ' * (indent + 10)}[")
        return f"np.array({rows}{'' if usual else f', dtype=np.{value.dtype}'})"
    if isinstance(value, dict):
        items = (f"{key!r}: {literal(each)}" for key, each in value.items())
        return "{" + f",\n{' ' * (indent + 1)}".join(items) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, np.generic):
        return f"np.{value.dtype}({literal(value.item())})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def lines_for(call: Call, context: Context, changed: int | None = None) -> str:
    """The last line shows the result, or the argument at position `changed`.

    The arguments are written in place, so that pasting overwrites no variable of the notebook.
    """
    if call.size > MAX_PASTED_BYTES or not call.repeatable:
        return ""
    lines = []
    targets = {step.target for step in call.steps}
    for index, step in enumerate(call.steps):
        line = step.name
        if step.target is not None:
            line = f"made_{step.target}.{step.name}".rstrip(".")
        if step.arguments is not None:
            names = context.parameter_names(call, index)
            texts = [literal(each, 4) for each in call.arguments(index)]
            if changed is not None and index == len(call.steps) - 1:
                lines.append(f"my_{names[changed]} = {literal(call.arguments()[changed])}")
                texts[changed] = f"my_{names[changed]}"
            for position, keyword in enumerate(step.keywords, len(texts) - len(step.keywords)):
                texts[position] = f"{keyword}={texts[position]}"
            line += _argument_list(texts, names, WIDTH - len(line))
        lines.append(f"made_{index} = {line}" if index in targets else line)
    if changed is not None:
        lines.append(f"my_{context.parameter_names(call)[changed]}")
    return "\n".join(lines)


def _argument_list(texts: list[str], names: list[str], room: int) -> str:
    short = ", ".join(texts)
    if "\n" not in short and (len(short) <= room or len(texts) == 1):
        return f"({short})"
    return "(\n" + "".join(f"    {t},  # {n}\n" for t, n in zip(texts, names, strict=True)) + ")"
