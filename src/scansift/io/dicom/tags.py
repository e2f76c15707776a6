"""The DICOM attributes that are read. Every other one is stepped over."""

from enum import IntEnum

# By the names that sidecars give them.
TEXTS = {
    "ImageType": 0x0008_0008,
    "SOPClassUID": 0x0008_0016,
    "Modality": 0x0008_0060,
    "ConversionType": 0x0008_0064,
    "Manufacturer": 0x0008_0070,
    "SeriesDescription": 0x0008_103E,
    "ManufacturersModelName": 0x0008_1090,
    "ComplexImageComponent": 0x0008_9208,
    "AcquisitionContrast": 0x0008_9209,
    "ContrastBolusAgent": 0x0018_0010,
    "BodyPart": 0x0018_0015,
    "ScanningSequence": 0x0018_0020,
    "SequenceVariant": 0x0018_0021,
    "ScanOptions": 0x0018_0022,
    "MRAcquisitionType": 0x0018_0023,
    "SequenceName": 0x0018_0024,
    "AngioFlag": 0x0018_0025,
    "Radiopharmaceutical": 0x0018_0031,
    "SoftwareVersions": 0x0018_1020,
    "ProtocolName": 0x0018_1030,
    "ContrastBolusRoute": 0x0018_1040,
    "ContrastBolusIngredient": 0x0018_1048,
    "ConvolutionKernel": 0x0018_1210,
    "ReceiveCoilName": 0x0018_1250,
    "InPlanePhaseEncodingDirectionDICOM": 0x0018_1312,
    "PulseSequenceName": 0x0018_9005,
    "ArterialSpinLabelingType": 0x0018_9250,
    "CorrectedImage": 0x0028_0051,
    "Units": 0x0054_1001,
    "AttenuationCorrectionMethod": 0x0054_1101,
    # The rest are only hashed, or used to scrub other text, and are never kept.
    "StudyDate": 0x0008_0020,
    "SeriesDate": 0x0008_0021,
    "AcquisitionDate": 0x0008_0022,
    "ContentDate": 0x0008_0023,
    "StudyTime": 0x0008_0030,
    "AccessionNumber": 0x0008_0050,
    "InstitutionName": 0x0008_0080,
    "ReferringPhysicianName": 0x0008_0090,
    "PhysiciansOfRecord": 0x0008_1048,
    "PerformingPhysicianName": 0x0008_1050,
    "NameOfPhysiciansReadingStudy": 0x0008_1060,
    "OperatorsName": 0x0008_1070,
    "PatientName": 0x0010_0010,
    "PatientID": 0x0010_0020,
    "PatientBirthDate": 0x0010_0030,
    "PatientSex": 0x0010_0040,
    "OtherPatientIDs": 0x0010_1000,
    "OtherPatientNames": 0x0010_1001,
    "PatientBirthName": 0x0010_1005,
    "PatientAge": 0x0010_1010,
    "PatientAddress": 0x0010_1040,
    "PatientMotherBirthName": 0x0010_1060,
    "MedicalRecordLocator": 0x0010_1090,
    "PatientTelephoneNumbers": 0x0010_2154,
    "ResponsiblePerson": 0x0010_2297,
    "StudyInstanceUID": 0x0020_000D,
    "StudyID": 0x0020_0010,
    "RequestingPhysician": 0x0032_1032,
    "AdmissionID": 0x0038_0010,
}
# The tag, and what divides its value to give the BIDS unit.
NUMBERS = {
    "SliceThickness": (0x0018_0050, 1),
    "KVP": (0x0018_0060, 1),
    "RepetitionTime": (0x0018_0080, 1000),
    "EchoTime": (0x0018_0081, 1000),
    "InversionTime": (0x0018_0082, 1000),
    "EchoNumber": (0x0018_0086, 1),
    "MagneticFieldStrength": (0x0018_0087, 1),
    "EchoTrainLength": (0x0018_0091, 1),
    "PixelBandwidth": (0x0018_0095, 1),
    "ContrastBolusVolume": (0x0018_1041, 1),
    "FlipAngle": (0x0018_1314, 1),
    "SeriesNumber": (0x0020_0011, 1),
}


