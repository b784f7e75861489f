"""Runs a Python file of settings, and reports its faults by line, without a traceback."""

import ast
import json
import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any
from zoneinfo import ZoneInfo

from autograder.errors import UserError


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
