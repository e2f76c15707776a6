"""Measure naming on studies that the head never met: from pixels, with headers, and in noise.

python -m benchmarks.naming ../shared shipped.work
"""

from benchmarks.markdown import table
from benchmarks.naming.figures import accuracy, by_label, figures, groups
from benchmarks.naming.held_out import opened, parser


def main() -> None:
    given = parser(__doc__).parse_args()
    with opened(given.shared, given.work) as scans:
        trials = scans.held_out()
        print(figures(trials, given.shared / "headers"), by_label(trials), sep="\n", flush=True)
        noisy = {noise: scans.held_out(noise) for noise in ("gaussian", "impulses")}
    rows = [[noise, *map(accuracy, groups(each).values())] for noise, each in noisy.items()]
    print(table(["Right in the 13 classes, with noise", *groups(trials)], rows))


if __name__ == "__main__":
    main()
