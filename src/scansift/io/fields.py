"""The header fields that are known to be safe. No other leaves the reader, for any output.

Names and units are those of BIDS, or of dcm2niix where BIDS has none. Fields of prose, such as
comments and instructions, are not here: nothing can tell whom they name.
"""

import re
from collections.abc import Mapping
from typing import Any

from scansift.io.scrubbing import Identifiers

_NUMBERS = """
    AcquisitionDuration AcquisitionMatrixPE AcquisitionNumber AcquisitionVoxelSize
    BandwidthPerPixelPhaseEncode BaseResolution BigDelta CompressedSensingFactor
    ContrastBolusVolume DelayAfterTrigger DelayTime DerivedVendorReportedEchoSpacing
    DiffusionBValue DwellTime EchoNumber EchoTime EchoTime1 EchoTime2 EchoTrainLength
    EffectiveEchoSpacing EstimatedEffectiveEchoSpacing EstimatedTotalReadoutTime FlipAngle
    FrameAcquisitionDuration FrequencyEncodingSteps ImageOrientationPatientDICOM ImagingFrequency
    InversionTime MagneticFieldStrength MixingTime MTNumberOfPulses MTOffsetFrequency
    MTPulseBandwidth MTPulseDuration MultibandAccelerationFactor NumberOfAverages
    NumberOfDiffusionDirectionGE NumberOfDiffusionT2GE NumberOfExcitations
    NumberOfVolumesDiscardedByScanner NumberOfVolumesDiscardedByUser
    NumberReceiveCoilActiveElements NumberShots NumberTransmitCoilActiveElements
    ParallelReductionFactorInPlane ParallelReductionFactorOutOfPlane PartialFourier
    PercentPhaseFOV PercentSampling PhaseEncodingSteps PhaseEncodingStepsNoPartialFourier
    PhaseEncodingStepsOutOfPlane PhaseOversampling PhaseResolution PhilipsRescaleIntercept
    PhilipsRescaleSlope PhilipsRWVIntercept PhilipsRWVSlope PhilipsScaleSlope PixelBandwidth
    ReconMatrixPE RefLinesPE RepetitionTime RepetitionTimeExcitation RepetitionTimeInversion
    RepetitionTimePreparation SAR SeriesNumber ShimSetting SliceThickness SliceTiming SmallDelta
    SpacingBetweenSlices SpoilingGradientDuration SpoilingGradientMoment SpoilingRFPhaseIncrement
    TablePosition TotalReadoutTime TriggerDelayTime TxRefAmp UsePhilipsFloatNotDisplayScaling
    VendorReportedEchoSpacing VolumeTiming WaterFatShift

    BackgroundSuppressionNumberPulses BackgroundSuppressionPulseTime BolusCutOffDelayTime
    BolusDuration InitialPostLabelDelay LabelingDistance LabelingDuration LabelingEfficiency
    LabelingOrientation LabelingPulseAverageB1 LabelingPulseAverageGradient LabelingPulseDuration
    LabelingPulseFlipAngle LabelingPulseInterval LabelingPulseMaximumGradient
    LabelingSlabThickness M0Estimate NumberOfArms NumberOfPointsPerArm NumRFBlocks
    PostLabelingDelay RFGap TotalAcquiredPairs VascularCrushingVENC

    DecayCorrectionFactor DecayFactor DoseCalibrationFactor FrameDuration FrameReferenceTime
    FrameTimesStart ImageDecayCorrectionTime InfusionRadioactivity InfusionSpeed InfusionStart
    InjectedMass InjectedMassPerWeight InjectedRadioactivity InjectedVolume InjectionEnd
    InjectionStart MolarActivity PharmaceuticalDoseAmount PharmaceuticalDoseTime PromptRate Purity
    RadionuclideHalfLife RadionuclidePositronFraction RandomRate ReconFilterSize
    ReconMethodParameterValues ScaleFactor ScanStart ScatterFraction SinglesRate
    SpecificRadioactivity TracerMolecularWeight

    ExposureTime KVP XRayExposure XRayTubeCurrent
"""
_FLAGS = """
    BackgroundSuppression BolusCutOffFlag DeepLearning Defaced ImageDecayCorrected LookLocker
    MTState NegativeContrast NonlinearGradientCorrection RawImage SkullStripped SpoilingState
    VariableFlipAngleFlag VascularCrushing WaterSuppression
"""
_TIMES_OF_DAY = "AcquisitionTime MolarActivityMeasTime SpecificRadioactivityMeasTime TimeZero"
_TEXTS = """
    AcquisitionContrast AngioFlag B0FieldIdentifier B0FieldSource B0ShimmingTechnique
    B1ShimmingTechnique BodyPart BodyPartExamined CoilCombinationMethod CoilString
    ComplexImageComponent ContrastBolusAgent ContrastBolusIngredient ContrastBolusRoute
    ConversionSoftware ConversionSoftwareVersion ConversionType ConvolutionKernel DiffusionScheme
    GradientSetType ImageOrientationText ImageType ImageTypeText InPlanePhaseEncodingDirectionDICOM
    InternalPulseSequenceName Manufacturer ManufacturersModelName MatrixCoilMode Modality
    MRAcquisitionType MRTransmitCoilSequence MTPulseShape MultipartID ParallelAcquisitionTechnique
    PartialFourierDirection PatientPosition PhaseEncodingAxis PhaseEncodingDirection
    PhaseEncodingPolarityGE ProtocolName PulseSequenceDetails PulseSequenceName PulseSequenceType
    ReceiveCoilActiveElements ReceiveCoilName ScanningSequence ScanOptions SequenceName
    SequenceVariant SeriesDescription SliceEncodingDirection SoftwareVersions SpoilingType TaskName
    TransmitCoilName Units WaterSuppressionTechnique

    ArterialSpinLabelingType BolusCutOffTechnique CASLType M0Type PASLType PCASLType

    AcquisitionMode AttenuationCorrection AttenuationCorrectionMethod CorrectedImage
    DecayCorrection InfusionSpeedUnits InjectedMassPerWeightUnits InjectedMassUnits
    InjectedRadioactivityUnits ModeOfAdministration MolarActivityUnits PharmaceuticalDoseRegimen
    PharmaceuticalDoseUnits PharmaceuticalName Radiopharmaceutical RandomsCorrectionMethod
    ReconFilterType ReconMethodImplementationVersion ReconMethodName ReconMethodParameterLabels
    ReconMethodParameterUnits ReconstructionMethod ScatterCorrectionMethod
    SpecificRadioactivityUnits TracerMolecularWeightUnits TracerName TracerRadionuclide
"""
# Values that the standard or a vendor defines. An operator's initials may be the same by chance.
_TERMS_TEXT = """
    ORIGINAL DERIVED PRIMARY SECONDARY OTHER NONE MAGNITUDE PHASE REAL IMAGINARY MOSAIC NORM ND MB
    TE SE IR GR EP RM SK MTC SS SP MP OSP FS FC PFP PFF SAT FFE IP OP MR CT PT NM HFS HFP FFS FFP
    ROW COL 2D 3D Hz ATTN DECY SCAT DTIM RAN DCAL
"""
_TERMS = frozenset(_TERMS_TEXT.split())
TYPED = ("SeriesDescription", "ProtocolName")
NUMBERS = frozenset(_NUMBERS.split())
FLAGS = frozenset(_FLAGS.split())
TIMES_OF_DAY = frozenset(_TIMES_OF_DAY.split())
SAFE = NUMBERS | FLAGS | TIMES_OF_DAY | frozenset(_TEXTS.split())

