"""Taggers on a corpus's split, with inner and outer mentions apart; and what span-struct's head and decoder cost.

    python benchmarks/nested.py bionne test checkpoints/{bionne-bio,bionne-plain,bionne-full}
    python benchmarks/nested.py bionne test checkpoints/bionne-full --time

An inner mention lies within another gold mention, and an outer one holds another. A span-struct that decodes is also
scored with each span judged alone, at a threshold chosen again on dev.
"""

import argparse
from collections import Counter
from dataclasses import replace
from statistics import fmean

import regex
import torch
from accuracy import table
from timing import hardware, in_rounds, median

from zoo import Document, Mention, tasks
from zoo.corpora import CORPORA
from zoo.metrics.scores import prf
from zoo.tasks.nested import SpanStructTask
from zoo.tasks.tagging import unannotated
from zoo.tasks.task import Task

Span = tuple[int, int, int, str]  # with the document's number first


def spans(documents: list[Document]) -> set[Span]:
    return {(n, m.start, m.end, m.label) for n, d in enumerate(documents) for m in d.mentions or []}


def kinds(gold: list[Document]) -> dict[str, set[Span]]:
    nested = [
        ((n, a.start, a.end, a.label), (n, b.start, b.end, b.label))
        for n, d in enumerate(gold)
        for a in d.mentions or []
        for b in d.mentions or []
        if b.start <= a.start and a.end <= b.end and a.end - a.start < b.end - b.start
    ]
    inner, outer = {a for a, _ in nested}, {b for _, b in nested}
    return {"inner": inner, "outer": outer - inner, "neither": spans(gold) - inner - outer}


def looked_up(train: list[Document], documents: list[Document]) -> list[Document]:
    """The baseline: every place where a training mention's text stands as whole words, with its commonest label."""
    counts = Counter((m.text.lower(), m.label) for d in train for m in d.mentions or [])
    labels, found = dict(pair for pair, _ in reversed(counts.most_common())), []
    for d in documents:
        starts, ends = ([m.start() for m in regex.finditer(edge, d.text)] for edge in (r"\m", r"\M"))
        places = [(a, b) for a in starts for b in ends if a < b < a + 100 and d.text[a:b].lower() in labels]
        found.append(replace(d, mentions=[Mention(a, b, d.text[a:b], labels[d.text[a:b].lower()]) for a, b in places]))
    return found


def ceilings(task: SpanStructTask, gold: list[Document]) -> list[float]:
    """The share of gold mentions that are whole words within the width, and that pruning keeps too."""
    fits, kept = [], []
    for document, (words, scored) in zip(gold, task.in_batches(task._score, unannotated(gold)), strict=True):
        left = {words.characters(*edges) for passage in scored for edges in passage.edges.tolist()}
        for m in document.mentions or []:
            first, stop = words.covering(m.start, m.end)
            fits.append(0 < stop - first <= task.options.width and words.characters(first, stop) == (m.start, m.end))
            kept.append((m.start, m.end) in left)
    return [fmean(fits), fmean(kept)]


@torch.inference_mode()
def timed(task: Task, documents: list[Document]) -> None:
    def read() -> None:
        task.backbone.read([task.backbone.tokenizer.split(document.text).ids for document in documents])

    spent = in_rounds({"encoder": read, "whole": lambda: task.predict(documents)})
    encoder, whole = (1000 * seconds / len(documents) for seconds in spent.values())
    print(f"{task.backbone.precision}: tokens and encoder {encoder:.0f} ms a document; head and decoder add", end=" ")
    print(f"{whole - encoder:.0f} ms, {whole / encoder - 1:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("split")
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("--time", action="store_true")
    arguments = parser.parse_args()
    corpus = CORPORA[arguments.corpus]
    gold = corpus.load(arguments.split)
    if arguments.time:
        print(hardware())
        for precision in ("fp32", "bf16", "auto"):
            timed(task := tasks.load_frozen(arguments.checkpoints[0], precision), unannotated(gold[:24]))
        for count in (10, 40, 160):
            joined = [Document("1", " ".join(gold[n % 10].text for n in range(count)))]
            spent = median(lambda joined=joined: task.in_batches(task.predict, joined), 1)
            print(f"{len(joined[0].text.split())} words: {spent:.1f} s")
        return

    wanted, groups, rows, limits = spans(gold), kinds(gold), {}, {}

    def score(name: str, documents: list[Document]) -> None:
        found = spans(documents)
        recalls = [len(found & group) / max(len(group), 1) for group in groups.values()]
        rows[name] = [*prf(len(found & wanted), len(found), len(wanted)).values(), *recalls]

    score("training names, looked up", looked_up(corpus.load("train"), unannotated(gold)))
    for folder in arguments.checkpoints:
        task = tasks.load_frozen(folder)
        score(folder, task.in_batches(task.predict, unannotated(gold)))
        if isinstance(task, SpanStructTask):
            limits[folder] = ceilings(task, gold)
            if task.options.decoding and "dev" in corpus.splits:
                task.options = replace(task.options, decoding=False)
                task.validate(corpus.load("dev"))
                score(f"{folder}, no decoding", task.in_batches(task.predict, unannotated(gold)))
    table(f"{len(wanted)} mentions", ["P", "R", "F1", *(f"R, {name} ({len(g)})" for name, g in groups.items())], rows)
    table("recall allowed", ["by width", "and by pruning"], limits)


if __name__ == "__main__":
    main()
