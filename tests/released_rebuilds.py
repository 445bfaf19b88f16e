"""The inputs and options of the datasets in `tests/released/format-1-rebuilds`.

Commit a9dcfc9 made them from `make_input(range(48))`. Their report.html is left out.
"""

from pathlib import Path

SPLITS = "train=0.5,val=0.25,test=0.25"
STEPS = """
def record(row):
    return {"n": row["n"], "x": row["x"], "y": row["y"]}

def file(rows):
    return [record(row) for row in rows]
"""
CASES = {
    "index": {"input": "t.csv", "target": "y", "type": "y=class"},
    "stratified": {"input": "t.csv", "target": "y", "type": "y=class", "stratify": True},
    "renamed": {
        "input": "t.csv",
        "target": "label",
        "rename": "y=label",
        "transform": "steps.py:record",
    },
    "files": {
        "input": "parts",
        "target": "y",
        "transform": "steps.py:file",
        "transform_unit": "file",
    },
}


def make_input(numbers, label=lambda n: f"{n % 3 + 1}.0"):
    """As pandas writes a table, whole and in twelve parts."""
    Path("steps.py").write_text(STEPS)
    Path("parts").mkdir(exist_ok=True)
    tables = {f"parts/{part}.csv": [n for n in numbers if n % 12 == part] for part in range(12)}
    for name, own in {"t.csv": numbers, **tables}.items():
        rows = "".join(f"{n},{n},{n / 4},{label(n)}\n" for n in own)
        Path(name).write_text(",n,x,y\n" + rows)
