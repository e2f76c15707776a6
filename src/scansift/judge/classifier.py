"""The interface of a model's classifier, and its form for models that have no head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from scansift.errors import ScansiftError
from scansift.judge.acquisition_kind import AcquisitionKind
from scansift.judge.arrays import Arrays, to_arrays
from scansift.judge.combine import with_objections
from scansift.judge.encoder import Encoder, Images
from scansift.judge.geometry import why_sparse
from scansift.judge.header import HeaderEvidence
from scansift.judge.weighing import Weighing
from scansift.prediction import OK_VOTE_SHARE, Prediction
from scansift.records import UNKNOWN, Embedding, Floats, Status


class Example(NamedTuple):
    """One scan to teach a model. Its path is only for reports, and never enters the model."""

    label: str
    embedding: Embedding
    acquisition: AcquisitionKind
    path: str


class Classifier(Protocol):
    """Turns the network's features into a prediction."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can give, in order of name."""

    @property
    def weighing(self) -> Weighing:
        """How it weighs pixels, header and names."""

    @property
    def example_keys(self) -> frozenset[bytes]:
        """A key for each example that it was taught."""

    @property
    def why_unteachable(self) -> str | None:
        """Why it cannot be taught and what to do instead, or None if it can be."""

    @staticmethod
    def embed(encoder: Encoder, images: Images, context: Floats, blank: Embedding) -> Embedding:
        """Run the network on prepared slices, and add what `predict` needs to their embedding."""

    def predict(self, embedding: Embedding) -> Prediction:
        """Classify a scan from its pixels and geometry."""

    def with_header(
        self, prediction: Prediction, embedding: Embedding, header: HeaderEvidence
    ) -> Prediction:
        """Revise what `predict` gave by the evidence of the header and names."""

    def taught(self, examples: Sequence[Example], forget: Sequence[Example]) -> "Classifier":
        """Return a classifier that also knows the examples, and no longer those to forget."""

    def arrays(self) -> Arrays:
        """Return the arrays that a model file stores."""


class VectorModel(Protocol):
    """A dataclass of arrays that classifies the encoder's vectors."""

    @property
    def labels(self) -> NDArray[np.str_]:
        """The labels that it can give, in order of name."""

    def predict(self, vectors: Floats) -> Prediction:
        """Classify one scan by its slices' vectors (n, dims)."""


@dataclass(frozen=True)
class VectorClassifier:
    """A `Classifier` with no probabilities: that of the first paper, or of model format 1."""

    model: VectorModel
    example_keys: frozenset[bytes] = frozenset()
    why_unteachable: str = (
        "A model of the papers' recipes learns only by training. "
        "Teach one whose classes.kind is head, such as the shipped one."
    )

    @property
    def weighing(self) -> Weighing:
        """The textbook's, since it has no probabilities to fit one to."""
        return Weighing.textbook(OK_VOTE_SHARE)

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can give, in order of name."""
        return tuple(self.model.labels.tolist())

    @staticmethod
    def embed(encoder: Encoder, images: Images, context: Floats, blank: Embedding) -> Embedding:
        """Keep the encoder's vector of every slice."""
        return replace(blank, vectors=encoder.embed(images, context))

    def predict(self, embedding: Embedding) -> Prediction:
        """Classify a scan by its vectors. Colour, a bolus or a few thick slices deny it `ok`."""
        prediction = self.model.predict(embedding.vectors)
        if why_sparse(embedding) or embedding.colour or embedding.bolus:
            prediction = prediction.for_review()
        return unknown_if_unfit(prediction, embedding)

    def with_header(
        self, prediction: Prediction, embedding: Embedding, header: HeaderEvidence
    ) -> Prediction:
        """Let the header object to the label. With no probabilities, it can do no more."""
        is_sure = prediction.status is Status.OK
        return with_objections(prediction, header, self.weighing, is_sure=is_sure)

    def taught(self, examples: Sequence[Example], forget: Sequence[Example]) -> NoReturn:
        """Refuse to be taught."""
        raise ScansiftError(self.why_unteachable)

    def arrays(self) -> Arrays:
        """Return the arrays that a model file stores."""
        return to_arrays(self.model)


def unknown_if_unfit(prediction: Prediction, embedding: Embedding) -> Prediction:
    """Overrule the prediction for an image that can show no anatomy, such as a blank one."""
    if not embedding.unfit:
        return prediction
    certain = dict.fromkeys(prediction.probabilities, 0.0) | {UNKNOWN: 1.0}
    return Prediction(prediction.closest, 0, np.inf, Status.UNKNOWN, embedding.unfit, certain)
