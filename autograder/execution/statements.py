"""A cell's source as top-level statements, so that one bad line spoils no other."""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

COMPILE_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as in a kernel

_WRAPPING_MAGIC = re.compile(r"\A(\s*)%%(?:time|timeit|capture|prun)\b.*")
# In a cell of one line, IPython needs no % before a magic.
_BARE_MAGIC = re.compile(r"\A(\s*)((?:pip|conda|cd|ls|run|load_ext|matplotlib) +[^\s=(].*\s*)\Z")
_BLOCK_START = re.compile(r"(?![\s#)\]}]|(?:else|elif|except|finally)\b).")
_DEFINITION = re.compile(r"^[ \t]*(?:def|class)\s+(\w+)", re.MULTILINE)
_UNFINISHED = re.compile("never closed|triple|EOF")
_MAX_JOINED_BLOCKS = 200
_transform = TransformerManager().transform_cell


class Invalid(NamedTuple):
    """Lines that are not Python."""

    line: int
    reason: str
    defines: str  # the function or class that they were meant to define, if any


class Caution(IntEnum):
    """How much of a notebook runs. It rises each time that the notebook is stopped too often."""

    NONE = 0  # everything
    NO_ACTIONS = 1  # imports, definitions and assignments
    NO_CALLS = 2  # the same, less the assignments that call something


def statements(source: str) -> Iterator[ast.stmt | Invalid]:
    """Split a cell into statements. `import a, b` becomes two, so `b` survives a missing `a`."""
    source = _WRAPPING_MAGIC.sub(r"\1", source)
    source = _BARE_MAGIC.sub(r"\1%\2", source)
    try:
        found: list[ast.stmt | Invalid] = list(_parse(source, 0))
    except Exception:  # IPython's transformer raises all sorts
        found = list(_salvage(source))
    for node in found:
        if isinstance(node, ast.Import | ast.ImportFrom) and len(node.names) > 1:
            for name in node.names:
                single = copy.copy(node)
                single.names = [name]
                yield single
        else:
            yield node


def _parse(source: str, lines_before: int) -> list[ast.stmt]:
    """Parse Python, or failing that IPython, with line numbers counted from the cell's top."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        # IPython drops leading blank lines, which would shift every line number.
        blank = source[: len(source) - len(source.lstrip())].count("\n")
        tree = ast.parse("\n" * blank + _transform(source))
    if lines_before:
        ast.increment_lineno(tree, lines_before)
    return tree.body


def _salvage(source: str) -> Iterator[ast.stmt | Invalid]:
    """Parse a cell with a syntax error block by block. A block starts at an unindented line."""
    lines = source.split("\n")
    later_starts = [i for i, line in enumerate(lines) if i and _BLOCK_START.match(line)]
    starts = [0, *later_starts, len(lines)]
    block = 0
    while block < len(starts) - 1:
        found, used = _parse_blocks(lines, starts[block : block + _MAX_JOINED_BLOCKS])
        yield from found
        block += used


def _parse_blocks(lines: list[str], starts: list[int]) -> tuple[Sequence[ast.stmt | Invalid], int]:
    """The statements of the first block, and the number of blocks that they take up.

    A decorator, a bracket or a long string can run on into the next blocks, which are then joined.
    """
    first = starts[0]
    errors = []
    for count, end in enumerate(starts[1:], 1):
        text = "\n".join(lines[first:end])
        try:
            return _parse(text, first), count
        except Exception as error:
            reason = getattr(error, "msg", None) or str(error) or "too deeply nested"
            line = first + (getattr(error, "lineno", None) or 1)
            defined = _DEFINITION.search(text)
            errors.append(Invalid(line, reason, defined[1] if defined else ""))
            if not (text.startswith("@") or _UNFINISHED.search(reason)):
                break
    return errors[:1], 1


def bound_by(node: ast.stmt) -> str:
    """The one name that a statement defines, imports or assigns to, if there is one."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name.partition(".")[0]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def is_stub(node: ast.stmt) -> bool:
    """Whether a statement defines a name, and leaves all the work to the student.

    That is `name = ...`, or a function that only raises NotImplementedError, or a class whose
    public methods all do.
    """
    if isinstance(node, ast.ClassDef):
        methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
        public = [each for each in methods if not each.name.startswith("_")] or methods
        return bool(public) and all(map(is_stub, public))
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return isinstance(node.value, ast.Constant) and node.value.value is ...
    if not isinstance(node, ast.FunctionDef):
        return False
    match node.body[1:] if ast.get_docstring(node, clean=False) else node.body:
        case [ast.Raise(exc=ast.Name(id=name) | ast.Call(func=ast.Name(id=name)))]:
            return name == "NotImplementedError"
    return False


def needed(node: ast.stmt, caution: Caution) -> bool:
    """Whether a statement still runs at this level of caution."""
    definitions = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    if caution == Caution.NONE or isinstance(node, definitions):
        return True
    inside = list(ast.walk(node))
    if isinstance(node, ast.Assign | ast.AnnAssign):
        calls_something = any(isinstance(each, ast.Call) for each in inside)
        return caution == Caution.NO_ACTIONS or not calls_something
    return caution == Caution.NO_ACTIONS and any(isinstance(each, definitions) for each in inside)
