"""Writes a stock notebook as the file that nbgrader keeps in autograded/."""

from collections.abc import Iterable
from typing import Any

import msgspec

from autograder.assignment.stock import CellRole, SourceCell, SourceNotebook
from autograder.engines.cells.restore import RestoredCell
from autograder.runtime.outputs import Output, OutputKind
from autograder.sandbox.messages import CellRan
from autograder.source.new_notebooks import Json, nbgrader_metadata, new_cell, new_notebook

_decode_rich = msgspec.json.Decoder(tuple[Json, Json]).decode
_MAX_RICH_DEPTH = 50


def notebook_file(
    source: SourceNotebook, runs: Iterable[tuple[RestoredCell, CellRan | None]]
) -> bytes:
    """These cells with their outputs, valid for nbformat and for nbgrader's own tools."""
    cells = []
    count = 0
    for cell, ran in runs:
        count += ran is not None
        cells.append(_cell(cell, ran, count))
    kept = ("kernelspec", "language_info")
    metadata = {key: value for key, value in source.metadata.items() if key in kept}
    return new_notebook(cells, metadata)


def _cell(cell: RestoredCell, ran: CellRan | None, count: int) -> Json:
    made = new_cell(cell.cell_type, cell.source, id=f"cell-{cell.number}")
    if cell.given and cell.given.grade_id:
        made["metadata"]["nbgrader"] = _marks(cell.given)
    if cell.cell_type == "code":
        if ran:
            made["execution_count"] = count
            made["outputs"] = [_output(each, count) for each in ran.outputs]
        return made
    attachments = dict(cell.given.attachments) if cell.given else {}
    for name, bundle in cell.saved.attachments.items() if cell.saved else ():
        if isinstance(bundle, dict):
            attachments[name] = _valid_forms(bundle)
    if attachments:
        made["attachments"] = attachments
    return made


def _marks(cell: SourceCell) -> Json:
    """nbgrader's metadata in its current form, whichever the source notebook has."""
    marks = nbgrader_metadata(
        cell.grade_id,
        solution=cell.is_answer,
        locked=cell.is_locked,
        points=cell.points if cell.has_points else None,
        task=cell.role is CellRole.TASK,
    )
    return marks | {"cell_type": cell.cell_type}


def _output(output: Output, count: int) -> Json:
    if output.kind in (OutputKind.STDOUT, OutputKind.STDERR):
        return {"output_type": "stream", "name": output.kind, "text": output.text}
    if output.kind is OutputKind.ERROR:
        return {
            "output_type": output.kind,
            "ename": output.error_name,
            "evalue": output.error_text,
            "traceback": output.text.split("\n"),
        }
    forms, metadata = _rich_forms(output.rich)
    if output.text or not forms:
        forms["text/plain"] = output.text
    made: Json = {"output_type": output.kind, "data": forms, "metadata": metadata}
    if output.kind is OutputKind.RESULT:
        made["execution_count"] = count
    return made


def _rich_forms(rich: bytes) -> tuple[Json, Json]:
    """Decode what the student's process sent. If it is malformed, the plain form must do."""
    try:
        forms, metadata = _decode_rich(rich)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return {}, {}
    return (_valid_forms(forms), metadata) if _is_shallow([forms, metadata]) else ({}, {})


def _is_shallow(value: Any, depth: int = _MAX_RICH_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_shallow(part, depth - 1) for part in parts)


def _valid_forms(bundle: Json) -> Json:
    """Keep what a notebook may hold: text, or anything under a JSON type."""
    valid = {}
    for mime, form in bundle.items():
        if isinstance(form, list) and all(isinstance(line, str) for line in form):
            form = form if mime.endswith("json") else "".join(form)
        if isinstance(form, str) or mime.endswith("json"):
            valid[mime] = form
    return valid
