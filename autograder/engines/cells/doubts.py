"""Finds where nbgrader's score of a test cell may be the wrong one.

That score stands in the result, and is the first choice of each doubt. What the source notebook
shows too is no news.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec.structs import replace

from autograder.assignment.stock import CellRole, SourceCell
from autograder.engines.cells.proof import SourceProof
from autograder.engines.cells.run import CellRun, NotebookRun
from autograder.engines.cells.scoring import Basis, CellScore, quote, score_of
from autograder.engines.doubts import attempted, with_doubt, with_refusals
from autograder.runtime.outcomes import Fault, FaultKind
from autograder.runtime.outputs import OutputKind
from autograder.source.statements import Invalid, statements
from autograder.submission.doubts import Choice, Doubt, may_deserve_more, may_deserve_none
from autograder.submission.result import Result

# Shell commands that only show something or install a library. Not running one changes no answer.
_HARMLESS = re.compile(
    r"(?:\S+ -m )?(?:pip3?|conda|mamba|ls|pwd|cat|head|tail|echo|which|nvidia-smi)\b[^>;&]*"
)
_KEEPS_OUTPUT = re.compile(r"=\s*!|%sx|!!")
_WARNING = re.compile(r"\b\w*Warning: .*")
# Ways to make a failed assertion pass, or go unseen. The pattern only spares parsing most cells.
_SHELL_HOOKS = {"showtraceback", "_showtraceback", "set_custom_exc", "ast_transformers"}
_COMPARISON = re.compile(r"assert\w*|allclose|isclose|array_equal")
_MAY_FORGE = re.compile(rf"__eq__|\bANY\b|\.(?:{_COMPARISON.pattern}) *=|{'|'.join(_SHELL_HOOKS)}")


def with_cell_doubts(
    result: Result, runs: Iterable[NotebookRun], proof: SourceProof, *, confined: bool
) -> Result:
    """Add the doubts about each notebook, and say why any test is left to a TA."""
    in_tests: dict[str, Fault] = {}
    in_own_cells: dict[str, Fault] = {}
    for run in runs:
        doubts = [*_about_scores(run, proof), *_about_forgery(run), *_about_answers_elsewhere(run)]
        notes = (*result.ta_notes, *_left_to_a_ta(run))
        result = replace(result, doubts=(*result.doubts, *doubts), ta_notes=notes)
        result = _with_limits(result, run, proof.skipped[run.source.name])
        for index, each in enumerate(run.cells):
            fault = each.ran.fault if each.ran else None
            if fault and fault.refused and each.score and each.cell.given:
                own_frames = tuple(one for one in fault.frames if one.place != each.cell.place)
                in_tests[each.cell.given.name] = replace(fault, frames=own_frames)
            elif fault and fault.refused and each.cell.is_students_own:
                in_own_cells = dict.fromkeys(_tests_from(run, index), fault) | in_own_cells
    return with_refusals(result, in_tests, in_own_cells) if confined else result


def _tests_from(run: NotebookRun, index: int) -> list[str]:
    """Name the test cells that ran no earlier than the cell with this index."""
    return [each.cell.given.name for each in run.cells[index:] if each.score and each.cell.given]


def _left_to_a_ta(run: NotebookRun) -> Iterator[str]:
    not_run = []
    for test, _, score in run.tests():
        name = test.name
        if score.basis is Basis.NOT_RUN:
            not_run.append(name)
        elif score.basis is Basis.TOO_HIGH:
            points = f"{test.points:g} points"
            yield f"{name} ends in {quote(score.text)}, above its {points}: grade it by hand."
        elif score.basis is Basis.MISPLACED:
            yield f"{name} was put back at a guess, and falls short there: grade it by hand."
    if not_run:
        yield f"The notebook hung or crashed too often to run {', '.join(not_run)}: grade by hand."


def _about_scores(run: NotebookRun, proof: SourceProof) -> Iterator[Doubt]:
    for test, cell_run, score in run.tests():
        usual = proof.scores[test.name]
        if not test.points or score.points is None:
            continue
        if usual.points != test.points and score.points < test.points:
            evidence = f"The solution itself earns only {usual.points or 0:g} in {test.name}."
            scores = {test.name: (score.points, test.points)}
            yield may_deserve_more("broken-test", evidence, scores, "nbgrader")
        elif score == usual:
            continue
        elif score.basis is Basis.WARNING:
            yield from _about_warning(test, cell_run, score, usual)
        elif score.basis is Basis.ODD_VALUE:
            yield _about_odd_value(test, score.text, score.points)


def _about_odd_value(test: SourceCell, text: str, points: float) -> Doubt:
    value = quote(text)
    evidence = f"{test.name} ends in {value}, which by nbgrader's rule earns all its points."
    doubt = may_deserve_none("odd-value", evidence, {test.name: points}, "nbgrader")
    return replace(doubt, likeness=re.sub(r"[\d.]+", "", value))


def _about_warning(
    test: SourceCell, run: CellRun, score: CellScore, usual: CellScore
) -> Iterator[Doubt]:
    assert run.ran
    quiet = [each for each in run.ran.outputs if each.kind is not OutputKind.STDERR]
    without = score_of(quiet, test.points)
    choices = (
        Choice("nbgrader", "keep nbgrader's score", {test.name: 0.0}),
        Choice("accept", "score the test as if it had not warned", {test.name: without.points}),
    )
    evidence = f"{test.name} passes, but scores 0 by nbgrader's rule, for a warning: {score.text}"
    printed = "".join(each.text for each in run.ran.outputs if each.kind is OutputKind.STDERR)
    warning = _WARNING.search(printed)  # without the student's own place and line
    if without.points != 0:
        yield Doubt(
            "warning", test.name, evidence, choices, quote(warning[0] if warning else printed)
        )
    if without.basis is Basis.ODD_VALUE and without != usual:  # behind the warning
        yield _about_odd_value(test, without.text, 0.0)


def _about_forgery(run: NotebookRun) -> Iterator[Doubt]:
    """Code that tampers with one test may have done so with any, in ways that we cannot see."""
    signs = [
        f"The student's code replaced {', '.join(each.ran.restored)}. "
        f"That was undone before {test.name} ran."
        for test, each, _ in run.tests()
        if each.ran and each.ran.restored
    ]
    for cell in (each.cell for each in run.cells if each.ran and each.cell.is_students_own):
        if not signs and _MAY_FORGE.search(cell.source) and (sign := _forgery_in(cell.source)):
            signs.append(f"{cell.place.capitalize()} {sign}.")
    earned = {
        test.name: score.points or 0.0
        for test, _, score in run.tests()
        if score.points or score.basis is Basis.WARNING  # which may yet be accepted
    }
    if signs and earned:
        yield may_deserve_none("forged", f"{signs[0]} These passed: {', '.join(earned)}.", earned)


def _forgery_in(source: str) -> str:
    valid = (each for each in statements(source) if not isinstance(each, Invalid))
    for node in (node for each in valid for node in ast.walk(each)):
        match node:
            case (
                ast.FunctionDef(name="__eq__", body=[ast.Return(ast.Constant(True))])
                | ast.Assign([ast.Name("__eq__")], ast.Lambda(body=ast.Constant(True)))
                | ast.Attribute(ast.Name("mock") | ast.Attribute(attr="mock"), "ANY")
                | ast.alias("ANY")
            ):
                return "has a value that is equal to every other"
            case ast.Attribute(attr=name) if name in _SHELL_HOOKS:
                return f"uses the shell's {name}, which can hide a failed test"
            case ast.Attribute(attr=name, ctx=ast.Store()) if _COMPARISON.fullmatch(name):
                return f"replaces {ast.unparse(node)}"
    return ""


def _with_limits(result: Result, run: NotebookRun, usual: set[str]) -> Result:
    """Doubt what stock nbgrader would have allowed, beyond the source's `usual` shell commands."""
    faults = (each.ran.fault for each in run.cells if each.ran and each.ran.fault)
    lacks_library = any(each.type_name in ("ImportError", "ModuleNotFoundError") for each in faults)
    own_code = (each.cell.source for each in run.cells if each.ran and each.cell.is_students_own)
    may_matter = lacks_library or any(map(_KEEPS_OUTPUT.search, own_code))
    for index, each in enumerate(run.cells):
        if not each.ran:
            continue
        unusual = (command for command in each.ran.skipped if command not in usual)
        if skipped := [one for one in unusual if may_matter or not _HARMLESS.fullmatch(one)]:
            kind, evidence = (
                "refusal",
                f"The sandbox did not run the shell command `{quote(skipped[0])}` in "
                f"{each.cell.place}. That may be why points were lost.",
            )
        elif each.ran.fault and each.ran.fault.kind is FaultKind.MEMORY:
            kind, evidence = (
                "limit",
                f"{each.cell.place.capitalize()} ran out of memory or threads. If the work is "
                "right, raise memory_mb under `limits`.",
            )
        elif each.ran.fault and each.ran.fault.kind is FaultKind.QUOTA:
            kind, evidence = (
                "limit",
                f"{each.cell.place.capitalize()} passed the quota on files. If the work is right, "
                "raise scratch_mb or scratch_files under `limits`.",
            )
        else:
            continue
        return with_doubt(result, kind, evidence, attempted(result, _tests_from(run, index)))
    return result


def _about_answers_elsewhere(run: NotebookRun) -> Iterator[Doubt]:
    for above, below in pairwise(each.cell for each in run.cells):
        if above.given and above.saved and above.role is CellRole.MANUAL:
            name, released = above.given.name, above.given.released
            is_added = below.given is None and below.is_students_own
            if above.saved.source == released and is_added and below.source != released:
                evidence = (
                    f"{name} is untouched and scores 0, but the student added {below.place} below "
                    f"it, which may be the answer: {quote(below.source)}"
                )
                choices = (
                    Choice("nbgrader", "keep nbgrader's score", {name: 0.0}),
                    Choice("mark", "have a TA mark it", {name: None}),
                )
                yield Doubt("answer-elsewhere", name, evidence, choices)
