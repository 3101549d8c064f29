"""The ledger's page, as Chromium lays it out."""

import html
import json
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from tests.browser.long_ledger import MARKUP, NEW_MACHINE_AT, PROBES, TAGS, write_long_ledger
from tests.support.cli import fork

BROWSERS = ("chromium-headless-shell", "google-chrome", "chromium", "chromium-browser")
# Colours do not depend on the width, nor the layout on the colours. A frame's `color-scheme` is
# what the page inside takes for the user's choice.
VIEWS = {"light": 1400, "dark": 340}


def measured(page, folder):
    """The page may run no script, so one in a page around it does the measuring."""
    if not (browser := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("no Chromium is installed")
    frames = "".join(
        f'<iframe name={scheme} width={width} height=800 style="color-scheme: {scheme}" '
        f'srcdoc="{html.escape(page)}"></iframe>'
        for scheme, width in VIEWS.items()
    )
    script = Path(__file__).with_name("measure.js").read_text()
    around = folder / "around.html"
    around.write_text(f'<meta charset="utf-8"><script>{script}</script>{frames}', encoding="utf-8")
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"]
    command = [browser, *options, "--dump-dom", around.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert "<body>{" in done.stdout, done.stderr
    return json.loads(html.unescape(done.stdout.partition("<body>")[2].partition("</body>")[0]))


def test_a_long_ledger_reads_well_wide_and_light_and_narrow_and_dark(tmp_path):
    page = fork(write_long_ledger(tmp_path / "overlay"), "ledger", "--format", "html").out
    views = measured(page, tmp_path)
    for scheme in VIEWS:
        seen = views[scheme]
        assert seen["isDark"] == (scheme == "dark")
        assert (seen["scrollsSideways"], seen["stickingOut"], seen["faint"]) == (False, [], [])
        assert seen["showsPin"]

        assert seen["foreign"] == []
        assert sum(MARKUP in cell for cell in seen["cells"]) == 4
        assert {"Against the last release", "Timings"} <= set(seen["headings"])
        assert {"65441", "65440", "old-runner (workaround)"} <= set(seen["cells"])
        assert f"failing was passing at {TAGS[0]}" in seen["cells"]

        assert len(seen["plots"]) == len(PROBES) + 2
        for plot in seen["plots"]:
            across = [x for x, _ in plot["points"]]
            assert len(across) == len(TAGS) and all(b - a > 4 for a, b in pairwise(across))
            assert plot["isInside"] and not plot["labelsCollide"], plot["name"]
            assert plot["lines"] == (2 if "tokens a second" in plot["name"] else 4)
            [rule] = plot["rules"]
            assert across[NEW_MACHINE_AT - 1] < rule < across[NEW_MACHINE_AT]
        *others, slowest = (y for _, y in seen["plots"][0]["points"])
        assert slowest < min(others)
