"""A table of subjects, where several sites number their people alike."""

import pytest

from scansift.errors import ScansiftError
from tests.catalogue.archives import Archive

TREES = {
    "folders": ("{site}/{subject}", "leeds/001/t1.nii", "york/001/t1.nii"),
    "file names": ("{site}_{subject}_*", "leeds_001_t1.nii", "york_001_t1.nii"),
}
HEADER = "source,subject,site "


class Trial:
    def __init__(self, folder, pattern, leeds, york):
        self.archive, self.pattern, self.files = Archive(folder), pattern, [leeds, york]

    def scan(self, table=None, sites=2):
        scans = " ".join(self.files[:sites])
        return self.archive.scan("in", scans, pattern=self.pattern, table=table and HEADER + table)


@pytest.fixture(params=TREES)
def trial(request, tmp_path):
    return Trial(tmp_path, *TREES[request.param])


@pytest.mark.parametrize("table", ["001,L1,Leeds 001,Y1,York", "leeds/001,L1, york/001,Y1,"])
def test_a_rows_site_says_which_subject_it_names(trial, table):
    archive = trial.scan(table)

    assert archive.all("subject") == ["L1", "Y1"]
    assert "matched nobody" not in archive.said


def test_a_later_table_for_the_other_site_keeps_the_first_ones_name(trial):
    trial.scan("001,L1,Leeds")

    assert trial.scan("001,Y1,York").all("subject") == ["L1", "Y1"]


@pytest.mark.parametrize("table", ["001,L1,", "001,L1,Leeds"])
def test_a_namesake_who_comes_later_does_not_take_a_rows_name(trial, table):
    trial.scan(table, sites=1)

    assert trial.scan().all("subject") == ["L1", "001"]
    assert trial.scan(table).all("subject") == ["L1", "001"]


def test_a_row_that_could_name_either_names_neither_and_is_listed(trial):
    archive = trial.scan("001,L1,")

    assert archive.all("subject") == ["001", "001"]
    assert "Row 2 of the table of subjects matched nobody. Several sites" in archive.said


def test_an_exclusion_is_for_its_own_site_and_can_be_taken_back(trial):
    assert trial.scan("001,exclude,York").all("excluded") == [False, True]
    assert trial.scan("001,exclude,Leeds").all("excluded") == [True, True]
    assert trial.scan("001,001,York").all("excluded") == [True, False]


def test_an_exclusion_by_a_subject_that_a_table_gave_is_for_its_own_site(trial):
    trial.scan("leeds/001,7,Leeds york/001,7,York")

    assert trial.scan("7,exclude,York").all("excluded") == [False, True]


@pytest.mark.parametrize("site", ["", "Bath"])
def test_an_exclusion_that_could_mean_either_is_refused(trial, site):
    with pytest.raises(ScansiftError, match="001 is a subject at several sites: leeds, york"):
        trial.scan(f"001,exclude,{site}")


def test_one_subject_at_two_sites_is_one_person_only_with_one_site(trial):
    archive = trial.scan("leeds/001,P1, york/001,P1,")

    assert archive.people() == 2
    assert "gives the subject P1 to people at several sites" in archive.said
    assert trial.scan("leeds/001,P1,leeds york/001,P1,leeds").people() == 1
