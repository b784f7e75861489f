"""Runs an assignment's checks on one exercise of one student.

The checks go in *stages*: the ordinary ones together, and then each edge check. The calls that a
stage made in its dry run are its *script*, which is sent in one request. If an earlier student gave
the same replies, their judgement is reused. Otherwise each check is run, unless its baseline
accepts the replies, and the first that fails is diagnosed.

Each student, each run of a check and each diagnosis starts with the author's code as it was loaded.
So nothing that happened for one student can reach the next, and a check that is not run, because
its result is known, changes nothing for the others.
"""

import logging
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from autograder.checks.failures import Mismatch
from autograder.diagnosis import Context, diagnose
from autograder.diagnosis.lines import is_worth_a_search, refined
from autograder.diagnosis.named import Mistake, matches
from autograder.diagnosis.search import Examined, Send, Subject
from autograder.diagnosis.variations import variations_of
from autograder.engines.checks.choices import Options, finding_for, forgiving_spelling
from autograder.runtime.calls import Answerer, Call, Respondent, digest, recording_key
from autograder.runtime.limits import OutOfTime
from autograder.runtime.outcomes import FaultKind, Outcome, Stopped
from autograder.submission.result import CheckResult, ExerciseResult, Finding
from autograder.suite.check import DROPPED, Case, Check
from autograder.suite.replies import FormMismatch
from autograder.suite.state import FixtureState
from autograder.suite.trials import FormRequirements
from autograder.values.snapshot import Snapshot

MAX_JUDGEMENTS = 128  # kept for each stage
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Judgement:
    """What the checks of one stage made of one set of replies."""

    passed: list[bool]
    finding: Finding | None
    # The calls that were not in the script, in order, each with the digest of its reply.
    follow_ups: list[tuple[Call, bytes]] = field(default_factory=list)

    def holds_for(self, student: Respondent) -> bool:
        """Make the follow-up calls, and tell whether the replies are the ones that were judged."""
        return all(digest(student.ask(call)) == reply for call, reply in self.follow_ups)


@dataclass(eq=False)
class Stage:
    """Checks that go to the student in one request: the ordinary ones, or one edge check."""

    checks: list[Check]
    # By the digest of the replies to the script. The most recently used comes last.
    judgements: OrderedDict[bytes, Judgement] = field(default_factory=OrderedDict)

    @cached_property
    def script(self) -> list[Call]:
        return [call for check in self.checks for call in check.script]

    @cached_property
    def formulas(self) -> Snapshot:
        """The functions that the script hands to the student, who could make one change."""
        return Snapshot(call.callables for call in self.script if not call.is_pure)

    def keep(self, key: bytes, judgement: Judgement) -> None:
        self.judgements[key] = judgement
        self.judgements.move_to_end(key)
        if len(self.judgements) > MAX_JUDGEMENTS:
            self.judgements.popitem(last=False)


class Mistakes:
    """Some wrong answers, with the state that their code had when it was loaded."""

    def __init__(self, mistakes: list[Mistake], checks: FixtureState) -> None:
        self.all = mistakes
        self._checks = checks
        self._snapshot = Snapshot(each.respondent.namespace for each in mistakes)
        self._snapshot.restore()
        self._restorations = checks.restorations

    def reset(self) -> None:
        """Put their state back. If any had changed, theirs or other, forget their last replies."""
        self._checks.reset()
        keep = not self._snapshot.restore() and self._restorations == self._checks.restorations
        self._restorations = self._checks.restorations
        for each in self.all:
            each.respondent.reset(keep=keep)
            each.passes.settle(keep=keep)


