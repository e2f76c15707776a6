"""Time the report on many scans: writing it, then using it in headless Chromium.

python -m benchmarks.report [SCANS]
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

import scansift
from scansift.api.demo import sample_files
from scansift.records import Status
from scansift.tables.labels import CLASSES
from tests.browser import LAPTOP, launch

# Resolves once every card has decoded pictures and a frame has been drawn.
SETTLED = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  while (document.querySelector(".card .strip:empty")) await frame();
  await Promise.all([...document.images].map((image) => image.decode()));
  await frame();
}"""


def made_up_results(count):
    """Rows of five scans a subject, with the pictures of the demo's sample that has the most."""
    samples = [each for each in scansift.scan(sample_files(), thumbnails=True) if each.embedding]
    sample = max(samples, key=lambda each: sum(map(len, each.embedding.thumbnails)))
    random = np.random.default_rng(0)
    centres = random.normal(size=(len(CLASSES), sample.embedding.vectors.shape[1]))
    for number, kind in enumerate(random.integers(len(CLASSES), size=count)):
        confidence = random.beta(8, 1)
        yield replace(
            sample,
            path=f"archive/{number // 5:05}/series{number % 5}.nii.gz",
            status=Status.OK if confidence > 0.8 else Status.REVIEW,
            label=CLASSES[kind],
            confidence=confidence,
            subject=None,
            embedding=replace(sample.embedding, vectors=random.normal(centres[[kind]], 0.4)),
        )


def main(count):
    results = list(made_up_results(count))
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        start = time.perf_counter()
        report = scansift.write_report(results, folder)
        print(f"{'Write':<20}{time.perf_counter() - start:6.2f} s")
        sizes = [file.stat().st_size for file in Path(folder).glob("*/*")]
        print(f"Page {report.stat().st_size / 1e6:.1f} MB; {sum(sizes) / 1e6:.0f} MB beside it")

        page = launch(playwright).new_page(viewport=LAPTOP, offline=True)
        steps = {
            "Open": lambda: page.goto(report.as_uri()),
            "Mark a scan": lambda: [page.keyboard.press(key) for key in ("ArrowRight", "g")],
            "Next page": lambda: page.click("#next"),
            "Sort by path": lambda: page.select_option("#order", "path"),
            "Search": lambda: page.fill("#search", "series"),
            "Subject table": lambda: page.click("[data-view=subjects]"),
            "Map": lambda: page.click("[data-view=map]"),
        }
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            page.evaluate(SETTLED)
            print(f"{name:<20}{time.perf_counter() - start:6.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
