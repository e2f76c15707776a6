"""What leaves the reader of a header: the same facts from any source, and nothing of a patient."""

import json

import pytest
from bidsschematools.schema import load_schema
from pydicom import uid

from scansift.io import fields, find_scans, safe_fields
from scansift.io.scrubbing import Identifiers
from scansift.io.sidecars import applicable, read_sidecars
from tests.builders import PATIENT, add_private, dataset, phantom, write_dicom_series, write_nifti

SMALL = phantom((6, 5, 2, 3))
KNOWN = Identifiers(
    names=("Müller-Lüdenscheid^Anna Li^Philip", "王^伟"),
    ids=("MRN-00421", "P07"),
    days=("19570312",),
)


def scan_at(path):
    with find_scans([path]) as found:
        (scan,) = found.scans
    return scan


def with_sidecar(image, **sidecar):
    write_nifti(image, SMALL).with_suffix(".json").write_text(json.dumps(sidecar))
    return image


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("T1 anna", "T1 [patient]"),
        ("T1_MULLER_sag", "T1_[patient]_sag"),
        ("t1muellerlang", "t1[patient]lang"),
        ("flairAnnaLi", "flair[patient]"),
        ("annali t2", "[patient] t2"),
        ("T2 Li", "T2 [patient]"),
        ("头部王伟", "头部[patient]"),
        ("dwi mrn 00421", "dwi [patient]"),
        ("dwi_00421", "dwi_[patient]"),
        ("p07_bold", "[patient]_bold"),
        ("T1 12.03.1957", "T1 [patient]"),
        ("T1 570312", "T1 [patient]"),
        ("T1 2021-03-04 b", "T1 [date] b"),
        ("T1_20210304", "T1_[date]"),
        ("T1 4/3/2021", "T1 [date]"),
        ("T1 04.03.21", "T1 [date]"),
        ("T1 4 March 2021", "T1 [date]"),
        ("T1 04MAR21", "T1 [date]"),
        ("T1 12.3.57", "T1 [patient]"),
        ("T1 3/4/21", "T1 [date]"),
        ("T1 March 4th, 2021", "T1 [date]"),
        ("T1 4. März 2021", "T1 [date]"),
        ("T1 4 de enero de 2021", "T1 [date]"),
        ("T1 4 октября 2021", "T1 [date]"),
        ("T1 2021년 3월 4일", "T1 [date]"),
        ("T1 9990001112", "T1 [number]"),
        ("T1 Nr.9990001", "T1 Nr.[number]"),
        ("T1 999 000 1112", "T1 [number]"),
    ],
)
def test_any_part_of_a_name_id_or_date_is_taken_out(typed, kept):
    assert KNOWN.scrub(typed) == kept


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("Smith^John", "JSMITH"),
        ("Wong^Amy", "wonga"),
        ("MUELLER^JUERGEN", "Jürgen Müller"),
        ("Müller", "Mu\u0308ller"),
        ("Weiß", "WEISS"),
        ("Wałęsa^Łukasz", "Lukasz Walesa"),
        ("Sørensen", "SORENSEN"),
        ("Yıldız^İpek", "IPEK YILDIZ"),  # noqa: RUF001
        ("O'Neil", "ONeil"),
        ("Παπαδόπουλος", "ΠΑΠΑΔΟΠΟΥΛΟΣ"),
        ("Иванова^Юлия", "Yuliya Ivanova"),
        ("IVANOVA^JULIJA", "Ивановой Юлия"),
        ("ﾔﾏﾀﾞ^ﾊﾅｺ", "やまだはなこ"),
        ("YAMADA^HANAKO", "ヤマダ・ハナコ"),
        ("홍^길동", "홍길동"),
        ("शर्मा^प्रिया", "प्रिया शर्मा"),
        ("Wolfeschlegelstein", "Wolfeschl"),
    ],
)
def test_a_name_is_known_in_other_spellings_and_scripts(name, typed):
    assert Identifiers((name,)).scrub(f"T1 {typed} sag") == "T1 [patient] sag"


@pytest.mark.parametrize(
    "tags",
    [
        {"PatientID": "4711"},
        {"OtherPatientIDs": ["A1", "4711"]},
        {"OtherPatientIDsSequence": [dataset(PatientID="A1"), dataset(PatientID="4711")]},
        {"AdmissionID": "4711"},
        {"RequestingPhysician": "4711^Dr"},
    ],
)
def test_every_id_and_name_of_the_header_is_sought(tmp_path, tags):
    write_dicom_series(tmp_path, SMALL, SeriesDescription="T1 4711", **tags)

    assert scan_at(tmp_path).description == "T1 [patient]"


