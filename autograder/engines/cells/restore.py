"""Puts the author's cells back into a student's notebook, before it is run.

Stock nbgrader does this by the ids in the cells' metadata. Where those are repeated or gone it
gives no grade, so here a cell is also known by Jupyter's id, by its text, by the names that it
defines, and by its position. A test cell that is missing goes below every cell that the source has
above it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from autograder.assignment.stock import CellRole, SourceCell, SourceNotebook
from autograder.source.cells import outline
from autograder.source.notebooks import Cell

_SKIP_TAG = "skip-execution"  # Jupyter's tools do not run a cell that has it

Places = dict[int, int]  # from the index of a source cell to that of the student's copy of it


@dataclass(frozen=True)
class RestoredCell:
    """One cell of the notebook that is run and shown."""

    given: SourceCell | None  # None: the student added it
    saved: Cell | None  # None: the student deleted it
    number: int  # from 1
    is_place_guessed: bool = False  # it was put back among cells that are not all recognised

    def without_mark_scheme(self) -> "RestoredCell":
        """The cell as the student's code may read it."""
        if self.given and self.given.cell_type != "code":
            return replace(self, given=replace(self.given, source=self.given.released))
        return self

    @property
    def role(self) -> CellRole:
        return self.given.role if self.given else CellRole.PLAIN

    @property
    def is_locked(self) -> bool:
        return bool(self.given and self.given.is_locked)

    @property
    def source(self) -> str:
        if self.given and self.given.is_locked:
            return self.given.source
        if self.saved:
            return self.saved.source
        return self.given.released if self.given else ""

    @property
    def cell_type(self) -> str:
        if self.given and self.given.grade_id:
            return self.given.cell_type
        assert self.saved is not None  # a plain cell is never put back
        return self.saved.saved_as or self.saved.kind

    @property
    def place(self) -> str:
        return f"cell {self.number}"

    @property
    def is_students_own(self) -> bool:
        """Whether the student wrote or changed it."""
        released = self.given.released if self.given else ""
        return not self.is_locked and self.source.strip() not in (released.strip(), "")

    @property
    def runs(self) -> bool:
        """Whether it is executed. A student cannot have a test skipped, which would pass it."""
        if self.given and self.given.role is CellRole.TEST:
            tags = self.given.metadata.get("tags", ())
        else:
            tags = self.saved.tags if self.saved else (_SKIP_TAG,)
        return self.cell_type == "code" and bool(self.source.strip()) and _SKIP_TAG not in tags


def restore(source: SourceNotebook, saved: Sequence[Cell]) -> list[RestoredCell]:
    """The student's cells in their order, with each cell that has points present exactly once."""
    places = _by_label(source.cells, saved)
    has_lost_answers = bool(_lost_code_answers(places, source.cells))
    _add_by_text(places, source.cells, saved)
    _add_by_names(places, source.cells, saved, anywhere=False)
    if any(c.role is CellRole.TEST and i not in places for i, c in enumerate(source.cells)):
        _add_by_names(places, source.cells, saved, anywhere=True)
    is_guess = has_lost_answers and not _is_all_recognised(places, source.cells, saved)
    _add_by_position(places, source.cells, saved)
    given_at = {place: source.cells[index] for index, place in places.items()}
    missing_before: dict[int, list[SourceCell]] = {}
    for index, cell in enumerate(source.cells):
        if cell.has_points and index not in places:
            missing_before.setdefault(_gap(places, index, len(saved)).stop, []).append(cell)
    cells: list[RestoredCell] = []
    for place in range(len(saved) + 1):
        for cell in missing_before.get(place, ()):
            cells.append(RestoredCell(cell, None, len(cells) + 1, is_guess))
        if place < len(saved):
            cells.append(RestoredCell(given_at.get(place), saved[place], len(cells) + 1))
    return cells


def _by_label(given: Sequence[SourceCell], saved: Sequence[Cell]) -> Places:
    """Of several copies the last counts, as nbgrader intends, but an answer before a stub."""
    indexes = {cell.cell_id: index for index, cell in enumerate(given) if cell.cell_id}
    indexes |= {cell.grade_id: index for index, cell in enumerate(given) if cell.grade_id}
    places: Places = {}
    for place, cell in enumerate(saved):
        index = indexes.get(cell.label)
        if index is not None:
            is_stub = given[index].is_answer and cell.source == given[index].released
            if not (is_stub and index in places):
                places[index] = place
    return places


def _add_by_text(places: Places, given: Sequence[SourceCell], saved: Sequence[Cell]) -> None:
    """Line up the two notebooks. Answers are left out: their stubs all read alike.

    So are empty cells, or a test that is all hidden would be matched with any of them.
    """
    index_at = {place: index for index, place in places.items()}
    ours = [
        index if index in places or cell.is_answer else cell.released.strip() or index
        for index, cell in enumerate(given)
    ]
    theirs = [index_at.get(place, cell.source.strip()) for place, cell in enumerate(saved)]
    for index, place, size in SequenceMatcher(None, ours, theirs, False).get_matching_blocks():
        places.update({index + step: place + step for step in range(size)})


def _lost_code_answers(places: Places, given: Sequence[SourceCell]) -> list[int]:
    return [
        index
        for index, cell in enumerate(given)
        if cell.is_answer and cell.cell_type == "code" and index not in places
    ]


def _add_by_names(
    places: Places, given: Sequence[SourceCell], saved: Sequence[Cell], *, anywhere: bool
) -> None:
    """Take for each lost answer the unknown cell that defines the most of the solution's names.

    It is sought where the answer should be, or else `anywhere`.
    """
    for index in _lost_code_answers(places, given):
        names = outline(given[index].source).defines
        taken = set(places.values())
        shared = {
            place: sum(map(saved[place].defines, names))
            for place in (range(len(saved)) if anywhere else _gap(places, index, len(saved)))
            if place not in taken and saved[place].kind == "code"
        }
        if any(shared.values()):
            places[index] = max(shared, key=shared.__getitem__)


def _is_all_recognised(places: Places, given: Sequence[SourceCell], saved: Sequence[Cell]) -> bool:
    """Whether each cell with code is one of the source's, and they are in the source's order."""
    order = [places[index] for index in sorted(places)]
    stubs = {"", *(cell.released.strip() for cell in given if cell.is_answer)}
    unknown = (cell for place, cell in enumerate(saved) if place not in order)
    code = {cell.source.strip() for cell in unknown if cell.kind == "code"}
    return order == sorted(order) and code <= stubs


def _add_by_position(places: Places, given: Sequence[SourceCell], saved: Sequence[Cell]) -> None:
    """Take for each lost answer the first unknown cell of its type where it should be."""
    for index, cell in enumerate(given):
        if cell.is_answer and index not in places:
            taken = set(places.values())
            for place in _gap(places, index, len(saved)):
                if place not in taken and saved[place].kind == cell.cell_type:
                    places[index] = place
                    break


def _gap(places: Places, index: int, count: int) -> range:
    """The student's cells below all that come before a source cell, up to the next known one."""
    start = max((place + 1 for each, place in places.items() if each < index), default=0)
    return range(start, min((place for place in places.values() if place >= start), default=count))
