"""What can be proved by reading the files: signatures, stated points and secrecy."""

import ast
import re
from collections.abc import Iterator

from autograder.course.assignment import HIDDEN_CHECKS, Assignment, files_under
from autograder.suite.reference import LISTS, SEED, SOLUTION, shown_path

LONG_STATEMENT = 25  # characters without spaces; a shorter one may well be part of the lesson


def signature_problems(assignment: Assignment) -> Iterator[str]:
    path = assignment.secret / SOLUTION
    solved = _signatures(path.read_text(encoding="utf-8-sig"))
    for stub in assignment.having("exercise"):
        for name, (signature, _) in _signatures(stub.source).items():
            if (
                name.split(".")[0] == stub.name
                and (found := solved.get(name, ("", 1)))[0] != signature
            ):
                yield (
                    f"{shown_path(path)}:{found[1]}: the stub is {name}{signature}, and the "
                    f"solution {f'is {name}{found[0]}' if found[0] else 'has no such def'}."
                )


def _signatures(source: str) -> dict[str, tuple[str, int]]:
    found = {}
    for node in ast.parse(source).body:
        prefix, members = (
            (f"{node.name}.", node.body) if isinstance(node, ast.ClassDef) else ("", [node])
        )
        for each in members:
            if isinstance(each, ast.FunctionDef):
                for argument in ast.walk(each.args):
                    if isinstance(argument, ast.arg):
                        argument.annotation = None
                found[prefix + each.name] = f"({ast.unparse(each.args)})", each.lineno
    return found


def stated_point_problems(assignment: Assignment) -> Iterator[str]:
    for question in assignment.having("question"):
        stated = re.search(r"\((\d+(?:\.\d+)?) points?\)", question.source)
        if stated and float(stated[1]) != question.points:
            yield f"Question {question.name} says {stated[0]}, but is worth {question.points:g}."


def leaks(assignment: Assignment, hints: bytes) -> Iterator[str]:
    """`hints` is the one file of a release that is not in assignments/."""
    public = {shown_path(path): path.read_bytes() for path in files_under(assignment.public)}
    secrets = list(_secrets(assignment))
    for name, content in (public | {"the recorded hints": hints}).items():
        # A notebook keeps its lines as JSON strings, and a comment hides nothing.
        text = _squeezed(re.sub(r'\\n",\s*"', "", content.decode(errors="replace")))
        for what in dict.fromkeys(what for what, secret in secrets if secret in text):
            yield f"{name} gives away {what}."


def _secrets(assignment: Assignment) -> Iterator[tuple[str, str]]:
    if len(seed := _squeezed((assignment.secret / SEED).read_text(encoding="utf-8"))) > 8:
        yield "the seed", seed
    for path in (assignment.secret / name for name in (SOLUTION, HIDDEN_CHECKS, *LISTS)):
        source = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        for node in ast.walk(ast.parse(source)):
            if not isinstance(node, ast.FunctionDef):
                continue
            what = f"{node.name} of {shown_path(path)}:{node.lineno}"
            body = node.body[1:] if ast.get_docstring(node) else node.body
            for lines in (
                [ast.unparse(each) for each in body],
                [ast.get_source_segment(source, each) or "" for each in body],
            ):
                whole = _squeezed("".join(lines))
                if path.name == SOLUTION and len(whole) > len("returnself.value"):
                    yield what, whole
                    if (
                        lines[-1].startswith("return")
                        and len(_squeezed(lines[-1])) > LONG_STATEMENT
                    ):
                        yield what, _squeezed(lines[-1])
                # A hidden check that needs no reference may have a visible twin.
                elif len(whole) > LONG_STATEMENT and (path.name in LISTS or "reference" in whole):
                    yield what, whole


def _squeezed(text: str) -> str:
    return re.sub(r"[\s#]", "", text)
