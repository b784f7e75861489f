"""Many submissions in, and a result for each out, on a pool or on a cluster.

`load_inputs` comes first, so that every student meets the same examples. `grade_all` then reads
each student's work as its turn nears. `score_files` does both for files outside any gradebook.
"""

import dataclasses
import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec.structs import replace

from autograder.assignment.model import VISIBLE_CHECKS, Assignment, files_under
from autograder.engines import tasks
from autograder.engines.engine import Engine
from autograder.engines.job import Inputs, Job
from autograder.engines.provenance import GRADER
from autograder.errors import UserError
from autograder.runtime.reads import digest_of
from autograder.source.notebooks import Unreadable
from autograder.submission.loading import read_work
from autograder.submission.model import Submission, is_work
from autograder.submission.result import Result
from autograder.workers.pool import Pool

log = logging.getLogger(__name__)

Progress = Callable[[Iterable[Result], int, str], Iterable[Result]]  # results, count and label


class Graders(Protocol):
    """A pool on this machine, or a cluster."""

    def map(self, submissions: Iterable[Submission]) -> Iterator[Result]: ...

    def close(self) -> None: ...


class Broken:
    """Stands in for graders whose checks do not load. Every submission gets that error."""

    def __init__(self, error: UserError) -> None:
        self._message = str(error)

    def map(self, submissions: Iterable[Submission]) -> Iterator[Result]:
        return (Result(each.student, "error", message=self._message) for each in submissions)

    def close(self) -> None:
        pass


def load_inputs(pool: Pool, private_dir: Path) -> Inputs:
    """Draw the examples once, and give them to every worker that the pool starts from now on.

    They are kept on disk for as long as what they were drawn from is unchanged. That spares later
    runs the drawing, and gives late work the same inputs even after Hypothesis was upgraded.
    """
    if inputs := use_cached_inputs(pool, private_dir):
        return inputs
    log.info("Drawing the examples of %s.", pool.job.assignment.id)
    inputs = pool.run(_draw_inputs)
    if private_dir.is_dir():
        kept = _inputs_file(pool.job, private_dir)
        with suppress(OSError):  # `score` also works in a course that is read-only
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(msgspec.msgpack.encode(inputs))
    return _use_inputs(pool, inputs)


def use_cached_inputs(pool: Pool, private_dir: Path) -> Inputs | None:
    """Give the pool the examples that were drawn earlier, or return None if there are none."""
    root = pool.job.assignment.root
    try:
        content = _inputs_file(pool.job, private_dir).read_bytes()
        inputs = msgspec.msgpack.decode(content, type=Inputs)
    except (FileNotFoundError, ValueError):
        return None
    if any(digest_of(root / path) != digest for path, digest in inputs.files_read.items()):
        return None
    return _use_inputs(pool, inputs)


def _use_inputs(pool: Pool, inputs: Inputs) -> Inputs:
    pool.job = dataclasses.replace(
        pool.job, examples=inputs.examples, read_for_examples=inputs.files_read
    )
    return inputs


def _inputs_file(job: Job, private_dir: Path) -> Path:
    name = f"{job.provenance.checks}-{job.provenance.versions[GRADER]}"
    return private_dir / "examples" / job.assignment.id / name


def _draw_inputs(engine: Engine) -> Inputs:
    if engine.job.confined:  # so students' code comes next: let its parent warm up meanwhile
        _ = engine.launcher
    return engine.draw_inputs()


def grade_all(
    graders: Graders, students: Iterable[str], read: Callable[[str], Submission]
) -> Iterator[Result]:
    """Yield results as they finish. Each student's work is read only when its turn is near."""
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
    job: Job, private_dir: Path, paths: list[Path], jobs: int | None, progress: Progress
) -> tuple[list[Result], float]:
    """Grade files, and those below folders. Return the results and the most that one can earn."""
    job.require_confinement()
    files = {str(file): file for file in _work_among(paths, job.assignment)}
    with closing(Pool(job, jobs)) as pool:
        graders: Graders = pool
        try:
            max_score = load_inputs(pool, private_dir).total
        except UserError as error:
            max_score, graders = 0.0, Broken(error)
        else:
            pool.warm(len(files))
            pool.run(tasks.proof)  # stops us if a source notebook loses a point
        graded = grade_all(graders, files, lambda key: read_work(files[key], key, job.assignment))
        results = list(progress(graded, len(files), "Scoring"))
    return _named_by_stem(results, files), max_score


def _work_among(paths: list[Path], assignment: Assignment) -> list[Path]:
    """List each file that is named, and the students' own work below each folder, once each."""
    given = {path.name for path in assignment.shipped_files()} | {VISIBLE_CHECKS}
    given |= {Path(name).name for name in assignment.students_files}  # read with their notebook

    def is_own_work(file: Path) -> bool:
        return is_work(file.name) and file.name not in given and "__MACOSX" not in file.parts

    found: list[Path] = []
    for path in paths:
        found += filter(is_own_work, files_under(path)) if path.is_dir() else [path]
    if not found:
        raise UserError(f"There is no notebook or Python file in {', '.join(map(str, paths))}.")
    # A module with stubs is read as part of the notebook beside it.
    with_notebook = {file.parent for file in found if file.name not in assignment.students_files}
    found = [
        file
        for file in found
        if not (file.name in assignment.students_files and file.parent in with_notebook)
    ]
    return list({file.absolute(): file for file in found}.values())


def _named_by_stem(results: list[Result], files: dict[str, Path]) -> list[Result]:
    """Sort the results, and name each after its file. Where names clash, add the whole path."""
    stems = Counter(file.stem for file in files.values())
    named = []
    for result in sorted(results, key=lambda each: each.student):
        path, notes = files[result.student], result.ta_notes
        if stems[path.stem] > 1:
            notes += (f"This is {path}: other files have its name too.",)
        named.append(replace(result, student=path.stem, ta_notes=notes))
    return named
