"""Grades every small change to the solution, to find what the checks would let through.

A mutant that loses no points is a survivor, and `_survivors` finds them. Each is either a wrong
answer that needs another check, or right after all. In a lesson, the author says the latter in
survivors.toml, unless the audit can see for itself that the mutant equals the solution. In a stock
assignment, the author ends the line with a comment, and it is not mutated.
"""

import ast
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import SOLUTION, shown_line, shown_path
from autograder.assignment.stock import CellRole, SourceCell, SourceNotebook, StockAssignment
from autograder.audit.equivalence import changed_lines, equals_solution
from autograder.audit.mutants import Mutant, mutants_in_lines, mutants_of
from autograder.audit.proofs import Proof, Scores, Trial, grade_trials, scores_in
from autograder.audit.telling import telling_check
from autograder.checks.failures import ATOL, RTOL
from autograder.engines.cells.source import solution_of
from autograder.engines.engine import CheckEngine
from autograder.errors import UserError
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.runtime.objects import reseed
from autograder.settings.stock import Delimiters
from autograder.source.definitions import statements_of
from autograder.source.names import DEFINITIONS, binds, defined_by, owner_of
from autograder.source.statements import statements
from autograder.source.stubs import fingerprint
from autograder.submission.result import Result
from autograder.suite.reference import importable
from autograder.values.compare import agrees, comparable
from autograder.workers.pool import Pool


class MutantTrial(NamedTuple):
    """A mutant, and the submission that has it."""

    mutant: Mutant
    trial: Trial
    at_stake: Scores | None = None  # the scores that it can lose, if not all


def _survivors(pool: Pool, trials: list[MutantTrial]) -> tuple[list[Mutant], list[str]]:
    """Return the mutants that lose no points, and a problem for each that cannot be graded."""
    survivors, problems = [], []
    results = grade_trials(pool, [each.trial for each in trials])
    for (mutant, _, at_stake), result in zip(trials, results, strict=True):
        if result.status != "graded":
            problems.append(f"{_as_diff(mutant, 'breaks a check')}\n{result.message}")
        elif _keeps(result, at_stake):
            survivors.append(mutant)
    return survivors, problems


def _keeps(result: Result, at_stake: Scores | None) -> bool:
    if at_stake is None:
        return result.score == result.max_score
    return all(score >= at_stake.get(name, 0) for name, score in scores_in(result).items())


def _as_diff(mutant: Mutant, verdict: str) -> str:
    return f"This mutant of {mutant.function} {verdict}:\n- {mutant.old}\n+ {mutant.new}"


# survivors.toml

SURVIVORS = "survivors.toml"
OTHER_CONTENTS = "other contents"  # in place of a mutant's line, for the answer of that name
_ADD_A_CHECK = "Add a check that it fails. "
Excuse = tuple[str, str]  # a function, and the changed line


class _Entry(Struct, forbid_unknown_fields=True):
    function: str
    line: str
    reason: str


class _File(Struct, forbid_unknown_fields=True):
    right: list[_Entry] = []


def read_excuses(folder: Path) -> list[Excuse]:
    path = folder / SURVIVORS
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        entries = msgspec.convert(tomllib.loads(text), _File).right
    except ValueError as error:
        raise UserError(f"{shown_path(path)}: {error}") from None
    for entry in entries:
        if not entry.reason.strip():
            raise UserError(f"{shown_path(path)}: give the reason why `{entry.line}` is right.")
    return [(entry.function, entry.line) for entry in entries]


def how_to_excuse(function: str, line: str, mend: str = _ADD_A_CHECK) -> str:
    return (
        f"{mend}Or, if it is right, add this to {SURVIVORS}:\n"
        f'  [[right]]\n  function = "{function}"\n  line = {json.dumps(line)}\n  reason = ""'
    )


# A lesson

SECONDS = 30.0  # to run one mutant of the whole solution
_SEED = re.compile(r"(?:random_state=|seed[=(]|default_rng\(|RandomState\()-?\d+")


def assignments_to(name: str, source: str) -> Iterator[ast.stmt]:
    """Yield the top-level statements that give a variable a value."""
    for statement in ast.parse(source).body:
        is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
        if is_assignment and name in binds(statement):
            yield statement


def mutants_of_variables(engine: CheckEngine, solution: str) -> list[Mutant]:
    """In a worker, return the mutants of each variable whose value can be compared.

    A fitted model has none: nobody could tell whether a changed setting made it another answer.
    """
    assignment, solved = engine.job.lesson, engine.reference.namespace
    mutants: list[Mutant] = []
    for name in assignment.variables:
        if name not in assignment.choices and comparable(solved[name]):
            lines = {
                line
                for statement in assignments_to(name, solution)
                for line in range(statement.lineno, (statement.end_lineno or 0) + 1)
            }
            mutants += mutants_in_lines(name, solution, lines)
    return mutants


