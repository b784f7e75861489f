"""The marking screen, the list of a question's answers and groups, and the calls of marking.js."""

from concurrent.futures import Executor
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from autograder.errors import UserError
from autograder.gradebook.rubrics import Rubric
from autograder.reports.pages import with_code
from autograder.reports.questions import Question
from autograder.web import steps
from autograder.web.base import Page
from autograder.workflow import mistakes
from autograder.workflow.marking import MAX_COMMENT_CHARACTERS, Answer, Change, Marking

MAX_CHANGES = 100  # in one request


class _QuestionPage(Page):
    async def load(self, assignment_id: str) -> tuple[Marking, Question]:
        marking = await self.call(self.site.new_marking, assignment_id)
        return marking, marking.question(self.get_query_argument("question", ""))


class Screen(_QuestionPage):
    """One answer at a time or, with `group`, all the members of that."""

    async def get(self, assignment_id: str) -> None:
        marking, question = await self.load(assignment_id)
        warning, key = "", self.get_query_argument("group", "")
        try:
            if await self.call(marking.apply_rubric_file, question):
                self.site.steps.refresh_pages_soon(assignment_id)
        except UserError as error:
            warning = str(error)
        groups = await self.call(marking.groups, question)
        # Only later groups are offered, or Next would go to and fro between two unfinished ones.
        keys = [each.key for each in groups]
        later = groups[keys.index(key) + 1 :] if key in keys else groups
        self.show(
            "mark",
            assignment=assignment_id,
            marking=marking,
            question=question,
            warning=warning,
            group=key,
            open_groups=[each for each in later if each.unmarked > 1],
            max_comment=MAX_COMMENT_CHARACTERS,
            max_changes=MAX_CHANGES,
        )


class Answers(_QuestionPage):
    async def get(self, assignment_id: str) -> None:
        marking, question = await self.load(assignment_id)
        self.show(
            "answers",
            assignment=assignment_id,
            question=question,
            answers=await self.call(marking.answers, question),
            groups=await self.call(marking.groups, question),
        )


class NamedMistake(_QuestionPage):
    """Adds a student's code to the assignment's mistakes, once the owner has read it."""

    for_owner = True

    async def get(self, assignment_id: str) -> None:
        marking, question = await self.load(assignment_id)
        source, hint = await self.call(
            marking.mistake_draft, question, self.get_query_argument("group", "")
        )
        self._form(assignment_id, question, "", hint, source)

    async def post(self, assignment_id: str) -> None:
        marking, question = await self.load(assignment_id)
        name, hint, source = (self.get_body_argument(each) for each in ("name", "hint", "source"))
        try:
            await self.call(
                mistakes.add, marking.course, assignment_id, question.name, name, hint, source
            )
        except UserError as error:
            self.set_status(400)
            return self._form(assignment_id, question, name, hint, source, str(error))
        grading = steps.grading(unconfined=self.site.steps.unconfined)
        self.site.steps.start(assignment_id, "Grade", self.user.name, grading)
        self.redirect(self.url("assignments", assignment_id), status=303)

    def _form(
        self,
        assignment: str,
        question: Question,
        name: str,
        hint: str,
        source: str,
        error: str = "",
    ) -> None:
        typed = {"name": name, "hint": hint, "source": source}
        self.show("mistake", assignment=assignment, question=question, error=error, **typed)


# The calls of marking.js


def _as_json(rubric: Rubric) -> dict[str, Any]:
    return {"rubric": {"items": rubric.items, "start": rubric.start, "points": rubric.out_of}}


class _Call(Page):
    """Takes JSON about one question, and answers with JSON."""

    writes = False

    def thread(self) -> Executor | None:
        return self.site.marking_thread

    async def post(self, assignment_id: str) -> None:
        marking = await self.site.marking(assignment_id)
        question = marking.question(self.get_query_argument("question", ""))
        self.send_json(await self.call(self.act, marking, question))
        if self.writes:
            self.site.steps.refresh_pages_soon(assignment_id)

    def act(self, marking: Marking, question: Question) -> dict[str, Any]:
        raise NotImplementedError

    def shown(self, answer: Answer) -> Answer:
        """A name reaches the browser only when it is asked for."""
        has_names = self.get_query_argument("names", "") == "1"
        return answer if has_names else msgspec.structs.replace(answer, student="", name="")


class _Wanted(Struct):
    submission: str = ""  # empty: the next one
    after: str = ""
    give_back: bool = True


class Open(_Call):
    def act(self, marking: Marking, question: Question) -> dict[str, Any]:
        wanted, name = self.body(_Wanted), self.user.name
        if wanted.submission:
            turn = marking.open(question, name, wanted.submission)
        else:
            turn = marking.open_next(question, name, after=wanted.after, give_back=wanted.give_back)
        shown = {"answer": turn.answer and self.shown(turn.answer), **_as_json(turn.rubric)}
        return turn._asdict() | shown | {"ungraded": marking.ungraded}


class OpenGroup(_Call):
    def thread(self) -> Executor | None:
        return None  # a large group takes a while

    def act(self, marking: Marking, question: Question) -> dict[str, Any]:
        group = marking.open_group(question, self.get_query_argument("group", ""))
        members = [self.shown(each) for each in group.members]
        title = with_code(group.title).striptags()  # the screen sets it as plain text
        return {"title": title, "members": members, **_as_json(marking.rubric(question))}


class _Changes(Struct):
    changes: Annotated[list[Change], Meta(min_length=1, max_length=MAX_CHANGES)]


class Save(_Call):
    writes = True

    def act(self, marking: Marking, question: Question) -> dict[str, Any]:
        conflicts = marking.save(question, self.user.name, self.body(_Changes).changes)
        return {"conflicts": [self.shown(each) for each in conflicts]}


class _RubricChange(Struct):
    action: Literal["set", "remove", "start", "file"]
    id: str = ""
    points: str = ""
    text: str = ""
    from_full: bool = False


class ChangeRubric(_Call):
    writes = True

    def act(self, marking: Marking, question: Question) -> dict[str, Any]:
        change, name, notice = self.body(_RubricChange), self.user.name, ""
        match change.action:
            case "set":
                marking.set_item(question, name, change.id, change.points, change.text)
            case "remove":
                marking.remove_item(question, name, change.id)
            case "start":
                marking.set_start(question, name, from_full=change.from_full)
            case "file":
                path = marking.save_rubric_file(question).relative_to(marking.course.root)
                notice = f"The rubric is saved as {path}."
        return {"notice": notice, **_as_json(marking.rubric(question))}
