"""A cell's source as top-level statements, so that one bad line spoils no other."""

import ast
import copy
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

COMPILE_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as in a kernel

_WRAPPING_MAGIC = re.compile(r"\A(\s*)%%(?:time|timeit|capture|prun)\b.*")
# In a cell of one line, IPython needs no % before a magic.
_BARE_MAGIC = re.compile(r"\A(\s*)((?:pip|conda|cd|ls|run|load_ext|matplotlib) +[^\s=(].*\s*)\Z")
_BLOCK_START = re.compile(r"(?![\s#)\]}]|(?:else|elif|except|finally)\b).")
_DEFINITION = re.compile(r"^[ \t]*(?:def|class)\s+(\w+)|\A(\w+) *(?::[^=\n]*)?=(?!=)", re.M)
_UNFINISHED = re.compile("never closed|triple|EOF")
_MAX_JOINED_BLOCKS = 200
# The first line of a statement at the margin that gives something a name.
_NAMING_LINE = re.compile(
    r"""^(?:@.*\n){0,10}
    (?: (?:async\ +def|def|class)\ +(?P<defined>\w+)
      | (?:from\ +\S+\ +)?import\ +(?P<imported>.*)
      | (?P<assigned>\w[\w,\ ]*)(?::[^=\n]*)?=(?!=) )""",
    re.MULTILINE | re.VERBOSE,
)


class Invalid(NamedTuple):
    """Lines that are not Python."""

    line: int
    reason: str
    defines: str  # the name that they were meant to define, if any


class Passage(NamedTuple):
    """Text from one line that gives something a name up to the next such line."""

    names: list[str]
    is_import: bool
    start: int  # an index into the whole text
    end: int


def valid_statements(source: str) -> list[ast.stmt]:
    """Return a cell's statements, without the lines that are not Python."""
    return [each for each in statements(source) if isinstance(each, ast.stmt)]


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


def parse(source: str) -> ast.Module:
    """Parse plain Python, without the warnings that it may get for a backslash in a string."""
    if "\\" not in source:
        return ast.parse(source)
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


@cache
def _ipython_to_python() -> Callable[[str], str]:
    from IPython.core.inputtransformer2 import TransformerManager  # slow to import

    return TransformerManager().transform_cell


def _parse(source: str, lines_before: int) -> list[ast.stmt]:
    """Parse Python, or failing that IPython, with line numbers counted from the cell's top."""
    try:
        tree = parse(source)
    except SyntaxError:
        # IPython drops leading blank lines, which would shift every line number.
        blank = source[: len(source) - len(source.lstrip())].count("\n")
        tree = parse("\n" * blank + _ipython_to_python()(source))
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
            errors.append(Invalid(line, reason, defined[1] or defined[2] if defined else ""))
            if not (text.startswith("@") or _UNFINISHED.search(reason)):
                break
    return errors[:1], 1


@lru_cache(maxsize=64)  # the lesson's own cells are in every notebook
def passages(source: str) -> list[Passage]:
    """Cut text that need not parse at each line that defines, assigns or imports a name.

    Manual grades are stored with a digest of these passages, so the cuts must not move.
    """
    found = list(_NAMING_LINE.finditer(source))
    ends = [each.start() for each in found[1:]] + [len(source)]
    return [
        Passage(
            re.findall(r"\w+", each[each.lastgroup or 0]),
            each.lastgroup == "imported",
            each.start(),
            end,
        )
        for each, end in zip(found, ends, strict=False)
    ]
