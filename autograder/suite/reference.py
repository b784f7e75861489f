"""Loads the answers in reference/<id>/: the solution, named mistakes and right alternatives."""

import ast
import inspect
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from autograder.assignment.model import (
    ALTERNATIVES,
    MISTAKES,
    SEED,
    SOLUTION,
    shown_line,
    shown_path,
)
from autograder.assignment.working import refresh_working_folder, working_folder
from autograder.checks.answers import ANSWER_TAG
from autograder.errors import UserError
from autograder.runtime.modules import folder_of
from autograder.runtime.objects import reseed
from autograder.source.compiled import answer_in
from autograder.source.definitions import definition_in, overriding, statements_of
from autograder.source.names import defined_by, method_of, owner_of, reads
from autograder.source.stubs import has_blank

LISTS = (MISTAKES, ALTERNATIVES)


@dataclass(frozen=True)
class ListedAnswer:
    """A function or class that an author has marked with `@mistake` or `@alternative`."""

    name: str
    exercise: str
    hint: str | None  # None for a right answer
    function: Any
    path: Path
    gives_variable: bool = False  # the exercise is a variable, and the function returns its value

    def source(self) -> str:
        """Write this answer as a student would: what it needs, and then the definition.

        An answer that builds on the solution reaches it under the name `right_<exercise>`.
        """
        pieces = definition_in(self.path, self.name)
        if method := method_of(self.exercise):
            dotted = f"{owner_of(self.exercise)}.{method}"
            own = [re.sub(rf"\b{re.escape(dotted)}\b", f"right_{method}", each) for each in pieces]
            right = [f"right_{method} = {dotted}"] if own != pieces else []
            return "\n\n\n".join([*right, *own, overriding(self.exercise, self.name)])
        if self.exercise in reads(ast.parse("\n".join(pieces))):
            own_name = re.compile(rf"(?<![\w.]){self.exercise}\b")
            pieces = [own_name.sub(r"right_\g<0>", piece) for piece in pieces]
            pieces.insert(0, f"right_{self.exercise} = {self.exercise}")
        if self.gives_variable:
            pieces.append(f"{self.exercise} = {self.name}()")
        else:
            pieces[-1] = re.sub(rf"\b{self.name}\b", self.exercise, pieces[-1], count=1)
        return "\n\n\n".join(pieces)

    @property
    def where(self) -> str:
        """The file and line of the definition, for a message to the author."""
        body = statements_of(self.path.read_text(encoding="utf-8-sig"))
        line = next(each.lineno for each in body if getattr(each, "name", "") == self.name)
        return shown_line(self.path, line)

    def value(self) -> Any:
        """Return what this answer puts in the exercise's place."""
        if not self.gives_variable:
            return self.function
        try:
            with running_beside(self.path.parent):
                return self.function()
        except Exception as error:
            raise UserError(located(error, self.path)) from None


@dataclass(frozen=True)
class Reference:
    """What an assignment's secret folder holds, apart from the checks."""

    namespace: dict[str, Any]  # the solution's
    answers: list[ListedAnswer]
    seed: str

    def replacing(self, *answers: ListedAnswer) -> dict[str, Any]:
        """Return the solution's names, with these answers in the place of their exercises."""
        namespace = dict(self.namespace)
        for answer in answers:
            name, value = owner_of(answer.exercise), answer.value()
            if method := method_of(answer.exercise):
                value = type(name, (namespace[name],), {method: value})
            namespace[name] = value
        return namespace


def load_reference(secret: Path) -> Reference:
    """Run the solution and the lists of answers. An error in one is a UserError with its line."""
    for name, purpose in ((SOLUTION, "a right answer to each exercise"), (SEED, "any secret text")):
        if not (secret / name).is_file():
            raise UserError(f"{shown_path(secret / name)} is missing. It holds {purpose}.")
    reseed()  # so that every worker gets the same variables
    with importable(secret):
        solution = vars(_run(secret / SOLUTION))
        _fill_in_stubs(solution, shipped_beside(secret))
        lists = [secret / name for name in LISTS if (secret / name).is_file()]
        answers = [answer for path in lists for answer in _answers_in(path, solution)]
    return Reference(solution, answers, (secret / SEED).read_text(encoding="utf-8-sig").strip())


