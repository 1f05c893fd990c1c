"""The time from a key to the next text on the labelling page, in Chromium, while the job refits."""

import argparse
import shutil
import tempfile
import time
import warnings
from pathlib import Path
from threading import Thread

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.whole_file import repeated_table
from uq_nlp import LabellingJob
from uq_nlp.web import open_page

STOPWATCH = """
const text = document.getElementById("text");
document.addEventListener("keydown", ({ key, timeStamp }) => {
  if (key !== "Enter") return;
  const row = text.dataset.row;
  const look = () => text.dataset.row === row ? requestAnimationFrame(look)
    : setTimeout(() => window.elapsed = performance.now() - timeStamp);
  window.elapsed = null;
  requestAnimationFrame(look);
}, true);
"""
"""It stops after the frame that paints another text."""
ELAPSED = "async () => { while (!window.elapsed) await new Promise(requestAnimationFrame); return window.elapsed; }"


class WatchedJob(LabellingJob):
    is_refitting = False

    def advance(self, count: int | None = None, early: bool = False) -> None:
        WatchedJob.is_refitting = True
        super().advance(count, early)
        WatchedJob.is_refitting = False


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.page", description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds whole_files/.")
    parser.add_argument("--keys", type=int, default=400)
    parser.add_argument("--pause", type=float, default=0.25, help="The seconds that the person takes for a text.")
    options = parser.parse_args()
    table = repeated_table(options.folder, 10_000)
    with (
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as playwright,
        warnings.catch_warnings(action="ignore"),
    ):
        job = WatchedJob.start(table[["text"]], sorted(set(table.label)), 0.05, Path(folder, "job"))
        job.advance()
        served = open_page(job)
        Thread(target=served.server.serve_forever, daemon=True).start()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(served.url)
        page.wait_for_selector("#text:visible")
        page.evaluate(f"() => {{{STOPWATCH}}}")
        times = []
        for _ in range(options.keys):
            page.fill("#find", table.label[int(page.get_attribute("#text", "data-row") or "")])
            time.sleep(options.pause)
            is_refitting = WatchedJob.is_refitting
            page.keyboard.press("Enter")
            times.append((page.evaluate(ELAPSED), is_refitting))
        served.worker.stopped.set()
        served.worker.join()
    for name, own in (("All", [one for one, _ in times]), ("During a refit", [one for one, during in times if during])):
        median, high, most = np.percentile(own, [50, 95, 100])
        print(f"{name}, {len(own)} keys: median {median:.0f} ms, 95th percentile {high:.0f} ms, at most {most:.0f} ms.")


if __name__ == "__main__":
    main()
