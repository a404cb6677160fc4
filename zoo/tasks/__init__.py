"""Per model: Documents -> tensors, the loss, and tensors -> Documents. Also a task <-> its checkpoint."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from zoo import files
from zoo.errors import unknown
from zoo.models.encoder import Encoder, EncoderConfig
from zoo.schema import Schema
from zoo.tasks.answering import ReselTask
from zoo.tasks.backbone import Backbone
from zoo.tasks.classification import ClassifierTask
from zoo.tasks.relations import AtlopTask
from zoo.tasks.reranking import RerankerTask
from zoo.tasks.retrieval import RetrieverTask
from zoo.tasks.tagging import ExtractorTask, TaggerTask
from zoo.tasks.task import Task
from zoo.weights import checkpoint
from zoo.weights.pretrained import reading

TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (TaggerTask, ExtractorTask, ClassifierTask, RetrieverTask, RerankerTask, AtlopTask, ReselTask)
}
TRAINED_ON = "trained_on.txt"


def save(task: Task, folder: Path, about: dict[str, Any]) -> None:
    """`about` has the recipe, and whatever else there is to say of the run."""
    config = {
        "model": task.name,
        **about,
        "tuned": task.tuned,
        "options": asdict(task.options),
        "encoder": asdict(task.backbone.encoder.config),
        **asdict(task.schema),
    }
    more = task.files() | {TRAINED_ON: "".join(f"{digest}\n" for digest in sorted(task.trained_on)).encode()}
    checkpoint.save(folder, config, task.state_dict(), task.backbone.tokenizer, more)


def load(path: str | os.PathLike[str]) -> Task:
    """A checkpoint's model, on the CPU in fp32."""
    folder = Path(path)
    config = checkpoint.read_config(folder)
    with reading(folder / checkpoint.CONFIG):
        if config["model"] not in TASKS:
            raise unknown("model", config["model"], TASKS)
        kind, shape = TASKS[config["model"]], EncoderConfig(**config["encoder"])
    tokenizer = checkpoint.read_tokenizer(folder, shape.vocab_size)
    with reading(folder / checkpoint.CONFIG), torch.random.fork_rng(devices=[]):  # the caller's seed is not ours
        schema = Schema(tuple(config["labels"]), tuple(map(tuple, config["triples"])), config["level"])
        backbone = Backbone(Encoder(shape), tokenizer, config["recipe"]["window"])
        task = kind(backbone, schema, kind.Options(**config["options"]))
        task.tuned = {name: float(config["tuned"][name]) for name in task.tuned}
    task.load_state_dict(checkpoint.read_weights(folder, task.state_dict()))
    task.restore(folder)
    if (folder / TRAINED_ON).exists():
        with reading(folder / TRAINED_ON):
            task.trained_on = {line.strip() for line in files.lines(folder / TRAINED_ON)}
    task.folder = folder
    return task.eval()


def load_frozen(path: str | os.PathLike[str]) -> Task:
    """A checkpoint's model, ready to predict."""
    return load(path).place(frozen=True)
