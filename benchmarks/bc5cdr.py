"""A tagger and ATLOP on BC5CDR's test set, beside the counting baselines.

python benchmarks/bc5cdr.py FOLDER_OF_PUBTATOR_FILES checkpoints/cdr-tagger checkpoints/cdr-atlop
"""

import argparse
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from baselines import Baselines

import zoo
from zoo.metrics.evaluation import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("corpus", "tagger", "atlop"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    train, gold = (next(arguments.corpus.glob(f"CDR_{split}Set.PubTator.txt*")) for split in ("Training", "Test"))
    simple = Baselines(list(zoo.read(train)), {})
    linked = [replace(document, relations=None) for document in zoo.read(gold)]
    raw = [replace(document, mentions=None) for document in linked]

    def show(name: str, task: str, documents: Iterable[zoo.Document]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            zoo.write(documents, path := Path(folder) / "predictions.jsonl")
            result = evaluate(path, gold)[task]
        micro = ", ".join(f"{key} {value:.3f}" for key, value in result["micro"].items())
        classes = ", ".join(f"{label} {scores['f1']:.3f}" for label, scores in result["classes"].items())
        print(f"{name}: {micro} ({'{:.3f}-{:.3f}'.format(*result['intervals']['f1'])}); {classes}", flush=True)

    show("training names", "ner", map(simple.tag, raw))
    show("tagger", "ner", zoo.Pipeline.load(arguments.tagger).stream(raw))
    show("same sentence", "cre", map(simple.relate, linked))
    show("atlop", "cre", zoo.Pipeline.load(arguments.atlop).stream(linked))


if __name__ == "__main__":
    main()
