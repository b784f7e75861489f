"""Corrects what the formgrader lists, and what "Add new assignment" does.

The formgrader has no setting for either. It lists the assignments in source/, which ours reach only
when they are built, and adds up a student's points with no late penalty.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from functools import cached_property
from pathlib import Path
from typing import Any

from nbgrader.apps.api import NbGraderAPI
from nbgrader.server_extensions.formgrader import apihandlers, base
from nbgrader.utils import as_timezone, temp_attrs

from autograder.course import scaffold
from autograder.course.settings import Course, load_course
from autograder.course.students import Standing, State
from autograder.errors import UserError
from autograder.hooks.nbgrader import plugins, steps
from autograder.store.dates import deadline_of
from autograder.store.gradebook import read_gradebook
from autograder.store.ledger import Ledger
from autograder.workflow.status import settle_course

Row = dict[str, Any]  # one line of one of the formgrader's tables

_last_loaded: dict[str, Course] = {}  # by the course's folder


def wrap_formgrader() -> None:
    """Make the formgrader's handlers use this module, for courses of ours."""
    if base.NbGraderAPI is not _api:
        base.NbGraderAPI = _api
        handler = apihandlers.AssignmentHandler
        handler.put = _saving_assignment(handler.put)


def _api(coursedir: Any, authenticator: Any, parent: Any) -> Any:
    """Make the object that answers one request."""
    if not steps.is_taken_over(parent):
        return NbGraderAPI(coursedir, authenticator, parent=parent)
    return _WithOurTotals(_WithOurAssignments(coursedir, authenticator, parent=parent))


