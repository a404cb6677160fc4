"""One step's gradient: over several batches, each divided among the processes."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from zoo import ranks
from zoo.models.encoder import Layer
from zoo.tasks.task import Task


class _Loss(nn.Module):
    def __init__(self, task: Task):
        super().__init__()
        self.task = task

    def forward(self, batch: list[Any]) -> Tensor:
        return self.task.loss(batch)


class Gradient:
    """Make it once the weights that learn are settled. `checkpointing` keeps only each encoder layer's input."""

    def __init__(self, task: Task, checkpointing: bool = False):
        self.task = task
        self.loss: nn.Module = _Loss(task)
        for layer in task.modules() if checkpointing else []:
            if isinstance(layer, Layer):
                layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)  # type: ignore[method-assign]
        if ranks.count() > 1:  # a part with no pair leaves the relation head unused
            self.loss = DistributedDataParallel(self.loss, broadcast_buffers=False, find_unused_parameters=True)

    def __call__(self, batches: list[list[Any]]) -> float:
        """Add the gradient of the mean loss over all of the batches' terms, and return that loss."""
        total, mean = sum(map(self.task.terms, batches)), torch.zeros((), device=self.task.backbone.device)
        for number, batch in enumerate(batches, 1):
            part, terms = batch[ranks.rank() :: ranks.count()], self.task.terms(batch)
            share = self.task.terms(part) / terms if terms else float(ranks.rank() == 0)
            if isinstance(self.loss, DistributedDataParallel):
                self.loss.require_backward_grad_sync = number == len(batches)
                self.task.gather = partial(ranks.gather, share=share)
            # A process with no example must still take the step, so it reads another's, at the weight 0.
            loss = self.loss(part or batch[:1]) * share * (terms / total if total else 1 / len(batches))
            (loss * ranks.count()).backward()  # the processes' gradients are averaged
            mean += loss.detach()
        return sum(ranks.everyones(mean.item()))
