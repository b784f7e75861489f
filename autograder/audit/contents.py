"""Tries an answer whose results have the solution's type and shape, but other contents.

It earns everything where the checks look at the form of a result and never at what is in it. This
runs in a worker.
"""

from msgspec.structs import replace

from autograder.audit.claims import Proof
from autograder.audit.excuses import OTHER_CONTENTS, Excuse, how_to_excuse
from autograder.execution.calls import Call, Respondent
from autograder.execution.outcomes import Outcome
from autograder.grading.workbench import Workbench
from autograder.suite.state import plain_value
from autograder.values import wire
from autograder.values.compare import perturbed


def prove_contents_count(bench: Workbench, excuses: list[Excuse]) -> Proof:
    problems = [
        f"An answer to {name} with the right type and shape, but other contents, keeps full "
        f"marks.\n{how_to_excuse(name, OTHER_CONTENTS)}"
        for name in bench.job.assignment.exercises
        if (name, OTHER_CONTENTS) not in excuses and _other_contents_pass(bench, name)
    ]
    return Proof("Answers of the right type and shape with other contents lose points", problems)


def _other_contents_pass(bench: Workbench, exercise: str) -> bool:
    """An exercise that only ever returns None has no contents to change, and so gives False."""
    solution = Respondent.of(bench.reference.namespace)
    altered: list[Call] = []

    def reply(call: Call) -> Outcome:
        outcome = solution.ask(call)
        if call.name != exercise or outcome.fault:
            return outcome
        other = wire.encode(perturbed(plain_value(outcome)))
        if other != outcome.value:
            altered.append(call)
        return replace(outcome, value=other)

    student = bench.suite.student
    student.respondent = Respondent(lambda calls: [reply(call) for call in calls])
    checks = [check for check in bench.suite.checks if check.exercise == exercise]
    try:
        cases = (check.attempt(example, student) for check in checks for example in check.examples)
        return not any(case.failure for case in cases) and bool(altered)
    except Exception:  # the check tripped over the contents, so it does look at them
        return False
