"""The hand-set limits on the measures, each on its measure's own scale.

There are three tables, since a limit depends on what a scan is compared with: references, the best
of the scans that might become references, or nothing.
"""

from typing import NamedTuple

from scansift.screening.measures import FACES


class Tolerance(NamedTuple):
    """How much good scans are taken to vary in one check against references.

    Attributes:
        min_spread: The least standard deviation, however alike the references are.
        tail: How far good scans stray, as a multiple of how far a normal distribution does.
        by_site: Whether the good scans of different sites differ widely.
    """

    min_spread: float
    tail: float = 1
    by_site: bool = False


TOLERANCES = {
    "lack_of_structure": Tolerance(0.2),
    "slice_gap": Tolerance(0.05),
    "row_gap": Tolerance(0.13),
    "column_gap": Tolerance(0.13),
    "truncation": Tolerance(0.24),
    **{f"off_centre_{face}": Tolerance(0.035) for face in FACES},
    **{f"cut_off_{face}": Tolerance(0.2) for face in FACES},
    "air_noise": Tolerance(0.1, by_site=True),
    "tissue_noise": Tolerance(0.1, by_site=True),
    "ghosting": Tolerance(0.11, by_site=True),
    "blur": Tolerance(0.18, by_site=True),
    "other_plane": Tolerance(0.05),
    "resliced": Tolerance(0.07),
    "upside_down": Tolerance(0.05),
    "motion_projection": Tolerance(0.035, by_site=True),
    "motion": Tolerance(0.2, by_site=True),
    # Anatomy and disease make some good scans unlike all others, hence the long tails.
    "embedding_distance": Tolerance(0.06, tail=1.35),
    "contrast": Tolerance(0.1, tail=1.35),
    "levels": Tolerance(0.3, tail=1.35),
    "texture": Tolerance(0.1, tail=1.35, by_site=True),
    "layout": Tolerance(0.15, tail=1.35, by_site=True),
    "visible_air_noise": Tolerance(0.1),
    "visible_ghosting": Tolerance(0.11, tail=0.85),
    "visible_blur": Tolerance(0.15),
}

VISIBLE_FROM = {"air_noise": -4.1, "ghosting": -3.5, "blur": 0}
"""The `visible_` checks raise lower values to these, since sites differ in what nobody can see."""


class Degradation(NamedTuple):
    """When a scan has too much of an artefact to be a reference.

    Attributes:
        artefact: Its name in the warning.
        margin: How much more than the best scans makes a scan suspect.
        floor: No value up to this is suspect, since nobody would see it.
        floor_across_protocols: The same where its protocol has too few scans to compare it with.
        adapts: Whether the margin grows where the best scans themselves differ widely.
    """

    artefact: str
    margin: float
    floor: float
    floor_across_protocols: float
    adapts: bool = False


# Blur hides noise, and noise hides ghosts, so each is sought among what the one before has left.
DEGRADATIONS = {
    "blur": Degradation("blur", 0.7, 0.3, 0.6),
    "air_noise": Degradation("noise", 0.4, -3.9, -3.7),
    "tissue_noise": Degradation("noise", 0.4, -3.6, -3.15),
    "ghosting": Degradation("ghosting", 0.55, -3.2, -2.8),
    "motion": Degradation("motion", 0.65, -3.5, -1.2, adapts=True),
}

REFERENCE_FREE = {
    "lack_of_structure": 2.0,
    "slice_gap": 0.4,
    "row_gap": 0.75,
    "column_gap": 0.75,
    "truncation": 0.7,
    "air_noise": -3.2,
    "ghosting": -2.6,
    "motion": -1.0,
}
"""Above these a scan is faulty with no references. Only the oddest good scans reach them."""
