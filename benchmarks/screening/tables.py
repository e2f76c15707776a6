"""The methods' verdicts as Markdown tables.

A method's verdicts map a test's name to its draws. A draw lists (fault, score, flagged, fault
named) for each scan. A test is named COHORT if its references are good, and otherwise
COHORT/SETTING or COHORT/SETTING/FAULT: see `default.trials`.
"""

import numpy as np

from benchmarks import markdown
from benchmarks.screening import faults, local, physical, unseen
from benchmarks.screening.cohorts import GOOD, HELD_OUT, REAL_MOTION, name_of
from scansift.judge.metrics import auroc

WHOLE, LOCAL, PHYSICAL, UNSEEN = (
    list(map(name_of, group))
    for group in (
        (*faults.GROSS, *faults.MILD, *faults.FURTHER),
        local.LOCAL,
        physical.LOCAL,
        unseen.LOCAL,
    )
)
GROUPS = {
    "real motion": [REAL_MOTION],
    "whole scan": WHOLE,
    "local, seen": LOCAL + PHYSICAL,
    "local, unseen": UNSEEN,
}
NOT_WHOLE_HEADS = ("spine", "hippocampus", "Cheng")


def scores(draw, names):
    return np.array([score for fault, score, *_ in draw if fault in names])


def auc(draws, names):
    """The mean and range over draws, of those faults against good scans."""
    pairs = [(scores(draw, names), scores(draw, [GOOD])) for draw in draws]
    values = [auroc(bad, good) for bad, good in pairs if bad.size]
    return f"{np.mean(values):.3f} ({min(values):.2f}-{max(values):.2f})" if values else ""


def share(hits):
    return f"{sum(hits)}/{len(hits)}" if hits else ""


def flagged(draws, names):
    return share([bool(row[2]) for draw in draws for row in draw if row[0] in names])


def table(title, headers, rows):
    return f"### {title}\n\n{markdown.table(headers, rows)}"


def side_by_side(methods):
    """Compare the methods on the cohorts that all were run on."""
    first, *others = methods.values()
    cohorts = [test for test in first if "/" not in test and all(test in each for each in others)]
    rows = [
        [f"AUC, {cohort}, {group}", *(auc(each[cohort], names) for each in methods.values())]
        for cohort in cohorts
        for group, names in GROUPS.items()
    ]
    pooled = [[draw for cohort in cohorts for draw in each[cohort]] for each in methods.values()]
    for group, names in ({"good": [GOOD]} | GROUPS).items():
        rows.append([f"Flagged, {group}", *(flagged(draws, names) for draws in pooled)])
    return table("Methods side by side", ["", *methods], [row for row in rows if row[1]])


def by_cohort(tests, cohorts):
    rows = [
        [cohort + "*" * (not cohort.startswith(HELD_OUT))]
        + [flagged(tests[cohort + setting], [GOOD]) for setting in ("", "/tenth", "/alone")]
        + [flagged(tests[cohort], names) for names in (WHOLE, LOCAL + PHYSICAL, UNSEEN)]
        for cohort in cohorts
    ]
    headers = ["Cohort", "Good: references given", "Found", "Alone"]
    return table("Flagged, by cohort", [*headers, "Whole scan", "Local, seen", "Unseen"], rows)


def by_fault(tests, cohorts):
    heads = [each for each in cohorts if each not in NOT_WHOLE_HEADS]
    settings = [[d for each in heads for d in tests[each + setting]] for setting in ("", "/alone")]
    rows = [
        [fault.replace("_", " "), *(flagged(draws, [fault]) for draws in settings)]
        for fault in (REAL_MOTION, *WHOLE, *LOCAL, *PHYSICAL, *UNSEEN)
    ]
    return table("Heads flagged, by fault", ["Fault", "With references", "Alone"], rows)


def fooling(tests):
    """Bad scans flagged with good references, with a sixth of them bad, and with none."""
    rows = []
    for fault in sorted({test.split("/")[2] for test in tests if "/half/" in test}):
        draws = [
            [draw for test in tests if test.endswith(f"/{setting}/{fault}") for draw in tests[test]]
            for setting in ("clean", "sixth", "half")
        ]
        shares = [flagged(each, [fault]) for each in draws]
        rows.append([fault.replace("_", " "), *shares, flagged(draws[2], [GOOD])])
    headers = ["Fault", "Good references", "A sixth bad", "None, and half bad", "Good flagged then"]
    return table("Bad scans flagged when others are bad too", headers, rows)


def report(methods):
    parts = [side_by_side(methods)] if list(methods) != ["default"] else []
    if tests := methods.get("default"):
        cohorts = [test for test in tests if "/" not in test]
        parts += [by_cohort(tests, cohorts), by_fault(tests, cohorts), fooling(tests)]
    return "\n".join(parts)
