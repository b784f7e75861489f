"""Who works with whom in an assignment, and whose submission counts for them all.

Attempts, results and marks stay with the student who handed in. Of a group, one member's
submission counts: that member is the *submitter*. This is worked out afresh each time, so a change
of groups moves and deletes nothing. When another member's submission comes to count, it gets a copy
of the marks, once. For that we store whose submission last counted for each member. A mark
that is given later to work that no longer counts is a doubt.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import bindparam, select

from autograder.gradebook import decisions, marks
from autograder.gradebook import tables as t
from autograder.gradebook.attempts import Attempts, Collected
from autograder.gradebook.gradebook import CellKey, Gradebook
from autograder.submission.doubts import NO_WORK
from autograder.submission.model import Submission

# Kinds of doubt whose decisions are read here.
PARTNER = "partner"  # the item is the student who has named this one
ACCEPT = "accept"
WHOSE_WORK = "whose-work"  # the choice is the member whose submission counts

MAX_CLAIMS = 10
_NO_TIME = datetime.max.replace(tzinfo=UTC)
# A line such as "Partner: Cleo Sample" or `partners = ["cleo", "dev"]`. nbgrader's usual
# COLLABORATORS is not one: it lists whom a student talked to.
_CLAIM = re.compile(
    r"^[\W_]{0,8}(?:my |lab |project )?(?:partners?|team ?mates?|(?:group|team)[ _]members?)"
    r"(?:\(s\))?[*_ ]{0,4}[:=](.{1,300})",
    re.IGNORECASE | re.MULTILINE,
)


class Group(NamedTuple):
    """Students who share one submission."""

    name: str
    members: tuple[str, ...]


class Membership(NamedTuple):
    """One row of a file of groups."""

    student: str
    name: str  # the group's
    participant: str = ""  # the student's number in this assignment, if Moodle gave one


def save_memberships(book: Gradebook, assignment_id: str, rows: Iterable[Membership]) -> None:
    """Store the groups of a file, in place of any that were loaded before."""
    book.db.rows(t.membership.delete().filter_by(assignment=assignment_id))
    book.db.save(t.membership, (row._asdict() | {"assignment": assignment_id} for row in rows))


def memberships(book: Gradebook, assignment_id: str) -> list[Membership]:
    """Return the rows of the file that was loaded last, with the ids that its students have now."""
    query = select(*t.membership.c[Membership._fields]).filter_by(assignment=assignment_id)
    rows = sorted(book.db.rows(query))
    aliases = book.aliases() if rows else {}
    return [Membership(aliases.get(student, student), *rest) for student, *rest in rows]


def groups_of(book: Gradebook, assignment_id: str) -> dict[str, Group]:
    """Return the group of each student who has one.

    The settings override a loaded file, and both override a claim that staff have accepted.
    """
    names = {row.student: row.name for row in memberships(book, assignment_id)}
    written: dict[str, str] = {}
    for name, logins in book.course.rules(assignment_id).groups.items():
        for login in logins:
            student = book.student_id_for(login) or login
            if written.setdefault(student, name) != name:
                problem = f"{login} is {student}, who is in a group already. Keep one"
                raise book.course.settings_file.error(
                    problem, "assignments", assignment_id, "groups"
                )
    names |= written
    placed, claims = set(names), decisions.read(book, assignment_id, topic=PARTNER)
    for pair, choice in {(each.item, each.student): each.choice for each in claims}.items():
        student, partner = (book.student_id_for(each) or each for each in pair)
        if choice == ACCEPT and partner not in placed:
            joining = [id for id in names.keys() - placed if names[id] == names.get(partner)]
            name = names.setdefault(student, f"{student}'s group")
            names |= dict.fromkeys([partner, *joining], name)
    members = defaultdict(list)
    for student, name in sorted(names.items()):
        members[name].append(student)
    return {student: Group(name, tuple(members[name])) for student, name in names.items()}


def claimed_partners(submission: Submission) -> list[str]:
    """List the names and logins that a student's notebook gives for their partners."""
    lines = (line for cell in submission.cells for line in _CLAIM.findall(cell.source))
    parts = (part for line in lines for part in re.split(r"[,;&()]| and ", line))
    names = (part.strip(" \t\r\"'`*[].") for part in parts)
    return list(dict.fromkeys(filter(None, names)))[:MAX_CLAIMS]