class Tag(IntEnum):
    """Public attributes that the code asks for by name."""

    MEDIA_SOP_CLASS = 0x0002_0002
    TRANSFER_SYNTAX = 0x0002_0010
    CHARACTER_SET = 0x0008_0005
    IMAGE_TYPE = 0x0008_0008
    SOP_CLASS = 0x0008_0016
    SOP_INSTANCE = 0x0008_0018
    ACQUISITION_DATE_TIME = 0x0008_002A
    SERIES_TIME = 0x0008_0031
    ACQUISITION_TIME = 0x0008_0032
    MODALITY = 0x0008_0060
    SERIES_DESCRIPTION = 0x0008_103E
    CODE_MEANING = 0x0008_0104
    FRAME_TYPE = 0x0008_9007
    COMPLEX_COMPONENT = 0x0008_9208
    PATIENT_NAME = 0x0010_0010
    PATIENT_ID = 0x0010_0020
    SCANNING_SEQUENCE = 0x0018_0020
    SLICE_THICKNESS = 0x0018_0050
    REPETITION_TIME = 0x0018_0080
    ECHO_TIME = 0x0018_0081
    SLICE_SPACING = 0x0018_0088
    ECHO_PULSE_SEQUENCE = 0x0018_9008
    INVERSION_RECOVERY = 0x0018_9009
    TIME_OF_FLIGHT = 0x0018_9015
    ECHO_PLANAR = 0x0018_9018
    TRANSFER = 0x0018_9020
    SUPPRESSION = 0x0018_9025
    DIRECTIONALITY = 0x0018_9075
    INVERSION_TIMES = 0x0018_9079
    EFFECTIVE_ECHO_TIME = 0x0018_9082
    B_VALUE = 0x0018_9087
    GRADIENT = 0x0018_9089
    AGENT_ADMINISTERED = 0x0018_9342
    ATTENUATION_CORRECTED = 0x0018_9759
    STUDY = 0x0020_000D
    SERIES = 0x0020_000E
    SERIES_NUMBER = 0x0020_0011
    ACQUISITION_NUMBER = 0x0020_0012
    INSTANCE_NUMBER = 0x0020_0013
    POSITION = 0x0020_0032
    ORIENTATION = 0x0020_0037
    FRAME_OF_REFERENCE = 0x0020_0052
    TEMPORAL_POSITION = 0x0020_0100
    TEMPORAL_POSITIONS = 0x0020_0105
    IMAGES_IN_ACQUISITION = 0x0020_1002
    COMMENTS = 0x0020_4000
    TEMPORAL_INDEX = 0x0020_9128
    SAMPLES = 0x0028_0002
    PHOTOMETRIC = 0x0028_0004
    PLANAR = 0x0028_0006
    FRAMES = 0x0028_0008
    ROWS = 0x0028_0010
    COLUMNS = 0x0028_0011
    PIXEL_SPACING = 0x0028_0030
    BITS_ALLOCATED = 0x0028_0100
    BITS_STORED = 0x0028_0101
    SIGNED = 0x0028_0103
    PADDING = 0x0028_0120
    PADDING_LIMIT = 0x0028_0121
    INTERCEPT = 0x0028_1052
    SLOPE = 0x0028_1053
    PET_SLICES = 0x0054_0081
    PET_TIME_SLICES = 0x0054_0101
    PET_SERIES_TYPE = 0x0054_1000


# A private attribute is known by its group, its block's creator and the last byte of its tag.
# The block itself may lie anywhere in the group (PS3.5, section 7.8).
CREATORS = (
    (0x0019, b"SIEMENS MR HEADER"),
    (0x0029, b"SIEMENS CSA HEADER"),
    (0x0021, b"SIEMENS MR SDI 02"),
    (0x0019, b"GEMS_ACQU_01"),
    (0x0021, b"GEMS_RELA_01"),
    (0x0043, b"GEMS_PARM_01"),
    (0x2001, b"PHILIPS IMAGING DD 001"),
    (0x0065, b"IMAGE PRIVATE HEADER"),
)
_SIEMENS, _CSA, _XA, _GE_ACQUIRED, _GE_RELATED, _GE_PARAMETERS, _PHILIPS, _UIH = (
    number << 32 for number in range(1, len(CREATORS) + 1)
)


class Private(IntEnum):
    """Private attributes, under keys that no tag can equal: the creator's number and the byte."""

    SIEMENS_TILES = _SIEMENS | 0x0A
    SIEMENS_B_VALUE = _SIEMENS | 0x0C
    SIEMENS_GRADIENT = _SIEMENS | 0x0E
    SIEMENS_IMAGE_CSA = _CSA | 0x10
    SIEMENS_IMAGE_TYPE = _XA | 0x75
    SIEMENS_FRAME = _XA | 0xFE
    GE_SEQUENCE = _GE_ACQUIRED | 0x9C
    GE_SLICES = _GE_RELATED | 0x4F
    GE_COMPONENT = _GE_PARAMETERS | 0x2F
    GE_B_VALUE = _GE_PARAMETERS | 0x39
    PHILIPS_B_VALUE = _PHILIPS | 0x03
    PHILIPS_SLICES = _PHILIPS | 0x18
    PHILIPS_TECHNIQUE = _PHILIPS | 0x20
    UIH_B_VALUE = _UIH | 0x09
    UIH_TILES = _UIH | 0x51


class Listed(IntEnum):
    """Sequences whose items are kept apart."""

    OTHER_PATIENT_IDS = 0x0010_1002
    CONTRAST_AGENTS = 0x0018_0012
    RADIONUCLIDES = 0x0054_0300
    TRACERS = 0x0054_0304
    PER_FRAME = 0x5200_9230
    UIH_TILES = Private.UIH_TILES


# Sequences whose attributes count as their parent's, which makes enhanced frames look classic.
MERGED = frozenset(
    {
        0x0018_9006,  # MR imaging modifier
        0x0018_9076,  # Diffusion gradient direction
        0x0018_9112,  # MR timing
        0x0018_9114,  # MR echo
        0x0018_9115,  # MR modifier
        0x0018_9117,  # MR diffusion
        0x0018_9226,  # MR frame type
        0x0018_9314,  # CT reconstruction
        0x0018_9329,  # CT frame type
        0x0018_9341,  # Contrast agent's usage
        0x0020_9111,  # Frame content
        0x0020_9113,  # Plane position
        0x0020_9116,  # Plane orientation
        0x0020_9170,  # Shared attributes of a converted classic series
        0x0020_9171,  # Its per-frame attributes
        0x0028_9110,  # Pixel measures
        0x0028_9145,  # Pixel value transformation
        0x0054_0016,  # Radiopharmaceutical information
        0x0054_0022,  # Detector information, which places a SPECT volume
        0x5200_9229,  # Shared functional groups
        int(Private.SIEMENS_FRAME),
    }
)
LISTED = frozenset(map(int, Listed))
KEPT = frozenset(map(int, (*Tag, *Private, *TEXTS.values(), *(t for t, _ in NUMBERS.values()))))
KEPT -= MERGED | LISTED
PIXEL_DATA = 0x7FE0_0010
FLOAT_PIXEL_DATA = (0x7FE0_0008, 0x7FE0_0009)
