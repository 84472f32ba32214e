"""Writes the notebooks in this folder. Needs nbformat, nbclient and ipykernel."""

import copy
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
SOURCE = 'city = "Köln"\nprint(city)'


def write(name: str, notebook: nbformat.NotebookNode) -> None:
    nbformat.validate(notebook)
    nbformat.write(notebook, Path(__file__).with_name(f"{name}.ipynb"))


cells = [
    new_markdown_cell("# Sales\nThey peak in März.", id="title"),
    new_code_cell('print("10%\\r100%")\nprint("mean is", 41.5)\n6 * 7', id="mean", metadata={"scale": 1e-07}),
    new_code_cell(f'display({{"image/png": "{PIXEL[:8]}" + pixel, "text/plain": "<Figure>"}}, raw=True)', id="plot"),
    new_code_cell('{}["CHF"]', id="fail"),
]
kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
notebook = new_notebook(cells=[new_code_cell(f'pixel = "{PIXEL[8:]}"'), *cells], metadata={"kernelspec": kernel})
NotebookClient(notebook, allow_errors=True, record_timing=False).execute()
del notebook.cells[0]
write("sales", notebook)

changed = copy.deepcopy(notebook)
changed.cells[1].source = SOURCE
changed.cells[2] = new_markdown_cell(SOURCE, id="plot")
del changed.cells[3]
del changed.cells[0]
changed.cells.insert(0, new_markdown_cell("First", id="NEW"))
changed.cells.append(new_code_cell(SOURCE, id="NEW2"))
write("sales-changed", changed)
