"""Changes to who is in the gradebook: dropping, enrolling again, and merging two ids into one."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple
from typing import Any

from autograder.assignment.model import CHECK_PREFIX
from autograder.gradebook import history
from autograder.gradebook.gradebook import CellRow, Entry, Gradebook, answer_key
from autograder.submission.students import Student
from autograder.submission.written import same_answer

# Picks one cell's row of `grade` or `comment`, for one submission.
_OF_CELL = """cell_id = :cell
    AND notebook_id IN (SELECT id FROM submitted_notebook WHERE assignment_id = :submission)"""


def drop(book: Gradebook, student: str) -> None:
    """Leave a student out of grading and exports. Nothing of theirs is deleted."""
    book.db.rows("INSERT INTO autograder_dropped VALUES (:id) ON CONFLICT DO NOTHING", id=student)


def enrol(book: Gradebook, students: Iterable[str]) -> None:
    """Undo `drop`."""
    statement = "DELETE FROM autograder_dropped WHERE student = :id"
    book.db.run_each(statement, ({"id": student} for student in students))


def save_aliases(book: Gradebook, aliases: Mapping[str, str]) -> None:
    """Store further logins of known students, as {login: id}."""
    book.db.run_each(
        """INSERT INTO autograder_alias VALUES (:alias, :student)
        ON CONFLICT (alias) DO UPDATE SET student = excluded.student""",
        ({"alias": alias, "student": student} for alias, student in aliases.items()),
    )


def merge_details(book: Gradebook, old: str, new: str) -> None:
    """Make sure that `new` is a student, and fill any gap in their details from `old`."""
    students = book.students()
    kept, other = (astuple(students.get(id, Student(id))) for id in (new, old))
    book.save_students([Student(*(a or b for a, b in zip(kept, other, strict=True)))])


def retire_id(book: Gradebook, old: str, new: str) -> None:
    """Turn an id that has no submission left into another name for the student `new`."""
    earlier = [alias for alias, student in book.aliases().items() if student == old]
    save_aliases(book, dict.fromkeys([old, *earlier], new))
    enrol(book, [old])
    book.db.rows("DELETE FROM student WHERE id = :id", id=old)


def merge_submissions(
    book: Gradebook, assignment: str, old: str, new: str, *, old_counts: bool
) -> list[str]:
    """Leave one submission, under the id `new`. Return what the TA should know.

    If both ids have one, that of the attempt that counts is kept. It gets the other's manual
    grades and comments wherever it has none. Any that it cannot take are written into its history.
    """
    entries = book.entries(assignment)
    if old not in entries:
        return []
    kept, notes = entries[old], []
    if new in entries:
        kept_id, other_id = (old, new) if old_counts else (new, old)
        kept, other = entries[kept_id], entries[other_id]
        history.remember_totals(book, assignment, [old, new])
        for cell in book.cells(assignment):
            notes += _carry_over(book, assignment, cell, kept, other, other_id)
        if other.extension and not kept.extension:
            statement = "UPDATE submitted_assignment SET extension = :extension WHERE id = :id"
            book.db.rows(statement, extension=other.extension, id=kept.id)
        history.join(book, other.id, kept.id, [f"{old} was merged into {new}", *notes])
        _delete_submission(book, other.id)
    book.db.rows(
        "UPDATE submitted_assignment SET student_id = :student WHERE id = :id",
        student=new,
        id=kept.id,
    )
    return [f"{assignment}: {note}." for note in notes]


def _carry_over(
    book: Gradebook, assignment: str, cell: CellRow, kept: Entry, other: Entry, other_id: str
) -> list[str]:
    """Copy a TA's grade and comment of one cell, and describe any that had no room."""
    name, notes = cell.key.name.removeprefix(CHECK_PREFIX), []

    def run(statement: str, entry: Entry, **values: Any) -> list[Any]:
        query = f"{statement} WHERE {_OF_CELL}"
        return book.db.rows(query, cell=cell.id, submission=entry.id, **values)

    grade = "SELECT manual_score, extra_credit, needs_manual_grade FROM grade"
    for manual, extra, needs_a_look in run(grade, other):
        if manual is None and not extra:
            continue
        own = [row[:2] for row in run(grade, kept) if row[0] is not None or row[1]]
        if not own:
            key = answer_key(assignment, cell.key)
            theirs, ours = book.answers(other.id).get(key), book.answers(kept.id).get(key)
            is_same_answer = theirs and ours and same_answer(theirs, ours)
            run(
                "UPDATE grade SET manual_score = :manual, extra_credit = :extra, "
                "needs_manual_grade = :stale",
                kept,
                manual=manual,
                extra=extra,
                stale=bool(needs_a_look) or not is_same_answer,
            )
        elif own != [(manual, extra)]:
            given = (manual or 0) + (extra or 0)
            notes.append(f"the {given:g} that a TA gave {other_id} for {name} no longer counts")

    comment = "SELECT nullif(manual_comment, '') FROM comment"
    for (text,) in run(comment, other):
        own = [row for row in run(comment, kept) if row[0]]
        if text and not own:
            run("UPDATE comment SET manual_comment = :text", kept, text=text)
        elif text and own != [(text,)]:
            notes.append(f"the comment to {other_id} on {name} is no longer shown: {text!r}")
    return notes


def _delete_submission(book: Gradebook, submission: str) -> None:
    notebooks = "SELECT id FROM submitted_notebook WHERE assignment_id = :id"
    for statement in (
        f"DELETE FROM grade WHERE notebook_id IN ({notebooks})",
        f"DELETE FROM comment WHERE notebook_id IN ({notebooks})",
        "DELETE FROM submitted_notebook WHERE assignment_id = :id",
        "DELETE FROM submitted_assignment WHERE id = :id",
        "DELETE FROM autograder_result WHERE submission_id = :id",
        "DELETE FROM autograder_origin WHERE submission_id = :id",
        "DELETE FROM autograder_copied_date WHERE row_id = :id",
    ):
        book.db.rows(statement, id=submission)
