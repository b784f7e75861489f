"""A release as one notebook, for Colab and for anyone who cannot install the package.

Its first cell holds a zip archive with two folders: `autograder/`, which is as much of this package
as `check()` imports, and `assignment/`, which is the rest of the release. `contents.json` says what
to install.
`student/carried.py` is the other end, which runs when the archive has been unpacked.
"""

import base64
import io
import json
import re
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from autograder.assignment.lesson import Lesson, libraries_for_students
from autograder.distribution import DISTRIBUTION
from autograder.errors import UserError
from autograder.source.cells import modules_imported
from autograder.source.module_cells import cell_for

# A submission may hold 1,000,000 characters of code, and text takes 4 for every 3 bytes.
MAX_ARCHIVE_BYTES = 600_000
PACKAGE = Path(__file__).parent.parent
# What check() needs, beside the notebook's own IPython. Colab has all but hypothesis and msgspec.
LIBRARIES = ("hypothesis", "jinja2", "matplotlib", "msgspec", "numpy", "pytest", "rich", "scipy")

# All inside a function, so that it leaves no name behind which the grader would not have.
_FIRST_CELL = """\
# @title Run this cell first. It unpacks the checks. {{ display-mode: "form" }}
def _unpack(archive):
    if hasattr(get_ipython(), "kernel"):  # the grader has its own copy
        import base64, io, sys, tempfile, zipfile

        folder = tempfile.mkdtemp(prefix="autograder-")
        zipfile.ZipFile(io.BytesIO(base64.b64decode(archive))).extractall(folder)
        for name in [each for each in sys.modules if each.split(".")[0] == "autograder"]:
            del sys.modules[name]
        sys.path.insert(0, folder)
        from autograder.student.carried import set_up

        set_up()


_unpack("{archive}")
del _unpack"""
_ABOUT_MODULE = """\
**In this notebook, `{filename}` is the cell below.** Write your code in the cell, keep its first
line, and run it to save the file. Do not edit the file itself: you hand in this notebook alone."""
_ARCHIVE = re.compile(r'^_unpack\("([A-Za-z0-9+/=]+)"\)$', re.MULTILINE)


def standalone_notebook(assignment: Lesson, notebook: bytes, files: dict[str, bytes]) -> bytes:
    """A released notebook that carries the other files of its release, given by their paths."""
    import nbformat  # not at the top: check() imports this module, and must work without it

    carried = {f"assignment/{name}": content for name, content in files.items()}
    carried |= _package_files()
    contents = {
        "requires": _requirements(),
        "imports": _distributions_of(libraries_for_students(assignment)),
        "stub_modules": list(assignment.stub_modules),
    }
    carried["contents.json"] = json.dumps(contents).encode()
    archive = _zipped(carried)
    if len(archive) > MAX_ARCHIVE_BYTES:
        sizes = {name: len(_zipped({name: content})) for name, content in files.items()}
        largest = max(sizes, key=sizes.__getitem__)
        raise UserError(
            f"A standalone notebook can carry {MAX_ARCHIVE_BYTES // 1000} kB when compressed, and "
            f"this one needs {len(archive) // 1000} kB, of which {largest} takes "
            f"{sizes[largest] // 1000} kB. Make the data smaller, or hand out the usual folder."
        )
    document = nbformat.reads(notebook.decode(), 4)
    source = _FIRST_CELL.format(archive=base64.b64encode(archive).decode())
    folded = {"cellView": "form", "jupyter": {"source_hidden": True}}  # in Colab, and in JupyterLab
    first_cell = nbformat.v4.new_code_cell(source, id="unpack", metadata=folded)
    document.cells = [first_cell, *_with_module_cells(document.cells, files)]
    text: str = nbformat.writes(document)
    return text.encode()


def _with_module_cells(cells: list[Any], files: dict[str, bytes]) -> Iterator[Any]:
    """Put each module with stubs into a cell, where the release only points to its file."""
    from nbformat.v4 import new_markdown_cell

    written: set[str] = set()
    for cell in cells:
        filename = cell.metadata.get("autograder", {}).get("module")
        if filename in written:
            name = cell.metadata.nbgrader.grade_id
            cell.source = f"# Write {name} in the cell above that writes {filename}."
        elif filename:
            written.add(filename)
            about = _ABOUT_MODULE.format(filename=filename)
            yield new_markdown_cell(about, id=f"about-module-{len(written)}")
            cell.source = cell_for(filename, files[filename].decode("utf-8-sig", errors="replace"))
        yield cell


def archive_in(source: str) -> zipfile.ZipFile | None:
    """The archive that a cell carries, if it is the first cell of a standalone notebook."""
    found = _ARCHIVE.search(source)
    return zipfile.ZipFile(io.BytesIO(base64.b64decode(found[1]))) if found else None


def _zipped(files: dict[str, bytes]) -> bytes:
    """With no dates in it, so that the same release always gives the same notebook."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)
    return packed.getvalue()


def _requirements() -> list[str]:
    declared = map(Requirement, metadata.requires(DISTRIBUTION) or ())
    return [f"{each.name}{each.specifier}" for each in declared if each.name in LIBRARIES]


def _distributions_of(modules: list[str]) -> dict[str, list[str]]:
    """Name what to install for each module, as scikit-learn for sklearn.

    No name is guessed, and none is taken from a library that was installed here from a file or an
    address: on PyPI that name may be a stranger's.
    """

    def is_from_an_index(name: str) -> bool:
        installed = metadata.distribution(name)
        is_condas = (installed.read_text("INSTALLER") or "").strip() == "conda"
        return is_condas or not installed.read_text("direct_url.json")

    providers = metadata.packages_distributions()
    return {
        module: sorted(set(filter(is_from_an_index, providers.get(module, ()))) - {*LIBRARIES})
        for module in modules
    }


def _package_files() -> dict[str, bytes]:
    """The modules that check() and an author's checks can import, and check()'s templates."""
    waiting = [PACKAGE / "student/check.py", PACKAGE / "student/carried.py"]
    waiting += [*PACKAGE.glob("checks/**/*.py"), *PACKAGE.glob("values/**/*.py")]
    found = {PACKAGE / "reports/templates" / name for name in ("check.html", "finding.html")}
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += _imported_by(path)
    return {path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes() for path in found}


def _imported_by(module: Path) -> Iterator[Path]:
    """The files of this package that one of its modules imports, even inside a function."""
    names = [".".join(module.relative_to(PACKAGE.parent).parts[:-1])]  # its own package
    names += modules_imported(module.read_text(encoding="utf-8"))
    for name in names:
        top, *parts = name.split(".")
        for depth in range(len(parts) + 1) if top == PACKAGE.name else ():
            place = PACKAGE.joinpath(*parts[:depth])
            yield from filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py")))
