"""The programs that we are timed against, each in an environment of its own."""

import json
import subprocess
import sys
from pathlib import Path

INSTALLS = {
    "totalsegmentator": [
        ["--no-deps", "totalsegmentator==2.18.0", "xgboost-cpu"],
        # What its get_modality imports, without the segmentation stack that it never calls.
        ["torch", "nibabel", "psutil", "requests", "scikit-learn", "tqdm", "xmltodict"],
    ],
    "dcm-classifier": [["dcm-classifier==0.9.9"]],
    # It calls what these two have deprecated: morphology.square, and "object" for text columns.
    "mrqy": [["mrqy==0.0.3", "scikit-image<0.27", "pandas<4"]],
}


def peer_python(work: Path, name: str) -> Path:
    """Return the Python of a peer's environment, which is installed on first use."""
    home = work / "peers" / name
    python = home / "bin" / "python"
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        for packages in INSTALLS[name]:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (home / "installed").touch()
    return python


def peer_settings(work: Path) -> dict[str, str]:
    """Return the environment variables that turn the peers' telemetry off."""
    home = work / "peers" / "totalsegmentator"
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.json").write_text(json.dumps({"send_usage_stats": False}))
    return {"TOTALSEG_HOME_DIR": str(home), "ORT_DISABLE_TELEMETRY": "1"}
