"""The screeners beside TF-IDF with logistic regression, and beside including everything.

python benchmarks/screening.py protocol    # EQ-5D's 200 studies, 70/30, five seeds, with and without enrichment
python benchmarks/screening.py files       # train on the first EQ-5D file, and score the second
python benchmarks/screening.py cohen       # five folds of each review
python benchmarks/screening.py recipes     # frozen, low-rank and whole encoders, on five folds of the first EQ-5D file
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean, stdev

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import zoo
from zoo import studies
from zoo.corpora import COHEN2006, EQ5D
from zoo.metrics.screening import measures
from zoo.tasks import folds
from zoo.tasks.screening import Bag, SentenceTask
from zoo.training import run

Documents = list[zoo.Document]
COLUMNS = ("roc_auc", "wss@95", "precision", "recall", "f1")
TUNED = "tagger=none frozen=false words=false epochs=6 batch_size=4 head_learning_rate=1e-3"
VARIANTS = {
    "protocol": ["tagger=shipped", "tagger=none"],
    "files": ["tagger=shipped"],
    "cohen": ["tagger=shipped"],
    "recipes": ["tagger=none", "tagger=none words=false"]
    + [f"{TUNED} rank=8 learning_rate=5e-4", f"{TUNED} learning_rate=5e-5"],
}


def remember_bags() -> None:
    """A frozen encoder and a tagger give a study the same sentences and vectors in every run, so read it once."""
    known: dict[tuple[str, str], Bag] = {}
    read = SentenceTask._bags

    def bags(task: SentenceTask, documents: Documents) -> list[Bag]:
        if not task.options.frozen:
            return read(task, documents)
        if new := [d for d in documents if (task.options.tagger, d.text) not in known]:
            known.update({(task.options.tagger, d.text): bag for d, bag in zip(new, read(task, new), strict=True)})
        return [replace(known[task.options.tagger, d.text]) for d in documents]

    SentenceTask._bags = bags


def labels_of(documents: Documents) -> list[bool]:
    return [bool(studies.label_of(document)) for document in documents]


def ours(model: str, train: Documents, test: Documents, *settings: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        zoo.write(train, data := f"{folder}/train.jsonl")
        trained = run.train(run.Request(model, data=[data], output=f"{folder}/model", set=settings))
        blind = [zoo.Document(d.id, d.text, d.segments) for d in test]
        scores, decisions, _ = zip(*map(studies.verdict_of, zoo.Pipeline.load(trained).stream(blind)), strict=True)
    return measures(scores, decisions, labels_of(test))


def tfidf(train: Documents, test: Documents) -> dict[str, float]:
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression(class_weight="balanced"))
    scores = model.fit([d.text for d in train], labels_of(train)).predict_proba([d.text for d in test])[:, 1].tolist()
    return measures(scores, [score >= 0.5 for score in scores], labels_of(test))


def splits(name: str) -> Iterator[tuple[str, Documents, Documents]]:
    def parts(documents: Documents, seed: int, count: int, held: set[int]) -> tuple[Documents, Documents]:
        fold = folds.assign(documents, labels_of(documents), seed, count)
        train, test = ([d for d, f in zip(documents, fold, strict=True) if (f in held) == side] for side in (0, 1))
        return train, test

    if name == "files":
        yield "EQ-5D", EQ5D.load("train"), EQ5D.load("test")
    for seed in range(5 if name == "protocol" else 0):
        yield "EQ-5D", *parts(EQ5D.load("train") + EQ5D.load("test"), seed, 10, {0, 1, 2})
    for fold in range(5 if name == "recipes" else 0):
        yield "EQ-5D", *parts(EQ5D.load("train"), 0, 5, {fold})
    for review in COHEN2006.splits if name == "cohen" else []:
        yield from ((review, *parts(COHEN2006.load(review), 0, 5, {fold})) for fold in range(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="+", choices=VARIANTS)
    logging.disable(logging.WARNING)
    remember_bags()
    for name in parser.parse_args().names:
        rows = defaultdict(list)
        for seed, (data, train, test) in enumerate(splits(name)):
            for model in ["sentence-screener"] + ["mil-screener"] * (name != "recipes"):
                for variant in VARIANTS[name]:
                    settings = *variant.split(), f"seed={seed % 5}"
                    rows[f"{data}: {model}, {variant}"].append(ours(model, train, test, *settings))
            rows[f"{data}: TF-IDF"].append(tfidf(train, test))
            rows[f"{data}: include all"].append(measures([1] * len(test), [True] * len(test), labels_of(test)))
        print(f"\n| {name} | {' | '.join(COLUMNS)} |\n|{' --- |' * (len(COLUMNS) + 1)}")
        for title, runs in rows.items():
            columns = [[scores[column] for scores in runs] for column in COLUMNS]
            cells = [f"{fmean(c):.3f}" + (f" ± {stdev(c):.3f}" if len(c) > 1 else "") for c in columns]
            print(f"| {title} | {' | '.join(cells).replace('0.', '.')} |", flush=True)


if __name__ == "__main__":
    main()
