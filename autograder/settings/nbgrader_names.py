"""Asks nbgrader which of its settings each name in a course's files stands for.

One setting has many spellings: an old name (`NbGrader.db_url`), that of a base class
(`NotebookClient.timeout`), or one below a parent (`Autograde.Exporter.Execute.timeout`). To learn
which counts, nbgrader's own classes load a configuration in which each value is its own name.

Importing nbgrader takes seconds, so the answer is cached. It depends only on the names and on the
installed versions, which make up the cache's key. Values are never cached.
"""

import hashlib
import logging
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from jupyter_core.paths import jupyter_data_dir
from msgspec import Struct
from traitlets.config import Config, Configurable

_PACKAGES = ("nbgrader", "nbconvert", "nbclient", "traitlets")


class Reading(Struct, frozen=True):
    """One written name, as one of nbgrader's objects reads it."""

    written: str  # such as "ExecutePreprocessor.timeout"
    classes: tuple[str, ...]  # the object's class, and then its bases
    trait: str
    kind: str  # the trait's class, such as "Unicode", or "" where the object has no such setting


def readings_of(files: list[list[str]]) -> list[Reading]:
    """Return how nbgrader reads these names, which are listed by file, the weakest first."""
    if not any(files):
        return []
    facts = (files, [version(name) for name in _PACKAGES], Path(__file__).read_bytes())
    key = hashlib.sha256(msgspec.json.encode(facts)).hexdigest()
    cache = Path(jupyter_data_dir(), "autograder_cache", f"{key}.json")
    with suppress(OSError, ValueError):
        return msgspec.json.decode(cache.read_bytes(), type=list[Reading])
    readings = _ask_nbgrader(files)
    with suppress(OSError):
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_bytes(msgspec.json.encode(readings))
    return readings


def flattened(config: Config, prefix: str = "") -> dict[str, Any]:
    """Return each value of a configuration by its dotted name."""
    values: dict[str, Any] = {}
    for name, value in config.items():
        if isinstance(value, Config):
            values |= flattened(value, f"{prefix}{name}.")
        else:
            values[prefix + name] = value
    return values


def _ask_nbgrader(files: list[list[str]]) -> list[Reading]:
    written = {name for names in files for name in names}
    readings = []
    for app_class, children in _programs().items():
        app = _inert(app_class, log=logging.Logger("nbgrader", logging.CRITICAL))
        for names in files:
            app.update_config(_named_after_itself(names))
        for each in _family(app, children):
            classes = tuple(reversed(each.section_names()))[1:]
            for trait, name in each._find_my_config(each.config).items():
                if trait == "code_stub" and isinstance(name, dict):  # it makes one of a string
                    name = name["python"]
                if isinstance(name, str) and name in written:
                    declared = each.traits(config=True).get(trait)
                    kind = "" if declared is None else type(declared).__name__
                    readings.append(Reading(name, classes, trait, kind))
    return list(dict.fromkeys(readings))


def _programs() -> dict[type, dict[type, Any]]:
    """The commands of nbgrader whose work we do, each with the tree of objects that it makes."""
    from nbconvert.exporters import HTMLExporter, NotebookExporter
    from nbgrader import apps, converters, plugins, preprocessors
    from nbgrader.auth import Authenticator
    from nbgrader.coursedir import CourseDirectory
    from nbgrader.exchange import ExchangeFactory, default

    def steps(*lists: Any) -> dict[type, Any]:
        classes = (each for trait in lists for each in trait.default())
        return {each: {} for each in classes if each.__module__.startswith("nbgrader.")}

    generate, autograde = converters.GenerateAssignment, converters.Autograde
    grading = steps(autograde.sanitize_preprocessors, autograde.autograde_preprocessors)
    grading[preprocessors.AssignLatePenalties] = {plugins.LateSubmissionPlugin: {}}
    pages = {HTMLExporter: steps(converters.GenerateFeedback.preprocessors)}
    own: dict[type, dict[type, Any]] = {
        apps.GenerateAssignmentApp: {generate: {NotebookExporter: steps(generate.preprocessors)}},
        apps.ReleaseAssignmentApp: {default.ExchangeReleaseAssignment: {}},
        apps.CollectApp: {default.ExchangeCollect: {}},
        apps.AutogradeApp: {autograde: {NotebookExporter: grading}},
        apps.GenerateFeedbackApp: {converters.GenerateFeedback: pages},
        apps.ReleaseFeedbackApp: {default.ExchangeReleaseFeedback: {}},
        apps.ExportApp: {plugins.CsvExportPlugin: {}},
    }
    shared: dict[type, Any] = {CourseDirectory: {}, ExchangeFactory: {}, Authenticator: {}}
    return {app: children | shared for app, children in own.items()}


def _family(parent: Any, children: dict[type, Any]) -> list[Any]:
    """Make the objects below one, and list them all."""
    family = [parent]
    for child, grandchildren in children.items():
        family += _family(_inert(child, parent=parent), grandchildren)
    return family


class _TakesNoValues(Configurable):
    def _load_config(self, *arguments: Any, **options: Any) -> None:
        """Do nothing. nbgrader's classes call this last, when they have translated old names."""


def _inert(cls: type, **options: Any) -> Any:
    """Make an object that finds its settings as `cls` does, but neither takes them nor starts."""
    inert_class: Any = type("Inert", (cls, _TakesNoValues), {})
    made = inert_class.__new__(inert_class)
    Configurable.__init__(made, **options)
    return made


def _named_after_itself(names: list[str]) -> Config:
    config = Config()
    for name in names:
        *sections, trait = name.split(".")
        section = config
        for each in sections:
            section = section[each]
        if sections:  # nbgrader reads nothing that is outside a section
            section[trait] = name
    return config
