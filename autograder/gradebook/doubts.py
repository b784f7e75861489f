"""Derives the doubts about each student's grade, and applies what people have decided.

A doubt comes from the stored result, from a manual mark, or from how the work was handed in. Only
the decision on it is stored. The grade of a choice is the standing that the Ledger gives with that
choice applied to the facts, and a doubt whose choices all give the same grade holds nothing.

Most choices change nothing that is stored: they are applied each time, for as long as the work is
the same. Those that edit a mark, or choose another attempt, are carried out once.
"""

import os
import pwd
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from autograder.gradebook import decisions, marks
from autograder.gradebook.attempt_files import EXCHANGE, Attempt
from autograder.gradebook.attempts import Attempts, Collected
from autograder.gradebook.decisions import Decision
from autograder.gradebook.gradebook import CellKey, Entry, Gradebook
from autograder.gradebook.groups import ACCEPT, PARTNER, WHOSE_WORK, Groups
from autograder.settings.course import CONFIG_NAME
from autograder.settings.times import Deadline
from autograder.submission.doubts import (
    IN_EXCHANGE,
    NO_WORK,
    Choice,
    Doubt,
    ManualScore,
    MarkDetails,
    Settlement,
    digest_of_mark,
)
from autograder.submission.students import Mark, Standing, State, by_label

CLOCK_SLACK = timedelta(minutes=10)  # for a slow copy, and for clocks that differ
MARKS_LATE_WORK = ("Canvas",)  # so work from there with no time and no such mark was on time
_HUB_PREFIX = "jupyter-"  # The Littlest JupyterHub puts this before a login to name its account
_WHOLE_RELEASE = (decisions.RELEASE, decisions.WHOLE)
_STRAY_MARK = "stray-mark"
_BEFORE_UPGRADE = "graded before the upgrade"


class Facts(NamedTuple):
    """What a student's standing is worked out from, and a choice may change."""

    state: State
    marks: Sequence[Mark]
    time: datetime | None
    due: datetime | None


