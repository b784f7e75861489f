"""An author's rules, read from the rules.toml that is handed out with an assignment."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from autograder.errors import UserError

RULES = "rules.toml"

DottedName = Annotated[str, Meta(pattern=r"^\.?\w+(\.\w+)*$")]
_NICKNAMES = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot", "jnp": "jax.numpy"}


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """What one exercise may not use. A name covers everything inside it, as a module's does."""

    forbid: tuple[DottedName, ...] = ()  # one with a dot in front is a method of any object
    allow: tuple[DottedName, ...] = ()  # exceptions to `forbid`
    max_loop_depth: Annotated[int, Meta(ge=0)] | None = None

    def forbidden_part(self, name: str) -> str | None:
        """Return the entry of `forbid` that covers a full name such as numpy.linalg.solve."""
        if any(_covers(entry, name) for entry in self.allow):
            return None
        return next((entry for entry in self.forbid if _covers(entry, name)), None)

    def forbids_something_in(self, module: str) -> bool:
        """Tell whether a module is forbidden, or holds something that is."""
        return any(_covers(module, entry) or _covers(entry, module) for entry in self.forbid)


def _covers(outer: str, name: str) -> bool:
    # A library's private modules are a second way to the same function.
    root, *rest = name.split(".")
    public_name = ".".join([root, *(part for part in rest if not part.startswith("_"))])
    return any(f"{each}.".startswith(f"{outer}.") for each in (name, public_name))


def read_rules(folder: Path, exercises: Collection[str]) -> dict[str, Rule]:
    """Return the rules in an assignment's public folder, by exercise. Most have none."""
    path = folder / RULES
    if not path.is_file():
        return {}
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{RULES}: {error}.") from None
    return {name: _validated(name, entry, exercises) for name, entry in written.items()}


def _validated(name: str, entry: object, exercises: Collection[str]) -> Rule:
    """Refuse a rule that could never apply: it would let every answer through."""
    if name not in exercises:
        raise UserError(f"{RULES}: [{name}] is no exercise. There are: {', '.join(exercises)}.")
    try:
        rule = msgspec.convert(entry, Rule)
    except msgspec.ValidationError as error:
        raise UserError(f"{RULES}, [{name}]: {error}.") from None
    for listed in (*rule.forbid, *rule.allow):
        root, dot, rest = listed.partition(".")
        if root in _NICKNAMES:
            raise UserError(f"{RULES}, [{name}]: write {listed} as {_NICKNAMES[root]}{dot}{rest}.")
    return rule
