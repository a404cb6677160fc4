"""The hybrid linker on gold mentions: what each step adds, and how well it says "no match".

python benchmarks/linker.py ncbi-disease test checkpoints/ncbi-linker
python benchmarks/linker.py gutbrainie dev checkpoints/hybrid-linker
"""

import argparse
import random
from dataclasses import replace

from accuracy import table

from zoo import Document, tasks
from zoo.corpora import CORPORA, vocabulary_path
from zoo.linking import vocabulary
from zoo.metrics import linking
from zoo.metrics.scores import prf
from zoo.tasks.hybrid import UNTUNED, WEIGHTS, HybridTask
from zoo.tasks.retrieval import unlinked

STEPS = ["ngrams", "aliases", "abbreviations", "composites", "no_match"]


def linked(linker: HybridTask, gold: list[Document]) -> list[Document]:
    return linker.in_batches(linker.predict, unlinked(gold))


def no_match(name: str, linker: HybridTask, gold: list[Document]) -> None:
    """A third of the concepts that the mentions have are taken out, and those mentions should get none."""
    used = sorted({concept for d in gold for m in d.mentions or [] for concept in m.concepts})
    gone = set(random.Random(0).sample(used, len(used) // 3))
    linker.use_vocabularies([("", vocabulary.Vocabulary({c: n for c, n in linker.concepts.items() if c not in gone}))])
    answers = [set(m.concepts) - gone for d in gold for m in d.mentions or []]
    rows = {}
    for least in sorted({linker.tuned["min_score"], 0.5, 0.6, 0.7, 0.8, 0.9}):
        linker.tuned["min_score"] = least
        pairs = [*zip((set(m.concepts) for d in linked(linker, gold) for m in d.mentions or []), answers, strict=True)]
        counts = sum(not a and not b for a, b in pairs), sum(not a for a, _ in pairs), sum(not b for _, b in pairs)
        links = [a == b for a, b in pairs if a]
        rows[str(least)] = [*prf(*counts).values(), sum(links) / len(links), sum(a == b for a, b in pairs) / len(pairs)]
    title = f"{name}: least score ({sum(not a for a in answers)} of {len(answers)} have no match)"
    table(title, ["precision", "recall", "F1", "links right", "mentions right"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("corpus", "split", "checkpoint"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    corpus, linker = CORPORA[arguments.corpus], HybridTask.untrained().place(frozen=True)
    linker.concepts = vocabulary.read(vocabulary_path(corpus.name))
    train = linker.resolved([document for split in corpus.linked for document in corpus.load(split)])
    dev, gold = corpus.load("dev"), linker.resolved(corpus.load(arguments.split))
    linker.seen, rows = linking.seen_names(train), {}

    def score(name: str, linker: HybridTask) -> None:
        found = linked(linker, gold)
        apart = linking.accuracy(found, gold, linking.seen_names(train))
        weights = " ".join(f"{value:g}" for value in linker.tuned.values())
        rows[f"{name} ({weights})"] = [*linking.ranking(zip(found, gold, strict=True)).values(), *apart.values()]

    for count in range(len(STEPS) + 1):
        linker.options = replace(linker.options, **{step: step in STEPS[:count] for step in STEPS})
        linker.use_vocabularies([("", linker.concepts)], train)
        for alone in {0: ["cosine"], 1: ["trigrams"]}.get(count, []):
            linker.tuned = {name: float(name == alone) for name in (*WEIGHTS, "min_score")}
            score(f"{alone} alone", linker)
        linker.validate(dev)
        score(f"+ {STEPS[count - 1]}" if count else "re-ranked, as in the paper", linker)
    score("+ self-alignment", tasks.load_frozen(arguments.checkpoint))
    linker.tuned = dict(UNTUNED)
    score("the default linker, with the corpus's name", linker)
    linker.use_vocabularies([("", linker.concepts)])
    score("the default linker, with the file alone", linker)
    table("step (weights, least score)", ["Acc@1", "Acc@5", "MRR", "all", "seen", "unseen"], rows)
    no_match("the default linker", linker, gold)


if __name__ == "__main__":
    main()
