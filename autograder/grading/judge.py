"""Runs an assignment's checks on one exercise of one student."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from autograder.course.result import CheckResult, ExerciseResult, Finding
from autograder.diagnosis import Context, diagnose
from autograder.diagnosis.named import Mistake, matches
from autograder.execution.calls import Answerer, Call, Respondent, digest
from autograder.execution.outcomes import Outcome
from autograder.grading.job import Outline
from autograder.suite.check import DROPPED, Case, Check
from autograder.suite.proxy import FixtureState

MAX_VERDICTS = 128  # kept for each stage


@dataclass(frozen=True)
class Judgement:
    passed: list[bool]
    finding: Finding | None
    follow_ups: list[tuple[Call, bytes]] = field(default_factory=list)


@dataclass(eq=False)
class Stage:
    """Checks that go to the student in one request: the ordinary ones, or one edge check."""

    checks: list[Check]
    verdicts: OrderedDict[bytes, Judgement] = field(default_factory=OrderedDict)

    @cached_property
    def script(self) -> list[Call]:
        return list(dict.fromkeys(call for check in self.checks for call in check.script))


@dataclass
class Suite:
    checks: list[Check]
    student: FixtureState
    mistakes: list[Mistake]
    definitions: dict[str, Any]  # where parameter names are looked up
    slips: Callable[[str], list[Mistake]]  # by exercise
    visible: bool = False

    def __post_init__(self) -> None:
        self.stages: dict[str, list[Stage]] = {}
        for exercise in dict.fromkeys(check.exercise for check in self.checks):
            own = [check for check in self.checks if check.exercise == exercise]
            ordinary = Stage([check for check in own if not check.edge])
            self.stages[exercise] = [ordinary, *(Stage([check]) for check in own if check.edge)]

    def outline(self) -> Outline:
        points = dict.fromkeys(self.stages, 0.0)
        for check in self.checks:
            points[check.exercise] = round(points[check.exercise] + check.points, 6)
        return Outline(points, {check.id: check.examples for check in self.checks})

    def assess(self, exercise: str, answer: Answerer) -> ExerciseResult:
        results: list[CheckResult] = []
        findings: list[Finding] = []
        settled = False
        for index, stage in enumerate(self.stages[exercise]):
            passed: list[Any] = [None] * len(stage.checks)
            if not settled:
                verdict = self._verdict(stage, Respondent(answer))
                passed = verdict.passed
                if finding := verdict.finding:
                    settled = index == 0 or finding.fatal
                    told = {each.mistake for each in findings if each.mistake}
                    if finding.mistake not in told:
                        findings.append(finding)
            pairs = zip(stage.checks, passed, strict=True)
            results += [CheckResult(check.title, check.points, ok) for check, ok in pairs]
        return ExerciseResult(tuple(results), tuple(findings))

    def _verdict(self, stage: Stage, respondent: Respondent) -> Judgement:
        """A verdict follows from the replies alone, so the same replies need no second judging.

        The student is asked the same questions in the same order either way.
        """
        key = digest(respondent.fetch(stage.script))
        known = None if respondent.stop else stage.verdicts.get(key)
        if known and all(digest(respondent.ask(call)) == reply for call, reply in known.follow_ups):
            stage.verdicts.move_to_end(key)
            return known
        asked: dict[Call, Outcome] = {}
        scripted = set(stage.script)

        def noting(calls: list[Call]) -> list[Outcome]:
            outcomes = [respondent.ask(call) for call in calls]
            asked.update(zip(calls, outcomes, strict=True))
            return outcomes

        passed, finding = self._judge(stage, Respondent(noting), respondent)
        follow_ups = [
            (call, digest(reply)) for call, reply in asked.items() if call not in scripted
        ]
        verdict = Judgement(passed, finding, follow_ups)
        if not (self.visible or respondent.stop) and all(call.repeatable for call in asked):
            stage.verdicts[key] = verdict
            if len(stage.verdicts) > MAX_VERDICTS:
                stage.verdicts.popitem(last=False)
        return verdict

    def _judge(
        self, stage: Stage, respondent: Respondent, source: Respondent
    ) -> tuple[list[bool], Finding | None]:
        cases = [self._cases(check, respondent) for check in stage.checks]
        passed = [_all_pass(each) for each in cases]
        if all(passed):
            return passed, None
        first = passed.index(False)
        check, failed = stage.checks[first], cases[first]
        if source.stop:
            failed = [Case([source.stop], AssertionError())]
        log = dict(entry for each in cases for case in each for entry in case.log)
        log = {call: outcome for call, outcome in log.items() if call.name == check.exercise}
        named = self._named_mistake(stage, check, log)
        self.student.respondent = respondent
        listed = [each for each in self.mistakes if each.exercise == check.exercise]
        slips = partial(self.slips, check.exercise)
        context = Context(check, respondent, self.student.solution, self.definitions, listed, slips)
        return passed, diagnose(failed, context, named)

    def _cases(self, check: Check, respondent: Respondent) -> list[Case]:
        cases = self._attempts(check, respondent)
        if not self.visible:
            return cases
        if all(isinstance(case.failure, DROPPED) for case in cases) and self.student.solution:
            # The student's own loss is too flat or too coarse to measure, so take the solution's.
            other = self._attempts(check, _only(check.exercise, respondent, self.student.solution))
            faults = (outcome.fault for case in other for _, outcome in case.log)
            if not any(fault and fault.kind == "missing" for fault in faults):
                cases = other
        return [case for case in cases if not isinstance(case.failure, DROPPED)] or cases

    def _attempts(self, check: Check, respondent: Respondent) -> list[Case]:
        self.student.respondent = respondent
        cases = []
        for example in check.examples:
            try:
                cases.append(check.attempt(example, self.student))
            except Exception as error:
                if not self.visible:
                    raise
                # With no reference at hand, odd values reach the check.
                problem = AssertionError(f"The check could not use what was returned: {error}")
                cases.append(Case(self.student.log, problem))
        return cases

    def _named_mistake(
        self, stage: Stage, check: Check, log: dict[Call, Outcome]
    ) -> Mistake | None:
        """The mistake that gave these very outputs, and that first goes wrong where they do."""
        ordinary = self.stages[check.exercise][0]
        for mistake in self.mistakes:
            if (
                mistake.exercise == check.exercise
                and matches(mistake, log, strictly=check.edge)
                and not self._passes(stage, mistake)
                and (stage is ordinary or self._passes(ordinary, mistake))
            ):
                return mistake
        return None

    def _passes(self, stage: Stage, mistake: Mistake) -> bool:
        if stage not in mistake.passes:
            cases = (self._cases(check, mistake.respondent) for check in stage.checks)
            mistake.passes[stage] = all(map(_all_pass, cases))
        return mistake.passes[stage]


def _only(exercise: str, student: Respondent, others: Respondent) -> Respondent:
    return Respondent(
        lambda calls: [(student if c.name == exercise else others).ask(c) for c in calls]
    )


def _all_pass(cases: list[Case]) -> bool:
    return bool(cases) and not any(case.failure for case in cases)
