"""Every setting that changes an answer. Code branches on a recipe's fields, never on its name."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from scansift.errors import ScansiftError

RECIPES = Path(__file__).with_name("recipes")
# An exponential schedule multiplies the rate by this every so many steps (Puch et al., 3.1).
DECAY, DECAY_STEPS = 0.9, 1000
Noise = Literal["gaussian", "salt-pepper", "impulses"]
PositiveInt = Annotated[int, Meta(gt=0)]
PositiveFloat = Annotated[float, Meta(gt=0)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
NonNegativeFloat = Annotated[float, Meta(ge=0)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Values that are checked when they are read from a file."""


class Slicing(Settings, frozen=True):
    """Which slices are read, and what is kept of them."""

    size_px: Annotated[int, Meta(ge=32, le=1024)]
    count: Annotated[int, Meta(ge=1, le=256)]
    plane: Literal["acquired", "sharpest"]
    spread: PositiveFloat  # Sigma of the sampling Gaussian, as a share of the anatomy's extent.
    series: bool  # Whether the change between two volumes is shown to the network.
    context: bool  # Whether pixel size and Hounsfield range are.
    training_count: PositiveInt  # Slices per plane and scan.
    training_planes: Literal["one", "all"]


class Architecture(Settings, frozen=True, kw_only=True):
    """The network: a timm ResNet, cut after some stage and pooled to an embedding."""

    backbone: str
    pretrained: bool
    # Whose weights those are. Those of scansift's own networks need their architecture.
    weights: Literal["imagenet", "screening", "shipped"] = "imagenet"
    stages: Annotated[int, Meta(ge=1, le=4)]
    local_contrast: bool = False  # A further input, on which shading and gain have no effect.
    max_pooling: bool  # Beside the mean, so that one bright vessel can count.
    dimensions: PositiveInt
    int8: bool
    frozen_stages: NonNegativeInt = 0  # Left as they are, with the stem. Steps are then quicker.


class Loss(Settings, frozen=True):
    """The weight of each term of the loss."""

    cross_entropy: NonNegativeFloat = 0.0
    triplet: NonNegativeFloat = 0.0
    margin: NonNegativeFloat = 2.0
    embedding_penalty: NonNegativeFloat = 0.0
    warm_up: bool = True  # Mine all triplets while the hardest would only shrink the embedding.
    tissue: NonNegativeFloat = 0.0  # Predicting each simulated tissue's brightness.
    weight_l1: NonNegativeFloat = 0.0
    weight_l2: NonNegativeFloat = 0.0


class Training(Settings, frozen=True):
    """How the network is fitted to real scans. A calibrated one takes these steps for each fold."""

    steps: NonNegativeInt
    batch: Annotated[int, Meta(ge=4)]
    optimizer: Literal["sgd", "adam", "muon"]
    learning_rate: PositiveFloat
    schedule: Literal["constant", "exponential", "one-cycle"]
    sampling: Literal["slices", "studies", "balanced"]
    augment: Literal["flips", "all"]
    noise: tuple[Noise, ...] = ()
    noise_share: Annotated[float, Meta(ge=0, le=1)] = 0.5  # Of slices, for all kinds together.
    seed: NonNegativeInt = 0
    rare: tuple[str, ...] = ()  # Classes that together fill `rare_share` of each batch.
    rare_share: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    # The share of real slices that come from scans of a single slice. Zero leaves it to `sampling`.
    single_share: Annotated[float, Meta(ge=0, lt=1)] = 0.0


class Simulation(Settings, frozen=True):
    """How simulated scans are used, when tissue maps are given."""

    steps: NonNegativeInt = 0  # On simulated scans alone, before any real one.
    batch: Annotated[int, Meta(ge=4)] = 64
    learning_rate: PositiveFloat = 1e-3
    reuse: PositiveInt = 1  # How often each slice is shown, augmented afresh, to save time.
    share: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # Of each later batch.
    all_labels: bool = False  # Whether to simulate built-in labels that the table lacks, too.


class ClassifierSettings(Settings, frozen=True):
    """How embeddings become a label."""

    kind: Literal["head", "mixture", "softmax", "gaussians"]  # The last only in old model files.
    components: PositiveInt = 9  # Kept by the PCA before the mixture.
    precision: Annotated[float, Meta(gt=0, le=1)] = 0.99  # What `ok` aims at, with a head.


class Recipe(Settings, frozen=True, kw_only=True):
    """How a model is trained and used."""

    name: str
    slices: Slicing
    network: Architecture
    loss: Loss
    training: Training
    simulation: Simulation = Simulation()
    classes: ClassifierSettings

    @classmethod
    def load(cls, source: str | Path = "default") -> Self:
        """Read a shipped recipe by its name, or a TOML file."""
        shipped = RECIPES / f"{source}.toml"
        path = shipped if shipped.is_file() else Path(source)
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise ScansiftError(
                f"Cannot read the recipe {source}: {error}. "
                "Give default, shipped, puch2019, cnn-baseline or a TOML file."
            ) from error
        return cls._checked({"name": path.stem} | settings)

    def changed(self, assignments: Sequence[str]) -> Self:
        """Return a copy with settings such as `training.steps=200`."""
        settings = msgspec.to_builtins(self)
        for assignment in assignments:
            key, _, value = assignment.partition("=")
            section, _, name = key.strip().partition(".")
            if not isinstance(settings.get(section), dict) or name not in settings[section]:
                raise ScansiftError(f"{key!r} is no setting. Write it like training.steps=200.")
            is_list = isinstance(settings[section][name], tuple)
            settings[section][name] = value.replace(",", " ").split() if is_list else value.strip()
        return self._checked(settings)

    @classmethod
    def _checked(cls, settings: dict[str, Any]) -> Self:
        try:
            recipe = msgspec.convert(settings, cls, strict=False)
        except msgspec.ValidationError as error:
            raise ScansiftError(f"The recipe is not valid. {error}.") from error
        if recipe.classes.kind == "gaussians":
            raise ScansiftError('classes.kind "gaussians" can no longer be trained. Use "head".')
        return recipe
