"""Make the template from tissue maps: `python -m benchmarks.screening.fit.template ../shared`."""

import argparse
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from scansift.screening import template
from scansift.screening.grids import Grid

EYE = 13
VALUES = {
    "white": (1, 7, 9),
    "grey": (2, 5, 6, 8),
    "ventricles": (3, 10),
    "fluid": (4,),
    "skull": (17, 18),
    "eyes": (EYE,),
    "soft": (11, 12, 14, 15, 16),
}
BRAIN = VALUES["white"] + VALUES["grey"] + VALUES["ventricles"]
# The eyes lie this far below the brain's centre when the line through the commissures is level.
EYES_BELOW_DEGREES = 27
SCALP_MM, FACE_FROM_MM, CORD_FROM_MM = 30, 25, 80


def frame(labels):
    """Return the brain's centre, the head's axes, and the brain's deviation along each."""
    brain, eyes = np.argwhere(np.isin(labels, BRAIN)), np.argwhere(labels == EYE)
    centre = brain.mean(axis=0)
    left, right = (eyes[(eyes[:, 0] > eyes[:, 0].mean()) == side].mean(axis=0) for side in (0, 1))
    angle = np.radians(EYES_BELOW_DEGREES)
    found = np.array([right - left, (left + right) / 2 - centre])
    found /= np.linalg.norm(found, axis=1, keepdims=True)
    wanted = [[1, 0, 0], [0, np.cos(angle), -np.sin(angle)]]
    axes = Rotation.align_vectors(found, wanted)[0].as_matrix()
    return centre, axes, ((brain - centre) @ axes).std(axis=0)


def beyond(positions_mm, edge_mm):
    """A soft step, since a sharp edge within one tissue would hold a head in place."""
    return np.clip(0.5 + (positions_mm - edge_mm) / 24, 0, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds heads/")
    files = sorted((parser.parse_args().shared / "heads").glob("*.nii.gz"))
    heads = [np.ascontiguousarray(nibabel.load(file).dataobj) for file in files]
    frames = [frame(labels) for labels in heads]
    mean_size = np.mean([size for *_, size in frames], axis=0)
    fine = Grid(np.zeros([2 * side for side in template.SHAPE]), np.full(3, template.VOXEL_MM / 2))
    points = fine.positions_mm(fine.values == 0) - template.CENTRE_MM[:, None]
    sums, seen = np.zeros((len(VALUES), points.shape[1])), np.zeros(points.shape[1])
    for labels, (centre, axes, size) in zip(heads, frames, strict=True):
        places = axes @ (points * (size / mean_size)[:, None]) + centre[:, None]
        found = ndimage.map_coordinates(labels, places, order=0)
        in_view = places[2] > 4  # Some maps end at the nose.
        sums += np.array([np.isin(found, each) for each in VALUES.values()]) * in_view
        seen += in_view
    shares = (sums / np.maximum(seen, 1)).reshape(-1, *fine.shape)
    shares = (shares + shares[:, ::-1]) / 2
    tissues = dict(zip(VALUES, shares, strict=True))

    _, forward, up = points.reshape(3, *fine.shape)
    cord = tissues["white"] * beyond(-up, CORD_FROM_MM)
    tissues["white"] -= cord
    brain = sum(tissues[name] for name in template.BRAIN) > 0.5
    depth_mm = ndimage.distance_transform_edt(~brain, fine.spacing_mm)
    face = beyond(forward, FACE_FROM_MM) * beyond(-up, 15) * (depth_mm > 6)
    scalp = beyond(up, -45) * (depth_mm < SCALP_MM)
    soft = tissues.pop("soft")
    tissues["face"] = (soft + tissues["skull"]) * face
    tissues["skull"] *= 1 - face
    tissues["scalp"] = soft * (1 - face) * scalp
    tissues["neck"] = soft * (1 - face) * (1 - scalp) + cord
    coarse = [
        Grid(tissues[name], fine.spacing_mm).coarsened(template.VOXEL_MM)
        for name in template.TISSUES
    ]
    stored = np.stack([each.values for each in coarse], axis=-1)
    np.savez_compressed(template.SHIPPED, tissues=(stored * 255 + 0.5).astype(np.uint8))


if __name__ == "__main__":
    main()
