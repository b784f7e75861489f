"""Takes an author's one notebook apart, into a lesson's cells and the files that go with them.

Each solution becomes a stub, with a `check` cell below it. Each top-level statement goes into the
files that need it: solution.py, the checks, the mistakes and the alternatives. In the notebook they
all share one namespace, so each file also gets the imports and the names that it uses. Every line
keeps its place in the notebook, for messages.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from autograder.assignment.lesson_cells import MarkdownCell
from autograder.assignment.model import (
    ALTERNATIVES,
    HIDDEN_CHECKS,
    MISTAKES,
    SOLUTION,
    VISIBLE_CHECKS,
)
from autograder.assignment.source_cells import BEGIN, AuthorCell, Region
from autograder.errors import UserError
from autograder.source import names
from autograder.source.cells import outline, plain_statements
from autograder.source.statements import Invalid, statements

# Shorter code may well be in a lesson by chance. Both are in characters, without spaces.
SHORT_SOLUTION = len("returnself.value")
SHORT_EXPRESSION = 25
_LISTS = {"mistake": MISTAKES, "alternative": ALTERNATIVES}
_SHOWING = {"plot", "hist", "boxplot", "head", "tail", "describe", "info"}
_ONLY_IN_JUPYTER = {"get_ipython", "display"}


class Role(Enum):
    SETUP = auto()
    EXAMPLE = auto()
    SOLUTION = auto()
    HIDDEN = auto()
    VISIBLE = auto()


class Statement(NamedTuple):
    """A top-level statement of a cell."""

    cell: AuthorCell
    node: ast.stmt
    role: Role

    @property
    def lines(self) -> range:
        decorators = getattr(self.node, "decorator_list", ())
        first = min(each.lineno for each in (self.node, *decorators))
        return range(first, _last_line(self.node) + 1)

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, names.IMPORTS)

    @property
    def decorators(self) -> set[str]:
        """The last part of each decorator's name, such as "points" or "mistake"."""
        calls = getattr(self.node, "decorator_list", ())
        return {name for each in calls for name in names.dotted(getattr(each, "func", each))[-1:]}

    def error(self, problem: str) -> UserError:
        return self.cell.error(problem, self.lines[0])


class Line(NamedTuple):
    text: str
    place: str