class Doubts:
    """The doubts in one assignment. Whoever calls a method that writes then commits."""

    def __init__(
        self,
        book: Gradebook,
        assignment_id: str,
        work: Mapping[str, Collected],
        dates: Deadline,
        groups: Groups,
    ) -> None:
        self._book, self._id, self._work, self._deadline = book, assignment_id, work, dates
        self._course, self._groups = book.course, groups
        self.newer_work: dict[str, datetime | None] = {}  # by student; see `Ledger.ask_exchange`
        self.exchange_error = ""  # why it could not be asked, if work may wait there
        self._decisions: dict[str, list[Decision]] = defaultdict(list)
        for each in decisions.read(book, assignment_id):
            self._decisions[each.student].append(each)

    def judge(
        self,
        student: str,
        entry: Entry | None,
        facts: Facts,
        standing_of: Callable[[Facts], Standing],
    ) -> Standing:
        """Return a standing under all decisions, with the doubts that hold it.

        It is of graded work, or with no `entry` of a student who has none. A doubt about a
        group's work is that of the member who handed it in, and holds every member's grade.
        """
        found = self._find(student, entry, facts)
        if not found:
            return standing_of(facts)
        for doubt in found:  # the gradebook may have the scores of a decision that was undone
            facts = facts._replace(marks=_with_scores(facts.marks, doubt.choices[0].scores))
        decided, waiting, settled = _decided(facts, found), [], []
        for doubt in found:
            outcomes = [standing_of(_if_chosen(facts, found, doubt, c)) for c in doubt.choices]
            if doubt.kind in (PARTNER, WHOSE_WORK):  # other work would count
                outcomes[1:] = (replace(each, state=State.UNGRADED) for each in outcomes[1:])
            choices = zip(doubt.choices, outcomes, strict=True)
            doubt = structs.replace(doubt, choices=tuple(_graded(*each) for each in choices))
            if doubt.settlement:
                settled.append(doubt)
            elif any(each.outcome != outcomes[0].outcome for each in outcomes):
                waiting.append(doubt)
            else:  # any choice will do
                decided = _under(decided, doubt, doubt.choices[0])
        return replace(standing_of(decided), doubts=tuple(waiting), settled=tuple(settled))

    def possible_dates(self, student: str, entry: Entry | None, facts: Facts) -> list[Facts]:
        """Return the time and due date under all decisions, and then under each open choice."""
        found = self._about_arrival(student, entry, facts)
        found = [self._with_settlement(student, entry, each) for each in found]
        decided = _decided(facts, found)
        possible = [decided]
        for doubt in (each for each in found if not each.settlement):
            possible += (_under(decided, doubt, choice) for choice in doubt.choices)
            if doubt.kind == "newer-work":
                possible.append(decided._replace(time=self.newer_work[doubt.student]))
            elif doubt.kind == WHOSE_WORK:
                possible += (decided._replace(time=each) for each in self._groups.times(student))
        return [
            each if each.state == facts.state else each._replace(time=None) for each in possible
        ]

    def edits_in_force(self, standing: Standing) -> list[Doubt]:
        """List the doubts that were settled by an edit which still stands, and so can be undone."""
        student = standing.submitter
        latest = {(each.topic, each.item): each for each in self._decisions.get(student, ())}
        now = {name: _manual(mark) for name, mark in by_label(standing.marks).items()}
        found = []
        for decision in latest.values():
            if decision.doubt and decision.choice and decision.digest == self._digest(student):
                doubt = structs.replace(
                    decision.doubt, student=student, settlement=_settlement(decision)
                )
                choice = doubt.chosen
                is_edit = choice and choice.is_an_edit and choice.attempt != IN_EXCHANGE
                if choice and is_edit and choice.mark in (None, now.get(doubt.item)):
                    found.append(doubt)
        return found

    def file_to_grade(self, student: str) -> str:
        """Name the file that a person has chosen among a student's several, if one has."""
        decision = self._decision(student, "several-files", self._digest(student))
        return (decision and decision.choice) or self._course.settle.get("several-files", "")

    def wants_other_file(self, student: str, entry: Entry) -> bool:
        """Tell whether a person has chosen another file than the one that was graded."""
        among = (each for each in entry.doubts if each.kind == "several-files")
        choices = (each.choice(self.file_to_grade(student)) for each in among)
        return any(choice and choice.file for choice in choices)

    # Writing

    def carry_out_all(self, decided: Sequence[tuple[Doubt, Settlement]]) -> None:
        """Record decisions, and make any edits that they call for. One with no choice is an undo.

        The caller holds the course's lock.
        """
        details = self._amend_marks([each for each in decided if _choice_in(*each).mark])
        for doubt, settlement in decided:
            choice, student, digest = _choice_in(doubt, settlement), doubt.student, doubt.digest
            by, reason = settlement.by, settlement.reason
            if choice.mark:
                doubt = structs.replace(doubt, details=details[student, doubt.item])
                digest = self._digest(student)
            elif choice.is_an_edit and choice.attempt != IN_EXCHANGE:
                attempts = Attempts.of(self._book, student, self._id)
                attempt = choice.attempt if settlement.choice else doubt.attempt
                attempts.choose(attempts.superseded / attempt, by=by, reason=reason)
                digest = attempts.work_digest()
            name, as_found = settlement.choice or None, structs.replace(doubt, settlement=None)
            self._record(
                Decision(student, doubt.kind, digest, name, doubt.item, reason, by, None, as_found)
            )

    def _amend_marks(
        self, decided: Sequence[tuple[Doubt, Settlement]]
    ) -> dict[tuple[str, str], MarkDetails]:
        """Edit all the marks at once. Return what each had, by student and its doubt's item."""
        if not decided:
            return {}
        scores = marks.scores(self._book, self._id, list({doubt.student for doubt, _ in decided}))
        keys: dict[str, CellKey] = {}
        changes = {}
        for doubt, settlement in decided:
            student, item = doubt.student, doubt.item
            if item not in keys:
                keys[item] = self._book.key_of(self._id, by_label(scores[student])[item])
            new = _choice_in(doubt, settlement).mark if settlement.choice else doubt.mark
            assert new
            changes[student, keys[item]] = new, None if settlement.choice else doubt.details
        before = marks.amend(self._book, self._id, changes)
        return {(d.student, d.item): before[d.student, keys[d.item]] for d, _ in decided}

    def keep_settled(self, student: str) -> None:
        """Note that work had a final grade before the upgrade, as its old result is replaced."""
        self._record(Decision(student, decisions.UPGRADE, self._digest(student), "keep"))

    def mirror(
        self, standings: list[Standing], entries: Mapping[str, Entry]
    ) -> dict[str, list[str]]:
        """Put into nbgrader's tables the scores that decisions give. Return why, by student."""
        graded = (each for each in standings if each.state == State.GRADED)
        in_doubt = [each for each in graded if each.settled or entries[each.submitter].doubts]
        if not in_doubt:
            return {}
        stored = marks.scores(self._book, self._id, [each.submitter for each in in_doubt])
        automatic, causes, by_setting = {}, {}, []
        for standing in in_doubt:
            student, now = standing.submitter, by_label(standing.marks)
            entry, before = entries[student], by_label(stored[student])
            changed = [
                mark for name, mark in now.items() if mark.automatic != before[name].automatic
            ]
            for mark in changed:
                automatic[entry.id, self._book.key_of(self._id, mark)] = mark.automatic
            edits = [each for each in standing.settled if each.chosen and each.chosen.is_an_edit]
            # These are by a setting, since a person's have been carried out.
            by_setting += [(each, each.settlement) for each in edits if each.settlement]
            if changed or edits or standing.submitted != entry.timestamp:
                causes[student] = [
                    f"{each.summary}: settled as {each.settlement.choice!r}"
                    for each in standing.settled
                    if each.settlement
                ]
        self.carry_out_all(by_setting)
        self._book.save_automatic(self._id, automatic)
        return causes

    def _record(self, decision: Decision) -> None:
        decisions.record(self._book, self._id, decision)
        self._decisions[decision.student].append(decision)

    # Finding doubts and their decisions

    def _find(self, student: str, entry: Entry | None, facts: Facts) -> list[Doubt]:
        found = [*self._about_claims(student), *self._about_exchange(entry, facts.due)]
        if entry:
            found += [*entry.doubts, *_about_marks(facts.marks)]
            found += self._about_stray_marks(student, facts.marks)
            found += self._about_arrival(student, entry, facts)
        return [self._with_settlement(student, entry, each) for each in found]

    def _about_arrival(self, student: str, entry: Entry | None, facts: Facts) -> list[Doubt]:
        found, submitter = list(self._about_dates(student, facts)), self._groups.submitter(student)
        if work := self._work.get(submitter):
            found += self._about_account(submitter, work)
            about_time = list(self._about_time(submitter, work, facts.due))
            came = work.time
            for doubt in about_time:  # until that is settled, it may have come as late as this
                choice = self._with_settlement(student, entry, doubt).chosen
                came = choice.time if choice else work.written if work.time else work.received
            found += [*about_time, *self._about_release(submitter, work, came, facts.due)]
            found += self._about_members(submitter)
        return found

    def _digest(self, student: str) -> str:
        work = self._work.get(self._groups.submitter(student))
        return work.digest if work else ""

    def _decision(self, student: str, topic: str, digest: str, item: str = "") -> Decision | None:
        return decisions.in_force(self._decisions.get(student, []), student, topic, digest, item)

    def _with_settlement(self, student: str, entry: Entry | None, doubt: Doubt) -> Doubt:
        student = doubt.student or self._groups.submitter(student)
        doubt = structs.replace(
            doubt, student=student, digest=doubt.digest or self._digest(student)
        )
        decision = self._decision(student, doubt.kind, doubt.digest, doubt.item)
        choice = doubt.choice(decision.choice or "") if decision else None
        settlement = None
        if decision and choice and not choice.is_an_edit:
            settlement = _settlement(decision)
        elif entry and self._predates_upgrade(entry, doubt):
            settlement = Settlement(doubt.choices[0].name, "", reason=_BEFORE_UPGRADE)
        elif doubt.choice(name := self._course.settle.get(doubt.kind, "")):
            settlement = Settlement(name, CONFIG_NAME)
        return structs.replace(doubt, settlement=settlement)

    def _predates_upgrade(self, entry: Entry, doubt: Doubt) -> bool:
        """Tell whether a doubt is about a grade that was final before grades were ever held.

        The migration has recorded the marks of that time, since a TA can change one at any moment.
        """
        student = doubt.student
        if doubt.kind == "above-points":
            return bool(self._decision(student, decisions.UPGRADE, doubt.digest))
        if doubt.mark or doubt.kind == "unclear-time":  # these have always held their grades
            return False
        if doubt.kind in (PARTNER, WHOSE_WORK):  # there were no groups
            return False
        is_old = entry.by_stock or entry.predates_doubts
        if not (is_old or self._decision(student, decisions.UPGRADE, self._digest(student))):
            return False
        if doubt.kind == "newer-work":
            time, upgraded = self.newer_work[student], self._book.upgraded_at()
            attempts = Attempts.of(self._book, student, self._id)
            is_only_misread = time == attempts.record(attempts.graded).true_time
            return bool(time and (time < upgraded or is_only_misread))
        is_about_arrival = doubt.kind not in {each.kind for each in entry.doubts}
        return not (is_about_arrival and student in self._work and self._work[student].origin)

    # How the work came

    def _about_account(self, student: str, work: Collected) -> Iterator[Doubt]:
        if not self._is_anothers(student, work.origin, work.account):
            return
        attempts = Attempts.of(self._book, student, self._id)
        reject = _rejection(
            attempts,
            "grade the student's own last attempt",
            lambda other: not self._is_anothers(student, other.origin, other.account),
        )
        yield Doubt(
            "other-account",
            "",
            f"The work under the name {student} was handed in from the account {work.account}.",
            (Choice("accept", "count it as the student's"), reject),
            likeness=work.account,
            digest=f"{work.digest} {work.account}",
            attempt=attempts.read(attempts.graded).folder_name(),
        )

    def _is_anothers(self, student: str, origin: str, account: str) -> bool:
        if origin != EXCHANGE or account in ("", student) or account in self._staff_accounts:
            return False
        logins = {account, account.removeprefix(_HUB_PREFIX)}
        return student not in logins and student not in map(self._book.student_id_for, logins)

    @cached_property
    def _staff_accounts(self) -> set[str]:
        """The owner of the course. On some hubs, every user has that one account."""
        with suppress(KeyError):
            return {pwd.getpwuid(os.stat(self._course.work_dir).st_uid).pw_name}
        return set()

    def _about_time(self, student: str, work: Collected, due: datetime | None) -> Iterator[Doubt]:
        if due is None:
            return
        if work.time:
            if work.written and work.written - CLOCK_SLACK > work.time:
                claimed, written = self._spelled(work.time), self._spelled(work.written)
                times = (
                    Choice("claimed", "go by the time that it claims", time=work.time),
                    Choice("written", "go by when it was written", time=work.written),
                )
                evidence = f"It claims {claimed}, but its folder was written at {written}."
                yield Doubt("backdated", "", evidence, times, digest=_digest_with_time(work))
            return

        is_sure = work.origin in MARKS_LATE_WORK and not work.marked_late
        if work.origin and work.received <= due:  # whatever time it claims, we had it by then
            return
        if not work.unclear_time and (is_sure or work.received <= due):
            return
        choices = [
            Choice("on-time", "count it as on time"),
            Choice("one-day", "count it as one day late", time=due + timedelta(days=1)),
            Choice("collected", "go by when it was collected", time=work.received),
        ]
        if work.unclear_time:
            kind, evidence = "unclear-time", f"Its time is not clear: {work.unclear_time}."
        elif work.marked_late:
            kind, evidence = "late-mark", f"{work.origin or 'The LMS'} marks it LATE."
        elif earlier := self._last_late_attempt(student, due):
            when = f"of {self._spelled(earlier.time)}" if earlier.time else "that was marked LATE"
            kind, evidence = "replaces-late", f"It has no time, and replaces work {when}."
            if earlier.time:
                choices.append(
                    Choice("earlier", "go by the earlier work's time", time=earlier.time)
                )
        elif work.origin:
            kind, evidence = "no-time", "It came with no time."
        else:
            return  # it was put in submitted/ directly, where nbgrader takes no time for on time
        evidence += f" It was collected at {self._spelled(work.received)}."
        yield Doubt(kind, "", evidence, tuple(choices), digest=_digest_with_time(work))

    def _about_release(
        self, student: str, work: Collected, came: datetime | None, due: datetime | None
    ) -> Iterator[Doubt]:
        released = self._first_whole_release
        if not (came and due and released) or came <= max(due, released):
            return
        known = self._decision(student, decisions.RELEASE, work.digest)
        if known and known.decided_at and known.decided_at < came:
            return  # the same files once more
        attempts = Attempts.of(self._book, student, self._id)
        reject = _rejection(
            attempts,
            "grade the last attempt before that",
            lambda other: (other.time or other.received) < released,
        )
        yield Doubt(
            "after-feedback",
            "",
            f"It came at {self._spelled(came)}, and pages with hidden inputs and right values "
            f"went out at {self._spelled(released)}.",
            (Choice("accept", "grade it as any late work"), reject),
            attempt=attempts.read(attempts.graded).folder_name(),
        )

    @cached_property
    def _first_whole_release(self) -> datetime | None:
        made = (each for own in self._decisions.values() for each in own)
        whole = (each for each in made if (each.topic, each.choice) == _WHOLE_RELEASE)
        return min((each.decided_at for each in whole if each.decided_at), default=None)

    def _last_late_attempt(self, student: str, due: datetime) -> Attempt | None:
        attempts = Attempts.of(self._book, student, self._id)
        if not attempts.superseded.is_dir():
            return None
        others = [attempts.read(each) for each in attempts.folders() if each != attempts.graded]
        late = [each for each in others if each.late or (each.time and each.time > due)]
        return late[-1] if late else None

    def _about_exchange(self, entry: Entry | None, due: datetime | None) -> Iterator[Doubt]:
        """Anyone may have work in an exchange that cannot be asked. Missing work is 0 once due."""
        if self.exchange_error and (entry or (due and due < datetime.now(UTC))):
            choices = (
                Choice("ignore", "go by the work that was collected"),
                Choice("collect", "collect from it, once it is back", attempt=IN_EXCHANGE),
            )
            evidence = f"{self.exchange_error}. So newer work may wait there."
            yield Doubt("no-exchange", "", evidence, choices)

    def _about_dates(self, student: str, facts: Facts) -> Iterator[Doubt]:
        for member in filter(self.newer_work.__contains__, self._groups.members(student)):
            time = self.newer_work[member]
            choices = (
                Choice("ignore", "keep the work that was graded"),
                Choice("collect", "collect the newer work", attempt=IN_EXCHANGE),
            )
            when = f" of {self._spelled(time)}" if time else ""
            evidence = f"Work{when} has not been collected."
            digest = f"{self._digest(student)} {time and time.timestamp()}"
            yield Doubt("newer-work", "", evidence, choices, student=member, digest=digest)
        for name in self._mistyped_extensions.get(student, ()):
            end = self._deadline.extensions[name]
            choices = (
                Choice("ignore", "it is not this student's"),
                Choice("apply", "give this student the extension", due=max(end, facts.due or end)),
            )
            evidence = (
                f"{name} has an extension until {self._spelled(end)}, but is no student's id."
            )
            yield Doubt("extension", name, evidence, choices, student=student)

    @cached_property
    def _mistyped_extensions(self) -> dict[str, list[str]]:
        """For each student, the unknown ids with an extension that look like their id or name."""
        if not (unknown := self._deadline.extensions.keys() - self._work.keys()):
            return {}
        students, found = self._book.students(), defaultdict(list)
        names = {id.casefold(): id for id in self._work}
        for id, each in students.items():
            own = (each.email, each.lms_user_id, f"{each.first_name} {each.last_name}".strip())
            names |= {name.casefold(): id for name in own if name}
        for name in sorted(unknown - students.keys()):
            for student in {names[each] for each in get_close_matches(name.casefold(), names)}:
                found[student].append(name)
        return found

    # Whose work it is

    def _about_claims(self, student: str) -> Iterator[Doubt]:
        """Ask about a student with no work and no group, whom another has named as a partner."""
        made = (each for each in self._decisions.get(student, ()) if each.topic == PARTNER)
        accepted = [
            id for id, choice in {d.item: d.choice for d in made}.items() if choice == ACCEPT
        ]
        is_alone = student not in self._groups.by_student and student not in self._work
        for other in sorted(
            {*accepted, *(self._groups.claims.get(student, ()) if is_alone else ())}
        ):
            choices = (
                Choice("reject", "they did not work together"),
                Choice(ACCEPT, "make them a group, so that this work counts for both"),
            )
            evidence = f"The work of {other} names {student} as a partner."
            yield Doubt(PARTNER, other, evidence, choices, student=student, digest="any work")

    def _about_members(self, submitter: str) -> Iterator[Doubt]:
        if submitter in self._groups.in_doubt:
            members = self._groups.handed_in(submitter)
            others = self._groups.superseded(submitter)
            choices = tuple(Choice(id, f"count the work of {id}") for id in (submitter, *others))
            evidence = f"No times show whose work is the latest: {', '.join(members)}."
            digest = self._groups.digest(submitter)
            yield Doubt(WHOSE_WORK, "", evidence, choices, student=members[0], digest=digest)

    def _about_stray_marks(self, student: str, scores: Sequence[Mark]) -> Iterator[Doubt]:
        """The formgrader still opens the work of a member that another's has replaced."""
        submitter = self._groups.submitter(student)
        for member, item, stray in self._groups.stray_marks(student):
            for name, mark in by_label(scores).items():
                if self._book.key_of(self._id, mark) != item:
                    continue
                most, score = stray.points or mark.max_score, (stray.score or 0.0)
                digest = digest_of_mark(*item, score, most)
                digest += f" {stray.extra_credit:g} {member} {self._digest(student)}"
                if self._was_used(submitter, digest):
                    continue
                evidence = (
                    f"A TA gave {score + stray.extra_credit:g} of {most:g} to the work of "
                    f"{member}, but the work of {submitter} counts."
                )
                given = ManualScore(stray.score, stray.extra_credit)
                use = Choice("use", "give that mark to the work that counts", mark=given)
                choices = (Choice("ignore", "leave the work that counts as it is"), use)
                yield Doubt(_STRAY_MARK, name, evidence, choices, digest=digest, mark=_manual(mark))

    def _was_used(self, submitter: str, digest: str) -> bool:
        made = (each for each in self._decisions.get(submitter, ()) if each.topic == _STRAY_MARK)
        choices = [each.choice for each in made if each.doubt and each.doubt.digest == digest]
        return choices[-1:] == ["use"]

    def _spelled(self, moment: datetime) -> str:
        return f"{moment.astimezone(self._course.timezone):%F %R %Z}"


