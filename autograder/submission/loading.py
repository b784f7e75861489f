"""Makes a submission from what a student handed in, by choosing among the files of a scan.

Students rename notebooks, hand in several copies, and put them in folders. A lesson is answered by
the notebook or Python file that attempts the most exercises. A stock assignment has a file for each
source notebook, known by its name or its cells. Any other file with answers becomes a rival, which
is graded too.
"""

import filecmp
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import VISIBLE_CHECKS, Assignment
from autograder.assignment.stock import CellRole, SourceNotebook, StockAssignment
from autograder.source.cells import fingerprints, modules_imported, outline
from autograder.source.module_cells import lift_modules
from autograder.source.names import owner_of
from autograder.source.notebooks import Cell, Unreadable
from autograder.submission.model import Submission, is_work, limit_code, read_file
from autograder.submission.scan import (
    MAX_CANDIDATES,
    RESERVED_NAMES,
    NeededFiles,
    copy_numbers,
    files_in,
    folder_errors,
    name_in,
    scan,
)

MAX_RIVALS = 5
MAX_OTHER_FILES = 1_000
MAX_OTHER_FILES_MB = 50  # together

Cells = tuple[Cell, ...]


def read_work(path: Path, student: str, assignment: Assignment) -> Submission:
    """What a student handed in, as a folder or as one file. Raises Unreadable."""
    is_one_file = path.exists() and not path.is_dir()
    if isinstance(assignment, StockAssignment):
        read_stock = _read_stock_file if is_one_file else _read_stock_folder
        return read_stock(path, student, assignment)
    assert isinstance(assignment, Lesson)
    read = _read_with_modules if is_one_file else read_folder
    return read(path, student, assignment)


# Work on a lesson.


def _read_with_modules(path: Path, student: str, assignment: Lesson) -> Submission:
    """Read one file with the modules beside it that students are to fill in, or raise Unreadable.

    As in a folder, a module that is empty or unreadable counts as not handed in.
    """
    submission = read_file(path, student)
    modules = {}
    for name in assignment.stub_modules:
        if name != path.name:
            with suppress(Unreadable):
                modules[name] = _code(read_file(path.with_name(name), student))
    return _with_module_cells(submission.with_modules(modules), assignment)


def _with_module_cells(submission: Submission, assignment: Lesson) -> Submission:
    """Count a cell that writes a module with stubs as that module. The result is held to size."""
    if not any(cell.source.lstrip().startswith("%%") for cell in submission.code):
        return limit_code(submission)
    releases = [assignment.as_release(), *assignment.releases]
    stubs = {
        name: [each.modules[name] for each in releases if name in each.modules]
        for name in assignment.stub_modules
    }
    cells, modules, unread = lift_modules(submission.cells, submission.modules, stubs)
    lifted = submission.with_cells(cells).with_modules(modules)
    return limit_code(replace(lifted, unread=submission.unread + unread))


def read_folder(folder: Path, student: str, assignment: Lesson) -> Submission:
    """The file in a student's folder that attempts the most exercises, with its modules."""
    read, damaged = scan(folder, student, _may_answer_a_lesson, "notebooks and Python files")
    is_alone = len(read) + len(damaged) == 1
    # Among other files, an empty __init__.py is no problem.
    problems = [problem for path, problem in damaged.items() if path.suffix != ".py" or is_alone]
    read, notes, unread = _with_original_names(read, folder, assignment)
    if len(read) == 1 and not problems:
        alone = replace(next(iter(read.values())), ta_notes=notes, unread=unread)
        return _with_module_cells(alone, assignment)

    attempted = {path: _attempted(work, assignment) for path, work in read.items()}
    parts = {path: [path, *_imported(path, read, assignment)] for path in read}
    effort = {path: len(set().union(*(attempted[part] for part in parts[path]))) for path in read}
    if not read or (problems and not any(effort.values())):
        raise Unreadable(" ".join(problems) or "No notebook or Python file was handed in.")

    def rank(path: Path) -> tuple[int, bool, bool]:
        return effort[path], path.suffix != ".py", path.stem == assignment.id

    best = max(read, key=rank)
    known = {cell.source.strip() for cell in read[best].cells}
    known |= {cell.released.strip() for cell in assignment.cells}

    def has_other_writing(path: Path) -> bool:
        texts = (cell.source.strip() for cell in read[path].cells if cell.kind != "code")
        return bool(assignment.having("question")) and not known.issuperset(filter(None, texts))

    def submission_of(main: Path) -> Submission:
        modules = {
            name_in(main.parent, path): _code(other)
            for path, other in read.items()
            if path != main and path.suffix == ".py" and path.is_relative_to(main.parent)
        }
        damage = (f"Graded {read[main].filename}. {problem}" for problem in problems)
        chosen = replace(
            read[main].with_modules(modules),
            ta_notes=notes,
            unread=(*damage, *unread),
            has_other_writing=has_other_writing(main),
        )
        return _with_module_cells(chosen, assignment)

    rivals = {
        other.filename: path
        for path, other in read.items()
        if attempted[path] and path not in parts[best]
        if _code(other) != _code(read[best]) or has_other_writing(path)
    }
    return _with_rivals(submission_of(best), list(rivals), lambda name: submission_of(rivals[name]))


