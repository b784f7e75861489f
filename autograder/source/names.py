"""What one statement does with names: which it binds, changes, reads, imports and checks.

A student's syntax tree can be deeper than Python's stack, so every walk here is a loop.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from autograder.source.statements import parse

Path = tuple[str, ...]  # a dotted name, in its parts

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
IMPORTS = (ast.Import, ast.ImportFrom)
# Code that calls one of these can read any variable.
INTROSPECTION = frozenset({"globals", "locals", "vars", "eval", "exec"})
_LASTING_CALL = re.compile(
    r"(^|\.)(\w*seed|set_option|path\.(append|insert)|chdir|mkdir|makedirs|dump|write\w*"
    r"|save(?!fig)\w*|to_(csv|json|excel|parquet|pickle)|extractall)\Z"
)
_ARITHMETIC = (
    *(ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop),
    *(ast.Name, ast.Load, ast.Constant, ast.arguments, ast.arg),
)
_ONLY_SHOWS = re.compile(r"(plt|sns|print|display|check|ax|axes|axs|ax\d|fig)\Z")


def binds(node: ast.AST) -> set[str]:
    """Return the names that a statement may bind in its own scope, however that is spelled."""
    if isinstance(node, DEFINITIONS):
        return {node.name}
    names: set[str] = set()
    declared_only: set[ast.AST] = set()
    for each in in_own_scope(node):
        match each:
            case ast.Name(name, ast.Store()) if each not in declared_only:
                names.add(name)
            case ast.AnnAssign(target=target, value=None):
                declared_only.add(target)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.alias(name, alias) if name != "*":
                names.add(alias or name.partition(".")[0])
            case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                names.add(name)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                inner = ast.walk(each)
                names.update(n.target.id for n in inner if isinstance(n, ast.NamedExpr))
    return names


def defined_by(node: ast.stmt) -> str:
    """Return the name of a function, a class or a single import. Other statements give ""."""
    return next(iter(binds(node)), "") if isinstance(node, DEFINITIONS + IMPORTS) else ""


def computes(node: ast.stmt) -> bool:
    """Tell whether a statement does more than define or import something, or call `check`."""
    return not (isinstance(node, DEFINITIONS + IMPORTS) or checked_by(node))


@lru_cache(maxsize=256)
def is_arithmetic(lambda_source: str) -> bool:
    """Tell whether a lambda makes a new value with operators alone, and so calls nothing."""
    match parse(lambda_source).body:
        case [ast.Expr(ast.Lambda(body=ast.BinOp() | ast.UnaryOp()) as function)]:
            return all(isinstance(each, _ARITHMETIC) for each in list(ast.walk(function))[1:])
    return False


def changes(node: ast.AST) -> set[str]:
    """Return the variables that a statement changes as `a[0] = 1`, `a.sort()` and `del a` do."""
    changed = set()
    for each in in_own_scope(node):
        match each:
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                changed.add(root_name(each))
            case ast.Name(name, ast.Del()):
                changed.add(name)
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                changed.add(root_name(method))
    return changed - {""}


def declares_global(node: ast.AST) -> set[str]:
    """Return the variables that a statement's functions may set when they are called."""
    return {name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names}


def hands_over(node: ast.AST) -> set[str]:
    """Return the variables passed to a call that is made for its effect, as in `shuffle(rows)`."""
    handed: set[str] = set()
    for each in in_own_scope(node):
        match each:
            case ast.Expr(ast.Call(function, arguments, keywords)):
                if not _ONLY_SHOWS.match(root_name(function)):
                    handed.update(map(root_name, (*arguments, *(each.value for each in keywords))))
    return handed - {""}


def has_lasting_effect(node: ast.AST) -> bool:
    """Tell whether a statement acts through no variable, by setting a seed or writing a file."""
    for each in in_own_scope(node):
        match each:
            case ast.Call(ast.Attribute(attr="run_cell_magic"), [ast.Constant("writefile"), *_]):
                return True
            case ast.Expr(ast.Call(function)):
                name = ".".join(dotted(function)) or getattr(function, "attr", "")
                # A `path` that the statement has made itself is no `sys.path`.
                is_own_list = name.startswith("path.") and "path" in _new_lists(node)
                if _LASTING_CALL.search(name) and not is_own_list:
                    return True
    return False


def _new_lists(node: ast.AST) -> set[str]:
    """Return the variables that a statement sets to a new list."""
    pairs = (pair for each in in_own_scope(node) for pair in assignments(each))
    return {root_name(target) for target, value in pairs if isinstance(value, ast.List)}


def reads(node: ast.AST, *, in_functions: bool = True) -> set[str]:
    """Return the global names that a statement reads, or that its functions will when called."""
    names = set()
    waiting: list[tuple[ast.AST, frozenset[str]]] = [(node, frozenset())]  # with the local names
    while waiting:
        each, local = waiting.pop()
        outer: Iterable[ast.AST] = ast.iter_child_nodes(each)
        inner: list[ast.AST] = []  # the parts that see further local names
        added: set[str] = set()
        if isinstance(each, ast.Name):
            if not isinstance(each.ctx, ast.Store) and each.id not in local:
                names.add(each.id)
            continue
        if isinstance(each, ast.AugAssign):
            names |= {root_name(each.target)} - local - {""}
        elif isinstance(each, FUNCTIONS):
            outer = [each.args, *getattr(each, "decorator_list", ())]
            if in_functions:
                inner, added = body_of(each), locals_of(each)
        elif isinstance(each, COMPREHENSIONS):
            outer, inner = [each.generators[0].iter], list(outer)
            added = {name for clause in each.generators for name in binds(clause.target)}
        elif isinstance(each, ast.For):
            outer, inner = [each.target, each.iter, *each.orelse], [*each.body]
            added = binds(each.target)
        elif text := _text_of_magic(each):
            names.update(re.findall(r"[^\W\d]\w*", text))
        waiting += [(part, local) for part in outer]
        if inner:
            hidden = local | added
            waiting += [(part, hidden) for part in inner]
    return names