def graded_files(book: Gradebook, assignment_id: str) -> dict[str, str]:
    """Name the file that was graded, as its choice does, for each student who has several."""
    return {
        student: doubt.choices[0].name
        for student, entry in book.entries(assignment_id).items()
        for doubt in entry.doubts
        if doubt.kind == "several-files"
    }


def _choice_in(doubt: Doubt, settlement: Settlement) -> Choice:
    """Return the choice that a decision makes, or that an undo takes back."""
    choice = doubt.choice(settlement.choice) if settlement.choice else doubt.chosen
    assert choice
    return choice


def _rejection(attempts: Attempts, meaning: str, will_do: Callable[[Attempt], bool]) -> Choice:
    """Make the choice that rejects the work that counts, for the newest other that will do."""
    for folder in reversed(attempts.folders()):
        if folder != attempts.graded and will_do(attempts.read(folder)):
            return Choice("reject", meaning, attempt=folder.name)
    return Choice("reject", "count nothing as handed in", attempt=NO_WORK)


def _digest_with_time(work: Collected) -> str:
    return f"{work.digest} {work.exchange_stamp}".strip()


# Manual marks


def _about_marks(scores: Sequence[Mark]) -> Iterator[Doubt]:
    if not any(mark.by_hand for mark in scores):
        return
    for name, mark in by_label(scores).items():
        found, most = _manual(mark), mark.max_score
        if mark.flagged:
            evidence = (
                f"A TA gave {mark.score:g} of {most:g}, but perhaps not to the answer that counts "
                "now. Another attempt has come to count, or nbgrader has flagged the mark."
            )
            keep = Choice("keep", "keep the mark", mark=structs.replace(found, flagged=False))
            drop = Choice("drop", "take the mark away", mark=ManualScore())
            yield Doubt("other-answer", name, evidence, (keep, drop), mark=found)
        elif found.score is not None and mark.former_points:
            evidence = (
                f"A TA gave {found.score:g} through nbgrader, either before or after the points "
                f"went from {mark.former_points:g} to {most:g}."
            )
            scaled = marks.rescaled(found.score, mark.former_points, most)
            sure = structs.replace(found, former_points=None)
            keep = Choice("keep", "keep the number", mark=sure)
            rescale = Choice("rescale", "rescale it", mark=structs.replace(sure, score=scaled))
            yield Doubt("points-changed", name, evidence, (keep, rescale), mark=found)
        elif found.score is not None and found.score > round(most, 6):
            evidence = f"A TA gave {found.score:g} of {most:g}. Extra credit has its own box."
            cap = Choice("cap", "lower it to the points", mark=structs.replace(found, score=most))
            choices = (Choice("keep", "keep the mark"), cap)
            digest = digest_of_mark(mark.notebook, mark.name, found.score, most)
            yield Doubt("above-points", name, evidence, choices, digest=digest, mark=found)


