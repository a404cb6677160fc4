"""ReSel with parts switched off, by three-fold cross-validation over NLP-TDMS train and dev. The last epoch is scored.

python benchmarks/resel_ablation.py "" features=embedding views=graph "agreement=0 lookups=0"
"""

import argparse
import logging
import tempfile
from pathlib import Path

import torch

from zoo.corpora import NLP_TDMS
from zoo.metrics import ranking
from zoo.schema import Schema
from zoo.tasks.answering import ReselTask
from zoo.tasks.backbone import Backbone
from zoo.tasks.task import Material
from zoo.training import settings
from zoo.training.recipes import MODELS
from zoo.training.trainer import fit
from zoo.weights import pretrained

FOLDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("settings", nargs="+", help="a row each, as for --set")
    rows = parser.parse_args().settings
    logging.getLogger("zoo").setLevel(logging.ERROR)
    documents, papers = NLP_TDMS.load("train") + NLP_TDMS.load("dev"), {}
    print(f"| setting | retrieval | selection | overall | MRR | Hit@5 |\n|{' --- |' * 6}")
    for row in rows:
        recipe, options = settings.resolve(MODELS["resel"].row("finetune", "standard"), row.split(), ReselTask.Options)
        encoder, tokenizer, origin = pretrained.load(recipe.backbone)
        pairs = []
        for fold in range(FOLDS):
            train, held = [d for n, d in enumerate(documents) if n % FOLDS != fold], documents[fold::FOLDS]
            torch.manual_seed(recipe.seed)
            task = ReselTask(Backbone(encoder, tokenizer, recipe.window), Schema((), (), "mention"), options).place()
            task.papers = papers  # embedded once for all rows
            with torch.no_grad():
                task.eval().prepare(Material(train, held, None, None))
            with tempfile.TemporaryDirectory() as folder:
                fit(task, recipe, train[:1], Path(folder), {"run": "", "stage": row, "backbone": origin})
            pairs += zip(task.in_batches(task.predict, held), held, strict=True)
        scores = ranking.score(pairs, intervals=False)
        figures = [scores[stage]["accuracy"] for stage in ("retrieval", "selection", "overall")]
        figures += [scores["overall"]["mrr"], scores["overall"]["hit@5"]]
        print(f"| {row or 'standard'} | {' | '.join(f'{x:.3f}'[1:] for x in figures)} |", flush=True)


if __name__ == "__main__":
    main()
