"""Runs docs/quickstart.ipynb in a real kernel of this Python, and checks what it shows."""

import html
import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

QUICKSTART = Path(__file__).parents[1] / "docs" / "quickstart.ipynb"


def run_quickstart(*more):
    """Returns each output, with those of more cells at the end."""
    notebook = nbformat.read(QUICKSTART, 4)
    notebook.cells += map(nbformat.v4.new_code_cell, more)
    NotebookClient(notebook, timeout=100).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    shown = [output["data"] for output in outputs if "data" in output]
    (page,) = (html.unescape(one["text/html"]) for one in shown if "text/html" in one)
    assert re.search(r"\rAdmit: +\d+%\|", printed) and "written=199, rejected=1" in printed
    assert "Type inference failed" not in printed and "apache_beam" not in printed
    assert "was published" in page and not re.search(r"""(src|href)=["']?(https?:)?//""", page)
    assert not [kind for one in shown for kind in one if "javascript" in kind]
    assert any('"ellipse", "rectangle"' in one["text/plain"] for one in shown)
    return outputs


if __name__ == "__main__":
    run_quickstart()