def test_other_ids_may_be_written_over_with_text(tmp_path):
    other = {"OtherPatientIDsSequence": [], "TransferSyntaxUID": uid.ImplicitVRLittleEndian}
    tag = b"\x10\0\2\x10"
    for file in write_dicom_series(tmp_path, SMALL, **other):
        file.write_bytes(file.read_bytes().replace(tag + bytes(4), tag + b"\x08\0\0\0REMOVED "))

    assert b"REMOVED" in file.read_bytes()
    assert len(scan_at(tmp_path).files) == 6


@pytest.mark.parametrize(
    "sidecar", [{"Patient's Name": "Roe"}, {"global": {"const": {"PatientName": "Roe"}}}]
)
def test_a_sidecar_may_name_the_patient_anywhere(tmp_path, sidecar):
    image = with_sidecar(tmp_path / "a.nii", SeriesDescription="T1 Roe", **sidecar)

    assert scan_at(image).description == "T1 [patient]"


@pytest.mark.parametrize(
    ("name", "part"), [("ProstateX-0012", "PROSTATE"), ("Breast^17", "BREAST")]
)
def test_a_body_part_stays_though_a_trial_names_its_patients_after_it(tmp_path, name, part):
    tags = {"BodyPartExamined": part, "SeriesDescription": f"t2 {part}"}
    write_dicom_series(tmp_path, SMALL, PatientName=name, PatientID=name, **tags)

    header = scan_at(tmp_path).header

    assert (header["BodyPart"], header["SeriesDescription"]) == (part, f"t2 {part}")


def test_a_defined_term_stays_though_it_is_somebodys_name(tmp_path):
    terms = {"ImageType": ["ORIGINAL", "PRIMARY", "REAL"], "SequenceVariant": "SK"}
    people = {"PatientName": "Real^Ana", "OperatorsName": "SK", "SeriesDescription": "REAL"}
    write_dicom_series(tmp_path, SMALL, **terms, **people)

    assert scan_at(tmp_path).header.items() >= (terms | {"SeriesDescription": "[patient]"}).items()


@pytest.mark.parametrize(
    "typed",
    ["Philips", "oblique slices", "t1_mprage_0.8x0.8x0.8", "dwi_b0_1000_2000_64dir", "32channal"],
)
def test_what_only_resembles_them_is_left(typed):
    assert KNOWN.scrub(typed) == typed


def test_a_name_that_is_a_word_of_the_trade_goes_only_beside_the_rest_of_the_name():
    assert Identifiers(("Bold^Jo",)).scrub("T1 Jo Bold") == "T1 [patient]"
    assert Identifiers(("Bold^Jo",)).scrub("ep2d_bold") == "ep2d_bold"


def test_only_safe_fields_leave_a_users_sidecar(tmp_path):
    image = with_sidecar(
        tmp_path / "t1.nii",
        **PATIENT,
        LastName="Other",
        HealthNumber="AB12345",
        SourceFile="pacs/Secret/IM1",
        Notes="moved",
        ScanDay=20210304,
        Timestamps=["2021-03-04T10:00:00"],
        AcquisitionTime="2021-03-04T10:00:00",
        ReceiveCoilName={"owner": "Secret"},
        ImageType=["ORIGINAL", "SECRET"],
        SeriesDescription="T1 Other AB12345 210304",
        SliceTiming=[0, 0.5],
    )
    scan = scan_at(image)

    assert safe_fields(read_sidecars(image), scan) == {
        "ImageType": ["ORIGINAL", "[patient]"],
        "SeriesDescription": "T1 [patient] [patient] [patient]",
        "SliceTiming": [0, 0.5],
    }
    assert scan.description == "T1 [patient] [patient] [patient]"


def test_a_converters_sidecar_is_scrubbed_by_the_dicom_header(tmp_path):
    write_dicom_series(tmp_path, SMALL, PatientName="Last^First^Middle", SeriesDescription="Last")
    converted = {"SeriesDescription": "Last", "CoilString": "middle_32", "StationName": "MR3"}

    assert safe_fields(converted, scan_at(tmp_path)) == {
        "SeriesDescription": "[patient]",
        "CoilString": "[patient]_32",
    }


@pytest.mark.parametrize(
    ("charset", "codec", "name"),
    [("ISO_IR 144", "iso8859-5", "Иванов"), (["", "ISO 2022 IR 87"], "iso2022_jp", "山田")],
)
def test_text_that_a_converter_misread_is_replaced_or_left_out(tmp_path, charset, codec, name):
    tags = {"SpecificCharacterSet": charset, "PatientName": name, "ContrastBolusAgent": name}
    write_dicom_series(tmp_path, SMALL, **tags)
    misread = name.encode(codec).decode("latin-1")

    kept = safe_fields({"ContrastBolusAgent": misread, "CoilString": [misread]}, scan_at(tmp_path))

    assert kept == {"SeriesDescription": "series", "ContrastBolusAgent": "[patient]"}


