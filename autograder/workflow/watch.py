"""Collects, grades and answers work as it arrives in the exchange, for weeks on end.

Each round is the same `collect` and `grade` that a TA runs, for the students with something new,
and then `answer`. The course's lock is free between the steps, so a TA's commands go on. All that
must outlast a restart is in the gradebook. A round reads the settings and the assignment afresh,
and keeps only a pool of workers from the last one, for as long as the assignment is the same.

A round does not wait for work that hangs. That goes on in the pool, and a later round records it.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import import_module
from threading import Event

from autograder.assignment.loading import load_assignment, require_supported_settings
from autograder.assignment.model import digest_files
from autograder.engines.job import Job
from autograder.errors import DISK_FULL, UserError, is_disk_full
from autograder.gradebook.dates import deadline_of
from autograder.gradebook.exchange import is_released
from autograder.gradebook.exchange.inbound import Inbound, inbound_names, list_inbound
from autograder.gradebook.gradebook import read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.programs import ExchangeStep
from autograder.gradebook.term import Term
from autograder.runtime.reads import digest_of
from autograder.settings.course import Course, load_course
from autograder.submission.result import Result
from autograder.submission.students import Standing
from autograder.workers.pool import BackgroundPool
from autograder.workflow.collect import collect
from autograder.workflow.grade import grade, warm_up
from autograder.workflow.pages import refresh_pages
from autograder.workflow.tries import Answers, answer, unanswered

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
SERVER_POLL_SECONDS = 2.0  # for an exchange that is no folder
SETTINGS_SECONDS = 5.0  # between readings of the settings, while nothing arrives
QUIET_SECONDS = 10.0  # after a change, before the pages of other assignments are checked
WAIT_SECONDS = 1.0  # for the next result, before a round ends with those that it has
MAX_RETRY_SECONDS = 30.0
MAX_ROUND = 100  # students, so that the first of a crowd do not wait for the last
MAX_POOLS = 2  # assignments with warm workers
MAX_FAILURES = 2  # of the grader on one student's work, before it waits for a change

Report = Callable[[str], None]
_Key = tuple[str, str]  # a submission's login and stamp


def watch(
    course: Course,
    *,
    stop: Event,
    report: Report,
    assignment_ids: Sequence[str] = (),
    jobs: int | None = None,
    unconfined: bool = False,
) -> None:
    """Watch these assignments, or else all, until `stop` is set. `report` gets lines for the TA.

    Once it has begun, this raises nothing: it reports what went wrong, and tries again.
    """
    for id in assignment_ids:
        course.require(id)
    watcher = _Watcher(course, assignment_ids, _Pools(jobs, unconfined), report)
    try:
        watcher.warm_up()
        report(f"Watching the exchange for {', '.join(assignment_ids) or 'every assignment'}.")
        while not stop.is_set():
            watcher.look()
            is_server = watcher.course.has_custom_exchange(ExchangeStep.COLLECT)
            stop.wait(SERVER_POLL_SECONDS if is_server else POLL_SECONDS)
    finally:
        watcher.pools.close()


class _Pools:
    """Warm workers for the assignments that were graded last."""

    def __init__(self, jobs: int | None, unconfined: bool) -> None:
        self._jobs, self._unconfined = jobs, unconfined
        self._pools: dict[str, tuple[object, BackgroundPool]] = {}  # with what each was loaded from

    def job(self, course: Course, assignment_id: str) -> Job:
        assignment = load_assignment(course, assignment_id)
        require_supported_settings(course, assignment)
        job = Job.of(course, assignment, unconfined=self._unconfined)
        job.require_confinement()
        return job

    def is_warm(self, job: Job) -> bool:
        """Tell whether there is a pool that has loaded all that this job would load."""
        sources, pool = self._pools.get(job.assignment.id, (None, None))
        if pool is None or sources != _sources_of(job):
            return False
        read = pool.job.read_for_examples.items()
        return all(digest_of(job.assignment.root / path) == digest for path, digest in read)

    def pool(self, course: Course, job: Job) -> BackgroundPool:
        id = job.assignment.id
        if self.is_warm(job):
            self._pools[id] = self._pools.pop(id)  # the last one used comes last
            return self._pools[id][1]
        self.drop(id)
        for old in list(self._pools)[: 1 - MAX_POOLS]:
            if not self._pools[old][1].is_busy:  # or slow work might begin again for ever
                self.drop(old)
        pool = BackgroundPool(job, self._jobs, WAIT_SECONDS)
        self._pools[id] = _sources_of(job), pool
        warm_up(course, pool, pool.size)
        if not self.is_warm(self.job(course, id)):  # the workers may have loaded either version
            raise UserError("It was edited while it was being loaded.")
        return pool

    def drop(self, assignment_id: str) -> None:
        if assignment_id in self._pools:
            self._pools.pop(assignment_id)[1].close()

    def close(self) -> None:
        for id in list(self._pools):
            self.drop(id)


def _sources_of(job: Job) -> object:
    return job.provenance, job.secrets, digest_files(job.assignment.files())


@dataclass
class _Queue:
    """How far the submissions to one assignment have been dealt with, since we started."""

    listing: object = None  # of the exchange, when nothing in it was left to do
    done: set[_Key] = field(default_factory=set)
    slow: dict[str, Future[Result]] = field(default_factory=dict)  # being graded, by login
    failures: Counter[str] = field(default_factory=Counter)  # by student
    failed_with: object = None  # the assignment's sources at the last of those
    reported: set[str] = field(default_factory=set)  # so that a lasting problem is told once
    retry_at: float = 0.0
    retry_seconds: float = 0.5


class _Watcher:
    def __init__(self, course: Course, ids: Sequence[str], pools: _Pools, report: Report) -> None:
        self.course, self._ids, self.pools, self._report = course, ids, pools, report
        self._queues: dict[str, _Queue] = {}
        self._settings_due = 0.0
        self._settings_error = ""
        self._refresh_due: float | None = time.monotonic() + QUIET_SECONDS

    def warm_up(self) -> None:
        """Load what the first submission will need: the released assignments that are due next."""
        import_module("nbgrader.exchange")
        course, now = self.course, datetime.now(UTC)
        with suppress(UserError), read_gradebook(course) as book:
            released = (id for id in self._ids or course.all_ids() if is_released(course, id))
            dues = {id: deadline_of(course, book, id).due or now for id in released}
            for id in sorted(dues, key=lambda id: (dues[id] < now, abs(dues[id] - now)))[
                :MAX_POOLS
            ]:
                try:
                    self.pools.pool(course, self.pools.job(course, id))
                except UserError as error:
                    self.pools.drop(id)
                    self._report(f"{id}: {error}")

    def look(self) -> None:
        """Run a round for each assignment that has something new."""
        if time.monotonic() >= self._settings_due and self._read_settings():
            self._reconsider_failures()
        if self._settings_error:
            return
        for id in self._ids or self.course.all_ids():
            queue = self._queues.setdefault(id, _Queue())
            if time.monotonic() < queue.retry_at:
                continue
            try:
                self._look_at(id, queue)
            except Exception as error:
                _raise_any_interrupt(error)
                log.info("A round of %s failed.", id, exc_info=True)
                self.pools.drop(id)
                self._report_once(queue, f"{id}: {_cause_of(error)} We keep trying.")
                queue.retry_seconds = min(2 * queue.retry_seconds, MAX_RETRY_SECONDS)
                queue.retry_at = time.monotonic() + queue.retry_seconds
        if self._refresh_due and time.monotonic() > self._refresh_due:
            self._refresh_due = None
            refresh_pages(self.course)

    def _read_settings(self) -> bool:
        """Read the settings again. While they have an error, nothing is done by the old ones."""
        self._settings_due = time.monotonic() + SETTINGS_SECONDS
        try:
            course = load_course(self.course.root)
        except (UserError, OSError) as error:
            if str(error) != self._settings_error:
                self._report(f"Nothing is graded until this is mended: {error}")
            self._settings_error = str(error)
            return False
        if course.syllabus != self.course.syllabus:
            self._refresh_due = time.monotonic()
        self.course, self._settings_error = course, ""
        return True

    def _reconsider_failures(self) -> None:
        """Once an assignment is edited, try again the work on which the grader has failed."""
        for id, queue in self._queues.items():
            with suppress(UserError, OSError):
                if queue.failures and queue.failed_with != _sources_of(self._job(id)):
                    self._queues[id] = _Queue()

    def _job(self, assignment_id: str) -> Job:
        return self.pools.job(self.course, assignment_id)

    def _look_at(self, id: str, queue: _Queue) -> None:
        listing = inbound_names(self.course, id)
        if listing is not None and listing == queue.listing:
            return
        if listing is None and not is_released(self.course, id):
            return  # a server may fail at a name that it lacks
        submissions = list_inbound(self.course, id)
        queue.done &= set(map(_key, submissions))
        new = [each for each in submissions if _key(each) not in queue.done]
        ready = sorted((each for each in new if each.is_complete), key=lambda each: each.order)
        queue.slow = {login: result for login, result in queue.slow.items() if not result.done()}
        in_turn = dict.fromkeys(each.login for each in ready if each.login not in queue.slow)
        logins = set(list(in_turn)[: MAX_ROUND - len(queue.slow)])
        if logins and self._read_settings():
            if self._round(id, queue, logins):
                finished = logins - queue.slow.keys()
                queue.done |= {_key(each) for each in ready if each.login in finished}
            queue.retry_seconds = _Queue.retry_seconds
            refresh_pages(self.course, id)
            if _reaches_other_pages(self.course, id):
                self._refresh_due = time.monotonic() + QUIET_SECONDS
        elif not any(each.is_complete or each.may_be_arriving for each in new):
            queue.listing = listing
            if new:  # copies that were never finished, which hold their students' grades
                refresh_pages(self.course, id)

    def _round(self, id: str, queue: _Queue, logins: set[str]) -> bool:
        """Deal with these logins' submissions. Return False if they need another round."""
        course = self.course
        found = collect(course, id, only=lambda each: each.login in logins and each.is_complete)
        for name, reason in found.unmatched:
            self._report_once(queue, f"{id}: Not collected: {name}: {reason}")
        for note in found.notes:
            self._report(f"{id}: {note}")
        for student in found.collected:
            del queue.failures[student]
        students = unanswered(course, id, logins)
        if not students:
            return True

        job = self._job(id)
        pool, chosen, answers = self.pools.pool(course, job), set(students.values()), Answers()

        def answer_the_graded(ledger: Ledger, standings: list[Standing]) -> None:
            nonlocal answers
            for login, student in students.items():
                if result := pool.left_running.get(ledger.groups.submitter(student)):
                    queue.slow[login] = result
            graded = (each for each in standings if each.submitter not in pool.left_running)
            answers = answer(ledger, [each for each in graded if each.student.id in chosen])

        pool.left_running.clear()
        grade(
            course,
            job,
            chosen=chosen.__contains__,
            pool=pool,
            then=answer_the_graded,
        )
        if answers.is_outdated:  # the assignment, or a file that it reads, has changed meanwhile
            self.pools.drop(id)
        for student, summary in answers.sent.items():
            self._report(f"{id}, {student}: {summary}.")
            del queue.failures[student]
        queue.failures.update(answers.failed.keys())
        queue.failed_with = _sources_of(job) if answers.failed else queue.failed_with
        given_up = {each for each in answers.failed if queue.failures[each] >= MAX_FAILURES}
        for student in sorted(given_up):
            self._report(f"{id}, {student} {answers.failed[student]}, and waits for you.")
        return answers.failed.keys() == given_up

    def _report_once(self, queue: _Queue, line: str) -> None:
        if line not in queue.reported:
            queue.reported.add(line)
            self._report(line)


def _reaches_other_pages(course: Course, assignment_id: str) -> bool:
    """Tell whether a later assignment has pages, which may count on slip days that this has used.

    Checking a term's pages takes seconds, for which new work would have to wait.
    """
    if not course.syllabus.slip_days:
        return False
    with read_gradebook(course) as book:
        term = Term(book)
        later = (id for id in course.all_ids() if assignment_id in term.before(id))
        return any(course.folders("feedback", id) for id in later)


def _key(submission: Inbound) -> _Key:
    return submission.login, submission.stamp


def _raise_any_interrupt(error: BaseException | None) -> None:
    """Ctrl-C during a query spoils the connection, so that tidying up fails with another error."""
    while error:
        if isinstance(error, KeyboardInterrupt):
            raise error
        error = error.__context__


def _cause_of(error: Exception) -> str:
    if is_disk_full(error):
        return DISK_FULL
    return str(error) if isinstance(error, UserError) else f"The round failed with {error!r}."
