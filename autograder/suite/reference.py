"""The answers in reference/<id>/: the solution, named mistakes and right alternatives."""

import ast
import linecache
import re
import sys
import traceback
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from autograder.checks.answers import ANSWER_TAG
from autograder.errors import UserError

SOLUTION = "solution.py"
SEED = "seed.txt"
LISTS = ("mistakes.py", "alternatives.py")


@dataclass(frozen=True)
class ListedAnswer:
    name: str
    exercise: str
    hint: str | None  # None for a right answer
    function: Any
    path: Path

    def source(self) -> str:
        """This answer as a student would write it: what it needs, then the definition."""
        pieces = definition_in(self.path, self.name)
        own_name = re.compile(rf"(?<![\w.]){self.exercise}\b")
        if self.exercise in _names_in(ast.parse("\n".join(pieces))):  # it builds on the solution
            pieces = [own_name.sub(r"right_\g<0>", piece) for piece in pieces]
            pieces.insert(0, f"right_{self.exercise} = {self.exercise}")
        pieces[-1] = re.sub(rf"\b{self.name}\b", self.exercise, pieces[-1], count=1)
        return "\n\n\n".join(pieces)

    @property
    def where(self) -> str:
        text = self.path.read_text(encoding="utf-8-sig")
        line = next(n.lineno for n in _statements(text) if getattr(n, "name", "") == self.name)
        return f"{shown_path(self.path)}:{line}"


def definition_in(path: Path, name: str, without: Collection[str] = ()) -> list[str]:
    """The statements of a file that `name` needs, and last its own. `without` are left out."""
    text = path.read_text(encoding="utf-8-sig")
    lines, body = text.split("\n"), _statements(text)
    node = next(each for each in reversed(body) if getattr(each, "name", None) == name)
    support = [each for each in body if _is_support(each) and not _names_bound(each) & {name}]
    support = [each for each in support if getattr(each, "name", None) not in without]
    wanted = _names_in(node)
    for _ in support:  # a helper may need another
        wanted |= {n for each in support if wanted & _names_bound(each) for n in _names_in(each)}
    needed = [ast.unparse(each) for each in support if wanted & _names_bound(each)]
    is_labelled = not _is_support(node)
    decorators = [] if is_labelled else getattr(node, "decorator_list", [])
    first = min(each.lineno for each in (node, *decorators))
    return [*needed, "\n".join(lines[first - 1 : node.end_lineno])]


@lru_cache(maxsize=8)
def _statements(text: str) -> list[ast.stmt]:
    return ast.parse(text).body


@lru_cache(maxsize=1024)
def _is_support(node: ast.stmt) -> bool:
    """In a submission, the solution's names are the student's own functions."""
    if isinstance(node, ast.ImportFrom):
        return (node.module or "").split(".")[0] not in ("solution", "autograder")
    decorators = map(ast.unparse, getattr(node, "decorator_list", ()))
    return not any(each.startswith(("mistake(", "alternative(")) for each in decorators)


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _names_bound(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).split(".")[0] for alias in node.names}
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    return {
        each.id
        for each in ast.walk(node)
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }


@dataclass(frozen=True)
class Reference:
    namespace: dict[str, Any]
    answers: list[ListedAnswer]
    seed: str

    def replacing(self, answer: ListedAnswer) -> dict[str, Any]:
        return self.namespace | {answer.exercise: answer.function}


def load_reference(secret: Path) -> Reference:
    for name, purpose in ((SOLUTION, "a right answer to each exercise"), (SEED, "any secret text")):
        if not (secret / name).is_file():
            raise UserError(f"{shown_path(secret / name)} is missing. It holds {purpose}.")
    with importable(secret):
        solution = sys.modules["solution"] = _run(secret / SOLUTION)
        answers = [
            ListedAnswer(name, label.exercise, label.hint, value, path)
            for path in (secret / name for name in LISTS)
            if path.is_file()
            for name, value in vars(_run(path)).items()
            if (label := getattr(value, "__dict__", {}).get(ANSWER_TAG))
        ]
    return Reference(
        vars(solution), answers, (secret / SEED).read_text(encoding="utf-8-sig").strip()
    )


def _run(path: Path) -> ModuleType:
    """From source every time: cached bytecode misses an edit made within the same second."""
    module = sys.modules[path.stem] = ModuleType(path.stem)
    module.__file__ = str(path)
    linecache.checkcache(str(path))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise UserError(located(error, path)) from None
    return module


def located(error: BaseException, path: Path, line: int | None = None) -> str:
    """An author's error, at the last line of their file that it passed through."""
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if each.filename == str(path)
    ]
    line = frames[-1].lineno if frames else getattr(error, "lineno", line)
    text = getattr(error, "msg", None) or str(error)
    return f"{shown_path(path)}:{line or 1}: {type(error).__name__}{': ' if text else ''}{text}"


def shown_path(path: Path) -> str:
    return "/".join(path.parts[-3:])


def shipped_beside(folder: Path) -> Path:
    """Where the data files and helper modules are, for the checks in `folder`."""
    public = folder.parent.parent / "assignments" / folder.name
    return public if folder.parent.name == "reference" and public.is_dir() else folder


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Let a check use its assignment's data and helper modules, and forget them afterwards."""
    folders = [str(folder), str(shipped_beside(folder))]
    before, bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path[:0] = folders
    sys.dont_write_bytecode = True
    try:
        with chdir(shipped_beside(folder)):
            yield
    finally:
        sys.dont_write_bytecode = bytecode
        for each in folders:
            sys.path.remove(each)
        for name in set(sys.modules) - before:
            if str(Path(vars(sys.modules[name]).get("__file__") or "").parent) in folders:
                del sys.modules[name]
