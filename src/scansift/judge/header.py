"""All that a scan says of itself, apart from its pixels."""

from dataclasses import dataclass
from math import prod

from scansift.classes import LABELS
from scansift.judge.agent import Agent, Stated, agent
from scansift.judge.names import names
from scansift.judge.physics import physics
from scansift.judge.testimony import NON_HEAD, T1, T1_POST, Testimony
from scansift.records import Scan


@dataclass(frozen=True, slots=True)
class Header:
    """The witnesses other than pixels. One that has nothing to say is None."""

    physics: Testimony | None
    names: Testimony | None
    agent: Agent

    @property
    def witnesses(self) -> list[Testimony]:
        """Those that have something to say."""
        return [each for each in (self.physics, self.names) if each]

    @property
    def label(self) -> str | None:
        """The label that they suggest together, if there is one: a row's `header_label`."""
        heard = self.witnesses
        odds = {label: prod(each.chances[label] for each in heard) for label in LABELS}
        # Any sequence may be of another body part, which is no way to reconcile two that differ.
        if all(each.label != NON_HEAD for each in heard):
            odds[NON_HEAD] = 0
        label = Testimony.of(odds, "").label
        return T1_POST if label == T1 and self.agent.stated is Stated.GIVEN else label


def hear(scan: Scan, volumes: int | None = None) -> Header:
    """Ask a scan's acquisition facts and its names."""
    return Header(physics(scan.header, volumes), names(scan), agent(scan))
