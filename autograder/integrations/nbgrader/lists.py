"""Corrects what the formgrader shows and saves, where it has no setting for that.

It lists the assignments in source/, which ours reach only when they are built. It adds up points
with no late penalty, counts dropped students, and knows a time zone only by today's offset.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from markupsafe import Markup
from nbgrader.api import MissingEntry
from nbgrader.apps.api import NbGraderAPI
from nbgrader.server_extensions.formgrader import apihandlers, base, handlers
from nbgrader.utils import temp_attrs
from tornado.web import HTTPError

from autograder.assignment import scaffold
from autograder.errors import UserError
from autograder.gradebook.dates import deadline_of
from autograder.gradebook.exchange.outbound import require_no_work_in_exchange
from autograder.gradebook.gradebook import read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.programs import ExchangeStep
from autograder.integrations.nbgrader import plugins, steps
from autograder.settings.course import Course, load_course
from autograder.settings.times import UnclearTime, find_zone, read_time
from autograder.submission.students import Standing, State
from autograder.workflow.pages import refresh_pages
from autograder.workflow.status import sync_gradebook

Row = dict[str, Any]  # one line of one of the formgrader's tables

_SCORES = ("score", "code_score", "written_score", "task_score")
_MARKS_SCRIPT = Path(__file__).with_name("marks.js")

_STALE = Markup(
    "<!DOCTYPE html><title>Not graded yet</title><p>The work of {student}, or the assignment, has "
    "changed since it was graded. Press Autograde under "
    '<a href="{list}">Manage Submissions</a>, or run <code>autograder grade {assignment}</code>. '
    "Your marks are kept.</p>"
)

_last_loaded: dict[str, Course] = {}  # by the course's folder


def wrap_formgrader() -> None:
    """Make the formgrader's handlers use this module, for courses of ours."""
    if base.NbGraderAPI is _api:
        return
    base.NbGraderAPI = _api
    for handler, method, wrap in (
        (apihandlers.AssignmentHandler, "put", _saving_assignment),
        (apihandlers.GradeHandler, "put", partial(_refreshing_pages, "find_grade_by_id")),
        (apihandlers.CommentHandler, "put", partial(_refreshing_pages, "find_comment_by_id")),
        (handlers.SubmissionHandler, "get", _unless_stale),
        (handlers.ManageAssignmentsHandler, "render", _naming_the_zone),
        (handlers.SubmissionHandler, "write", _with_marks_script),
        (handlers.SubmissionNavigationHandler, "_get_submission_ids", _with_the_open_submission),
    ):
        setattr(handler, method, wrap(getattr(handler, method)))


def _api(coursedir: Any, authenticator: Any, parent: Any) -> Any:
    """Make the object that answers one request."""
    if not steps.is_taken_over(parent):
        return NbGraderAPI(coursedir, authenticator, parent=parent)
    return _WithOurTotals(_WithOurAssignments(coursedir, authenticator, parent=parent))


