"""How long the report takes to write, to open and to answer, beside the same texts as a plain page.

    python benchmarks/report.py FILE...

It takes the first 2,000 documents of the files. The browser is Chromium, or the one that ZOO_BROWSER names.
"""

import argparse
import html
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

import zoo

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    documents = list(islice((d for file in parser.parse_args().files for d in zoo.read(file)), 2000))
    relations = sum(len(document.relations or []) for document in documents)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report, plain = Path(folder) / "report.html", Path(folder) / "plain.html"
        plain.write_text("".join(f"<p>{html.escape(document.text)}" for document in documents), encoding="utf-8")
        start = time.perf_counter()
        zoo.write(documents, report)
        spent, size = time.perf_counter() - start, report.stat().st_size / 1e6
        print(f"{len(documents):,} documents, {relations:,} relations: {size:.1f} MB, written in {spent:.1f} s")

        browser = playwright.chromium.launch(executable_path=shutil.which(os.environ.get("ZOO_BROWSER", "chromium")))
        page = browser.new_page(offline=True)

        def show(name: str, action: Callable[[], Any]) -> None:
            start = time.perf_counter()
            action()
            page.evaluate(PAINTED)
            print(f"{name}: {time.perf_counter() - start:.2f} s")

        show("open the plain page", lambda: page.goto(plain.as_uri()))
        show("open the report", lambda: page.goto(report.as_uri()))
        show("sort", page.locator("th button").first.click)
        show("filter", lambda: page.locator("#search").fill("in"))
        show("choose an edge", lambda: page.locator(".edge").first.dispatch_event("click"))


if __name__ == "__main__":
    main()
