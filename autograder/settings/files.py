"""Runs a Python file of settings, and reports its faults by line, without a traceback."""

import ast
import json
import re
import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec

from autograder.errors import UserError

Keys = tuple[str | int, ...]  # a variable's name, and the keys and positions that lead into it

T = TypeVar("T")


@dataclass(frozen=True)
class SettingsFile:
    """Validates the values that a file defines, and says where a wrong one is written."""

    path: Path

    def convert(self, value: object, kind: type[T], *keys: str | int) -> T:
        """Validate a setting against its type, and reword msgspec's complaint for an instructor."""
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `")
            steps = re.findall(r"\w+", path.partition("$")[2].partition("[...]")[0])
            keys += tuple(int(step) if step.isdigit() else step for step in steps)
            if unknown := re.fullmatch("Object contains unknown field `(.*)`", problem):
                raise self.error(f"there is no setting `{unknown[1]}`", *keys, unknown[1]) from None
            problem = problem.replace("Object missing required field", "please set")
            problem = problem.replace("object", "dict").replace("array", "list")
            raise self.error(problem, *keys) from None

    def error(self, problem: str, *keys: str | int) -> UserError:
        """Make the error for a setting, with its line and its name."""
        return UserError(f"{self.place(*keys)}: {problem}")

    def place(self, *keys: str | int) -> str:
        """Say where a setting is, as in "course_config.py, line 4, late['max_percent']"."""
        if not keys:
            return self.path.name
        name = str(keys[0]) + "".join(f"[{key!r}]" for key in keys[1:])
        line = _line_of(ast.parse(self.path.read_bytes()), keys) if self.path.is_file() else None
        return f"{self.path.name}, line {line}, {name}" if line else f"{self.path.name}, {name}"


def _line_of(tree: ast.Module, keys: Keys) -> int | None:
    """Follow the keys into the last assignment of a variable, as far as it is written out."""
    node, line = None, None
    for each in ast.walk(tree):
        if isinstance(each, ast.Assign | ast.AnnAssign):
            targets = each.targets if isinstance(each, ast.Assign) else [each.target]
            if str(keys[0]) in map(ast.unparse, targets):
                node, line = each.value, each.lineno
    for key in keys[1:]:
        entries: dict[object, tuple[ast.expr, int]] = {}
        if isinstance(node, ast.Dict):
            entries = {
                name.value: (value, name.lineno)
                for name, value in zip(node.keys, node.values, strict=True)
                if isinstance(name, ast.Constant)
            }
        elif isinstance(node, ast.List | ast.Tuple):
            entries = {index: (item, item.lineno) for index, item in enumerate(node.elts)}
        if key not in entries:
            break
        node, line = entries[key]
    return line


def variables_in(path: Path) -> dict[str, Any]:
    """Run a file, and return the settings that it defines. Paths and zones become text."""
    with explained_errors(path, path.name):
        _refuse_repeated_keys(ast.parse(path.read_bytes(), str(path)), path.name)
        variables = runpy.run_path(str(path))
    return {
        name: str(value) if isinstance(value, Path | ZoneInfo) else value
        for name, value in variables.items()
        if not (name.startswith("_") or isinstance(value, ModuleType) or callable(value))
    }


@contextmanager
def explained_errors(path: Path, shown_name: str) -> Iterator[None]:
    """Turn whatever the file at `path` raises into a message that names its line."""
    try:
        yield
    except UserError:
        raise
    except SyntaxError as error:
        problem = f"{error.msg}: {error.text or ''}".strip()
        raise UserError(f"{shown_name}, line {error.lineno or 1}: {problem}") from None
    except json.JSONDecodeError as error:
        raise UserError(f"{shown_name}: {error}") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((each for each in frames if each.filename == str(path)), frames[-1])
        raise UserError(f"{shown_name}, line {frame.lineno}: {error}: {frame.line}") from None


def _refuse_repeated_keys(tree: ast.AST, shown_name: str) -> None:
    """Refuse a dict with one key twice: Python would drop the first due date without a word."""
    for node in ast.walk(tree):
        first_lines: dict[object, int] = {}
        for key in node.keys if isinstance(node, ast.Dict) else ():
            if not isinstance(key, ast.Constant):
                continue
            if key.value in first_lines:
                raise UserError(
                    f"{shown_name}, line {key.lineno}: {key.value!r} is given a second time. "
                    f"The first is on line {first_lines[key.value]}. Keep one."
                )
            first_lines[key.value] = key.lineno
