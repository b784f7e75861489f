"""Blackboard (Original). An entry is named like `HW1_zlee_attempt_2026-02-03-23-41-07_hw1.py`."""

import re
from functools import cached_property
from os.path import commonprefix

from autograder.lms.senders import LOAD_ROSTER, EntryName, Senders, Unmatched
from autograder.lms.sheet import PERSONAL_COLUMNS, Sheet


class GradeCenter(Sheet):
    """The Grade Center's download, with headers such as `HW1 [Total Pts: 10 Score] |123456`.

    Some sites leave out the word Score.
    """

    described = "Blackboard (Last Name, Username)"
    signs = ({"username", "last name"},)
    columns = PERSONAL_COLUMNS | {"student id": "number"}
    number_is_user_id = True
    bookkeeping = ("availability", "last access")
    header_additions = (r" ?\[Total Pts:.*", r" ?\|\d+$")
    header_points = (r"\[Total Pts: ?([^\s\]]+)",)
    header_not_points = (r"\[Total Pts: up to", r"\[Total Pts: [^\s\]]+ (?!Score\]|\])")


class BlackboardSenders(Senders):
    """Matches by the username, which follows the assignment's title."""

    lms = "Blackboard"
    pattern = re.compile(r"(?P<who>.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.*)|\.txt)")
    gives_times = True
    note = "Left out Blackboard's receipts, with any comments in them."

    def interpret(self, found: re.Match[str]) -> EntryName:
        who = found["who"]
        logins = self._possible_logins(who, found["time"])
        student = self.only([each for login in logins for each in self.with_login(login)])
        if not student:
            raise Unmatched(f"{who!r} ends in no student's username: {LOAD_ROSTER}")
        time = self.time(found["time"], "%Y-%m-%d-%H-%M-%S")
        return EntryName(student, who, found["file"], found["time"], time)

    def _possible_logins(self, who: str, time: str) -> list[str]:
        """Where "title_username" may be cut, since either part can hold underscores.

        The title lies within what all entries start with. A receipt, if there is one, settles it.
        """
        logins = [who[i + 1 :] for i, letter in enumerate(self._common_start) if letter == "_"]
        for receipt in self.entries.get(f"{who}_attempt_{time}.txt", []):
            with receipt.content.open(encoding="utf-8", errors="replace") as text:
                first_line = text.readline(1000).strip()  # "Name: Zoë Lee (zlee)"
            logins = [each for each in logins if first_line.endswith(f"({each})")] or logins
        return logins

    @cached_property
    def _common_start(self) -> str:
        names = [found["who"] for found in self.all_names()]
        return commonprefix(names)  # noqa: RUF071 (these are no paths)