def _answers_in(path: Path, solution: dict[str, Any]) -> Iterator[ListedAnswer]:
    for name, value in vars(_run(path)).items():
        if tag := getattr(value, "__dict__", {}).get(ANSWER_TAG):
            gives_variable = _gives_variable(value, answer_in(solution, tag.exercise))
            yield ListedAnswer(name, tag.exercise, tag.hint, value, path, gives_variable)


def _gives_variable(answer: Any, solved: Any) -> bool:
    """Tell whether an answer is to a variable, which may hold something callable like a network."""
    if not callable(solved):
        return True
    is_definition = hasattr(solved, "__name__")
    return not is_definition and not inspect.signature(answer).parameters


def _fill_in_stubs(solution: dict[str, Any], public: Path) -> None:
    """Put the solution's definitions in the place of the stubs in the modules that it imported.

    A module's given code may call a stub beside it, and must then reach a working one.
    """
    modules = [each for each in list(sys.modules.values()) if folder_of(each) == str(public)]
    stubs = {
        defined_by(node)
        for module in modules
        for node in statements_of(Path(str(module.__file__)).read_text(encoding="utf-8-sig"))
        if has_blank(node)
    }
    for module in modules:
        for name in stubs & vars(module).keys():
            solved = solution.get(name)
            if getattr(solved, "__module__", "") == "solution":
                vars(module)[name] = solved


def _run(path: Path) -> ModuleType:
    """Run a file as a module, from its source: bytecode misses an edit within the same second."""
    module = sys.modules[path.stem] = ModuleType(path.stem)
    module.__file__ = str(path)
    linecache.checkcache(str(path))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise UserError(located(error, path)) from None
    return module


def located(error: BaseException, path: Path, line: int | None = None) -> str:
    """Describe an author's error, at the last line of their file that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [each.lineno for each in frames if each.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", line)
    text = getattr(error, "msg", None) or str(error)
    # `summary` names the file of a fault, which may have been generated.
    secret = path.parent.parent.parent / "reference" / path.parent.name
    text = re.sub(
        rf"(?<=\(){re.escape(SOLUTION)}:(\d+)",
        lambda found: shown_line(secret / SOLUTION, int(found[1])),
        text,
    )
    description = f"{type(error).__name__}: {text}" if text else type(error).__name__
    if isinstance(error, AssertionError):
        description = text or f"`{frames[-1].line if frames else 'assert'}` fails"
    return f"{shown_line(path, line or 1)}: {description}"


def shipped_beside(folder: Path) -> Path:
    """Return the folder that has the data files and helper modules for the checks in `folder`."""
    public = folder.parent.parent / "assignments" / folder.name
    return public if folder.parent.name == "reference" and public.is_dir() else folder


def running_beside(folder: Path) -> AbstractContextManager[None]:
    """Let the block open the data files for the checks in `folder` by their names."""
    return chdir(working_folder(shipped_beside(folder)))


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Let the block use an assignment's data and helper modules, and forget those afterwards."""
    folders = [str(folder), str(shipped_beside(folder))]
    loaded_before, bytecode_setting = set(sys.modules), sys.dont_write_bytecode
    sys.path[:0] = folders
    sys.dont_write_bytecode = True
    try:
        with chdir(refresh_working_folder(shipped_beside(folder))):
            yield
    finally:
        sys.dont_write_bytecode = bytecode_setting
        for each in folders:
            sys.path.remove(each)
        for name in set(sys.modules) - loaded_before:
            if folder_of(sys.modules[name]) in folders:
                del sys.modules[name]
