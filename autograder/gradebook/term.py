"""Reads each student's term from the gradebook and the folders, and applies the policy to it.

An assignment's penalty depends on the slip days that earlier ones have used. So a `Ledger` has a
`Term`, which reads of those only what that takes: dates, times, groups and decisions.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from functools import cache, cached_property

from autograder.gradebook import decisions
from autograder.gradebook.attempts import Collected, collected
from autograder.gradebook.dates import Dates
from autograder.gradebook.decisions import Decision
from autograder.gradebook.doubts import Doubts, Facts
from autograder.gradebook.gradebook import Entry, Gradebook
from autograder.gradebook.groups import Groups
from autograder.gradebook.late_plugin import LatePlugin
from autograder.gradebook.policy import Handin, Verdict, assess, place_in_term
from autograder.submission.students import Standing, State, Student


class Submissions:
    """What was handed in for one assignment, and on which terms. Each part is read when needed."""

    def __init__(self, book: Gradebook, assignment_id: str) -> None:
        self._book, self.id = book, assignment_id
        self.dates = Dates(book.course, book, assignment_id)
        self.has_asked_exchange = False  # see `Ledger.ask_exchange`
        self.plugin = LatePlugin(book.course, assignment_id)
        excused = book.course.rules(assignment_id).excused
        self._excused = {book.student_id_for(name) or name for name in excused}

    @cached_property
    def collected(self) -> dict[str, Collected]:
        """Everyone's own work, whether or not it counts."""
        return collected(self._book, self.id)

    @cached_property
    def groups(self) -> Groups:
        return Groups(self._book, self.id, self.collected)

    @cached_property
    def work(self) -> dict[str, Collected]:
        """The work that counts, by who handed it in. A dropped student's may, for their group."""
        groups, dropped = self.groups, self._book.dropped()
        return {
            student: work
            for student, work in self.collected.items()
            if groups.submitter(student) == student and set(groups.members(student)) - dropped
        }

    @cached_property
    def doubts(self) -> Doubts:
        return Doubts(self._book, self.id, self.work, self.dates.deadline, self.groups)

    @cached_property
    def adjustments(self) -> dict[str, Decision]:
        """The last that was made for each student. Its choice is the points, or None."""
        made = decisions.read(self._book, self.id, topic=decisions.ADJUSTMENT)
        return {decision.student: decision for decision in made}

    def handin(self, student: str, due: datetime | None, time: datetime | None) -> Handin:
        """Describe work with these dates, and with no score."""
        class_due, is_excused = self.dates.deadline.due, student in self._excused
        return Handin(self.id, class_due, due, time, is_excused, is_exact=self.plugin.is_exact)

    def possible_handins(self, student: str) -> list[Handin]:
        """Describe a student's work as it stands, and then as each open doubt might leave it."""
        submitter = self.groups.submitter(student)
        work, entry = self.work.get(submitter), self.dates.entries.get(submitter)
        time = work.time if work else entry.timestamp if entry else None
        facts = Facts(State.GRADED, (), time, self.dates.deadline.for_student(student))
        return [
            self.handin(student, each.due, each.time)
            for each in self.doubts.possible_dates(student, entry, facts)
        ]


