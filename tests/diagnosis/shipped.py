"""The shipped assignments' checks, run in this process on the solution with a change in it."""

import linecache
from functools import cache

from autograder.assignment.lesson import load_lesson
from autograder.assignment.model import HIDDEN_CHECKS
from autograder.engines.checks.loading import load_suite
from autograder.runtime.calls import in_process
from autograder.runtime.edits import Editor
from autograder.runtime.invoke import Functions
from autograder.settings.course import load_course
from autograder.suite.reference import load_reference
from tests.support import ROOT


@cache
def suite_of(assignment_id, checks=HIDDEN_CHECKS):
    assignment = load_lesson(load_course(ROOT), assignment_id)
    return load_suite(assignment, load_reference(assignment.secret), {}, checks)


def solution_of(assignment_id):
    return (ROOT / "reference" / assignment_id / "solution.py").read_text()


def assessed(assignment_id, exercise, code, checks=HIDDEN_CHECKS):
    linecache.cache["<cell 1>"] = (len(code), None, code.splitlines(True), "<cell 1>")
    exec(compile(code, "<cell 1>", "exec"), namespace := {})
    return searched(suite_of(assignment_id, checks), exercise, namespace)


def searched(suite, exercise, namespace):
    """The result, with the line to mend."""
    editor = Editor(namespace)

    def send(attempt, callables):
        keys = {id(function): key for key, function in callables.items()}
        return editor.serve(attempt, callables.__getitem__, lambda each: keys.get(id(each), ""))

    result = suite.assess(exercise, in_process(Functions(namespace)))
    return suite.with_line(exercise, result, list(suite.stages), send)
