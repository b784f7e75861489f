"""Pairs off the members of two collections whose order does not count."""

from collections.abc import Callable, Iterator

_MAX_STRANGERS = 20  # members with no partner, after which the rest are not tried


def pair_off(got: int, expected: int, fits: Callable[[int, int], bool]) -> dict[int, int]:
    """Give expected members a partner each, and return the partners by index.

    `got` and `expected` count the members, and `fits(theirs, ours)` compares two of them by index.
    Within a tolerance one member may fit several, so an earlier pair is undone when that lets a
    later member find a partner. If all can be paired, all are. The search is quickest when both
    sides are sorted alike.
    """
    partner_of: dict[int, int] = {}  # ours -> theirs
    taken_by: dict[int, int] = {}  # theirs -> ours

    def candidates(ours: int) -> Iterator[int]:
        for offset in range(got):
            yield (ours + offset) % got

    def find_partner(start: int) -> bool:
        """Search breadth first for a free member, and shift each pair on the way to it."""
        reached_from: dict[int, int] = {}  # theirs -> ours
        queue = [start]
        for ours in queue:
            for theirs in candidates(ours):
                if theirs in reached_from or not fits(theirs, ours):
                    continue
                reached_from[theirs] = ours
                if theirs in taken_by:
                    queue.append(taken_by[theirs])
                    continue
                free: int | None = theirs
                while free is not None:
                    owner = taken_by[free] = reached_from[free]
                    released = partner_of.get(owner)
                    partner_of[owner] = free
                    free = released
                return True
        return False

    strangers = 0
    for member in range(expected):
        strangers += not find_partner(member)
        if strangers == _MAX_STRANGERS:
            break
    return partner_of