def body_of(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[ast.AST]:
    return [*function.body] if isinstance(function.body, list) else [function.body]


def locals_of(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> set[str]:
    """Return a function's parameters, and the variables that it binds for itself."""
    names = {each.arg for each in ast.iter_child_nodes(function.args) if isinstance(each, ast.arg)}
    return names.union(*map(binds, body_of(function))) - declares_global(function)


def assignments(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """Pair each target of an assignment with its value. Other statements have none.

    `a: int = 1` gives the same pair as `a = 1`, and `a, b = 1, 2` gives two.
    """
    match node:
        case ast.Assign(targets, value):
            waiting = [(target, value) for target in targets]
        case ast.AnnAssign(target, value=ast.expr() as value):
            waiting = [(target, value)]
        case _:
            return []
    pairs = []
    for left, right in waiting:  # grows as tuples are taken apart
        lefts, rights = _entries(left), _entries(right)
        if lefts and len(lefts) == len(rights):
            waiting += zip(lefts, rights, strict=True)
        else:
            pairs.append((left, right))
    return pairs


def _entries(node: ast.expr) -> list[ast.expr]:
    entries = node.elts if isinstance(node, ast.Tuple | ast.List) else []
    return [] if any(isinstance(each, ast.Starred) for each in entries) else entries


def imports(node: ast.AST) -> Iterator[str]:
    """Yield the modules that a statement imports, even inside a function.

    `from a import b` gives `a` and `a.b`, since `b` may be a module.
    """
    for each in ast.walk(node):
        if isinstance(each, ast.Import):
            yield from (alias.name for alias in each.names)
        elif isinstance(each, ast.ImportFrom) and each.module and not each.level:
            yield each.module
            yield from (f"{each.module}.{alias.name}" for alias in each.names)


def checked_by(node: ast.AST) -> str:
    """Return the exercise that a statement such as `check("name")` checks, or else ""."""
    match node:
        case ast.Expr(ast.Call(function, [argument], []) | ast.Call(function, [], [argument])):
            if dotted(function)[-1:] == ("check",):
                match argument.value if isinstance(argument, ast.keyword) else argument:
                    case ast.Constant(str(name)) | ast.Name(name):
                        return name
    return ""


def owner_of(exercise: str) -> str:
    """Return the top-level name that holds an exercise: its own, or for a method its class's.

    A method is named `Class-method`, since nbgrader allows no dot in the name of a cell.
    """
    return exercise.partition("-")[0]


def owners_of(exercises: Iterable[str]) -> list[str]:
    """Return the top-level names that hold these exercises, each once."""
    return list(dict.fromkeys(map(owner_of, exercises)))


def method_of(exercise: str) -> str:
    """Return the name of the method that an exercise is, or "" if it is none."""
    return exercise.partition("-")[2]


def dotted(node: ast.AST) -> Path:
    """Return the parts of an expression like a.b or getattr(a, "b"). Any other gives ()."""
    parts: list[str] = []
    while True:
        match node:
            case ast.Name(name):
                return (name, *reversed(parts))
            case ast.Attribute(owner, attribute) | ast.Call(
                ast.Name("getattr"), [owner, ast.Constant(str(attribute))]
            ):
                parts.append(attribute)
                node = owner
            case _:
                return ()


def root_name(node: ast.AST) -> str:
    """Return the `a` of `a.b[0].c`, or "" if the expression starts with no name."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def in_own_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a tree in the order of its text, without entering what has names of its own."""
    waiting = [node]
    while waiting:
        yield (each := waiting.pop())
        if not isinstance(each, (*DEFINITIONS, ast.Lambda, *COMPREHENSIONS)):
            waiting += reversed([*ast.iter_child_nodes(each), *_timed_by(each)])


def in_loops(nodes: Iterable[ast.AST]) -> set[ast.AST]:
    """Return the loops among these nodes, with all that is inside them."""
    loops = (each for each in nodes if isinstance(each, ast.For | ast.While))
    return {each for loop in loops for each in ast.walk(loop)}


def _text_of_magic(node: ast.AST) -> str:
    """IPython turns `%time y = f(x)` into a call with the Python in a string."""
    if isinstance(node, ast.Call):
        match node.func, node.args[-1:]:
            case ast.Attribute(ast.Call(ast.Name("get_ipython"))), [ast.Constant(str(text))]:
                return text
    return ""


def _timed_by(node: ast.AST) -> list[ast.stmt]:
    """Return the statements that a `%time` runs."""
    if (text := _text_of_magic(node)) and isinstance(node, ast.Call):
        match node.args[0]:
            case ast.Constant("time"):
                with suppress(SyntaxError, ValueError):
                    return ast.increment_lineno(parse(text), node.lineno - 1).body
    return []
