"""A release as one notebook, for Colab and for anyone who cannot install the package.

Its first cell holds a zip archive with two folders: `autograder/`, which is as much of this package
as `check()` imports, and `assignment/`, which is the rest of the release.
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

from packaging.requirements import Requirement

from autograder.distribution import DISTRIBUTION
from autograder.errors import UserError
from autograder.source.cells import modules_imported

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
_ARCHIVE = re.compile(r'^_unpack\("([A-Za-z0-9+/=]+)"\)$', re.MULTILINE)


def standalone_notebook(notebook: bytes, files: dict[str, bytes]) -> bytes:
    """A released notebook that carries the other files of its release, given by their paths."""
    carried = {f"assignment/{name}": content for name, content in files.items()}
    carried |= _package_files()
    carried["requirements.txt"] = "\n".join(_requirements()).encode()
    archive = _zipped(carried)
    if len(archive) > MAX_ARCHIVE_BYTES:
        sizes = {name: len(_zipped({name: content})) for name, content in files.items()}
        largest = max(sizes, key=sizes.__getitem__)
        raise UserError(
            f"A standalone notebook can carry {MAX_ARCHIVE_BYTES // 1000} kB when compressed, and "
            f"this one needs {len(archive) // 1000} kB, of which {largest} takes "
            f"{sizes[largest] // 1000} kB. Make the data smaller, or hand out the usual folder."
        )
    document = json.loads(notebook)
    first_cell: dict[str, object] = {
        "cell_type": "code",
        "id": "unpack",
        # Colab and JupyterLab each have their own way to fold a cell away.
        "metadata": {"cellView": "form", "jupyter": {"source_hidden": True}},
        "source": _FIRST_CELL.format(archive=base64.b64encode(archive).decode()),
        "execution_count": None,
        "outputs": [],
    }
    document["cells"].insert(0, first_cell)
    return json.dumps(document, indent=1).encode()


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


def _package_files() -> dict[str, bytes]:
    """The modules that check() and an author's checks can import, and check()'s template."""
    waiting = [PACKAGE / "student/check.py", PACKAGE / "student/carried.py"]
    waiting += [*PACKAGE.glob("checks/**/*.py"), *PACKAGE.glob("values/**/*.py")]
    found = {PACKAGE / "student/check.html"}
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
