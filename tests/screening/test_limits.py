from scansift.screening import limits
from scansift.screening.checks import CHECKS
from scansift.screening.measures import MEASURES


def test_every_check_has_a_tolerance_and_every_limit_names_a_measure():
    named = {*limits.VISIBLE_FROM, *limits.DEGRADATIONS, *limits.REFERENCE_FREE}

    assert set(limits.TOLERANCES) == set(CHECKS)
    assert named <= {*MEASURES, "motion"}


def test_measures_keep_the_order_in_which_profiles_store_them():
    faces = [f"{end}_{axis}" for axis in ("slice", "row", "column") for end in ("first", "last")]

    assert list(MEASURES) == [
        *("lack_of_structure", "slice_gap", "row_gap", "column_gap", "truncation"),
        *(f"off_centre_{face}" for face in faces),
        *(f"cut_off_{face}" for face in faces),
        *("air_noise", "tissue_noise", "ghosting", "blur"),
    ]
