"""Sets, whose members are paired off in whatever order fits."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from autograder.values.kind import Kind, Tolerance
from autograder.values.kinds.containers import SetView, refuse_collisions
from autograder.values.kinds.times import Times
from autograder.values.pairing import pair_off
from autograder.values.tokens import MAX_ITEMS, Reader, Writer, too_large

_MAX_NAMED_MEMBERS = 5


class Sets(Kind):
    """set and frozenset, which are not told apart. Floats in them get the usual tolerance."""

    tags = (b"set", b"frozenset")

    def recognises(self, value: Any) -> bool:
        return isinstance(value, set | frozenset)

    def _in_order(self, members: Iterable[Any]) -> list[Any]:
        """Sort members of any kinds. A set's own order differs from one process to the next."""

        def place(member: Any) -> tuple[list[float], str]:
            numbers = self.table.numbers(member)
            return numbers[numbers == numbers].tolist(), self.table.literal(member)  # without nan

        return sorted(members, key=place)

    def encode(self, value: Any, out: Writer) -> None:
        if len(value) > MAX_ITEMS:
            raise too_large()
        out.add(b"frozenset" if isinstance(value, frozenset) else b"set", len(value))
        out.write(*self._in_order(value))

    def decode(self, tag: bytes, source: Reader) -> Any:
        members = source.read_many(source.take(int))
        refuse_collisions(members)
        return frozenset(members) if tag == b"frozenset" else set(members)

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        if isinstance(got, SetView):
            with suppress(TypeError, ValueError):  # its items cannot be members of a set
                refuse_collisions(got)
                return set(got)
        return super().conform(got, expected, exact_shape)

    def _has_zone(self, member: Any) -> bool:
        """To `==`, times in different zones can be the same. To us they are not."""
        times = (each for kind, each in self.table.walk(member) if isinstance(kind, Times))
        return any(getattr(each, "tzinfo", None) for each in times)

    def _unpaired(self, got: Any, expected: Any, tolerance: Tolerance) -> tuple[Any, Any]:
        """Return the members that `got` has too many, and those that it lacks."""
        shared = {member for member in got & expected if not self._has_zone(member)}
        extra, missing = self._in_order(got - shared), self._in_order(expected - shared)

        def fits(theirs: int, ours: int) -> bool:
            return self.table.agrees(extra[theirs], missing[ours], tolerance)

        pairs = pair_off(len(extra), len(missing), fits)
        used = set(pairs.values())
        return (
            [member for index, member in enumerate(extra) if index not in used],
            [member for index, member in enumerate(missing) if index not in pairs],
        )

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        return len(got) == len(expected) and not any(self._unpaired(got, expected, tolerance))

    def contrast(self, got: Any, expected: Any, tolerance: Tolerance) -> str:
        extra, missing = self._unpaired(got, expected, tolerance)
        sentences = [
            f"{lead} {self.table.show_some(members, _MAX_NAMED_MEMBERS)}."
            for lead, members in (("It lacks", missing), ("It should not hold", extra))
            if members
        ]
        return " ".join(sentences)

    def describe(self, value: Any) -> str:
        return f"a set of {len(value)}"

    def show(self, value: Any) -> str:
        return "{" + self.table.show_some(self._in_order(value)) + "}" if value else "set()"

    def literal(self, value: Any, indent: int) -> str:
        members = ", ".join(map(self.table.literal, self._in_order(value)))
        text = "{" + members + "}" if value else "set()"
        return f"frozenset({text})" if isinstance(value, frozenset) else text

    def perturb(self, value: Any) -> Any:
        """Replace one member by one that the set lacks. Changing all might only swap them."""
        build = frozenset if isinstance(value, frozenset) else set
        for member in reversed(self._in_order(value)):
            if (other := self.table.perturb(member)) not in value:
                return build((value - {member}) | {other})
        return build(self._in_order(value)[1:] if value else [0])

    def children(self, value: Any) -> Iterable[Any]:
        return value  # type: ignore[no-any-return]
