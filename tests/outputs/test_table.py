import csv
import json

import pytest

from scansift import write_table
from scansift.records import Result, Status


def read_csv(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_jsonl(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def test_both_files_hold_every_field_of_every_row(tmp_path):
    scan = Result(path='脳 "1",\n.nii', status=Status.OK, label="T1w", shape=(4, 5, 6))
    write_table([scan, Result(path="notes.pdf", status=Status.SKIPPED)], tmp_path)

    cells, objects = read_csv(tmp_path), read_jsonl(tmp_path)
    assert list(cells[0]) == list(objects[0]) == list(scan.row())
    assert cells[0]["path"] == objects[0]["path"] == scan.path
    assert (cells[0]["shape"], objects[0]["shape"]) == ("[4, 5, 6]", [4, 5, 6])
    assert (cells[1]["label"], objects[1]["label"]) == ("", None)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1"])
def test_a_formula_stays_text_in_the_csv_and_unchanged_in_json(tmp_path, text):
    write_table([Result(path="a", status=Status.OK, description=text)], tmp_path)

    assert read_csv(tmp_path)[0]["description"] == f"'{text}"
    assert read_jsonl(tmp_path)[0]["description"] == text


def test_a_file_name_in_no_valid_encoding_is_still_written(tmp_path):
    write_table([Result(path="caf\udce9.nii", status=Status.OK)], tmp_path)

    assert read_jsonl(tmp_path)[0]["path"] == "caf\udce9.nii"
    assert read_csv(tmp_path)[0]["path"] == r"caf\udce9.nii"


def test_no_rows_still_give_a_header(tmp_path):
    write_table([], tmp_path)
    assert (tmp_path / "results.csv").read_text().startswith("path,files,status,label,")