_LONGEST_TEXT = 256
_LARGEST = 1e18
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d?(:\d\d?(\.\d+)?)?")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"0,\d+|\d+,\d\d?")  # 2,500 may be either of two numbers.
_ANSWERS = {"true": True, "yes": True, "false": False, "no": False}


def keep_safe(fields: Mapping[str, Any], known: Identifiers) -> dict[str, Any]:
    """Return the safe fields, with their text scrubbed and numbers typed as text made numbers.

    Text that should be a number and is none stays text, so that no other value takes its place
    unnoticed.
    """
    kept = {}
    for name, value in fields.items():
        if name in SAFE:
            items = value if isinstance(value, list) else [value]
            safe = [_safe_value(name, item, known) for item in items]
            if None not in safe:
                kept[name] = safe if isinstance(value, list) else safe[0]
    return kept


def _safe_value(name: str, value: object, known: Identifiers) -> object:
    if isinstance(value, int | float) and (name in NUMBERS or name in FLAGS):
        return value if abs(value) < _LARGEST else None
    if not isinstance(value, str | int | float):
        return None
    text = str(value).strip()[:_LONGEST_TEXT]
    if name in TIMES_OF_DAY:
        return text if _TIME_OF_DAY.fullmatch(text) else None
    if name in FLAGS and text.lower() in _ANSWERS:
        return _ANSWERS[text.lower()]
    if name in NUMBERS and (_DECIMAL.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text)):
        return tidy(float(text.replace(",", ".")))
    if name not in TYPED and _TERMS.issuperset(re.findall(r"[^\\_]+", text)):
        return text
    # dcm2niix's version is the day of its release.
    return known.remove_from(text) if name == "ConversionSoftwareVersion" else known.scrub(text)


def tidy(number: float) -> float | None:
    """Give a whole number as an integer, any other without binary noise, and no absurd one."""
    if not abs(number) < _LARGEST:
        return None
    return int(number) if number == int(number) else float(f"{number:.12g}")