def test_every_field_that_bids_can_require_is_safe():
    schema = load_schema()
    required = {
        schema.objects.metadata[name]["name"]
        for kind in ("mri", "anat", "func", "dwi", "fmap", "asl", "pet", "qmri")
        for rule in schema.rules.sidecars[kind].values()
        for name, level in rule["fields"].items()
        if "required" in str(level)
    }
    blood = {name for name in required if name.endswith("Avail") or name.startswith("Metabolite")}

    assert required - fields.SAFE - blood == {"IntendedFor", "DispersionCorrected"}


@pytest.mark.parametrize(
    ("typed", "value"), [("2.5", 2.5), (" 2 ", 2), ("2,5", 2.5), ("2,500", "2,500"), ("2 s", "2 s")]
)
def test_number_typed_as_text_is_that_number_or_stays_in_the_way(tmp_path, typed, value):
    scan = scan_at(with_sidecar(tmp_path / "a.nii", RepetitionTime=typed))

    assert safe_fields({"RepetitionTime": typed}, scan) == {"RepetitionTime": value}
    assert scan.header.get("RepetitionTime") == (None if isinstance(value, str) else value)


def test_dicom_and_sidecars_give_the_same_header(tmp_path):
    shared = {"ScanningSequence": ["SE", "EP"], "BodyPartExamined": "HEAD", "SliceThickness": 5}
    write_dicom_series(
        tmp_path / "dicom",
        SMALL,
        **shared,
        RepetitionTime=3400,
        EchoNumbers=2,
        AcquisitionTime="090102.5",
        ImageComments="Single-band reference of Mr Secret",
        DiffusionBValue=lambda _, volume: 1000.0 * (volume > 0),
    )
    image = with_sidecar(
        tmp_path / "a.nii",
        **shared,
        RepetitionTime=3.4,
        EchoNumber=2,
        AcquisitionTime="09:01:02.500000",
        ImageComments="Single-band reference",
        ImageType="ORIGINAL\\PRIMARY\\M",
    )
    (tmp_path / "a.bval").write_text("0 1000 1000\n")

    header = scan_at(image).header

    assert header.items() <= scan_at(tmp_path / "dicom").header.items()
    assert (header["bvals"], header["BodyPart"], len(header)) == ([0, 1000], "HEAD", 9)


def test_tracer_and_radionuclide_come_from_their_codes(tmp_path):
    tracer = dataset(
        RadionuclideCodeSequence=[dataset(CodeMeaning="18F")],
        RadiopharmaceuticalCodeSequence=[dataset(CodeMeaning="Florbetapir")],
    )
    given = {"SOPClassUID": uid.PositronEmissionTomographyImageStorage}
    write_dicom_series(tmp_path, SMALL, RadiopharmaceuticalInformationSequence=[tracer], **given)

    expected = given | {"TracerName": "Florbetapir", "TracerRadionuclide": "18F"}
    assert scan_at(tmp_path).header.items() >= expected.items()


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("creator", "read"), [("SIEMENS MR HEADER", [700]), ("ANOTHER VENDOR", None)]
)
def test_private_tags_are_read_by_their_creator_in_any_block(tmp_path, syntax, creator, read):
    for file in write_dicom_series(tmp_path, SMALL, TransferSyntaxUID=syntax):
        add_private(file, 0x19, "FIRST COMER", {0x0C: ("IS", 5)})
        add_private(file, 0x19, creator, {0x0C: ("IS", 700)})
        add_private(file, 0x65, "NOT UNITED IMAGING", {0x51: ("LO", "no sequence of tiles")})

    assert scan_at(tmp_path).header.get("bvals") == read


def test_sidecars_are_inherited_within_a_bids_data_set_only(tmp_path):
    image = with_sidecar(tmp_path / "sub-01/perf/sub-01_acq-a_asl.nii", EchoTime=0.01)
    (tmp_path / "asl.json").write_text('{"EchoTime": 9, "FlipAngle": 9, "RepetitionTime": 4}')
    (tmp_path / "acq-a_asl.json").write_text('{"FlipAngle": 90}')
    (tmp_path / "acq-b_asl.json").write_text('{"InversionTime": 9}')
    (tmp_path / "aslcontext.tsv").touch()
    assert scan_at(tmp_path).header == read_sidecars(image) == {"EchoTime": 0.01}

    (tmp_path / "dataset_description.json").write_text("{}")

    expected = {"EchoTime": 0.01, "FlipAngle": 90, "RepetitionTime": 4}
    assert scan_at(tmp_path).header == read_sidecars(image) == expected
    assert list(applicable(image, ".tsv", "aslcontext")) == [tmp_path / "aslcontext.tsv"]
