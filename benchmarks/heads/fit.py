"""Find the detail that many heads share: `python -m benchmarks.heads.fit ../shared`.

The patterns are the first principal components of the corpus's heads. Each head is first added to
its mirror image, which takes away most of what is a person's own. The heads are placed with the
patterns that ship, so each run refines those.
"""

import argparse
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.screening.cohorts import read_rows
from scansift.io import image_volume
from scansift.screening.brain_detail import COMMON
from scansift.screening.brain_fit import fitted_to_brain
from scansift.screening.features import PlacedScan
from scansift.screening.signature import Signature

PATTERNS, LEAST_COVERAGE = 12, 0.8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds corpus/")
    details = {}
    for row in read_rows(parser.parse_args().shared / "corpus"):
        head = PlacedScan.of(image_volume(nibabel.load(row["path"]))).head
        if row["expect"] == "label" and head and head.coverage() > LEAST_COVERAGE:
            found = Signature.with_common_detail(fitted_to_brain(head))
            symmetric = found.detail + found.mirrored().detail
            details[row["subject"], row["label"]] = symmetric / np.linalg.norm(symmetric)
    patterns = np.linalg.svd(list(details.values()), full_matrices=False).Vh[:PATTERNS]
    levels = np.round(patterns / np.abs(patterns).max(axis=1, keepdims=True) * 31)
    np.savez_compressed(COMMON, patterns=levels.astype(np.int8))
    print(f"From {len(details)} scans of {len({subject for subject, _ in details})} people")


if __name__ == "__main__":
    main()
