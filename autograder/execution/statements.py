"""A cell's source as top-level statements, so that one bad line spoils no other."""

import ast
import copy
import re
from collections.abc import Iterator
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

_WRAPPING_MAGIC = re.compile(r"\A(\s*)%%(?:time|timeit|capture|prun)\b.*")
_BLOCK_START = re.compile(r"(?![\s#)\]}]|(?:else|elif|except|finally)\b).")
_DEFINITION = re.compile(r"^[ \t]*(?:def|class)\s+(\w+)", re.MULTILINE)
_MAX_JOINED_BLOCKS = 200
_transform = TransformerManager().transform_cell


class Invalid(NamedTuple):
    """Lines that are not Python."""

    line: int
    reason: str
    defines: str


def statements(source: str) -> Iterator[ast.stmt | Invalid]:
    source = _WRAPPING_MAGIC.sub(r"\1", source)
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
    try:
        tree = ast.parse(source)
    except SyntaxError:
        # IPython drops leading blank lines, which would shift every line number.
        blank = source[: len(source) - len(source.lstrip())].count("\n")
        tree = ast.parse("\n" * blank + _transform(source))
    return (ast.increment_lineno(tree, lines_before) if lines_before else tree).body


def _salvage(source: str) -> Iterator[ast.stmt | Invalid]:
    """Cut at unindented lines, and join the pieces that belong together, such as a long string."""
    lines = source.split("\n")
    starts = [0, *(i for i, line in enumerate(lines) if i and _BLOCK_START.match(line)), len(lines)]
    block = 0
    while block < len(starts) - 1:
        first = starts[block]
        invalid = None
        for end in range(block + 1, min(block + _MAX_JOINED_BLOCKS, len(starts))):
            text = "\n".join(lines[first : starts[end]])
            try:
                yield from _parse(text, first)
                block = end
                break
            except Exception as error:
                reason = getattr(error, "msg", None) or str(error) or "too deeply nested"
                line = first + (getattr(error, "lineno", None) or 1)
                defined = _DEFINITION.search(text)
                invalid = invalid or Invalid(line, reason, defined[1] if defined else "")
                if not (text.startswith("@") or re.search("never closed|triple|EOF", reason)):
                    break
        if invalid and starts[block] == first:
            yield invalid
            block += 1


def bound_by(node: ast.stmt) -> str:
    """The one name that a statement defines, imports or assigns to, if there is one."""
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name.partition(".")[0]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def needed(node: ast.stmt, caution: int) -> bool:
    """The more often a notebook has had to be stopped, the less of it runs."""
    if caution == 0 or isinstance(node, ast.Import | ast.ImportFrom):
        return True
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return True
    inside = list(ast.walk(node))
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return caution == 1 or not any(isinstance(each, ast.Call) for each in inside)
    definitions = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    return caution == 1 and any(isinstance(each, definitions) for each in inside)
