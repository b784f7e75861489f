"""Rubrics: the items that TAs tick for one question, each with its points and its words.

The gradebook holds the rubric in force, since marks refer to its items. An author may also write
one in a file. What changes in that file is applied to the rubric, and the rest of the rubric is
left as the TAs have made it. `marks.change_rubric` stores a change, and rescores the marks.
"""

import hashlib
import re
from collections.abc import Collection
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from autograder.errors import UserError
from autograder.gradebook import tables as t
from autograder.gradebook.gradebook import CellKey, Gradebook

MAX_ITEMS = 50
MAX_TEXT_CHARACTERS = 1000
_STARTS = {"Start from 0.": False, "Start from full points.": True}
_NUMBER = r"[-+\N{MINUS SIGN}]?(?:\d{1,6}(?:[.,]\d*)?|[.,]\d+)"
_ITEM_LINE = re.compile(rf"(?:[-*] +)?({_NUMBER}):?\s+(.+)")


class RubricItem(Struct, frozen=True):
    """One thing that an answer may do well or badly. The student reads its text."""

    id: str
    points: float
    text: str


class Rubric(Struct, frozen=True):
    """The items of one question, and the score from which they count."""

    out_of: float  # what the question is worth
    items: tuple[RubricItem, ...] = ()
    from_full: bool = False  # or else from 0
    file_text: str = ""  # the author's file, when it was last applied

    @property
    def start(self) -> float:
        return self.out_of if self.from_full else 0.0

    def ticked(self, ids: Collection[str]) -> list[RubricItem]:
        return [item for item in self.items if item.id in ids]

    def score(self, ids: Collection[str], adjustment: float, base: float | None) -> float:
        """Add up a mark, within 0 and full points. `base` is a score that checks gave, if any."""
        total = sum(item.points for item in self.ticked(ids)) + adjustment
        total += self.start if base is None else base
        return round(min(max(0.0, total), self.out_of), 6)

    def with_item(self, item: RubricItem) -> "Rubric":
        """Add an item, or replace the one with its id. A first deduction starts from full."""
        item = replace(item, text=" ".join(item.text.split()))
        if not 0 < len(item.text) <= MAX_TEXT_CHARACTERS:
            raise UserError(f"A rubric item needs a text of 1 to {MAX_TEXT_CHARACTERS} characters.")
        if not re.fullmatch(r"\w{1,32}", item.id):
            raise UserError("A rubric item's id is 1 to 32 letters or digits.")
        if not abs(item.points) <= self.out_of:
            raise UserError(f"{item.points:+g} is more than the question's {self.out_of:g} points.")
        if any(each.text == item.text and each.id != item.id for each in self.items):
            raise UserError("Another item has that text.")  # a file knows items by their texts
        items = {each.id: each for each in (*self.items, item)}
        if len(items) > MAX_ITEMS:
            raise UserError(f"A rubric can have at most {MAX_ITEMS} items.")
        from_full = self.from_full or (not self.items and item.points < 0)
        return replace(self, items=tuple(items.values()), from_full=from_full)

    def without(self, ids: Collection[str]) -> "Rubric":
        return replace(self, items=tuple(item for item in self.items if item.id not in ids))

    def scaled_to(self, points: float) -> "Rubric":
        """Keep each item's share of a question whose points have changed."""
        factor = points / self.out_of if self.out_of else 1.0
        items = tuple(replace(each, points=round(each.points * factor, 6)) for each in self.items)
        return replace(self, out_of=points, items=items)


def read_points(written: str) -> float:
    """Read a number of points as a person types it.

    >>> read_points("0,5"), read_points(" -1.5"), read_points("+2")
    (0.5, -1.5, 2.0)
    """
    if not re.fullmatch(_NUMBER, written.strip()):
        raise UserError(f"{written!r} is not a number such as 2, -0.5 or 0,5.")
    return float(written.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


# In the gradebook


def read(book: Gradebook, assignment: str) -> dict[CellKey, Rubric]:
    """Return the rubric of each item with points, which is empty if none was made."""
    query = select(*t.rubric.c["notebook", "cell", "rubric"]).filter_by(assignment=assignment)
    stored = {CellKey(notebook, cell): text for notebook, cell, text in book.db.rows(query)}
    return {
        item: _decode(stored[item]).scaled_to(points) if item in stored else Rubric(points)
        for item, points in book.points(assignment).items()
    }


def store(book: Gradebook, assignment: str, item: CellKey, rubric: Rubric) -> None:
    key = {"assignment": assignment, "notebook": item.notebook, "cell": item.name}
    book.db.save(t.rubric, [key | {"rubric": msgspec.json.encode(rubric).decode()}])


def rename(book: Gradebook, assignment: str, former: CellKey, item: CellKey) -> None:
    """Move the rubric of an item whose cells were renamed. It replaces any of an absent item."""
    place = {"assignment": assignment, "notebook": item.notebook}
    book.db.delete(t.rubric, [place | {"cell": item.name}])
    book.db.rows(t.rubric.update().filter_by(**place, cell=former.name).values(cell=item.name))


_decode = msgspec.json.Decoder(Rubric).decode


# In a file


class _Written(NamedTuple):
    points: dict[str, float]  # by text
    from_full: bool


def as_text(rubric: Rubric) -> str:
    """Write a rubric as an author would."""
    start = next(line for line, from_full in _STARTS.items() if from_full == rubric.from_full)
    return "\n".join([start, "", *(f"{item.points:+g} {item.text}" for item in rubric.items), ""])


def with_file(rubric: Rubric, text: str, in_use: Collection[str]) -> Rubric:
    """Apply the lines of an author's file that have changed. An item in use is never removed."""
    old, new = _parse(rubric.file_text), _parse(text)
    ids = {item.text: item.id for item in rubric.items}
    from_full = rubric.from_full if old.from_full == new.from_full else new.from_full
    gone = {ids.get(words, "") for words in old.points.keys() - new.points.keys()}
    changed = rubric.without(gone - set(in_use))
    for words, points in new.points.items():
        if old.points.get(words) != points:
            id = ids.get(words) or hashlib.sha256(words.encode()).hexdigest()[:12]
            changed = changed.with_item(RubricItem(id, points, words))
    return replace(changed, from_full=from_full, file_text=text)


def _parse(text: str) -> _Written:
    """Where no line gives the start, a rubric of deductions alone starts from full points."""
    points, from_full = {}, None
    for number, written in enumerate(text.splitlines(), 1):
        line = " ".join(written.split())
        if line in _STARTS:
            from_full = _STARTS[line]
        elif item := _ITEM_LINE.fullmatch(line):
            if item[2] in points:
                raise UserError(f"Line {number} repeats the text of an earlier item.")
            points[item[2]] = read_points(item[1])
        elif line and not line.startswith("#"):
            raise UserError(
                f"Line {number} is neither an item, as in `-0.5 The sign is wrong.`, nor "
                "`Start from 0.` or `Start from full points.`"
            )
    if from_full is None:
        from_full = max(points.values(), default=1) <= 0
    return _Written(points, from_full)