class Term:
    """All of a course's assignments at one moment. It reads each fact once, and writes nothing."""

    def __init__(self, book: Gradebook) -> None:
        self.book, self.course, self.syllabus = book, book.course, book.course.syllabus
        self._submissions: dict[str, Submissions] = {}
        self._before: dict[str, list[str]] = {}
        self._possible = cache(lambda id, student: self.of(id).possible_handins(student))

    def of(self, assignment_id: str) -> Submissions:
        if assignment_id not in self._submissions:
            self._submissions[assignment_id] = Submissions(self.book, assignment_id)
        return self._submissions[assignment_id]

    def before(self, assignment_id: str) -> list[str]:
        """List the assignments that may use up slip days before this one has its turn."""

        def place(id: str) -> tuple[float, str]:
            return place_in_term(id, self.of(id).dates.deadline.due)

        if assignment_id not in self._before:
            ids = self.course.all_ids() if self.syllabus.slip_days else []
            self._before[assignment_id] = [id for id in ids if place(id) < place(assignment_id)]
        return self._before[assignment_id]

    # The policy

    def last_moment(self, assignment_id: str, student: str) -> datetime | None:
        """Return when a student can last hand in with no penalty, or None if there is no due date.

        That counts their extension, their accommodation, the minutes of grace, and as many slip
        days as earlier assignments may have left them.
        """
        own = self.of(assignment_id)
        handin = own.handin(student, own.dates.deadline.for_student(student), None)
        return self._verdict(student, handin, self._least_late).last_moment

    def apply(self, standing: Standing, entry: Entry | None) -> Standing:
        """Complete a standing that has its marks and dates: with slip days, penalty and excuse.

        It is held if its score depends on a time in an earlier assignment that is not settled.
        """
        student, own = standing.student.id, self.of(standing.assignment)
        time = None if standing.state == State.MISSING else standing.submitted
        handin = replace(
            own.handin(student, standing.due, time),
            score=standing.raw_score,
            max_score=standing.max_score,
            other_rule=entry and own.plugin.rule_for(standing, entry),
        )
        verdict, waits_for = self._verdict(student, handin, lambda each: each[0]), ""
        if unsettled := list(self._unsettled(own.id, student)):
            best = self._verdict(student, handin, self._least_late)
            worst = self._verdict(student, handin, self._most_late)
            if best.penalty != worst.penalty:
                waits_for = f"the time of {', '.join(unsettled)}, which may use slip days"
            verdict = verdict._replace(last_moment=best.last_moment)
        return replace(
            standing,
            days_late=verdict.days_late,
            penalty=verdict.penalty,
            slip_days_used=verdict.slip_days_used,
            slip_days_left=verdict.slip_days_left if self.syllabus.slip_days else None,
            last_moment=verdict.last_moment,
            excused=handin.excused,
            waits_for=waits_for,
        )

    def _verdict(
        self, student: str, own: Handin, pick: Callable[[list[Handin]], Handin]
    ) -> Verdict:
        """Assess work after the earlier assignments, with one pick of what each may have been."""
        earlier = [pick(self._possible(id, student)) for id in self.before(own.assignment)]
        return assess(self.syllabus, [*earlier, own])[own.assignment]

    def _unsettled(self, assignment_id: str, student: str) -> Iterator[str]:
        for id in self.before(assignment_id):
            possible = self._possible(id, student)
            if len(possible) > 1 and len(set(map(self._slip_days, possible))) > 1:
                yield id

    def _slip_days(self, handin: Handin) -> int:
        return assess(self.syllabus, [handin])[handin.assignment].slip_days_used

    def _least_late(self, possible: list[Handin]) -> Handin:
        return min(possible, key=self._slip_days)

    def _most_late(self, possible: list[Handin]) -> Handin:
        return max(possible, key=self._slip_days)

    # The students whom the settings name

    def known_students(self) -> list[Student]:
        """List the students of the gradebook, and any others whose work has been collected."""
        students = self.book.students()
        return [*students.values(), *map(Student, sorted(self._with_work - students.keys()))]

    @cached_property
    def _with_work(self) -> set[str]:
        return {
            id for each in self.course.all_ids() for id in self.course.folders("submitted", each)
        }

    def check_students(self, *, is_final: bool = False) -> list[str]:
        """Stop at a student in the settings whom the roster lacks.

        With no roster, students become known only by handing in, so this just returns a warning.
        Even then, grades that are `is_final` stop at a name that looks like a known one mistyped.
        """
        named, warnings = self.syllabus.students_named, []
        unknown = [(name, keys) for name, keys in named if not self.book.student_id_for(name)]
        known = self.known_students() if unknown else []
        has_roster = any(
            each != Student(each.id) or each.id not in self._with_work for each in known
        )
        for name, keys in unknown:
            if name in self._with_work:
                continue
            alike = get_close_matches(name, [each.id for each in known], 1, cutoff=0.75)
            problem = f"there is no student {name!r}. "
            problem += f"Is it {alike[0]!r}? " if alike else ""
            problem += "Correct it, or load a roster that has them with `autograder roster`."
            error = self.course.settings_file.error(problem, *keys)
            if has_roster or (alike and is_final):
                raise error
            warnings.append(str(error))
        return warnings
