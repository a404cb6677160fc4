"""A onepass model on GutBrainIE dev, from raw text: accuracy, calibration and evidence.

python benchmarks/shipped.py [CHECKPOINT]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from accuracy import micro, table

import zoo
from zoo.corpora import GUTBRAINIE
from zoo.evidence import Evidence
from zoo.facts import TASKS, facts, links
from zoo.metrics.scores import score

Pairs = list[tuple[zoo.Document, zoo.Document]]  # predicted and gold


def names(pairs: Pairs) -> None:
    train = [document for split in GUTBRAINIE.training_splits for document in GUTBRAINIE.load(split)]
    seen = {mention.text.lower() for document in train for mention in document.mentions or []}
    hits = [(e.text.lower() in seen, e in facts(p)["ner"]) for p, g in pairs for e in facts(g)["ner"]]
    kinds = {"seen": [hit for known, hit in hits if known], "unseen": [hit for known, hit in hits if not known]}
    table("names", ["recall"], {f"{kind} ({len(found)})": [fmean(found)] for kind, found in kinds.items()})
    classes = score((facts(p)["ner"], facts(g)["ner"]) for p, g in pairs)["classes"]
    table("label", ["F1"], {f"{label} ({scores['gold']})": [scores["f1"]] for label, scores in classes.items()})


def judged(pairs: Pairs) -> Iterator[tuple[zoo.Document, zoo.Relation, list[list[zoo.Mention]]]]:
    """Each predicted relation, and the two mentions of each gold relation that says the same."""
    for predicted, gold in pairs:
        mentions = gold.mentions or []
        for relation in predicted.relations or []:
            link = next(links(relation, predicted.mentions or [], "mre"))
            same = [r for r in gold.relations or [] if link in links(r, mentions, "mre")]
            yield predicted, relation, [[mentions[side[0]] for side in r.arguments.values()] for r in same]


def calibration(pairs: Pairs) -> None:
    scored = [(relation.score or 0, bool(same)) for _, relation, same in judged(pairs)]
    rows = {}
    for low, high in [(0, 0.3), (0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (0.6, 0.7), (0.7, 1.01)]:
        if inside := [pair for pair in scored if low <= pair[0] < high]:
            rows[f"{low} to {min(high, 1)} ({len(inside)})"] = [fmean(column) for column in zip(*inside, strict=True)]
    table("score", ["mean score", "right"], rows)
    mean = fmean(right for _, right in scored)
    print(f"\nBrier score {fmean((p - right) ** 2 for p, right in scored):.3f}; a constant's {mean * (1 - mean):.3f}")


def evidence(pairs: Pairs) -> None:
    rows: dict[str, list[tuple[bool, int]]] = {"ours": [], "its two mentions' sentences": [], "nearest mentions": []}
    for document, relation, same in judged(pairs):
        mentions, bare = document.mentions or [], replace(relation, evidence=None)
        every = {
            role: [index for index, m in enumerate(mentions) if m.text == mentions[own].text]
            for role, (own,) in relation.arguments.items()
        }
        for row, version in zip(rows.values(), (relation, bare, replace(bare, arguments=every)), strict=True):
            cited = Evidence(document).of(version).sentences
            holds = any(all(any(a <= m.start < b for a, b in cited) for m in two) for two in same)
            row += [(holds, len(cited))] * bool(same)
    means = {name: [fmean(column) for column in zip(*row, strict=True)] for name, row in rows.items()}
    table(f"evidence of {len(rows['ours'])} right relations", ["holds both gold mentions", "sentences"], means)
    relations = [relation for _, relation, _ in judged(pairs)]
    flags = [sum(bool(getattr(relation, flag)) for relation in relations) for flag in ("negated", "hedged")]
    print(f"\n{len(relations)} relations: {flags[0]} negated, {flags[1]} hedged")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", nargs="*", help="default: the shipped model")
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    pipeline = zoo.Pipeline.load(*arguments.checkpoint, vocabulary="gutbrainie", precision=arguments.precision)
    dev = GUTBRAINIE.load("dev")
    found = list(pipeline.stream(replace(d, mentions=None, relations=None, metadata={}) for d in dev))
    for protocol in ("gutbrainie", "exact"):
        scores = micro(found, protocol)
        table(f"{protocol} protocol", ["P", "R", "F1"], {task: [*scores[task].values()] for task in TASKS})
    for report in (names, calibration, evidence):
        report(list(zip(found, dev, strict=True)))


if __name__ == "__main__":
    main()
