"""Marking by question: handing out answers, saving marks, changing rubrics, and groups of answers.

Nothing here waits for the course's lock, so TAs go on while `grade` runs. Answers are known by the
id of their submission, which gives no name away.
"""

import hashlib
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

from markupsafe import Markup
from msgspec import Struct
from msgspec.structs import replace

from autograder.assignment.loading import load_assignment
from autograder.assignment.model import RUBRIC_SUFFIX
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.gradebook import handouts, marks, rubrics
from autograder.gradebook.gradebook import Gradebook, open_unlocked, read_gradebook
from autograder.gradebook.handouts import AnswerRow
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.marks import NO_MARK, Edit, ManualMark, Marks
from autograder.gradebook.rubrics import Rubric, RubricItem, read_points
from autograder.gradebook.workspace import write_output
from autograder.reports.class_report import mistake_groups
from autograder.reports.questions import Question
from autograder.settings.course import Course
from autograder.submission.result import Result
from autograder.submission.work import LessonWork
from autograder.workflow import mistakes
from autograder.workflow.kinds import kind_of

MAX_COMMENT_CHARACTERS = 10_000


class Draft(Struct, frozen=True):
    """A mark as a TA enters it. With neither an item nor an adjustment, it gives no score."""

    items: tuple[str, ...] = ()  # ids in the rubric
    adjustment: str = ""  # as it was typed
    base: float = 0.0  # the score to which the TA saw these added
    comment: str = ""
    second_look: bool = False
    extra_credit: str = ""


class Change(Struct, frozen=True):
    """A TA's new mark for one answer, with the answer and the mark that they saw."""

    submission: str
    digest: str
    seen: Draft
    draft: Draft


class Answer(Struct, frozen=True):
    """One student's answer to a question, with its mark."""

    submission: str
    student: str
    name: str
    number: int  # its place among the answers, from 1
    digest: str
    draft: Draft
    score: float | None  # what counts now, without extra credit
    automatic: float | None
    marked_by: str | None  # empty for a mark from the formgrader, and None if there is no mark
    has_changed: bool  # the mark was given to another answer
    open_with: str  # the TA who has it open
    html: str = ""


class Turn(NamedTuple):
    """What a TA is shown next."""

    answer: Answer | None  # None if none is free to mark
    rubric: Rubric
    left: int  # of all answers, those that are left to mark
    total: int


class AnswerGroup(NamedTuple):
    """Answers that can be marked in one step."""

    key: str
    title: str
    hint: str  # what these students are told already
    members: list[Answer]

    @property
    def unmarked(self) -> int:
        return sum(each.marked_by is None or each.has_changed for each in self.members)


@dataclass(frozen=True)
class Progress:
    """How far the marking of one question has come."""

    question: Question
    points: float
    answers: int
    to_mark: int  # for a checked question these are wrong answers, which may be left as they are
    waiting: int  # grades that are not final without a person
    second_looks: int
    scores: dict[str, list[float]]  # that each TA gave

    @property
    def means(self) -> dict[str, float]:
        return {name: statistics.mean(each) for name, each in sorted(self.scores.items())}


