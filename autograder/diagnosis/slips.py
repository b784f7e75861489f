"""Mistakes that no author has to list: every right answer, with one small thing changed."""

import ast
from contextlib import suppress

from autograder.course.assignment import Assignment
from autograder.diagnosis.mutants import mutants_of
from autograder.diagnosis.named import Mistake
from autograder.execution.calls import Respondent
from autograder.suite.reference import SOLUTION, Reference, definition_in

# The likeliest first, since two slips can give the same outputs.
_WORDS = {
    "sign": "one of its signs is reversed",
    "missing_brackets": "one pair of its brackets is missing",
    "misplaced_brackets": "one pair of its brackets is in the wrong place",
    "product": "it has the entry-by-entry product * where the matrix product @ is due",
    "largest": "it takes the largest entry, as np.max does, where np.maximum is due",
    "function": "it calls a similar function in place of the right one",
    "comparison": "one of its comparisons points the wrong way",
    "dropped_function": "one of its function calls is left out",
    "dropped_term": "one of its terms or factors is left out",
    "operator": "one of its operators is another, such as * for /",
    "constant": "one of its numbers, a constant or an axis, is another",
    "axis": "it works along the wrong axis",
}


def slips_of(assignment: Assignment, reference: Reference, exercise: str) -> list[Mistake]:
    sources = [a.source() for a in reference.answers if a.exercise == exercise and not a.hint]
    with suppress(StopIteration):  # the solution may be no def at all
        solution = definition_in(assignment.secret / SOLUTION, exercise, assignment.exercises)
        sources.insert(0, "\n".join(solution))
    # These run in the grader with no limit on their time, so they must be sure to end.
    bounded = [
        each
        for each in sources
        if not any(isinstance(n, ast.While) for n in ast.walk(ast.parse(each)))
    ]
    mutants = [each for source in bounded for each in mutants_of(source, every_kind=True)]
    slips = []
    for mutant in sorted(mutants, key=lambda each: list(_WORDS).index(each.kind)):
        with suppress(Exception):
            exec(mutant.source, namespace := dict(reference.namespace))
            hint = f"You get exactly what a right answer gives when {_WORDS[mutant.kind]}."
            slips.append(Mistake(f"{mutant.kind}_slip", exercise, hint, Respondent.of(namespace)))
    return slips
