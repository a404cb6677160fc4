"""The training loop, for every model."""

import logging
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from zoo import ranks, tasks
from zoo.batching import fill
from zoo.document import Document
from zoo.errors import ZooError
from zoo.progress import progress
from zoo.tasks.task import Task
from zoo.training import curves
from zoo.training import state as resume
from zoo.training.recipes import Recipe
from zoo.training.state import State
from zoo.training.stepping import Gradient

SAVE_EVERY = 120  # seconds: the most that an interruption costs
PLOT_EVERY = 30
BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} spent, {remaining} left{postfix}"
log = logging.getLogger(__name__)


def fit(task: Task, recipe: Recipe, dev: list[Document], folder: Path, about: dict[str, Any]) -> None:
    """Train a prepared task, and keep the epoch with the best dev score in `folder`. Resumes what it finds there.

    Under torchrun, all processes take the steps. The first one alone mines, validates and writes.
    """
    optimizer = _optimizer(task, recipe)
    start = {weight: weight.detach().clone() for weight in task.parameters() if recipe.average and weight.requires_grad}
    state = State(about["run"])
    if (folder / resume.FILE).exists():
        state = ranks.in_turn(partial(State.restore, folder, task, optimizer))
        log.info(f"resuming at epoch {state.epoch + 1}, step {state.step}")
    gradient = Gradient(task, recipe.checkpointing)
    name, started = f"{task.name} {about['stage']}", time.monotonic()
    saved = plotted = started
    rows: list[dict[str, Any]] = []  # of the curves, since the state was saved

    def save() -> None:
        nonlocal saved
        # Also before the epoch's checkpoint: a checkpoint with no state beside it is a finished one.
        if state.step == state.steps or time.monotonic() - saved > SAVE_EVERY:
            state.logged = curves.add(folder, state.logged, rows)
            state.save(folder, task, optimizer)
            rows.clear()
            saved = time.monotonic()

    def validate(losses: list[float]) -> None:
        nonlocal plotted
        with torch.no_grad(), _averaged(start, recipe.average):
            scores = task.eval().validate(dev)
            headline = next(iter(scores.values()))
            if kept := state.best is None or headline >= state.best:
                state.best = headline
                tasks.save(task, folder, about | {"epoch": state.epoch + 1, "dev": scores})
        row = {"epoch": state.epoch + 1, "dev": scores, "tuned": task.tuned, "kept": kept}
        state.logged = curves.add(folder, state.logged, [row])
        if state.epoch + 1 == recipe.epochs or time.monotonic() - plotted > PLOT_EVERY:
            curves.plot(folder, name)
            plotted = time.monotonic()
        shown = ", ".join(f"{key} {value:.3f}" for key, value in (scores | task.tuned).items())
        loss = f"loss {fmean(losses):.4f}, " if losses else ""
        minutes = (time.monotonic() - started) / 60
        log.info(f"{name} {epoch}, {minutes:.1f} min: {loss}dev {shown}{' (kept)' * kept}")

    with progress(name, recipe.epochs, "epoch", initial=state.done, bar_format=BAR, smoothing=0) as bar:
        while state.epoch < recipe.epochs:
            epoch = f"epoch {state.epoch + 1}/{recipe.epochs}"
            if state.step == 0:
                with torch.no_grad():
                    state.mined = ranks.once(lambda: task.eval().mine().cpu())
            steps = ranks.in_turn(partial(_steps, task, recipe, state))
            state.steps = len(steps)
            task.train()
            losses = []
            for batches in steps[state.step :]:
                losses.append(_step(gradient, optimizer, recipe, state, batches))
                state.step += 1
                bar.set_postfix_str(f"{epoch}, loss {fmean(losses[-50:]):.3f}", refresh=False)
                bar.update(state.done - bar.n)
                rows += [{"epoch": round(state.done, 6), "loss": losses[-1]}] * (ranks.rank() == 0)
                ranks.once(save)
            ranks.once(partial(validate, losses))
            state.epoch, state.step = state.epoch + 1, 0
    ranks.once((folder / resume.FILE).unlink)


@contextmanager
def _averaged(start: dict[nn.Parameter, Tensor], share: float) -> Iterator[None]:
    """For a while, the weights are part of the way back to where they started (Wortsman et al., 2022)."""
    own = {weight: weight.clone() for weight in start}
    for weight, first in start.items():
        weight.lerp_(first, share)
    yield
    for weight, trained in own.items():
        weight.copy_(trained)


def _optimizer(task: Task, recipe: Recipe) -> torch.optim.Optimizer:
    groups = defaultdict(list)
    for name, parameter in task.named_parameters():
        frozen = recipe.freeze_embeddings and name.endswith("encoder.words.weight")
        frozen |= task.backbone.frozen and name.startswith("backbone.")
        parameter.requires_grad_(not (frozen or (recipe.rank and tasks.is_encoder_matrix(name, parameter))))
        if parameter.requires_grad:
            rate = recipe.learning_rate if ".encoder." in name else recipe.head_learning_rate
            groups[rate, recipe.weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    return torch.optim.AdamW(
        [{"params": group, "peak": rate, "weight_decay": decay} for (rate, decay), group in groups.items()], fused=True
    )


def _steps(task: Task, recipe: Recipe, state: State) -> list[list[list[Any]]]:
    """Each step's batches. They do not depend on the number of processes."""
    rng = random.Random(f"{recipe.seed} {state.epoch}")
    examples = list(task.examples(rng, state.mined))
    if not examples:
        raise ZooError(f"the training data gives {task.name} no example to learn from")
    rng.shuffle(examples)
    batches = list(fill(examples, lambda example: example.tokens, recipe.batch_tokens, recipe.batch_size))
    if state.epoch == 0 and len(examples) / len(batches) < 0.75 * ranks.count():
        size = f"{len(examples) / len(batches):.1f} examples for {ranks.count()} processes"
        log.warning(f"a batch has {size}, so some are idle; raise batch_tokens or batch_size")
    steps = [batches[first : first + recipe.accumulate] for first in range(0, len(batches), recipe.accumulate)]
    return steps[: recipe.steps or None]


def _step(gradient: Gradient, optimizer: torch.optim.Optimizer, recipe: Recipe, state: State, batches: list) -> float:
    done = (state.done + 0.5 / state.steps) / recipe.epochs
    factor = done / recipe.warmup if done < recipe.warmup else (1 - done) / (1 - recipe.warmup)
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * factor
    torch.manual_seed(random.Random(f"{recipe.seed} {state.epoch} {state.step}").getrandbits(63) + ranks.rank())
    loss = gradient(batches)
    if not torch.nn.utils.clip_grad_norm_(gradient.task.parameters(), 1.0).isfinite():
        raise ZooError(f"training diverged at epoch {state.epoch + 1}, step {state.step + 1}; lower the learning rates")
    optimizer.step()
    optimizer.zero_grad()
    return loss
