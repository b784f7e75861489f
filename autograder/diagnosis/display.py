"""Calls for a student to paste."""

from autograder.diagnosis.evidence import Context
from autograder.execution.calls import Call
from autograder.values.printing import literal as literal
from autograder.values.printing import shown as shown

MAX_PASTED_BYTES = 6_000
WIDTH = 76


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
