"""The folder in which an author's secret code runs: a private copy of the public one.

Students' code can read assignments/<id>/, and a release holds its files. So what the solution or a
hidden check writes must land elsewhere. The copy lies beside the public folder, so that a relative
path leads to the same place. All processes of one account share it.
"""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_COPIED = ".copied.json"  # the size and times of each public file, as it was last copied


def working_folder(public: Path) -> Path:
    """Name the copy of a public folder. A student's folder, or a read-only course, has none."""
    has_secrets = public.parent.name == "assignments" and _secret_beside(public).is_dir()
    if not (has_secrets and os.access(public.parent, os.W_OK)):
        return public
    return public.with_name(f".{public.name}~{os.getuid() if os.name == 'posix' else 0}")


def refresh_working_folder(public: Path) -> Path:
    """Bring the copy up to date, and return it."""
    copy = working_folder(public)
    if copy == public:
        return copy
    copy.mkdir(mode=_secret_beside(public).stat().st_mode & 0o770 | 0o700, exist_ok=True)
    record = copy / _COPIED
    before = json.loads(record.read_bytes()) if record.is_file() else {}
    now = {str(path.relative_to(public)): _stamp(path) for path in _entries(public)}
    # Another command may be reading a file, so each is replaced at once.
    draft = copy / f".{os.getpid()}.tmp"
    for name in sorted(before.keys() - now.keys(), reverse=True):
        if (copy / name).is_dir() and not (copy / name).is_symlink():
            shutil.rmtree(copy / name, ignore_errors=True)
        else:
            (copy / name).unlink(missing_ok=True)
    for name, stamp in now.items():
        source, target = public / name, copy / name
        if source.is_dir() and not source.is_symlink():
            target.mkdir(exist_ok=True)
        elif stamp != before.get(name) or stamp[:2] != _stamp(target)[:2]:
            if source.is_file():
                shutil.copy2(source, draft)
            else:
                draft.symlink_to(source)
            draft.replace(target)
    if now != before or not record.is_file():
        for name, text in ((".gitignore", "*\n"), (_COPIED, json.dumps(now))):
            draft.write_text(text)
            draft.replace(copy / name)
    return copy


def as_public(digests: dict[str, str], public: Path) -> dict[str, str]:
    """Name what was read in the copy by its original. What was written there has none."""
    copy = working_folder(public)
    found = {}
    for path, digest in digests.items():
        if not f"{path}/".startswith(f"{copy}/"):
            found[path] = digest
        elif os.path.exists(original := public / Path(path).relative_to(copy)) or not digest:
            found[str(original)] = digest
    return found


def _secret_beside(public: Path) -> Path:
    return public.parent.parent / "reference" / public.name


def _entries(folder: Path) -> Iterator[Path]:
    """Yield each file, link and folder, before those inside it."""
    for path in folder.iterdir():
        if path.name not in ("__pycache__", ".gitignore") and not path.match(".*.tmp"):
            yield path
            if path.is_dir() and not path.is_symlink():
                yield from _entries(path)


def _stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