class _WithOurAssignments(NbGraderAPI):  # type: ignore[misc]
    """nbgrader's API, which also knows unbuilt assignments, our due dates and dropped students."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for step, plugin in plugins.EXCHANGE_STEPS.items():
            setattr(self.exchange, step, plugin)  # a course's own file may have been read last
        self.timezone = self.zone.key
        # The first release makes the exchange's folder, so its absence must not hide the button.
        is_custom = self.course.has_custom_exchange(ExchangeStep.LIST)
        self._is_before_first_release = not (is_custom or os.path.lexists(self.course.exchange))
        if self._is_before_first_release:
            self.exchange_missing = False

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

    @cached_property
    def zone(self) -> ZoneInfo:
        """The zone of all times here: the course's, unless NbGraderAPI.timezone names another."""
        named = self.config.get("NbGraderAPI", {}).get("timezone")
        return (named and find_zone(named)) or self.course.timezone

    @cached_property
    def dropped(self) -> set[str]:
        with read_gradebook(self.course) as book:
            return book.dropped()

    def get_released_assignments(self) -> set[str]:
        return set() if self._is_before_first_release else super().get_released_assignments()

    def get_submitted_students(self, assignment_id: str) -> set[str]:
        return set(super().get_submitted_students(assignment_id)) - self.dropped

    def _filter_existing_notebooks(self, assignment_id: str, notebooks: list[Any]) -> Any:
        """Choose the notebooks that Next and Prev go through."""
        enrolled = [each for each in notebooks if each.student.id not in self.dropped]
        return super()._filter_existing_notebooks(assignment_id, enrolled)

    def get_notebooks(self, assignment_id: str) -> list[Row]:
        rows: list[Row] = super().get_notebooks(assignment_id)
        for row in rows:
            if self.dropped and row["id"]:
                with self.gradebook as book:
                    work = self.enrolled(book.notebook_submission_dicts(row["name"], assignment_id))
                row |= _averages(work)
                row["num_submissions"] = len(work)
                row["needs_manual_grade"] = any(each["needs_manual_grade"] for each in work)
        return rows

    def enrolled(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if row["student"] not in self.dropped]

    def unrelease(self, assignment_id: str) -> Any:
        try:
            if self.course.has_custom_exchange(ExchangeStep.LIST):
                require_no_work_in_exchange(self.course, assignment_id, "taken back")
        except UserError as error:
            return {"success": False, "log": str(error)}
        return super().unrelease(assignment_id)

    def get_source_assignments(self) -> set[str]:
        return {*super().get_source_assignments(), *self.course.lesson_ids()}

    def get_assignment(self, assignment_id: str, released: set[str] | None = None) -> Row | None:
        places = {}
        has_source = self.course.source_folder(assignment_id).is_dir()
        if not has_source and assignment_id in self.course.all_ids():  # it is not built yet
            lessons = self.course.root / "assignments"
            places["source_directory"] = os.path.relpath(lessons, self.coursedir.root)
        with temp_attrs(self.coursedir, **places):
            row: Row | None = super().get_assignment(assignment_id, released)
        if row is None:
            return None
        if self.dropped and row["id"]:
            with self.gradebook as book:
                row |= _averages(self.enrolled(book.submission_dicts(assignment_id)))
        return row | self._due_date(assignment_id) | {"duedate_timezone": self.zone.key}

    def _due_date(self, assignment_id: str) -> Row:
        """Give the due date that holds, which course_config.py may just have changed."""
        try:
            with read_gradebook(self.course) as book:
                due = deadline_of(self.course, book, assignment_id).due
        except UserError as error:
            return {"display_duedate": str(error)}
        if due is None:
            return dict.fromkeys(("duedate", "display_duedate", "duedate_notimezone"))
        shown = due.astimezone(self.zone)
        return {
            "duedate": _in_utc(due),
            "display_duedate": shown.strftime(self.timestamp_format),
            "duedate_notimezone": shown.replace(tzinfo=None).isoformat(),
        }


def _averages(rows: list[Row]) -> Row:
    return {f"average_{kind}": fmean([row[kind] for row in rows] or [0]) for kind in _SCORES}


