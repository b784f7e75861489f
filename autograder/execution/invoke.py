"""Calls to the functions of a namespace, wherever that namespace lives."""

import io
from collections.abc import Callable
from typing import Any

from autograder.execution.faults import clip, fault_of
from autograder.execution.outcomes import Fault, Outcome, Step
from autograder.execution.stops import Hangup
from autograder.values import wire


class Sink(io.TextIOBase):
    """Standard output that keeps nothing, and knows whether it was used."""

    used = False

    def write(self, text: str) -> int:
        self.used = True
        return len(text)

    def close(self) -> None:
        pass


class Functions:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.broken: dict[str, Fault] = {}  # definitions that did not run, and why
        self.output = Sink()
        self.on_exhaustion: Callable[[], None] = lambda: None

    def perform(
        self,
        steps: tuple[Step, ...],
        resolve: Callable[[str], wire.AnyCallable],
        name: Callable[[wire.AnyCallable], str],
    ) -> Outcome:
        """`resolve` and `name` translate between callable arguments and their keys."""
        first = steps[0].name
        function = self.namespace.get(first)
        if not callable(function):
            found = clip(type(function).__name__) if first in self.namespace else ""
            return Outcome(fault=self.broken.get(first) or Fault("missing", found))
        self.output.used = False
        results: list[Any] = []
        try:
            for step in steps:
                target = function
                if step.target is not None:
                    owner = results[step.target]
                    target = getattr(owner, step.name) if step.name else owner
                values = [wire.decode(each, resolve) for each in step.arguments or ()]
                if step.arguments is None:
                    results.append(target)
                elif step.keywords:
                    split = len(values) - len(step.keywords)
                    named = dict(zip(step.keywords, values[split:], strict=True))
                    results.append(target(*values[:split], **named))
                else:
                    results.append(target(*values))
            try:
                value = wire.encode(results[-1])
            except wire.WireError as error:
                return Outcome(fault=Fault("oversized", text=str(error)))
            return Outcome(value, None, _changed(step, values, name), self.output.used)
        except Hangup:
            raise
        except BaseException as error:
            return Outcome(fault=self.explain(error, first, function))

    def explain(self, error: BaseException, name: str, function: Any) -> Fault:
        """A leftover stub or an unknown name is often the echo of a definition that failed."""
        if isinstance(error, MemoryError):
            self.on_exhaustion()
        if isinstance(error, NotImplementedError) and name in self.broken:
            return self.broken[name]
        if isinstance(error, NameError) and error.name in self.broken:
            return self.broken[error.name]
        return fault_of(error, self.namespace, function)


def _changed(
    step: Step, values: list[Any], name: Callable[[wire.AnyCallable], str]
) -> tuple[int, ...]:
    changed = []
    for index, sent in enumerate(step.arguments or ()):
        try:
            if wire.encode(values[index], name) != sent:
                changed.append(index)
        except wire.WireError:
            changed.append(index)
    return tuple(changed)
