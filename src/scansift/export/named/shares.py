"""The shares of a split, as a user types them."""

import re
from collections.abc import Sequence
from math import isclose
from typing import NamedTuple, Self

from scansift.errors import ScansiftError

PARTS = ("train", "validation", "test")


class Split(NamedTuple):
    """The share of each of `PARTS`, in percent, and the seed that orders equal choices."""

    shares: tuple[float, ...]
    seed: int = 0

    @classmethod
    def parse(cls, typed: str | Sequence[float], seed: int = 0) -> Self:
        """Read shares such as `70/15/15` or `(0.7, 0.15, 0.15)`."""
        text = typed if isinstance(typed, str) else "/".join(map(str, typed))
        words = re.split(r"\s*[/,:;]\s*", text.replace("%", "").strip())
        shares = [float(each) for each in words if re.fullmatch(r"\d*\.?\d+", each)]
        adds_up = any(isclose(sum(shares), total, rel_tol=0.011) for total in (1, 100))
        if not (len(words) == len(shares) == len(PARTS) and adds_up):
            raise ScansiftError(
                f"The split {text!r} must be three shares that add up to 100, for training, "
                "validation and testing: 70/15/15, or 80/0/20."
            )
        return cls(tuple(round(100 * each / sum(shares), 3) for each in shares), seed)

    def __str__(self) -> str:
        return f"--split {'/'.join(f'{each:g}' for each in self.shares)} --seed {self.seed}"
