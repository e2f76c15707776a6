"""What a file's name says of it."""

import re

IMAGES = {
    ".nii": "nifti", ".nii.gz": "nifti", ".hdr": "analyze", ".hdr.gz": "analyze", ".mgh": "mgh",
    ".mgz": "mgh", ".mnc": "minc", ".mnc.gz": "minc", ".par": "parrec", ".nrrd": "nrrd",
    ".nhdr": "nrrd", ".mha": "metaimage", ".mhd": "metaimage", ".head": "afni", ".npy": "npy",
    ".png": "picture", ".jpg": "picture", ".jpeg": "picture", ".tif": "picture", ".tiff": "picture",
}  # fmt: skip
# Headers, and the files that may hold their voxels.
_PAIRS = (
    ((".hdr", ".hdr.gz"), (".img", ".img.gz")),
    ((".par",), (".rec",)),
    ((".head",), (".brik", ".brik.gz", ".brik.bz2")),
    ((".nhdr", ".mhd"), (".raw", ".raw.gz", ".raw.bz2", ".zraw")),
)
PAYLOADS = {payload: headers for headers, payloads in _PAIRS for payload in payloads}
_OTHER_HALVES = PAYLOADS | {header: payloads for headers, payloads in _PAIRS for header in headers}
DESCRIBING = (".json", ".bval")
DICOMS = (".dcm", ".ima", ".dicom")

_SUFFIX = re.compile(r"\.[a-z0-9_]+(\.gz|\.bz2)?$", re.IGNORECASE)
_SIDECARS = frozenset({".json", ".bval", ".bvec", ".bvals", ".bvecs", ".mat", ".tsv", ".tsv.gz"})
_DOCUMENTS = frozenset({
    ".txt", ".md", ".rst", ".csv", ".xlsx", ".xls", ".pdf", ".doc", ".docx", ".html", ".xml",
    ".yml", ".yaml", ".toml", ".log", ".jsonl", ".cff", ".ini", ".inf", ".md5", ".sha256",
})  # fmt: skip
_DOCUMENT_NAMES = ("readme", "license", "licence", "changes", "version", "lockfile")
_SYSTEM_NAMES = frozenset({".ds_store", "thumbs.db", ".bidsignore", ".gitignore", ".gitattributes"})


def split_suffix(path: str) -> tuple[str, str]:
    """Split `a/B.NII.GZ` into `a/B` and `.nii.gz`."""
    found = _SUFFIX.search(path)
    return (path[: found.start()], found[0].lower()) if found else (path, "")


def with_stack_number(path: str, number: int) -> str:
    """Add `#2`, `#3` and so on to the paths of further stacks that begin in one file."""
    return path if number == 1 else f"{path}#{number}"


def without_stack_number(path: str) -> str:
    """Take a stack's number, such as `#2`, off the end of a path."""
    return re.sub(r"#\d+$", "", path)


def companion_suffixes(suffix: str) -> list[str]:
    """List what may lie beside an image under the same stem: its other half, and sidecars."""
    if suffix not in IMAGES and suffix not in PAYLOADS:
        return []
    return [*other_halves(suffix), *DESCRIBING]


def other_halves(suffix: str) -> tuple[str, ...]:
    """List the suffixes that a header's voxels may have, or the header of a file of voxels."""
    return _OTHER_HALVES.get(suffix, ())


def is_system_file(name: str) -> bool:
    """Tell what macOS, Windows and git leave behind. `._x.nii` holds x's icon, not a scan."""
    return name.startswith("._") or name.lower() in _SYSTEM_NAMES


def counted_as(name: str) -> str | None:
    """Return the plural noun under which a file is counted, if it gets no row."""
    name = name.lower()
    suffix = split_suffix(name)[1]
    if suffix in _SIDECARS or name in ("bvals", "bvecs"):
        return "sidecars"
    if suffix in _DOCUMENTS or (not suffix and name.startswith(_DOCUMENT_NAMES)):
        return "documents"
    return None
