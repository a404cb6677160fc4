"""A transformer encoder of the BERT, RoBERTa and ELECTRA families, on flat tokens with no padding.

A batch is its sequences laid end to end, and their lengths. A sequence may end in packed marker pairs (Zhong and Chen,
2021; Ye et al., 2022): each pair attends to the text and to itself, and the text never attends to a marker.

    T  tokens in the batch     D  hidden size         E  embedding size
    N  sequences of one shape  L  tokens in each      H  heads, of size d = D / H
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn


@dataclass(frozen=True)
class EncoderConfig:
    vocab_size: int
    hidden_size: int = 768
    layers: int = 12
    heads: int = 12
    intermediate_size: int = 3072
    embedding_size: int = 768  # ELECTRA's may be smaller than its hidden size
    max_positions: int = 512
    position_offset: int = 0  # RoBERTa's positions start after its padding id
    token_types: int = 2
    norm_eps: float = 1e-12
    activation: str = "gelu"
    dropout: float = 0.1
    attention_dropout: float = 0.0


class Encoded(NamedTuple):
    hidden: Tensor  # [T, D]
    queries: Tensor  # [T, H, d] of the last layer: with the keys, they give any row of its attention
    keys: Tensor  # [T, H, d]


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_new": lambda x: F.gelu(x, approximate="tanh"),
    "relu": F.relu,
}


def flat_attention(qkv: Tensor, lengths: Sequence[int], markers: Sequence[int], dropout: float = 0.0) -> Tensor:
    """Self-attention within each sequence, [T, 3, H, d] -> [T, D]. Sequence i ends in `markers[i]` marker tokens.

    Neighbours of one shape share a call to the fused kernel, so sort many short sequences by length.
    """
    runs = [(len(list(run)), *shape) for shape, run in groupby(zip(lengths, markers, strict=True))]
    outputs = []
    for part, (n, length, m) in zip(qkv.split([n * length for n, length, _ in runs]), runs, strict=True):
        q, k, v = part.unflatten(0, (n, length)).permute(2, 0, 3, 1, 4)  # each [N, H, L, d]
        text = length - m
        out = F.scaled_dot_product_attention(q[:, :, :text], k[:, :, :text], v[:, :, :text], dropout_p=dropout)
        if m:
            pair = torch.arange(m, device=qkv.device) // 2
            mask = F.pad(pair[:, None] == pair, (text, 0), value=True)  # [m, L]: the text, and the marker's own pair
            out = torch.cat([out, F.scaled_dot_product_attention(q[:, :, text:], k, v, mask, dropout)], dim=2)
        outputs.append(rearrange(out, "n h l d -> (n l) (h d)"))
    return torch.cat(outputs)


Attention = Callable[[Tensor, Sequence[int], Sequence[int], float], Tensor]


class Layer(nn.Module):
    def __init__(self, config: EncoderConfig, attention: Attention):
        super().__init__()
        size = config.hidden_size
        self.config, self.attention = config, attention
        self.qkv = nn.Linear(size, 3 * size)
        self.out = nn.Linear(size, size)
        self.attention_norm = nn.LayerNorm(size, config.norm_eps)
        self.up = nn.Linear(size, config.intermediate_size)
        self.down = nn.Linear(config.intermediate_size, size)
        self.output_norm = nn.LayerNorm(size, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, lengths: Sequence[int], markers: Sequence[int]) -> tuple[Tensor, Tensor]:
        qkv = self.qkv(x).unflatten(1, (3, self.config.heads, -1))  # [T, 3, H, d]
        attended = self.attention(qkv, lengths, markers, self.config.attention_dropout if self.training else 0.0)
        x = self.attention_norm(x + self.dropout(self.out(attended)))
        x = self.output_norm(x + self.dropout(self.down(ACTIVATIONS[self.config.activation](self.up(x)))))
        return x, qkv


class Encoder(nn.Module):
    def __init__(self, config: EncoderConfig, attention: Attention = flat_attention):
        super().__init__()
        self.config = config
        size = config.embedding_size
        self.words = nn.Embedding(config.vocab_size, size)
        self.positions = nn.Embedding(config.position_offset + config.max_positions, size)
        self.types = nn.Embedding(config.token_types, size)
        self.norm = nn.LayerNorm(size, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)
        self.project = nn.Linear(size, config.hidden_size) if size != config.hidden_size else nn.Identity()
        self.layers = nn.ModuleList(Layer(config, attention) for _ in range(config.layers))

    def forward(
        self,
        ids: Tensor,  # [T]
        lengths: Sequence[int],  # they sum to T
        positions: Tensor | None = None,  # [T]; by default 0, 1, ... in each sequence
        types: Tensor | None = None,  # [T]; by default 0
        markers: Sequence[int] | None = None,  # how many of each sequence's last tokens are packed markers
        extra_words: Tensor | None = None,  # [any, E]: the embeddings of ids vocab_size, vocab_size + 1, ...
    ) -> Encoded:
        if positions is None:
            positions = torch.cat([torch.arange(length) for length in lengths]).to(ids.device)
        if extra_words is None:
            x = self.words(ids)
        else:
            extra = ids - self.config.vocab_size
            known = self.words(ids.masked_fill(extra >= 0, 0))
            x = torch.where(extra[:, None] >= 0, F.embedding(extra.clamp(min=0), extra_words), known)
        # Types before positions: in the other order, rounding alone takes bert-base 2e-4 away from `transformers`.
        x = x + (self.types.weight[0] if types is None else self.types(types))
        x = x + self.positions(positions + self.config.position_offset)
        x = self.project(self.dropout(self.norm(x))).to(x.dtype)  # [T, D]; the residual stream is never autocast
        for layer in self.layers:
            x, qkv = layer(x, lengths, markers or [0] * len(lengths))
        return Encoded(x, qkv[:, 0], qkv[:, 1])
