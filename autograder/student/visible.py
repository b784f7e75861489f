"""The visible checks, run in the student's own process."""

import _thread
import inspect
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from autograder.course.result import ExerciseResult, Finding
from autograder.course.settings import Limits
from autograder.diagnosis.named import Mistake
from autograder.errors import UserError
from autograder.execution.calls import Call, Respondent, from_recording, in_process
from autograder.execution.invoke import Functions
from autograder.execution.outcomes import Fault, Outcome
from autograder.execution.stops import Stopped
from autograder.grading.hints import RecordedMistake, read_hints
from autograder.grading.judge import Suite
from autograder.suite.collect import VISIBLE_SEED, Collector

SECONDS = Limits().wall_seconds


class VisibleChecks:
    def __init__(self, checks: Path, hints: Path, functions: Functions) -> None:
        recorded = read_hints(hints)
        collector = Collector(None, VISIBLE_SEED, recorded.examples)
        found = collector.collect(checks.resolve())
        collector.side.solution = Respondent(from_recording(recorded.expected))

        def replayed(each: RecordedMistake) -> Mistake:
            answer = from_recording(each.outcomes, recorded.expected)
            return Mistake(each.name, each.exercise, each.hint, Respondent(answer))

        def slips(exercise: str) -> list[Mistake]:
            return [replayed(each) for each in recorded.slips if each.exercise == exercise]

        mistakes = list(map(replayed, recorded.mistakes))
        self._suite = Suite(
            found, collector.side, mistakes, functions.namespace, slips, visible=True
        )
        self._functions = functions
        self._results: dict[str, ExerciseResult] = {}
        self._asked: list[Call] = []
        self.exercises = list(self._suite.stages)

    def run(self, name: str) -> ExerciseResult:
        if name not in self.exercises:
            raise UserError(
                f"There is no exercise {name!r}. There are: {', '.join(self.exercises)}."
            )
        if name not in self._results:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                self._results[name] = self._blaming_helpers(name)
        return self._results[name]

    def _blaming_helpers(self, name: str) -> ExerciseResult:
        """There is no working helper to put in here, so a diagnosis would be guesswork."""
        self._asked.clear()
        result = self._suite.assess(name, self._answer)
        if result.passed:
            return result
        function = self._functions.namespace.get(name)
        if inspect.isfunction(function) and function.__code__.co_names == ("NotImplementedError",):
            stub = Finding(f"Your {name} still raises NotImplementedError.", "not_implemented")
            return replace(result, findings=(stub,))
        uses = _names_used(function, self._functions.namespace)
        uses |= {call.name for call in self._asked}
        for helper in self.exercises[: self.exercises.index(name)]:
            if helper in uses and self._could_explain(self.run(helper), result):
                message = f"This needs your {helper}, which fails its own checks. Mend that first."
                return replace(result, findings=(Finding(message),))
        return result

    @staticmethod
    def _could_explain(helper: ExerciseResult, result: ExerciseResult) -> bool:
        """A helper that fails only an edge check cannot spoil ordinary inputs, but by its shape."""
        always_wrong = not helper.checks[0].passed or helper.mistake == "shape"
        return not helper.passed and (always_wrong or bool(result.checks[0].passed))

    def _answer(self, calls: list[Call]) -> list[Outcome]:
        self._asked += calls
        with time_limit() as expired:
            outcomes = in_process(self._functions)(calls)
        for index, outcome in enumerate(outcomes):
            if outcome.fault and outcome.fault.type_name == "KeyboardInterrupt":
                if not expired.is_set():
                    raise KeyboardInterrupt
                raise Stopped(Fault("cpu", "", f"{SECONDS:g}", outcome.fault.frames), index)
        return outcomes


@contextmanager
def time_limit() -> Iterator[threading.Event]:
    """Interrupts the main thread as Ctrl-C would, which works on every system."""
    expired = threading.Event()

    def interrupt() -> None:
        expired.set()
        _thread.interrupt_main()

    timer = threading.Timer(SECONDS, interrupt)
    timer.start()
    try:
        yield expired
    finally:
        timer.cancel()


def _names_used(function: Any, namespace: dict[str, Any]) -> set[str]:
    """The global names that a function reaches, through the notebook's other functions too."""
    names: set[str] = set()
    waiting = [function.__code__] if inspect.isfunction(function) else []
    while waiting:
        code = waiting.pop()
        waiting += filter(inspect.iscode, code.co_consts)
        for name in set(code.co_names) - names:
            names.add(name)
            if inspect.isfunction(used := namespace.get(name)):
                waiting.append(used.__code__)
    return names
