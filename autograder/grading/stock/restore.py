"""Puts the author's cells back into a student's notebook, before it is run.

Stock nbgrader does this by the ids in the cells' metadata. Where those are repeated or gone it
gives no grade, so here a cell is also known by Jupyter's id, by its text, and by its position.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from autograder.course.cells import Cell
from autograder.course.stock import CellRole, SourceCell, SourceNotebook

_SKIP_TAG = "skip-execution"  # Jupyter's tools do not run a cell that has it

Places = dict[int, int]  # from the index of a source cell to that of the student's copy of it


@dataclass(frozen=True)
class RestoredCell:
    """One cell of the notebook that is run and shown."""

    given: SourceCell | None  # None: the student added it
    saved: Cell | None  # None: the student deleted it
    number: int  # from 1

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
    _add_by_text(places, source.cells, saved)
    _add_by_position(places, source.cells, saved)
    given_at = {place: source.cells[index] for index, place in places.items()}
    missing_before: dict[int, list[SourceCell]] = {}
    for index, cell in enumerate(source.cells):
        if cell.has_points and index not in places:
            missing_before.setdefault(_gap(places, index, len(saved)).stop, []).append(cell)
    pairs: list[tuple[SourceCell | None, Cell | None]] = []
    for place in range(len(saved) + 1):
        pairs += [(cell, None) for cell in missing_before.get(place, ())]
        if place < len(saved):
            pairs.append((given_at.get(place), saved[place]))
    return [RestoredCell(*pair, number) for number, pair in enumerate(pairs, 1)]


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
    """Line up the two notebooks. Answers are left out: their stubs all read alike."""
    index_at = {place: index for index, place in places.items()}
    ours = [
        index if index in places or cell.is_answer else cell.released.strip()
        for index, cell in enumerate(given)
    ]
    theirs = [index_at.get(place, cell.source.strip()) for place, cell in enumerate(saved)]
    for index, place, size in SequenceMatcher(None, ours, theirs, False).get_matching_blocks():
        places.update({index + step: place + step for step in range(size)})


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
    """The student's cells that lie between the known neighbours of a source cell."""
    before = max((each for each in places if each < index), default=None)
    start = 0 if before is None else places[before] + 1
    later = (places[each] for each in sorted(places) if each > index and places[each] >= start)
    return range(start, next(later, count))
