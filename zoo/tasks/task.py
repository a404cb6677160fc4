"""What the trainer and the pipeline need from a model."""

import hashlib
import logging
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

import torch
from torch import Tensor, nn

from zoo.batching import document_batches
from zoo.document import Document, Mention
from zoo.errors import ZooError
from zoo.kernels import fastest, fuse, has_bf16, shrink
from zoo.metrics.scores import Scores
from zoo.progress import progress
from zoo.schema import Schema
from zoo.tasks.backbone import Backbone, default_device

log = logging.getLogger(__name__)
Result = TypeVar("Result")


class Example(Protocol):
    @property
    def tokens(self) -> int:
        """What it takes of a batch's token budget."""


@dataclass
class Material:
    """What a model learns from. `load` opens another checkpoint that a setting names."""

    train: list[Document]
    dev: list[Document]
    vocabulary: Path | None
    load: Callable[[str], "Task"]


class Task(nn.Module):
    """An encoder joined to a head: Documents -> tensors, the loss, and tensors -> Documents."""

    name: ClassVar[str]
    Options: ClassVar[type]  # a dataclass of the model's own settings
    ballot: ClassVar[str] = ""  # a tagger's: neighbours in a pipeline vote if theirs are the same

    def __init__(self, backbone: Backbone, schema: Schema, options: Any):
        super().__init__()
        self.backbone, self.schema, self.options = backbone, schema, options
        self.tuned: dict[str, float] = {}  # thresholds that `validate` chose on dev
        self.trained_on: set[str] = set()  # the digests of the texts that training has shown
        self.folder: Path | None = None  # where it was loaded from
        self.helpers: list[Task] = []  # other models that it runs. In a list, their weights are not its own.
        self.gather: Callable[[Tensor], Tensor] = lambda rows: rows  # in a loss: all processes' rows, joined

    def prepare(self, material: Material) -> None:
        """Tokenise the training documents, and say what of them the model cannot learn."""
        raise NotImplementedError

    def mine(self) -> Tensor:
        """Whatever the next epoch's examples take from the present weights. The trainer keeps it for resuming."""
        return torch.zeros(0)

    def examples(self, rng: random.Random, mined: Tensor) -> Sequence[Example]:
        raise NotImplementedError

    def loss(self, batch: list[Any]) -> Tensor:
        raise NotImplementedError

    def terms(self, batch: list[Any]) -> int:
        """How many things the batch's loss is the mean over. The parts of a step are weighed by it."""
        return len(batch)

    def validate(self, dev: list[Document]) -> Scores:
        """Tune the thresholds on dev, and score it. The first score decides which epoch is best."""
        raise NotImplementedError

    def predict(self, documents: list[Document]) -> list[Document]:
        """New documents; the given ones are left as they are."""
        raise NotImplementedError

    def files(self) -> dict[str, bytes]:
        """What the checkpoint holds besides weights, config and tokenizer."""
        return {}

    def restore(self, folder: Path) -> None:
        """Read those files back."""

    def helper_folders(self) -> list[str]:
        """Where in its checkpoint the `helpers` are."""
        return []

    def place(self, precision: str = "auto", frozen: bool = False, kernels: str = "fused") -> "Task":
        """Move to the best device. Heads always run in fp32. A `frozen` model keeps no fp32 copy of its matrices."""
        device = torch.device("cpu") if precision == "int8" else default_device()
        self.to(device).train(not frozen)
        for backbone in [module for module in self.modules() if isinstance(module, Backbone)]:
            backbone.precision = fastest(backbone.encoder, device, frozen) if precision == "auto" else precision
            backbone.bf16 = backbone.precision == "bf16" or (backbone.precision == "int8" and has_bf16(device))
            if frozen:
                shrink(backbone.encoder, backbone.precision)
        if kernels == "fused":
            fuse(self, device, self.backbone.bf16)
        for helper in self.helpers:
            helper.place(precision, True, kernels)
        return self

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self.backbone.device)

    def given(self, document: Document) -> list[Mention]:
        """The mentions that a later stage works on."""
        if document.mentions is None and document.text.strip():
            raise ZooError(f"document {document.id} has no mentions for {self.name}; put a tagger's checkpoint first")
        return document.mentions or []

    def in_batches(self, step: Callable[[list[Document]], list[Result]], documents: list[Document]) -> list[Result]:
        """Run a prediction step over many documents, with progress."""
        results: list[Result] = []
        with torch.no_grad(), progress(self.name, len(documents), "doc") as bar:
            for batch in document_batches(documents):
                results += step(batch)
                bar.update(len(batch))
        return results

    def tune(self, name: str, values: Iterable[float], scores_at: Callable[[float], Scores]) -> Scores:
        """Keep the first of the values with the best F1, and return its scores."""
        self.tuned[name], best = max(((value, scores_at(value)) for value in values), key=lambda pair: pair[1]["f1"])
        return {"f1": best["f1"]} | best


def tell(count: int, what: str) -> None:
    """Nothing is dropped or cut silently."""
    if count:
        log.warning(f"{what}: {count}")


def digest(document: Document) -> str:
    """A short name for a document's text, whatever its id."""
    return hashlib.sha256(document.text.encode(errors="backslashreplace")).hexdigest()[:12]
