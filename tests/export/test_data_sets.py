"""Splits, manifests and faces."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scansift import ScansiftError, check, export_best, export_bids, scan_into, screen, take_labels
from scansift.export.named.shares import PARTS, Split
from scansift.export.named.split import Splitter
from scansift.records import Result, Status, SubjectAssignment
from scansift.results_folder import open_results
from tests.builders import (
    AXIAL,
    phantom,
    write_dicom_series,
    write_enhanced_dicom,
    write_nifti,
    write_zip,
)
from tests.export.exports import by_name, contents, table, write_results, write_scan
from tests.screening.phantoms import defaced, person, repeat, stripped, write

SPLIT = Split.parse("70/15/15")


def row(number, name, label="T1w", site=None):
    assignment = SubjectAssignment(subject=name, person=name)
    facts = {"label": label, "site": site, "id": f"id{number}", "number": number}
    return Result(path="", status=Status.OK, assignment=assignment, **facts)


def split(rows, earlier=None, heads=None, shares=SPLIT):
    splitter = Splitter(shares, earlier or {}, heads or {})
    splitter.add(rows)
    return splitter.parts(each for each in rows if each.number not in splitter.left_out)


@pytest.mark.parametrize(
    "typed", ["70/15/15", " 70 : 15 : 15", "0.7,0.15,.15", "70%/15%/15%", (70, 15, 15)]
)
def test_shares_are_read_however_they_are_typed(typed):
    assert Split.parse(typed) == Split((70, 15, 15))


@pytest.mark.parametrize(
    "typed", ["80/20", "70/15/5", "110/-5/-5", "a/b/c", "", "0/0/0", "0,7/0,15/0,15"]
)
def test_unclear_shares_are_refused(typed):
    with pytest.raises(ScansiftError, match="three shares that add up to 100"):
        Split.parse(typed)


def test_a_rare_class_and_a_small_site_are_balanced_too():
    rows = [row(n, f"P{n}", site="small" if n % 10 == 0 else "large") for n in range(200)]
    rows += [row(200 + n, f"P{7 * n}", "ADC", rows[7 * n].site) for n in range(20)]

    parts = split(rows)

    for own in (rows, rows[200:], rows[:200:10]):
        counts = Counter(parts[each.id] for each in own)
        wanted = np.multiply(SPLIT.shares, len(own) / 100)
        assert [counts[part] for part in PARTS] == pytest.approx(wanted, abs=1.01)
    assert split(rows[::-1]) == parts != split(rows, shares=SPLIT._replace(seed=1))
    assert "validation" not in split(rows, shares=Split.parse("80/0/20")).values()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 20)), max_size=8), max_size=5)
)
def test_over_any_deliveries_no_scan_moves_and_no_person_or_head_is_in_two_parts(deliveries):
    rows, heads, stored = [], {}, {}
    for delivery in deliveries:
        for number, its_head in delivery:
            rows.append(row(len(rows), f"P{number}"))
            heads[rows[-1].id] = its_head

        parts = split(rows, stored, heads, Split.parse("34/33/33"))

        assert parts | stored == parts
        for tie in (lambda each: each.assignment.person, lambda each: heads[each.id]):
            pairs = {(tie(each), parts[each.id]) for each in rows if each.id in parts}
            assert len(pairs) == len(dict(pairs))
        stored |= parts


@pytest.fixture
def cohort(runner, tmp_path):
    """Scan the people that are named, each with two visits, and return the results."""

    def add(people, results="results"):
        for number in people:
            for visit in ("baseline", "month6"):
                folder = tmp_path / f"in/P{number:02}/{visit}"
                write_scan(folder / "t1.nii", RepetitionTime=2, Manufacturer="GE")
                write_scan(folder / "flair.nii", (12, 14, 6 + number % 2))
        labels, pattern = by_name(t1="T1w", flair="FLAIR"), "{subject}/{session}"
        return write_results(runner, tmp_path / "in", tmp_path / results, labels, pattern)

    return add


def parts_by_file(folder):
    return {each["destination"]: each["split"] for each in table(folder / "export.csv")}


def test_a_folder_and_a_manifest_share_one_split_which_later_deliveries_leave_alone(
    cli, cohort, tmp_path
):
    results, out, manifest = cohort(range(10)), tmp_path / "out", tmp_path / "scans.csv"

    done = cli("export", results, "--manifest", manifest, "--split", "60/20/20", "--seed", "3")
    export_best(results, out, split="60/20/20", seed=3)

    listed = {(each["subject"], each["split"]) for each in table(manifest)}
    assert "40 listed" in done.stdout
    assert "Split: 24 train, 8 validation, 8 test." in done.stderr
    assert {(each.name, each.parent.name) for each in out.glob("[!.]*/P*")} == listed
    before = parts_by_file(out)

    export_best(cohort(range(10, 15)), out)

    assert parts_by_file(out).items() > before.items()
    assert Counter(parts_by_file(out).values()) == {"train": 36, "validation": 12, "test": 12}


def test_a_folder_keeps_its_split_for_fresh_results_and_refuses_another(cohort, tmp_path):
    export_best(cohort(range(5)), out := tmp_path / "out", split="40/30/30")
    before = parts_by_file(out)
    shutil.rmtree(tmp_path / "in/P00/baseline")

    export_best(fresh := cohort(range(5, 9), "fresh"), out)

    assert parts_by_file(out).items() > before.items()
    with pytest.raises(ScansiftError, match="exported with --split 40/30/30 --seed 0"):
        export_best(fresh, out, split="40/30/30", seed=1)


def test_a_repeat_goes_where_the_bad_scans_of_its_person_were(cohort, tmp_path):
    results = cohort(range(6))
    first = export_best(results, manifest=tmp_path / "m.csv", split="34/33/33")
    bad = [each for each in first if each.split == "test"]
    (tmp_path / "bad.csv").write_text("path,good\n" + "".join(f"{e.path},no\n" for e in bad))
    take_labels(results, tmp_path / "bad.csv")
    write_scan(tmp_path / f"in/{bad[0].subject}/month9/t1.nii")
    cohort(range(6, 9))

    later = export_best(results, manifest=tmp_path / "m.csv", split="34/33/33")

    assert [each.split for each in later if each.session == "month9"] == ["test"]


def test_a_dry_run_stores_no_split_and_writes_no_manifest(cohort, tmp_path):
    results = cohort(range(3))
    before = contents(tmp_path)

    outcomes = export_best(results, manifest=tmp_path / "m.json", split="70/15/15", dry_run=True)

    assert all(each.split for each in outcomes)
    assert contents(tmp_path) == before


def test_a_manifest_has_each_row_and_says_which_visit_came_first_and_which_grids_differ(
    cohort, tmp_path, caplog
):
    export_best(cohort(range(2)), manifest=tmp_path / "m.csv", require="T1w,FLAIR")

    lines = table(tmp_path / "m.csv")
    facts = ("label", "session", "visit_order", "grid", "manufacturer", "repetition_time_ms")
    assert [tuple(each[name] for name in facts) for each in lines[-2:]] == [
        ("T1w", "month6", "2", "1", "GE", "2000.0"),
        ("FLAIR", "month6", "2", "2", "", ""),
    ]
    assert [each["grid"] for each in lines[:4]] == ["1"] * 4
    assert lines[0]["path"] == str(tmp_path / "in/P00/baseline/t1.nii")
    assert {"snr", "face", "same_head", "split"} < lines[0].keys()
    assert "different grids: 2." in caplog.text


def test_requiring_other_classes_keeps_the_limits_of_the_protocol(cohort, tmp_path):
    (tmp_path / "p.toml").write_text('require = ["T1w"]\n[limits.T1w]\nrepetition_time_ms = 500')
    check(results := cohort([0]), protocol=tmp_path / "p.toml")

    check(results, require="FLAIR")

    outcomes = export_best(results, tmp_path / "out")
    assert {each.label for each in outcomes if each.destination} == {"FLAIR"}


def test_a_shifted_scan_of_the_same_shape_has_another_grid(runner, tmp_path):
    write_nifti(tmp_path / "in/P01/t1.nii", seed=1)
    write_nifti(tmp_path / "in/P01/flair.nii", affine=AXIAL + np.eye(4, k=3), seed=2)
    results = write_results(runner, tmp_path / "in", tmp_path / "r", by_name(t1="T1w", fl="FLAIR"))

    assert [each.grid for each in export_best(results, tmp_path / "out")] == [1, 2]


def test_monai_loads_a_data_list_of_nifti_files_and_dicom_folders(runner, tmp_path):
    from monai.data import load_decathlon_datalist
    from monai.transforms import LoadImaged

    write_dicom_series(tmp_path / "in/P01/t1", phantom(seed=1), SeriesDescription="t1")
    write_nifti(tmp_path / "in/P01/flair.nii.gz", seed=2)
    results = write_results(runner, tmp_path / "in", tmp_path / "r", by_name(t1="T1w", fl="FLAIR"))

    export_best(results, manifest=(file := tmp_path / "lists/m.json"))

    [item] = load_decathlon_datalist(file, data_list_key="training")
    loaded = LoadImaged(["T1w", "FLAIR"])(item)
    assert loaded["T1w"].shape == loaded["FLAIR"].shape == phantom().shape
    assert item["visit"]["site"] == ""
    assert json.loads(file.read_text())["scans"][item["T1w"]]["label"] == "T1w"


@pytest.mark.parametrize("place", ["archive", "shared folder", "enhanced"])
def test_a_data_list_never_names_what_would_load_as_something_else(runner, tmp_path, place):
    series = tmp_path / ("loose/P01" if place == "archive" else "in/P01")
    write_dicom_series(series, phantom(seed=1), SeriesDescription="t1")
    if place == "enhanced":
        shutil.move(series, tmp_path / "t1")
        write_enhanced_dicom(series / "flair.dcm", phantom(seed=2), seed=2)
        shutil.move(tmp_path / "t1", series)
    else:
        write_dicom_series(series, phantom(seed=2), seed=2, prefix="B", SeriesDescription="flair")
    if place == "archive":
        (tmp_path / "in").mkdir()
        write_zip(tmp_path / "in/week.zip", tmp_path / "loose")
    results = write_results(runner, tmp_path / "in", tmp_path / "r", by_name(t1="T1w", fl="FLAIR"))

    with pytest.raises(ScansiftError, match="Give -o too"):
        export_best(results, manifest=tmp_path / "m.json")
    export_best(results, tmp_path / "out", manifest=tmp_path / "m.json")

    [item] = json.loads((tmp_path / "m.json").read_text())["training"]
    assert {item["T1w"], item["FLAIR"]} == set(map(str, tmp_path.glob("out/**/*.nii.gz")))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Give -o DIR"),
        ({"manifest": "m.txt"}, r"\.csv or \.json"),
        ({"manifest": "results/results.csv"}, "would be lost"),
        ({"manifest": "mine.json"}, "would be lost"),
        ({"manifest": "out/m.csv", "out": "out"}, "names the sources"),
        ({"manifest": "m.csv", "seed": 1}, "goes with --split"),
    ],
)
def test_a_wrong_call_is_refused_and_changes_nothing(cohort, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (cohort([0]) / "results.csv").write_text("path,label\n")
    (tmp_path / "mine.json").write_text("{}")
    before = contents(tmp_path)

    with pytest.raises(ScansiftError, match=cause):
        export_best("results", **options)

    assert contents(tmp_path) == before


def deliver(folder, results="results", **scans):
    """Scan heads, named as `P01_whole`, and confirm them as T1w."""
    for name, scan in scans.items():
        write(folder / "in" / f"{name.replace('_', '/')}.nii", scan)
    rows = scan_into(folder / "in", results := folder / results, pattern="{subject}", jobs=1)
    with open_results(results) as catalogue:
        catalogue.decide(labels={row.number: "T1w" for row in rows})
    return results


def picked(outcomes):
    return sorted("_".join(each.path[:-4].split("/")[-2:]) for each in outcomes if each.destination)


def test_a_newcomer_that_would_join_two_parts_is_left_out_even_if_it_is_marked_good(
    tmp_path, caplog
):
    results = deliver(tmp_path, P01_a=person(1), P02_a=person(2))
    export_best(results, out := tmp_path / "out", split="50/0/50", jobs=1)
    before = contents(out / "train") | contents(out / "test")

    deliver(tmp_path, P03_a=repeat(2), **{"P02_month6_b": repeat(1)})
    with open_results(results) as catalogue:
        catalogue.decide(good=dict.fromkeys(catalogue.numbers(), True))
    outcomes = export_best(results, out, jobs=1)

    parts = {each.subject: each.split for each in outcomes if each.destination}
    assert picked(outcomes) == ["P01_a", "P02_a", "P03_a"]
    assert parts["P01"] != parts["P02"] == parts["P03"]
    assert (contents(out / "train") | contents(out / "test")).items() > before.items()
    assert (
        f"two parts of the split: 1 of the scans, such as {tmp_path}/in/P02/month6/b" in caplog.text
    )


def test_the_whole_head_is_preferred_until_faces_are_barred_which_then_holds(tmp_path, caplog):
    scans = {"P01_brain": stripped(1), "P01_whole": person(1), "P02_cut": defaced(2)}
    results, out = deliver(tmp_path, **scans, P03_whole=person(3)), tmp_path / "out"

    assert picked(export_best(results, out, jobs=1)) == ["P01_whole", "P02_cut", "P03_whole"]
    assert "may show a face: 2 of 3. Of those, 2 surely do." in caplog.text

    for options in ({"no_faces": True}, {}):
        caplog.clear()
        assert picked(export_best(results, out, jobs=1, **options)) == ["P01_brain", "P02_cut"]
        assert len(list(out.glob("**/*.nii.gz"))) == 2
        assert "may show a face: 0 of 2." in caplog.text
    assert table(out / "export.csv")[-1]["reason"] == "The T1w may show a face."


def test_bids_without_faces_also_withdraws_those_that_came_with_other_results(cli, tmp_path):
    export_bids(
        deliver(tmp_path, P01_a=person(1), P02_a=defaced(2)), out := tmp_path / "out", jobs=1
    )
    shutil.rmtree(tmp_path / "in")
    write_scan(tmp_path / "in/P05/unplaced/t1.nii")
    results = deliver(tmp_path, "other", P03_a=person(3), P04_a=stripped(4))
    screen(results, jobs=1)

    done = cli("bids", results, "-o", out, "--no-faces")

    assert sorted(each.name[:7] for each in out.glob("**/*.nii.gz")) == ["sub-P02", "sub-P04"]
    assert "may show a face: 0 of 2." in done.stderr