@dataclass
class Suite:
    """The checks of one file, with all that is needed to judge an answer and explain a failure."""

    checks: list[Check]
    student: FixtureState
    mistakes: list[Mistake]
    definitions: dict[str, Any]  # where parameter names are looked up
    visible: bool = False
    choices: Mapping[str, Options] = field(default_factory=dict)  # by exercise
    stub_modules: Mapping[str, list[str]] = field(default_factory=dict)  # with their exercises

    def __post_init__(self) -> None:
        self.stages: dict[str, list[Stage]] = {}  # by exercise; the ordinary stage comes first
        for exercise in dict.fromkeys(check.exercise for check in self.checks):
            own = [check for check in self.checks if check.exercise == exercise]
            ordinary = Stage([check for check in own if not check.edge])
            self.stages[exercise] = [ordinary, *(Stage([check]) for check in own if check.edge)]
        self._listed = {
            exercise: Mistakes([m for m in self.mistakes if m.exercise == exercise], self.student)
            for exercise in self.stages
        }
        self._has_state = any(check.has_state for check in self.checks)
        self._form_requirements: dict[str, FormRequirements] = {}  # by check
        self._variations: dict[str, list[Call]] = {}  # by exercise

    def points(self) -> dict[str, float]:
        """What each exercise is worth."""
        points = dict.fromkeys(self.stages, 0.0)
        for check in self.checks:
            points[check.exercise] = round(points[check.exercise] + check.points, 6)
        return points

    def assess(self, exercise: str, answer: Answerer) -> ExerciseResult:
        """Run the checks of one exercise, stage by stage.

        A failure of an ordinary check, or a fatal one, settles it: later stages are not run.
        """
        if options := self.choices.get(exercise):
            answer = forgiving_spelling(answer, exercise, options)
        results: list[CheckResult] = []
        findings: list[Finding] = []
        settled = False
        for index, stage in enumerate(self.stages[exercise]):
            if settled:
                results += [CheckResult(each.title, each.points, None) for each in stage.checks]
                continue
            judgement = self._judgement(stage, Respondent(answer))
            for check, passed in zip(stage.checks, judgement.passed, strict=True):
                results.append(CheckResult(check.title, check.points, passed))
            if finding := judgement.finding:
                settled = index == 0 or finding.fatal
                already_told = {each.mistake for each in findings if each.mistake}
                if finding.mistake not in already_told:
                    findings.append(finding)
        # After a failure, the solution's code helps the student's, which can make it change.
        self.student.has_failed |= bool(findings)
        if self._has_state or self.student.has_failed:
            self.student.reset()
        return ExerciseResult(tuple(results), tuple(findings))

    def passes(self, exercise: str, answer: Answerer) -> bool:
        """Tell whether a function passes all its checks. This stops at a failure, unexplained."""
        passed = all(self._passes_stage(stage, answer) for stage in self.stages[exercise])
        self.student.reset()
        return passed

    def with_line(
        self, exercise: str, result: ExerciseResult, others: list[str], send: Send
    ) -> ExerciseResult:
        """Search the student's code, where the first finding leaves open what to mend.

        Unlike a judgement, this depends on the code, and so is never reused. It changes no score.
        """
        stages = self.stages[exercise]
        checks = [check for stage in stages for check in stage.checks]
        listed = {each.name for each in self._listed[exercise].all}
        if not result.findings or result.mistake in listed or exercise in self.choices:
            return result
        first, *rest = result.findings
        if not is_worth_a_search(first) or any(check.has_secret for check in checks):
            return result
        check, solution = checks[0], self.student.solution
        nobody = Respondent(lambda calls: [])  # the search asks through `send`
        context = Context(check, nobody, solution, self.definitions, [], self.stub_modules)
        examine = partial(self._examined, exercise)
        tested = [call for each in checks if not each.edge for call in each.calls]
        try:
            subject = Subject(context, others, tested, self.variations(exercise), send, examine)
            first = refined(first, subject)
        except (Exception, OutOfTime, Stopped):
            log.info("The search for a line of %s failed.", exercise, exc_info=True)
        finally:
            self.student.reset()
        return replace(result, findings=(first, *rest))

    def variations(self, exercise: str) -> list[Call]:
        """Further inputs, which are like those of an exercise's checks."""
        if exercise not in self._variations:
            checks = (check for check in self.checks if check.exercise == exercise)
            calls = (call for check in checks for call in check.calls if call.name == exercise)
            self._variations[exercise] = variations_of(calls)
        return self._variations[exercise]

    def _examined(self, exercise: str, answer: Answerer) -> Examined:
        """Run the checks of an exercise, up to the first stage that fails."""
        examined = Examined([], [])
        for stage in self.stages[exercise]:
            self._send_script(stage, student := Respondent(answer))
            for check in stage.checks:
                if self._is_sure_to_pass(check, student):
                    examined.passing.extend(check.script)
                    continue
                for case in self._cases(check, student):
                    if case.failure:
                        examined.failing.append(case)
                    elif case.log:
                        examined.passing.append(case.call)
            if examined.failing:
                break
        return examined

    def _passes_stage(self, stage: Stage, answer: Answerer) -> bool:
        student = Respondent(answer)
        self._send_script(stage, student)
        in_doubt = (each for each in stage.checks if not self._is_sure_to_pass(each, student))
        return all(_all_pass(self._cases(check, student)) for check in in_doubt)

    def _send_script(self, stage: Stage, student: Respondent) -> list[Outcome]:
        """The student's code may call back the author's: a formula, or a working helper."""
        if self._has_state:  # a reset takes as long as ten calls, so it is not made for nothing
            self.student.reset()
        stage.formulas.restore()
        return student.fetch(stage.script)

    def _judgement(self, stage: Stage, student: Respondent) -> Judgement:
        """Judge one stage, or reuse the judgement of an earlier student with the same replies.

        A judgement follows from the replies alone, and the student is asked the same questions in
        the same order either way.
        """
        scripted = self._send_script(stage, student)
        key = digest(scripted)
        known = None if student.stop else stage.judgements.get(key)
        if known and known.holds_for(student):
            stage.keep(key, known)
            return known
        asked: dict[Call, Outcome] = {}  # beyond the script

        def noting(calls: list[Call]) -> list[Outcome]:
            outcomes = [student.ask(call) for call in calls]
            asked.update(zip(calls, outcomes, strict=True))
            return outcomes

        respondent = Respondent(noting)
        respondent.remember(stage.script, scripted)
        passed, finding = self._judge(stage, respondent, student)
        follow_ups = [(call, digest(outcome)) for call, outcome in asked.items()]
        judgement = Judgement(passed, finding, follow_ups)
        can_be_reused = not (self.visible or any(check.has_state for check in stage.checks))
        if can_be_reused and not student.stop and all(call.repeatable for call in asked):
            stage.keep(key, judgement)
        return judgement

    def _judge(
        self, stage: Stage, respondent: Respondent, source: Respondent
    ) -> tuple[list[bool], Finding | None]:
        """Run a stage's checks, and explain the first that fails.

        `respondent` takes its replies from `source`, which knows if the student had to be stopped.
        The points are settled before the diagnosis starts, so its failure costs only the hint.
        """
        in_doubt = [check for check in stage.checks if not self._is_sure_to_pass(check, source)]
        run = {check.id: self._cases(check, respondent) for check in in_doubt}
        if all(map(_all_pass, run.values())):
            return [True] * len(stage.checks), None
        # The diagnosis looks at the checks that pass, too.
        cases = [run.get(check.id) or self._cases(check, respondent) for check in stage.checks]
        passed = [_all_pass(each) for each in cases]
        first = passed.index(False)
        check = stage.checks[first]
        stop = source.stop
        failed = [Case([stop], AssertionError())] if stop else cases[first]
        replies = {
            call: outcome
            for each in cases
            for case in each
            for call, outcome in case.log
            if call.name == check.owner
        }
        try:
            return passed, self._explain(stage, check, failed, replies, respondent)
        except (Exception, OutOfTime):
            log.info("The diagnosis of %s failed.", check.id, exc_info=True)
            message = f'Your {check.exercise} fails the check "{check.title}"'
            return passed, Finding(message, fatal=stop is not None)
        finally:
            self.reset(check.exercise)

    def reset(self, exercise: str) -> None:
        """Put back the state of the checks, the solution, and this exercise's wrong answers."""
        self._listed[exercise].reset()

    def _is_sure_to_pass(self, check: Check, student: Respondent) -> bool:
        if self.visible or student.stop or check.baseline is None:
            return False
        return check.baseline.accepts(student.known)

    def _explain(
        self,
        stage: Stage,
        check: Check,
        cases: list[Case],
        replies: dict[Call, Outcome],
        student: Respondent,
    ) -> Finding:
        listed = self._listed[check.exercise]
        named = self._named_mistake(stage, listed, replies, cases)
        listed.reset()
        options, outcome = self.choices.get(check.exercise), next(iter(replies.values()), None)
        if options and outcome and not outcome.fault:
            return finding_for(check.exercise, options, outcome, named)
        self.student.respondent = student
        solution, modules = self.student.solution, self.stub_modules
        context = Context(check, student, solution, self.definitions, listed.all, modules)
        return diagnose(cases, context, named)

    def _cases(self, check: Check, respondent: Respondent) -> list[Case]:
        """Run a check on each example. A visible check may drop those that it cannot use."""
        cases = self._attempts(check, respondent)
        if not self.visible:
            return cases
        if all(isinstance(case.failure, DROPPED) for case in cases) and self.student.solution:
            # The student's own loss is too flat or too coarse to measure, so take the solution's.
            other = self._attempts(check, _only(check.owner, respondent, self.student.solution))
            faults = (outcome.fault for case in other for _, outcome in case.log)
            if not any(fault and fault.kind == FaultKind.MISSING for fault in faults):
                cases = other
        return [case for case in cases if not isinstance(case.failure, DROPPED)] or cases

    def _attempts(self, check: Check, respondent: Respondent) -> list[Case]:
        """Where a result lacks the solution's form, see what the check makes of it unchanged."""
        cases = self._run(check, respondent, lenient=False)
        if not any(isinstance(case.failure, FormMismatch) for case in cases):
            return cases
        again = self._run(check, respondent, lenient=True)
        if check.id not in self._form_requirements:
            self._form_requirements[check.id] = FormRequirements(check, self.student)
        return list(map(self._form_requirements[check.id].verdict, cases, again))

    def _run(self, check: Check, respondent: Respondent, *, lenient: bool) -> list[Case]:
        self.student.reset()
        self.student.respondent, self.student.lenient = respondent, lenient
        cases = []
        for example in check.examples:
            try:
                cases.append(check.attempt(example, self.student))
            except Exception as error:
                if not self.visible:
                    raise
                # With no solution at hand, odd values reach the check.
                problem = AssertionError(f"The check could not use what was returned: {error}")
                cases.append(Case(self.student.log, problem))
        self.student.lenient = False
        return cases

    def _named_mistake(
        self, stage: Stage, listed: Mistakes, replies: dict[Call, Outcome], cases: list[Case]
    ) -> Mistake | None:
        """Find the mistake that gave these very outputs, and first goes wrong where they do."""
        ordinary, *edges = self.stages[stage.checks[0].exercise]
        is_edge = stage is not ordinary
        earlier = [ordinary, *edges[: edges.index(stage)]] if is_edge else []
        has_memory = bool(earlier) and _has_memory(replies)
        mismatches = [case.failure for case in cases if isinstance(case.failure, Mismatch)]
        align = mismatches[0].align if mismatches else None  # where there are many right answers
        for mistake in listed.all:
            listed.reset()
            # What such an answer returns depends on the calls before, so a mistake gets them too.
            for each in earlier if has_memory else ():
                self._passes(each, mistake)
            if (
                matches(mistake, replies, strictly=is_edge, align=align)
                and not self._passes(stage, mistake)
                and (not is_edge or self._passes(ordinary, mistake))
            ):
                return mistake
        return None

    def _passes(self, stage: Stage, mistake: Mistake) -> bool:
        if stage not in mistake.passes:
            cases = (self._cases(check, mistake.respondent) for check in stage.checks)
            mistake.passes[stage] = all(map(_all_pass, cases))
        return mistake.passes[stage]


def _only(exercise: str, student: Respondent, others: Respondent) -> Respondent:
    """Make a respondent that asks the student about one exercise, and `others` about the rest."""

    def answer(calls: list[Call]) -> list[Outcome]:
        return [(student if call.name == exercise else others).ask(call) for call in calls]

    return Respondent(answer)


def _all_pass(cases: list[Case]) -> bool:
    return bool(cases) and not any(case.failure for case in cases)


def _has_memory(replies: dict[Call, Outcome]) -> bool:
    """Tell whether a repeated call got another reply than it did the first time."""
    first: dict[bytes, Outcome] = {}
    return any(first.setdefault(recording_key(call), got) != got for call, got in replies.items())
