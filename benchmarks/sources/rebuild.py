"""Rebuild the data folder from the lists of its sources."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.sources import heads, originals, pictures, protocols, scans
from benchmarks.sources.git import NotRebuiltError, checkout
from scansift.errors import ScansiftError

Row = dict[str, str]

LISTS = Path(__file__).parent / "lists"
GITHUB = "https://github.com"
REPORT = "not-rebuilt.csv"

# The columns that say how to make a scan. The others are its row in labels.csv.
_RECIPE = ("as", "shape", "voxel_mm", "axes", "type", "sidecar", "sketch", "not_rebuilt")


@dataclass(frozen=True)
class Outcome:
    """How many of a list's rows were made, and why each of the others was not.

    Attributes:
        failures: How many of those lacking were expected to be made.
    """

    name: str
    made: int
    lacking: list[Row]
    failures: int


def list_names(lists: Path = LISTS) -> list[str]:
    """Name the lists, each after the folder that it fills."""
    files = sorted(lists.rglob("*.csv"))
    return [file.relative_to(lists).with_suffix("").as_posix() for file in files]


def rebuild(
    folder: Path, names: Sequence[str], mirror: str = GITHUB, lists: Path = LISTS
) -> Iterator[Outcome]:
    """Fetch and prepare each list in turn. Scans that an earlier run made are kept.

    Args:
        mirror: The address below which each `owner/name` is found.

    Raises:
        ScansiftError: The folder holds something that this did not make.
    """
    report = folder / REPORT
    if folder.exists() and any(folder.iterdir()) and not report.exists():
        raise ScansiftError(f"{folder} holds other files. Give a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    report.touch()
    for name in names:
        target = folder / name
        target.mkdir(parents=True, exist_ok=True)
        rows = read_rows(lists / f"{name}.csv")
        impossible = sum(bool(row["not_rebuilt"]) for row in rows)
        (_make_headers if name == "headers" else _make_images)(rows, target, mirror)
        lacking = [row for row in rows if row["not_rebuilt"]]
        lines = [each for each in read_rows(report) if each["list"] != name]
        lines += [{"list": name, **row} for row in lacking]
        _write(report, ("list", "path", "label", "source", "source_path", "not_rebuilt"), lines)
        yield Outcome(name, len(rows) - len(lacking), lacking, len(lacking) - impossible)


def read_rows(table: Path) -> list[Row]:
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _make_images(rows: list[Row], target: Path, mirror: str) -> None:
    make = {"heads": heads, "pictures": pictures}.get(target.name, scans).rebuild

    def make_one(row: Row, repository: Path) -> None:
        file = target / row["path"]
        file.parent.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=target) as unfinished:  # so that a rerun finds no half a file
            make(row, repository, Path(unfinished, file.name))
            for each in sorted(Path(unfinished).iterdir()):
                each.replace(file.with_name(each.name))

    wanted = [row for row in rows if not (row["not_rebuilt"] or (target / row["path"]).exists())]
    _visit(wanted, target, mirror, lambda row: originals.patterns(row["source_path"]), make_one)
    if make is not heads.rebuild:
        columns = [column for column in rows[0] if column not in _RECIPE]
        _write(target / "labels.csv", columns, [row for row in rows if not row["not_rebuilt"]])


def _make_headers(rows: list[Row], target: Path, mirror: str) -> None:
    headers_in = lru_cache(maxsize=1)(protocols.headers_in)
    lines = []

    def make_one(row: Row, repository: Path) -> None:
        header = headers_in(repository).get(row["digest"])
        if header is None:
            raise NotRebuiltError("No sidecar there has the listed fields.")
        facts = {key: row[key] for key in ("study", "label", "detail", "labelled_by")}
        source = f"{row['source']}@{row['source_commit']}"
        lines.append(json.dumps(facts | {"source": source, "header": header}) + "\n")

    _visit(rows, target, mirror, lambda _: protocols.PATTERNS, make_one)
    (target / "headers.jsonl").write_text("".join(lines), encoding="utf-8")


def _visit(
    rows: list[Row],
    scratch: Path,
    mirror: str,
    needs: Callable[[Row], Iterable[str]],
    make_one: Callable[[Row, Path], None],
) -> None:
    """Check out each repository once, and note in a row why it could not be made."""
    by_commit = defaultdict(list)
    for row in rows:
        by_commit[row["source"].removeprefix("github:"), row["source_commit"]].append(row)
    for (name, commit), group in by_commit.items():
        patterns = sorted({pattern for row in group for pattern in needs(row)})
        try:
            with checkout(f"{mirror.rstrip('/')}/{name}", commit, patterns, scratch) as repository:
                for row in group:
                    try:
                        make_one(row, repository)
                    except Exception as problem:  # any reader may refuse a stranger's file
                        row["not_rebuilt"] = str(problem) or type(problem).__name__
        except NotRebuiltError as problem:
            for row in group:
                row["not_rebuilt"] = str(problem)


def _write(table: Path, columns: Sequence[str], rows: list[Row]) -> None:
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
