"""Our models beside the published procedure: one run, one backbone, the same abstracts.

    python benchmarks/speed.py    # the shipped model
    python benchmarks/speed.py checkpoints/{term-extractor,term-classifier,cross-encoder,atlop}

Ours is timed whole, from text to JSONL. Of the published procedure only the encoder's passes are timed, through
`transformers` in its faster precision, each padded to 512 tokens: one for the extractor, one a mention for the
classifier, one a mention for the retriever, one a mention and candidate for the reranker, and one for ATLOP. Their cost
does not depend on the weights or the words, so the plain backbone reads the abstract each time, and the mentions are
those that ours found. Where ours keeps only the backbone's first layers, so does the other side.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from timing import hardware, median, peak, seconds
from tqdm import tqdm

import zoo
from zoo.corpora import GUTBRAINIE
from zoo.kernels import has_bf16
from zoo.tasks.backbone import default_device
from zoo.weights import checkpoint

CANDIDATES, BATCH, PADDED = 10, 16, 512


def ours(pipeline: zoo.Pipeline, documents: list[zoo.Document]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return median(lambda: zoo.write(pipeline.stream(documents), f"{folder}/a.jsonl"))


@torch.inference_mode()
def published(backbone: str, layers: int, documents: list[zoo.Document]) -> tuple[float, int, torch.dtype]:
    """Seconds, passes and precision."""
    import transformers  # only now, so that it is not in our peak memory

    transformers.logging.set_verbosity_error()
    tokenizer, device = transformers.AutoTokenizer.from_pretrained(backbone), default_device()
    texts = [d.text for d in documents for _ in range(2 + (2 + CANDIDATES) * len(d.mentions or []))]
    inputs = tokenizer(texts, padding="max_length", truncation=True, max_length=PADDED, return_tensors="pt").to(device)

    def timed(model: torch.nn.Module, first: int) -> float:
        return seconds(lambda: model(**{key: value[first : first + BATCH] for key, value in inputs.items()}))

    models = [
        transformers.AutoModel.from_pretrained(backbone, num_hidden_layers=layers, dtype=dtype).to(device).eval()
        for dtype in [torch.float32, torch.bfloat16][: 1 + has_bf16(device)]
    ]
    model = min(models, key=lambda model: min(timed(model, 0), timed(model, 0)))
    spent = sum(timed(model, first) for first in tqdm(range(0, len(texts), BATCH), "published", leave=False))
    return spent, len(texts), model.dtype


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoints", nargs="*", type=Path, default=[checkpoint.shipped()])
    parser.add_argument("--documents", type=int, default=5, help="how many abstracts both sides read")
    arguments = parser.parse_args()
    configs = map(checkpoint.read_config, arguments.checkpoints)
    backbones = {(config["backbone"]["name"], config["encoder"]["layers"]) for config in configs}
    if len(backbones) > 1:
        parser.error(f"the checkpoints must share one backbone, not {sorted(backbones)}")

    dev = [replace(document, mentions=None, relations=None) for document in GUTBRAINIE.load("dev")]
    some = dev[: arguments.documents]
    pipeline = zoo.Pipeline.load(*arguments.checkpoints)
    found = list(pipeline.stream(some))
    our_some, our_all = ours(pipeline, some), ours(pipeline, dev)
    memory = peak()
    backbone, layers = backbones.pop()
    theirs, passes, dtype = published(backbone, layers, found)

    print(f"{hardware()}, {backbone}")
    print(f"{len(some)} abstracts, {sum(len(d.mentions or []) for d in found)} mentions")
    print(f"published procedure: {theirs:.1f} s for {passes} passes in {dtype}")
    print(f"ours: {our_some:.2f} s, {theirs / our_some:.0f} times as fast")
    print(f"ours on all {len(dev)} dev abstracts: {len(dev) / our_all:.2f} a second, peak memory {memory:.2f} GB")


if __name__ == "__main__":
    main()