class Parts:
    """What a notebook holds. `in_modules` names the stubs in the modules that students get."""

    def __init__(self, cells: list[AuthorCell], in_modules: Collection[str]) -> None:
        self.lesson: list[tuple[MarkdownCell, AuthorCell]] = []  # each with the cell it came from
        self.files: dict[str, list[Line]] = {}
        self.statements: list[Statement] = []
        self.file = cells[0].file if cells else ""
        self._in_modules = in_modules
        self._exercises: set[str] = set()
        self._secrets: list[tuple[str, str]] = []  # a solution's text, and its place
        for cell in cells:
            cell.validate()
        self._checked = _exercises_named([each for each in cells if each.tag == "hidden"])
        for cell in cells:
            self._add(cell)
        self._import_check()
        self._validate_statements()
        self._write_code()
        self._refuse_repeats([cell for cell in cells if cell.tag == "visible"])

    # The lesson.

    def _add(self, cell: AuthorCell) -> None:
        if cell.tag:
            role = Role[cell.tag.upper()]
            self.statements += _statements_in(cell, role) if cell.is_code else []
            if role is Role.SETUP:
                self._release(cell, cell.source, tags=["setup"])
        elif not cell.is_code:
            self._add_text(cell)
        elif cell.regions and ("question" in cell.regions[0].settings or self._awaits_figure()):
            self._add_figure(cell)
        elif cell.source:
            self._add_code(cell)

    def _release(self, cell: AuthorCell, source: str, **metadata: Any) -> None:
        if source.strip():
            kind = "code" if cell.is_code else "markdown"
            self.lesson.append((MarkdownCell(kind, source.strip("\n").rstrip(), metadata), cell))

    def _add_text(self, cell: AuthorCell) -> None:
        if not cell.regions:
            self._release(cell, cell.source, **cell.settings)
            return
        start = 0
        for region in cell.regions:
            self._release(cell, "\n".join(cell.lines[start : region.begin - 1]))
            self._add_question(cell, region, ".md")
            start = region.end
        self._release(cell, "\n".join(cell.lines[start:]))

    def _awaits_figure(self) -> bool:
        asked = self.lesson[-1][0].metadata if self.lesson else {}
        return bool(asked.get("figure")) and f"{asked.get('question')}.py" not in self.files

    def _add_figure(self, cell: AuthorCell) -> None:
        region = cell.regions[0]
        if (region.begin, region.end) != (1, len(cell.lines)):
            raise cell.error("put the markers around all of a cell that answers with a figure.")
        self._add_question(cell, region, ".py")

    def _add_question(self, cell: AuthorCell, region: Region, suffix: str) -> None:
        """Make a question of the text above a model answer."""
        asked = self.lesson[-1][0] if self.lesson else MarkdownCell("code", "", {})
        settings = asked.metadata
        is_other = settings.get("question") not in (None, region.settings.get("question"))
        if asked.cell_type == "code" or (is_other and "question" in region.settings):
            raise cell.error("write the question, as text, above its answer.", region.begin)
        settings |= region.settings | ({"figure": True} if cell.is_code else {})
        if stated := re.findall(r"\((\d+(?:\.\d+)?) points?\)", asked.source):
            settings.setdefault("points", float(stated[-1]))
        filename = f"{settings.get('question')}{suffix}"
        if not {"question", "points"} <= settings.keys():
            raise cell.error(
                f'name this question and give its points: `{BEGIN} question="why" points=2`. If '
                "this is code, make it a Python cell.",
                region.begin,
            )
        if filename in (*self.files, SOLUTION, HIDDEN_CHECKS, VISIBLE_CHECKS, *_LISTS.values()):
            raise cell.error("give this question another name.", region.begin)
        answer = cell.text_of(region)
        self.files[filename] = [Line(answer, cell.place(region.begin))]
        parts = [answer] if cell.is_code else [answer, *re.split(r"(?<=[.?!])\s+", answer)]
        for part in parts:
            if _size(part) > (SHORT_SOLUTION if part == answer else 2 * SHORT_EXPRESSION):
                self._secrets.append((part, cell.place(region.begin)))

    def _add_code(self, cell: AuthorCell) -> None:
        """Release a cell with stubs for its solutions. Each exercise gets a cell of its own."""
        found = _statements_in(cell, Role.EXAMPLE)
        released = {number: [line] for number, line in enumerate(cell.lines, 1)}
        for node in plain_statements(cell.source) or ():
            if names.checked_by(node):  # the author's own call
                released |= {n: [] for n in range(node.lineno, _last_line(node) + 1)}
        ends: dict[tuple[int, int], str] = {}  # each exercise, by its last line in `released`
        solved: set[ast.stmt] = set()
        for region in cell.regions:
            released |= {n: [] for n in range(region.begin, region.end + 1)}
            inside = [each.node for each in found if region.begin < each.lines[0] < region.end]
            around = [each.node for each in found if _starts_inside(region, each.node)]
            if around:
                released[region.end] = [self._in_definition(cell, region, around[0])]
                name = names.defined_by(around[0])
                ends = {end: each for end, each in ends.items() if each != name}
                ends[max(region.end, _last_line(around[0])), 0] = name
            else:
                stubs = self._at_margin(cell, region, inside, has_others=len(cell.regions) > 1)
                released[region.end] = [line for line, _ in stubs]
                ends |= {(region.end, n): name for n, (_, name) in enumerate(stubs) if name}
            solved.update(around, inside)
        own = set(ends.values())
        self._exercises |= own
        for each in found:
            is_solution = each.node in solved or own & _sets(each.node)
            self.statements.append(each._replace(role=Role.SOLUTION) if is_solution else each)
        self._release_in_pieces(cell, released, ends)

    def _release_in_pieces(
        self, cell: AuthorCell, released: dict[int, list[str]], ends: dict[tuple[int, int], str]
    ) -> None:
        pieces: list[list[str]] = [[]]
        for number, lines in released.items():
            for index, line in enumerate(lines):
                pieces[-1].append(line)
                if (number, index) in ends and len(pieces) < len(ends):
                    pieces.append([])
        settings = cell.settings.copy()
        for region in cell.regions:
            settings |= region.settings
        exercises = [ends[end] for end in sorted(ends)]
        for piece, name in zip(pieces, exercises or [""], strict=True):
            source = "\n".join(piece)
            self._release(cell, source, **settings)
            methods = (f"{name}-{each}" for each in re.findall(r"\bdef (\w+)", source))
            for checked in filter(
                None, [each for each in methods if each in self._checked] or [name]
            ):
                self._release(cell, f'check("{checked}")')

    def _in_definition(self, cell: AuthorCell, region: Region, definition: ast.stmt) -> str:
        """Return the stub for a solution that starts inside a top-level statement."""
        if not isinstance(definition, ast.FunctionDef | ast.ClassDef):
            raise cell.error(
                "a solution is inside a function or a method, or around whole statements at the "
                "margin.",
                region.begin,
            )
        nodes = [each for each in ast.walk(definition) if isinstance(each, ast.stmt)]
        inside = [each for each in nodes if region.begin < each.lineno < region.end]
        functions = [
            each
            for each in nodes
            if isinstance(each, ast.FunctionDef) and _starts_inside(region, each)
        ]
        code = [line for line in cell.text_of(region).split("\n") if line.strip()[:1] not in "#"]
        indents = [line[: len(line) - len(line.lstrip())] for line in code]
        below = cell.lines[_last_line(functions[-1]) : region.end] if functions else []
        if (
            not (inside and functions)
            or any(_last_line(each) > region.end for each in inside)
            or any(line.strip()[:1] not in "#" for line in below)
        ):
            raise cell.error(
                "put both markers inside one function or method, around whole statements.",
                region.begin,
            )
        level = min(each.col_offset for each in inside)
        self._keep_secret(cell, region, [each for each in inside if each.col_offset == level])
        return f"{indents[0]}raise NotImplementedError()"

    def _at_margin(
        self, cell: AuthorCell, region: Region, inside: list[ast.stmt], has_others: bool
    ) -> list[tuple[str, str]]:
        """Return the stubs for whole top-level statements, each with the exercise that it is."""
        if not inside or _last_line(inside[-1]) > region.end:
            raise cell.error("put the markers around whole statements.", region.begin)
        self._keep_secret(cell, region, inside)
        stubs = []
        for name in filter(self._checked.__contains__, map(names.defined_by, inside)):
            if name not in self._in_modules:
                problem = f"put the markers inside {name}, so that students get its signature."
                raise cell.error(problem, region.begin)
            stubs.append(("", name))
        steps = [each for each in inside if names.computes(each)]
        assigned = [name for each in steps for name in _assigned_by(each)]
        graded = [name for name in dict.fromkeys(assigned) if name in self._checked]
        last = next((found for each in steps[::-1] if (found := _assigned_by(each))), [])
        if not graded and not has_others and not stubs:  # its checks are still to be written
            graded = last[:1]
        for name in graded:
            final = [each for each in steps if name in _assigned_by(each)][-1]
            self._secrets.append((ast.unparse(final), cell.place(final.lineno)))
        if not {*graded} & {*last}:
            last = []
        # What is assigned together with an exercise, as the parts of a split are, stays with it.
        stubs += [(f"{name} = ...", name) for name in graded if name not in last]
        waiting = ""
        for name in last:
            if name in graded and waiting:
                stubs[-1] = (stubs[-1][0], waiting)
            waiting = name if name in graded else waiting
            stubs.append((f"{name} = ...", ""))
        return [*stubs[:-1], (stubs[-1][0], waiting)] if waiting else stubs

    def _import_check(self) -> None:
        """Add the import that the `check` cells need, unless a set-up cell has it."""
        setup = [cell for cell, _ in self.lesson if cell.metadata.get("tags")]
        if not any("check" in outline(cell.source).imports for cell in setup):
            for index, (cell, origin) in enumerate(self.lesson):
                if cell.cell_type == "code":
                    added = MarkdownCell(
                        "code", "from autograder import check", {"tags": ["setup"]}
                    )
                    self.lesson.insert(index, (added, origin))
                    return

    # What must not be released.

    def _keep_secret(self, cell: AuthorCell, region: Region, nodes: list[ast.stmt]) -> None:
        """Note a solution as it was written and in its usual layout, and the formula it ends on."""
        result = getattr(nodes[-1], "value", None)
        parts = [(nodes, SHORT_SOLUTION), ([result] if result else [], SHORT_EXPRESSION)]
        for part, short in parts:
            written = [ast.get_source_segment(cell.source, each) or "" for each in part]
            for text in ("\n".join(written), "\n".join(map(ast.unparse, part))):
                if _size(text) > short:
                    self._secrets.append((text, cell.place(region.begin)))

    def _refuse_repeats(self, visible: list[AuthorCell]) -> None:
        public = [(cell.source, origin) for cell, origin in self.lesson]
        public += [(cell.source, cell) for cell in visible]
        for secret, place in dict.fromkeys(self._secrets):
            pattern = _in_any_layout(secret)
            for text, cell in public:
                if found := pattern.search(text):
                    raise cell.error(
                        f"students would get this, which repeats the solution at {place}.",
                        cell.line_of(max(0, cell.source.rfind(found[0]))),
                    )

    def _validate_statements(self) -> None:
        defined: set[tuple[Role, str]] = set()
        for each in self.statements:
            node, role, name = each.node, each.role, names.defined_by(each.node)
            is_listed = not each.decorators.isdisjoint(_LISTS)
            is_marked = not each.decorators.isdisjoint(("points", "visible"))
            again = (names.binds(node) - names.reads(node, in_functions=False)) & self._exercises
            if again and role is not Role.SOLUTION and not each.is_import:
                raise each.error(f"this sets {min(again)}, which is an exercise. Use another name.")
            if role is Role.VISIBLE and (is_listed or "points" in each.decorators):
                raise each.error(
                    "students would get this. Move it to a cell that is tagged hidden."
                )
            if is_marked and not name.lower().startswith("test"):
                raise each.error(f"the name of a check starts with test_, as in test_{name}.")
            if (is_marked or is_listed) and (role, name) in defined:
                raise each.error(f"{name} is defined twice, so only one would count. Rename one.")
            defined.add((role, name))
            is_assertion = any(isinstance(part, ast.Assert) for part in names.in_own_scope(node))
            if is_assertion and role is Role.EXAMPLE and names.reads(node) & self._exercises:
                raise each.error(
                    "students would get this assertion about an answer. Write it as a check, in a "
                    "cell that is tagged hidden or visible."
                )
        for name, check in self._checked.items():
            if names.owner_of(name) not in self._exercises:
                raise check.error(f"{name} is no exercise. Mark its solution with `{BEGIN}`.")

    # The files of code.

    def _write_code(self) -> None:
        def having(*roles: Role) -> list[Statement]:
            return [each for each in self.statements if each.role in roles]

        hidden = having(Role.HIDDEN)
        support = [each for each in hidden if each.decorators.isdisjoint(_LISTS)]
        solution = _needed(
            having(Role.SETUP, Role.EXAMPLE, Role.SOLUTION),
            lambda each: each.role is not Role.EXAMPLE,
            _free_names(hidden),
        )
        self.files[SOLUTION] = _as_lines(solution)
        self.files[HIDDEN_CHECKS] = _beside(solution, support)
        for decorator, filename in _LISTS.items():
            if answers := [each for each in hidden if decorator in each.decorators]:
                self.files[filename] = _beside(solution, _needed(hidden, answers.__contains__))
        if visible := having(Role.VISIBLE):
            public = [
                each
                for each in self.statements
                if each.role not in (Role.HIDDEN, Role.SOLUTION) or each.is_import
            ]
            needed = _needed(public, visible.__contains__)
            secret = {name for each in self.statements for name in names.binds(each.node)}
            secret -= {name for each in public for name in names.binds(each.node)}
            for each in needed:
                if used := names.reads(each.node) & secret:
                    raise each.error(
                        f"a visible check needs this, but {min(used)} is secret. An answer is "
                        "reached through `student`."
                    )
            self.files[VISIBLE_CHECKS] = _as_lines(needed)


