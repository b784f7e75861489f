"""What a student wrote, sorted by the exercise or question that it answers, as fingerprints.

A fingerprint is the hash of something small: a shape of code (`source/shapes.py`), a name, a few
words in a row, or a wrong result. Those that the release has are left out.
"""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from autograder.assignment.lesson import Lesson
from autograder.assignment.stock import CellRole, StockAssignment
from autograder.source.cells import MAX_PASSAGES, outline, plain_statements
from autograder.source.names import DEFINITIONS, binds
from autograder.source.notebooks import Cell, clean_text
from autograder.source.shapes import Shapes, import_aliases
from autograder.source.statements import passages
from autograder.submission.model import Submission
from autograder.submission.result import Result
from autograder.submission.written import COMMENT_OR_STRING, PLACEHOLDERS

MAX_CHARACTERS = 300_000  # of one student's own code and text; a cell past it is left out
WORDS_IN_A_ROW = 5
OTHER_CODE, OTHER_TEXT = "other code", "other text"

_WORD = re.compile(r"\$[^$\n]{1,200}\$|\w+")  # a formula is one word
_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_MAGIC = re.compile(r"^([ \t]*)[%!](?=[%A-Za-z])", re.MULTILINE)

Span = tuple[int, int]  # of characters


class Trait(Enum):
    """What a fingerprint is taken from."""

    RESULT = "result"
    STRUCTURE = "structure"
    COMMENTS = "comments"
    NAMES = "names"
    WORDING = "wording"


Fingerprints = dict[Trait, dict[int, Span]]


@dataclass
class Answer:
    """All that one student wrote for one exercise or question."""

    text: str = ""
    places: list[str] = field(default_factory=list)  # such as "hw.ipynb, cell 5"
    fingerprints: Fingerprints = field(default_factory=dict)  # each with its place in `text`
    uses: set[str] = field(default_factory=set)  # the exercises that its code reads


@dataclass
class Handout:
    """What students were given, and how to tell which item a part of their work answers."""

    code: list[str] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # that students must define
    by_label: dict[str, str] = field(default_factory=dict)  # the item of each answer cell
    by_prompt: dict[str, str] = field(default_factory=dict)  # the item below each cell's text
    by_exercise: dict[str, str] = field(default_factory=dict)  # the item of each key of a result
    not_theirs: set[str] = field(default_factory=set)  # labels of cells that are never an answer

    @classmethod
    def of_lesson(cls, lesson: Lesson, wordings: Mapping[str, str]) -> "Handout":
        """`wordings` has every text that a release has held, with the question that it asks."""
        handout = cls(prose=[*wordings, *PLACEHOLDERS], names=lesson.exercises)
        for each in (lesson.as_release(), *lesson.releases):
            handout.code += [*each.setup, *each.examples, *each.checks, *each.modules.values()]
            handout.code += [source for _, source in each.stubs]
        handout.by_label = {item.name: item.name for item in lesson.items}
        handout.by_prompt = {text: question for text, question in wordings.items() if question}
        handout.by_exercise = {name: name for name in lesson.exercises}
        handout.not_theirs = {"unpack"}  # the first cell of a standalone notebook
        return handout

    @classmethod
    def of_stock(cls, assignment: StockAssignment, release: Iterable[Path]) -> "Handout":
        """`release` has the files that nbgrader generated, with the stubs of any modules."""
        files = (*release, *assignment.shipped_files())
        handout = cls(code=[_text_of(path) for path in files if path.suffix == ".py"])
        for notebook in assignment.notebooks:
            item = prompt = ""
            for cell in notebook.cells:
                is_code = cell.cell_type == "code"
                (handout.code if is_code else handout.prose).append(cell.released)
                if cell.is_answer:
                    names = _asked_for(cell.source, cell.released) if is_code else []
                    item = names[0] if names else cell.name
                    handout.names += names
                    handout.by_label[cell.grade_id] = item
                    handout.by_prompt.setdefault(prompt, item)
                elif cell.role is CellRole.TEST:
                    words = set(_IDENTIFIER.findall(cell.source))
                    tested = [item, *(name for name in handout.names if name in words)]
                    handout.by_exercise[cell.name] = tested[-1]
                if cell.is_locked:
                    handout.not_theirs.add(cell.grade_id)
                prompt = "" if cell.is_answer else cell.released.strip()
        for path in assignment.solution_files().values():
            if path.suffix == ".py":
                handout.names += _asked_for(_text_of(path), "")
        return handout


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _asked_for(solution: str, stub: str) -> list[str]:
    """Name the functions and classes of an answer cell, and the variables that its stub sets."""
    body = plain_statements(solution) or ()
    defined = [node.name for node in body if isinstance(node, DEFINITIONS)]
    given = outline(stub).defines
    return [name for name in defined if name in given or not given] or sorted(given)


