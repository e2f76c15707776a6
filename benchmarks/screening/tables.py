"""The methods' verdicts as Markdown tables.

A method's verdicts map a test's name to its draws. A draw lists (fault, score, flagged, fault
named) for each scan. A test is named COHORT if its references are good, and otherwise
COHORT/SETTING/FAULT: see `default.trials`.
"""

import numpy as np

from benchmarks import markdown
from benchmarks.screening import faults
from benchmarks.screening.cohorts import GOOD, REAL_MOTION, SETTLED_ON
from scansift.judge.metrics import auroc

GROSS, MILD, FURTHER = (
    [fault.__name__ for fault in group] for group in (faults.GROSS, faults.MILD, faults.FURTHER)
)
GROUPS = {"real motion": [REAL_MOTION], "gross": GROSS, "mild": MILD}
RIGHT_NAMES = {"blank_slab": "blank slices"} | dict.fromkeys(
    ["ghosting", "blur", "motion", REAL_MOTION], "ghosting or blur"
)


def scores(draw, names):
    return np.array([score for fault, score, *_ in draw if fault in names])


def auc(draws, names):
    """The mean and range over draws, of those faults against good scans."""
    pairs = [(scores(draw, names), scores(draw, [GOOD])) for draw in draws]
    values = [auroc(bad, good) for bad, good in pairs if bad.size]
    return f"{np.mean(values):.3f} ({min(values):.2f}-{max(values):.2f})" if values else ""


def share(hits):
    return f"{sum(hits)}/{len(hits)} ({np.mean(hits):.1%})" if hits else ""


def flagged(draws, names):
    return share([bool(row[2]) for draw in draws for row in draw if row[0] in names])


def table(title, headers, rows):
    return f"### {title}\n\n{markdown.table(headers, rows)}"


def unjudged(draws):
    return share([row[2] is None for draw in draws for row in draw])


def marked(cohort):
    return f"{cohort}*" if cohort in SETTLED_ON else cohort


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


def by_cohort(title, cohorts):
    mild = [*MILD, REAL_MOTION]
    headers = ["Cohort", "Good flagged", "Not judged", "Gross: AUC", "Flagged"]
    headers += ["Mild or motion: AUC", "Flagged"]
    rows = [
        [marked(cohort), flagged(draws, [GOOD]), unjudged(draws)]
        + [figure(draws, names) for names in (GROSS, mild) for figure in (auc, flagged)]
        for cohort, draws in cohorts.items()
    ]
    return table(title, headers, rows)


def fooling(tests):
    """Bad scans flagged with good references, with a sixth of them bad, and with none."""
    rows = []
    for test in (each for each in tests if "/half/" in each):
        cohort, _, fault = test.split("/")
        draws = [tests[f"{cohort}/{setting}/{fault}"] for setting in ("clean", "sixth", "half")]
        shares = [flagged(each, [fault]) for each in draws]
        rows.append([marked(cohort), fault.replace("_", " "), *shares, flagged(draws[2], [GOOD])])
    headers = ["Cohort", "Fault", "Good references", "A sixth bad", "None, and half bad"]
    return table("Bad scans flagged when others are bad too", [*headers, "Good flagged then"], rows)


def by_fault(cohorts):
    draws = [draw for each in cohorts.values() for draw in each]
    rows = []
    for fault in (REAL_MOTION, *GROSS, *MILD, *FURTHER):
        words = fault.replace("_", " ")
        named = [row[3] for draw in draws for row in draw if row[0] == fault and row[2]]
        right = share([name == RIGHT_NAMES.get(fault, words) for name in named])
        rows.append([words, auc(draws, [fault]), flagged(draws, [fault]), right])
    return table("The default, by fault", ["Fault", "AUC", "Flagged", "Named rightly"], rows)


def report(methods):
    parts = [side_by_side(methods)] if list(methods) != ["default"] else []
    if tests := methods.get("default"):
        given = {test: draws for test, draws in tests.items() if "/" not in test}
        found = {
            cohort: [d for test in tests if test.startswith(f"{cohort}/tenth") for d in tests[test]]
            for cohort in given
        }
        parts += [
            by_cohort("The default, with references given", given),
            by_cohort("The default, with no references and one scan in ten bad", found),
            fooling(tests),
            by_fault(given),
        ]
    return "\n".join(parts)
