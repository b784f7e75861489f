"""Grades the exercises of one submission, and charges each mistake once.

An earlier exercise that failed is replaced by the solution's. Only earlier ones are, so that two
exercises cannot earn points by using each other. The student's own is tried too, and the better
result counts, since two functions may agree on a convention of their own. Either way the author's
checks judge the later answer, so a second mistake costs a second time.

There are two rounds. In the first, a function is replaced while the calls are made, which needs no
new run of the notebook. That cannot reach what was computed while the notebook ran. So in the
second, the notebook runs again with the solution's functions, classes and values in place. Where
even that cannot show whose mistake it is, the TA is asked.

An exercise that fails at the end of the notebook is also tried as its `check` saw it.

A wrong multiple choice is never replaced, so the audit refuses a solution that builds on one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import Any

from msgspec.structs import replace

from autograder.assignment.lesson import Lesson
from autograder.engines.checks.judge import Suite
from autograder.engines.checks.rules import BROKEN_RULE, RuleChecker
from autograder.runtime.calls import Answerer, Call
from autograder.runtime.edits import EditRequest, EditResults
from autograder.runtime.outcomes import Fault, Outcome
from autograder.runtime.stand_ins import Replacements
from autograder.sandbox.messages import Pin
from autograder.sandbox.supervisor import Callables, Helpers, Sandbox
from autograder.source.cells import Address
from autograder.source.compiled import answer_in
from autograder.source.dataflow import Copy, Dataflow
from autograder.source.names import method_of, owner_of
from autograder.submission.result import ExerciseResult

_UNANSWERED = ("missing", "not_implemented", "syntax_error")

_Faults = set[tuple[str, str]]  # the type and text of each


class ExerciseGrader:
    """One submission while its process runs.

    `dataflow` reads the submission's source, and is called only once an exercise has failed.
    `modules` names the author's modules.
    """

    def __init__(
        self,
        assignment: Lesson,
        suite: Suite,
        solution: Mapping[str, Any],
        modules: Collection[str],
        sandbox: Sandbox,
        rule_checker: RuleChecker,
        dataflow: Callable[[], Dataflow],
    ) -> None:
        self._variables = assignment.variables
        self._stubs = {cell.name: cell for cell in assignment.having("exercise")}
        self._choices = assignment.choices
        self._suite = suite
        self._solution = solution
        self._modules = modules
        self._sandbox = sandbox
        self._rule_checker = rule_checker
        self._read_source = dataflow
        self._changed_later: set[str] = set()  # right at their `check`, but not at the end
        self._suspects: dict[str, list[str]] = {}  # earlier mistakes that each may be paying for
        self._raised: dict[str, list[_Faults]] = defaultdict(list)  # by exercise, in each try
        self.results: dict[str, ExerciseResult] = {}
        self.refusals: dict[str, Fault] = {}  # by exercise: the first that its calls met

    @cached_property
    def _flow(self) -> Dataflow:
        return self._read_source()

    def grade(self, name: str) -> None:
        """Grade an exercise in the first round. Take them in the lesson's order."""
        self.results[name] = self._or_as_checked(name, lambda: self._with_and_without_helpers(name))

    def grade_again(self, name: str) -> None:
        """Grade a failed exercise on a new run of the notebook, if that could change its result."""
        own = self.results[name]
        if not self._may_gain(name) or not (failed := self._failed_before(name)):
            return
        flow = self._flow
        ends = {each: flow.end_of(each) for each in failed if each not in self._choices}
        result = own
        if any(self._needs_new_run(name, each) for each in self._with_companions(ends)):
            result = self._with_pins(name, result, ends)
        copies = {} if result.passed else self._copies_used(name, ends)
        if copies:
            result = self._with_pins(name, result, ends, copies)
        if not result.passed and (reset := self._variables_to_reset(failed)):
            result = self._with_pins(name, result, ends | reset, copies)
        self.results[name] = result
        self._suspect(name, [each for each in ends if flow.share_a_step(each, name)])
        self._suspect(name, [each for each in ends if self._lacks_class_of(each, name)])

    def find_line(self, name: str, given: Collection[str]) -> None:
        """Add the line to mend to a failed exercise, once all scores are taken.

        `given` names what the lesson's own cells define, which is not the student's to mend.
        """
        if self.results[name].passed:
            return
        functions = [each for each in self._failed_before(name) if self._is_function(each)]
        helpers = cache(partial(self._helpers, functions))

        def send(request: EditRequest, callables: Callables) -> EditResults:
            self._sandbox.unpin()
            return self._sandbox.try_edits(request, callables, helpers())

        others = [*self._stubs, *given]
        self.results[name] = self._suite.with_line(name, self.results[name], others, send)

    def charged_twice(self) -> Iterator[tuple[str, str]]:
        """Name each exercise that may pay for an earlier mistake, with the evidence."""
        for name, suspects in self._suspects.items():
            earlier = [each for each in self._failed_before(name) if each in suspects]
            if earlier and self._may_gain(name):
                cause = f"the mistake in {', '.join(earlier)}, which could not be replaced"
                yield name, f"{name} may lose its points only through {cause} by the solution's."

    def needs_any(self, name: str, faults: Collection[Fault]) -> bool:
        """Tell whether an exercise is made from a statement that ended in one of these faults."""
        if not all(each.frames for each in faults):
            return True
        failed = {(each.frames[0].place, each.frames[0].line) for each in faults}
        return any(
            (each.cell.place, line) in failed
            for each in self._flow.statements_of(name)
            for line in range(each.node.lineno, (each.node.end_lineno or 0) + 1)
        )

    def _may_gain(self, name: str) -> bool:
        """Tell whether an exercise has lost points that an earlier mistake could explain."""
        result = self.results[name]
        if result.passed or name in self._choices or result.mistake == BROKEN_RULE:
            return False
        # A definition or assignment may have failed only because of the earlier mistake.
        return result.mistake not in _UNANSWERED or self._flow.is_answered(name)

    def _lacks_class_of(self, method: str, name: str) -> bool:
        """Tell whether an exercise uses a class that was never defined, and so has no method."""
        is_undefined = self.results[method].mistake in ("missing", "syntax_error")
        if not (method_of(method) and is_undefined) or owner_of(method) == owner_of(name):
            return False
        return owner_of(method) in self._flow.inputs_of(name) | self._asked_for(name)

    def _suspect(self, name: str, earlier: Collection[str]) -> None:
        self._suspects.setdefault(name, []).extend(earlier)

    def _or_as_checked(self, name: str, assess: Callable[[], ExerciseResult]) -> ExerciseResult:
        """Assess an exercise as the notebook leaves it, and if that fails, as its `check` saw it.

        A multiple choice gets no such second try, which would be a second guess.
        """
        best = self._rule_checker.applied(name, assess())
        if best.passed or name in self._choices:
            return best
        # An endless loop is waited for again only where a later line has plainly caused it.
        for address in self._flow.checkpoints(name, only_if_rebound=_is_fatal(best)):
            with self._sandbox.stopping_at(address):
                as_checked = self._rule_checker.applied(name, assess(), address)
            if as_checked.score > best.score:
                self._changed_later.add(name)
                best = as_checked
            if best.passed:
                break
        return best

    # The first round.

    def _with_and_without_helpers(self, name: str) -> ExerciseResult:
        functions = [each for each in self._failed_before(name) if self._is_function(each)]
        if not functions:
            return self._assess(name)
        helpers = self._helpers(functions)
        helped = self._assess(name, helpers)
        helped_raised = self._raised[name][-1]
        if not (used := [each for each in functions if each in helpers.solution.used]):
            return helped
        helped = replace(helped, helpers=tuple(used))
        if not helpers.solution.is_faithful:
            self._suspect(name, used)
        if any(_is_fatal(self.results[each]) for each in used):
            return helped  # spares a second wait for the endless helper
        if helped.passed:  # it earns everything either way, so a failure needs no diagnosis
            needs_help = not self._suite.passes(name, self._answerer(name))
            return helped if needs_help else replace(helped, helpers=())
        own = self._assess(name)
        own_raised = self._raised[name][-1]
        is_answered = any(self.results[each].mistake not in _UNANSWERED for each in used)
        if not own.passed and is_answered and helpers.solution.returned_parts:
            adapted = self._in_own_layout(name, helpers)
            if helped_raised or _verdict(adapted) != _verdict(helped):
                self._suspect(name, used)  # an entry may have no partner in the solution's
            if adapted.score > helped.score:
                helped = replace(adapted, helpers=tuple(used))
                helped_raised = self._raised[name][-1]
        if own.score == helped.score and helped_raised > own_raised:
            self._suspect(name, used)  # the two have a convention of their own
            return own
        return _better(own, helped)

    def _in_own_layout(self, name: str, helpers: Helpers) -> ExerciseResult:
        """Assess with helpers that lay out a cache as the student's do."""
        helpers = helpers._replace(own_layout=True)
        self._assess(name, helpers)  # lets them see all the inputs, to pair the entries by
        return self._assess(name, helpers)

    # The second round.

    def _needs_new_run(self, name: str, earlier: str) -> bool:
        """Tell whether an earlier mistake may reach an exercise in a way that round one missed."""
        if earlier in self._asked_for(name) and not self._is_function(earlier):
            return True
        if name in self._variables:
            return self._flow.is_read(earlier)  # any line may have had a part in its value
        if self._is_function(earlier):
            return self._flow.is_captured(earlier, name)
        return earlier in self._flow.inputs_of(name)

    def _with_companions(self, exercises: Collection[str]) -> dict[str, str]:
        """Map these exercises, and the further variables in their stubs, each to its exercise."""
        found = {each: name for name in exercises for each in (name, *self._stubs[name].companions)}
        return {each: name for each, name in found.items() if owner_of(each) in self._solution}

    def _asked_for(self, name: str) -> set[str]:
        """Return the names that an exercise's checks use, as when one builds an object for it."""
        checks = (check for check in self._suite.checks if check.exercise == name)
        return {step.name for check in checks for call in check.calls for step in call.steps}

    def _with_pins(
        self,
        name: str,
        own: ExerciseResult,
        ends: Mapping[str, Address | None],
        copies: Mapping[str, list[Copy]] = {},
    ) -> ExerciseResult:
        """Grade with the solution's answers to these exercises, or return `own` if that is better.

        A variable keeps the solution's value only up to the statement that `ends` gives. What the
        student does to it after that is part of a later answer, be it right or wrong.
        """
        variables = self._with_companions([each for each in ends if each in self._variables])
        helpers = self._helpers([each for each in ends if each not in variables], variables)
        pins = []
        for each, exercise in variables.items():
            if value := helpers.solution.pickled(each):
                pins.append(Pin(each, value, (0, 0), ends[exercise]))
                for copy in copies.get(each, ()):
                    pins.append(Pin(copy.expression, value, copy.since, ends[exercise]))
        inputs = self._flow.inputs_of(name) | self._asked_for(name)
        was_endless = any(_is_fatal(self.results[each]) for each in ends)
        sources = {each.address for each in self._flow.statements_of(name)}
        helpers = self._sandbox.pin(pins, helpers, retry=None if was_endless else sources)
        raised_before = self._ever_raised(name)
        helped = self._or_as_checked(name, lambda: self._assess(name))
        replaced = [n for n in ends if owner_of(n) in inputs or n in copies] or list(ends)
        # The student's later code may rely on an attribute that only their own object has.
        has_objects = any(not self._is_function(each) for each in replaced)
        raises_anew = self._ever_raised(name) > raised_before
        is_incompatible = has_objects and raises_anew and not helped.passed
        if is_incompatible or not helpers.solution.is_faithful:
            self._suspect(name, replaced)
        if is_incompatible and not raised_before and helped.score <= own.score:
            return own  # the exception is none that the student could see
        if _verdict(helped) == _verdict(own):
            return own
        return _better(own, replace(helped, helpers=tuple(replaced)))

    def _copies_used(self, name: str, failed: Collection[str]) -> dict[str, list[Copy]]:
        """Find the other names of each failed variable, if an exercise uses it under one."""
        used = {}
        for variable in filter(self._variables.__contains__, failed):
            copies = self._flow.copies_of(variable)
            inputs = self._flow.inputs_of(name, without=[variable])
            if any(each.name in inputs for each in copies):
                used[variable] = copies
        return used

    def _variables_to_reset(self, failed: list[str]) -> dict[str, Address | None]:
        """Map each variable that the last failed exercise may have changed to where that one ends.

        That exercise has paid for the change, so later ones get the solution's value again.
        """
        earlier = self._before(failed[-1])
        changed = [each for each in earlier if each in self._changed_later or each in failed]
        variables = [n for n in changed if n in self._variables and n not in self._choices]
        return dict.fromkeys(filter(self._flow.is_read, variables), self._flow.end_of(failed[-1]))

    # Both rounds.

    def _before(self, name: str) -> list[str]:
        names = list(self.results)
        return names[: names.index(name)] if name in names else names

    def _failed_before(self, name: str) -> list[str]:
        return [each for each in self._before(name) if not self.results[each].passed]

    def _ever_raised(self, name: str) -> _Faults:
        return set().union(*self._raised[name])

    def _is_function(self, name: str) -> bool:
        """A method counts as one."""
        answer = answer_in(self._solution, name)
        return name not in self._variables and callable(answer) and not isinstance(answer, type)

    def _helpers(self, definitions: list[str], others: Collection[str] = ()) -> Helpers:
        """Prepare the solution's version of these functions and classes, and of `others`."""
        names = (*definitions, *map(owner_of, definitions), *others)
        answers = {name: answer_in(self._solution, name) for name in names}
        solution = Replacements(answers, self._modules)
        pickled = {n: solution.pickled(n, is_function=self._is_function(n)) for n in definitions}
        return Helpers({name: data for name, data in pickled.items() if data}, solution)

    def _assess(self, name: str, helpers: Helpers | None = None) -> ExerciseResult:
        return self._suite.assess(name, self._answerer(name, helpers))

    def _answerer(self, name: str, helpers: Helpers | None = None) -> Answerer:
        """Start a try of an exercise, with a new time budget and its own list of faults."""
        raised: _Faults = set()
        self._raised[name].append(raised)

        def answer(calls: list[Call]) -> list[Outcome]:
            callables = {key: each for call in calls for key, each in call.callables.items()}
            outcomes = self._sandbox.run([call.steps for call in calls], callables, helpers)
            for fault in (each.fault for each in outcomes if each.fault):
                raised.add((fault.type_name, fault.text))
                if fault.refused:
                    self.refusals.setdefault(name, fault)
            return outcomes

        self._sandbox.reset_time_budget()
        return answer


def _is_fatal(result: ExerciseResult) -> bool:
    return any(finding.fatal for finding in result.findings)


def _verdict(result: ExerciseResult) -> object:
    return result.score, [(each.message, each.got) for each in result.findings]


def _better(own: ExerciseResult, helped: ExerciseResult) -> ExerciseResult:
    """Choose between the result on the student's own code and the one with working helpers."""
    if own.passed or own.score > helped.score:
        return own
    same_verdict = (own.score, own.mistake) == (helped.score, helped.mistake)
    return own if own.mistake and same_verdict else helped
