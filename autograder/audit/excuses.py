"""survivors.toml, where an author says why an answer that the audit made up is right after all."""

import json
import tomllib
from pathlib import Path

import msgspec
from msgspec import Struct

from autograder.errors import UserError
from autograder.suite.reference import shown_path

SURVIVORS = "survivors.toml"
OTHER_CONTENTS = "other contents"  # in place of a mutant's line, for the answer of that name
Excuse = tuple[str, str]  # a function, and the changed line


class _Entry(Struct, forbid_unknown_fields=True):
    function: str
    line: str
    reason: str


class _File(Struct, forbid_unknown_fields=True):
    right: list[_Entry] = []


def read_excuses(folder: Path) -> list[Excuse]:
    path = folder / SURVIVORS
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        entries = msgspec.convert(tomllib.loads(text), _File).right
    except ValueError as error:
        raise UserError(f"{shown_path(path)}: {error}") from None
    for entry in entries:
        if not entry.reason.strip():
            raise UserError(f"{shown_path(path)}: give the reason why `{entry.line}` is right.")
    return [(entry.function, entry.line) for entry in entries]


def how_to_excuse(function: str, line: str) -> str:
    return (
        f"Add a check that it fails. Or, if it is right, add this to {SURVIVORS}:\n"
        f'  [[right]]\n  function = "{function}"\n  line = {json.dumps(line)}\n  reason = ""'
    )
