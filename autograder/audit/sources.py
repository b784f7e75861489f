"""What can be proved by reading the files: signatures, stated points and secrecy."""

import ast
import re
from collections.abc import Iterator

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import HIDDEN_CHECKS, SEED, SOLUTION, shown_line, shown_path
from autograder.audit.mutation import assignments_to, given_definitions
from autograder.source.names import owner_of
from autograder.source.stubs import fingerprint
from autograder.suite.reference import LISTS

LONG_STATEMENT = 25  # characters without spaces; a shorter one may well be part of the lesson
SHORT_BODY = len("returnself.value")
SHORT_SEED = 8


def signature_problems(assignment: Lesson) -> Iterator[str]:
    """Yield each function or method whose stub has other parameters than the solution's."""
    path = assignment.secret / SOLUTION
    solved = _signatures(path.read_text(encoding="utf-8-sig"))
    stubs = {owner_of(stub.name): stub.source for stub in assignment.having("exercise")}
    for owner, source in stubs.items():
        for name, (signature, _) in _signatures(source).items():
            found, line = solved.get(name, ("", 1))
            if name.split(".")[0] == owner and found != signature:
                instead = f"is {name}{found}" if found else "has no such def"
                yield (
                    f"{shown_line(path, line)}: the stub is {name}{signature}, and the "
                    f"solution {instead}."
                )


def _signatures(source: str) -> dict[str, tuple[str, int]]:
    """Return the parameters, without annotations, and the line of each function and method."""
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


def stated_point_problems(assignment: Lesson) -> Iterator[str]:
    """Yield each question whose text states other points than it is worth."""
    for question in assignment.having("question"):
        stated = re.search(r"\((\d+(?:\.\d+)?) points?\)", question.source)
        if stated and float(stated[1]) != question.points:
            yield (
                f"{assignment.place_of(question.name)}: Question {question.name} says {stated[0]}, "
                f"but is worth {question.points:g}."
            )


def leaks(assignment: Lesson, hints: bytes) -> Iterator[str]:
    """Yield each secret that a file of the release holds.

    `hints` is the one such file that is not in assignments/.
    """
    public = {shown_path(path): path.read_bytes() for path in assignment.shipped_files()}
    for cell, place in zip(assignment.cells, assignment.places, strict=True):
        public[place] = public.get(place, b"") + cell.source.encode()
    secrets = list(_secrets(assignment))
    for name, content in (public | {"the recorded hints": hints}).items():
        # A notebook keeps its lines as JSON strings, and a comment hides nothing.
        text = _squeezed(re.sub(r'\\n",\s*"', "", content.decode(errors="replace")))
        for what in dict.fromkeys(what for what, secret in secrets if _holds(text, secret)):
            yield f"{name} gives away {what}."


def _holds(text: str, secret: str) -> bool:
    """`rate=0.15` does not hold `rate=0.1`."""
    if secret not in text or not secret[-1].isdigit():
        return secret in text
    return bool(re.search(rf"{re.escape(secret)}(?!\.?\d)", text))


def _secrets(assignment: Lesson) -> Iterator[tuple[str, str]]:
    """Yield a name and the squeezed text of everything that must stay out of a release."""
    seed = _squeezed((assignment.secret / SEED).read_text(encoding="utf-8-sig"))
    if len(seed) > SHORT_SEED:
        yield "the seed", seed
    # A stub may come with some of its methods written, and the solution then has them too.
    stubs = [each for cell in assignment.having("exercise") for each in ast.parse(cell.source).body]
    given = {
        fingerprint(member)
        for stub in stubs
        if isinstance(stub, ast.ClassDef)
        for member in stub.body
    }
    helpers = (each for node in given_definitions(assignment) for each in ast.walk(node))
    given |= {fingerprint(each) for each in helpers if isinstance(each, ast.FunctionDef)}
    # It may also go on below its blank, with the solution's last lines.
    sources = (cell.source for cell in assignment.having("exercise"))
    endings = _squeezed("".join(each.rpartition("NotImplementedError")[2] for each in sources))
    for path in (assignment.secret / name for name in (SOLUTION, HIDDEN_CHECKS, *LISTS)):
        source = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        for name in assignment.variables if path.name == SOLUTION else ():
            for statement in assignments_to(name, source):
                what = f"{name} of {shown_line(path, statement.lineno)}"
                yield what, _squeezed(ast.unparse(statement))
                yield what, _squeezed(ast.get_source_segment(source, statement) or what)
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef) and fingerprint(node) not in given:
                what = f"{node.name} of {shown_line(path, node.lineno)}"
                body = node.body[1:] if ast.get_docstring(node) else node.body
                normalised = [ast.unparse(each) for each in body]
                as_written = [ast.get_source_segment(source, each) or "" for each in body]
                for statements in (normalised, as_written):
                    parts = list(_telling_parts(statements, path.name))
                    if len(body) > 1 and _squeezed(as_written[-1]) in endings:
                        del parts[1:]
                    yield from ((what, text) for text in parts)


def _telling_parts(statements: list[str], filename: str) -> Iterator[str]:
    """Yield the parts of a secret function's body that would not be in a lesson by chance."""
    whole = _squeezed("".join(statements))
    if filename == SOLUTION and len(whole) > SHORT_BODY:
        yield whole
        last = _squeezed(statements[-1])
        if last.startswith("return") and len(last) > LONG_STATEMENT:
            yield last
    # A hidden check that needs no reference may have a visible twin.
    elif len(whole) > LONG_STATEMENT and (filename in LISTS or "reference" in whole):
        yield whole


def _squeezed(text: str) -> str:
    """Remove spaces and comment signs, so that code is found however it is laid out."""
    return re.sub(r"[\s#]", "", text)