def _manual(mark: Mark) -> ManualScore:
    given = round((mark.score or 0.0) - mark.extra_credit, 6) if mark.manual else None
    return ManualScore(given, mark.extra_credit, mark.flagged, mark.former_points)


# Applying a choice


def _decided(facts: Facts, doubts: Sequence[Doubt]) -> Facts:
    for doubt in doubts:
        if doubt.chosen:
            facts = _under(facts, doubt, doubt.chosen)
    return facts


def _if_chosen(facts: Facts, doubts: Sequence[Doubt], doubt: Doubt, choice: Choice) -> Facts:
    """Add one choice to the decisions, in its place: of two on one score, the later holds."""
    for each in doubts:
        if chosen := choice if each is doubt else each.chosen:
            facts = _under(facts, each, chosen)
    return facts


def _under(facts: Facts, doubt: Doubt, choice: Choice) -> Facts:
    """Return the facts as a choice leaves them."""
    if choice.name == doubt.choices[0].name and not choice.mark:
        return facts  # it changes nothing, and so must not take back another doubt's choice
    scores = _with_scores(facts.marks, choice.scores)
    if choice.mark:
        scores = [
            _rescored(mark, mark.automatic, choice.mark) if name == doubt.item else mark
            for name, mark in by_label(scores).items()
        ]
    state = facts.state
    if choice.attempt:
        state = State.MISSING if choice.attempt == NO_WORK else State.UNGRADED
    elif choice.file and not choice.scores:
        state = State.UNGRADED
    return Facts(state, scores, choice.time or facts.time, choice.due or facts.due)