@dataclass
class _Part:
    """A text cell or a statement, on its way into an answer."""

    place: str
    text: str
    fingerprints: Fingerprints
    item: str = ""
    defines: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    fallback: str = ""  # its item, if no answer turns out to use it


class _Statement(NamedTuple):
    """A top-level statement with the comments above it, or several that share a line."""

    text: str
    nodes: list[ast.stmt]  # none if the text does not parse
    lines_before: int  # in the text that was parsed


class AnswerReader:
    """Reads work on one assignment. `earlier` are the handouts of other terms."""

    def __init__(self, handout: Handout, earlier: Sequence[Handout] = ()) -> None:
        self._handout = handout
        self._code = {clean_text(text) for each in (handout, *earlier) for text in each.code}
        self._prose = {clean_text(text) for each in (handout, *earlier) for text in each.prose}
        self._texts = {text.strip() for text in self._code | self._prose} | {""}
        self._names = set(handout.names)
        statements = [each for text in self._code for each in _statements(text)]
        self._imported = import_aliases(node for each in statements for node in each.nodes)
        defined = {name for text in self._code for name in outline(text).defines}
        self._fixed = {*dir(builtins), *defined, *self._names}

    @cached_property
    def _given(self) -> set[int]:
        """The fingerprints of the release. Any word in its code is a name that it suggests."""
        given = {hash(name) for text in self._code for name in _IDENTIFIER.findall(text)}
        for text in self._code | self._prose:
            given.update(_phrases(text, 0, len(text)))
        for text in self._code:
            for statement in _statements(text):
                given.update(*self._code_part("", statement, self._imported).fingerprints.values())
        return given

    def read(self, work: Submission, result: Result | None = None) -> dict[str, Answer]:
        """Sort a submission into answers, by item. `result` must be of this very work."""
        parts = list(self._parts(work))
        _follow_helpers(parts)
        order = {name: index for index, name in enumerate(self._handout.names)}
        answers: dict[str, Answer] = defaultdict(Answer)
        seen: set[int] = set()  # a habit counts once, however many answers show it
        for part in sorted(parts, key=lambda each: (order.get(each.item, len(order)), each.item)):
            answer = answers[part.item]
            offset = len(answer.text)
            answer.text += part.text.rstrip() + "\n"
            answer.places += [] if part.place in answer.places else [part.place]
            answer.uses |= part.reads & self._names - {part.item}
            for trait, found in part.fingerprints.items():
                for key, (start, end) in found.items():
                    if key not in self._given and key not in seen:
                        seen.add(key)
                        answer.fingerprints.setdefault(trait, {})[key] = (
                            offset + start,
                            min(offset + end, len(answer.text)),
                        )
        if result:
            self._add_wrong_results(answers, result)
        return dict(answers)

    def _parts(self, work: Submission) -> Iterator[_Part]:
        cells = list(self._own_cells(work))
        statements = {
            cell.source: _statements(cell.source) for cell, _, _ in cells if _is_code(cell)
        }
        nodes = (node for found in statements.values() for each in found for node in each.nodes)
        imported = self._imported | import_aliases(nodes)
        for cell, place, below in cells:
            item = self._handout.by_label.get(cell.label, "")
            if not _is_code(cell):
                wording = {Trait.WORDING: _phrases(cell.source, 0, len(cell.source))}
                yield _Part(place, cell.source, wording, item or below or OTHER_TEXT)
                continue
            for statement in statements[cell.source]:
                part = self._code_part(place, statement, imported)
                part.item = min(part.defines & self._names, default=item)
                part.fallback = below or OTHER_CODE
                yield part

    def _own_cells(self, work: Submission) -> Iterator[tuple[Cell, str, str]]:
        """Yield each cell or module that is not the release's, its place, and the item above it."""
        handout, room = self._handout, MAX_CHARACTERS
        files = [
            (cell, f"{name or work.filename}, {cell.place}" if cell.number else work.filename)
            for name, cells in work.notebooks.items()
            for cell in cells
        ]
        files += [(Cell("code", clean_text(text), 0), name) for name, text in work.modules.items()]
        below = ""
        for cell, place in files:
            text = cell.source.strip()
            if cell.label in handout.by_label:
                below = handout.by_label[cell.label]
            elif text in self._texts or not cell.number:
                below = handout.by_prompt.get(text, "") if text else below
            is_own = text not in self._texts and cell.label not in handout.not_theirs
            if is_own and len(text) <= room:
                room -= len(text)
                yield cell, place, below

    def _code_part(self, place: str, statement: _Statement, imported: Mapping[str, str]) -> _Part:
        text, nodes, lines_before = statement
        remarks = (each for each in COMMENT_OR_STRING.finditer(text) if _is_remark(each))
        comments = {k: span for each in remarks for k, span in _phrases(text, *each.span()).items()}
        part = _Part(place, text, {Trait.COMMENTS: comments})
        code = COMMENT_OR_STRING.sub(lambda found: " " * len(found[0]), text)
        if not nodes:
            part.defines = set(outline(text).defines)
            part.fingerprints[Trait.STRUCTURE] = _phrases(code, 0, len(code))
            return part
        shapes = Shapes(nodes, self._fixed, imported)
        part.defines, part.reads = set().union(*map(binds, nodes)), shapes.reads
        starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        spans = {
            (first, last): (starts[first - lines_before - 1], starts[last - lines_before] - 1)
            for first, last in set(shapes.found.values())
        }
        part.fingerprints[Trait.STRUCTURE] = {key: spans[at] for key, at in shapes.found.items()}
        names = part.fingerprints[Trait.NAMES] = {}
        for word in _IDENTIFIER.finditer(code):
            if word[0] in shapes.chosen:
                names.setdefault(hash(word[0]), word.span())
        return part

    def _add_wrong_results(self, answers: Mapping[str, Answer], result: Result) -> None:
        """Add each answer's wrong outputs, unless they may be due to another answer.

        An exception or a missing `return` looks the same whatever the code is, so neither counts.
        """
        items = self._handout.by_exercise
        failed = {items.get(name) for name, each in result.exercises.items() if not each.passed}
        for name, exercise in result.exercises.items():
            answer = answers.get(items.get(name, ""))
            if answer is None or answer.uses & failed:
                continue
            for finding in exercise.findings[:1]:
                has_value = finding.mistake != "nothing_returned" and not finding.fatal
                if finding.signature and has_value and not finding.frames:
                    found = answer.fingerprints.setdefault(Trait.RESULT, {})
                    found[hash((name, finding.signature))] = (0, 0)