class Marking:
    """The marking of one assignment. Marks and rubrics are read afresh by every call.

    The assignment's files, and whose work has a current result, are read once. So make a new one
    after a while, and after `collect` or `grade`.
    """

    def __init__(self, course: Course, assignment_id: str) -> None:
        course.require(assignment_id)
        self.course, self.id = course, assignment_id
        self._kind = kind_of(course, assignment_id)
        self._job = Job.of(course, load_assignment(course, assignment_id))
        with read_gradebook(course) as book:
            ledger, entries = Ledger(course, book, self.id, self._job), book.entries(self.id)
            self._students = {id for id in ledger.work if ledger.is_current(id, entries.get(id))}
            self.ungraded = len(ledger.work) - len(self._students)
            known = book.students().items()
            self._names = {id: f"{each.first_name} {each.last_name}".strip() for id, each in known}
            self._reader = self._kind.reader(book, self._job)
            self._points = book.points(self.id)
        asked = self._kind.questions(self._job)
        self.questions = {each.name: each for each in asked if each.item in self._points}

    def question(self, name: str) -> Question:
        """Find a question by its name, with or without that of its notebook."""
        found = [each for each in self.questions.values() if name in (each.name, each.item.name)]
        if name not in self.questions and len(found) != 1:
            raise UserError(f"{self.id} has no graded question {name!r}.")
        return self.questions.get(name) or found[0]

    # Answers

    def progress(self) -> list[Progress]:
        with read_gradebook(self.course) as book:
            given = marks.read(book, self.id)
            return [self._progress(book, each, given) for each in self.questions.values()]

    def _progress(self, book: Gradebook, question: Question, given: Marks) -> Progress:
        rows, scores = self._rows(book, question), defaultdict(list)
        own = [given.get((row.student, question.item), NO_MARK) for row in rows]
        for mark in own:
            if mark.score is not None and not mark.flagged:
                scores[mark.given_by].append(mark.score)
        return Progress(
            question,
            self._points[question.item],
            len(rows),
            sum(self._needs_mark(question, row) for row in rows),
            sum(row.pending or mark.second_look for row, mark in zip(rows, own, strict=True)),
            sum(mark.second_look for mark in own),
            dict(scores),
        )

    def answers(self, question: Question) -> list[Answer]:
        """List all answers, without their content."""
        with read_gradebook(self.course) as book:
            return self._answers(book, question, self._rows(book, question))

    def open_next(
        self, question: Question, marker: str, *, after: str = "", give_back: bool = True
    ) -> Turn:
        """Hand out the next unmarked answer that no other TA has, going round from `after`.

        That one goes back to the others, unless its mark has yet to be sent. An answer that is
        flagged for a second look is not handed out.
        """
        with open_unlocked(self.course) as book:
            with book.db.transaction():
                handouts.lock(book)
                if give_back:
                    handouts.give_back(book, question.item, after, marker)
                rows = self._rows(book, question)
                flagged = marks.second_looks(book, self.id, question.item)
                left = [
                    row.submission
                    for row in rows
                    if self._needs_mark(question, row) and row.student not in flagged
                ]
                in_turn = [id for id in left if id > after] + [id for id in left if id < after]
                chosen = handouts.reserve_first(book, question.item, in_turn, marker)
            return self._turn(book, question, rows, chosen)

    def open(self, question: Question, marker: str, submission: str) -> Turn:
        """Show one answer, and reserve it unless another TA has it open."""
        with open_unlocked(self.course) as book:
            rows = self._rows(book, question)
            if not any(row.submission == submission for row in rows):
                raise UserError("That answer is not here. Its work may be waiting to be graded.")
            with book.db.transaction():
                handouts.reserve_first(book, question.item, [submission], marker)
            return self._turn(book, question, rows, submission)

    def _rows(self, book: Gradebook, question: Question) -> list[AnswerRow]:
        rows = handouts.answer_rows(book, self.id, question.item)
        students = self._students
        if question.is_checked and any(row.automatic is None for row in rows):
            students = students - handouts.withdrawn(book, self.id)
        return [row for row in rows if row.student in students]

    def _needs_mark(self, question: Question, row: AnswerRow) -> bool:
        if row.pending or not question.is_checked:
            return row.pending
        return row.manual is None and (row.automatic or 0) < self._points[question.item]

    def _turn(
        self, book: Gradebook, question: Question, rows: list[AnswerRow], submission: str | None
    ) -> Turn:
        answer = None
        if submission:
            (answer,) = self._answers(book, question, rows, only={submission})
            result = book.results(self.id, [answer.student]).get(answer.student)
            answer = self._with_content(question, answer, result)
        left = sum(self._needs_mark(question, row) for row in rows)
        return Turn(answer, rubrics.read(book, self.id)[question.item], left, len(rows))

    def _with_content(self, question: Question, answer: Answer, result: Result | None) -> Answer:
        blocks = self._kind.answer_blocks(self._reader.read(answer.student), question, result)
        if result and result.status == "unreadable":
            blocks = iter([Markup("<p><strong>{}</strong></p>").format(result.message), *blocks])
        return replace(answer, html="".join(blocks))

    def _answers(
        self,
        book: Gradebook,
        question: Question,
        rows: list[AnswerRow],
        only: set[str] | None = None,
    ) -> list[Answer]:
        numbered = [
            (number, row)
            for number, row in enumerate(rows, 1)
            if only is None or row.submission in only
        ]
        students = [row.student for _, row in numbered]
        given, digests = marks.read(book, self.id, students), book.answers(self.id, students)
        rubric = rubrics.read(book, self.id)[question.item]
        holders, answers = handouts.holders(book, question.item), []
        for number, row in numbered:
            mark = given.get((row.student, question.item), NO_MARK)
            commented = given.get((row.student, question.comment_item or question.item), NO_MARK)
            base = (row.automatic or 0.0) if question.is_checked else rubric.start
            answer = Answer(
                row.submission,
                row.student,
                self._names.get(row.student, ""),
                number,
                digests.get((row.student, question.item), ""),
                _as_draft(mark, base, commented.comment),
                row.automatic if mark.score is None else mark.score,
                row.automatic,
                None if mark.score is None else mark.given_by,
                mark.flagged,
                holders.get(row.submission, ""),
            )
            answers.append(answer)
        return answers

    # Marks

    def save(self, question: Question, marker: str, changes: list[Change]) -> list[Answer]:
        """Save marks in one transaction. Return the answers whose mark somebody else has changed.

        Those are left as they are. To send a change twice does no harm.
        """
        with open_unlocked(self.course) as book:
            students = book.submitters(self.id, [change.submission for change in changes])
            if any(change.submission not in students for change in changes):
                raise UserError("That answer is no longer in the gradebook.")
            edits = [
                edit
                for change in changes
                for edit in self._edits(question, marker, students[change.submission], change)
            ]
            refused = {student for student, _ in marks.save_all(book, self.id, edits).conflicts}
            if not refused:
                return []
            rows = handouts.answer_rows(book, self.id, question.item)
            ids = {row.submission for row in rows if row.student in refused}
            return self._answers(book, question, rows, only=ids)

    def _edits(
        self, question: Question, marker: str, student: str, change: Change
    ) -> Iterable[Edit]:
        points = self._points[question.item]
        new, seen = (_as_mark(question, each) for each in (change.draft, change.seen))
        if len(new.comment) > MAX_COMMENT_CHARACTERS:
            raise UserError(f"A comment can have at most {MAX_COMMENT_CHARACTERS:,} characters.")
        is_in_range = new.score == seen.score or 0 <= (new.score or 0) <= points
        if not is_in_range or abs(new.adjustment) > points:
            raise UserError(f"The adjustment takes the score outside 0 to {points:g}.")
        new = new._replace(answer=change.digest, given_by=marker)
        if question.comment_item in (question.item, None):
            return [Edit(student, question.item, new, seen)]
        comments = [ManualMark(comment=each.comment, given_by=marker) for each in (new, seen)]
        scores = [each._replace(comment="") for each in (new, seen)]
        edits = [Edit(student, question.item, *scores)]
        if new.comment != seen.comment and question.comment_item:
            edits.append(Edit(student, question.comment_item, *comments))
        return edits

    # Rubrics

    def rubric(self, question: Question) -> Rubric:
        with read_gradebook(self.course) as book:
            return rubrics.read(book, self.id)[question.item]

    def rubric_file(self, question: Question) -> Path:
        """The same for both kinds, since nbgrader would release a file in its source folder."""
        return self.course.root / "reference" / self.id / f"{question.name}{RUBRIC_SUFFIX}"

    def apply_rubric_file(self, question: Question) -> bool:
        """Apply what the author has changed in the rubric's file. Return False if nothing."""
        path = self.rubric_file(question)
        if not path.is_file():
            return False
        name = path.relative_to(self.course.root).as_posix()
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise UserError(f"{name} is not saved as UTF-8.") from None
        if text == self.rubric(question).file_text:
            return False
        try:
            self._change_rubric(
                question, name, lambda old, used: rubrics.with_file(old, text, used)
            )
        except UserError as error:
            raise UserError(f"{name} was not read. {error}") from None
        return True

    def save_rubric_file(self, question: Question) -> Path:
        """Write the rubric beside the model answer, for another year."""
        self.apply_rubric_file(question)  # or an edit there would be lost
        path, text = self.rubric_file(question), rubrics.as_text(self.rubric(question))
        write_output(path, text.encode())
        self._change_rubric(question, "", lambda old, used: replace(old, file_text=text))
        return path

    def set_item(self, question: Question, marker: str, id: str, points: str, text: str) -> None:
        """Add a rubric item, or change it and rescore everyone who has it."""
        item = RubricItem(id, read_points(points), text)
        self._change_rubric(question, marker, lambda old, used: old.with_item(item))

    def remove_item(self, question: Question, marker: str, id: str) -> None:
        self._change_rubric(question, marker, lambda old, used: old.without([id]))

    def set_start(self, question: Question, marker: str, *, from_full: bool) -> None:
        self._change_rubric(question, marker, lambda old, used: replace(old, from_full=from_full))

    def _change_rubric(
        self, question: Question, marker: str, change: Callable[[Rubric, set[str]], Rubric]
    ) -> None:
        with open_unlocked(self.course) as book:
            marks.change_rubric(book, self.id, question.item, change, by=marker)

    # Groups of like answers

    def groups(self, question: Question) -> list[AnswerGroup]:
        """Find identical answers, or wrong code that fails alike. The largest group comes first."""
        with read_gradebook(self.course) as book:
            answers = self._answers(book, question, self._rows(book, question))
            results = book.results(self.id) if question.is_checked else {}
        if question.is_checked:
            groups = self._by_cause(question, answers, results)
        else:
            groups = _identical(answers)
        several = (group for group in groups if len(group.members) > 1)
        return sorted(several, key=lambda group: (-len(group.members), group.key))

    def _by_cause(
        self, question: Question, answers: list[Answer], results: dict[str, Result]
    ) -> Iterable[AnswerGroup]:
        """A student is in the group of their main finding alone, so that none is marked twice."""
        by_student = {each.student: each for each in answers}
        current = [results[student] for student in by_student if student in results]
        for group in mistake_groups(current, max_findings=1):
            if group.exercise == question.name:
                finding = group.finding
                title = finding.group_title or "the same wrong results"
                members = [by_student[student] for student in group.students]
                key = _key(finding.group_key)
                yield AnswerGroup(key, title[0].upper() + title[1:], finding.message, members)

    def open_group(self, question: Question, key: str) -> AnswerGroup:
        """Show a group, with the content of each answer."""
        group = self._group(question, key)
        with read_gradebook(self.course) as book:
            results = book.results(self.id, [each.student for each in group.members])
        members = [
            self._with_content(question, each, results.get(each.student)) for each in group.members
        ]
        return group._replace(members=members)

    @property
    def has_mistakes_file(self) -> bool:
        return self._kind.report_style.has_mistakes_file

    def mistake_draft(self, question: Question, key: str) -> tuple[str, str]:
        """Return a group's code and its commonest comment, from which to make a named mistake."""
        if not (self.has_mistakes_file and question.is_checked):
            raise UserError("Only a lesson's exercises have named mistakes.")
        members = self._group(question, key).members
        comments = Counter(each.draft.comment for each in members if each.draft.comment)
        comment = max(comments, key=comments.__getitem__, default="")
        sample = next((each for each in members if each.draft.comment == comment), members[0])
        work = cast(LessonWork, self._reader.read(sample.student))
        return mistakes.draft(work, question.name), comment

    def _group(self, question: Question, key: str) -> AnswerGroup:
        group = next((each for each in self.groups(question) if each.key == key), None)
        if group is None:
            raise UserError("That group is no longer there.")
        return group