def _statements_in(cell: AuthorCell, role: Role) -> list[Statement]:
    """Parse a cell, less what only Jupyter can run. An example may be broken on purpose."""
    found = []
    for node in statements(cell.source):
        if isinstance(node, Invalid):
            if cell.tag or cell.regions:
                raise cell.error(f"SyntaxError: {node.reason}", node.line)
        elif not (
            names.checked_by(node) or _ONLY_IN_JUPYTER & names.reads(node, in_functions=False)
        ):
            found.append(Statement(cell, node, role))
    return found


def _exercises_named(hidden: list[AuthorCell]) -> dict[str, Statement]:
    """Find each name that the checks give as `exercise=`, with the statement that does."""
    found = [each for cell in hidden if cell.is_code for each in _statements_in(cell, Role.HIDDEN)]
    values = {
        names.root_name(target): value
        for each in found
        for target, value in names.assignments(each.node)
    }
    named = {}
    for each in found:
        for call in ast.walk(each.node):
            if isinstance(call, ast.Call) and names.dotted(call.func)[-1:] == ("points",):
                for given in (word.value for word in call.keywords if word.arg == "exercise"):
                    value = values.get(given.id, given) if isinstance(given, ast.Name) else given
                    for part in getattr(value, "elts", [value]):
                        if isinstance(part, ast.Constant):
                            named[str(part.value)] = each
    return named


