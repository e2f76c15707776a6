"""The default classifier: the network's calibrated scores, and the examples that it was taught."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.classes import CLASSES, MASK, PICTURE
from scansift.judge.acquisition_kind import AcquisitionKind
from scansift.judge.arrays import Arrays, from_arrays, log_softmax, to_arrays
from scansift.judge.bank import FeatureBank
from scansift.judge.calibration import Calibration
from scansift.judge.classifier import Example, unknown_if_unfit
from scansift.judge.combine import combine, decide
from scansift.judge.encoder import Encoder, Images
from scansift.judge.few_shot import Descriptor, FewShotClassifier, FewShotExamples
from scansift.judge.geometry import could_be, log_sizes, with_geometry
from scansift.judge.header import HeaderEvidence
from scansift.judge.weighing import Weighing
from scansift.pickling import PickledAsFields
from scansift.prediction import Prediction, Probabilities
from scansift.records import UNKNOWN, Embedding, Floats


@dataclass(frozen=True)
class HeadClassifier(PickledAsFields):
    """A `Classifier` that gives a probability for every label, and can be taught."""

    trained: NDArray[np.str_]  # The labels of the network's scores.
    calibration: Calibration
    weighing: Weighing
    bank: FeatureBank
    examples: FewShotExamples | None = None

    why_unteachable = None

    @cached_property
    def taught_labels(self) -> frozenset[str]:
        """The labels that it has examples of."""
        return frozenset(self.examples.labels.tolist() if self.examples else ())

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can give, with those that only a header tells from its own."""
        own = {*self.trained.tolist(), *self.taught_labels}
        alike = {label: each.looks_like for label, each in CLASSES.items() if each.looks_like}
        by_header = {label for label in alike if own.issuperset(alike[label])}
        return tuple(sorted((own | by_header) - {UNKNOWN}))

    @property
    def example_keys(self) -> frozenset[bytes]:
        """The features of each example that it was taught."""
        return frozenset(map(np.ndarray.tobytes, self.examples.features if self.examples else ()))

    @cached_property
    def few_shot(self) -> FewShotClassifier | None:
        """The classifier of the taught labels, if there are any."""
        trained = self.trained.tolist()
        return FewShotClassifier(self.examples, self.bank, trained) if self.examples else None

    @staticmethod
    def embed(encoder: Encoder, images: Images, context: Floats, blank: Embedding) -> Embedding:
        """Run the network on every second slice, and on the rest only if the label is in doubt."""
        first = images[1::2] if len(images) > 4 else images
        vectors, features, scores = outputs = encoder.classify(first, context)
        is_sure = log_softmax(scores.mean(axis=0)).max() >= np.log(encoder.early_exit)
        if len(first) < len(images) and not is_sure:
            rest = encoder.classify(images[::2], context)
            vectors, features, scores = map(np.vstack, zip(outputs, rest, strict=True))
        return replace(
            blank,
            vectors=vectors,
            features=features.mean(axis=0).astype(np.float16),
            scores=log_softmax(scores).mean(axis=0),
            slices=len(scores),
        )

    def predict(self, embedding: Embedding) -> Prediction:
        """Classify a scan from its pixels and geometry."""
        probabilities = self._probabilities(embedding, AcquisitionKind())
        if embedding.unfit and embedding.is_mask and MASK in probabilities:
            # A page of text has few values too, but no geometry.
            picture = 0 if embedding.voxel_mm else probabilities.get(PICTURE, 0)
            either = dict.fromkeys(probabilities, 0.0) | {MASK: 1 - picture, PICTURE: picture}
            return self._decide(either).with_note(embedding.unfit)
        return unknown_if_unfit(self._decide(probabilities), embedding)

    def with_header(
        self, prediction: Prediction, embedding: Embedding, header: HeaderEvidence
    ) -> Prediction:
        """Multiply the pixels' probabilities by the header's likelihoods, and decide again."""
        probabilities = dict(prediction.probabilities)
        if self.examples and not embedding.unfit and any(kind := AcquisitionKind.of(header.fields)):
            probabilities = self._probabilities(embedding, kind)
        named = header.label
        is_possible = named in self.labels and could_be(named, embedding)
        return combine(
            probabilities,
            header,
            self.weighing,
            confirmed=self.taught_labels,
            lookalike=named if is_possible else None,
        )

    def taught(self, examples: Sequence[Example], forget: Sequence[Example]) -> Self:
        """Refit the taught labels with more examples. A scan that it knew takes its new label."""
        earlier = self.examples.labelled() if self.examples else []
        added = [(each.label, self.describe(each.embedding, each.acquisition)) for each in examples]
        kept = {
            scan.features.astype("f2").tobytes(): (label, scan) for label, scan in earlier + added
        }
        for each in forget:
            kept.pop(each.embedding.features.tobytes(), None)
        fitted = FewShotExamples.fit(self.bank, list(kept.values())) if kept else None
        return replace(self, examples=fitted)

    def describe(self, embedding: Embedding, acquisition: AcquisitionKind) -> Descriptor:
        """Return what a scan is compared with the examples by."""
        probabilities = self.calibration.probabilities(embedding.scores, embedding.slices)
        return Descriptor(embedding.features, probabilities, log_sizes(embedding), acquisition)

    def arrays(self) -> Arrays:
        """Return the arrays that a model file stores."""
        return (
            {"trained": self.trained}
            | to_arrays(self.calibration, "calibration.")
            | to_arrays(self.weighing, "weighing.")
            | to_arrays(self.bank, "bank.")
            | (to_arrays(self.examples, "lessons.") if self.examples else {})
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Build the classifier from a model file's arrays."""
        is_taught = any(name.startswith("lessons.") for name in arrays)
        return cls(
            arrays["trained"],
            from_arrays(Calibration, arrays, "calibration."),
            from_arrays(Weighing, arrays, "weighing."),
            from_arrays(FeatureBank, arrays, "bank."),
            from_arrays(FewShotExamples, arrays, "lessons.") if is_taught else None,
        )

    def _probabilities(self, embedding: Embedding, acquisition: AcquisitionKind) -> Probabilities:
        """Return every label's probability. The acquisition counts only for taught labels."""
        calibrated = self.calibration.probabilities(embedding.scores, embedding.slices)
        by_label = dict(zip(self.trained.tolist(), calibrated.tolist(), strict=True))
        probabilities = with_geometry(by_label, embedding, self.weighing)
        if self.few_shot is None:
            return probabilities
        return self.few_shot.revise(probabilities, self.describe(embedding, acquisition))

    def _decide(self, probabilities: Probabilities) -> Prediction:
        return decide(probabilities, self.weighing, confirmed=self.taught_labels)
