"""Tells whether a hidden check may draw on secret data, which no recording may then hold.

Data can be scaled, joined or shuffled on its way into a call, so a search of the recorded values
would miss it. We read the code that the check needs instead, and count as data whatever is written
out there and is not in the lesson: a text, a number of three or more digits, and a longer list. An
alphabet is no data, and the text of a formula is read as code.
"""

import ast
import re
import string
from collections.abc import Iterator

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import HIDDEN_CHECKS, SOLUTION, files_under, shown_line
from autograder.source.definitions import needed_by, statements_of
from autograder.source.names import DEFINITIONS, computes, defined_by, dotted, owner_of, reads
from autograder.suite.check import Check

MAX_DIGITS = 2  # significant ones; such a number is a size or a rate
MAX_LISTED = 5  # constants in one list, tuple, set or dict
MAX_QUOTED = 40  # characters
_AS_USUAL = {"student", "reference", "exercise"}
_RANGES = ("integers", "floats", "uniform", "range")  # their arguments are bounds
_SEEDED = ("default_rng", "RandomState", "Random", "seed")  # a fixed seed stands for its numbers
_SETTINGS = ("up_to", "rtol", "atol", "match", "dtype", "min_value", "max_value")
_NO_INPUTS = ("example", "points", "settings")  # an `@example` is never recorded
_ALPHABETS = (string.ascii_lowercase, string.digits + "0", "aeiouy", "acgt", "acgu")
# Other usual ways to write the bases, and the amino acids. A part of one may be a codon or a key.
_WHOLE_ALPHABETS = ("acgtn", "atcg", "atgc", "aucg", "augc", "acdefghiklmnpqrstvwy")
_DISPLAYS = (ast.List, ast.Tuple, ast.Set, ast.Dict)


def secret_data_of(check: Check, assignment: Lesson) -> str:
    """Say what secret a check may draw on, or return "" if there is none."""
    secret = assignment.secret
    hidden = statements_of((secret / HIDDEN_CHECKS).read_text(encoding="utf-8-sig"))
    solution = (secret / SOLUTION).read_text(encoding="utf-8-sig")
    needed = _needed_for(check, hidden)
    code = "\n".join([*map(ast.unparse, needed), solution])
    names = ["__file__", "reference/"]
    for path in files_under(secret):
        is_helper = path.suffix == ".py" and path.name != SOLUTION
        names += [f"import {path.stem}", f"from {path.stem} "] if is_helper else [path.name]
    has_fixtures = check.fixtures.keys() - _AS_USUAL
    if any(name in code for name in names) or (has_fixtures and (secret / "conftest.py").exists()):
        return "a secret file"

    from_solution = _needed_of_solution(needed, statements_of(solution), assignment)
    if used := {*assignment.variables} & _names_in([*needed, *from_solution]):
        return f"the answer to {min(used)}"
    public = _squeezed("\n".join(cell.source for cell in assignment.cells))
    for name, statements in ((HIDDEN_CHECKS, needed), (SOLUTION, from_solution)):
        for node in (each for statement in statements for each in _data_in(statement)):
            written = node.value if isinstance(node, ast.Constant) else ast.unparse(node)[1:-1]
            if _squeezed(str(written)) not in public:
                value = ast.unparse(node)
                value = value if len(value) <= MAX_QUOTED else f"{value[:MAX_QUOTED]}..."
                return f"`{value}` at {shown_line(secret / name, node.lineno)}"
    return ""


def _needed_for(check: Check, body: list[ast.stmt]) -> list[ast.stmt]:
    """Return a check's definition with the statements and fixtures that it uses."""
    name = re.split(r"::|\[", check.id)[0]
    own = [each for each in body if defined_by(each) == name]
    if not own:
        return body
    for fixture in filter(_is_fixture, body):
        if check.fixtures.keys() - _AS_USUAL or "autouse" in ast.unparse(fixture):
            own.append(fixture)
    # A call at the margin may fill any list.
    own += [each for each in body if isinstance(each, ast.Expr) and computes(each)]
    return [*needed_by(own, body), *own]


def _is_fixture(node: ast.stmt) -> bool:
    return any("fixture" in ast.unparse(each) for each in getattr(node, "decorator_list", ()))


def _needed_of_solution(
    needed: list[ast.stmt], solution: list[ast.stmt], assignment: Lesson
) -> list[ast.stmt]:
    """Return the solution's variables and helpers that these statements use."""
    answers = {*map(owner_of, assignment.exercises)}
    support = [
        each
        for each in solution
        if not (isinstance(each, DEFINITIONS) and defined_by(each) in answers)
    ]
    uses = [ast.Expr(ast.Name(name, ast.Load())) for name in _names_in(needed)]
    return needed_by([*uses], support)


def _names_in(statements: list[ast.stmt]) -> set[str]:
    """Name the globals that statements read, and what they take from the solution."""
    names = {name for each in statements for name in reads(each)}
    for node in (part for each in statements for part in ast.walk(each)):
        match dotted(node), node:
            case ("reference" | "solution" | "student", name, *_), _:
                names.add(name)
            case _, ast.ImportFrom("solution", imported):
                names |= {each.name for each in imported}
    return names


def _data_in(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the constants and the lists of them that may be data."""
    called = dotted(node.func)[-1:] if isinstance(node, ast.Call) else ()
    match node:
        case ast.Expr(ast.Constant()) | ast.Raise():
            return
        case ast.Assert(test):
            yield from _data_in(test)
            return
        case ast.keyword(name) if name in _SETTINGS:
            return
        case ast.Call() if called and called[0] in _NO_INPUTS:
            return
        case ast.Call(args=bounds) if called and called[0] in _RANGES:
            if not any(isinstance(part, _DISPLAYS) for each in bounds for part in ast.walk(each)):
                return
        case ast.Call(args=[ast.Constant()]) if called and called[0] in _SEEDED:
            yield node
        case ast.Call(args=[ast.Constant(str() as source)]) if called == ("formula",):
            for each in (part for code in statements_of(source) for part in _data_in(code)):
                yield ast.copy_location(each, node)
            for keyword in node.keywords:
                yield from _data_in(keyword)
            return
        case ast.Compare(ast.Name("exercise")):
            return
        case ast.Constant(str() as text) if _is_alphabet(text):
            return
        case ast.Constant(str() | bytes()):
            yield node
        case ast.Constant(int() | float() | complex() as number):
            if float(f"{abs(number):.{MAX_DIGITS}g}") != abs(number):
                yield node
        case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() if _listed(node) > MAX_LISTED:
            yield node
    for child in ast.iter_child_nodes(node):
        yield from _data_in(child)


def _is_alphabet(text: str) -> bool:
    """Recognise characters to draw from, such as "abcABC ,.": each once, and in the usual order."""
    runs = re.findall(r"[a-z]+|[A-Z]+|[0-9]+|[^\W_]", text)
    is_in_order = all(
        run in _WHOLE_ALPHABETS or any(run in each for each in _ALPHABETS)
        for run in map(str.lower, runs)
    )
    # Single letters and digits are in order too, and may be an answer key: "b, d, a".
    return is_in_order and all(len(run) > 2 for run in runs) and len(set(text)) == len(text)


def _listed(display: ast.AST) -> int:
    """Count the constants that are items of a display, or of those inside it."""
    inner = (each for each in ast.walk(display) if isinstance(each, _DISPLAYS))
    items = (item for each in inner for item in ast.iter_child_nodes(each))
    return sum(isinstance(getattr(item, "operand", item), ast.Constant) for item in items)


def _squeezed(text: str) -> str:
    return re.sub(r"""[\s'"]""", "", text)
