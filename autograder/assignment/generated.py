"""Writes the files of an assignment that its author keeps in one notebook.

They go into assignments/.<id>/ and reference/.<id>/, with copies of the author's other files. Those
are as deep as the author's own folders, so a relative path leads to the same place. Every command
brings them up to date as it loads the assignment, and only they are graded with.
"""

import ast
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path

from autograder.assignment.lesson_cells import cells_of
from autograder.assignment.model import LESSON, LINE_MAP, SEED, VISIBLE_CHECKS, files_under
from autograder.assignment.source_cells import AuthorCell, cells_in_markdown, cells_in_notebook
from autograder.assignment.source_notebook import Parts, Role
from autograder.errors import UserError
from autograder.settings.course import SOURCE_NOTEBOOKS, Course
from autograder.source.cells import outline
from autograder.source.names import imports

_CONTENTS = ".contents.json"  # the names of the files that were written into a folder


def source_files(course: Course, assignment_id: str) -> list[Path]:
    """Return an assignment's one notebook, in each format that it is saved in."""
    paths = (course.root / "reference" / assignment_id / name for name in SOURCE_NOTEBOOKS)
    return [path for path in paths if path.is_file()]


def read_source(course: Course, assignment_id: str) -> list[AuthorCell]:
    """Read the notebook's cells. If Jupytext keeps it in both formats, they must agree."""
    first, *others = (
        _cells_in(path, course, assignment_id) for path in source_files(course, assignment_id)
    )
    if others and _contents(others[0]) != _contents(first):
        raise UserError(
            f"source.ipynb and source.md in reference/{assignment_id} differ. Keep one, or run "
            "`jupytext --sync` on them."
        )
    return first


def _cells_in(path: Path, course: Course, assignment_id: str) -> list[AuthorCell]:
    file = path.relative_to(course.root).as_posix()
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{file} is not saved as UTF-8.") from None
    if path.suffix == ".md":
        return list(cells_in_markdown(cells_of(course, assignment_id, text), text, file))
    return list(cells_in_notebook(text, file))


def _contents(cells: list[AuthorCell]) -> list[object]:
    return [(each.source.strip(), each.tag, each.settings) for each in cells if each.source]


def take_apart(root: Path, assignment_id: str, cells: list[AuthorCell]) -> Parts:
    """Split a notebook, and refuse it if it clashes with the files beside it."""
    public, secret = root / "assignments" / assignment_id, root / "reference" / assignment_id
    modules = (path.read_text("utf-8-sig", errors="replace") for path in public.glob("*.py"))
    outlines = map(outline, modules)
    parts = Parts(cells, {name for each in outlines for name in each.defines - each.answers})
    for path in (public / LESSON, *(f / name for f in (public, secret) for name in parts.files)):
        if path.exists():
            raise UserError(
                f"{path.relative_to(root)} is in the way: the notebook in reference/"
                f"{assignment_id} holds that part of the assignment. Keep only one of them."
            )
    only_secret = _secret_files(secret, public).keys() - _by_name(public).keys()
    for each in parts.statements:
        constants = (node.value for node in ast.walk(each.node) if isinstance(node, ast.Constant))
        named = only_secret & {*constants, *(f"{name}.py" for name in imports(each.node))}
        if named and each.role in (Role.SETUP, Role.EXAMPLE, Role.VISIBLE):
            raise each.error(
                f"students do not get {min(named)}, which is in reference/. Move it to "
                f"assignments/{assignment_id}/, and restart the kernel."
            )
    return parts


def _by_name(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in files_under(folder)}


def _secret_files(secret: Path, public: Path) -> dict[str, Path]:
    """List the files beside the notebook, less the links to public ones that its kernel made."""
    return {
        name: path
        for name, path in _by_name(secret).items()
        if name not in SOURCE_NOTEBOOKS and path.resolve() != (public / name).resolve()
    }


def write_folders(root: Path, assignment_id: str, parts: Parts, folder: str) -> None:
    """Write the public and the secret folder, both under the name `folder`."""
    public, secret = root / "assignments" / assignment_id, root / "reference" / assignment_id
    make_seed(secret)
    public_files = {name: path.read_bytes() for name, path in _by_name(public).items()}
    secret_files = {name: path.read_bytes() for name, path in _secret_files(secret, public).items()}
    for name, lines in parts.files.items():
        files = public_files if name == VISIBLE_CHECKS else secret_files
        files[name] = "".join(f"{line.text}\n" for line in lines).encode()
    places = {name: [line.place for line in lines] for name, lines in parts.files.items()}
    secret_files[LINE_MAP] = json.dumps({"notebook": parts.file, "lines": places}).encode()
    _sync(public.with_name(folder), public_files)
    _sync(secret.with_name(folder), secret_files)


def files_in(folder: Path) -> list[Path]:
    """List the files that were generated or copied into a folder."""
    path = folder / _CONTENTS
    names = json.loads(path.read_bytes()) if path.is_file() else []
    return [folder / name for name in names if not name.startswith(".")]


def all_sources(public: Path, secret: Path, assignment_id: str) -> list[Path]:
    """List what another machine needs, beside `files_in`, to use or to write these two folders."""
    own_public, own_secret = public.with_name(assignment_id), secret.with_name(assignment_id)
    notebooks = filter(Path.is_file, (own_secret / name for name in SOURCE_NOTEBOOKS))
    others = (*files_under(own_public), *_secret_files(own_secret, own_public).values())
    return [public / _CONTENTS, secret / _CONTENTS, secret / LINE_MAP, *notebooks, *others]


def make_seed(secret: Path) -> None:
    """Give an assignment a seed, unless it has one."""
    if not (secret / SEED).exists():
        with suppress(FileExistsError), (secret / SEED).open("x") as file:
            file.write(secrets.token_hex(16) + "\n")


def _sync(folder: Path, files: dict[str, bytes]) -> None:
    """Write these files in the place of the last ones. One that is up to date is not touched."""
    for path in files_in(folder):
        if path.relative_to(folder).as_posix() not in files:
            path.unlink(missing_ok=True)
    extra = {".gitignore": b"*\n", _CONTENTS: json.dumps(sorted(files)).encode()}
    for name, content in (files | extra).items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Another command may be reading it, so it is replaced at once.
            draft = folder / f".{os.getpid()}.tmp"
            draft.write_bytes(content)
            draft.replace(path)
