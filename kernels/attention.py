"""Marker attention beside torch's, at bert-base's sizes: 32 texts of 200 to 512 tokens, with 32 marker pairs or none.

python kernels/attention.py
"""

import torch
import torch.nn.functional as F
from measure import compare, gpu

from zoo.kernels import attention
from zoo.models import encoder


def main(markers: int, device: torch.device) -> None:
    text = torch.randint(200, 513, (32, 1, 1), device=device)
    lengths = (text + markers).flatten().tolist()
    j = torch.arange(max(lengths), device=device)
    exists, pair = j < text + markers, (j - text) // 2  # [N, 1, L]
    mask = ((j < text) | (exists & (pair == pair.mT)))[:, None]
    padded = torch.randn(32, len(j), 3, 12, 64, device=device, dtype=torch.bfloat16)
    ways = {
        "torch with a dense mask": lambda x, _: F.scaled_dot_product_attention(*x.permute(2, 0, 3, 1, 4), mask),
        "reference": lambda _, qkv: encoder.flat_attention(qkv, lengths, [markers] * 32),
        "kernel": lambda _, qkv: attention.flat_attention(qkv, lengths, [markers] * 32),
    }
    flat = padded[exists[:, 0]]
    compare(f"{markers} markers", ways, padded, flat)


if __name__ == "__main__":
    for count in (64, 0):
        main(count, gpu())