def mutants_of_solution(pool: Pool, solution: str) -> list[Mutant]:
    """Return the mutants of its functions and classes, and then those of its variables."""
    given = set(map(fingerprint, given_definitions(pool.job.lesson)))
    helpers = {defined_by(each) for each in statements_of(solution) if fingerprint(each) in given}
    mutants = [each for each in mutants_of(solution) if each.function not in helpers]
    return mutants + pool.run(mutants_of_variables, solution)


def given_definitions(lesson: Lesson) -> list[ast.stmt]:
    """Return the functions and classes that a lesson gives whole, which are no exercises."""
    cells = lesson.having("setup", "example", "exercise")
    nodes = (node for cell in cells for node in statements(cell.source))
    exercises = set(map(owner_of, lesson.exercises))
    return [each for each in nodes if isinstance(each, DEFINITIONS) and each.name not in exercises]


def has_same_value(engine: CheckEngine, mutant: Mutant) -> bool:
    """In a worker, say whether a mutant of a variable comes to the solution's value."""
    namespace: dict[str, Any] = {"__name__": "solution"}
    expected = engine.reference.namespace[mutant.function]
    reseed()
    with (
        suppress(Exception, OutOfTime),
        importable(engine.job.lesson.secret),
        cpu_limit(SECONDS),
    ):
        exec(mutant.source, namespace)
        return agrees(namespace[mutant.function], expected, RTOL, ATOL)
    return False


def prove_mutants_lose(pool: Pool, solution: str, excuses: list[Excuse]) -> Proof:
    """A mutant must lose points, be excused by the author, or equal the solution."""
    lesson = pool.job.lesson
    trials = []
    for mutant in mutants_of_solution(pool, solution):
        if lesson.only in ("", mutant.function, exercise_of(mutant, solution)):
            exercise = mutant.function if mutant.function in lesson.exercises else None
            trials.append(MutantTrial(mutant, Trial.of([mutant.source], lesson.only or exercise)))
    survivors, problems = _survivors(pool, trials)
    excused, set_aside = [], []
    offered: set[str] = set()
    for mutant in survivors:
        if (mutant.function, mutant.new) in excuses:
            excused.append((mutant.function, mutant.new))
        elif reason := _why_it_is_the_solution(pool, solution, mutant):
            set_aside.append(_as_diff(mutant, reason))
        else:
            changed = {mutant.function, exercise_of(mutant, solution)} & {*lesson.exercises}
            check = pool.run(telling_check, solution, mutant, min(changed, default=""))
            advice = how_to_excuse(mutant.function, mutant.new, _offer(check, offered))
            place = shown_line(lesson.secret / SOLUTION, _line_of(mutant, solution))
            problems.append(f"{place}: {_as_diff(mutant, 'keeps full marks')}\n{advice}")
    problems += [
        f"{SURVIVORS} calls `{line}` right, but no such mutant of {function} keeps full marks."
        for function, line in excuses
        if (function, line) not in excused
        and line != OTHER_CONTENTS
        and lesson.only in ("", function)
    ]
    lose, right = len(trials) - len(survivors), len(excused)
    aside = f", {len(set_aside)} are set aside" if set_aside else ""
    claim = f"Of {len(trials)} mutants, {lose} lose points{aside} and {right} are marked as right"
    return Proof(claim, problems, set_aside)


def _offer(check: str, offered: set[str]) -> str:
    """Give a check to paste, unless there is none or it has been given already."""
    if not check:
        return _ADD_A_CHECK
    if check in offered:
        return "A check that is offered above catches it too. "
    offered.add(check)
    return f"This check catches it, if the exercise allows that input:\n{indent(check, '  ')}\n"


def _line_of(mutant: Mutant, solution: str) -> int:
    """Find the line of the solution, as it was written, that a mutant changes."""
    tree = ast.parse(solution)
    changed = changed_lines(original := ast.unparse(tree), mutant)[:1]
    for written, unparsed in zip(ast.walk(tree), ast.walk(ast.parse(original)), strict=False):
        if isinstance(written, ast.stmt) and getattr(unparsed, "lineno", 0) in changed:
            return written.lineno
    return 1