def _last_line(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno


def _starts_inside(region: Region, node: ast.stmt) -> bool:
    return node.lineno < region.begin < _last_line(node)


def _assigned_by(node: ast.stmt) -> list[str]:
    """Return the variables that a statement assigns to, in the order of its text."""
    assignments = (
        each
        for each in names.in_own_scope(node)
        if isinstance(each, ast.Assign | ast.AnnAssign | ast.AugAssign)
    )
    return [
        part.id
        for each in assignments
        for part in names.in_own_scope(each)
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store) and part.id != "_"
    ]


def _sets(node: ast.stmt) -> set[str]:
    return names.binds(node) | names.changes(node)


def _free_names(own: list[Statement]) -> set[str]:
    """Return the names that these statements read before any of them has set it."""
    free: set[str] = set()
    bound: set[str] = set()
    for each in own:
        free |= names.reads(each.node) - bound
        bound |= names.binds(each.node)
    return free


def _needed(
    among: list[Statement], is_kept: Callable[[Statement], bool], wanted: Iterable[str] = ()
) -> list[Statement]:
    """Return the statements to keep, and those that set or change what they use, in order."""
    modules = {name for each in among if each.is_import for name in names.binds(each.node)}
    definitions = [each for each in among if isinstance(each.node, names.DEFINITIONS)]
    # A function reads its globals when it is called, so they may be set below it.
    wanted = {
        *wanted,
        *(n for each in filter(is_kept, definitions) for n in names.reads(each.node)),
    }
    kept: list[Statement] = []
    for each in reversed(among):
        node = each.node
        changed = set() if _only_shows(node) else names.changes(node) | names.hands_over(node)
        changed -= modules
        sets_seed = kept and names.has_lasting_effect(node) and "seed" in ast.unparse(node)
        if is_kept(each) or (names.binds(node) | changed) & wanted or sets_seed or _is_star(each):
            kept.append(each)
            wanted |= names.reads(node)
    return kept[::-1]


