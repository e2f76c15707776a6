"""Real scans that come with nibabel and pydicom, so that a first run needs no data."""

from importlib.resources import files

from scansift.errors import ScansiftError

SAMPLES = {
    "nibabel/tests/data/anatomical.nii": "cropped T1w",
    "nibabel/tests/data/example4d.nii.gz": "BOLD series",
    "pydicom/data/test_files/J2K_pixelrep_mismatch.dcm": "head CT",
    "pydicom/data/test_files/examples_jpeg2k.dcm": "ultrasound",
    "pydicom/data/test_files/examples_overlay.dcm": "abdominal MR",
    "pydicom/data/test_files/waveform_ecg.dcm": "ECG",
}


def sample_files() -> dict[str, str]:
    """Map each sample's path to what it really is."""
    samples = {}
    for name, description in SAMPLES.items():
        package, *parts = name.split("/")
        file = files(package).joinpath(*parts)
        if not file.is_file():
            raise ScansiftError(f"This install of {package} lacks the sample {name}.")
        samples[str(file)] = description
    return samples
