"""Measure screening: `python -m benchmarks.screening ../shared [--method NAME]...`.

Each method's verdicts on each cohort are kept in the output folder, and are tabled together.
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.screening import baselines, cohorts, default, numbers, reference_free, tables

METHODS = ("default", "belton2021", "untrained", "isolation-forest")


def measure(method, cohort, options):
    """Return each test's draws by its name."""
    if method == "default":
        return dict(default.measure(cohort, options.seed, options.draws))
    draws = baselines.measure(method, cohort, options.seed, options.draws, options.backbone)
    return {cohort.name: list(draws)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds cohorts/ and corpus/")
    parser.add_argument("--method", action="append", choices=METHODS, help="default: default")
    parser.add_argument("--cohort", action="append", help="default: all")
    parser.add_argument(
        "--alone", action="store_true", help="real scans, series and quality numbers"
    )
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--backbone", default="resnet18.a1_in1k", help="or alexnet")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("-o", "--out", type=Path, default=Path("build/screening"))
    options = parser.parse_args()
    if options.alone:
        print(reference_free.series_table(options.shared, options.seed))
        print(reference_free.archive_table(options.shared))
        print(numbers.correlations(options.shared, options.seed))
        return
    options.out.mkdir(parents=True, exist_ok=True)
    kept = {method: {} for method in METHODS}
    for cohort in cohorts.every(options.shared, options.seed):
        for method in METHODS:
            file = options.out / f"{method}-{cohort.name}-{options.seed}.json"
            if method in (options.method or ["default"]) and cohort.name in (
                options.cohort or [cohort.name]
            ):
                print(f"{method}: {cohort.name}", file=sys.stderr)
                file.write_text(json.dumps(measure(method, cohort, options)))
            if file.exists():
                kept[method] |= json.loads(file.read_text())
    print(tables.report({method: tests for method, tests in kept.items() if tests}))


if __name__ == "__main__":
    main()
