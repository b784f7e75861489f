"""Shows who may have copied: in the terminal, as JSON, and side by side on a page."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from markupsafe import Markup

from autograder.errors import UserError
from autograder.gradebook.decisions import Decision
from autograder.reports.pages import render
from autograder.reports.terminal import say, say_grouped, say_list
from autograder.similarity.answers import Span
from autograder.similarity.pairs import Pair, clusters, merged

FORMAT_VERSION = 1
REASONS_IN_A_LIST = 4


class ListedPair(NamedTuple):
    """A pair, with what TAs have made of it."""

    pair: Pair
    digest: str  # of the work of both
    is_dismissed: bool = False
    notes: tuple[Decision, ...] = ()

    @property
    def strongest_reasons(self) -> list[str]:
        reasons = self.pair.reasons
        more = len(reasons) - REASONS_IN_A_LIST
        return [*reasons[:REASONS_IN_A_LIST], f"and {more} more reasons"] if more > 1 else reasons


@dataclass(frozen=True)
class Similarities:
    """What comparing the work on one assignment came to."""

    assignment: str
    pairs: list[ListedPair]  # the strongest first
    students: int  # how many were compared
    others: int  # how many submissions and solutions from outside the class
    unreadable: list[tuple[str, str]]  # a name, and why
    compared_at: datetime

    @property
    def open(self) -> list[ListedPair]:
        return [each for each in self.pairs if not each.is_dismissed]

    def find(self, names: tuple[str, str]) -> ListedPair:
        """Return the pair with these names, in either order."""
        for each in self.pairs:
            if {*each.pair.names} == {*names}:
                return each
        raise UserError(f"{names[0]} and {names[1]} are not listed as a pair.")


def show_pairs(found: Similarities, shown: list[ListedPair]) -> None:
    """Print the pairs with their reasons: all of them for one pair, and else the strongest."""
    others = f", and {found.others} from outside the class" if found.others else ""
    say(f"Submissions compared: {found.students}{others}.")
    say_grouped("These cannot be read, and were left out:", found.unreadable)
    if not found.pairs:
        say("No pair shares more than chance explains.")
    for number, listed in enumerate(shown, 1):
        lines = listed.strongest_reasons if len(shown) > 1 else listed.pair.reasons
        lines += [f"Note by {each.decided_by}: {each.reason}" for each in listed.notes]
        state = " (dismissed)" if listed.is_dismissed else ""
        say_list(f"{number}. {' and '.join(listed.pair.names)}{state}", lines)
    say_list("Clusters:", map(", ".join, cluster_names(shown)))
    if len(shown) == len(found.open) < len(found.pairs):
        say(f"Dismissed pairs: {len(found.pairs) - len(shown)}. --all lists them too.")
    if shown:
        say("This is evidence, and no verdict. --page FILE shows the work side by side.")


def pairs_json(found: Similarities, shown: list[ListedPair]) -> bytes:
    """Return what `--json` writes."""
    document = {
        "format_version": FORMAT_VERSION,
        "assignment": found.assignment,
        "pairs": [_entry(each) for each in shown],
        "clusters": cluster_names(shown),
        "unreadable": [name for name, _ in found.unreadable],
    }
    return f"{json.dumps(document, indent=1)}\n".encode()


def pairs_page(found: Similarities, shown: list[ListedPair]) -> str:
    """Return a page that needs no other file, and names nobody outside the pairs shown."""
    return render("similar", found=found, shown=shown, marked=marked)


def pair_html(found: Similarities, listed: ListedPair) -> Markup:
    """Return the part of that page that shows one pair."""
    return Markup(render("similar_pair", found=found, listed=listed, marked=marked))


def marked(text: str, spans: list[Span]) -> Iterator[tuple[str, bool]]:
    """Cut a text into pieces, and tell of each whether it is shared."""
    done = 0
    for start, end in merged(spans):
        yield text[done:start], False
        yield text[start:end], True
        done = end
    yield text[done:], False


def cluster_names(shown: list[ListedPair]) -> list[list[str]]:
    return clusters([each.pair.names for each in shown])


def _entry(listed: ListedPair) -> dict[str, Any]:
    return {
        "students": listed.pair.names,
        "items": [match.item for match in listed.pair.matches],
        "reasons": listed.pair.reasons,
        "dismissed": listed.is_dismissed,
        "notes": [
            {"text": each.reason, "by": each.decided_by, "at": f"{each.decided_at:%FT%TZ}"}
            for each in listed.notes
        ],
    }
