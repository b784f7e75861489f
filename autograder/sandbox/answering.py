"""The part of the student's process that answers the grader's calls."""

import inspect
import socket
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograder.execution.drawing import empty_canvas
from autograder.execution.invoke import Functions
from autograder.execution.kept import reseed as reseed
from autograder.execution.outcomes import Fault, FaultKind, Outcome
from autograder.sandbox import progress
from autograder.sandbox.channel import MAX_MESSAGE_BYTES, Callback, Channel
from autograder.sandbox.messages import Message, Ran, Run, decode_request


class Answering(Channel):
    """The student's end of the channel, which makes the calls that a `Run` asks for."""

    def __init__(self, connection: socket.socket, trace: int, functions: Functions) -> None:
        super().__init__(connection, decode_request)
        self._functions = functions
        self._mark = progress.marker(trace)

    def serve(self, message: Message) -> Message:
        if isinstance(message, Run):
            with self._helped(message.helpers), empty_canvas():
                return Ran(self._run(message))
        return super().serve(message)

    def _run(self, run: Run) -> list[Outcome]:
        # A warning costs nothing, even where a scratch cell or another function made it an error.
        np.seterr(all="ignore")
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

    @contextmanager
    def _helped(self, helpers: list[str]) -> Iterator[None]:
        """Put calls back in the place of the student's own functions, under every alias."""
        namespace = self._functions.namespace
        replaced: dict[str, Any] = {}
        for helper in helpers:
            own = namespace.get(helper)
            stand_in = _with_parameters_of(own, Callback(self, helper))
            aliases = [name for name, value in namespace.items() if value is own and callable(own)]
            for name in aliases or [helper]:
                replaced.setdefault(name, own)
                namespace[name] = stand_in
        try:
            yield
        finally:
            namespace.update(replaced)
            for name in [name for name, own in replaced.items() if own is None]:
                del namespace[name]


def _with_parameters_of(own: Any, callback: Callback) -> Any:
    """Students may have renamed the parameters, and pass arguments under their own names."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if kwargs and callable(own):
            bound = inspect.signature(own).bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
        return callback(*args, **kwargs)

    return stand_in
