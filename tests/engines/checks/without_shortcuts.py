"""Switches every shortcut off. A test installs this as `sitecustomize`, for all of a pool."""

import sys
from pathlib import Path


def replace(owner, name, plain_way):
    assert hasattr(owner, name), name
    setattr(owner, name, plain_way)


def in_both_processes():
    from autograder.runtime.invoke import Functions
    from autograder.values import plain
    from autograder.values.kinds import numbers

    def not_plain(value):
        raise plain.NotPlain

    replace(plain, "tokens_of", not_plain)
    replace(plain, "value_of", not_plain)
    replace(Functions, "_perform_plain", lambda *arguments: None)
    replace(numbers, "_both_plain_floats", lambda *arguments: False)


def in_the_worker():
    from autograder.checks import formulas
    from autograder.engines.checks.grader import CheckGrader
    from autograder.engines.checks.judge import Stage
    from autograder.runtime.calls import Respondent
    from autograder.suite.baseline import Baseline

    grade = CheckGrader.grade

    def forget(respondent):
        Respondent.__init__(respondent, respondent._answer, respondent.namespace)

    def grade_with_no_memory(engine, submission):
        suite = engine._suite
        suite._has_state = True  # so that the author's state is put back before every stage
        for memo in (suite._variations, suite._form_requirements, suite.student.reference.kept):
            memo.clear()
        forget(suite.student.solution)
        for mistake in suite.mistakes:
            forget(mistake.respondent)
            mistake.passes.clear()
        return grade(engine, submission)

    replace(Baseline, "accepts", lambda *arguments: False)
    replace(formulas, "is_arithmetic", lambda source: False)  # so that no formula is pure
    replace(Stage, "keep", lambda *arguments: None)
    replace(CheckGrader, "grade", grade_with_no_memory)


if __name__ == "sitecustomize":
    in_both_processes()
    is_worker = "autograder.workers.worker" in sys.orig_argv
    if is_worker:
        in_the_worker()
    # Python only prints an error in this file, so the test looks for these.
    Path(__file__).with_name("worker" if is_worker else "parent").touch()
