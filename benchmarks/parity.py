"""The largest difference between our encoder and `transformers` in fp32, on real weights and real abstracts.

python benchmarks/parity.py bert-base-uncased roberta-base
"""

import argparse

import torch
import transformers

from zoo.corpora import GUTBRAINIE
from zoo.weights import pretrained


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbones", nargs="+")
    parser.add_argument("--documents", type=int, default=4)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    texts = [document.text for document in GUTBRAINIE.load("dev")[: arguments.documents]]
    for name in arguments.backbones:
        encoder, tokenizer, origin = pretrained.load(name)
        theirs = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).eval()
        sequences = [torch.tensor([tokenizer.cls, *tokenizer.split(text).ids[:510], tokenizer.sep]) for text in texts]
        ours = encoder.eval()(torch.cat(sequences), [len(ids) for ids in sequences]).hidden
        expected = torch.cat([theirs(ids[None]).last_hidden_state[0] for ids in sequences])
        print(
            f"{name} @ {origin['revision']}: {len(ours)} tokens, largest difference {(ours - expected).abs().max():.1e}"
        )


if __name__ == "__main__":
    main()
