# ruff: noqa: RUF001
import pytest

from scansift.judge.contrast import Contrast, contrast_evidence
from scansift.judge.header import header_evidence
from tests.judge.headers import nifti, series, timed

SPIN_ECHO_T1 = timed("SE", 500, 10)
NO_AGENT = ["none", "N/A", "0.0 ml", "ohne", "OFF", "NO", "Saline", "20 ml NaCl 0.9%"]
NO_AGENT += ["ANONYMIZED", "REMOVED", "XXXX", "***"]
ENDINGS = {
    Contrast.GIVEN: "with contrast; mit KM; nach Kontrastmittel; avec injection; injecté; gado;"
    "con contraste; com contraste; con mdc; met contrast; med kontrast; z kontrastem; po CM;"
    "kontrastlı; ilaçlı; cu contrast; dengan kontras; tiêm thuốc; с контрастом; с КУ; з контрастом;"
    "με σκιαγραφικό; 增强; 增強掃描; 造影; 造影後; 조영증강; مع صبغة; با تزریق; עם חומר ניגוד;"
    "कंट्रास्ट के साथ; ฉีดสี; ＋Ｃ",
    Contrast.NOT_GIVEN: "without contrast; pre gad; unenhanced; ohne KM; nativ; sans injection;"
    "avant gado; sin contraste; sem contraste; senza mdc; zonder contrast; utan kontrast;"
    "bez kontrastu; kontrastsız; fără contrast; tanpa kontras; không tiêm thuốc; без контраста;"
    "без КУ; до контрастирования; χωρίς σκιαγραφικό; 平扫; 非增强; 造影前; 単純;"
    "造影剤なし; 조영 전; 비조영; بدون صبغة; بدون تزریق; ללא חומר ניגוד; बिना कंट्रास्ट; ไม่ฉีดสี",
    Contrast.OMITTED: "sag; post-op; pre-op; highContrast; 24cm; head injury; 轴位; аксиальная",
    Contrast.UNKNOWN: "pre and post; w/wo contrast; sans et avec injection; 平扫+增强",
}


@pytest.mark.parametrize("stated", ENDINGS)
def test_words_of_contrast_agent_are_understood_in_many_languages(stated):
    typed = [f"T1 {ending.strip()}" for ending in ENDINGS[stated].split(";")]

    assert {name: contrast_evidence(series(name)).stated for name in typed} == dict.fromkeys(
        typed, stated
    )


def test_t1_may_be_typed_in_cyrillic():
    assert contrast_evidence(series("Т1 ВИ")).stated is Contrast.OMITTED


@pytest.mark.parametrize(
    "scan",
    [
        series("Ax T1 SE"),
        *(series("Ax T1 SE", ContrastBolusAgent=tag) for tag in NO_AGENT),
        series("Ax T1 PRE", ContrastBolusAgent="Gadovist"),
        nifti("T1.nii.gz"),
        nifti("sub-01_T1w.nii.gz", SeriesDescription="T1 POST", ContrastBolusAgent="Gadovist"),
    ],
)
def test_visible_agent_contradicts_a_plain_t1_name(scan):
    assert header_evidence(scan).label == "T1w"
    assert (
        contrast_evidence(scan).objection("T1w-post") == "Named T1, but contrast agent is visible."
    )
    assert contrast_evidence(scan).objection("T1w") is None


@pytest.mark.parametrize("scan", [series("AX 5mm"), series(**SPIN_ECHO_T1)])
def test_a_header_that_merely_omits_the_agent_is_only_noted(scan):
    assert contrast_evidence(scan).objection("T1w-post") is None
    assert "does not record" in contrast_evidence(scan).note("T1w-post")


@pytest.mark.parametrize("description", ["Ax T1 SE", None])
@pytest.mark.parametrize(
    "tag", ["10 ml Dotarem", "YES", "0.1 mmol/kg Gadovist", "Gadovist + saline", "15 ml"]
)
def test_the_contrast_tag_makes_a_t1_post(description, tag):
    header = header_evidence(series(description, ContrastBolusAgent=tag, **SPIN_ECHO_T1))

    assert header.label == "T1w-post"
    assert header.contrast.objection("T1w-post") is None
    assert "no contrast agent is visible" in header.contrast.objection("T1w")


def test_nothing_is_said_of_a_scan_without_a_header():
    silent = contrast_evidence(nifti("0001.nii.gz"))

    assert (silent.objection("T1w-post"), silent.note("T1w-post")) == (None, None)
