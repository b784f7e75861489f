"""A cache of the proof of a stock assignment's source, so that late work need not wait for it."""

import sys
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from autograder.engines.provenance import Provenance
from autograder.gradebook.workspace import replace_file
from autograder.settings.course import Course


class _KeptProof(Struct):
    provenance: Provenance
    packages: list[str]
    proof: bytes  # as the worker encoded it
    format_version: int = 1


def kept_proof(course: Course, assignment_id: str, provenance: Provenance) -> bytes:
    """Return the proof that was made from these inputs, or nothing."""
    with suppress(OSError, msgspec.DecodeError):
        content = _proof_file(course, assignment_id).read_bytes()
        kept = msgspec.msgpack.decode(content, type=_KeptProof)
        if kept == _KeptProof(provenance, _installed_packages(), kept.proof):
            return kept.proof
    return b""


def keep_proof(course: Course, assignment_id: str, provenance: Provenance, proof: bytes) -> None:
    path = _proof_file(course, assignment_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, msgspec.msgpack.encode(_KeptProof(provenance, _installed_packages(), proof)))


def drop_proof(course: Course, assignment_id: str) -> None:
    _proof_file(course, assignment_id).unlink(missing_ok=True)


def _installed_packages() -> list[str]:
    """Name each package with its version.

    A provenance has only those that the notebooks import. If one that they need indirectly is
    removed, the source must fail again, or every student would silently fail in its place.
    """
    return sorted({path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")})


def _proof_file(course: Course, assignment_id: str) -> Path:
    return course.private_dir / "proofs" / assignment_id