def save_claims(book: Gradebook, assignment_id: str, names: Mapping[str, list[str]]) -> None:
    """Store whom these students' work names, in place of what their earlier work did."""
    own = [{"assignment": assignment_id, "student": student} for student in names]
    is_own = (t.claim.c[name] == bindparam(name) for name in ("assignment", "student"))
    book.db.run_each(t.claim.delete().where(*is_own), own)
    book.db.add_missing(t.claim, (key | {"name": n} for key in own for n in names[key["student"]]))


class Groups:
    """One assignment's groups with their work. A student alone is a group of one."""

    def __init__(self, book: Gradebook, assignment_id: str, work: Mapping[str, Collected]) -> None:
        self._book, self._id, self._work = book, assignment_id, work
        self.by_student = groups_of(book, assignment_id)
        self._submitters: dict[str, str] = {}
        self.in_doubt: set[str] = set()  # submitters whose work is not known to be the latest
        for group in set(self.by_student.values()):
            if handed_in := self.handed_in(group.members[0]):
                self._submitters |= dict.fromkeys(group.members, self._choose(handed_in))
            elif last := {self._counted.get(each) for each in group.members} & {*group.members}:
                # Its files have been cleared away, and its grade stands.
                self._submitters |= dict.fromkeys(group.members, min(map(str, last)))

    def members(self, student: str) -> tuple[str, ...]:
        """List a student's group, with the student."""
        return self.by_student[student].members if student in self.by_student else (student,)

    def submitter(self, student: str) -> str:
        """Name the member whose submission counts for a student, or else the student."""
        return self._submitters.get(student, student)

    def handed_in(self, student: str) -> list[str]:
        """List the members who have work of their own."""
        return [member for member in self.members(student) if member in self._work]

    def awaits_swap(self, student: str) -> bool:
        """Tell whether a member seems to have no work only because it is being replaced."""
        without = (member for member in self.members(student) if member not in self._work)
        return any(Attempts.of(self._book, each, self._id).is_swapping for each in without)

    def superseded(self, student: str) -> tuple[str, ...]:
        """List the members who handed in other work than that which counts."""
        if len(members := self.handed_in(student)) < 2:
            return ()
        counts = self._work[self.submitter(student)].digest
        return tuple(member for member in members if self._work[member].digest != counts)

    def times(self, student: str) -> list[datetime | None]:
        """List when each member handed in."""
        return [self._work[member].time for member in self.handed_in(student)]

    def digest(self, student: str) -> str:
        """Identify all of a group's work, for a decision that holds until any of it changes."""
        return " ".join(sorted({self._work[member].digest for member in self.handed_in(student)}))

    @cached_property
    def claims(self) -> dict[str, list[str]]:
        """For each student whom another's work names as a partner, who names them."""
        query = select(*t.claim.c["student", "name"]).filter_by(assignment=self._id)
        rows = sorted(self._book.db.rows(query))
        found: dict[str, list[str]] = defaultdict(list)
        known = defaultdict(set)
        for id, each in self._book.students().items() if rows else ():
            for name in (id, each.email, each.first_name, f"{each.first_name} {each.last_name}"):
                known[_words(name)].add(id)
        for student, name in rows:
            student = self._book.student_id_for(student) or student
            named = known[_words(name)] if _words(name) else set()
            partner = self._book.student_id_for(name) or (min(named) if len(named) == 1 else "")
            if partner not in ("", student) and student not in found[partner]:
                found[partner].append(student)
        return found

    def prefer(self, student: str, *, by: str = "") -> bool:
        """Make a member's work count until the group's changes. Return False if it did already."""
        superseded = self.superseded(student)
        if superseded:
            first, digest = self.handed_in(student)[0], self.digest(student)
            made = decisions.Decision(first, WHOSE_WORK, digest, student, decided_by=by)
            decisions.record(self._book, self._id, made)
        return student in superseded

    def _choose(self, members: list[str]) -> str:
        """Pick the work that a person chose, or else the latest, from the first to hand it in."""
        if len(members) > 1:
            members = [each for each in members if not self._was_rejected(each)] or members
        if len(members) == 1:
            return members[0]
        work, latest = self._work, members[0]
        is_sure = len({work[member].digest for member in members}) == 1
        if not is_sure:
            latest, is_sure = self._latest(members)
        # Where that is a tie, as for Moodle's copies, stay with the one who has had the marks.
        so_far = [self._counted.get(each, each) for each in self.members(latest)]
        submitter = min(
            (member for member in members if work[member].digest == work[latest].digest),
            key=lambda id: (work[id].time or _NO_TIME, work[id].marked_late, -so_far.count(id)),
        )
        chosen = self._choices.get(self.digest(submitter))
        submitter = chosen if chosen and chosen in members else submitter
        if not is_sure:
            self.in_doubt.add(submitter)
        return submitter

    def _latest(self, members: list[str]) -> tuple[str, bool]:
        """Find whose attempt came last, and tell whether times or Canvas's file numbers show it."""
        read = {each: Attempts.of(self._book, each, self._id).read_graded() for each in members}
        found = {member: attempt for member, attempt in read.items() if attempt}
        found = {member: each for member, each in found.items() if each.has_work} or found
        if all(each.upload for each in found.values()):
            return max(found, key=lambda member: found[member].upload or 0), True
        latest = max(found, key=lambda member: found[member].time or found[member].received)
        time, digest = found[latest].time, self._work[latest].digest
        others = [each for member, each in found.items() if self._work[member].digest != digest]
        return latest, all(time and each.time and each.time < time for each in others)

    def _was_rejected(self, member: str) -> bool:
        """Tell whether a person has settled a doubt by counting this work as not handed in."""
        digest, made = self._work[member].digest, decisions.read(self._book, self._id, member)
        in_force = {each.topic: each for each in made if each.digest.startswith(digest)}.values()
        choices = (each.doubt.choice(each.choice or "") for each in in_force if each.doubt)
        return any(choice and choice.attempt == NO_WORK for choice in choices)

    @cached_property
    def _choices(self) -> dict[str, str | None]:
        made = decisions.read(self._book, self._id, topic=WHOSE_WORK)
        now = self._book.aliases() if made else {}
        return {each.digest: now.get(each.choice or "", each.choice) for each in made}

    # Marks follow the submission that counts

    @cached_property
    def _counted(self) -> dict[str, str]:
        """Whose submission last counted for each student, where it was not their own."""
        query = select(*t.counted.c["student", "submitter"]).filter_by(assignment=self._id)
        rows = self._book.db.rows(query)
        now = self._book.aliases() if rows else {}
        return {now.get(student, student): now.get(other, other) for student, other in rows}

    def _predecessors(self, submitter: str) -> list[str]:
        """List the others whose submissions last counted for any of a submitter's group."""
        earlier = (self._counted.get(each, each) for each in (submitter, *self.members(submitter)))
        return [each for each in dict.fromkeys(earlier) if each != submitter]

    def awaits_marks(self, submitter: str) -> bool:
        """Tell whether a submission has come to count in place of one with marks."""
        return any(each in self._marks for each in self._predecessors(submitter))

    def stray_marks(self, student: str) -> list[tuple[str, CellKey, marks.ManualMark]]:
        """List the scores given to members' work since another member's came to count."""
        return [
            (member, item, mark)
            for member in self.members(student)
            if member != self.submitter(student)
            for item, mark in self._marks.get(member, {}).items()
            if mark.has_score and not mark.superseded
        ]

    @cached_property
    def _marks(self) -> dict[str, dict[CellKey, marks.ManualMark]]:
        found: dict[str, dict[CellKey, marks.ManualMark]] = defaultdict(dict)
        for (student, item), mark in marks.read(self._book, self._id).items():
            found[student][item] = mark
        return found

    def pass_marks_on(self, graded: Collection[str]) -> None:
        """Give these submitters' graded work the marks of the work that it has replaced."""
        if not (self.by_student or self._counted):
            return
        rows: dict[str, str] = {}
        ever_graded = self._book.submission_ids(self._id)
        for submitter in graded:
            members = self.members(submitter)
            for earlier in filter(ever_graded.__contains__, self._predecessors(submitter)):
                was_theirs = self._counted.get(submitter) == earlier
                marks.copy(
                    self._book,
                    self._id,
                    earlier,
                    submitter,
                    overrides=was_theirs,
                    to_other_answers=was_theirs and earlier in members,
                )
                if earlier in members:
                    marks.supersede(self._book, self._id, earlier)
            rows |= {
                each: submitter for each in members if self._counted.get(each, each) != submitter
            }
        self._book.db.save(
            t.counted,
            (
                {"assignment": self._id, "student": id, "submitter": each}
                for id, each in rows.items()
            ),
        )
        self._counted.update(rows)
        vars(self).pop("_marks", None)  # read them again


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", name.casefold()))
