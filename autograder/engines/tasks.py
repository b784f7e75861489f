"""What commands ask of a worker, through `Pool.run`.

A task is any function that can be pickled by name and takes the worker's engine first. These call
the engine's method of the same name, which says what it does. `grade` also grades the student's
other files, where there are several.
"""

from autograder.engines.doubts import with_other_files
from autograder.engines.engine import CheckEngine, Engine
from autograder.engines.job import Inputs
from autograder.submission.model import Submission
from autograder.submission.result import Result


def draw_inputs(engine: Engine) -> Inputs:
    return engine.draw_inputs()


def prepare(engine: Engine) -> list[str]:
    return engine.prepare()


def proof(engine: Engine) -> bytes:
    return engine.proof()


def pin(engine: Engine, core: int) -> None:
    engine.pin(core)


def grade(engine: Engine, submission: Submission) -> Result:
    return with_other_files(submission, engine.grade)


def hints(engine: CheckEngine) -> bytes:
    return engine.hints()
