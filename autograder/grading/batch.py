"""Many submissions in, a result for each out."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from autograder.course.assignment import VISIBLE_CHECKS, files_under
from autograder.course.submission import Submission, Unreadable, is_work, read_file
from autograder.errors import UserError
from autograder.grading.job import Job
from autograder.grading.pool import Pool
from autograder.grading.result import Result

Progress = Callable[[Iterable[Result], int, str], Iterable[Result]]


class Graders(Protocol):
    """A pool on this machine, or a cluster."""

    def map(self, submissions: Iterable[Submission]) -> Iterator[Result]: ...

    def close(self) -> None: ...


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
    job: Job, paths: list[Path], jobs: int | None, progress: Progress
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
        pool.warm(len(files))
        graded = grade_all(pool, files, lambda key: read_file(files[key], key))
        results = list(progress(graded, len(files), "Scoring"))
        failed = all(each.status == "error" for each in results)
        max_score = 0.0 if failed else sum(pool.ask("outline").points.values())

    def named(result: Result) -> Result:
        path = files[result.student]
        clash = (f"This is {path}: other files have its name too.",) * (stems[path.stem] > 1)
        return replace(result, student=path.stem, doubts=result.doubts + clash)

    return [named(each) for each in sorted(results, key=lambda each: each.student)], max_score