def _with_rivals(
    submission: Submission, names: list[str], read: Callable[[str], Submission]
) -> Submission:
    """Add what the submission would be with each of these files in place of the likeliest."""
    rivals = {}
    for name in names[:MAX_RIVALS]:
        with suppress(Unreadable):
            rivals[name] = replace(read(name), name=name)
    unread = submission.unread
    if others := ", ".join(name for name in names if name not in rivals):
        unread += (f"Graded {submission.filename}. There are other answers in {others}.",)
    return replace(submission, rivals=rivals, unread=unread)


def _may_answer_a_lesson(name: str) -> bool:
    return is_work(name) and name != VISIBLE_CHECKS


def _with_original_names(
    read: dict[Path, Submission], folder: Path, assignment: Lesson
) -> tuple[dict[Path, Submission], tuple[str, ...], tuple[str, ...]]:
    """Put each renamed module under the name by which it is imported.

    Also returns the submission's `ta_notes` and `unread`.
    """
    paths = {work.filename: path for path, work in read.items() if path.suffix == ".py"}
    if not paths:
        return read, (), ()
    provided = {path.name for path in assignment.shipped_files()} - assignment.stub_modules.keys()
    code = "\n".join(map(_code, read.values()))
    renamed, unread = NeededFiles(code, assignment.stub_modules, provided).renamed_among(paths)
    read = dict(read)
    for original, name in renamed.items():
        read[folder / original] = replace(read.pop(paths[name]), filename=original)
    return read, _renamings(renamed), tuple(unread)


def _renamings(renamed: dict[str, str]) -> tuple[str, ...]:
    return tuple(f"Graded {name} as {original}." for original, name in renamed.items())


def _imported(path: Path, read: dict[Path, Submission], assignment: Lesson) -> list[Path]:
    """The Python files from which a file takes names, and those that students are to fill in."""
    modules = {each for cell in read[path].code for each in outline(cell.source).modules}
    files = {path.parent / f"{module.replace('.', '/')}.py" for module in modules}
    files |= {path.parent / name for name in assignment.stub_modules}
    return [each for each in read if each in files and each != path]


def _code(submission: Submission) -> str:
    return "\n".join(cell.source for cell in submission.code)


def _attempted(submission: Submission, assignment: Lesson) -> set[str]:
    """The exercises that a file defines with something other than the released stub."""
    attempted = set()
    for stub in assignment.having("exercise"):
        if any(
            cell.answers(owner_of(stub.name), fingerprints(stub.source)) for cell in submission.code
        ):
            attempted.add(stub.name)
    return attempted


# Work on a stock assignment.


def _read_stock_file(path: Path, student: str, assignment: StockAssignment) -> Submission:
    """One notebook as a whole submission, with the files beside it that students fill in."""
    read = read_file(path, student)
    submission, *_ = _submission(student, {read.filename: _as_saved(read)}, {}, assignment)
    beside = {name: path.parent / name for name in assignment.students_files}
    return _with_files(submission, {name: each for name, each in beside.items() if each.is_file()})


def _read_stock_folder(folder: Path, student: str, assignment: StockAssignment) -> Submission:
    """The notebooks in a student's folder, with the data and modules that they handed in too."""
    found = scan(folder, student, _is_notebook, "notebooks")
    with folder_errors():
        others = files_in(folder, lambda name: not _is_notebook(name), 10 * MAX_OTHER_FILES)
    read = {each.filename: _as_saved(each) for each in found.read.values()}
    damaged = {name_in(folder, path): problem for path, problem in found.damaged.items()}
    handed_in = [*found.read, *found.damaged, *others]

    def preferring(name: str) -> tuple[Submission, list[str]]:
        submission, graded, rivals = _submission(student, read, damaged, assignment, name)
        homes = [(folder / each).parent for each in graded]
        with folder_errors():
            return _with_own_files(submission, folder, homes, handed_in, assignment), rivals

    def rival(name: str) -> Submission:
        other, _ = preferring(name)
        is_new = _writing(other, assignment) - _writing(likeliest, assignment)
        return replace(other, has_other_writing=bool(is_new))

    likeliest, rivals = preferring("")
    return _with_rivals(likeliest, rivals, rival)


