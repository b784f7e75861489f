"""Writes a failing call as lines of Python, which a student can paste into their notebook."""

import re
import textwrap
from itertools import takewhile
from pathlib import Path

from autograder.diagnosis.evidence import Context
from autograder.runtime.calls import Call
from autograder.runtime.objects import AXES, FIGURE, Link
from autograder.runtime.outcomes import Step
from autograder.source.names import owner_of
from autograder.values import wire
from autograder.values.handles import Handle
from autograder.values.printing import imports_for, literal
from autograder.values.readings import ARGUMENT, UNPICKLE, is_reading

MAX_PASTED_BYTES = 6_000
WIDTH = 76
_OPERATORS = {"__len__": "len({owner})", "__iter__": "list({owner})"}


class _Expression:
    """Python that `literal` writes as it stands."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def lines_for(call: Call, context: Context, changed: int | None = None) -> str:
    """Write a call and its history. The last line shows the result, or the argument at `changed`.

    The arguments are written in place, so that pasting overwrites no variable of the notebook. A
    call that reads a figure ends where that is drawn, since the student can look at it.
    """
    *history, last = call.steps
    if context.check.has_secret or any(step.name == UNPICKLE for step in history):
        return ""
    if call.reads_variable and not history:  # its name alone would show nothing new
        return ""
    if call.reads_figure or is_reading(last.name):
        call = Call(tuple(takewhile(_comes_before_reading, history)), call.callables)
        positions = range(len(call.steps[-1].arguments or ()))
        changed = next((n for n in positions if last.name == ARGUMENT.format(n)), None)
    if call.size > MAX_PASTED_BYTES or not call.repeatable:
        return ""
    return "\n".join(_Writer(call, context, changed).lines())


def _comes_before_reading(step: Step) -> bool:
    is_accessor = step.target is not None and step.name.startswith("get_")
    return not (is_accessor or step.part in (AXES, FIGURE))


class _Writer:
    """Writes the steps of one call. A result gets a name only if a later step uses it."""

    def __init__(self, call: Call, context: Context, changed: int | None) -> None:
        self._call = call
        self._context = context
        self._changed = changed
        self._positions = {step.serial: index for index, step in enumerate(call.steps)}
        self._names: dict[int, str] = {}  # by position
        self._imports: set[str] = set()
        self._before: list[str] = []  # lines that go before the last step
        self._after: list[str] = []

    def lines(self) -> list[str]:
        written = [self._step(index, step) for index, step in enumerate(self._call.steps)]
        *history, last = map(self._statement, range(len(written)), written)
        return [*sorted(self._imports), *history, *self._before, last, *self._after]

    def _statement(self, index: int, expression: str) -> str:
        if self._call.steps[index].raised:  # the check went on, and so must these lines
            return f"try:\n{textwrap.indent(expression, '    ')}\nexcept Exception:\n    pass"
        return f"{self._names[index]} = {expression}" if index in self._names else expression

    def _name_of(self, link: Link) -> str:
        """Name an object after its class, and any other result after the function that gave it."""
        position = self._positions[link.serial]
        if position not in self._names:
            step = self._call.steps[position]
            words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z\d]+", step.name)
            is_result = step.arguments is not None and not step.name[:1].isupper()
            name = "_".join(["my", *words, *["result"] * is_result]).lower()
            self._names[position] = f"{name}_{position}" if name in self._names.values() else name
        return self._names[position] + "".join(f"[{literal(key)}]" for key in link.path)

    def _fetch(self, handle: Handle) -> object:
        link = Link.carried_by(handle)
        return _Expression(self._name_of(link)) if link else handle

    def _step(self, index: int, step: Step) -> str:
        callee = step.name
        for filename, exercises in self._context.stub_modules.items():
            if step.target is None and callee in map(owner_of, exercises):
                self._imports.add(f"from {Path(filename).stem} import {callee}")
        if step.target is not None:
            owner = self._name_of(Link(step.target, step.part))
            if step.name in _OPERATORS:
                return _OPERATORS[step.name].format(owner=owner)
            callee = f"{owner}.{step.name}" if step.name else owner
        if step.arguments is None:
            return callee
        callables = self._call.callables
        names = self._context.parameter_names(Call(self._call.steps[: index + 1], callables))
        values = [
            wire.decode(each, callables.__getitem__, fetch=self._fetch) for each in step.arguments
        ]
        self._imports.update(imports_for(values))
        texts = [literal(each, 4) for each in values]
        if step.name == "__getitem__":
            return f"{owner}[{texts[0]}]"
        if step.name == "__setitem__":
            return f"{owner}[{texts[0]}] = {texts[1]}"
        if step.name == "__setattr__":
            return f"{owner}.{values[0]} = {texts[1]}"
        if self._changed is not None and step is self._call.steps[-1]:
            variable = texts[self._changed] = f"my_{names[self._changed]}"
            self._before.append(f"{variable} = {literal(values[self._changed])}")
            self._after.append(variable)
        for position, keyword in enumerate(step.keywords, len(texts) - len(step.keywords)):
            texts[position] = f"{keyword}={texts[position]}"
        return callee + _argument_list(texts, names, WIDTH - len(callee))


def _argument_list(texts: list[str], names: list[str], room: int) -> str:
    """Write the arguments on one line if they fit, or else one to a line, each with its name."""
    short = ", ".join(texts)
    if "\n" not in short and (len(short) <= room or len(texts) == 1):
        return f"({short})"
    rows = [f"    {text},  # {name}\n" for text, name in zip(texts, names, strict=True)]
    return f"(\n{''.join(rows)})"