def _only_shows(node: ast.stmt) -> bool:
    """Tell whether a statement is a call such as `table.plot()`, which changes nothing."""
    match node:
        case ast.Expr(ast.Call(function)):
            return not _SHOWING.isdisjoint(re.findall(r"\.(\w+)", ast.unparse(function)))
    return False


def _is_star(statement: Statement) -> bool:
    return isinstance(statement.node, ast.ImportFrom) and statement.node.names[0].name == "*"


def _beside(solution: list[Statement], own: list[Statement]) -> list[Line]:
    """Write a secret file, below the imports of what it uses from the rest of the notebook."""
    free = _free_names(own)
    imports = [s for s in solution if s.is_import and (names.binds(s.node) & free or _is_star(s))]
    lines = _as_lines(imports)
    defined = {
        name: each for each in solution if not each.is_import for name in names.binds(each.node)
    }
    for name in sorted(free & defined.keys()):
        place = defined[name].cell.place(defined[name].lines[0])
        lines.append(Line(f"from solution import {name}", place))
    return lines + _as_lines(own)


def _as_lines(kept: list[Statement]) -> list[Line]:
    """Write statements as the author did. Only the markers are left out."""
    lines: dict[object, Line] = {}  # statements may share a line
    for each in kept:
        cell, markers = each.cell, {n for begin, end, _ in each.cell.regions for n in (begin, end)}
        if each.is_import:  # by itself, since it may be taken from a secret cell
            lines[each.node] = Line(ast.unparse(each.node), cell.place(each.lines[0]))
        else:
            for number in sorted({*each.lines} - markers):
                lines[cell, number] = Line(cell.lines[number - 1], cell.place(number))
    return list(lines.values())


def _size(text: str) -> int:
    return len("".join(text.split()))


def _in_any_layout(text: str) -> re.Pattern[str]:
    """Make a pattern that finds code however it is spaced, quoted or commented out."""

    def parts() -> Iterator[str]:
        for token in re.findall(r"\w+|[^\w\s#]", text):
            yield "['\"]" if token in "'\"" else re.escape(token)

    return re.compile(r"(?<![\w.])" + r"[\s#>]*".join(parts()) + r"(?!\w|\.\d)")
