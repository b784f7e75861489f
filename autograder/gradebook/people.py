"""Changes to who is in the gradebook: dropping, enrolling again, and merging two ids into one."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple

from sqlalchemy import bindparam, select

from autograder.gradebook import decisions, history, marks
from autograder.gradebook import tables as t
from autograder.gradebook.gradebook import Gradebook
from autograder.submission.students import Student


def drop(book: Gradebook, student: str) -> None:
    """Leave a student out of grading and exports. Nothing of theirs is deleted."""
    book.db.add_missing(t.dropped, [{"student": student}])


def enrol(book: Gradebook, students: Iterable[str]) -> None:
    """Undo `drop`."""
    statement = t.dropped.delete().filter_by(student=bindparam("id"))
    book.db.run_each(statement, ({"id": student} for student in students))


def save_aliases(book: Gradebook, aliases: Mapping[str, str]) -> None:
    """Store further logins of known students, as {login: id}."""
    book.db.save(t.alias, ({"alias": alias, "student": id} for alias, id in aliases.items()))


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
    decisions.move(book, old, new)
    book.db.rows(t.mark_log.update().filter_by(student=old).values(student=new))
    book.db.rows(t.student.delete().filter_by(id=old))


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
    kept = entries[old]
    notes: list[str] = []
    if new in entries:
        kept_id, other_id = (old, new) if old_counts else (new, old)
        kept, other = entries[kept_id], entries[other_id]
        history.remember_totals(book, assignment, [old, new])
        notes = marks.merge(book, assignment, kept_id, other_id)
        if other.extension and not kept.extension:
            book.db.update(t.submission.c.extension, {kept.id: other.extension})
        history.join(book, other.id, kept.id, [f"{old} was merged into {new}", *notes])
        _delete_submission(book, other.id)
    book.db.update(t.submission.c.student_id, {kept.id: new})
    if kept is entries[old] and (digest := book.returned(assignment).get(old)):
        book.mark_returned(assignment, {new: digest})
    return [f"{assignment}: {note}." for note in notes]


def _delete_submission(book: Gradebook, id: str) -> None:
    notebooks = select(t.submitted_notebook.c.id).filter_by(assignment_id=id)
    for table in (t.grade, t.comment):
        book.db.rows(table.delete().where(table.c.notebook_id.in_(notebooks)))
    for column in (
        t.submitted_notebook.c.assignment_id,
        t.submission.c.id,
        t.result.c.submission_id,
        t.answer.c.submission_id,
        t.copied_date.c.row_id,
    ):
        book.db.rows(column.table.delete().where(column == id))
