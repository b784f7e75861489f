"""Which of a notebook's variables a statement reads, sets and changes."""

import ast
import dis
import re
from collections.abc import Iterator
from types import CodeType

# Code that calls one of these can read any variable.
INTROSPECTION = frozenset({"globals", "locals", "vars", "eval", "exec"})
_ONLY_SHOWS = re.compile(r"(plt|print|display|ax|axes|axs|ax\d|fig)\Z")


def mentioned(code: CodeType) -> set[str]:
    """A quick superset of the global names that code uses. It includes attribute names."""
    names: set[str] = set()
    for each in _with_nested(code):
        names.update(each.co_names)
        names.update(_names_in_magics(each))
    return names


def read_by(code: CodeType) -> set[str]:
    """The variables that a statement needs from earlier ones, or that its functions will read."""
    read = _names_in_magics(code)
    already_set = set()
    for instruction in dis.get_instructions(code):
        if instruction.opname == "STORE_NAME":
            already_set.add(instruction.argval)
        elif instruction.opname in ("LOAD_NAME", "LOAD_GLOBAL", "DELETE_NAME"):
            read |= {instruction.argval} - already_set
    for nested in _with_nested(code):
        if nested is not code:
            read |= _arguments_of(nested, "LOAD_GLOBAL", "LOAD_NAME") - already_set
    return read


def set_by(code: CodeType) -> set[str]:
    """The variables that a top-level statement may bind."""
    return _arguments_of(code, "STORE_NAME", "STORE_GLOBAL")


def changed_in_place(node: ast.AST) -> set[str]:
    """The variables that a statement changes as `a[0] = 1` and `a.sort()` do."""
    changed = set()
    for each in _outside_definitions(node):
        match each:
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                changed.add(root_name(each))
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                changed.add(root_name(method))
    return changed - {""}


def handed_over(node: ast.AST) -> set[str]:
    """The variables passed to a call that is made for its effect, as in `shuffle(rows)`."""
    handed: set[str] = set()
    for each in _outside_definitions(node):
        match each:
            case ast.Expr(value=ast.Call(func=function, args=arguments)):
                if not _ONLY_SHOWS.match(root_name(function)):
                    handed.update(map(root_name, arguments))
    return handed - {""}


def root_name(node: ast.AST) -> str:
    """The `a` of `a.b[0].c`, or nothing if the expression starts with no name."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _outside_definitions(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _outside_definitions(child)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    waiting = [code]
    while waiting:
        yield (each := waiting.pop())
        waiting += (constant for constant in each.co_consts if type(constant) is CodeType)


def _arguments_of(code: CodeType, *operations: str) -> set[str]:
    return {each.argval for each in dis.get_instructions(code) if each.opname in operations}


def _names_in_magics(code: CodeType) -> set[str]:
    """IPython turns `%time y = f(x)` into a call with the Python in a string."""
    if "get_ipython" not in code.co_names:
        return set()
    texts = (constant for constant in code.co_consts if isinstance(constant, str))
    return {name for text in texts for name in re.findall(r"[^\W\d]\w*", text)}
