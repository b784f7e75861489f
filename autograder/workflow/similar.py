"""Lists who may have copied, and keeps what a TA makes of each pair. No grade depends on it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from autograder.assignment.loading import load_assignment
from autograder.errors import UserError
from autograder.gradebook import decisions
from autograder.gradebook.decisions import Decision
from autograder.gradebook.gradebook import Gradebook, open_unlocked, read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.lesson import former_names, under_present_names
from autograder.reports.similar import ListedPair, Similarities
from autograder.settings.course import CONFIG_NAME, Course, is_nbgrader_course, load_course
from autograder.similarity.answers import AnswerReader
from autograder.similarity.pairs import Author, find_pairs
from autograder.source.notebooks import Unreadable
from autograder.submission.loading import read_work
from autograder.submission.model import is_work, read_file
from autograder.submission.scan import files_in
from autograder.workflow.kinds import kind_of

TOPIC = "similar"  # of a decision, whose student and item are the pair's names in order
DISMISSED, OPEN = "dismissed", "open"
MAX_KNOWN_SOLUTIONS = 10_000  # in one folder


def similar(course: Course, assignment_id: str, others: Sequence[Path] = ()) -> Similarities:
    """Compare the work that counts within the class, and with `others`. Nothing is written.

    Each of `others` is an earlier term's course, a known solution, or a folder of those.
    """
    course.require(assignment_id)
    paths = list(dict.fromkeys(path.resolve() for path in others))
    terms = {path: _term(path, course, assignment_id) for path in paths if _is_course(path)}
    earlier = [kind_of(term, assignment_id).handout() for term in terms.values()]
    reader = AnswerReader(kind_of(course, assignment_id).handout(), earlier)
    reading = _Reading(assignment_id, reader)
    with read_gradebook(course) as book:
        reading.add_class(book)
    if not reading.digests:
        raise UserError(f"Nothing is collected yet. Run `autograder collect {assignment_id}`.")
    for path, label in zip(paths, _labels(paths), strict=True):
        if path in terms:
            with read_gradebook(terms[path]) as book:
                reading.add_class(book, label)
        else:
            reading.add_solutions(path, label)
    pairs = [
        ListedPair(pair, ":".join(sorted(reading.digests.get(name, "") for name in pair.names)))
        for pair in find_pairs(reading.authors)
    ]
    in_class = Counter(each.in_class for each in reading.authors)
    students, others_read, now = in_class[True], in_class[False], datetime.now(course.timezone)
    found = Similarities(assignment_id, pairs, students, others_read, reading.unreadable, now)
    return with_decisions(course, found)


def decide(
    course: Course,
    found: Similarities,
    names: tuple[str, str],
    *,
    dismissed: bool | None = None,
    note: str = "",
    by: str = "",
) -> Similarities:
    """Dismiss a listed pair, restore it, or only add a note. Return `found` as it is then."""
    listed = found.find(names)
    first, second = sorted(names)
    choice = DISMISSED if (listed.is_dismissed if dismissed is None else dismissed) else OPEN
    with open_unlocked(course) as book:
        decision = Decision(first, TOPIC, listed.digest, choice, second, note, by)
        decisions.record(book, found.assignment, decision)
        book.commit()
    return with_decisions(course, found)


def with_decisions(course: Course, found: Similarities) -> Similarities:
    """Add what TAs made of each pair. A dismissal ends when the work changes, and notes stay."""
    decided = defaultdict(list)
    with read_gradebook(course) as book:
        for each in decisions.read(book, found.assignment, topic=TOPIC):
            # Either id may have been merged into another since.
            names = (book.student_id_for(name) or name for name in (each.student, each.item))
            first, second = sorted(names)
            decided[first, second].append(each._replace(student=first, item=second))
    pairs = []
    for listed in found.pairs:
        first, second = sorted(listed.pair.names)
        own = decided[first, second]
        last = decisions.in_force(own, first, TOPIC, listed.digest, second)
        is_dismissed = last is not None and last.choice == DISMISSED
        notes = tuple(each for each in own if each.reason)
        pairs.append(listed._replace(is_dismissed=is_dismissed, notes=notes))
    return replace(found, pairs=pairs)


def _is_course(path: Path) -> bool:
    return (path / CONFIG_NAME).is_file() or is_nbgrader_course(path)


def _term(path: Path, course: Course, assignment_id: str) -> Course:
    if path == course.root:
        raise UserError(f"{path} is this course. Name an earlier term's, or leave out --with.")
    term = load_course(path)
    if not term.folders("submitted", assignment_id):
        raise UserError(f"The course in {path} has no collected work for {assignment_id}.")
    return term


def _labels(paths: list[Path]) -> list[str]:
    """Call each path by its last part, unless two have the same."""
    names = [path.name for path in paths]
    return [path.name if names.count(path.name) == 1 else str(path) for path in paths]


@dataclass
class _Reading:
    """The authors that have been read so far."""

    assignment_id: str
    reader: AnswerReader
    authors: list[Author] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)  # of the work of this term's students
    unreadable: list[tuple[str, str]] = field(default_factory=list)  # a name, and why

    def add_class(self, book: Gradebook, label: str = "") -> None:
        """Read a term's students. Those of another term are named `label/student`."""
        id = self.assignment_id
        ledger, assignment = Ledger(book.course, book, id), load_assignment(book.course, id)
        results, entries, renamed = book.results(id), book.entries(id), former_names(book, id)
        for student, work in ledger.work.items():
            name = f"{label}/{student}" if label else student
            if not label:
                self.digests[student] = work.digest
            try:
                handed_in = under_present_names(
                    read_work(work.folder, student, assignment), renamed
                )
            except Unreadable as problem:
                self.unreadable.append((name, str(problem)))
                continue
            is_graded = student in results and ledger.is_current(student, entries.get(student))
            answers = self.reader.read(handed_in, results[student] if is_graded else None)
            people = ledger.groups.members(student)
            self.authors.append(Author(name, answers, frozenset(people), in_class=not label))

    def add_solutions(self, path: Path, label: str) -> None:
        """Read each notebook or Python file at or below `path` as one author's."""
        files = files_in(path, is_work, MAX_KNOWN_SOLUTIONS) if path.is_dir() else [path]
        if not files:
            raise UserError(f"{path} is no course, and holds no notebook or Python file.")
        if len(files) > MAX_KNOWN_SOLUTIONS:
            raise UserError(f"{path} is past the limit of {MAX_KNOWN_SOLUTIONS:,} files.")
        for file in files:
            name = f"{label}/{file.relative_to(path).as_posix()}" if path.is_dir() else f"./{label}"
            try:
                answers = self.reader.read(read_file(file, name))
            except Unreadable as problem:
                self.unreadable.append((name, str(problem)))
            else:
                self.authors.append(Author(name, answers, in_class=False))
