"""Time `scansift review` on many scans in headless Chromium, and the writing of report.html.

python -m benchmarks.report WORK [SCANS]

WORK keeps the made-up results for the next run.
"""

import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np

import scansift
from scansift.api.demo import sample_files
from scansift.classes import CORE
from scansift.outputs.views import publish, publish_report
from scansift.records import Status
from scansift.results_folder import open_results
from tests.browser import launched
from tests.services import running

DOUBTFUL = 0.05
ROUNDS = 3
KEYS = 20

# Each script resolves, with the milliseconds taken, once a frame has shown the outcome.
UNTIL = """const until = async (test) => {
  do await new Promise(requestAnimationFrame); while (!test());
  await new Promise(setTimeout);
};
const one = (selector) => document.querySelector(selector);
"""
OPENED = UNTIL + "return until(() => one('.card img')?.naturalWidth).then(() => performance.now())"
ON_KEY = (
    UNTIL
    + """const shown = () => one("#headline").textContent + one(".card[aria-current]")?.textContent;
const before = shown();
window.answered = new Promise((done) => addEventListener("keydown", async ({ timeStamp }) => {
  await until(() => shown() !== before);
  done(performance.now() - timeStamp);
}, { once: true, capture: true }));"""
)
ON_VIEW = (
    UNTIL
    + """const start = performance.now();
one(`#views [name=${arguments[0]}]`).click();
return until(() => one(arguments[1])).then(() => performance.now() - start);"""
)


def made_up_rows(count):
    """Five scans a subject. The doubtful ones have a demo sample's pictures, to spare the disk."""
    samples = [each for each in scansift.scan(sample_files(), thumbnails=True) if each.embedding]
    sample = max(samples, key=lambda each: sum(map(len, each.embedding.thumbnails)))
    random = np.random.default_rng(0)
    centres = random.normal(size=(5, sample.embedding.vectors.shape[1]))
    for number in range(count):
        path = f"/archive/sub-{number // 5:05}/series{number % 5}.nii.gz"
        is_doubtful = random.random() < DOUBTFUL
        embedding = replace(
            sample.embedding,
            vectors=random.normal(centres[[number % 5]], 0.4),
            features=np.empty(0, np.float16),
            fingerprint=str(number),
            thumbnails=sample.embedding.thumbnails if is_doubtful else (),
        )
        yield scansift.Result(
            path=path,
            root="/archive",
            id=f"{number:032x}",
            status=Status.REVIEW if is_doubtful else Status.OK,
            label=CORE[number % 5],
            closest=CORE[number % 5],
            confidence=round(random.beta(8, 1), 3),
            reason="Probably this class, but it could be another." if is_doubtful else None,
            description=f"made-up protocol {number % 200}",
            shape=sample.shape,
            scan=replace(sample.scan, path=path, files=(path,), origins=(), patient=None),
            embedding=embedding,
        )


def lay_out(folder, count):
    rows = made_up_rows(count)
    with open_results(folder, "create") as catalogue:
        while some := list(islice(rows, 5000)):
            catalogue.add(some)
        publish(catalogue)


def press(page, key):
    page.run(ON_KEY)
    page.press(key)
    return page.run("return answered") / 1000


def main(work, count):
    results = work / f"results-{count}"
    if not results.exists():
        lay_out(results, count)
    times = {}

    def note(name, seconds):
        times.setdefault(name, []).append(seconds)

    with launched("chromium", work) as page:
        page.driver.set_script_timeout(600)
        for _ in range(ROUNDS):
            start = time.perf_counter()
            with running(work, "review", results) as server:
                started = time.perf_counter() - start
                page.open(server.log.split()[0])
                opened = page.run(OPENED) / 1000
                note("From the address to the first pictures", opened)
                note("From the command to the first pictures", started + opened)
                for _ in range(KEYS):
                    note("A key that moves", press(page, "n"))
                    note("A key that decides", press(page, "c"))
                for _ in range(KEYS):
                    note("A key that undoes", press(page, "z"))
                note("The Map view", page.run(ON_VIEW, "map", ".map") / 1000)
                note("The Subjects view", page.run(ON_VIEW, "subjects", "table") / 1000)
                page.open("about:blank")
    with open_results(results) as catalogue:
        for _ in range(ROUNDS):
            start = time.perf_counter()
            publish_report(catalogue)
            report = results / "report.html"
            note("Writing report.html", time.perf_counter() - start)

    print(f"{count:,} scans; report.html is {report.stat().st_size / 1e6:.1f} MB\n")
    print("| Step | Times | Median, s | Longest, s |\n|---|---|---|---|")
    for name, each in times.items():
        print(f"| {name} | {len(each)} | {median(each):.3f} | {max(each):.3f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 100_000)
