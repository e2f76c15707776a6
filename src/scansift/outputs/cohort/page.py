"""Write the summary of a cohort as one page, with no script."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path

from scansift.catalogue import Catalogue
from scansift.outputs.check import Cell
from scansift.outputs.cohort import protocols, quality, summary
from scansift.outputs.limits import Limits
from scansift.outputs.page import templates
from scansift.records import Result

_GENERATOR = "scansift check"


def write_page(
    file: Path,
    rows: Sequence[Result],
    cells: Sequence[Cell],
    limits: Mapping[str, Limits],
    catalogue: Catalogue,
) -> None:
    """Write the page on these rows, and on the cells that `check` made of them."""
    first_found = catalogue.db.run("SELECT id, min(since) FROM rows GROUP BY id")
    arrivals = {key: datetime.fromtimestamp(us / 1e6).date() for key, us in first_found}
    text = (
        templates()
        .get_template("cohort.html")
        .render(
            cohort=summary.Summary(rows, cells, limits, arrivals),
            generator=_GENERATOR,
            today=date.today(),
            USABLE=summary.USABLE,
            NUMBERS=quality.NUMBERS,
            names=summary.names,
            spelled=protocols.spelled,
        )
    )
    file.write_text(text, encoding="utf-8", errors="replace")


def is_our_page(file: Path) -> bool:
    """Tell whether `write_page` wrote a file."""
    with file.open("rb") as stored:
        return f'name="generator" content="{_GENERATOR}"'.encode() in stored.read(500)
