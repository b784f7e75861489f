"""Sets up a standalone notebook, whose first cell has just unpacked this copy of the package.

It runs before any library is known to be there, so it imports only what every kernel has.
"""

import atexit
import importlib
import json
import shutil
import sys
from importlib import metadata
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement

from autograder.student.kernel import kernel_shell

_UNPACKED = Path(__file__).parents[2]
# These stay out of the student's folder, where another notebook's would have the same names.
_FOR_CHECKS_ONLY = ("test_visible.py", "hints.dat", "rules.toml")


def carried_folder() -> Path | None:
    """The folder with the visible checks, if this package came out of a standalone notebook."""
    folder = _UNPACKED / "assignment"
    return folder if (folder / "hints.dat").is_file() else None


def set_up() -> None:
    """Install the libraries that are missing, and put the data files beside the notebook."""
    atexit.register(shutil.rmtree, _UNPACKED, ignore_errors=True)
    contents = json.loads((_UNPACKED / "contents.json").read_bytes())
    # A module may come from another distribution, as cv2 does from opencv-python-headless.
    lacking = [names for module, names in contents["imports"].items() if not find_spec(module)]
    _install([Requirement(name) for name in dict.fromkeys(chain(contents["requires"], *lacking))])
    folder = _UNPACKED / "assignment"
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        is_written_by_a_cell = str(name) in contents["stub_modules"] and name.exists()
        if path.is_file() and str(name) not in _FOR_CHECKS_ONLY and not is_written_by_a_cell:
            _copy(path, name)
    importlib.invalidate_caches()


def _install(requirements: list[Requirement]) -> None:
    """Install only what is absent. An upgrade could break the rest of a hosted notebook."""
    if missing := [each for each in requirements if _version_of(each) is None]:
        print(f"Installing {', '.join(each.name for each in missing)}.")
        wanted = " ".join(f'"{each}"' for each in missing)
        kernel_shell().run_line_magic("pip", f"install --quiet {wanted}")
        print("No restart is needed.")  # %pip has just suggested one
        importlib.invalidate_caches()
    for each in requirements:
        version = _version_of(each)
        if version is None:
            _warn(f"{each.name} could not be installed, and is needed. Are you online?")
        elif not each.specifier.contains(version, prereleases=True):
            _warn(f'{each.name} is version {version}. If check() fails, run: %pip install "{each}"')


def _version_of(requirement: Requirement) -> str | None:
    try:
        return metadata.version(requirement.name)
    except metadata.PackageNotFoundError:
        return None


def _copy(source: Path, target: Path) -> None:
    """Write a file, but never over one that is there: it may be the student's own."""
    try:
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        elif target.read_bytes() != source.read_bytes():
            print(
                f"Your {target} is kept, though it differs from the assignment's. To get the "
                "original, move yours away and run this cell again."
            )
    except OSError as error:
        _warn(f"{target} could not be written to {Path.cwd()}: {error.strerror}.")


def _warn(message: str) -> None:
    print(message, file=sys.stderr)
