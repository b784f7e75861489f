"""Many submissions in, a result for each out."""

import dataclasses
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec.structs import replace

from autograder.course.assignment import VISIBLE_CHECKS, files_under
from autograder.course.result import Result
from autograder.course.submission import Submission, Unreadable, is_work, read_file
from autograder.errors import UserError
from autograder.grading import tasks
from autograder.grading.job import Job, Outline
from autograder.workers.pool import Pool

Progress = Callable[[Iterable[Result], int, str], Iterable[Result]]


class Graders(Protocol):
    """A pool on this machine, or a cluster."""

    def map(self, submissions: Iterable[Submission]) -> Iterator[Result]: ...

    def close(self) -> None: ...


class Broken:
    """In place of graders whose checks do not load: the fault is ours, for every submission."""

    def __init__(self, error: UserError) -> None:
        self._message = str(error)

    def map(self, submissions: Iterable[Submission]) -> Iterator[Result]:
        return (Result(each.student, "error", message=self._message) for each in submissions)

    def close(self) -> None:
        pass


def kept_inputs(work_dir: Path, job: Job) -> Path:
    return work_dir / "examples" / job.assignment.id / job.fingerprint


def settle_inputs(pool: Pool, work_dir: Path) -> Outline:
    """Draw the examples once, for every worker. They are kept, to outlast a new Hypothesis."""
    kept = kept_inputs(work_dir, pool.job)
    try:
        outline = msgspec.msgpack.decode(kept.read_bytes(), type=Outline)
    except (FileNotFoundError, ValueError):
        outline = pool.run(tasks.outline)
        if work_dir.is_dir():
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(msgspec.msgpack.encode(outline))
    pool.job = dataclasses.replace(pool.job, examples=outline.examples)
    return outline


def grade_all(
    graders: Graders, students: Iterable[str], read: Callable[[str], Submission]
) -> Iterator[Result]:
    """Results as they finish. Each student's work is read when its turn is near."""
    unreadable: deque[Result] = deque()

    def readable() -> Iterator[Submission]:
        for student in students:
            try:
                yield read(student)
            except Unreadable as problem:
                unreadable.append(Result(student, "unreadable", message=str(problem)))

    yield from graders.map(readable())
    yield from unreadable


def score_files(
    job: Job, work_dir: Path, paths: list[Path], jobs: int | None, progress: Progress
) -> tuple[list[Result], float]:
    """The results, each under its file's stem, and the most that one can earn."""
    job.require_confinement()
    given = {path.name for path in job.assignment.shipped_files()} | {VISIBLE_CHECKS}
    found = [
        file
        for path in paths
        for file in (files_under(path) if path.is_dir() else [path])
        if file == path
        or (is_work(file.name) and file.name not in given and "__MACOSX" not in file.parts)
    ]
    files = {str(file): file for file in {each.absolute(): each for each in found}.values()}
    if not files:
        raise UserError(f"There is no notebook or Python file in {', '.join(map(str, paths))}.")
    stems = Counter(file.stem for file in files.values())
    with closing(Pool(job, jobs)) as pool:
        graders: Graders = pool
        try:
            max_score = settle_inputs(pool, work_dir).total
            pool.warm(len(files))
        except UserError as error:
            max_score, graders = 0.0, Broken(error)
        graded = grade_all(graders, files, lambda key: read_file(files[key], key))
        results = list(progress(graded, len(files), "Scoring"))

    def named(result: Result) -> Result:
        path = files[result.student]
        clash = (f"This is {path}: other files have its name too.",) * (stems[path.stem] > 1)
        return replace(result, student=path.stem, doubts=result.doubts + clash)

    return [named(each) for each in sorted(results, key=lambda each: each.student)], max_score
