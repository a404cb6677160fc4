"""The tables of docs/results.md: the trained checkpoints on GutBrainIE dev, beside simple baselines.

python benchmarks/accuracy.py checkpoints
"""

import argparse
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from baselines import Baselines

import zoo
from zoo.corpora import GUTBRAINIE, vocabulary_path
from zoo.facts import TASKS
from zoo.linking import vocabulary
from zoo.metrics import linking
from zoo.metrics.evaluation import evaluate

CLASSIFIERS = ["term-classifier", "term-classifier-inline"]
RECOGNISERS = [("tagger",), *(("term-extractor", classifier) for classifier in CLASSIFIERS)]


def table(title: str, header: list[str], rows: dict[str, list[float]]) -> None:
    print(f"\n| {title} | {' | '.join(header)} |\n|{' --- |' * (len(header) + 1)}")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.3f}'.removeprefix('0') for value in values)} |", flush=True)


def micro(documents: list[zoo.Document], protocol: str = "gutbrainie") -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        zoo.write(documents, path := Path(folder) / "predictions.jsonl")
        results = evaluate(path, GUTBRAINIE.fetch(GUTBRAINIE.splits["dev"]), protocol)
    return {task: scores["micro"] for task, scores in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the commands in docs/results.md put the checkpoints")
    folder = parser.parse_args().folder
    dev, train = GUTBRAINIE.load("dev"), GUTBRAINIE.load("gold") + GUTBRAINIE.load("platinum")
    simple = Baselines(train, vocabulary.read(vocabulary_path("gutbrainie")))
    starts = {
        "text": [replace(d, mentions=None, relations=None) for d in dev],
        "gold": [replace(d, mentions=[replace(m, concepts=[]) for m in d.mentions or []], relations=None) for d in dev],
    }

    @cache
    def run(*steps: str) -> list[zoo.Document]:
        """A start, then checkpoints or baselines."""
        if len(steps) == 1:
            return starts[steps[0]]
        if steps[-1] in ("tag", "link", "relate"):
            return [getattr(simple, steps[-1])(document) for document in run(*steps[:-1])]
        return list(zoo.Pipeline.load(folder / steps[-1]).stream(run(*steps[:-1])))

    chains = [(*RECOGNISERS[1], "cross-encoder", "atlop"), *((*r, "dual-encoder", "atlop") for r in RECOGNISERS[:2])]
    chains.append(("tag", "link", "relate"))
    for protocol in ("gutbrainie", "exact"):
        scores = {" + ".join(chain): micro(run("text", *chain), protocol) for chain in chains}
        rows = {name: [found[task]["f1"] for task in TASKS] for name, found in scores.items()}
        table(f"from raw text, {protocol} protocol", ["NER", "NERD", "M-RE", "C-RE"], rows)

    recognisers = [("tagger/pretrain",), *RECOGNISERS, ("tag",)]
    rows = {" + ".join(steps): [*micro(run("text", *steps))["ner"].values()] for steps in recognisers}
    table("recogniser", ["P", "R", "F1"], rows)

    seen, linkers = linking.seen_names(train), ["dual-encoder", "cross-encoder", "dual-encoder-untrained", "link"]
    rows = {step: [*linking.accuracy(run("gold", step), dev, seen).values()] for step in linkers}
    table("linker, on gold mentions", ["all", "seen", "unseen"], rows)

    rows = {step: [*micro(run("gold", step))["mre"].values()] for step in ["atlop", "atlop/pretrain", "relate"]}
    table("M-RE, on gold mentions", ["P", "R", "F1"], rows)


if __name__ == "__main__":
    main()
