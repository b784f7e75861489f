"""Grades every small change to the solution, to find what the checks would let through."""

from autograder.audit.claims import Proof, Trial, as_diff, grade_trials
from autograder.audit.equivalence import equals_solution
from autograder.audit.excuses import OTHER_CONTENTS, SURVIVORS, Excuse, how_to_excuse
from autograder.audit.variables import has_same_value, mutants_of_variables
from autograder.diagnosis.mutants import Mutant, mutants_of
from autograder.workers.pool import Pool


def prove_mutants_lose(pool: Pool, solution: str, excuses: list[Excuse]) -> Proof:
    """A mutant must lose points, be excused by the author, or equal the solution."""
    exercises = pool.job.assignment.exercises
    mutants = mutants_of(solution) + pool.run(mutants_of_variables, solution)
    trials = [
        Trial([each.source], each.function if each.function in exercises else None)
        for each in mutants
    ]
    problems, set_aside = [], []
    survivors: list[Excuse] = []
    for mutant, result in zip(mutants, grade_trials(pool, trials), strict=True):
        if result.status != "graded":
            problems.append(f"{as_diff(mutant, 'breaks a check')}\n{result.message}")
        elif result.score == result.max_score:
            survivors.append((mutant.function, mutant.new))
            if survivors[-1] in excuses:
                continue
            if reason := _why_it_is_the_solution(pool, solution, mutant):
                set_aside.append(as_diff(mutant, reason))
            else:
                advice = how_to_excuse(mutant.function, mutant.new)
                problems.append(f"{as_diff(mutant, 'keeps full marks')}\n{advice}")
    problems += [
        f"{SURVIVORS} calls `{line}` right, but no such mutant of {function} keeps full marks."
        for function, line in excuses
        if (function, line) not in survivors and line != OTHER_CONTENTS
    ]
    lose, right = len(mutants) - len(survivors), sum(each in excuses for each in survivors)
    aside = f", {len(set_aside)} are set aside" if set_aside else ""
    claim = f"Of {len(mutants)} mutants, {lose} lose points{aside} and {right} are marked as right"
    return Proof(claim, problems, set_aside)


def _why_it_is_the_solution(pool: Pool, solution: str, mutant: Mutant) -> str | None:
    if mutant.function in pool.job.assignment.variables:
        return "has the solution's value" if pool.run(has_same_value, mutant) else None
    count = pool.run(equals_solution, solution, mutant)
    return f"equals the solution on {count} fresh inputs" if count else None
