"""Every setting that changes a verdict of screening."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta

from scansift.errors import ScansiftError
from scansift.recipe import (
    RECIPES,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Settings,
)

SHIPPED = RECIPES / "screening"

_TRAINING = ("backbone", "pretrained", "epochs", "learning_rate", "weight_decay")
_SETTINGS = {
    "checks": ("size_px", "slices", "false_alarm_rate"),
    "siamese": ("size_px", "slices", *_TRAINING, "seed"),
    "isolation-forest": ("size_px", "slices", "false_alarm_rate", "seed"),
}


class ScreenRecipe(Settings, frozen=True):
    """How scans are compared with references.

    Attributes:
        size_px: The side of the slices that the paper's methods see, and of a fault's picture.
        slices: How many slices they see, or None for all. The method `checks` sees every slice,
            and measures noise, blur, ghosting and motion in this many, or five.
        false_alarm_rate: The share of good scans that the threshold is set to flag. The Siamese
            network has the paper's threshold instead.
        backbone: The Siamese network: `alexnet`, or the name of a timm model.
    """

    method: Literal["checks", "siamese", "isolation-forest"] = "checks"
    size_px: Annotated[int, Meta(ge=64, le=512)] = 224
    slices: PositiveInt | None = None
    false_alarm_rate: Annotated[float, Meta(ge=1e-6, le=0.5)] = 0.01
    backbone: str = "alexnet"
    pretrained: bool = True
    epochs: NonNegativeInt = 6
    learning_rate: PositiveFloat = 1e-5
    weight_decay: NonNegativeFloat = 0.1
    seed: NonNegativeInt = 0

    @classmethod
    def load(cls, source: str | PathLike[str] = "default") -> Self:
        """Read a shipped recipe by its name, or a TOML file whose method uses all its settings."""
        shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
        try:
            text = shipped.get(str(source), Path(source)).read_text(encoding="utf-8-sig")
            written = msgspec.toml.decode(text)
            recipe = msgspec.convert(written, cls, strict=False)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise ScansiftError(
                f"Cannot use the screening recipe {source}: {error}. "
                f"Give {', '.join(shipped)} or a TOML file."
            ) from error
        used = _SETTINGS[recipe.method]
        if ignored := [name for name in written if name not in ("method", *used)]:
            users = [method for method, names in _SETTINGS.items() if ignored[0] in names]
            raise ScansiftError(
                f"The screening recipe {source} sets {', '.join(ignored)}, which its method, "
                f'{recipe.method}, ignores. Remove that, or set method = "{users[0]}".'
            )
        return recipe
