"""The rest of a TA's day: what waits, the long steps, the doubts, the students and the report."""

from datetime import datetime

from tornado.web import HTTPError

from autograder.errors import UserError
from autograder.web import steps
from autograder.web.base import Page
from autograder.workflow import attempts, doubts, report
from autograder.workflow.export import term_standings
from autograder.workflow.roster import grade_history, marking_history
from autograder.workflow.status import course_status

MAX_REASON_CHARACTERS = 1000


class Overview(Page):
    async def get(self) -> None:
        self.show("overview", rows=await self.call(course_status, await self.course()))


class AssignmentPage(Page):
    async def get(self, assignment_id: str) -> None:
        run = self.site.steps.runs.get(assignment_id)
        is_running = bool(run and not run.outcome)  # before the numbers, which it may change
        marking = await self.call(self.site.new_marking, assignment_id)
        (status,) = await self.call(course_status, marking.course, [assignment_id])
        progress = await self.call(marking.progress)
        self.show(
            "assignment",
            assignment=assignment_id,
            status=status,
            progress=progress,
            run=run,
            is_running=is_running,
        )


class Step(Page):
    """Starts collect, grade, feedback or export, and says how far it has come."""

    def get(self, assignment_id: str) -> None:
        run = self.site.steps.runs.get(assignment_id)
        done, total = run.counts if run else (0, 0)
        self.send_json({"running": bool(run and not run.outcome), "done": done, "total": total})

    async def post(self, assignment_id: str) -> None:
        (await self.course()).require(assignment_id)
        uploads = self.request.files.get("sheet")
        column = self.get_body_argument("column", "")
        if bool(uploads) != bool(column):
            raise UserError("Filling a sheet needs both the sheet and the name of its column.")
        by_title = {
            "Collect": steps.collecting,
            "Grade": steps.grading(unconfined=self.site.steps.unconfined),
            "Release feedback": steps.releasing,
            "Export": steps.exporting("", uploads[0].body if uploads else None, column),
            "Export by question": steps.exporting("by-question", None, ""),
            "Export the term's totals": steps.exporting("totals", None, ""),
        }
        title = self.get_body_argument("step")
        if title not in by_title:
            raise HTTPError(404)
        self.site.steps.start(assignment_id, title, self.user.name, by_title[title])
        self.redirect(self.url("assignments", assignment_id), status=303)


class Exported(Page):
    def get(self, assignment_id: str) -> None:
        run = self.site.steps.runs.get(assignment_id)
        if not (run and run.outcome and run.outcome.file):
            raise HTTPError(404, "That file is gone. Export again.")
        self.offer_file(run.outcome.file_name, run.outcome.file)


class Doubts(Page):
    async def get(self, assignment_id: str) -> None:
        course, settled = await self.course(), self.get_query_argument("settled", "") == "1"
        groups = await self.call(doubts.list_doubts, course, assignment_id, settled=settled)
        self.show("doubts", assignment=assignment_id, groups=groups, settled=settled)

    async def post(self, assignment_id: str) -> None:
        """Only those who were shown and ticked are settled, though the group may have grown."""
        course, group = await self.course(), self.get_body_argument("group")
        students, by = self.get_body_arguments("student", strip=False), self.user.name
        reason = self.get_body_argument("reason", "")[:MAX_REASON_CHARACTERS]
        if not students:
            raise UserError("Tick at least one student.")
        if choice := self.get_body_argument("choice", ""):
            done = await self.call(
                doubts.settle, course, assignment_id, group, choice, students, by=by, reason=reason
            )
        else:
            done = await self.call(
                doubts.undo, course, assignment_id, group, students, by=by, reason=reason
            )
        self.site.steps.refresh_pages_soon(assignment_id)
        next_page = () if done.needs_grading else ("doubts",)
        self.redirect(self.url("assignments", assignment_id, *next_page), status=303)


class Report(Page):
    async def get(self, assignment_id: str) -> None:
        def addresses(student: str) -> tuple[str, str]:
            place = ("assignments", assignment_id, "students", student)
            return self.url(*place, "work"), self.url(*place)

        course = await self.course()
        self.show_document(await self.call(report.class_report, course, assignment_id, addresses))


class Students(Page):
    async def get(self, assignment_id: str) -> None:
        standings = await self.call(term_standings, await self.course(), [assignment_id])
        self.show("students", assignment=assignment_id, standings=standings)


class StudentPage(Page):
    async def get(self, assignment_id: str, student: str) -> None:
        course = await self.course()
        own = await self.call(report.student_report, course, assignment_id, student)

        def when(moment: datetime | None) -> str:
            return f"{moment.astimezone(course.timezone):%Y-%m-%d %H:%M}" if moment else ""

        self.show(
            "student",
            assignment=assignment_id,
            own=own,
            totals=await self.call(grade_history, course, student, assignment_id),
            changes=await self.call(marking_history, course, own.submitter, assignment_id),
            when=when,
        )

    async def post(self, assignment_id: str, student: str) -> None:
        """Make another attempt count."""
        number = self.get_body_argument("attempt")
        if not (number.isascii() and number.isdigit() and len(number) < 9):
            raise HTTPError(404)
        course, by = await self.course(), self.user.name
        await self.call(attempts.use_attempt, course, assignment_id, student, int(number), by=by)
        self.site.steps.refresh_pages_soon(assignment_id)
        self.redirect(self.url("assignments", assignment_id, "students", student), status=303)


class Work(Page):
    async def get(self, assignment_id: str, student: str) -> None:
        course = await self.course()
        self.show_document(await self.call(report.work_page, course, assignment_id, student))


class File(Page):
    """One file of an attempt, which only ever downloads."""

    async def get(self, assignment_id: str, student: str) -> None:
        number, name = (self.get_query_argument(each, strip=False) for each in ("attempt", "name"))
        listed = await self.call(
            attempts.list_attempts, await self.course(), assignment_id, student
        )
        files = next((each.attempt.files for each in listed if str(each.number) == number), {})
        path = next((path for own, path in files.items() if str(own) == name), None)
        if path is None or path.is_symlink() or not path.is_file():
            raise HTTPError(404, "There is no such file.")
        self.offer_file(path.name, await self.call(path.read_bytes))
