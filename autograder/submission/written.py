"""Finds the answers to written questions, wherever a student has put them.

A question is scored 0 without a human only if nothing that was handed in could be its answer.
So whatever is the student's own and fits under no question is kept too, for the TA to see.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import ANSWER_PLACEHOLDER, FIGURE_PLACEHOLDER
from autograder.source.names import owner_of
from autograder.source.notebooks import Cell, Unreadable
from autograder.submission.attachments import Attachment, attached_to, named_in
from autograder.submission.model import Submission, is_work, parse

PROSE_IN_COMMENTS = 200  # characters, past which a notebook's comments may be an answer
WORDS_IN_A_REMARK = 3  # a comment at the margin with this many words may be an answer
WORDS_IN_A_SENTENCE = 8  # and so may a string with this many

COMMENT_OR_STRING = re.compile(
    r'''\#(?P<comment>.*)
    | """(?P<long>(?s:.*?))""" | \'\'\'(?P<long_single>(?s:.*?))\'\'\'
    | "(?P<short>[^"\n]*)" | '(?P<short_single>[^'\n]*)' ''',
    re.VERBOSE,
)
_NAMES_A_QUESTION = re.compile(r"\b(answer|question|q\s?\d)", re.IGNORECASE)
_STUB_COMMENT = "YOUR CODE HERE"
PLACEHOLDERS = (ANSWER_PLACEHOLDER, FIGURE_PLACEHOLDER)  # what an untouched answer cell holds

# Each text that a release has held, stripped, with the question that it asks, or else "".
Wordings = Mapping[str, str]


@dataclass(frozen=True)
class Passage:
    """A cell of the student's, with the pictures and documents that it holds or names."""

    cell: Cell
    attachments: tuple[Attachment, ...] = ()

    @property
    def source(self) -> str:
        return self.cell.source


@dataclass
class WrittenAnswers:
    """All that a student wrote, other than the code of the exercises."""

    answers: dict[str, list[Passage]]  # by question
    elsewhere: list[Passage] = field(default_factory=list)  # text that is under no question
    in_code: list[Passage] = field(default_factory=list)  # code cells with prose or a picture
    files: list[Attachment] = field(default_factory=list)  # those that no cell names
    retired: list[Passage] = field(default_factory=list)  # answers to questions since dropped
    unseen: set[str] = field(default_factory=set)  # questions that their notebook does not ask
    undrawn: set[str] = field(default_factory=set)  # those whose code drew no figure when graded

    def add_figures(self, question: str, figures: list[Attachment]) -> None:
        """Show with an answer's code the figures that it drew, in place of its saved outputs."""
        answer = self.answers[question]
        code = [index for index, each in enumerate(answer) if each.cell.kind == "code"]
        if figures and code:
            for index in code:
                answer[index] = replace(answer[index], attachments=())
            answer[code[-1]] = replace(answer[code[-1]], attachments=tuple(figures))
        elif answer:
            self.undrawn.add(question)

    def is_blank(self, question: str) -> bool:
        """Whether nothing that was handed in could be an answer to this question."""
        return not (self._candidates(question) or self.files)

    def digest(self, question: str) -> str:
        """Identifies what a TA would grade for this question. Compare with `same_answer`."""
        passages = self._candidates(question)
        attachments = [each for passage in passages for each in passage.attachments] + self.files
        return answer_digest(
            [each.source for each in self.answers[question] or self.elsewhere],
            [each.source.strip() for each in passages] + [each.digest for each in attachments],
        )

    @property
    def unplaced(self) -> list[Passage]:
        """What stands under no question. Code is among it only if some answer is missing."""
        lacks_an_answer = not all(self.answers.values())
        return [*self.elsewhere, *self.retired, *(self.in_code if lacks_an_answer else ())]

    def _candidates(self, question: str) -> list[Passage]:
        """The answer, or where there is none, everything that might be it."""
        may_be_renamed = self.retired if question in self.unseen else []
        return self.answers[question] or self.elsewhere + self.in_code + may_be_renamed


def answer_digest(as_in_version_1: Iterable[str], parts: Iterable[str]) -> str:
    """Two digests joined by a colon. The first is the one that older gradebooks hold alone."""

    def digest(texts: Iterable[str]) -> str:
        return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]

    return f"{digest(as_in_version_1)}:{digest(parts)}"


def same_answer(stored: str, current: str) -> bool:
    """Whether the answer that a manual grade was given to is the one that is there now."""
    # The digest of all the code stands in where an earlier release did not find the answer's own.
    return stored.rpartition(":")[2] in current.split(":")


def wordings_of(assignment: Lesson) -> dict[str, str]:
    """The texts of the lesson as it is now."""
    return {
        cell.released.strip(): cell.name if cell.role == "question" else ""
        for cell in assignment.cells
    }


