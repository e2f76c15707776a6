"""What a reader has to say of a scan."""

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
    """Ask for review. With `assumed`, the geometry is also unfit to be filed."""
    return Remarks(doubts=(sentence,), assumed=(sentence,) * assumed)


def note(sentence: str, *, assumed: bool = False) -> Remarks:
    """Tell of something that leaves the status as it is."""
    return Remarks(notes=(sentence,), assumed=(sentence,) * assumed)
