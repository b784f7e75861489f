"""Runs notebooks in a real kernel."""

import nbformat
from nbclient import NotebookClient


def run_all(notebook, folder, **options):
    """Run All on a notebook's bytes, which stops at the first error as Jupyter does."""
    document = nbformat.reads(notebook.decode(), 4)
    NotebookClient(document, resources={"metadata": {"path": folder}}, **options).execute()
    return document


def cells_of(*sources):
    cells = [nbformat.v4.new_code_cell(each) for each in sources]
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells)).encode()


def shown(cell):
    """All that a cell shows, as text."""
    return "".join(
        each.get("text") or "\n".join(each.get("traceback", ())) or each.data["text/plain"]
        for each in cell.get("outputs", ())
    )