def _identical(answers: list[Answer]) -> Iterable[AnswerGroup]:
    """An absent answer has its automatic 0, and is in no group."""
    alike = defaultdict(list)
    for answer in answers:
        if answer.digest and answer.automatic is None:
            alike[answer.digest.rpartition(":")[2]].append(answer)
    return (
        AnswerGroup(_key(digest), "Identical answers", "", each) for digest, each in alike.items()
    )


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _as_draft(mark: ManualMark, base: float, comment: str) -> Draft:
    """A score with no rubric item, as the formgrader gives it, shows as an adjustment."""
    if mark.rubric:
        base = base if mark.base is None else mark.base
        adjustment = _typed(mark.adjustment) if mark.adjustment else ""
    else:
        adjustment = "" if mark.score is None else _typed(mark.score - base)
    extra_credit = _typed(mark.extra_credit) if mark.extra_credit else ""
    return Draft(mark.rubric, adjustment, base, comment, mark.second_look, extra_credit)


def _typed(points: float) -> str:
    return f"{points:.6f}".rstrip("0").rstrip(".")


def _as_mark(question: Question, draft: Draft) -> ManualMark:
    """The score of a mark with rubric items is added up as it is saved."""
    extra_credit = read_points(draft.extra_credit.strip() or "0")
    mark = ManualMark(None, extra_credit, draft.comment, second_look=draft.second_look)
    adjustment = read_points(draft.adjustment) if draft.adjustment.strip() else None
    if draft.items:
        base = draft.base if question.is_checked else None
        return mark._replace(
            rubric=tuple(sorted(draft.items)), adjustment=adjustment or 0, base=base
        )
    return mark if adjustment is None else mark._replace(score=round(draft.base + adjustment, 6))