def _with_scores(scores: Sequence[Mark], automatic: Mapping[str, float | None]) -> Sequence[Mark]:
    if not automatic:
        return scores
    return [
        _rescored(mark, automatic[name], _manual(mark))
        if automatic.get(name, mark.automatic) != mark.automatic
        else mark
        for name, mark in by_label(scores).items()
    ]


def _rescored(mark: Mark, automatic: float | None, given: ManualScore) -> Mark:
    score = automatic if given.score is None else given.score
    return replace(
        mark,
        score=None if score is None else round(score + given.extra_credit, 6),
        automatic=automatic,
        manual=given.score is not None,
        extra_credit=given.extra_credit,
        pending=score is None or mark.second_look,
        flagged=given.flagged,
        former_points=given.former_points,
    )


def _graded(choice: Choice, standing: Standing) -> Choice:
    """Fill in a choice's grade. Answers that wait for a TA under every choice count as 0."""
    leaves_open = None in choice.scores.values() or choice.mark == ManualScore()
    is_known = standing.state == State.GRADED and not (leaves_open and standing.pending)
    return structs.replace(choice, grade=standing.score if is_known else None)


def _settlement(decision: Decision) -> Settlement:
    at = decision.decided_at and decision.decided_at.astimezone(UTC)
    return Settlement(decision.choice or "", decision.decided_by, at, decision.reason)
