from scansift.classes import CLASSES, CORE, LABELS, proper_label
from scansift.records import UNKNOWN


def test_the_thirteen_classes_come_first_and_unknown_last():
    assert LABELS[:13] == CORE
    assert LABELS[-1] == UNKNOWN


def test_every_label_is_its_own_spelling_in_any_case():
    assert [proper_label(label.swapcase()) for label in LABELS] == list(LABELS)


def test_usual_spellings_mean_the_built_in_label():
    meant = {
        "T1-weighted": "T1w",
        "T1 + C": "T1w-post",
        "T2 Flair": "FLAIR",
        "T2*": "SWI",
        "fMRI": "BOLD",
        "Localiser": "localizer",
        "field map": "fieldmap",
        "X ray": "X-ray",
        "Tau  PET": "Tau PET",
    }

    assert {typed: proper_label(typed) for typed in meant} == meant


def test_a_taught_class_keeps_its_spelling():
    assert proper_label("scout", ["Scout"]) == "Scout"


def test_only_built_in_labels_are_outranked():
    assert {label for each in CLASSES.values() for label in each.outranks} <= set(LABELS)
