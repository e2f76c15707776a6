"""Train the shipped recipe without each fold, and show each model the scans that it never met."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.naming import table
from benchmarks.naming.figures import Trial
from scansift.api.evaluating import embed_with_noise
from scansift.api.labelled import LabelledScan, labelled_scans
from scansift.judge.model import Model
from scansift.recipe import Noise
from scansift.runner import Runner
from scansift.train.training import Setup, open_training

FOLDS = "012"


def parser(description: str) -> argparse.ArgumentParser:
    """Parse what the benchmarks of naming and of teaching both take."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path, help="holds corpus, fresh, heads and headers")
    parser.add_argument("work", type=Path, help="keeps features and models; as for train --work")
    return parser


@dataclass(frozen=True)
class Scans:
    """The corpus and the fresh scans."""

    shared: Path
    work: Path
    runner: Runner
    labelled: list[LabelledScan]

    def seen_by(
        self, model: Model, fold: str | None = None, noise: Noise | None = None
    ) -> list[Trial]:
        """Show a model the scored scans of one fold, or of all."""
        chosen = [
            each
            for each in self.labelled
            if each.column("scored") == "yes" and fold in (None, each.column("fold"))
        ]
        return self._shown(chosen, model, noise)

    def banked(self, model: Model) -> list[Trial]:
        """Show a model all the scans that the shipped one's bank holds."""
        chosen = [each for each in self.labelled if each.column("use") == "train"]
        return [each for each in self._shown(chosen, model, None) if not each.embedding.unfit]

    def _shown(self, chosen: list[LabelledScan], model: Model, noise: Noise | None) -> list[Trial]:
        embeddings = embed_with_noise(noise, self.runner, [each.scan for each in chosen], model)
        pairs = zip(chosen, embeddings, strict=True)
        return [Trial(dict(each.row.columns), each.scan, seen, model) for each, seen in pairs]

    def held_out(self, noise: Noise | None = None) -> list[Trial]:
        """Show each scan to the model that was fitted and calibrated without its fold."""
        return [e for fold, model in self._models.items() for e in self.seen_by(model, fold, noise)]

    @cached_property
    def _models(self) -> dict[str, Model]:
        files = {fold: self.work / f"without-{fold}-{Model.load().version}" for fold in FOLDS}
        if not all(file.exists() for file in files.values()):
            labels = table.write(
                table.for_training(table.rows(self.shared)), self.work / "train.csv"
            )
            setup = Setup(recipe="shipped", heads=self.shared / "heads", work=self.work)
            with open_training(labels, setup, self.work) as data:
                for fold, file in files.items():
                    data.trainer.model([e for e in data.examples if e.fold != fold]).save(file)
        return {fold: Model.load(file) for fold, file in files.items()}


@contextmanager
def opened(shared: Path, work: Path) -> Iterator[Scans]:
    """Find the scans, and keep workers warm."""
    work.mkdir(parents=True, exist_ok=True)
    labels = table.write(table.rows(shared), work / "all.csv")
    with Runner() as runner, labelled_scans(labels, runner=runner) as labelled:
        yield Scans(shared, work, runner, labelled)
