"""Make a clinical picture grey and small."""

from pathlib import Path

from PIL import Image

HEAD_PX, OTHER_PX = 192, 144
NO_HEAD = ("non-head", "X-ray", "ultrasound")


def rebuild(row: dict[str, str], repository: Path, target: Path) -> None:
    """Write the row's picture as a JPEG file."""
    side = OTHER_PX if row["label"] in NO_HEAD else HEAD_PX
    with Image.open(repository / row["source_path"]) as original:
        grey = original.convert("L")
    grey.thumbnail((side, side))
    grey.save(target)
