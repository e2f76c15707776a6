"""Have dcm-classifier name the series in each subfolder, which it must be given one at a time.

    python classify_studies.py FOLDER

It runs in the peer's environment. A folder on which the peer fails is passed over, in its favour.
"""

import sys
from pathlib import Path

import onnxruntime
from dcm_classifier.image_type_inference import ImageTypeClassifierBase
from dcm_classifier.study_processing import ProcessOneDicomStudyToVolumesMappingBase

onnxruntime.disable_telemetry_events()
inferer, named = ImageTypeClassifierBase(), 0
for folder in sorted(each for each in Path(sys.argv[1]).iterdir() if each.is_dir()):
    try:
        study = ProcessOneDicomStudyToVolumesMappingBase(study_directory=folder, inferer=inferer)
        study.run_inference()
    except Exception as error:
        print(folder.name, "failed:", error)
        continue
    for series in study.series_dictionary.values():
        print(folder.name, series.get_series_modality())
        named += 1
sys.exit(0 if named else "It named no series.")
