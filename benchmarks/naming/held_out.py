"""Make a model of each fold's network, and show it the scans that it never met."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.headers import protocols
from benchmarks.naming import table
from benchmarks.naming.figures import Trial
from scansift.api.evaluating import embed_with_noise
from scansift.api.labelled import LabelledScan, labelled_scans
from scansift.judge.model import Model
from scansift.recipe import Noise
from scansift.runner import Runner
from scansift.train.models import Folds
from scansift.train.training import Setup, open_training

FOLDS = "012"


def parser(description: str) -> argparse.ArgumentParser:
    """Parse what the benchmarks of naming and of teaching both take."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path, help="holds corpus, fresh, pictures, heads, headers")
    parser.add_argument("work", type=Path, help="as for train --work, which fills it for hours")
    return parser


@dataclass(frozen=True)
class Scans:
    """The corpus, the fresh scans and the pictures."""

    shared: Path
    work: Path
    runner: Runner
    labelled: list[LabelledScan]

    def where(self, **columns: str) -> list[LabelledScan]:
        """Return the scans that have these values in these columns."""
        return [e for e in self.labelled if all(e.column(k) == v for k, v in columns.items())]

    def shown(
        self, chosen: Sequence[LabelledScan], model: Model, noise: Noise | None = None
    ) -> list[Trial]:
        """Show a model some scans."""
        embeddings = embed_with_noise(noise, self.runner, [each.scan for each in chosen], model)
        pairs = zip(chosen, embeddings, strict=True)
        return [Trial(dict(each.row.columns), each.scan, seen, model) for each, seen in pairs]

    def held_out(self, noise: Noise | None = None) -> list[Trial]:
        """Show each scored scan to the model that was trained and calibrated without its fold."""
        return [
            trial
            for fold, model in self._models.items()
            for trial in self.shown(self.where(scored="yes", fold=fold), model, noise)
        ]

    @cached_property
    def _models(self) -> dict[str, Model]:
        files = {fold: self.work / f"without-{fold}-{Model.load().version}" for fold in FOLDS}
        if not all(file.exists() for file in files.values()):
            rows = table.for_training(table.rows(self.shared))
            setup = Setup(heads=self.shared / "heads", work=self.work)
            with open_training(
                table.write(rows, self.work / "train.csv"), setup, self.work
            ) as data:
                folds = Folds(data.trainer, data.examples, protocols(self.shared / "headers"))
                for fold, file in files.items():
                    folds.model_without(fold).save(file)
        return {fold: Model.load(file) for fold, file in files.items()}


@contextmanager
def opened(shared: Path, work: Path) -> Iterator[Scans]:
    """Find the scans, and keep workers warm."""
    work.mkdir(parents=True, exist_ok=True)
    labels = table.write(table.rows(shared), work / "all.csv")
    with Runner() as runner, labelled_scans(labels, runner=runner) as labelled:
        yield Scans(shared, work, runner, labelled)
