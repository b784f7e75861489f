"""Reads submissions from ngshare, through the client that the course names as its exchange.

ngshare's own collect yields only a student's last attempt, and both it and the listing fail for
the whole class once a student who has submitted is taken off the course. So this asks the server
for one attempt at a time.
"""

from pathlib import Path
from typing import Any

from autograder.gradebook.attempt_files import TIMESTAMP
from autograder.gradebook.programs import ExchangeStep, exchange_program, logged_errors
from autograder.settings.course import Course


class Ngshare:
    """One assignment on an ngshare server. A request that fails raises UserError."""

    def __init__(self, client: Any, course_id: str, assignment_id: str) -> None:
        self._client, self._course_id, self._assignment_id = client, course_id, assignment_id

    @classmethod
    def of(cls, course: Course, assignment_id: str) -> "Ngshare | None":
        """Return None if the course's exchange is not ngshare."""
        client = exchange_program(course, ExchangeStep.COLLECT, assignment_id)
        is_ngshare = hasattr(client, "ngshare_api_get")
        return cls(client, course.id, assignment_id) if is_ngshare else None

    def submissions(self) -> list[tuple[str, str]]:
        """List the login and the time of every attempt."""
        if self._assignment_id not in self._get(f"/assignments/{self._course_id}")["assignments"]:
            return []
        listed = self._get(f"/submissions/{self._course_id}/{self._assignment_id}")
        return [(each["student_id"], each["timestamp"]) for each in listed["submissions"]]

    def download(self, login: str, stamp: str, folder: Path) -> None:
        """Write one attempt into a new folder."""
        path = f"/submission/{self._course_id}/{self._assignment_id}/{login}"
        files = self._get(path, timestamp=stamp)["files"]
        self._client.decode_dir([each for each in files if each["path"] != TIMESTAMP], str(folder))
        (folder / TIMESTAMP).write_text(stamp)

    def _get(self, path: str, **query: str) -> Any:
        with logged_errors(self._client, "A request to ngshare failed"):
            return self._client.ngshare_api_get(path, query)
