"""Say what each brain scan is from its pixels, learn new types, and find bad scans."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scansift.api.checking import check as check
    from scansift.api.checking import draft_protocol as draft_protocol
    from scansift.api.evaluating import evaluate as evaluate
    from scansift.api.evaluating_screening import evaluate_screening as evaluate_screening
    from scansift.api.exporting import export_best as export_best
    from scansift.api.exporting import export_bids as export_bids
    from scansift.api.reviewing import mark_gone as mark_gone
    from scansift.api.reviewing import take_labels as take_labels
    from scansift.api.scanning import scan as scan
    from scansift.api.scanning import scan_into as scan_into
    from scansift.api.scanning import write_table as write_table
    from scansift.api.screening import screen as screen
    from scansift.api.screening import screen_into as screen_into
    from scansift.api.teaching import teach as teach
    from scansift.errors import ScansiftError as ScansiftError
    from scansift.judge.model import Model as Model
    from scansift.outputs.protocol import Protocol as Protocol
    from scansift.outputs.report import write_report as write_report
    from scansift.records import Result as Result
    from scansift.records import Status as Status
    from scansift.screening.profile import Profile as Profile
    from scansift.screening.result import ScreenResult as ScreenResult
    from scansift.serve.review.app import review as review

__version__ = "0.3.0"

# Each is imported on first use, so that the command line and its workers start quickly.
_HOMES = {
    "Model": "judge.model",
    "Profile": "screening.profile",
    "Protocol": "outputs.protocol",
    "Result": "records",
    "ScansiftError": "errors",
    "ScreenResult": "screening.result",
    "Status": "records",
    "check": "api.checking",
    "draft_protocol": "api.checking",
    "evaluate": "api.evaluating",
    "evaluate_screening": "api.evaluating_screening",
    "export_best": "api.exporting",
    "export_bids": "api.exporting",
    "mark_gone": "api.reviewing",
    "review": "serve.review.app",
    "scan": "api.scanning",
    "scan_into": "api.scanning",
    "screen": "api.screening",
    "screen_into": "api.screening",
    "take_labels": "api.reviewing",
    "teach": "api.teaching",
    "write_report": "outputs.report",
    "write_table": "api.scanning",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
