"""Objects of no known kind, which stay where they are and cross as handles."""

from collections.abc import Iterable
from typing import Any

from autograder.values.handles import MAX_TYPE_NAME, Handle, handle_of
from autograder.values.kind import Kind, Tolerance
from autograder.values.tokens import CALLBACK, Reader, Writer


class Pasteable:
    """Base class of an object that can write the Python that makes it."""

    is_pure = False  # it is a function whose result depends on its arguments alone

    def as_source(self, indent: int) -> str:
        raise NotImplementedError

    def constants(self) -> list[Any]:
        """Return the values whose literals are part of that Python."""
        raise NotImplementedError


class Objects(Kind):
    """Whatever no other kind recognises, and the handles that stand for such objects."""

    tags = (b"opaque", b"handle", CALLBACK)  # the first is for a handle with no key

    def recognises(self, value: Any) -> bool:
        return True

    def encode(self, value: Any, out: Writer) -> None:
        handle = handle_of(value)
        if handle is None and out.name and callable(value):
            out.add(CALLBACK, out.name(value).encode())
            return
        handle = handle or Handle.of(value, out.keep(value) if out.keep else "")
        type_name = handle.type_name.encode(errors="replace")
        if handle.key:
            out.add(b"handle", type_name, handle.callable, handle.key.encode())
        else:
            out.add(b"opaque", type_name, handle.callable)

    def decode(self, tag: bytes, source: Reader) -> Any:
        text = source.take(bytes).decode()
        if tag == CALLBACK:
            return source.resolve(text) if source.resolve else Handle("function", callable=True)
        is_callable = source.take(bool)
        key = source.take(bytes).decode() if tag == b"handle" else ""
        handle = Handle(text[:MAX_TYPE_NAME], is_callable, key)
        return source.fetch(handle) if source.fetch else handle

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        """Where the solution keeps an object, a student may keep anything."""
        return got

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        """Only a hint gets here: for a score, `compare.agrees` refuses objects beforehand."""
        return True

    def describe(self, value: Any) -> str:
        return f"an object of type {(handle_of(value) or Handle.of(value)).type_name}"

    def show(self, value: Any) -> str:
        return self.describe(value)

    def literal(self, value: Any, indent: int) -> str:
        return value.as_source(indent) if isinstance(value, Pasteable) else repr(value)

    def imports_for(self, value: Any) -> Iterable[str]:
        constants = value.constants() if isinstance(value, Pasteable) else []
        for kind, constant in self.table.walk(constants):
            yield from kind.imports_for(constant)
