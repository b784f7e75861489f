"""The part of the student's process that answers the grader's calls."""

import inspect
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from autograder.execution.drawing import EmptyCanvas
from autograder.execution.invoke import Functions
from autograder.execution.outcomes import Fault, FaultKind, Outcome
from autograder.sandbox import progress
from autograder.sandbox.channel import MAX_MESSAGE_BYTES, Callback, Channel
from autograder.sandbox.messages import Message, Ran, Run, decode_request
from autograder.sandbox.pipes import Pipes
from autograder.values import wire

_STAND_IN = "_autograder_stand_in"
_IGNORE_ALL = [("ignore", None, Warning, None, 0)]


class Answering(Channel):
    """The student's end of the channel, which makes the calls that a `Run` asks for."""

    def __init__(self, pipes: Pipes, trace: int, functions: Functions) -> None:
        super().__init__(pipes, decode_request)
        self._functions = functions
        self._mark = progress.marker(trace)

    def serve(self, message: Message) -> Message:
        if isinstance(message, Run):
            helped = self._helped(message.helpers) if message.helpers else nullcontext()
            with helped, EmptyCanvas():
                return Ran(self._run(message))
        return super().serve(message)

    def _run(self, run: Run) -> list[Outcome]:
        """Make the calls, marking each so that a hang can be traced to it."""
        # A warning costs nothing, even where a scratch cell or another function made it an error.
        np.seterr(all="ignore")
        if warnings.filters != _IGNORE_ALL:
            warnings.resetwarnings()
            warnings.simplefilter("ignore")
        outcomes = []
        alone = len(run.calls) == 1  # calls whose results are used again are never batched
        room = MAX_MESSAGE_BYTES // 2
        for index, steps in enumerate(run.calls):
            self._mark(0, index, False)
            outcome = self._functions.perform(steps, self.resolve, self.offer, keep=alone)
            if len(outcome.value) > room:
                outcome = Outcome(fault=Fault(FaultKind.OVERSIZED, text="it is far too large"))
            room -= len(outcome.value)
            outcomes.append(outcome)
            if outcome.fault and outcome.fault.kind == FaultKind.MEMORY:
                break
        return outcomes

    def pin(self, values: dict[str, bytes], helpers: list[str]) -> None:
        """Put right values and working functions in the place of the student's.

        This is done between any two statements, so that what follows is computed from them.
        """
        for name, encoded in values.items():
            self._functions.namespace[name] = wire.decode(encoded)
        for helper in helpers:
            if not hasattr(self._functions.namespace.get(helper), _STAND_IN):
                self._replace(helper)

    @contextmanager
    def _helped(self, helpers: list[str]) -> Iterator[None]:
        """Put calls back in the place of the student's own functions, during the block."""
        replaced = [entry for helper in helpers for entry in self._replace(helper)]
        try:
            yield
        finally:
            for namespace, name, own in reversed(replaced):
                namespace[name] = own
                if own is None:
                    del namespace[name]

    def _replace(self, helper: str) -> list[tuple[dict[str, Any], str, Any]]:
        """Replace one function under each of its aliases. Return where, and what was there."""
        notebook = self._functions.namespace
        own = notebook.get(helper)
        stand_in = _with_parameters_of(own, Callback(self, helper))
        modules = [sys.modules.get(name) for name in self._functions.module_sources]
        namespaces = [notebook, *(vars(each) for each in modules if each)]
        if callable(own):
            places = [(each, name) for each in namespaces for name in each if each[name] is own]
        else:
            places = [(each, helper) for each in namespaces]
        replaced = [(namespace, name, namespace.get(name)) for namespace, name in places]
        for namespace, name in places:
            namespace[name] = stand_in
        return replaced


def _with_parameters_of(own: Any, callback: Callback) -> Any:
    """Wrap a call back so that it takes the keywords of the student's function, renamed or not."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if kwargs and callable(own):
            bound = inspect.signature(own).bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
        return callback(*args, **kwargs)

    setattr(stand_in, _STAND_IN, True)
    return stand_in