def _writing(submission: Submission, assignment: StockAssignment) -> set[str]:
    """The texts of the answers that a TA would mark."""
    by_hand = {
        (notebook.name, cell.grade_id): cell.released
        for notebook in assignment.notebooks
        for cell in notebook.having(CellRole.MANUAL)
    }
    return {
        cell.source
        for notebook, cells in submission.notebooks.items()
        for cell in cells
        if by_hand.get((notebook, cell.label), cell.source) != cell.source
    }


def _is_notebook(name: str) -> bool:
    return is_work(name) and not name.lower().endswith(".py")


def _as_saved(read: Submission) -> Cells:
    """The cells with the types that they were saved with. The source says which are code."""
    return tuple(replace(cell, kind="markdown") if cell.was_text else cell for cell in read.cells)


def _as_seen_from(home: Path, folder: Path, paths: Iterable[Path]) -> dict[str, Path]:
    """Name files by their path from the notebooks, which may have come in a folder of their own."""
    named = {}
    for path in sorted(paths, key=lambda path: path.is_relative_to(home)):
        named[_name_from(home, folder, path)] = path
    return named


def _name_from(home: Path, folder: Path, path: Path) -> str:
    return name_in(home if path.is_relative_to(home) else folder, path)


def _with_own_files(
    submission: Submission,
    folder: Path,
    homes: list[Path],
    handed_in: list[Path],
    assignment: StockAssignment,
) -> Submission:
    """Add the student's own files, named as the code will look for them.

    `homes` are the folders of the graded notebooks. The source's files win, but not those of the
    solution. A needed file that was renamed or misplaced gets both its names, and a spare notebook
    is added only if the code names it.
    """
    provided = {name_in(assignment.public, path) for path in assignment.shipped_files()}
    provided |= {source.filename for source in assignment.notebooks}
    home = Path(os.path.commonpath(homes))
    paths = _as_seen_from(home, folder, handed_in)
    sources = _code_of(submission, paths.values(), assignment)
    needed = NeededFiles("\n".join(sources), assignment.students_files, provided)

    copies: dict[str, list[Path]] = {}  # of each needed file, wherever they lie
    unclaimed = []
    for path in handed_in:
        if name := needed.asked_name(_name_from(home, folder, path)):
            copies.setdefault(name, []).append(path)
        else:
            unclaimed.append(path)
    renamed, unread = needed.renamed_among(_as_seen_from(home, folder, unclaimed))
    paths |= {old: paths[new] for old, new in renamed.items()}

    imported = {module for source in sources for module in modules_imported(source)}
    imported -= sys.stdlib_module_names
    for path in unclaimed:
        is_used = path.stem in imported if path.suffix == ".py" else not _is_notebook(path.name)
        if is_used and path.name in needed and path.name not in RESERVED_NAMES:
            name = _name_from(home, folder, path)
            may_be_meant = path.parent in homes or not needed.names_folder_of(name)
            if may_be_meant and name not in provided:
                copies.setdefault(path.name, []).append(path)

    for name, same in copies.items():
        if name not in paths:
            if len(same) > 1 and name not in needed.asked_for:
                continue  # such as one file of labels in each folder of data
            paths[name] = _likeliest(same, home / name, homes)
            renamed[name] = name_in(folder, paths[name])
        if rivals := [path for path in same if not filecmp.cmp(path, paths[name], shallow=False)]:
            others = " or ".join(name_in(folder, path) for path in sorted(rivals, key=copy_numbers))
            unread.append(f"Graded {name_in(folder, paths[name])}, and not {others}.")
    own = {
        name: path
        for name, path in paths.items()
        if name not in provided and path.name not in RESERVED_NAMES
        if name in needed or not _is_notebook(name)
    }
    notes = submission.ta_notes + _renamings(renamed)
    return _with_files(
        replace(submission, ta_notes=notes, unread=(*submission.unread, *unread)), own
    )


def _likeliest(copies: list[Path], expected: Path, homes: list[Path]) -> Path:
    """The copy that is nearest to where it should be, and of those the latest."""
    return max(
        copies,
        key=lambda path: (path.parent == expected.parent, path.parent in homes, copy_numbers(path)),
    )


