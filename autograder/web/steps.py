"""Runs collect, grade, feedback and export for the page, and keeps the feedback pages fresh.

They run in processes of their own, so that they take no time from the thread that saves marks.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from autograder.assignment.loading import load_assignment
from autograder.engines.job import Job
from autograder.errors import DISK_FULL, UserError, is_disk_full
from autograder.reports.similar import Similarities
from autograder.settings.course import Course, load_course
from autograder.submission.result import Result
from autograder.workflow.collect import collect
from autograder.workflow.export import export, export_by_question, export_totals
from autograder.workflow.feedback import give_feedback
from autograder.workflow.grade import grade
from autograder.workflow.pages import refresh_after_step
from autograder.workflow.similar import similar

log = logging.getLogger(__name__)

SECONDS_BEFORE_REFRESH = 2  # so that one pass over the pages serves many marks
LINES_OF_WATCH = 20
MAX_NAMED = 12  # in one note. The page of students has the rest
_SPAWN = multiprocessing.get_context("spawn")  # a fork would copy the locks of our threads

_counts: Any = None  # in a step's process: how many are done and of how many, shared with ours


class Outcome(NamedTuple):
    """What a step has to tell, and any file that it made."""

    summary: str
    notes: tuple[str, ...] = ()
    failed: bool = False
    file: bytes | None = None
    file_name: str = ""


@dataclass
class Run:
    """One step that is running, or the last that ran."""

    title: str
    by: str
    counts: Any = field(default_factory=lambda: _SPAWN.Array("i", 2, lock=False))
    outcome: Outcome | None = None


Step = Callable[[Course, str], Outcome]


class Steps:
    """The work that goes on between requests."""

    def __init__(self, root: Path, *, unconfined: bool) -> None:
        self._root, self.unconfined = root, unconfined
        self.runs: dict[str, Run] = {}  # by assignment
        self.comparisons: dict[str, Similarities] = {}  # likewise
        self.watch_lines: deque[str] = deque(maxlen=LINES_OF_WATCH)
        self._tasks: set[asyncio.Task[None]] = set()
        self._stale: set[str] = set()
        self._refreshing: asyncio.Task[None] | None = None
        self._pages_process: ProcessPoolExecutor | None = None

    def start(self, assignment_id: str, title: str, by: str, step: Step) -> None:
        last = self.runs.get(assignment_id)
        if last and not last.outcome:
            raise UserError(f"{last.title} is still running, for {last.by}.")
        run = self.runs[assignment_id] = Run(title, by)
        task = asyncio.create_task(self._run(run, step, assignment_id))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, run: Run, step: Step, assignment_id: str) -> None:
        process = _new_process(run.counts)
        try:
            future = process.submit(_run_step, step, self._root, assignment_id)
            run.outcome = await asyncio.wrap_future(future)
        except Exception as error:
            log.error("%s failed", run.title, exc_info=error)
            run.outcome = Outcome("It failed. The server's terminal has the details.", failed=True)
        finally:
            process.shutdown(wait=False)

    async def compare(self, assignment_id: str) -> None:
        """Look for similar work, and keep what is found in `comparisons`."""
        process = _new_process(None)
        try:
            future = process.submit(_compare, self._root, assignment_id)
            self.comparisons[assignment_id] = await asyncio.wrap_future(future)
        finally:
            process.shutdown(wait=False)

    def refresh_pages_soon(self, assignment_id: str) -> None:
        """Call this after anything that may change a grade."""
        self._stale.add(assignment_id)
        if not self._refreshing or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._refresh())

    async def _refresh(self) -> None:
        while self._stale:
            await asyncio.sleep(SECONDS_BEFORE_REFRESH)
            ids, self._stale = self._stale, set()
            self._pages_process = self._pages_process or _new_process(None)
            try:
                await asyncio.wrap_future(self._pages_process.submit(_refresh, self._root, ids))
            except Exception as error:
                log.warning("The feedback pages could not be brought up to date: %s", error)
                self._pages_process = None


def _new_process(counts: Any) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, _SPAWN, _begin, (counts,))


# In the other process


def _begin(counts: Any) -> None:
    """Let marking go first, and end with the server even if that is killed."""
    global _counts
    _counts = counts
    os.nice(5)
    if counts is None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_server() -> None:
        if server := multiprocessing.parent_process():
            server.join()
            os._exit(1)

    threading.Thread(target=end_with_server, daemon=True).start()


def _refresh(root: Path, assignment_ids: set[str]) -> None:
    course = load_course(root)
    for id in assignment_ids:
        refresh_after_step(course, id)


def _compare(root: Path, assignment_id: str) -> Similarities:
    return similar(load_course(root), assignment_id)


def _run_step(step: Step, root: Path, assignment_id: str) -> Outcome:
    try:
        course = load_course(root)
        try:
            return step(course, assignment_id)
        finally:
            refresh_after_step(course, assignment_id)
    except Exception as error:
        if is_disk_full(error) or isinstance(error, UserError):
            return Outcome(DISK_FULL if is_disk_full(error) else str(error), failed=True)
        raise


def _progress(results: Iterable[Result], total: int, label: str) -> Iterator[Result]:
    _counts[:] = 0, total
    for result in results:
        yield result
        _counts[0] += 1


def _by_remark(remarks: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    students: dict[str, list[str]] = {}
    for student, remark in remarks:
        students.setdefault(remark, []).append(student)
    return tuple(
        f"{', '.join(ids) if len(ids) <= MAX_NAMED else f'{len(ids)} of them'}: {remark}"
        for remark, ids in students.items()
    )


def collecting(course: Course, assignment_id: str) -> Outcome:
    found = collect(course, assignment_id)
    notes = (*_by_remark(found.unmatched), *found.notes)
    return Outcome(f"Collected {len(found.collected)}. Unchanged: {len(found.unchanged)}.", notes)


def grading(*, unconfined: bool) -> Step:
    return partial(_grade, unconfined=unconfined)


def _grade(course: Course, assignment_id: str, *, unconfined: bool) -> Outcome:
    job = Job.of(course, load_assignment(course, assignment_id), unconfined=unconfined)
    batch = grade(course, job, progress=_progress)
    concerns = _by_remark((each.student, text) for each in batch.results for text in each.concerns)
    changes = (f"{each.student}: from {each.before} to {each.after}" for each in batch.changes)
    return Outcome(
        f"Graded {batch.graded_now} now. Unchanged: {len(batch.results) - batch.graded_now}.",
        (*concerns, *batch.notices, *changes),
        failed=any(each.status == "error" for each in batch.results),
    )


def releasing(course: Course, assignment_id: str) -> Outcome:
    given = give_feedback(course, assignment_id, release=True)
    summary = f"Pages written: {len(given.pages)}. Released: {len(given.released)}."
    summary = f"{summary} {given.restriction}".strip()
    return Outcome(summary, _by_remark(given.remarks), failed=bool(given.undelivered))


def exporting(form: str, sheet: bytes | None, column: str) -> Step:
    """Make the step that writes a CSV file, or fills in a column of an LMS's `sheet`.

    `form` is "by-question", "totals" for the whole term, or else empty.
    """
    return partial(_export, form=form, sheet=sheet, column=column)


def _export(
    course: Course, assignment_id: str, *, form: str, sheet: bytes | None, column: str
) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="autograder-export-") as folder:
        given, output = Path(folder, "sheet.csv"), Path(folder, "grades.csv")
        if form == "totals":
            name, written = "totals.csv", export_totals(course, output)
        elif form == "by-question":
            name = f"{assignment_id}-by-question.csv"
            written = export_by_question(course, assignment_id, output)
        else:
            given.write_bytes(sheet or b"")
            into = None if sheet is None else (given, column)
            name, written = f"{assignment_id}.csv", export(course, assignment_id, output, into)
        notes = (*_by_remark(written.held_back), *written.notes)
        summary = f"Scores written: {len(written.filled)}. Left blank: {len(written.held_back)}."
        return Outcome(summary, notes, file=output.read_bytes(), file_name=name)
