"""What a file's name says of it."""

import re

IMAGES = {
    ".nii": "nifti", ".nii.gz": "nifti", ".hdr": "analyze", ".hdr.gz": "analyze", ".mgh": "mgh",
    ".mgz": "mgh", ".mnc": "minc", ".mnc.gz": "minc", ".par": "parrec", ".nrrd": "nrrd",
    ".nhdr": "nrrd", ".npy": "npy", ".png": "picture", ".jpg": "picture", ".jpeg": "picture",
    ".tif": "picture", ".tiff": "picture",
}  # fmt: skip
PAYLOADS = {
    ".img": "analyze", ".img.gz": "analyze", ".rec": "parrec", ".raw": "nrrd", ".raw.gz": "nrrd",
}  # fmt: skip
DESCRIBING = (".json", ".bval")
DICOMS = (".dcm", ".ima", ".dicom")

_SUFFIX = re.compile(r"\.[a-z0-9_]+(\.gz|\.bz2)?$", re.IGNORECASE)
_PAIRS = ((".hdr", ".hdr.gz", ".img", ".img.gz"), (".par", ".rec"), (".nhdr", ".raw", ".raw.gz"))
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
    """Tell apart the rows of the stacks that begin in one multi-frame file."""
    return path if number == 1 else f"{path}#{number}"


def without_stack_number(path: str) -> str:
    """Undo `with_stack_number`."""
    return re.sub(r"#\d+$", "", path)


def companion_suffixes(suffix: str) -> list[str]:
    """List what may lie beside an image under the same stem: its other half, and sidecars."""
    if suffix not in IMAGES and suffix not in PAYLOADS:
        return []
    halves = next((pair for pair in _PAIRS if suffix in pair), ())
    return [*(each for each in halves if (each in IMAGES) != (suffix in IMAGES)), *DESCRIBING]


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
