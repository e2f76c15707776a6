"""The tissues of a simulated head, and their physical properties."""

from enum import IntEnum

import numpy as np


class Tissue(IntEnum):
    """Values up to MARROW are those of the tissue maps. The rest are added at random."""

    AIR = 0
    WHITE = 1
    CORTEX = 2
    VENTRICLE = 3
    CSF = 4
    STRIATUM = 5
    THALAMUS = 6
    PALLIDUM = 7
    CEREBELLUM = 8
    LESION = 9
    PLEXUS = 10
    ARTERY = 11
    VEIN = 12
    EYE = 13
    MUSCLE = 14
    MUCOSA = 15
    SKIN = 16
    BONE = 17
    MARROW = 18
    FAT = 19
    DURA = 20
    SMALL_ARTERY = 21
    SMALL_VEIN = 22
    DEEP_VEIN = 23
    TUMOUR = 24
    NECROSIS = 25
    OEDEMA = 26
    INFARCT = 27
    BLEED = 28  # Fresh blood, or the iron that it leaves.
    CLOT = 29  # Subacute blood.


T = Tissue
GREY = [T.CORTEX, T.STRIATUM, T.THALAMUS, T.PALLIDUM, T.CEREBELLUM]
BRAIN = [T.WHITE, T.LESION, *GREY]
FLUID = [T.VENTRICLE, T.CSF, T.EYE]
ARTERIES = [T.ARTERY, T.SMALL_ARTERY]
VEINS = [T.VEIN, T.SMALL_VEIN, T.DEEP_VEIN]
VESSELS = [*ARTERIES, T.VEIN, T.SMALL_VEIN]
FATTY = [T.FAT, T.MARROW]
OUTSIDE = [T.MUSCLE, T.MUCOSA, T.SKIN, T.BONE, *FATTY]
DISEASE = [T.LESION, T.TUMOUR, T.NECROSIS, T.OEDEMA, T.INFARCT, T.BLEED, T.CLOT]

# Round typical values: proton density, T1 at 1.5 T, T2 and T2* in ms, diffusivity in um^2/ms,
# Hounsfield units, and glucose uptake or blood flow relative to cortex.
_PROPERTIES = {
    T.AIR: (0.00, 1000, 50, 20, 0.0, -1000, 0.0),
    T.WHITE: (0.69, 620, 74, 52, 0.72, 27, 0.28),
    T.CORTEX: (0.82, 1050, 92, 60, 0.86, 38, 1.0),
    T.VENTRICLE: (1.00, 4000, 1800, 400, 3.0, 6, 0.02),
    T.CSF: (0.97, 3800, 1200, 220, 2.7, 11, 0.06),
    T.STRIATUM: (0.81, 930, 78, 45, 0.72, 37, 1.05),
    T.THALAMUS: (0.77, 810, 79, 52, 0.75, 34, 0.95),
    T.PALLIDUM: (0.75, 720, 60, 30, 0.72, 32, 0.5),
    T.CEREBELLUM: (0.80, 950, 90, 58, 0.72, 37, 0.78),
    T.LESION: (0.86, 1000, 145, 85, 1.2, 20, 0.22),
    T.PLEXUS: (0.82, 1350, 150, 65, 1.8, 40, 0.3),
    T.ARTERY: (0.85, 1400, 150, 55, 2.0, 42, 0.2),
    T.VEIN: (0.85, 1400, 90, 24, 2.0, 46, 0.2),
    T.EYE: (1.00, 3800, 1200, 200, 3.0, 10, 0.03),
    T.MUSCLE: (0.68, 920, 44, 27, 1.4, 48, 0.11),
    T.MUCOSA: (0.82, 1000, 105, 35, 1.4, 38, 0.22),
    T.SKIN: (0.60, 600, 58, 22, 1.0, 25, 0.09),
    T.BONE: (0.08, 600, 40, 10, 0.5, 1150, 0.05),
    T.MARROW: (0.58, 380, 85, 13, 0.3, 650, 0.07),
    T.FAT: (0.95, 270, 105, 28, 0.1, -90, 0.06),
    T.DURA: (0.45, 900, 55, 28, 1.4, 55, 0.08),
    T.SMALL_ARTERY: (0.88, 1600, 170, 65, 2.2, 28, 0.3),
    T.SMALL_VEIN: (0.88, 1600, 130, 24, 2.2, 28, 0.3),
    T.DEEP_VEIN: (0.72, 720, 78, 22, 0.8, 29, 0.3),
    T.TUMOUR: (0.87, 1200, 120, 68, 1.0, 38, 0.9),
    T.NECROSIS: (0.94, 1900, 320, 130, 2.2, 16, 0.08),
    T.OEDEMA: (0.87, 1150, 170, 95, 1.5, 19, 0.2),
    T.INFARCT: (0.86, 1000, 120, 70, 0.38, 21, 0.15),
    T.BLEED: (0.80, 850, 42, 8, 0.6, 68, 0.08),
    T.CLOT: (0.92, 330, 140, 60, 0.7, 52, 0.08),
}
_COLUMNS = np.array([_PROPERTIES[tissue] for tissue in Tissue]).T
DENSITY, T1_MS, T2_MS, T2_STAR_MS, DIFFUSIVITY, HOUNSFIELD, UPTAKE = _COLUMNS