def exercise_of(mutant: Mutant, solution: str) -> str:
    """Name the method that a mutant changes, as an exercise is named, or else return ""."""
    for before, after in zip(statements_of(solution), statements_of(mutant.source), strict=False):
        if isinstance(before, ast.ClassDef) and isinstance(after, ast.ClassDef):
            for member, changed in zip(before.body, after.body, strict=True):
                if ast.unparse(member) != ast.unparse(changed):
                    return f"{before.name}-{defined_by(member)}"
    return ""


def _changes_given_line(lesson: Lesson, solution: str, mutant: Mutant) -> bool:
    """Tell whether the changed line is one that the exercise's stub has already."""

    def count_in(source: str) -> int:
        own = [each for each in statements_of(source) if mutant.function in binds(each)]
        return [line.strip() for each in own for line in ast.unparse(each).split("\n")].count(
            mutant.old
        )

    stubs = (cell.source for cell in lesson.having("exercise"))
    return not mutant.old.startswith("def ") and 0 < count_in(solution) <= max(map(count_in, stubs))


def _why_it_is_the_solution(pool: Pool, solution: str, mutant: Mutant) -> str | None:
    if _SEED.sub("", mutant.old) == _SEED.sub("", mutant.new):
        return "only has another seed"
    if _changes_given_line(pool.job.lesson, solution, mutant):
        return "changes a line that students are given"
    if mutant.function in pool.job.lesson.variables:
        return "has the solution's value" if pool.run(has_same_value, mutant) else None
    count = pool.run(equals_solution, solution, mutant)
    return f"equals the solution on {count} fresh inputs" if count else None


# A stock assignment

MAX_CELL_MUTANTS = 300
NO_MUTANTS = "# no mutants"  # a comment by which an author says that a line's mutants are right


class CellMutant(NamedTuple):
    """One answer cell with one change. The mutant's `function` is the name of the cell."""

    notebook: SourceNotebook
    cell: SourceCell
    mutant: Mutant


def mutants_of_cells(assignment: StockAssignment) -> list[CellMutant]:
    """Return the mutants of every autograded answer, in the order of the notebooks."""
    marks = assignment.settings.solution_marks
    return [
        CellMutant(notebook, cell, mutant)
        for notebook in assignment.notebooks
        for cell in notebook.having(CellRole.ANSWER)
        if cell.cell_type == "code" and notebook.language.lower() == "python"
        for mutant in mutants_in_lines(cell.name, cell.source, _students_lines(cell.source, marks))
    ]


def _students_lines(source: str, marks: Delimiters) -> set[int]:
    """Return the numbers of the lines that the release leaves out, less those that are excused."""
    begin, end = marks
    inside = begin not in source  # with no marks, the whole cell is the answer
    numbers = set()
    for number, line in enumerate(source.split("\n"), 1):
        if begin in line or end in line:
            inside = begin in line
        elif inside and NO_MUTANTS not in line:
            numbers.add(number)
    return numbers


def prove_cell_mutants_lose(pool: Pool, assignment: StockAssignment, solved: Scores) -> Proof:
    """`solved` leaves out the cells that vary, because they would catch mutants by chance."""
    every = mutants_of_cells(assignment)
    count = min(len(every), MAX_CELL_MUTANTS)
    chosen = [every[index * len(every) // count] for index in range(count)]
    if chosen:
        pool.warm(pool.size)
    survivors, problems = _survivors(pool, [_trial(assignment, each, solved) for each in chosen])
    problems += [_as_diff(mutant, "keeps full marks") for mutant in survivors]
    if survivors:
        problems.append(
            "Add a test that each fails. Or, where a line's mutants are right too, end that line "
            f"of the solution with `{NO_MUTANTS}`."
        )
    tried = f"{count} mutants" if count == len(every) else f"{count} of {len(every)} mutants"
    return Proof(f"Of {tried} of the answer cells, {count - len(survivors)} lose points", problems)


def _trial(assignment: StockAssignment, changed: CellMutant, solved: Scores) -> MutantTrial:
    """The source with one cell changed. Later notebooks are left out, to save time."""
    earlier = assignment.notebooks[: assignment.notebooks.index(changed.notebook)]
    cells = tuple(
        replace(cell, source=changed.mutant.source) if cell is changed.cell else cell
        for cell in changed.notebook.cells
    )
    notebooks = (*earlier, replace(changed.notebook, cells=cells))
    submission = solution_of(replace(assignment, notebooks=notebooks))
    at_stake = {cell.name: solved[cell.name] for cell in cells if cell.name in solved}
    return MutantTrial(changed.mutant, Trial(submission, seed=0), at_stake)
