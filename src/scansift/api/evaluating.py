"""Measure a model against known labels."""

from collections.abc import Iterator, Sequence
from functools import partial

from scansift.api.arguments import StrPath, load_model
from scansift.api.labelled import LabelledScan, labelled_scans
from scansift.catalogue.recording import embed_scans
from scansift.classes import proper_label
from scansift.errors import ScanError
from scansift.judge.metrics import Case, Figures
from scansift.judge.model import Model
from scansift.judge.pixels import embed
from scansift.judge.rows import predict
from scansift.prep.noise import with_noise
from scansift.recipe import Noise
from scansift.records import Embedding, Scan, Volume
from scansift.runner import Progress, Runner
from scansift.tables.cells import Table


def evaluate(
    labels: Table,
    *,
    model: Model | StrPath | None = None,
    noise: Noise | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Figures:
    """Count how often a model is right, from pixels and geometry alone.

    Args:
        labels: A table of paths and labels, or a folder with a subfolder for each class.
        noise: What to corrupt the scans with first.

    The other arguments are those of `scan`.
    """
    model = load_model(model)
    with (
        Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner,
        labelled_scans(labels, model.labels, runner=runner) as scans,
    ):
        return Figures.of(score(runner, scans, model, noise))


def score(
    runner: Runner, scans: Sequence[LabelledScan], model: Model, noise: Noise | None = None
) -> list[Case]:
    """Pair each scan's label with its prediction, unless its column `scored` says no."""
    scored = [each for each in scans if each.column("scored").casefold() != "no"]
    embeddings = embed_with_noise(noise, runner, [each.scan for each in scored], model)
    cases = []
    for each, embedding in zip(scored, embeddings, strict=True):
        if isinstance(embedding, ScanError):
            raise each.unreadable(embedding)
        also = proper_label(each.column("also"), model.labels)
        cases.append(Case(each.row.label, predict(embedding, model), each.atypical, also))
    return cases


def embed_with_noise(
    noise: Noise | None, runner: Runner, scans: Sequence[Scan], model: Model
) -> Iterator[Embedding | ScanError]:
    """Embed the scans, after corrupting them with this kind of noise, if one is given."""
    if not noise:
        return embed_scans(runner, scans, model)
    function, key = partial(_embed_noisy, model, noise), f"{noise} {model.digest}"
    return runner.map(function, scans, key=key, returns=Embedding)


def _embed_noisy(model: Model, noise: Noise, volume: Volume) -> Embedding:
    return embed(with_noise(volume, noise), model)
