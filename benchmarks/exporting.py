"""Time `bids` on whole heads, and on visits of more and more scans.

    python -m benchmarks.exporting ../shared/dicom

CPU time counts the workers and dcm2niix. Each input is scanned first, with a cache of its own.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import markdown
from benchmarks.speed.heads import head
from benchmarks.speed.measure import measure
from tests import builders

SOURCE = Path(__file__).parents[1] / "src"


def cost(folder, scratch, runs, label=None):
    """Return the cheapest of several exports into a new folder, and how many scans it filed."""
    with TemporaryDirectory(dir=scratch) as work:
        env = {"PYTHONPATH": str(SOURCE), "SCANSIFT_CACHE_DIR": f"{work}/cache"}

        def scansift(*arguments):
            return measure(sys.executable, "-m", "scansift", *arguments, env=env, cwd=work)

        rows = scansift("scan", folder, "-o", "results", "--json").output.splitlines()
        options = ["--labels", "labels.csv"] if label else []
        lines = (f"{json.loads(row)['path']},{label}\n" for row in rows)
        Path(work, "labels.csv").write_text("path,label\n" + "".join(lines))
        costs = []
        for _ in range(runs):
            costs.append(scansift("bids", "results", "-o", "out", "--json", *options))
            shutil.rmtree(Path(work, "out"))
    best = min(costs, key=lambda each: each.cpu_s)
    return best, [json.loads(row)["action"] for row in best.output.splitlines()].count("filed")


def write_inputs(scratch, count):
    for number in range(count):
        data = head("T1w", (176, 256, 176), number)
        builders.write_nifti(scratch / f"nifti/sub-{number}/t1.nii.gz", data)
        builders.write_dicom_series(scratch / f"dicom/{number}", data, PatientID=f"P{number}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="The folders of real vendor DICOM.")
    parser.add_argument("--scans", type=int, default=20, help="How many whole heads to make up.")
    parser.add_argument("--visit", type=int, default=100, help="The scans of the smaller visit.")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        write_inputs(scratch, options.scans)
        inputs = {
            "Vendor DICOM": (options.folder.absolute(), None),
            f"{options.scans} T1w, DICOM": (scratch / "dicom", "T1w"),
            f"{options.scans} T1w, NIfTI": (scratch / "nifti", "T1w"),
        }
        for count in (options.visit, 8 * options.visit):
            for number in range(count):
                data = builders.phantom((16, 16, 8), number)
                builders.write_nifti(scratch / f"visit{count}/sub-01/{number}.nii", data)
            inputs[f"One visit of {count} small scans"] = (scratch / f"visit{count}", "T1w")
        rows = []
        for what, (folder, label) in inputs.items():
            best, filed = cost(folder, scratch, options.runs, label)
            rows.append([what, str(filed), f"{best.cpu_s:.1f}", f"{best.wall_s:.1f}"])
    headers = ["Input", "Filed", "CPU s", "Wall s"]
    print(markdown.table(headers, rows))


if __name__ == "__main__":
    main()