def _in_utc(moment: datetime) -> str:
    """Spell a time as the formgrader does."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat()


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
        rows = self._api.enrolled(self._api.get_submissions(assignment_id))
        return [self._submission(row) for row in rows]

    def get_submission(self, assignment_id: str, student_id: str) -> Row | None:
        row = self._api.get_submission(assignment_id, student_id)
        return row and self._submission(row)

    def get_student_submissions(self, student_id: str) -> list[Row]:
        return [self._submission(row) for row in self._api.get_student_submissions(student_id)]

    def get_notebook_submissions(self, assignment_id: str, notebook_id: str) -> list[Row]:
        rows = self._api.get_notebook_submissions(assignment_id, notebook_id)
        return self._notebooks(assignment_id, self._api.enrolled(rows))

    def get_student_notebook_submissions(self, student_id: str, assignment_id: str) -> list[Row]:
        rows = self._api.get_student_notebook_submissions(student_id, assignment_id)
        return self._notebooks(assignment_id, rows)

    def get_students(self) -> list[Row]:
        rows = self._api.get_students()
        return [self._student(row) for row in rows if row["id"] not in self._api.dropped]

    def get_student(self, student_id: str) -> Row | None:
        row = self._api.get_student(student_id)
        return row and self._student(row)

    def is_ungraded(self, assignment_id: str, student_id: str) -> bool:
        standing = self._standing(assignment_id, student_id)
        return standing is not None and standing.state == State.UNGRADED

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
        _convert_due_date(handler)
        assignment_id = assignment_id.strip()
        is_new = assignment_id not in course.all_ids()
        _sync(course)  # so that this date counts as later than any in course_config.py
        stock_put(handler, assignment_id)
        if is_new and not course.adopted and scaffold.is_assignment_id(assignment_id):
            scaffold.copy_starter(course.root, assignment_id)
        _sync(course)

    return put


def _refreshing_pages(finder: str, stock_put: Callable[[Any, str], None]) -> Callable[..., None]:
    """Wrap a handler that saves a grade or a comment, which the gradebook's `finder` looks up."""

    def put(handler: Any, grade_id: str) -> None:
        stock_put(handler, grade_id)
        if steps.is_taken_over(handler.coursedir.parent):
            saved = getattr(handler.gradebook, finder)(grade_id)
            refresh_pages(handler.api.course, saved.assignment.name)

    return put


def _unless_stale(stock_get: Callable[[Any, str], None]) -> Callable[..., None]:
    """Show no submission's page whose verdicts are of other work or other checks than today's."""

    def get(handler: Any, submission_id: str) -> None:
        if handler.current_user and steps.is_taken_over(handler.coursedir.parent):
            with suppress(MissingEntry):  # nbgrader's handler says so
                notebook = handler.gradebook.find_submission_notebook_by_id(submission_id)
                assignment, student = notebook.assignment.name, notebook.student.id
                if handler.api.is_ungraded(assignment, student):
                    link = f"{handler.base_url}/formgrader/manage_submissions/{quote(assignment)}"
                    handler.finish(_STALE.format(student=student, assignment=assignment, list=link))
                    return
        stock_get(handler, submission_id)

    return get


def _convert_due_date(handler: Any) -> None:
    """Put a request's due date in UTC, with the offset that its zone has on that day."""
    fields = handler.get_json_body()
    if clock := fields.get("duedate_notimezone"):
        try:
            due = read_time(f"{clock} {fields.get('duedate_timezone') or ''}", handler.api.zone)
        except UnclearTime as error:
            raise HTTPError(400, "%s", error) from None
        handler.request.body = json.dumps({"duedate_notimezone": _in_utc(due)}).encode()


def _naming_the_zone(stock_render: Callable[..., str]) -> Callable[..., str]:
    """Have "Add new assignment" offer the zone by name. Today's offset may not be the date's."""

    def render(handler: Any, template: str, **values: Any) -> str:
        if steps.is_taken_over(handler.coursedir.parent):
            values["default_timezone"] = handler.api.zone.key
        return stock_render(handler, template, **values)

    return render


def _with_marks_script(stock_write: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    """Add marks.js to the page on which a submission is graded."""

    def write(handler: Any, page: Any) -> None:
        if isinstance(page, str) and steps.is_taken_over(handler.coursedir.parent):
            script = f"<script>{_MARKS_SCRIPT.read_text()}</script>"
            page = page.replace("</head>", f"{script}</head>", 1)
        stock_write(handler, page)

    return write


def _with_the_open_submission(nbgraders_ids: Callable[..., list[str]]) -> Callable[..., list[str]]:
    """Let Next and Prev lead on from the page of a student who has just been dropped."""

    def ids(handler: Any, *names: str) -> list[str]:
        return sorted({*nbgraders_ids(handler, *names), handler.path_kwargs["submission_id"]})

    return ids


def _sync(course: Course) -> None:
    with suppress(UserError):  # two dates that conflict are shown in the list, to be mended there
        sync_gradebook(course)
    refresh_pages(course)