def written_answers(
    submission: Submission,
    assignment: Lesson,
    files: Sequence[Attachment] = (),
    earlier: Wordings | None = None,
) -> WrittenAnswers:
    """Sort a student's own cells, and the `files` beside them, by the question that they answer.

    `earlier` has the lesson's former texts, so that an edit of the lesson does not make the
    copy in a student's notebook look like their own writing.
    """
    given = {**(earlier or {}), **wordings_of(assignment)}
    questions = [cell.name for cell in assignment.having("question")]
    writing = WrittenAnswers({name: [] for name in questions}, unseen=set(questions))
    other_code = _sort_cells(submission, assignment, given, files, writing)
    other_code += [Passage(Cell("code", source, 0)) for source in submission.modules.values()]
    writing.in_code = _with_prose(other_code, "\n".join(given))
    passages = [*writing.elsewhere, *writing.in_code, *writing.retired]
    passages += [each for answer in writing.answers.values() for each in answer]
    named = {attachment.name for each in passages for attachment in each.attachments}
    known = {*given, *PLACEHOLDERS, *(cell.source.strip() for cell in submission.cells)}
    writing.files = [
        file for file in files if file.name not in named and not _adds_no_text(file, known)
    ]
    return writing


def _sort_cells(
    submission: Submission,
    assignment: Lesson,
    given: Wordings,
    files: Sequence[Attachment],
    writing: WrittenAnswers,
) -> list[Passage]:
    """Put each of the student's cells into `writing`. Returns the code that answers no question."""
    exercises = assignment.exercises
    questions = {*given.values()} - {""}
    other_code = []
    under = ""  # the question that this cell comes after
    for cell in submission.cells:
        text = cell.source.strip()
        is_given = text in given and text != ""
        if cell.label in questions and not is_given:
            under = cell.label
        elif is_given or cell.label in exercises:
            under = given.get(text, "")
        writing.unseen.discard(under)
        is_untouched = is_given or text in ("", *PLACEHOLDERS)
        # The plots that the lesson's own code cells draw are no answer. A pasted picture may be.
        if is_untouched and (cell.kind == "code" or not cell.attachments):
            continue
        passage = Passage(cell, (*attached_to(cell), *named_in(cell, files)))
        is_code = cell.kind == "code" or cell.label in exercises
        if under and (cell.label == under or not is_code or not _is_solving(cell, exercises)):
            writing.answers.get(under, writing.retired).append(passage)
        elif is_code:
            other_code.append(passage)
        else:
            writing.elsewhere.append(passage)
    return other_code


def _is_solving(cell: Cell, exercises: list[str]) -> bool:
    """Whether a code cell defines, sets or calls an exercise."""
    return any(f"{name}(" in cell.source or cell.defines(name) for name in map(owner_of, exercises))


def _with_prose(code: list[Passage], lesson: str) -> list[Passage]:
    """The code cells that may hold an answer: as a picture, in comments or in a string."""
    found, commented = [], []
    characters = 0
    for passage in code:
        comments, has_remark = _own_comments(passage.source, lesson)
        characters += sum(map(len, comments))
        if has_remark or passage.attachments:
            found.append(passage)
        if has_remark or passage.attachments or comments:
            commented.append(passage)
    return commented if characters > PROSE_IN_COMMENTS else found


def _own_comments(source: str, lesson: str) -> tuple[list[str], bool]:
    """The comments that the student added to a cell, and whether any text reads as an answer."""
    comments = []
    has_remark = False
    has_code = bool(COMMENT_OR_STRING.sub("", source).strip())
    for found in COMMENT_OR_STRING.finditer(source):
        text = found[found.lastgroup or 0].strip("# \t\n")
        if text in lesson or text == _STUB_COMMENT:
            continue
        words = len(text.split())
        is_at_margin = found.start() == 0 or source[found.start() - 1] == "\n"
        if found.lastgroup == "comment":
            comments.append(text)
            has_remark |= bool(_NAMES_A_QUESTION.search(text))
        else:
            has_remark |= words >= WORDS_IN_A_SENTENCE
        has_remark |= not has_code or (is_at_margin and words >= WORDS_IN_A_REMARK)
    return comments, has_remark


def _adds_no_text(file: Attachment, known: set[str]) -> bool:
    """Whether a file is another notebook that holds nothing new, such as an empty Untitled."""
    if not is_work(file.name) or file.content is None:
        return False
    try:
        other = parse(file.content, file.name, "")
    except Unreadable:
        return False
    new = [cell for cell in other.cells if cell.source.strip() not in known]
    if any(cell.kind != "code" and cell.source.strip() for cell in new):
        return False
    passages = [Passage(cell, tuple(attached_to(cell))) for cell in new]
    return not _with_prose(passages, "\n".join(known))
