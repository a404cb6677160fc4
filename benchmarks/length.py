"""The shipped model on long texts: dev abstracts joined beside apart, then time and memory by length.

python benchmarks/length.py 10000 30000 100000
"""

import argparse
import re
import time
from itertools import cycle, islice

from timing import peak

import zoo
from zoo.corpora import GUTBRAINIE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", type=int)
    lengths = sorted(parser.parse_args().words)
    texts = [document.text for document in GUTBRAINIE.load("dev")]
    pipeline = zoo.Pipeline.load()
    print(f"loaded: peak {peak():.2f} GB")

    joined = pipeline(" ".join(texts[:20]))
    for name, documents in (("apart", list(pipeline.stream(texts[:20]))), ("joined", [joined])):
        counts = [sum(len(getattr(d, part)) for d in documents) for part in ("mentions", "relations")]
        print(f"20 abstracts {name}: {counts[0]} mentions, {counts[1]} relations")
    last = len(joined.text) - len(texts[19])
    within = sum((r.evidence or [])[0][0] >= last for r in joined.relations or [])
    print(f"relations in the last abstract: {len(pipeline(texts[19]).relations or [])} apart, {within} joined")

    for words in lengths:
        text = "".join(islice(cycle(re.findall(r"\S+\s+", " ".join(texts) + " ")), words))
        start = time.perf_counter()
        relations = pipeline(text).relations or []
        print(f"{words} words: {time.perf_counter() - start:.0f} s, peak {peak():.2f} GB, {len(relations)} relations")


if __name__ == "__main__":
    main()
