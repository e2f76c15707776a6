"""Measure naming on studies that a network never met: from pixels, with headers, and in noise.

python -m benchmarks.naming ../shared shipped.work
"""

from benchmarks.naming.figures import by_label, in_noise, of_pictures, of_volumes
from benchmarks.naming.held_out import opened, parser
from scansift.judge.model import Model


def main() -> None:
    given = parser(__doc__).parse_args()
    with opened(given.shared, given.work) as scans:
        trials = scans.held_out()
        unseen = scans.shown(scans.where(scored="yes", use="measure"), Model.load())
        print(of_volumes(trials, unseen, given.shared / "headers"), flush=True)
        print(of_pictures(trials, unseen), by_label(trials), sep="\n", flush=True)
        print(in_noise({noise: scans.held_out(noise) for noise in ("gaussian", "impulses")}))


if __name__ == "__main__":
    main()
