"""The grading of one submission's exercises, with an earlier mistake charged only once.

An earlier exercise that failed is replaced by the solution's. Only earlier ones are, so that two
exercises cannot earn points by using each other. The student's own is tried too, and the better
result counts, since two functions may agree on a convention of their own.

An exercise that fails at the end of the notebook is also tried as its `check` cell saw it.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from autograder.course.assignment import Assignment
from autograder.course.result import ExerciseResult
from autograder.execution.calls import Answerer, Call
from autograder.execution.outcomes import Fault, Outcome
from autograder.execution.stretches import Stretches
from autograder.grading.judge import Suite
from autograder.grading.rules.verdict import BROKEN_RULE, Referee
from autograder.sandbox.sandbox import Callables, Sandbox
from autograder.values import wire
from autograder.values.compare import comparable

_UNANSWERED = ("missing", "not_implemented", "syntax_error")


class Sitting:
    """One submission while its process runs. Grade the exercises in the lesson's order."""

    def __init__(
        self,
        assignment: Assignment,
        suite: Suite,
        solution: dict[str, Any],
        sandbox: Sandbox,
        referee: Referee,
        stretches: Stretches,
    ) -> None:
        self._variables = assignment.variables
        self._choices = assignment.choices
        self._suite = suite
        self._solution = solution
        self._sandbox = sandbox
        self._referee = referee
        self._stretches = stretches
        self._changed_later: set[str] = set()  # right at their `check`, but not at the end
        self._misfits: dict[str, tuple[str, ...]] = {}  # with the helpers that made each raise
        self.results: dict[str, ExerciseResult] = {}  # the caller adds each one
        self.refusals: dict[str, Fault] = {}  # by exercise: the first that its calls met

    def grade(self, name: str) -> ExerciseResult:
        """Grade one exercise, with a working function in place of each earlier one that failed."""
        return self._or_as_checked(name, lambda: self._with_and_without_helpers(name))

    def grade_again(self, name: str, code: str) -> ExerciseResult:
        """Grade a failed exercise on a new run of the notebook, if that could change its result.

        A variable is computed while the notebook runs. So where one is involved, the notebook must
        run again with the earlier failures put right. `code` is all that the student wrote.
        """
        own = self.results[name]
        if own.passed or name in self._choices or _is_fatal(own) or own.mistake == BROKEN_RULE:
            return own
        # A variable may be missing only because an earlier mistake made its line fail.
        if own.mistake in _UNANSWERED and name not in self._variables:
            return own
        failed = self._failed_before(name)
        ends = {each: self._stretches.end_of(each) for each in failed if _is_used(each, code)}
        result = self._with_pins(name, own, ends)
        if not result.passed and (spoilt := self._spoilt_by(failed, ends)):
            result = self._with_pins(name, result, ends | spoilt)
        return result

    def doubts(self, code: str) -> Iterator[str]:
        """Name the exercises that may pay a second time for an earlier mistake, for a TA to see."""
        for name, result in self.results.items():
            if result.passed or result.mistake in (*_UNANSWERED, BROKEN_RULE):
                continue
            earlier = list(self._misfits.get(name, ()))
            if name in self._variables and name not in self._choices:
                failed = self._failed_before(name)
                earlier += [
                    each for each in failed if self._is_object(each) and _is_used(each, code)
                ]
            if earlier:
                yield (
                    f"{name} may lose its points only through the mistake in {', '.join(earlier)}, "
                    "which could not be replaced by the solution's. Please read it."
                )

    def _or_as_checked(self, name: str, assess: Callable[[], ExerciseResult]) -> ExerciseResult:
        """Assess an exercise as the notebook leaves it, and if that fails, as its `check` saw it.

        A multiple choice gets no such second try, which would be a second guess.
        """
        at_end = self._referee.applied(name, assess())
        if at_end.passed or name in self._choices:
            return at_end
        if (cell_count := self._stretches.as_checked(name)) is None:
            return at_end
        with self._sandbox.only_first(cell_count):
            as_checked = self._referee.applied(name, assess(), self._sandbox.unrun)
        if as_checked.score <= at_end.score:
            return at_end
        self._changed_later.add(name)
        return as_checked

    def _with_and_without_helpers(self, name: str) -> ExerciseResult:
        used: set[str] = set()
        helpers = self._helpers(self._failed_before(name), used)
        helped = self._assess(name, helpers)
        if not used:
            return helped
        helped = replace(helped, helpers=tuple(each for each in helpers if each in used))
        if any(_is_fatal(self.results[each]) for each in used):
            return helped  # spares a second wait for the endless helper
        if helped.passed:  # it earns everything either way, so a failure needs no diagnosis
            needs_help = not self._suite.passes(name, self._answerer(name, {}))
            return helped if needs_help else replace(helped, helpers=())
        own = self._assess(name, {})
        if own.score == helped.score and _has_raised(helped) and not _has_raised(own):
            # The two have a convention of their own, such as the type of a cache.
            self._misfits[name] = helped.helpers
            return own
        return _better(own, helped)

    def _with_pins(
        self, name: str, own: ExerciseResult, ends: dict[str, int | None]
    ) -> ExerciseResult:
        """Grade with the solution's answers to these exercises, or return `own` if that is better.

        A variable keeps the solution's value only up to the cell that `ends` gives. What the
        student does to it after that is part of a later answer, be it right or wrong.
        """
        values, helpers = self._right_values(ends), self._helpers(ends, set())
        if not (values or (name in self._variables and helpers)):
            return own
        until = {each: end for each, end in ends.items() if each in values and end is not None}
        was_endless = any(_is_fatal(self.results[each]) for each in helpers)
        self._sandbox.pin(values, until, helpers, retry=was_endless)
        all_helpers = self._helpers(self._failed_before(name), set())
        helped = self._or_as_checked(name, lambda: self._assess(name, all_helpers))
        if _verdict(helped) == _verdict(own):
            return own
        return _better(own, replace(helped, helpers=(*values, *helpers)))

    def _spoilt_by(self, failed: list[str], pinned: Collection[str]) -> dict[str, int | None]:
        """Find the variables that the last failed exercise may have changed, and where it ends.

        That exercise has paid for the change, so later ones get the solution's value again.
        """
        if not failed:
            return {}
        earlier = takewhile(lambda each: each != failed[-1], self.results)
        changed = [each for each in earlier if each in self._changed_later or each in pinned]
        variables = [each for each in changed if each in self._variables]
        return dict.fromkeys(variables, self._stretches.end_of(failed[-1]))

    def _is_object(self, name: str) -> bool:
        """Tell whether an exercise is a variable that cannot cross to the student, like a model."""
        return name in self._variables and not comparable(self._solution[name])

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
        """Encode the solution's value of each variable that can cross."""
        values = {}
        for name in self._variables:
            if name in failed and name not in self._choices and not self._is_object(name):
                with suppress(wire.WireError):
                    values[name] = wire.encode(self._solution[name])
        return values

    def _assess(self, name: str, helpers: Callables) -> ExerciseResult:
        return self._suite.assess(name, self._answerer(name, helpers))

    def _answerer(self, name: str, helpers: Callables) -> Answerer:
        """Put the calls of one exercise to the student, on a fresh allowance of time."""

        def answer(calls: list[Call]) -> list[Outcome]:
            callables = {key: each for call in calls for key, each in call.callables.items()}
            outcomes = self._sandbox.run([call.steps for call in calls], callables, helpers)
            for outcome in outcomes:
                if outcome.fault and outcome.fault.refused:
                    self.refusals.setdefault(name, outcome.fault)
            return outcomes

        self._sandbox.renew_allowance()
        return answer


def _is_fatal(result: ExerciseResult) -> bool:
    return any(finding.fatal for finding in result.findings)


def _has_raised(result: ExerciseResult) -> bool:
    return any(finding.frames for finding in result.findings)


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
