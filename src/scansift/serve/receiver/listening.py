"""Receive series by C-STORE, and add their rows to a results folder."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import scansift.io.dicom.codecs  # noqa: F401 (before pydicom)
from scansift.api.arguments import StrPath, load_model
from scansift.api.screening import screen_with
from scansift.api.upgrading import upgraded_model
from scansift.atomic import claim, prepare_folder
from scansift.catalogue import Catalogue, record
from scansift.catalogue.database import NAME, Database
from scansift.catalogue.models import choose_model, model_in_use
from scansift.catalogue.references import remember_references, remembered_profile
from scansift.catalogue.settings import Screening
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.outputs.table import LINES
from scansift.outputs.views import VIEWS
from scansift.records import Result
from scansift.results_folder import is_results_folder, open_results
from scansift.runner import Runner
from scansift.screening.profile import Profile
from scansift.serve.receiver.arrivals import MOST_READINGS, Arrivals
from scansift.serve.receiver.senders import AE_TITLE, application_entity, receiving
from scansift.serve.receiver.spool import is_spool, open_spool
from scansift.serve.service import is_loopback, on_stop

log = logging.getLogger(__name__)


def listen(
    out: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int = 11112,
    callers: Sequence[str] = (),
    quiet_s: float = 10,
    keep_hours: float | None = None,
    max_instance_mb: int = 2048,
    profile: StrPath | None = None,
    model: Model | StrPath | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> None:
    """Receive and judge series until SIGTERM or Ctrl-C. Call it from the main thread.

    Args:
        out: A results folder. It also gets `spool/`, and its `results.jsonl` is appended to.
        host: An address other than loopback needs `callers`.
        port: 0 takes a free one, which the log names.
        callers: The AE titles that may connect. With none, any may.
        quiet_s: How long no instance of a series must have come before it is judged.
        keep_hours: How long a judged series stays in the spool. By default, for ever.
        max_instance_mb: The largest instance. It is held in memory while it arrives.
        profile: Saved references against which each scan is also screened. By default, any
            profile that the results were last given.
        model: In place of the one that the results were last given or taught.
        jobs: Worker processes, by default one per core.
        cache: Whether to keep what was read, so that a later `scan` of the spool is quick.
        scheduler: A Dask scheduler whose workers see `out`.
    """
    if not callers and not is_loopback(host):
        raise ScansiftError(
            f"Other machines can reach {host!r}, so name who may send, with --allow AE_TITLE."
        )
    entity = application_entity(callers)
    # Both are loaded now, so that a fault in either is said before any sending.
    given = load_model(model) if model else None
    references = Profile.load(profile) if profile else None
    folder = prepare_folder(out)
    if not is_results_folder(folder):
        for name in VIEWS:
            claim(
                folder / name, ours=lambda file: file.name == LINES and is_spool(folder / "spool")
            )
    stop = threading.Event()
    with (
        on_stop(stop.set),
        open_spool(folder / "spool") as spool,
        _open_catalogue(folder) as catalogue,
    ):
        first = choose_model(catalogue, given)
        if references:
            references.former_features(first)
            remember_references(catalogue, Screening(has_profile=True, strict=True), references)
        elif catalogue.settings.screening.references:
            log.warning("Series are not screened as they come. Give --profile, or run screen.")
        references = references or remembered_profile(catalogue)
        # These close from the last up, so that no reading is waited for while its worker lives.
        with (
            ThreadPoolExecutor(MOST_READINGS + 1) as threads,
            Runner(jobs=jobs, cache=cache, scheduler=scheduler) as runner,
            receiving(entity, host, port, spool, max_instance_mb) as bound_port,
        ):
            upgraded_model(runner, catalogue)
            arrivals = Arrivals(
                spool, catalogue, partial(_read, runner, catalogue, references), threads
            )
            log.info("Listening as %s on %s:%d", AE_TITLE, host, bound_port)
            while not stop.is_set():
                arrivals.advance(quiet_s, runner.jobs)
                if keep_hours is not None:
                    arrivals.sweep(keep_hours * 3600)
        arrivals.publish()
    log.info("Stopped. %d series will be judged at the next start.", spool.pending)


def _open_catalogue(folder: Path) -> Catalogue:
    """A receiver of release 0.1.0 left a log of rows, and no catalogue."""
    is_known = is_results_folder(folder)
    catalogue = open_results(folder, "write") if is_known else Catalogue(Database(folder / NAME))
    catalogue.update_settings(has_receiver=True)
    return catalogue


def _read(
    runner: Runner, catalogue: Catalogue, references: Profile | None, series: Path
) -> Sequence[Result]:
    model = model_in_use(catalogue)  # A review may have taught it since the last series.
    if references:
        return screen_with(runner, [series], model, references, catalogue)
    return list(catalogue.numbered(record(runner, catalogue, [series], model).numbers))
