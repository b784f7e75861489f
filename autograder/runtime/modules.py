"""Loads the Python files in which students fill in stubs, such as a layers.py.

A plain import would not do. Python imports a file once, so it would keep the course's copy, or the
student's last but one. And one bad line would cost every exercise in the file. So the file is run
afresh, a statement at a time, and each name that was imported from it is brought up to date.
"""

import __future__

import ast
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from autograder.runtime.faults import clip
from autograder.runtime.invoke import Functions
from autograder.runtime.outcomes import Aborted, Fault, FaultKind
from autograder.source.names import IMPORTS, binds
from autograder.source.places import Frame
from autograder.source.statements import Invalid, statements


def loading(
    functions: Functions, path: Path, exercises: Sequence[str]
) -> Iterator[tuple[bool, Callable[[], Fault | None]]]:
    """Yield, for each statement of a file, whether it is an import, and a function that runs it.

    Call that function, or skip it, before taking the next.
    """
    try:
        source = decode_source(path.read_bytes())
    except OSError:
        return  # its exercises are then missing
    except (SyntaxError, ValueError):
        source = path.read_text(encoding="utf-8", errors="replace")
    if functions.module_sources.get(path.stem) == source:
        return
    functions.module_sources[path.stem] = source
    linecache.cache[str(path)] = (len(source), None, source.splitlines(keepends=True), str(path))
    module, users = _emptied_module(path)
    for name in exercises:
        functions.broken.pop(name, None)
    nodes = list(statements(source))
    flags = __future__.annotations.compiler_flag * any(map(_postpones_annotations, nodes))
    for node in nodes:
        is_import = isinstance(node, IMPORTS)
        yield is_import, partial(_run, functions, module, node, flags)
    for namespace in (functions.namespace, *users):
        _update_imports(namespace, module)
    for name in exercises:
        if name in vars(module):
            functions.namespace.setdefault(name, vars(module)[name])


def _emptied_module(path: Path) -> tuple[ModuleType, list[dict[str, Any]]]:
    """Return the module for a file, with nothing in it, and the namespaces of its neighbours.

    A module that is loaded already is reused, so that every `import layers` sees the new code.
    """
    spec = spec_from_file_location(path.stem, path)
    assert spec
    empty = module_from_spec(spec)
    module = sys.modules.setdefault(path.stem, empty)
    folders = {str(path.parent), folder_of(module)}
    if module is not empty:
        vars(module).clear()
        vars(module).update(vars(empty))
    loaded = list(sys.modules.values())
    users = [vars(each) for each in loaded if each is not module and folder_of(each) in folders]
    return module, users


def folder_of(module: Any) -> str | None:
    """Return the folder of a module's file, if it has one."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return os.path.dirname(file) if isinstance(file, str) else None


def _postpones_annotations(node: ast.stmt | Invalid) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _run(
    functions: Functions, module: ModuleType, node: ast.stmt | Invalid, flags: int
) -> Fault | None:
    """Run one statement. If it is a definition and fails, note why its name is missing."""
    filename = str(module.__file__)
    name = node.defines if isinstance(node, Invalid) else min(binds(node), default="")
    try:
        if isinstance(node, Invalid):
            raise SyntaxError(node.reason, (filename, node.line, 0, ""))
        exec(compile(ast.Module([node], []), filename, "exec", flags, True), vars(module))
    except Aborted:
        raise
    except BaseException as error:
        if isinstance(error, SyntaxError) and error.filename == filename:
            fault = _syntax_fault(error, name)
        else:
            fault = functions.explain(error, "", None)
        if name:
            functions.broken[name] = fault
        return fault
    return None


def _syntax_fault(error: SyntaxError, defines: str) -> Fault:
    filename, line = error.filename or "", error.lineno or 1
    code = linecache.getline(filename, line).strip()
    frame = Frame(clip(os.path.basename(filename)), line, clip(defines) or "<module>", clip(code))
    return Fault(FaultKind.SYNTAX, "SyntaxError", clip(error.msg), (frame,))


def _update_imports(namespace: dict[str, Any], module: ModuleType) -> None:
    """Replace each function and class that came from an earlier run of a module, or drop it."""
    for alias, value in list(namespace.items()):
        if callable(value) and getattr(value, "__module__", None) == module.__name__:
            name = getattr(value, "__qualname__", "")
            if name in vars(module):
                namespace[alias] = vars(module)[name]
            elif name.isidentifier():  # and so no method, lambda or instance
                del namespace[alias]
