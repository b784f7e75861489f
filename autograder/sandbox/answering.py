"""The part of the student's process that answers the grader's calls."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np

from autograder.execution.drawing import EmptyCanvas
from autograder.execution.invoke import Functions
from autograder.execution.outcomes import Fault, FaultKind, Outcome
from autograder.execution.stand_ins import (
    SOLUTION,
    OwnLayout,
    StandIns,
    adapted_to,
    is_stand_in,
)
from autograder.sandbox import progress
from autograder.sandbox.channel import MAX_MESSAGE_BYTES, Callback, Channel
from autograder.sandbox.messages import Message, Pin, Ran, Run, decode_request
from autograder.sandbox.pipes import Pipes

_IGNORE_ALL = [("ignore", None, Warning, None, 0)]


class Answering(Channel):
    """The student's end of the channel, which makes the calls that a `Run` asks for."""

    def __init__(self, pipes: Pipes, trace: int, functions: Functions) -> None:
        super().__init__(pipes, decode_request)
        self._functions = functions
        self._mark = progress.marker(trace)
        self._stand_ins = StandIns(Callback(self, SOLUTION))
        self._layouts: dict[str, OwnLayout] = {}  # by helper

    def serve(self, message: Message) -> Message:
        if isinstance(message, Run):
            helped = self._helped(message) if message.helpers else nullcontext()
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

    def pin(self, pins: list[Pin], helpers: Mapping[str, bytes]) -> None:
        """Put the solution's values, functions and classes in the place of the student's.

        This is done between any two statements, so that what follows is computed from them.
        """
        namespace = self._functions.namespace
        for name, data in helpers.items():
            if not is_stand_in(namespace.get(name)):
                self._replace(name, data)
        for pin in pins:
            with suppress(Exception):  # a part, such as `fit["w"]`, may not be there yet
                value = {"_pinned_value": self._stand_ins.load(pin.value)}
                exec(f"{pin.target} = _pinned_value", value, namespace)

    @contextmanager
    def _helped(self, run: Run) -> Iterator[None]:
        """Put calls back in the place of the student's own functions, during the block."""
        replaced = [
            entry
            for name, data in run.helpers.items()
            for entry in self._replace(name, data, own_layout=run.own_layout)
        ]
        try:
            yield
        finally:
            for namespace, name, own in reversed(replaced):
                namespace[name] = own
                if own is None:
                    del namespace[name]

    def _replace(
        self, helper: str, data: bytes, *, own_layout: bool = False
    ) -> list[tuple[dict[str, Any], str, Any]]:
        """Replace one definition under each of its aliases. Return where, and what was there."""
        notebook = self._functions.namespace
        own = notebook.get(helper)
        stand_in = adapted_to(own, self._stand_ins.load(data))
        if own_layout and callable(own):
            stand_in = self._layouts.setdefault(helper, OwnLayout(own, stand_in))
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
