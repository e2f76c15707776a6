"""Join the corpus, the fresh scans and the pictures into one label table, under today's labels.

    python -m benchmarks.naming.table ../shared labels.csv

writes the rows that may be trained on.
"""

import argparse
import csv
import zlib
from pathlib import Path

COLUMNS = ("path", "label", "also", "subject", "study", "fold", "scored", "set", "use", "what")

# The corpus calls these `unknown`. The first word that its description holds gives the label,
# and another that is no error. A phantom's or a prostate's localizer is both.
_BY_DESCRIPTION = {
    "M0": ("ASL", ""),
    "mask": ("mask", ""),
    "localizer": ("non-head", "localizer"),
    "noise": ("unknown", ""),
    "brain FA": ("FA", "map"),
    "brain PET": ("PET", ""),
    "brain SPECT": ("SPECT", ""),
    "brain fieldmap": ("fieldmap", "phase"),
    "brain phase": ("phase", ""),
    "brain": ("map", ""),
    "phase": ("non-head", "phase"),
    "-map": ("non-head", "map"),
    " FA": ("non-head", "FA"),
    "": ("non-head", ""),
}

# Pictures that plainly show something else than their source says, such as a head for `non-head`.
# This is model-labelled. They are not trained on, but are scored by the source's label.
_MISLABELLED = (
    *(199, 423, 448, 466, 518, 707, 745, 775, 881, 905, 995, 1059, 1091, 1317, 1830, 1853),
    *(2144, 2181, 2234, 2298, 2378, 2384, 2388, 2461, 2703, 2985, 3177, 3335, 3567, 3621, 3739),
)


def rows(shared: Path) -> list[dict[str, str]]:
    """Return every row of the three sets. A study, or a group of pictures, lies in one fold.

    `usual` is no for the corpus's rows that it does not count in accuracy, such as an M0 image.
    """
    corpus, fresh, pictures = (_read(shared, name) for name in ("corpus", "fresh", "pictures"))
    for row in corpus:
        row["usual"] = "yes" if row["expect"] == "label" else "no"
        if row["usual"] == "no":
            word = next(word for word in _BY_DESCRIPTION if word in row["what"])
            row["label"], row["also"] = _BY_DESCRIPTION[word]
    folds = {row["study"]: row["fold"] for row in corpus}
    for row in fresh:
        row["fold"] = folds.get(row["study"], str(zlib.crc32(row["study"].encode()) % 3))
        row["usual"] = "yes"
        row["subject"] = f"{row['study']} {row['subject']}"
    for row in pictures:
        row |= {"usual": "yes", "what": "picture", "subject": f"picture {row['group']}"}
        # A tenth is kept from all training and tuning, to measure the finished model.
        row["use"] = "train" if zlib.crc32(row["group"].encode()) % 10 else "measure"
        if int(Path(row["path"]).stem) in _MISLABELLED:
            row["use"] = "score"
    return corpus + fresh + pictures


def write(rows: list[dict[str, str]], file: Path) -> Path:
    """Write rows as a label table."""
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, [*COLUMNS, "usual"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return file


def for_training(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """Leave out the rows that are only for measuring."""
    return [row for row in rows if row["use"] == "train"]


def _read(shared: Path, name: str) -> list[dict[str, str]]:
    folder = (shared / name).absolute()
    with (folder / "labels.csv").open(newline="", encoding="utf-8") as stream:
        defaults = {"set": name, "use": "train", "scored": "yes", "also": ""}
        return [
            defaults | row | {"path": str(folder / row["path"])} for row in csv.DictReader(stream)
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    write(for_training(rows(arguments.shared)), arguments.out)