def _is_code(cell: Cell) -> bool:
    return cell.kind == "code"


def _is_remark(found: re.Match[str]) -> bool:
    """Tell a comment or a docstring from an ordinary string."""
    return found.lastgroup in ("comment", "long", "long_single")


def _phrases(text: str, start: int, end: int) -> dict[int, Span]:
    """Hash each run of a few words in part of a text, or all its words if they are fewer."""
    found = list(_WORD.finditer(text, start, end))
    words = ["".join(each[0].casefold().split()) for each in found]
    length = min(WORDS_IN_A_ROW, len(words))
    return {
        hash(tuple(words[first : first + length])): (found[first].start(), last.end())
        for first, last in enumerate(found[length - 1 :])
    }


def _statements(source: str) -> list[_Statement]:
    """Cut a cell into its top-level statements, each with the comments above it."""
    if found := _parsed(source):
        return found
    cuts = [0, *(each.start for each in passages(source)[:MAX_PASSAGES]), len(source)]
    texts = (source[start:end] for start, end in pairwise(cuts) if start < end)
    return [each for text in texts for each in _parsed(text) or [_Statement(text, [], 0)]]


def _parsed(source: str) -> list[_Statement]:
    body = plain_statements(source) or plain_statements(_MAGIC.sub(r"\1pass #", source)) or []
    ends, groups = [0], list[list[ast.stmt]]()
    for node in body:
        if node.lineno > ends[-1]:
            groups.append([])
            ends.append(0)
        groups[-1].append(node)
        ends[-1] = node.end_lineno or node.lineno
    lines = source.split("\n")
    cuts = pairwise([*ends[:-1], len(lines)])
    return [
        _Statement("\n".join(lines[start:end]), nodes, start)
        for nodes, (start, end) in zip(groups, cuts, strict=True)
    ]


def _follow_helpers(parts: list[_Part]) -> None:
    """Give code that stands in no answer cell to the first answer that uses it."""
    helpers = defaultdict(list)
    for part in parts:
        for name in part.defines:
            helpers[name].append(part)
    placed = sorted((part for part in parts if part.item), key=lambda each: each.item)
    for user in placed:  # grows as helpers are found
        for name in sorted(user.reads):
            for helper in helpers.pop(name, ()):
                if not helper.item:
                    helper.item = user.item
                    placed.append(helper)
    for part in parts:
        part.item = part.item or part.fallback
