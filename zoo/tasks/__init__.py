"""Per model: Documents -> tensors, the loss, and tensors -> Documents. Also a task <-> its checkpoint."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from zoo import files
from zoo.errors import ZooError, unknown
from zoo.models import low_rank
from zoo.models.encoder import Encoder, EncoderConfig
from zoo.schema import Schema
from zoo.tasks.answering import ReselTask
from zoo.tasks.backbone import Backbone
from zoo.tasks.classification import ClassifierTask
from zoo.tasks.hybrid import HybridTask
from zoo.tasks.joint import OnePassTask
from zoo.tasks.nested import SpanStructTask
from zoo.tasks.relations import AtlopTask
from zoo.tasks.reranking import RerankerTask
from zoo.tasks.retrieval import RetrieverTask
from zoo.tasks.screening import MilTask, SentenceTask
from zoo.tasks.tagging import ExtractorTask, TaggerTask
from zoo.tasks.task import Task
from zoo.weights import checkpoint, pretrained
from zoo.weights.pretrained import reading

TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (
        TaggerTask,
        ExtractorTask,
        ClassifierTask,
        RetrieverTask,
        RerankerTask,
        AtlopTask,
        OnePassTask,
        SpanStructTask,
        HybridTask,
        ReselTask,
        SentenceTask,
        MilTask,
    )
}
TRAINED_ON = "trained_on.txt"


def is_encoder_matrix(name: str, weight: torch.Tensor) -> bool:
    """Whether low-rank training leaves the weight as it is."""
    return ".encoder." in name and name.endswith(".weight") and weight.ndim > 1


def _adapter(task: Task) -> dict[str, torch.Tensor]:
    return {name: weight for name, weight in task.state_dict().items() if not is_encoder_matrix(name, weight)}


def _whole(task: Task) -> dict[str, torch.Tensor]:
    weights = task.state_dict()
    for name, module in task.named_modules():
        if isinstance(module, low_rank.LowRankLinear):
            weights[f"{name}.weight"] = module.merged().weight
            del weights[f"{name}.a"], weights[f"{name}.b"]
    return weights


def save(task: Task, folder: Path, about: dict[str, Any]) -> None:
    """`about` has the recipe, and whatever else there is to say of the run."""
    adapter = task.backbone.on_hub
    weights = {name: weight.half() for name, weight in _adapter(task).items()} if adapter else _whole(task)
    config = {
        "format_version": checkpoint.ADAPTER if adapter else checkpoint.WHOLE,
        "model": task.name,
        **about,
        "tuned": task.tuned,
        "options": asdict(task.options),
        "encoder": asdict(task.backbone.encoder.config),
        **asdict(task.schema),
    }
    more = task.files() | {TRAINED_ON: "".join(f"{digest}\n" for digest in sorted(task.trained_on)).encode()}
    checkpoint.save(folder, config, weights, task.backbone.tokenizer, more)


def load(path: str | os.PathLike[str], keep_rank: int = 0) -> Task:
    """A checkpoint's model, on the CPU in fp32. An adapter's updates are merged, unless they have `keep_rank`."""
    folder = checkpoint.located(path)
    config = checkpoint.read_config(folder)
    with reading(folder / checkpoint.CONFIG):
        if config["model"] not in TASKS:
            raise unknown("model", config["model"], TASKS)
        kind, shape = TASKS[config["model"]], EncoderConfig(**config["encoder"])
        adapter = config["format_version"] == checkpoint.ADAPTER
        if adapter:
            name, revision, rank = config["backbone"]["name"], config["backbone"]["revision"], config["recipe"]["rank"]
    tokenizer = checkpoint.read_tokenizer(folder, shape.vocab_size)
    with torch.random.fork_rng(devices=[]):  # the caller's seed is not ours
        if adapter:
            encoder = pretrained.load(name, shape.dropout, shape.attention_dropout, shape.layers, revision).encoder
        with reading(folder / checkpoint.CONFIG):
            if not adapter:
                encoder = Encoder(shape)
            elif encoder.config == shape:
                low_rank.add_updates(encoder, rank)
            else:
                raise ZooError(f"its encoder is not that of {name}")
            schema = Schema(tuple(config["labels"]), tuple(map(tuple, config["triples"])), config["level"])
            backbone = Backbone(encoder, tokenizer, config["recipe"]["window"])
            task = kind(backbone, schema, kind.Options(**config["options"]))
            task.tuned = {key: float(config["tuned"][key]) for key in task.tuned}
    weights = checkpoint.read_weights(folder, _adapter(task) if adapter else task.state_dict())
    task.load_state_dict(weights, strict=not adapter)
    backbone.on_hub = adapter and rank == keep_rank
    if not backbone.on_hub:
        low_rank.merge_updates(task)
    task.restore(folder)
    if (folder / TRAINED_ON).exists():
        with reading(folder / TRAINED_ON):
            task.trained_on = {line.strip() for line in files.lines(folder / TRAINED_ON)}
    task.folder, task.helpers = folder, [load(folder / name) for name in task.helper_folders()]
    return task.eval()


def load_frozen(path: str | os.PathLike[str], precision: str = "auto", kernels: str = "fused") -> Task:
    """A checkpoint's model, ready to predict."""
    return load(path).place(precision, True, kernels)
