"""ReSel beside baselines that need no training, and the cost of a further query.

    python benchmarks/answers.py nlp-tdms test checkpoints/resel

A baseline scores each candidate by its headers and caption, or by its sentence. It takes cells only where a paper has
any. A value has the best of its places' scores, or their sum: the row shows whichever is more accurate.
"""

import argparse
import logging
import math
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from statistics import fmean, median

import torch
from rapidfuzz import fuzz, utils

import zoo
from zoo import tasks
from zoo.components import known, wanted
from zoo.corpora import CORPORA
from zoo.metrics import ranking
from zoo.tasks.paper import Paper
from zoo.text.lexical import words_of


def bm25(texts: list[list[str]], words: set[str], k1: float = 1.2, b: float = 0.75) -> list[float]:
    counts, mean = [Counter(text) for text in texts], fmean(map(len, texts)) or 1
    having = {word: sum(word in count for count in counts) for word in words}
    idf = {word: math.log(1 + (len(texts) - n + 0.5) / (n + 0.5)) for word, n in having.items()}
    return [
        sum(idf[w] * c[w] * (k1 + 1) / (c[w] + k1 * (1 - b + b * len(text) / mean)) for w in words if w in c)
        for text, c in zip(texts, counts, strict=True)
    ]


def baselines(paper: Paper, elements: list[str], vectors: torch.Tensor) -> dict[str, list[float]]:
    """Each candidate's scores."""
    near: list[list[int]] = [[] for _ in paper.places]
    for candidate, phrase in paper.nearest.tolist():
        near[candidate].append(phrase)

    @cache
    def fuzzy(element: str, texts: tuple[str, ...]) -> float:
        return max((fuzz.token_set_ratio(element, t, processor=utils.default_process) for t in texts), default=0)

    contexts = [
        tuple(paper.texts[p] for p in phrases if paper.texts[p] not in place.headers)
        for place, phrases in zip(paper.places, near, strict=True)
    ]
    matched = [
        sum(fuzzy(element, tuple(place.headers)) + fuzzy(element, context) / 2 for element in elements)
        for place, context in zip(paper.places, contexts, strict=True)
    ]
    bolds = [bool(place.cell and place.cell.bold) for place in paper.places]
    words = [words_of(text) for text in paper.texts]
    return {
        "fuzzy matching": matched,
        "fuzzy matching and bold type": [m + 50 * bold for m, bold in zip(matched, bolds, strict=True)],
        "BM25": bm25([[w for p in phrases for w in words[p]] for phrases in near], {*words_of(" ".join(elements))}),
        "embedding similarity": (paper.candidate_vectors() @ vectors.mean(dim=0)).tolist(),
        "the commonest value": [1.0] * len(near),
    }


def answers(paper: Paper, query: zoo.Query, scores: list[float], merge) -> list[zoo.Answer]:
    has_cells, by_value = any(place.cell for place in paper.places), defaultdict(list)
    for place, value, score in zip(paper.places, paper.values, scores, strict=True):
        if wanted(query) in ("", place.label) and (place.cell or not has_cells):
            by_value[value].append((score, place))
    best = sorted(by_value.values(), key=lambda group: -merge(score for score, _ in group))[: ranking.DEPTH]
    return [zoo.Answer(query.elements, *group[0][1][:3], 0.0, "", []) for group in best]


def row(name: str, scores: dict) -> str:
    cells = ("{:.3f} ({:.2f}-{:.2f})".format(scores[key], *bounds) for key, bounds in scores["intervals"].items())
    return f"| {name} | {' | '.join(cells)} |".replace("0.", ".")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("corpus", "split", "checkpoint"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    logging.getLogger("zoo").setLevel(logging.ERROR)
    gold = [document for document in CORPORA[arguments.corpus].load(arguments.split) if document.queries]
    task, predicted, simple, first, further = tasks.load_frozen(arguments.checkpoint), [], defaultdict(list), [], []
    for document in gold:
        for times, query in ((first, document.queries[0]), (further, document.queries[-1])):
            start = time.perf_counter()
            task.predict([replace(document, queries=[query])])
            times.append(time.perf_counter() - start)
        predicted += task.predict([document])
        paper, found = task.paper(document), defaultdict(list)
        for query in predicted[-1].queries:
            for name, scores in baselines(paper, known(query), task.embed(known(query))).items():
                for merge in (max, sum):
                    found[name, merge] += answers(paper, query, scores, merge)
        for key, ranked in found.items():
            simple[key].append(replace(document, answers=ranked))

    ours = ranking.score(zip(predicted, gold, strict=True))
    print(f"| {ours['queries']} queries | accuracy | MRR | Hit@2 | Hit@3 | Hit@5 |\n|{' --- |' * 6}")
    for stage in ranking.STAGES:
        print(row(f"ReSel, {stage}", ours[stage]))
    for name in dict.fromkeys(name for name, _ in simple):
        both = (ranking.score(zip(simple[name, merge], gold, strict=True))["overall"] for merge in (max, sum))
        print(row(name, max(both, key=lambda scores: scores["accuracy"])))
    share = sum(further) / sum(first)
    print(
        f"median first query {median(first):.3f} s, further {median(further):.3f} s; in all, {share:.1%} of the first"
    )


if __name__ == "__main__":
    main()
