"""The answers in reference/<id>/: the solution, named mistakes and right alternatives."""

import ast
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from autograder.checks.answers import LABEL
from autograder.errors import UserError

SOLUTION = "solution.py"
SEED = "seed.txt"
LISTS = ("mistakes.py", "alternatives.py")


@dataclass(frozen=True)
class Answer:
    name: str
    exercise: str
    hint: str | None  # None for a right answer
    function: Any
    path: Path

    def source(self) -> str:
        """This answer as a student would write it: what it needs, then the definition."""
        text = self.path.read_text(encoding="utf-8-sig")
        lines = text.split("\n")
        tree = ast.parse(text)
        node = next(each for each in tree.body if getattr(each, "name", None) == self.name)
        kept = [each for each in tree.body if each is not node and _is_support(each)]
        wanted = _names_in(node)
        pieces = []
        for each in reversed(kept):
            if wanted & _names_bound(each):
                wanted |= _names_in(each)
                pieces.append(ast.unparse(each))
        pieces = [*reversed(pieces), "\n".join(lines[node.lineno - 1 : node.end_lineno])]
        if self.exercise in wanted:  # it builds on the solution, which it is about to replace
            pieces = [re.sub(rf"(?<![\w.]){self.exercise}\b", r"right_\g<0>", p) for p in pieces]
            pieces.insert(0, f"right_{self.exercise} = {self.exercise}")
        pieces[-1] = re.sub(rf"\b{self.name}\b", self.exercise, pieces[-1], count=1)
        return "\n\n".join(pieces)

    @property
    def where(self) -> str:
        text = self.path.read_text(encoding="utf-8-sig")
        line = next(n.lineno for n in ast.parse(text).body if getattr(n, "name", "") == self.name)
        return f"{shown_path(self.path)}:{line}"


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
    return {node.name} if isinstance(node, ast.FunctionDef | ast.ClassDef) else _names_in(node)


@dataclass(frozen=True)
class Reference:
    namespace: dict[str, Any]
    answers: list[Answer]
    seed: str

    def replacing(self, answer: Answer) -> dict[str, Any]:
        return self.namespace | {answer.exercise: answer.function}


def load_reference(secret: Path) -> Reference:
    for name, purpose in ((SOLUTION, "a right answer to each exercise"), (SEED, "any secret text")):
        if not (secret / name).is_file():
            raise UserError(f"{shown_path(secret / name)} is missing. It holds {purpose}.")
    with importable(secret):
        solution = sys.modules["solution"] = _run(secret / SOLUTION)
        answers = [
            Answer(name, label.exercise, label.hint, value, path)
            for path in (secret / name for name in LISTS)
            if path.is_file()
            for name, value in vars(_run(path)).items()
            if (label := getattr(value, "__dict__", {}).get(LABEL))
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


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Let a check import its assignment's helper modules, and forget them afterwards."""
    public = folder.parent.parent / "assignments" / folder.name
    folders = [str(folder), str(public)]
    before, bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path[:0] = folders
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = bytecode
        for each in folders:
            sys.path.remove(each)
        for name in set(sys.modules) - before:
            if str(Path(vars(sys.modules[name]).get("__file__") or "").parent) in folders:
                del sys.modules[name]
