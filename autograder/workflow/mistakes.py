"""Turns a student's wrong answer into a named mistake, in reference/<id>/mistakes.py.

Whatever is in that file runs unconfined, as the author's own code does. So there are two steps:
`draft` cuts out the code, and `add` takes it only after the author has read it.
"""

import ast
import json
import keyword
import tempfile
import textwrap
from pathlib import Path

from autograder.assignment.lesson import Lesson, load_lesson
from autograder.errors import UserError
from autograder.gradebook.workspace import write_output
from autograder.settings.course import Course
from autograder.source import names
from autograder.source.cells import plain_statements
from autograder.source.definitions import definition_in
from autograder.submission.work import LessonWork

MISTAKES = "mistakes.py"
_IMPORT = "from autograder.checks import mistake"


def draft(work: LessonWork, exercise: str) -> str:
    """Return the student's definition of an exercise, after the imports and helpers it needs."""
    lesson = work.assignment
    sources = [cell.source for cell in lesson.having("setup")]
    sources += [*work.submission.modules.values(), *(cell.source for cell in work.submission.code)]
    if own := work.code(exercise):
        sources.append(own.source)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "work.py")
        path.write_text("\n".join(filter(plain_statements, sources)), errors="replace")
        try:
            *support, definition = definition_in(path, exercise, lesson.exercises)
        except (StopIteration, SyntaxError, ValueError):
            raise UserError(f"This group's code has no {exercise} that can be read.") from None
    if exercise in lesson.variables:
        steps = textwrap.indent(f"{definition}\nreturn {exercise}", "    ")
        definition = f"def {exercise}():\n{steps}"
    used = names.reads(ast.parse("\n".join([*support, definition])))
    others = [name for name in lesson.exercises if name in used and name != exercise]
    imports = [f"from solution import {name}" for name in others]
    return "\n\n".join(dict.fromkeys([*imports, *support, definition])) + "\n"


def add(
    course: Course, assignment_id: str, exercise: str, name: str, hint: str, source: str
) -> Path:
    """Append a mistake. `source` ends by defining the exercise, and that gets the new name."""
    lesson = load_lesson(course, assignment_id)
    name, hint = "_".join(name.lower().split()), " ".join(hint.split())
    if not (name.isidentifier() and hint) or keyword.iskeyword(name):
        raise UserError("Give the mistake a hint, and a name such as `sign flipped`.")
    path = course.root / "reference" / assignment_id / MISTAKES
    if not path.exists() and (lesson.secret / MISTAKES).exists():  # generated from one notebook
        raise UserError("This assignment's mistakes are in its notebook. Add the code there.")
    old = path.read_text(encoding="utf-8-sig") if path.exists() else ""
    try:
        known, new = ast.parse(old).body, ast.parse(f"{_IMPORT}\n{source}").body
    except (SyntaxError, ValueError) as error:
        raise UserError(f"The code, or {MISTAKES}, cannot be read: {error}.") from None
    *support, definition = new
    if not isinstance(definition, ast.FunctionDef | ast.ClassDef) or definition.name != exercise:
        raise UserError(f"The code must end with the definition of {exercise}.")
    for node in ast.walk(definition):  # it may call itself
        if isinstance(node, ast.Name) and node.id == exercise and exercise not in lesson.variables:
            node.id = name
    definition.name = name
    there = set(map(ast.unparse, known))
    support = [each for each in support if ast.unparse(each) not in there]
    _require_new_names(lesson, known, [*support, definition])
    decorator = f"@mistake({json.dumps(exercise)}, {json.dumps(hint, ensure_ascii=False)})"
    pieces = [old.rstrip(), *map(ast.unparse, support), f"{decorator}\n{ast.unparse(definition)}"]
    write_output(path, ("\n\n\n".join(filter(None, pieces)) + "\n").encode())
    return path


def _require_new_names(lesson: Lesson, known: list[ast.stmt], new: list[ast.stmt]) -> None:
    """A second definition would change the mistakes that use the first. Imports may be repeated."""
    taken = {name for each in known for name in names.binds(each)} | set(lesson.exercises)
    defined = (each for each in new if not isinstance(each, names.IMPORTS))
    if twice := sorted({name for each in defined for name in names.binds(each)} & taken):
        raise UserError(f"{MISTAKES} has {', '.join(twice)} already. Choose another name.")
