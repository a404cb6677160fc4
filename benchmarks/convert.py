"""Time and peak memory of `zoo convert` on made-up PubMed baseline files, beside a bare streaming XML parse.

python benchmarks/convert.py 30000 300000
"""

import argparse
import gzip
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORDS = ["the", "gut", "microbiota", "of", "patients", "lowered", "TNF-α", "<i>Lactobacillus</i>", "p &lt; 0.05", "in"]
BARE = """
import gzip, sys
from xml.etree.ElementTree import iterparse
for _, element in iterparse(gzip.open(sys.argv[1])):
    if element.tag == "PubmedArticle":
        element.clear()
"""


def record(pmid: int, rng: random.Random) -> str:
    """Some 250 words in four sections, six authors and ten MeSH headings."""
    sections = "".join(
        f'<AbstractText Label="{label}">{" ".join(rng.choices(WORDS, k=60))}.</AbstractText>\n'
        for label in ("BACKGROUND", "METHODS", "RESULTS", "CONCLUSIONS")
    )
    authors = "<Author><LastName>Example</LastName><Initials>A</Initials></Author>\n" * 6
    headings = '<MeshHeading><DescriptorName UI="D0">Heading</DescriptorName></MeshHeading>\n' * 10
    return (
        f"<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID><Article><ArticleTitle>Study {pmid}.</ArticleTitle>\n"
        f"<Abstract>{sections}</Abstract><AuthorList>{authors}</AuthorList></Article>\n"
        f"<MeshHeadingList>{headings}</MeshHeadingList></MedlineCitation></PubmedArticle>\n"
    )


def measured(*command: str | Path) -> str:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return (
        f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / (1e6 if sys.platform == 'darwin' else 976.6):.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("records", nargs="+", type=int)
    rng = random.Random(0)
    for count in parser.parse_args().records:
        with tempfile.TemporaryDirectory() as folder:
            with gzip.open(path := Path(folder) / "a.xml.gz", "wt", 1, encoding="utf-8") as file:
                file.write("<PubmedArticleSet>\n")
                file.writelines(record(pmid, rng) for pmid in range(1, count + 1))
                file.write("</PubmedArticleSet>\n")
            ours = measured("zoo", "convert", path, "--output", path.with_name("a.jsonl"))
            print(f"{count:,} records: zoo convert {ours}; bare parse {measured(sys.executable, '-c', BARE, path)}")


if __name__ == "__main__":
    main()
