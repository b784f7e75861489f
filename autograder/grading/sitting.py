"""The grading of one submission's exercises, with an earlier mistake charged only once.

An earlier exercise that failed is replaced by the solution's. Only earlier ones are, so that two
exercises cannot earn points by using each other. The student's own is tried too, and the better
result counts, since two functions may agree on a convention of their own.
"""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from autograder.course.assignment import Assignment
from autograder.course.result import ExerciseResult
from autograder.execution.calls import Call
from autograder.execution.outcomes import Fault, Outcome
from autograder.grading.judge import Suite
from autograder.grading.rules.verdict import BROKEN_RULE
from autograder.sandbox.sandbox import Callables, Sandbox
from autograder.values import wire
from autograder.values.compare import comparable

_UNANSWERED = ("missing", "not_implemented", "syntax_error")


class Sitting:
    """One submission while its process runs. Grade the exercises in the lesson's order."""

    def __init__(
        self, assignment: Assignment, suite: Suite, solution: dict[str, Any], sandbox: Sandbox
    ) -> None:
        self._variables = assignment.variables
        self._choices = assignment.choices
        self._suite = suite
        self._solution = solution
        self._sandbox = sandbox
        self.results: dict[str, ExerciseResult] = {}  # the caller adds each one
        self.refusals: dict[str, Fault] = {}  # by exercise: the first that its calls met

    def grade(self, name: str) -> ExerciseResult:
        """Grade one exercise, with a working function in place of each earlier one that failed."""
        used: set[str] = set()
        helpers = self._helpers(self._failed_before(name), used)
        helped = self._assess(name, helpers)
        if not used:
            return helped
        helped = replace(helped, helpers=tuple(each for each in helpers if each in used))
        if any(_is_fatal(self.results[each]) for each in used):
            return helped  # spares a second wait for the endless helper
        return _better(self._assess(name, {}), helped)

    def grade_again(self, name: str, code: str) -> ExerciseResult:
        """Grade a failed exercise on a new run of the notebook, if that could change its result.

        A variable is computed while the notebook runs. So where one is involved, the notebook must
        run again with the earlier failures put right. `code` is all that the student wrote.
        """
        own = self.results[name]
        is_variable = name in self._variables
        if own.passed or name in self._choices or _is_fatal(own) or own.mistake == BROKEN_RULE:
            return own
        # A variable may be missing only because an earlier mistake made its line fail.
        if own.mistake in _UNANSWERED and not is_variable:
            return own
        suspects = [each for each in self._failed_before(name) if _is_used(each, code)]
        values = self._right_values(suspects)
        used: set[str] = set()
        helpers = self._helpers(suspects, used)
        if not (values or (is_variable and helpers)):
            return own
        was_endless = any(_is_fatal(self.results[each]) for each in helpers)
        self._sandbox.pin(values, helpers, retry=was_endless)
        helped = self._assess(name, self._helpers(self._failed_before(name), used))
        if _verdict(helped) == _verdict(own):
            return own
        return _better(own, replace(helped, helpers=(*values, *helpers)))

    def _failed_before(self, name: str) -> list[str]:
        names = list(self.results)
        earlier = names[: names.index(name)] if name in names else names
        return [each for each in earlier if not self.results[each].passed]

    def _helpers(self, failed: Iterable[str], used: set[str]) -> Callables:
        """Return the solution's version of each function. A call to one adds its name to `used`."""

        def helper(name: str) -> Callable[..., Any]:
            def working(*args: Any, **kwargs: Any) -> Any:
                used.add(name)
                return self._solution[name](*args, **kwargs)

            return working

        return {
            name: helper(name)
            for name in failed
            if name not in self._variables and not isinstance(self._solution[name], type)
        }

    def _right_values(self, failed: Collection[str]) -> dict[str, bytes]:
        """Encode the solution's value of each variable. An object, like a model, cannot cross."""
        values = {}
        for name in self._variables:
            if name in failed and name not in self._choices and comparable(self._solution[name]):
                with suppress(wire.WireError):
                    values[name] = wire.encode(self._solution[name])
        return values

    def _assess(self, name: str, helpers: Callables) -> ExerciseResult:
        def answer(calls: list[Call]) -> list[Outcome]:
            callables = {key: each for call in calls for key, each in call.callables.items()}
            outcomes = self._sandbox.run([call.steps for call in calls], callables, helpers)
            for outcome in outcomes:
                if outcome.fault and outcome.fault.refused:
                    self.refusals.setdefault(name, outcome.fault)
            return outcomes

        self._sandbox.renew_allowance()
        return self._suite.assess(name, answer)


def _is_fatal(result: ExerciseResult) -> bool:
    return any(finding.fatal for finding in result.findings)


def _is_used(name: str, code: str) -> bool:
    """Tell whether a name appears in the code other than where it is defined."""
    mentions = re.findall(rf"\b{name}\b", code)
    definitions = re.findall(rf"^(?:def[ \t]+{name}\b|{name}[ \t]*=(?!=))", code, re.MULTILINE)
    return len(mentions) > len(definitions)


def _verdict(result: ExerciseResult) -> object:
    return result.score, [(each.message, each.got) for each in result.findings]


def _better(own: ExerciseResult, helped: ExerciseResult) -> ExerciseResult:
    """Choose between the result on the student's own code and the one with working helpers."""
    if own.passed or own.score > helped.score:
        return own
    same_verdict = (own.score, own.mistake) == (helped.score, helped.mistake)
    return own if own.mistake and same_verdict else helped