def _code_of(
    submission: Submission, paths: Iterable[Path], assignment: StockAssignment
) -> list[str]:
    """All the code that may name a file: the student's, the test cells' and any module's."""
    cells = (cell for notebook in submission.notebooks.values() for cell in notebook)
    sources = [cell.source for cell in cells if cell.kind == "code"]
    sources += [cell.source for cell in assignment.test_cells]
    modules = [path for path in (*paths, *assignment.shipped_files()) if path.suffix == ".py"]
    for path in modules[:MAX_CANDIDATES]:
        with suppress(Unreadable):
            sources += [cell.source for cell in read_file(path, "").cells]
    return sources


def _with_files(submission: Submission, paths: dict[str, Path]) -> Submission:
    """Read these files, the smallest first, and add any that are left out to `unread`."""
    files: dict[str, bytes] = {}
    left_out = []
    room = MAX_OTHER_FILES_MB * 2**20
    with folder_errors():
        for size, name in sorted((path.stat().st_size, name) for name, path in paths.items()):
            if size > room or len(files) == MAX_OTHER_FILES:
                left_out.append(name)
            else:
                files[name] = paths[name].read_bytes()
                room -= size
    unread = submission.unread
    if left_out:
        limit = f"{MAX_OTHER_FILES:,} files and {MAX_OTHER_FILES_MB} MB"
        more = f" and {len(left_out) - 1} more" if len(left_out) > 1 else ""
        unread += (f"Graded without {left_out[-1]}{more}: the limit is {limit}.",)
    return replace(submission, files=files, unread=unread)


def _submission(
    student: str,
    read: dict[str, Cells],
    damaged: dict[str, str],
    assignment: StockAssignment,
    preferred: str = "",
) -> tuple[Submission, list[str], list[str]]:
    """Give each source notebook the file that answers it. Also name those files, and their rivals.

    Where none does and a file is damaged, that file may be the answer. The notebook then gets no
    cells, which leaves its grades to a person.
    """
    notebooks: dict[str, Cells] = {}
    chosen, rivals, renamed = [], [], {}
    for source in assignment.notebooks:
        candidates = {
            name: cells
            for name, cells in read.items()
            if _answered_by(name, cells, assignment) is source
        }
        name = preferred if preferred in candidates else _best_of(candidates, source)
        attempted = name is not None and _effort(candidates[name], source) > 0
        if not attempted and (source.filename in damaged or (damaged and name is None)):
            notebooks[source.name] = ()
        elif name is not None:
            notebooks[source.name] = candidates[name]
            chosen.append(name)
            rivals += _rivals_of(name, candidates, source)
            if name != source.filename:
                renamed[source.filename] = name
    if not chosen:
        expected = ", ".join(source.filename for source in assignment.notebooks)
        raise Unreadable(
            " ".join(damaged.values()) or f"No notebook like {expected} was handed in."
        )
    notes, unread = _renamings(renamed), tuple(damaged.values())
    submission = Submission(student, ", ".join(chosen), notebooks, ta_notes=notes, unread=unread)
    return submission, chosen, rivals


def _answered_by(name: str, cells: Cells, assignment: StockAssignment) -> SourceNotebook | None:
    """The source that a file is a copy of: the one of its name, or the one most like it."""
    for source in assignment.notebooks:
        if name == source.filename:
            return source
    labels = {cell.label for cell in cells} - {""}
    texts = {cell.source.strip() for cell in cells} - {""}

    def likeness(source: SourceNotebook) -> float:
        kept = [c for c in source.cells if c.grade_id in labels or c.released.strip() in texts]
        return len(kept) / max(len(source.cells), 1)

    best = max(assignment.notebooks, key=likeness)
    has_its_name = Path(name).name.lower().startswith(best.name.lower())
    return best if likeness(best) > 0.25 or has_its_name else None


def _best_of(candidates: dict[str, Cells], source: SourceNotebook) -> str | None:
    """The file that stock would grade, unless that is untouched and a copy has answers."""
    if source.filename in candidates and _effort(candidates[source.filename], source):
        return source.filename

    def rank(name: str) -> tuple[int, bool]:
        return _effort(candidates[name], source), name == source.filename

    return max(candidates, key=rank, default=None)


def _effort(cells: Cells, source: SourceNotebook) -> int:
    """How many cells the student wrote or changed."""
    released = {cell.released.strip() for cell in source.cells} | {""}
    given = {cell.grade_id for cell in source.cells if cell.is_locked}
    return sum(cell.source.strip() not in released and cell.label not in given for cell in cells)


def _rivals_of(name: str, candidates: dict[str, Cells], source: SourceNotebook) -> list[str]:
    graded = [cell.source for cell in candidates[name]]
    return [
        other
        for other, cells in candidates.items()
        if _effort(cells, source) and [cell.source for cell in cells] != graded
    ]
