"""Scan damaged files of each kind one by one, and report any that get past the readers.

    python -m benchmarks.fuzz

A failure is an exception, a missing row, a scan that takes over ten seconds, a file that was cut
short but gives no error, or one with a checksum that gives no error and other voxels.
"""

import argparse
import gzip
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import gdcm
import nibabel
import nrrd
import SimpleITK
from pydicom import uid

from scansift.api.scanning import scan_with
from scansift.judge.model import Model
from scansift.runner import Runner
from tests import builders

HANG_S = 10
HEADER_BYTES = 1200
EXTREMES = [
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\xc0\x7f",
    b"\xff\x7f",
    b"\1\0",
]
EXTREMES += [b"nan ", b"1e99", b"-1", b"\\\\", b"\xfe\xff\0\xe0", b"\xfe\xff\xdd\xe0", b"SQ", b"UN"]
CODECS = ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless", "RLELossless"]


def write_originals(root):
    """Make a folder for each kind of input, and return the file in each that is to be damaged."""
    data, series = builders.phantom((40, 44, 3)), builders.phantom((40, 44, 4, 2))

    def classic(name, **tags):
        return builders.write_dicom_series(root / name, data, **tags)[1]

    files = [
        classic("explicit", RescaleSlope=2, ReferencedImageSequence=[builders.dataset(Rows=1)]),
        classic("implicit", TransferSyntaxUID=uid.ImplicitVRLittleEndian),
        classic("deflated", TransferSyntaxUID=uid.DeflatedExplicitVRLittleEndian),
        *(compress(classic(codec), codec) for codec in CODECS),
        builders.write_enhanced_dicom(root / "enhanced/a.dcm", series),
        builders.write_mosaic(root / "mosaic", builders.phantom((32, 32, 8))),
        builders.write_nifti(root / "nifti/a.nii", data),
        builders.write_nifti(root / "gzip/a.nii.gz", series),
        builders.write_nifti(root / "before gzip/a.nii.gz", series, qform_code=1, sform_code=0),
        builders.write_nifti(root / "nifti-2/a.nii", data),
    ]
    nibabel.Nifti2Image(data.astype("f4"), builders.AXIAL).to_filename(files[-1])
    for name in "metaimage", "nrrd":
        (root / name).mkdir()
    files += [root / "metaimage/a.mha", root / "nrrd/a.nrrd"]
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(data.T), files[-2], useCompression=True)
    nrrd.write(str(files[-1]), series, {"spacings": [3, 3, 5, 1]})
    for name in "explicit", "nifti":
        (root / f"zip of {name}").mkdir()
        files.append(builders.write_zip(root / f"zip of {name}/a.zip", root / name))
    return files


def compress(path, codec):
    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, codec)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    return path


def damage(content, chance):
    """Return damaged bytes and how they were made. Most damage is aimed at headers."""
    how = chance.choice(["cut", "flip", "flip", "extreme", "extreme", "splice"])
    if how == "cut":
        return content[: chance.randrange(len(content) - 16)], how
    damaged = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 8])):
        near = chance.randrange(min(HEADER_BYTES, len(damaged)))
        at = chance.choice([near, near, near, len(damaged) - 1 - near // 4])
        at = chance.choice([at, at, at, chance.randrange(len(damaged))])
        if how == "flip":
            damaged[at] ^= 1 << chance.randrange(8)
        elif how == "extreme":
            value = chance.choice(EXTREMES)
            damaged[at & ~1 : (at & ~1) + len(value)] = value
        else:
            damaged[at : at + chance.randrange(40)] = chance.randbytes(chance.randrange(40))
    return bytes(damaged), how


def fault(kind, how, rows, sound, seconds):
    """Say what is wrong with the rows of one damaged input, if anything is."""
    flagged = any(row.status in ("error", "skipped") for row in rows)
    if seconds > HANG_S:
        return f"took {seconds:.0f} s"
    if not rows or any("Reading it failed" in (row.reason or "") for row in rows):
        return f"no row, or an exception on the worker: {[row.reason for row in rows]}"
    if how == "cut" and not flagged:
        return "cut short, but no error"
    checksummed = kind == "gzip" or kind == "zip of nifti"
    if checksummed and not flagged and rows[0].embedding.fingerprint != sound:
        return "other voxels, but no error"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    root, model = Path(tempfile.mkdtemp(prefix="scansift-fuzz-")), Model.load(None)
    originals = {file: file.read_bytes() for file in write_originals(root)}
    counts, slowest = Counter(), 0
    with Runner(jobs=1, cache=False) as runner:
        sound = {
            f: scan_with(runner, [f.parent], model)[0].embedding.fingerprint for f in originals
        }
        for number in range(options.files):
            chance = random.Random(f"{options.seed} {number}")
            file, content = chance.choice(list(originals.items()))
            kind = file.parent.name
            damaged, how = damage(
                gzip.decompress(content) if kind == "before gzip" else content, chance
            )
            file.write_bytes(gzip.compress(damaged, 1) if kind == "before gzip" else damaged)
            start = time.perf_counter()
            rows = scan_with(runner, [file.parent], model)
            slowest = max(slowest, seconds := time.perf_counter() - start)
            counts["gave an error row"] += any(row.status == "error" for row in rows)
            counts["crashed a decoder"] += any("crash" in (row.reason or "") for row in rows)
            if found := fault(kind, how, rows, sound[file], seconds):
                counts["failed"] += 1
                print(
                    f"{shutil.copytree(file.parent, root / str(number))} ({kind}, {how}): {found}"
                )
    print(
        f"{options.files} files: {dict(counts)}; {counts['failed']} failed; slowest {slowest:.1f} s"
    )
    if counts["failed"]:
        sys.exit(1)
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
