"""An encoder with its tokenizer and markers: lists of token ids in, hidden states out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor, nn

from zoo.batching import fill
from zoo.errors import ZooError
from zoo.models.encoder import Encoder
from zoo.progress import progress
from zoo.text.windows import Window, windows
from zoo.text.words import Tokenizer

TOKEN_BUDGET = 2048  # tokens in one call to the encoder
INT8_BUDGET, CUDA_BUDGET = 1024, 16_384  # int8's fp32 outputs must stay in the cache; a GPU needs many to fill it
BUCKET = 32  # each new matrix shape costs a kernel and its memory, so a call's tokens are rounded up to this
Step = Callable[[Tensor], Tensor]


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass
class Pass:
    """One sequence for the encoder, with its [CLS] and [SEP]."""

    ids: list[int]
    positions: list[int] | None = None
    types: list[int] | None = None
    markers: int = 0  # how many of the last ids are packed markers


class Backbone(nn.Module):
    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, window: int):
        super().__init__()
        self.encoder, self.tokenizer = encoder, tokenizer
        self.window = min(window, encoder.config.max_positions) - 2  # text tokens, between [CLS] and [SEP]
        if self.window < 14:
            raise ZooError(f"a window of {self.window + 2} tokens is too short; the least is 16")
        self.precision = "fp32"  # of the matrices
        self.bf16 = False  # whether attention is in bf16
        self.frozen = False  # whether training leaves all of it as it is
        self.on_hub = False  # whether all but its low-rank updates and vectors are a hub model's, at a known revision
        self.markers: nn.Parameter | None = None

    @property
    def size(self) -> int:
        return self.encoder.config.hidden_size

    @property
    def device(self) -> torch.device:
        return self.encoder.words.weight.device

    def add_markers(self, seeds: Sequence[str]) -> list[int]:
        """New token ids, which no text can produce. Each starts as the mean embedding of its seed's tokens."""
        table = self.encoder.words.weight.detach()
        rows = [table[self.tokenizer.split(seed).ids].mean(dim=0) for seed in seeds]
        self.markers = nn.Parameter(torch.stack(rows))
        return [len(table) + index for index in range(len(seeds))]

    def framed(self, ids: Sequence[int]) -> list[int]:
        return [self.tokenizer.cls, *ids, self.tokenizer.sep]

    def windows(self, length: int) -> list[Window]:
        return windows(length, self.window, self.window // 8)

    def encode(self, passes: Sequence[Pass], attention: bool = False, then: Step | None = None) -> list[Tensor]:
        """Each pass's states in fp32, [L, D]. With `attention`, [L, 3D]: also the last layer's queries and keys.

        `then` maps each batch's states to what is kept of them.
        """
        states: dict[int, Tensor] = {}
        by_length = sorted(range(len(passes)), key=lambda index: len(passes[index].ids))
        budget = (
            INT8_BUDGET if self.precision == "int8" else CUDA_BUDGET if self.device.type == "cuda" else TOKEN_BUDGET
        )
        batches = list(fill(by_length, lambda index: len(passes[index].ids), budget))
        for indices in progress("reading", None, "batch", iterable=batches) if len(batches) > 25 else batches:
            batch = [passes[index] for index in indices]
            if filler := -sum(len(one.ids) for one in batch) % BUCKET:
                batch.append(Pass([self.tokenizer.sep] * filler, [0] * filler))
            lengths = [len(one.ids) for one in batch]
            columns = [
                list(chain.from_iterable(one.ids for one in batch)),
                list(chain.from_iterable(one.positions or range(len(one.ids)) for one in batch)),
                list(chain.from_iterable(one.types or [0] * len(one.ids) for one in batch)),
            ]
            ids, positions, types = torch.tensor(columns, device=self.device)
            types = types.clamp(max=self.encoder.config.token_types - 1)  # RoBERTa has one type only
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
                out = self.encoder(ids, lengths, positions, types, [one.markers for one in batch], self.markers)
            flat = torch.cat([part.flatten(1).float() for part in out], dim=1) if attention else out.hidden.float()
            parts = (then(flat) if then else flat).split(lengths)
            states.update(zip(indices, parts, strict=False))  # all but the filler
        return [states[index] for index in range(len(passes))]

    def read(self, texts: Sequence[list[int]], attention: bool = False, then: Step | None = None) -> list[Tensor]:
        """As `encode`, for texts of any length. Row 0 is [CLS], row t + 1 is token t, and the last row is [SEP].

        A long text is read in overlapping windows, and a token in two of them gets the mean of its two states.
        """
        cuts = [self.windows(len(ids)) for ids in texts]
        passes = [Pass(self.framed(ids[a:b])) for ids, cut in zip(texts, cuts, strict=True) for a, b in cut]
        encoded = iter(self.encode(passes, attention, then))
        merged = []
        for ids, cut in zip(texts, cuts, strict=True):
            states = torch.cat([next(encoded) for _ in cut])
            if len(cut) > 1:
                rows = [row for a, b in cut for row in (0, *range(a + 1, b + 1), len(ids) + 1)]
                index = torch.tensor(rows, device=self.device)
                states = states.new_zeros(len(ids) + 2, states.shape[1]).index_add(0, index, states)
                states = states / index.bincount()[:, None]
            merged.append(states)
        return merged
