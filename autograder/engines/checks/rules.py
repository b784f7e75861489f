"""Rules on how an exercise may be written, such as "no loops" or "do not call np.linalg".

They are judged from the source, outside the student's process, so no code can forge the verdict.
`read_rules` reads an author's rules.toml, `search` follows an exercise through its aliases and
helpers, and `RuleChecker` turns a breach into a result.
"""

import ast
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, structs

from autograder.assignment.lesson import Lesson
from autograder.assignment.releases import Release
from autograder.errors import UserError
from autograder.source.cells import Address, PlannedCell, cut_before
from autograder.source.names import (
    COMPREHENSIONS,
    FUNCTIONS,
    assignments,
    binds,
    dotted,
    method_of,
    owners_of,
)
from autograder.source.places import MAX_TEXT, SETUP_PLACE, Frame
from autograder.source.scopes import Cells, Outside, Program, Scope, Statement, aliases_in
from autograder.source.stubs import fingerprint
from autograder.submission.result import ExerciseResult, Finding

# An author's rules, read from the rules.toml that is handed out with an assignment.


RULES = "rules.toml"

DottedName = Annotated[str, Meta(pattern=r"^\.?\w+(\.\w+)*$")]
_NICKNAMES = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot", "jnp": "jax.numpy"}


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """What one exercise may not use. A name covers everything inside it, as a module's does."""

    forbid: tuple[DottedName, ...] = ()  # one with a dot in front is a method of any object
    allow: tuple[DottedName, ...] = ()  # exceptions to `forbid`
    max_loop_depth: Annotated[int, Meta(ge=0)] | None = None

    def forbidden_part(self, name: str) -> str | None:
        """Return the entry of `forbid` that covers a full name such as numpy.linalg.solve."""
        if any(_covers(entry, name) for entry in self.allow):
            return None
        return next((entry for entry in self.forbid if _covers(entry, name)), None)

    def forbids_something_in(self, module: str) -> bool:
        """Tell whether a module is forbidden, or holds something that is."""
        return any(_covers(module, entry) or _covers(entry, module) for entry in self.forbid)


def _covers(outer: str, name: str) -> bool:
    # A library's private modules are a second way to the same function.
    root, *rest = name.split(".")
    public_name = ".".join([root, *(part for part in rest if not part.startswith("_"))])
    return any(f"{each}.".startswith(f"{outer}.") for each in (name, public_name))


def read_rules(folder: Path, exercises: Collection[str]) -> dict[str, Rule]:
    """Return the rules in an assignment's public folder, by exercise. Most have none."""
    path = folder / RULES
    if not path.is_file():
        return {}
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{RULES}: {error}.") from None
    return {name: _validated(name, entry, exercises) for name, entry in written.items()}


def _validated(name: str, entry: object, exercises: Collection[str]) -> Rule:
    """Refuse a rule that could never apply: it would let every answer through."""
    if name not in exercises:
        raise UserError(f"{RULES}: [{name}] is no exercise. There are: {', '.join(exercises)}.")
    if method_of(name):
        raise UserError(f"{RULES}: [{name}] is a method. Only a whole class can have a rule.")
    try:
        rule = msgspec.convert(entry, Rule)
    except msgspec.ValidationError as error:
        raise UserError(f"{RULES}, [{name}]: {error}.") from None
    for listed in (*rule.forbid, *rule.allow):
        root, dot, rest = listed.partition(".")
        if root in _NICKNAMES:
            raise UserError(f"{RULES}, [{name}]: write {listed} as {_NICKNAMES[root]}{dot}{rest}.")
    return rule


# Follows an exercise through its aliases and helpers, looking for what its rule forbids.


# Each of these calls a Python function once for every entry.
_LOOPS_IN_DISGUISE = ("map", "numpy.vectorize", "numpy.frompyfunc", "numpy.apply_along_axis")
# These find a function by a name that is only known when the code runs.
_LOOKUPS_AT_RUN_TIME = ("eval", "exec", "__import__", "globals", "importlib", "sys.modules")


@dataclass(frozen=True)
class Sighting:
    """A line that breaks a rule, or that may."""

    what: str  # such as "uses numpy.linalg.solve"
    frame: Frame | None  # None where the exercise is itself the forbidden thing, renamed
    is_loop: bool = False


@dataclass
class Sightings:
    """All that a search found."""

    breaches: list[Sighting] = field(default_factory=list)
    undecided: list[Sighting] = field(default_factory=list)


@dataclass(frozen=True)
class _Place:
    """Where the search stands."""

    statement: Statement
    scope: Scope
    function: str = ""  # empty at the top level, where the order of statements matters
    loops: int = 0  # around this place, those of its callers included
    runs_once: bool = False  # a constant that a function reads: its loops are not the function's


def search(program: Program, exercise: str, rule: Rule) -> Sightings:
    """Find the lines by which an exercise breaks its rule, and those that cannot be judged."""
    searcher = _Searcher(program, exercise, rule)
    for meaning in program.definitions(exercise):
        if isinstance(meaning, Statement):
            searcher.follow(meaning, None)
        elif rule.forbidden_part(meaning.name) and not meaning.is_guess:
            searcher.found.breaches.append(Sighting(f"is {meaning.name} itself", None))
    return searcher.found


