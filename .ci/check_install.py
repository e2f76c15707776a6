"""Install scansift as users do, from a wheel and from a git URL, and run it outside the checkout.

The git URL holds only what is committed.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

CHECKOUT = Path(__file__).resolve().parents[1]
CORPUS = CHECKOUT.parent / "shared" / "corpus" / "scans"
WHEEL_LIMIT_MB = 20
PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def build_wheel(folder):
    run(sys.executable, *PIP, "wheel", "--no-deps", CHECKOUT, cwd=folder)
    [wheel] = folder.glob("*.whl")
    size_mb = wheel.stat().st_size / 1e6
    print(f"{wheel.name}: {size_mb:.1f} MB")
    assert size_mb <= WHEEL_LIMIT_MB
    tracked = run("git", "ls-files", cwd=CHECKOUT / "src").splitlines()
    with zipfile.ZipFile(wheel) as packed:
        assert not (absent := set(tracked) - set(packed.namelist())), f"the wheel lacks {absent}"
    return wheel


def check(source, home):
    os.environ.pop("PYTHONPATH", None)  # It could stand in for what the install lacks.
    run(sys.executable, "-m", "venv", home, cwd=None)
    python, scansift = home / "bin" / "python", home / "bin" / "scansift"
    os.environ["SCANSIFT_PSEUDONYM_KEY"] = "for checks"  # so that none is stored for the user
    run(python, *PIP, "install", source, cwd=home)
    assert not list(home.glob("lib/*/site-packages/torch")), "the plain install must have no torch"

    calls = [("demo", "--out", "demo")]
    if CORPUS.is_dir():
        calls.append(("scan", CORPUS, "--no-cache"))
    for call in calls:
        rows = list(map(json.loads, run(scansift, *call, "--json", cwd=home).splitlines()))
        print(f"{home.name}: scansift {call[0]} gave {len(rows)} rows")
        assert any((row["status"], row["label"]) == ("ok", "CT") for row in rows)
    assert (home / "demo" / "report.html").is_file()
    check_review(scansift, home / "demo")


def check_review(scansift, results):
    with subprocess.Popen(
        [scansift, "review", results], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:"), "review did not start"
            with build_opener(ProxyHandler({})).open(f"{address}scans", timeout=60) as rows:
                assert b"J2K_pixelrep_mismatch.dcm" in rows.read()
        finally:
            server.terminate()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        check(build_wheel(folder), folder / "wheel")
        check(f"git+{CHECKOUT.as_uri()}", folder / "git")


if __name__ == "__main__":
    main()
