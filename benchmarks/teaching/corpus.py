"""The corpus as one model sees it, and the models that the benchmark needs."""

import sys
from dataclasses import dataclass, replace

from scansift.api.labelled import labelled_scans
from scansift.api.scanning import embed_scans
from scansift.judge.lesson import Example, learn
from scansift.judge.metrics import Case
from scansift.judge.model import Model
from scansift.judge.rows import decide
from scansift.judge.taught import Taught
from scansift.records import Embedding
from scansift.runner import Runner

NEW = ("PD", "MRA", "FLAIR", "ADC")
FOLDS = ("0", "1", "2")
UNSEEN_FOLD = "2"


@dataclass(frozen=True, eq=False)
class Seen:
    """One scan of the corpus, and its embedding."""

    label: str
    person: str
    study: str
    fold: str
    scored: bool
    is_head: bool
    embedding: Embedding

    def case(self, model):
        return Case(self.label, decide(self.embedding, model))


def embedded(shared, model, fold=None):
    """Return every scan of the corpus, or of one fold."""
    with labelled_scans(shared / "corpus/labels.csv") as scans, Runner() as runner:
        scans = [each for each in scans if fold in (None, each.column("fold"))]
        embeddings = embed_scans(runner, [each.scan for each in scans], model)
        return [
            Seen(
                label=each.row.label,
                person=each.person,
                study=each.column("study"),
                fold=each.column("fold"),
                scored=each.column("scored") == "yes",
                is_head=each.column("expect") == "label",
                embedding=embedding,
            )
            for each, embedding in zip(scans, embeddings, strict=True)
        ]


def taught(model, scans):
    """Do what `teach` does once it has the embeddings."""
    examples = [Example(each.label, each.embedding.vectors, "") for each in scans]
    return replace(model, classes=learn(Taught.upon(model.classes), examples))


def blind_model(shared, file, fold, recipe, without=()):
    """Load a model that has seen neither this fold nor those classes, or first train it."""
    if not file.exists():
        from scansift.train.training import Setup, workbench

        print(f"Training {file}", file=sys.stderr)
        setup = Setup(recipe=recipe, heads=shared / "heads", work=file.parent)
        with workbench(shared / "corpus/labels.csv", setup, file.parent) as bench:
            labels = [each for each in bench.trainer.labels if each not in without]
            # A phantom or a knee is learnt as unknown, but would still show the class's contrast.
            pairs = zip(bench.scans, bench.examples, strict=True)
            examples = [e for scan, e in pairs if e.fold != fold and scan.row.label in labels]
            replace(bench.trainer, labels=labels).model(examples).save(file)
    model = Model.load(file)
    if known := set(model.labels) & set(without):
        raise SystemExit(f"{file} was trained on {', '.join(sorted(known))}.")
    return model