class _Searcher:
    """Walks the syntax tree of an exercise, and of each helper that it reaches."""

    def __init__(self, program: Program, exercise: str, rule: Rule) -> None:
        self._program = program
        self._exercise = exercise
        self._rule = rule
        self._followed: set[tuple[Statement, int]] = set()
        self.found = Sightings()

    def follow(self, statement: Statement, origin: _Place | None) -> None:
        """Search a top-level statement that the place `origin` relies on."""
        # Capped, so that a function that calls itself inside a loop is not followed for ever.
        loops = min(origin.loops if origin else 0, (self._rule.max_loop_depth or 0) + 1)
        runs_once = origin is not None and (origin.runs_once or bool(origin.function))
        if (statement, loops) not in self._followed:
            self._followed.add((statement, loops))
            self._visit(statement.node, _Place(statement, statement.scope, "", loops, runs_once))

    def _visit(self, node: ast.AST, place: _Place) -> None:
        if aliases := aliases_in(node):  # those are judged where the new name is used
            others = (pair for pair in assignments(node) if pair not in aliases)
            self._visit_all([part for pair in others for part in pair], place)
        elif path := dotted(node):
            if not isinstance(getattr(node, "ctx", None), ast.Store):
                self._use(path, node, place)
        elif isinstance(node, FUNCTIONS):
            self._visit_function(node, place)
        elif isinstance(node, ast.ClassDef):
            # An alias here is used through an object, where it cannot be followed.
            members = [*node.body, *(value for each in node.body for _, value in aliases_in(each))]
            self._visit_all([*node.decorator_list, *node.bases, *members], place)
        elif isinstance(node, COMPREHENSIONS):
            self._visit_comprehension(node, place)
        elif isinstance(node, ast.For | ast.AsyncFor | ast.While):
            self._visit(node.test if isinstance(node, ast.While) else node.iter, place)
            self._visit_all(node.body, self._in_a_loop(node, place))
            self._visit_all(node.orelse, place)
        else:
            if isinstance(node, ast.Attribute):
                self._use_method(node.attr, node, place)
            if isinstance(node, ast.Call) and dotted(node.func) == ("getattr",) and node.args:
                self._use_unknown_attribute(node, place)
            annotation = getattr(node, "annotation", None)
            self._visit_all([n for n in ast.iter_child_nodes(node) if n is not annotation], place)

    def _visit_all(self, nodes: Iterable[ast.AST], place: _Place) -> None:
        for node in nodes:
            self._visit(node, place)

    def _visit_function(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, place: _Place
    ) -> None:
        defaults = [each for each in (*node.args.defaults, *node.args.kw_defaults) if each]
        self._visit_all([*defaults, *getattr(node, "decorator_list", ())], place)
        name = getattr(node, "name", place.function or "lambda")
        inner = replace(place, scope=place.scope.inside(node), function=name, runs_once=False)
        self._visit_all(node.body if isinstance(node.body, list) else [node.body], inner)

    def _visit_comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, place: _Place
    ) -> None:
        place = replace(place, scope=place.scope.inside(node))
        for clause in node.generators:
            self._visit(clause.iter, place)
            place = self._in_a_loop(clause.iter, place)
            self._visit_all(clause.ifs, place)
        entries = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._visit_all(entries, place)

    def _in_a_loop(self, node: ast.AST, place: _Place, spelling: str = "") -> _Place:
        """Count one more loop, and return the place inside it."""
        if place.runs_once:
            return place
        allowed = self._rule.max_loop_depth
        if allowed is not None and place.loops == allowed:
            what = f"has loops {allowed + 1} deep" if allowed else "has a loop"
            what += f", through {spelling}," if spelling else ""
            self.found.breaches.append(Sighting(what, _frame(node, place), is_loop=True))
        return replace(place, loops=place.loops + 1)

    def _meanings(self, path: tuple[str, ...], place: _Place) -> list[Outside | Statement]:
        # A function looks its names up when it is called, which is after the notebook has run.
        before = None if place.function else place.statement.position
        return list(self._program.meanings(path, place.scope, before, self._exercise))

    def _use(self, path: tuple[str, ...], node: ast.AST, place: _Place) -> None:
        """Judge one use of a dotted name."""
        for attribute in path[1:]:
            self._use_method(attribute, node, place)
        for meaning in self._meanings(path, place):
            if isinstance(meaning, Statement):
                self.follow(meaning, place)
                continue
            sighting = Sighting(f"uses {meaning.name}", _frame(node, place))
            if entry := self._rule.forbidden_part(meaning.name):
                # After `from library import *`, a name that the rule spells out is no guess.
                is_sure = not meaning.is_guess or path[0] in entry.split(".")[1:]
                (self.found.breaches if is_sure else self.found.undecided).append(sighting)
            elif meaning.name in _LOOPS_IN_DISGUISE:
                self._in_a_loop(node, place, meaning.name)
            elif f"{meaning.name}.".startswith(tuple(f"{each}." for each in _LOOKUPS_AT_RUN_TIME)):
                self.found.undecided.append(sighting)

    def _use_method(self, name: str, node: ast.AST, place: _Place) -> None:
        if f".{name}" in self._rule.forbid:
            self.found.breaches.append(Sighting(f"uses .{name}", _frame(node, place)))

    def _use_unknown_attribute(self, call: ast.Call, place: _Place) -> None:
        """Note a getattr, with a computed name, on a module that holds something forbidden."""
        owner = dotted(call.args[0])
        for meaning in self._meanings(owner, place) if owner else ():
            if isinstance(meaning, Outside) and self._rule.forbids_something_in(meaning.name):
                what = f"uses getattr on {meaning.name}"
                self.found.undecided.append(Sighting(what, _frame(call, place)))


