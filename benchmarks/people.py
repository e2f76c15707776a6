"""How well people and visits are read from made-up layouts, and what assigning them costs.

python -m benchmarks.people [SCANS]
"""

import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from itertools import combinations, product
from pathlib import Path

from scansift.catalogue.subjects import assign_subjects
from tests.catalogue.archives import Archive

# Each path is followed by its person's letter and visit's number.
LAYOUTS = """
sub01/t1=a sub01/flair=a sub02/t1=b
Subject_01/Session_1/T1=a1 Subject_01/Session_2/T1=a2 Subject_02/Session_1/T1=b1
MS001/Y0/t1=a1 MS001/Y1/t1=a2 MS001/Y1/flair=a2 MS002/Y0/t1=b1
EGD-0001/1_T1/NIFTI/T1=a EGD-0001/3_T2/NIFTI/T2=a EGD-0002/1_T1/NIFTI/T1=b
CC110033/anat/CC110033_T1w=a CC110033/anat/CC110033_T2w=a CC110037/anat/CC110037_T1w=b
A00028185/20090101/mprage_0002/anat=a1 A00028185/20100101/mprage_0003/anat=a2 A00028246/20090101/mprage_0002/anat=b1
NDAR_INV00X2TBWJ/baseline_year_1_arm_1/t1=a1 NDAR_INV00X2TBWJ/2_year_follow_up_y_arm_1/t1=a2 NDAR_INV01AJ15N9/baseline_year_1_arm_1/t1=b1
miriad_188_AD_M/miriad_188_AD_M_01_MR_1/miriad_188_AD_M_01_MR_1=a1 miriad_188_AD_M/miriad_188_AD_M_02_MR_1/miriad_188_AD_M_02_MR_1=a2 miriad_189_AD_M/miriad_189_AD_M_01_MR_1/miriad_189_AD_M_01_MR_1=b1
KKI2009-01-MPRAGE=a KKI2009-01-FLAIR=a KKI2009-02-MPRAGE=b
Mets_005/t1_pre=a Mets_005/flair=a Mets_005/bravo=a Mets_009/t1_pre=b
vs_gk_1/vs_gk_t1_refT1=a vs_gk_1/vs_gk_t2_refT1=a vs_gk_2/vs_gk_t1_refT1=b
Case1/MRI/Case1-T1=a Case1/MRI/Case1-FLAIR=a Case2/MRI/Case2-T1=b
R001/sub-r001s001/ses-1/anat/sub-r001s001_ses-1_T1w=a1 R002/sub-r002s001/ses-1/anat/sub-r002s001_ses-1_T1w=b1
Zurich/ZH-07/12m/t1=a1 Zurich/ZH-07/24m/t1=a2 Zurich/ZH-08/12m/t1=b1 Bern/BE-01/12m/t1=c1
centre_1/pt_1/t1=a centre_1/pt_2/t1=b centre_2/pt_1/t1=c
baseline/GB01_t1=a1 baseline/GB02_t1=b1 followup/GB01_t1=a2
GB01/T1/baseline=a1 GB01/T1/month6=a2 GB01/T2/baseline=a1 GB02/T1/baseline=b1
2023-01-09/GB01/t1=a1 2023-01-09/GB02/t1=b1 2023-04-03/GB01/t1=a2
batch_1/GB01/V1/t1=a1 batch_2/GB01/V1/t2=a1 batch_2/GB01/V2/t1=a2 batch_2/GB02/V1/t1=b1
GB01_V1.zip/t1=a1 GB01_V2.zip/t1=a2 GB02_V1.zip/t1=b1
GB01-03.02.2021/t1=a1 GB01-05.08.2021/t1=a2 GB02-04.02.2021/t1=b1
tumour/mueller/t1=a tumour/mueller/t2=a tumour/schmidt/t1=b stroke/weber/t2=c
van_der_berg_T1=a van_der_berg_T2=a de_vries_T1=b
张伟/t1=a 张伟/t2=a 李娜/t1=b
paciente01/inicial/t1=a1 paciente01/control/t1=a2 paciente02/inicial/t1=b1
T1_GB01_V1=a1 T1_GB01_V2=a2 T2_GB01_V1=a1 T1_GB02_V1=b1
GB01/s003a1001=a GB01/s004a1001=a GB02/s003a1001=b GB02/s005a1001=b
mouse/GB01/t1=a mouse/GB01/old/t1=a mouse/GB02/t1=b
0001/0001_01/t1=a1 0001/0001_02/t1=a2 0002/0002_01/t1=b1
RHUH-0001/0/RHUH-0001_0_t1=a1 RHUH-0001/1/RHUH-0001_1_t1=a2 RHUH-0002/0/RHUH-0002_0_t1=b1
"""  # noqa: E501


def reading(archive, truths):
    pairs = list(combinations(zip(archive.assignment.values(), truths, strict=True), 2))
    if any(one.person == other.person and a[0] != b[0] for (one, a), (other, b) in pairs):
        return "wrongly joined"
    own = [(one, other, a == b) for (one, a), (other, b) in pairs if a[0] == b[0]]
    if any(one.person != other.person for one, other, _ in own):
        return "kept apart"
    right = all((one.session == other.session) == same for one, other, same in own)
    return "read rightly" if right else "visits wrong"


def outcome(layout):
    paths, truths = zip(*(each.split("=") for each in layout.split()), strict=True)
    archive = Archive("/data").scan("glioma", " ".join(f"{path}.nii.gz" for path in paths))
    found = reading(archive, truths)
    if found != "kept apart":
        return found
    pattern = archive.suggested()
    works = pattern and reading(archive.scan("glioma", "", pattern=pattern), truths)
    return f"kept apart, with {'a' if works == 'read rightly' else 'no'} working pattern"


def deliver(archive, root, people, *, trace=False):
    """Assign 20 scans of each person, and return the CPU time or the most memory that it took."""
    visits, series = ("baseline", "M3", "M6", "M9", "EOT"), ("t1", "t2", "flair", "dwi")
    with archive.db.transaction():
        for n, visit, name in product(people, visits, series):
            archive.add(root, f"site{n % 20}/GB{n:05}/{visit}/{name}.nii.gz")
        if trace:
            tracemalloc.start()
        start = time.process_time()
        assign_subjects(archive.db, roots=[str(archive.top / root)])
        cost = f"{time.process_time() - start:.2f} s of CPU"
        if trace:
            cost = f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB of Python's memory at most"
            tracemalloc.stop()
        archive.db.run("UPDATE rows SET dirty = 0, arrived = 0 WHERE dirty")
    return f"{20 * len(people):,} scans take {cost}"


def main(scans=100_000):
    outcomes = {layout: outcome(layout) for layout in LAYOUTS.strip().splitlines()}
    for found, count in Counter(outcomes.values()).most_common():
        print(f"{count} of {len(outcomes)} layouts: {found}")
        for layout in outcomes if found != "read rightly" else ():
            if outcomes[layout] == found:
                print(f"  {layout.split('=')[0]}")
    with tempfile.TemporaryDirectory() as folder:
        for count in (300, 10_000):
            archive = Archive("/trial", Path(folder, f"{count}.sqlite"))
            print(deliver(archive, "batch1", range(count // 20), trace=True))
        archive, people = Archive("/trial", Path(folder, "large.sqlite")), scans // 20
        print(deliver(archive, "batch1", range(people)))
        print("After them,", deliver(archive, "batch2", range(people, people + 5)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