class _WithOurAssignments(NbGraderAPI):  # type: ignore[misc]
    """nbgrader's API, which also knows assignments that are not built, and their due dates."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for step, plugin in plugins.EXCHANGE_STEPS.items():
            setattr(self.exchange, step, plugin)  # a course's own file may have been read last

    @cached_property
    def course(self) -> Course:
        """The course, or as it last loaded while its settings have an error in them."""
        root = self.config.Autograder.course
        try:
            _last_loaded[root] = load_course(Path(root))
        except UserError:
            if root not in _last_loaded:
                raise
        return _last_loaded[root]

    def get_source_assignments(self) -> set[str]:
        return {*super().get_source_assignments(), *self.course.assignment_ids()}

    def get_assignment(self, assignment_id: str, released: set[str] | None = None) -> Row | None:
        places = {}
        if assignment_id in self.course.assignment_ids():
            lessons = os.path.relpath(self.course.root / "assignments", self.coursedir.root)
            if not self.course.source_folder(assignment_id).is_dir():
                places["source_directory"] = lessons
        with temp_attrs(self.coursedir, **places):
            row: Row | None = super().get_assignment(assignment_id, released)
        return row and row | self._due_date(assignment_id)

    def _due_date(self, assignment_id: str) -> Row:
        """Give the due date that holds, which course_config.py may just have changed."""
        try:
            with read_gradebook(self.course) as book:
                due = deadline_of(self.course, book, assignment_id).due
        except UserError as error:
            return {"display_duedate": str(error)}
        if due is None:
            return dict.fromkeys(("duedate", "display_duedate", "duedate_notimezone"))
        in_utc = due.astimezone(UTC).replace(tzinfo=None)
        shown = as_timezone(in_utc, self.timezone)
        return {
            "duedate": in_utc.isoformat(),
            "display_duedate": shown.strftime(self.timestamp_format),
            "duedate_notimezone": shown.replace(tzinfo=None).isoformat(),
        }


class _WithOurTotals:
    """Passes each request on to nbgrader's API, and puts our totals in the rows that come back.

    It is no subclass, because nbgrader's methods call each other, and a list of one assignment
    would then work out the totals of the whole term.
    """

    def __init__(self, api: _WithOurAssignments) -> None:
        self._api = api
        self._standings: dict[str, dict[str, Standing]] = {}

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._api, name)
        return _without_our_traceback(found) if callable(found) else found

    def get_submissions(self, assignment_id: str) -> list[Row]:
        rows = self._api.get_submissions(assignment_id)
        return [self._submission(row) for row in rows if row["student"] not in self._dropped]

    def get_submission(self, assignment_id: str, student_id: str) -> Row | None:
        row = self._api.get_submission(assignment_id, student_id)
        return row and self._submission(row)

    def get_student_submissions(self, student_id: str) -> list[Row]:
        return [self._submission(row) for row in self._api.get_student_submissions(student_id)]

    def get_notebook_submissions(self, assignment_id: str, notebook_id: str) -> list[Row]:
        rows = self._api.get_notebook_submissions(assignment_id, notebook_id)
        enrolled = [row for row in rows if row["student"] not in self._dropped]
        return self._notebooks(assignment_id, enrolled)

    def get_student_notebook_submissions(self, student_id: str, assignment_id: str) -> list[Row]:
        rows = self._api.get_student_notebook_submissions(student_id, assignment_id)
        return self._notebooks(assignment_id, rows)

    def get_students(self) -> list[Row]:
        rows = self._api.get_students()
        return [self._student(row) for row in rows if row["id"] not in self._dropped]

    def get_student(self, student_id: str) -> Row | None:
        row = self._api.get_student(student_id)
        return row and self._student(row)

    @cached_property
    def _dropped(self) -> set[str]:
        with read_gradebook(self._api.course) as book:
            return book.dropped()

    def _submission(self, row: Row) -> Row:
        """Show the total. Where there is none, the Autograde button will bring it or say why."""
        if not row["autograded"]:
            return row
        standing = self._standing(row["name"], row["student"])
        if standing is None or standing.state in (State.UNGRADED, State.ERROR):
            return row | {"autograded": False, "score": 0.0}
        return row | {"score": standing.score, "needs_manual_grade": not standing.final}

    def _notebooks(self, assignment_id: str, rows: list[Row]) -> list[Row]:
        """Show the total for an assignment's only notebook. A penalty is on none of several."""
        if len(self._api.get_notebooks(assignment_id)) != 1:
            return rows
        for row in rows:
            standing = self._standing(assignment_id, row["student"])
            if standing and standing.state == State.GRADED:
                row["score"] = standing.score
        return rows

    def _student(self, row: Row) -> Row:
        standings = (self._standing(each, row["id"]) for each in self._assignment_ids)
        return row | {"score": round(sum(each.score for each in standings if each), 6)}

    @cached_property
    def _assignment_ids(self) -> list[str]:
        return self._api.course.all_ids()

    def _standing(self, assignment_id: str, student: str) -> Standing | None:
        if assignment_id not in self._standings:
            self._standings[assignment_id] = {}
            try:
                with read_gradebook(self._api.course) as book:
                    standings = Ledger(self._api.course, book, assignment_id).standings()
            except UserError as error:
                self._api.log.warning("%s", error)
                return None
            self._standings[assignment_id] = {each.student.id: each for each in standings}
        return self._standings[assignment_id].get(student)


def _without_our_traceback(method: Callable[..., Any]) -> Callable[..., Any]:
    """Keep a button's dialog from showing a traceback, where its log already gives the reason."""

    def call(*arguments: Any, **options: Any) -> Any:
        outcome = method(*arguments, **options)
        if isinstance(outcome, dict) and outcome.get("error", "").strip().endswith(steps.REFUSAL):
            del outcome["error"]
        return outcome

    return call


def _saving_assignment(stock_put: Callable[[Any, str], None]) -> Callable[[Any, str], None]:
    """Wrap the handler behind "Add new assignment" and the editing of a due date."""

    def put(handler: Any, assignment_id: str) -> None:
        app = handler.coursedir.parent
        if not steps.is_taken_over(app):
            stock_put(handler, assignment_id)
            return
        course = load_course(Path(app.config.Autograder.course))
        assignment_id = assignment_id.strip()
        is_new = assignment_id not in course.all_ids()
        _settle(course)  # so that this date counts as later than any in course_config.py
        stock_put(handler, assignment_id)
        if is_new and not course.adopted and scaffold.is_assignment_id(assignment_id):
            scaffold.copy_starter(course.root, assignment_id)
        _settle(course)

    return put


def _settle(course: Course) -> None:
    with suppress(UserError):  # two dates that conflict are shown in the list, to be mended there
        settle_course(course)
