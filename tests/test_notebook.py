"""The example notebook, cell by cell, and all that it says of them."""

import ast
import json
from pathlib import Path

NOTEBOOK = Path(__file__).parents[1] / "docs/notebook.ipynb"


def shown_by(notebook):
    """Run the cells as a kernel does, and return the values of those that end in one."""
    names, shown = {}, []
    for cell in json.loads(notebook.read_text())["cells"]:
        if cell["cell_type"] == "code":
            assert not cell["outputs"]
            code = ast.parse("".join(cell["source"]))
            last = code.body.pop() if isinstance(code.body[-1], ast.Expr) else None
            exec(ast.unparse(code), names)
            if last:
                shown.append(eval(ast.unparse(last), names))
    return shown


def test_the_notebook_shows_what_it_says():
    table, ct, chances, shape, screened, taught, named, listed, batch, image = shown_by(NOTEBOOK)

    assert list(table["label"]) == ["CT", "BOLD"]
    assert "<img" in ct._repr_html_()
    assert chances.index[0] == "CT"
    assert shape[0] == 2
    assert list(screened["flagged"]) == [False, True, False]
    assert screened["fault"][1] == "blank slices"
    assert list(taught["label"]) == ["inverted", "CT"]
    assert named.values.tolist() == [["P01", "baseline", "CT"]]
    assert listed["split"].value_counts().to_dict() == {"train": 5, "validation": 2, "test": 2}
    assert (batch, image) == ((2, 128, 96, 24, 2), (2, 128, 96, 24))
