"""Fetch the public data behind the weights and the figures, and lay it out as ../shared.

    python -m benchmarks.sources ../shared --only corpus --only heads

It needs git and the `train` extra. docs/sources.md says what cannot be rebuilt. The exit code is 1
if any other row is lacking. A second run keeps the scans that are made.
"""

import argparse
from collections import Counter
from pathlib import Path

from benchmarks.sources.rebuild import GITHUB, REPORT, list_names, rebuild
from scansift.errors import ScansiftError


def main() -> None:
    names = list_names()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="new, empty, or from an earlier run")
    parser.add_argument("--only", action="append", choices=names, help="one list; may be repeated")
    parser.add_argument("--mirror", default=GITHUB, help="where to find each owner/name")
    options = parser.parse_args()
    failures = 0
    try:
        for outcome in rebuild(options.folder, options.only or names, options.mirror):
            print(f"{outcome.name}: {outcome.made} made, {len(outcome.lacking)} not", flush=True)
            for reason, count in Counter(row["not_rebuilt"] for row in outcome.lacking).items():
                print(f"  {count}: {reason}")
            failures += outcome.failures
    except ScansiftError as problem:
        parser.exit(2, f"{problem}\n")
    print(f"{options.folder / REPORT} lists what is lacking. Each row's licence is in labels.csv.")
    parser.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
