"""Opens a benchmark's report in Chromium, and saves the picture that the playbook shows.

python -m benchmarks.report_picture RESULT.json
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from surefoot.lab.report import render_report
from surefoot.lab.results import Result
from surefoot.storage import read_json

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "report.png"

with tempfile.TemporaryDirectory() as folder:
    page = Path(folder, "report.html")
    page.write_text(render_report(read_json(Path(sys.argv[1]), Result)), "utf-8")
    # Chromium refuses its sandbox to root; the page is our own, and runs no script.
    browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars", f"--user-data-dir={folder}/profile"]
    subprocess.run([*browser, "--window-size=1400,1360", f"--screenshot={PICTURE}", page.as_uri()], check=True)
