import html
import json
import re
import shutil
import subprocess

import pytest

import facecov
from facecov import protocols
from facecov.report.audit import Audit
from support.audits import AWKWARD, THRESHOLD, counted

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
WIDTHS = {"phone": 360, "laptop": 1080, "desktop": 1280}

# The report allows no script, so a page around it takes the measurements.
PROBE = """
<script>
onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    all("details").forEach(details => details.open = true);
    const box = element => element.getBoundingClientRect();
    const clipped = text => box(text).left < box(text.parentNode).left - 1
      || box(text).right > box(text.parentNode).right + 1
      || box(text).bottom > box(text.parentNode).bottom + 1;
    seen[frame.name] = {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      requests: frame.contentWindow.performance.getEntriesByType("resource").length,
      scripts: page.scripts.length,
      hidden: Math.max(...all("#overall .table div").map(div => div.scrollWidth - div.clientWidth)),
      figures: all("svg").length,
      smallest: Math.min(...all("svg").map(svg => 12 * svg.getScreenCTM().a)),
      clipped: all("svg > text").filter(clipped).map(text => text.textContent),
      text: page.body.innerText,
    };
  }
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("chromium is not installed")
    folder = tmp_path_factory.mktemp("browser")
    awkward = counted({label: (20 + 40 * number, 10) for number, label in enumerate(AWKWARD)}, pairs=500)
    Audit(facecov.evaluate(awkward, by="site", threshold=THRESHOLD)).write(folder / "awkward")
    Audit(facecov.evaluate(protocols.demo(100))).write(folder / "demo")
    frames = (
        f'<iframe name="{report} {device}" src="{report}/report.html" width="{width}"></iframe>'
        for report in ("demo", "awkward")
        for device, width in WIDTHS.items()
    )
    (folder / "probe.html").write_text(PROBE + "".join(frames))
    flags = [
        *("--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars", "--disable-dev-shm-usage"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *("--allow-file-access-from-files", f"--user-data-dir={folder / 'profile'}", "--dump-dom"),
    ]
    done = subprocess.run(
        [CHROMIUM, *flags, (folder / "probe.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    measured = re.search("<pre>({.*})</pre>", done.stdout, re.DOTALL)
    assert measured, done.stderr
    return json.loads(html.unescape(measured[1]))


@pytest.mark.parametrize("device", WIDTHS)
@pytest.mark.parametrize("report", ["demo", "awkward"])
def test_the_page_fits_the_screen_and_its_figures_can_be_read(seen, report, device):
    page = seen[f"{report} {device}"]
    assert page["overflow"] == page["hidden"] == page["requests"] == page["scripts"] == 0
    assert page["figures"] >= 5
    assert page["smallest"] >= 10
    assert page["clipped"] == []


def test_labels_are_shown_as_they_were_typed(seen):
    assert all(label in seen["awkward phone"]["text"] for label in AWKWARD)
