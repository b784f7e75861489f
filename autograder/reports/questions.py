"""One question and one answer at a time, as a TA marks them.

A question here is anything with points: a written question, an exercise, or a stock assignment's
manual, task or test cell. Answers are made of the same blocks as a feedback page.
"""

from contextlib import suppress
from dataclasses import dataclass

from markupsafe import Markup

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import CHECK_PREFIX
from autograder.assignment.stock import CellRole, SourceCell, SourceNotebook, StockAssignment
from autograder.gradebook.gradebook import CellKey
from autograder.reports.feedback import Blocks, listing, output_block, split_title, verdict_block
from autograder.reports.notebooks import model_answer, solved
from autograder.reports.pages import block
from autograder.reports.prose import StudentsProse, authors_html, prose_html
from autograder.source.notebooks import Cell
from autograder.submission.attachments import attached_to, named_in
from autograder.submission.result import Result
from autograder.submission.work import Excerpt, ExecutedCell, LessonWork, StockWork
from autograder.submission.written import Passage

MAX_CELLS_OF_A_QUESTION = 3  # above a stock assignment's answer cell


@dataclass(frozen=True)
class Question:
    """Something to mark, with what the author wrote of it."""

    name: str  # for an exercise or a test cell, its key in a result
    title: str
    item: CellKey  # under which its mark is stored
    comment_item: CellKey | None  # a test cell takes no comment, so the answer above it does
    is_checked: bool  # it has an automatic score
    text: Markup
    model_answer: Markup


def _code(source: str) -> Markup:
    return Markup("<pre>{}</pre>").format(source) if source.strip() else Markup()


def _aside(text: str) -> Markup:
    return block("paragraph", text, "aside")


def _doubts(question: Question, result: Result | None) -> Blocks:
    """A mark settles a doubt about its automatic score, so the TA must see the evidence."""
    for doubt in result.doubts if result else ():
        scored = {name for choice in doubt.choices for name in choice.scores}
        if question.name in (doubt.item, *scored):
            yield block(
                "paragraph", f"Grading raised a doubt. {doubt.evidence}", "card notice lines"
            )


def _verdict(question: Question, code: Excerpt | None, result: Result | None) -> Blocks:
    verdict = result.exercises.get(question.name) if result else None
    if code and code.source.strip():
        yield listing(code, [verdict] if verdict else [])
    else:
        yield _aside("No code was found for this.")
    if verdict:
        yield block("section", [verdict_block(verdict)], boxed=True)


# A lesson


def lesson_questions(lesson: Lesson) -> list[Question]:
    """The exercises and written questions, in their order."""
    questions = []
    for cell in lesson.having("exercise", "question"):
        is_exercise = cell.role == "exercise"
        item = CellKey(lesson.id, CHECK_PREFIX + cell.name if is_exercise else cell.name)
        title, text, model = "", _code(cell.source), Markup()
        if is_exercise:
            with suppress(OSError, SyntaxError, StopIteration):  # the audit reports these
                model = _code(solved(lesson, cell))
        else:
            title, rest = split_title(cell.source)
            text = authors_html(rest, ())
            model = prose_html(model_answer(lesson, cell, ".md"))
            model += _code(model_answer(lesson, cell, ".py"))
        title = f"{title}: {cell.name}" if title else cell.name
        questions.append(Question(cell.name, title, item, item, is_exercise, text, model))
    return questions


def lesson_answer(work: LessonWork, question: Question, result: Result | None) -> Blocks:
    """The student's code with its verdict, or their writing with all that may be part of it."""
    yield from _doubts(question, result)
    if question.is_checked:
        yield from _verdict(question, work.code(question.name), result)
        return
    prose, writing = StudentsProse(), work.writing
    answer = prose.cells(writing.answers[question.name])
    yield block("prose", answer) if answer else _aside("Nothing stands under this question.")
    if question.name in writing.undrawn:
        yield _aside(
            "No figure was drawn when this was graded. Any above was saved by the student."
        )
    if other := prose.cells(writing.unplaced) + prose.files(writing.files):
        yield block("paragraph", "Other writing, pictures and files", "label")
        yield block("prose", other, "answer")


# A stock assignment


def stock_questions(assignment: StockAssignment) -> list[Question]:
    """The cells with points, in their order."""
    return [
        _stock_question(notebook, index)
        for notebook in assignment.notebooks
        for index, cell in enumerate(notebook.cells)
        if cell.has_points
    ]


def _stock_question(notebook: SourceNotebook, index: int) -> Question:
    """What a cell asks is in the cells above its answer, back to the previous answer or test."""
    cell, cells = notebook.cells[index], notebook.cells
    item, is_test = CellKey(notebook.name, cell.grade_id), cell.role is CellRole.TEST
    if cell.role is CellRole.TASK:
        return Question(cell.name, cell.name, item, item, False, _as_written(cell), Markup())
    answers = [place for place in range(index) if cells[place].role is CellRole.ANSWER]
    if is_test and not answers:
        return Question(cell.name, cell.name, item, None, True, _as_written(cell), Markup())
    place = answers[-1] if is_test else index
    asked: list[SourceCell] = []
    for above in reversed(cells[:place][-MAX_CELLS_OF_A_QUESTION:]):
        if above.has_points or above.is_answer:
            break
        asked.insert(0, above)
    text = Markup().join(map(_as_written, [*asked, cell] if is_test else asked))
    answer = CellKey(notebook.name, cells[place].grade_id)
    return Question(cell.name, cell.name, item, answer, is_test, text, _as_written(cells[place]))


def _as_written(cell: SourceCell) -> Markup:
    if cell.cell_type == "code":
        return _code(cell.source)
    pictures = attached_to(Cell("markdown", "", 0, attachments=cell.attachments))
    return authors_html(cell.source, tuple(pictures))


def stock_answer(work: StockWork, question: Question, result: Result | None) -> Blocks:
    """The answer's cell as it ran, and any cells that the student added below it.

    A task may be answered anywhere below it, so there the rest of the notebook is shown.
    """
    yield from _doubts(question, result)
    if question.is_checked:
        yield from _verdict(question, work.code(question.name), result)
        return
    (notebook,) = (
        each for each in work.assignment.notebooks if each.name == question.item.notebook
    )
    cells, prose = work.notebooks.get(notebook.name, []), StudentsProse()
    labels = [each.cell.label for each in cells]
    if question.item.name not in labels:
        yield _aside("This cell was not handed in.")
        return
    place = labels.index(question.item.name)
    is_task = any(each.name == question.name for each in notebook.having(CellRole.TASK))
    if not is_task:
        yield from _as_run(cells[place], work, prose)
    authors_texts = {each.released.strip() for each in notebook.cells} - {""}
    authors_labels = {each.grade_id for each in notebook.cells} - {""}
    for below in cells[place + 1 :]:
        is_authors = (
            below.cell.label in authors_labels or below.cell.source.strip() in authors_texts
        )
        if is_authors and not is_task:
            break
        yield from _as_run(below, work, prose)


def _as_run(executed: ExecutedCell, work: StockWork, prose: StudentsProse) -> Blocks:
    cell = executed.cell
    if cell.kind != "code":
        attachments = (*attached_to(cell), *named_in(cell, work.files))
        yield block("prose", prose.cells([Passage(cell, attachments)]))
    elif cell.source.strip():
        yield listing(Excerpt(cell.place, 1, cell.source), [])
        yield from (output_block(each, prose) for each in executed.outputs)