def _frame(node: ast.AST, place: _Place) -> Frame:
    line = getattr(node, "lineno", place.statement.node.lineno)
    code = "".join(place.statement.lines[line - 1 : line]).strip()
    return Frame(place.statement.place, line, place.function or "<module>", code[:MAX_TEXT])


# Applies an assignment's rules to one student's results.


BROKEN_RULE = "broken_rule"


def course_code(assignment: Lesson) -> list[str]:
    """List fingerprints of the statements that the course provides, or did in an earlier release.

    No rule applies to those. A helper that has since become an exercise is not among them.
    """
    digests = [fingerprint(statement.node) for statement in _statements_in(assignment.as_release())]
    for release in assignment.releases:
        for statement in _statements_in(release):
            if binds(statement.node).isdisjoint(owners_of(assignment.exercises)):
                digests.append(fingerprint(statement.node))
    return list(dict.fromkeys(digests))


def _statements_in(release: Release) -> list[Statement]:
    cells = [PlannedCell("", source) for source in (*release.setup, *release.examples)]
    return Program(cells, release.modules).statements


def importing(stub_modules: Mapping[str, list[str]]) -> list[PlannedCell]:
    """Make cells that import each exercise from its module, as the runner in effect does."""
    return [
        PlannedCell(SETUP_PLACE, f"from {Path(filename).stem} import {', '.join(names)}")
        for filename, names in stub_modules.items()
    ]


class RuleChecker:
    """Holds one student's code to the rules. The code is parsed only if there is a rule."""

    def __init__(
        self,
        rules: Mapping[str, Rule],
        exercises: Collection[str],
        given: Collection[str],
        cells: Cells,
        modules: Mapping[str, str],
        setup: Cells = (),
    ) -> None:
        """`given` is what `course_code` returns. `setup` is what runs before the `cells`."""
        self._setup = list(setup)
        self._rules = rules
        self._cells = list(cells)
        self._read = partial(Program, modules=modules, exercises=owners_of(exercises), given=given)
        self._programs: dict[Address | None, Program] = {}  # by where they end
        self.undecided: dict[str, str] = {}  # by exercise: why the source does not settle its rule

    def _program(self, end: Address | None) -> Program:
        if end not in self._programs:
            cells = cut_before(self._cells, end) if end else self._cells
            self._programs[end] = self._read([*self._setup, *cells])
        return self._programs[end]

    def applied(
        self, exercise: str, result: ExerciseResult, end: Address | None = None
    ) -> ExerciseResult:
        """Return the result as it is, or with no points if the exercise breaks its rule.

        `end` is the first statement that was left out for this result, if any was.
        """
        rule = self._rules.get(exercise)
        if rule is None or result.mistake in ("missing", "not_implemented"):
            return result
        try:
            found = search(self._program(end), exercise, rule)
        except RecursionError:
            self._leave_undecided(exercise, Sighting("is nested too deeply", None))
            return result
        if not found.breaches:
            for sighting in found.undecided[:1]:
                self._leave_undecided(exercise, sighting)
            return result
        checks = tuple(structs.replace(check, passed=None) for check in result.checks)
        # A fatal finding stays, so that later exercises do not wait for this function again.
        fatal = tuple(each for each in result.findings if each.fatal)
        finding = _finding(exercise, rule, found.breaches[0])
        return structs.replace(result, checks=checks, findings=(finding, *fatal))

    def _leave_undecided(self, exercise: str, sighting: Sighting) -> None:
        self.undecided[exercise] = (
            f"{exercise} {sighting.what}{_where(sighting)}, so its source does not show whether it "
            "keeps its rule."
        )


def _finding(exercise: str, rule: Rule, breach: Sighting) -> Finding:
    if not breach.is_loop:
        demand = "That is not allowed here, so the exercise earns no points."
    elif rule.max_loop_depth:
        demand = f"This exercise earns points only with loops at most {rule.max_loop_depth} deep."
    else:
        demand = "This exercise earns points only without loops: work on whole arrays."
    return Finding(
        f"Your {exercise} {breach.what}{_where(breach)}. {demand}",
        BROKEN_RULE,
        frames=(breach.frame,) if breach.frame else (),
    )


def _where(sighting: Sighting) -> str:
    frame = sighting.frame
    return f" at line {frame.line} of {frame.place} (`{frame.code}`)" if frame else ""
