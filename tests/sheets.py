"""Edit a table of results as a person would in a spreadsheet."""

import csv
from pathlib import Path


def read_rows(table):
    with Path(table).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_rows(table, rows):
    with Path(table).open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
        writer.writeheader()
        writer.writerows(rows)


def edit_row(table, path, **cells):
    save_rows(table, [row | cells if row["path"] == path else row for row in read_rows(table)])
