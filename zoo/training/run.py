"""One `zoo train` command: its stages in order, each from the one before."""

import hashlib
import logging
import re
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from zoo import formats, ranks, tasks
from zoo.corpora import CORPORA, located
from zoo.document import Document
from zoo.errors import ZooError, unknown
from zoo.formats import queries
from zoo.models import low_rank
from zoo.models.encoder import Encoder
from zoo.schema import Schema
from zoo.tasks.backbone import Backbone
from zoo.tasks.task import Material, Task, digest
from zoo.training import data, settings, state
from zoo.training.recipes import MODELS, PRESETS, Recipe
from zoo.training.trainer import fit
from zoo.weights import checkpoint, pretrained, tiny

log = logging.getLogger(__name__)
# At these defaults, fields that the first release lacked stay out of a run's digest, so that its runs still resume.
# Checkpointing changes no result, so it may be turned on for a run that has begun.
_LATER_FIELDS = re.compile(r", rank=0, layers=0, average=0.0|, hedged=None|, accumulate=1\b|, checkpointing=\w+")


@dataclass(frozen=True)
class Request:
    """The command's flags."""

    model: str
    stage: str | None = None
    preset: str = "standard"
    data: Sequence[str] = ()
    dev: str | None = None
    vocabulary: str | None = None
    backbone: str | None = None
    init: str | None = None
    output: str | None = None
    set: Sequence[str] = ()
    format: str | None = None
    encoding: str = "utf-8"
    skip_bad: bool = False
    queries: str | None = None
    label: str | None = None
    precision: str | None = None
    kernels: str = "fused"


@dataclass
class Stage:
    name: str
    recipe: Recipe
    options: Any
    data: data.Data
    folder: Path
    about: dict[str, Any]  # for the checkpoint's config


def train(request: Request) -> Path:
    """Train, resume, or find the work done. Returns the checkpoint's folder."""
    stages = ranks.in_turn(partial(_plan, request))
    # Any folder in the way is found before the first step.
    todo = ranks.once(lambda: [not _is_done(stage) for stage in stages])
    for setting, helper in MODELS[request.model].helpers.items():
        folder = stages[-1].folder / setting
        if todo[-1] and not any(assignment.startswith(f"{setting}=") for assignment in request.set):
            log.info(f"no --set {setting}=DIR: training a {helper} first")
            shared = [a for a in request.set if a.partition("=")[0] in asdict(stages[-1].recipe)]
            train(replace(request, model=helper, stage=None, output=str(folder), set=shared))
    init = request.init
    for stage, pending in zip(stages, todo, strict=True):
        if pending and todo[-1]:
            task, recipe, about = ranks.in_turn(partial(_prepared, request, stage, init))
            fit(task, recipe, stage.data.dev, stage.folder, about)
            del task
        init = str(stage.folder)
    log.info(f"the checkpoint is {'' if todo[-1] else 'already '}in {stages[-1].folder}")
    return stages[-1].folder


def _plan(request: Request) -> list[Stage]:
    if request.model not in MODELS:
        raise unknown("model", request.model, MODELS)
    model = MODELS[request.model]
    if request.preset not in PRESETS:
        raise unknown("preset", request.preset, PRESETS)
    if request.stage not in (None, *model.stages):
        raise unknown(f"stage of {request.model}:", request.stage, model.stages)
    sources = list(request.data) or [model.debug_corpus if request.preset == "debug" else model.corpus]
    if request.model == "hybrid-linker" and request.vocabulary and not request.data:  # its synonyms are data enough
        sources = [request.vocabulary] if request.vocabulary in CORPORA else []
    name = "-".join(filter(None, [request.model, request.stage, request.preset.replace("standard", "")]))
    output = Path(request.output or Path("checkpoints") / name)
    assignments = [f"{setting}={output / setting}" for setting in model.helpers]
    assignments += [f"{flag}={value}" for flag in ("backbone", "precision") if (value := getattr(request, flag))]
    assignments += request.set

    kind, other_data = tasks.TASKS[request.model], sources != [model.corpus]
    resolved = {
        stage: settings.resolve(model.row(stage, request.preset, other_data), assignments, kind.Options)
        for stage in ([request.stage] if request.stage else model.stages)
    }
    names = [stage for stage, (recipe, _) in resolved.items() if recipe.epochs]
    if not names:
        raise ZooError(f"nothing to train: the stage has 0 epochs in the {request.preset} preset")
    before, backbone = "", None
    if request.init:
        config = checkpoint.read_config(checkpoint.located(request.init))
        before, backbone = f"{config.get('run')} {config.get('epoch')}", config.get("backbone")
        if request.backbone and backbone and request.backbone != backbone["name"]:
            raise ZooError(f"{request.init} was trained from {backbone['name']}, so --backbone cannot change it")
    elif request.stage not in (None, next(iter(model.stages))):
        log.warning(f"no --init: {request.stage} starts from the plain backbone")

    @cache
    def read(path: str) -> list[Document]:
        with tempfile.TemporaryDirectory() as scratch:
            file = located(path, Path(scratch))
            return list(formats.read(file, request.format, encoding=request.encoding, skip_bad=request.skip_bad))

    if request.queries is not None and model.needs != "queries":
        raise ZooError(f"{request.model} takes no --queries; resel does")
    if request.label is not None and model.needs != "labels":
        raise ZooError(f"{request.model} takes no --label; the screeners do")
    asked = queries.read(Path(request.queries), request.encoding) if request.queries is not None else None
    stages = []
    for stage in names:
        recipe, options = resolved[stage]
        recipe = replace(recipe, backbone=backbone["name"]) if backbone else recipe
        documents = data.load(sources, request.dev, request.vocabulary, recipe, model.needs, read, asked, request.label)
        vocabulary = documents.vocabulary and documents.vocabulary.is_file() and documents.vocabulary.read_bytes()
        identity = (request.model, stage, recipe, options, before, documents.train, documents.dev, vocabulary)
        before = hashlib.sha256(_LATER_FIELDS.sub("", ascii(identity)).encode()).hexdigest()[:16]
        about = {
            "stage": stage,
            "preset": request.preset,
            "data": sources,
            "init": request.init,
            "seed": recipe.seed,
            "recipe": asdict(recipe),
            "run": before,
        }
        stages.append(Stage(stage, recipe, options, documents, output if stage == names[-1] else output / stage, about))
    return stages


