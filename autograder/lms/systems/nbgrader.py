"""nbgrader's own class list, as `nbgrader db student import` reads it."""

from autograder.lms.sheet import PERSONAL_COLUMNS, Sheet


class StudentList(Sheet):
    """A column of ids, with or without names and addresses."""

    described = "nbgrader (id, last_name)"
    signs = tuple({"id", other} for other in (*PERSONAL_COLUMNS, "lms user id"))
    columns = PERSONAL_COLUMNS | {"id": "login", "lms user id": "user_id"}

    @classmethod
    def recognises(cls, headers: set[str]) -> bool:
        return headers == {"id"} or super().recognises(headers)
