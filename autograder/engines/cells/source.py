"""What a worker takes from a stock assignment's source: its imports, tests and solution."""

from dataclasses import replace

from autograder.assignment.stock import SourceNotebook, StockAssignment, replace_regions
from autograder.engines.job import Inputs
from autograder.errors import UserError
from autograder.source.cells import modules_imported
from autograder.source.notebooks import Cell
from autograder.submission.model import Submission

_NEVER_PRELOADED = {"__future__", "__main__", "this", "antigravity", "autograder"}


def require_supported(assignment: StockAssignment) -> None:
    """Refuse an assignment that our runner cannot even try."""
    for notebook in () if assignment.in_kernel else assignment.notebooks:
        if notebook.language.lower() != "python":
            raise UserError(
                f"{notebook.filename} is in {notebook.language}, and our runner knows only Python. "
                f"{use_a_kernel(assignment)}"
            )


def use_a_kernel(assignment: StockAssignment) -> str:
    """Say how to use a real kernel, for an assignment that our runner cannot grade."""
    return (
        "To run this assignment as stock nbgrader does, slowly and unconfined, put "
        f'`assignments = {{"{assignment.id}": {{"kernel": True}}}}` in course_config.py, which '
        "`autograder init .` makes."
    )


def solution_of(assignment: StockAssignment) -> Submission:
    """The source notebooks and the solution's files, as if a student had handed them in."""
    notebooks = {
        notebook.name: tuple(
            Cell(
                kind="code" if cell.cell_type == "code" else "markdown",
                source=cell.source,
                number=number,
                label=cell.grade_id or cell.cell_id,
                tags=tuple(cell.metadata.get("tags", ())),
            )
            for number, cell in enumerate(notebook.cells, 1)
        )
        for notebook in assignment.notebooks
    }
    files = {name: path.read_bytes() for name, path in assignment.solution_files().items()}
    return Submission("solution", "the source notebook", notebooks, files)


def libraries_of(assignment: StockAssignment) -> list[str]:
    """The modules that the notebooks and their helper modules import, less those helpers.

    `from a import b` gives `a` and `a.b`, since `b` may be a module.
    """
    files = assignment.source_files()
    sources = [path.read_text("utf-8", "replace") for path in files if path.suffix == ".py"]
    for notebook in assignment.notebooks:
        sources += [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    modules = [module for source in sources for module in modules_imported(source)]
    # pandas and the magics import pyplot for themselves.
    if any(".plot" in source or "%matplotlib" in source for source in sources):
        modules.append("matplotlib.pyplot")
    if any("%run" in source and ".ipynb" in source for source in sources):
        modules.append("nbformat")
    return worth_preloading(modules, assignment)


def worth_preloading(modules: list[str], assignment: StockAssignment) -> list[str]:
    """Leave out the assignment's own modules, and those that act when they are imported."""
    own = (path.relative_to(assignment.public) for path in assignment.source_files())
    left_out = _NEVER_PRELOADED | {path.parts[0].removesuffix(".py") for path in own}
    return [name for name in dict.fromkeys(modules) if name.partition(".")[0] not in left_out]


def inputs_of(assignment: StockAssignment) -> Inputs:
    """The points of each test cell. The `examples` are the cells of notebooks with AUTOTEST lines.

    Expanding those takes a kernel, so like drawn examples they are made once and then kept.
    """
    expanded = {}
    for notebook in assignment.notebooks:
        if _has_autotests(notebook, assignment):
            from autograder.engines.cells.jupyter import expand_autotests

            sources = expand_autotests(notebook, assignment, solution_of(assignment))
            code = zip(notebook.cells, sources, strict=True)
            expanded[notebook.name] = [s.encode() for cell, s in code if cell.cell_type == "code"]
    return Inputs({cell.name: cell.points for cell in assignment.test_cells}, expanded)


def with_autotests(assignment: StockAssignment, kept: dict[str, list[bytes]]) -> StockAssignment:
    """The assignment with its AUTOTEST lines expanded, as in `kept` or else anew."""
    expanded = kept or inputs_of(assignment).examples
    notebooks = []
    for notebook in assignment.notebooks:
        sources = iter(expanded.get(notebook.name, ()))
        cells = []
        for cell in notebook.cells:
            source = next(sources, b"").decode() if cell.cell_type == "code" else ""
            if source and cell.is_locked:
                released = replace_regions(source, assignment.settings.hidden_test_marks)
                cell = replace(cell, source=source, released=released)
            cells.append(cell)
        notebooks.append(replace(notebook, cells=tuple(cells)))
    return replace(assignment, notebooks=tuple(notebooks))


def _has_autotests(notebook: SourceNotebook, assignment: StockAssignment) -> bool:
    code = (cell.source for cell in notebook.cells if cell.cell_type == "code")
    comments = (line for each in code for line in each.split("\n") if line.lstrip().startswith("#"))
    return any(assignment.settings.autotest_mark in line for line in comments)