def _is_done(stage: Stage) -> bool:
    """Whether the stage's folder holds its finished result. Another run's is never overwritten, but for a debug one."""
    folder, run = stage.folder, stage.about["run"]
    if folder.is_file():
        raise ZooError(f"{folder}: is a file, but a checkpoint is a folder")
    if (folder / state.FILE).exists():
        if state.State.peek(folder).run != run:
            raise ZooError(f"{folder}: holds an unfinished run with other settings or data; choose another --output")
        return False
    if not any((folder / name).exists() for name in (checkpoint.CONFIG, checkpoint.WEIGHTS)):
        return False
    config = checkpoint.read_config(folder)
    if config.get("run") != run and not config.get("preset") == stage.about["preset"] == "debug":
        raise ZooError(f"{folder}: holds a checkpoint with other settings or data; choose another --output")
    return config.get("run") == run


def _prepared(request: Request, stage: Stage, init: str | None) -> tuple[Task, Recipe, dict[str, Any]]:
    recipe, documents = stage.recipe, stage.data
    task, origin, whole = _build(tasks.TASKS[request.model], stage, init)
    task.place(recipe.precision, kernels=request.kernels)
    recipe = recipe if whole else replace(recipe, average=0.0)  # a new head's first weights are noise
    dev = f" and {len(documents.dev)} dev" * bool(documents.dev)
    processes = f", in {ranks.count()} processes" * (ranks.count() > 1)
    log.info(
        f"{task.name} {stage.name}: {len(documents.train)} training{dev} documents, "
        f"from {init or recipe.backbone} ({len(task.backbone.encoder.layers)} layers), "
        f"on {task.backbone.device} in {task.backbone.precision}{processes}"
    )
    stage.folder.mkdir(parents=True, exist_ok=True)
    task.trained_on |= {digest(document) for document in documents.train}
    load = partial(tasks.load_frozen, precision=recipe.precision, kernels=request.kernels)
    with torch.no_grad():
        task.eval().prepare(Material(documents.train, documents.dev, documents.vocabulary, load))
    return task, recipe, stage.about | {"backbone": origin}


def _build(kind: type[Task], stage: Stage, init: str | None) -> tuple[Task, dict[str, Any], bool]:
    """The model with its first weights, its backbone's name and revision, and whether all weights are `init`'s."""
    recipe, schema = stage.recipe, stage.data.schema
    torch.manual_seed(recipe.seed)
    if init is None:
        dropouts = recipe.dropout, recipe.attention_dropout
        if recipe.backbone == tiny.NAME:
            texts = [document.text for document in stage.data.train]
            encoder, tokenizer, origin = tiny.build(texts, *dropouts, recipe.layers)
        else:
            encoder, tokenizer, origin = pretrained.load(recipe.backbone, *dropouts, recipe.layers)
        backbone = Backbone(encoder, tokenizer, recipe.window)
        if recipe.rank:
            low_rank.add_updates(encoder, recipe.rank)
            backbone.on_hub = origin["revision"] is not None
        return kind(backbone, schema, stage.options), origin, False

    earlier = tasks.load(init, keep_rank=recipe.rank)
    config = replace(
        earlier.backbone.encoder.config, dropout=recipe.dropout, attention_dropout=recipe.attention_dropout
    )
    backbone = Backbone(Encoder(config), earlier.backbone.tokenizer, recipe.window)
    backbone.on_hub = earlier.backbone.on_hub
    if recipe.rank:
        low_rank.add_updates(backbone.encoder, recipe.rank)
        for tower in [module for module in earlier.modules() if isinstance(module, Encoder)]:
            low_rank.add_updates(tower, recipe.rank)  # unless it has them
    backbone.encoder.load_state_dict(earlier.backbone.encoder.state_dict())
    known = earlier.schema
    fits = type(earlier) is kind and {*schema.labels} <= {*known.labels} and {*schema.predicates} <= {*known.predicates}
    if fits:
        schema = Schema(known.labels, tuple(sorted({*known.triples, *schema.triples})), schema.level)
    task = kind(backbone, schema, stage.options)
    shapes = [{key: weight.shape for key, weight in model.state_dict().items()} for model in (earlier, task)]
    if whole := fits and shapes[0] == shapes[1]:
        task.load_state_dict(earlier.state_dict())
    else:
        log.info(f"{init}: taking its encoder only, as its head is for another model, other labels or other settings")
    task.trained_on = earlier.trained_on
    return task, checkpoint.read_config(checkpoint.located(init))["backbone"], whole
