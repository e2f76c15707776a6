"""The doubts and notes that arise while a scan is opened."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Remarks:
    """Sentences for the fields of `Volume` that have these names. Add them up with `+`."""

    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    assumed: tuple[str, ...] = ()
    is_excerpt: bool = False

    def __add__(self, other: "Remarks") -> "Remarks":
        return Remarks(
            tuple(dict.fromkeys(self.doubts + other.doubts)),
            tuple(dict.fromkeys(self.notes + other.notes)),
            tuple(dict.fromkeys(self.assumed + other.assumed)),
            self.is_excerpt or other.is_excerpt,
        )


NOTHING = Remarks()


def doubt(sentence: str, *, assumed: bool = False) -> Remarks:
    """Make a remark that asks for review. With `assumed`, the geometry is also unfit to export."""
    return Remarks(doubts=(sentence,), assumed=(sentence,) * assumed)


def note(sentence: str, *, assumed: bool = False) -> Remarks:
    """Make a remark that leaves the status as it is. `assumed` is as for `doubt`."""
    return Remarks(notes=(sentence,), assumed=(sentence,) * assumed)
