"""The processes that `torchrun` starts. Outside `joined`, there is one, and all is as without them."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from zoo import progress
from zoo.errors import ZooError

PATIENCE = timedelta(hours=12)  # the others wait while the first process validates, or builds an index
Item = TypeVar("Item")
Result = TypeVar("Result")
_group: Any = None  # for Python objects, on the CPU


def rank() -> int:
    return dist.get_rank() if _group else 0


def count() -> int:
    return dist.get_world_size() if _group else 1


@contextmanager
def joined() -> Iterator[None]:
    """Only the first process shows progress."""
    global _group
    if not dist.is_available() or not dist.is_torchelastic_launched() or os.environ["WORLD_SIZE"] == "1":
        yield
        return
    if gpus := torch.cuda.device_count():
        if (wanted := int(os.environ["LOCAL_WORLD_SIZE"])) > gpus:
            raise ZooError(f"{wanted} processes need a GPU each, and this machine has {gpus}")
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo", timeout=PATIENCE)
    _group, progress.shown = dist.new_group(backend="gloo", timeout=PATIENCE), dist.get_rank() == 0
    try:
        yield
    finally:
        _group, progress.shown = None, True
        dist.destroy_process_group()


@contextmanager
def one_voice() -> Iterator[None]:
    """For work that all processes do alike: only the first one logs."""
    log = logging.getLogger("zoo")
    level = log.level
    log.setLevel(logging.ERROR if rank() else level)
    try:
        yield
    finally:
        log.setLevel(level)


def everyones(value: Item) -> list[Item]:
    values = [value] * count()
    if _group:
        dist.all_gather_object(values, value, _group)
    return values


def once(work: Callable[[], Result]) -> Result:
    """The first process does the work, and all get its result. If it fails, the others leave it to say why."""
    if rank():
        if (outcome := everyones(None)[0]) is None:
            raise SystemExit(2)
        return outcome[0]
    try:
        result = work()
    except (ZooError, OSError):
        everyones(None)
        raise
    everyones([result])
    return result


def in_turn(work: Callable[[], Result]) -> Result:
    """All do the work, but the first goes ahead: it fills the caches, and meets any mistake alone."""
    first: list[Result] = []
    once(lambda: first.append(work()))
    with one_voice():
        return first[0] if first else work()


def gather(x: Tensor, share: float) -> Tensor:
    """All processes' rows of x, in order. One with no `share` of the batch adds none.

    Each process weighs its loss by its share, but holds all of its own rows' gradient; so that is scaled back up.
    """
    own = x if share else x[:0]
    if own.requires_grad and share:
        own = own.detach() + (own - own.detach()) / share
    return torch.cat(
        [own if n == rank() else rows.to(x.device) for n, rows in enumerate(everyones(own.detach().cpu()))]
    )


@contextmanager
def served(work: Callable[[Item], Result]) -> Iterator[Callable[[Iterable[Item]], Iterator[Result]]]:
    """`map` of the work, for the first process, while the others `serve`. Each takes one item a round."""

    def mapped(items: Iterable[Item]) -> Iterator[Result]:
        items = iter(items)
        while some := list(islice(items, count())):
            for result in _round(work, [[item] for item in some] + [[]] * (count() - len(some)))[: len(some)]:
                if isinstance(result, ZooError):
                    raise result
                yield result

    try:
        yield mapped
    except (ZooError, OSError):
        _round(work, [None] * count())
        raise
    _round(work, [None] * count())


def serve(work: Callable[[Any], Any]) -> None:
    while _round(work, None):
        pass


def _round(work: Callable[[Any], Any], parts: list[Any] | None) -> list[Any]:
    """The first process has the `parts`: for each process, a list of one item or none; or None, which ends the work."""
    if not _group:
        return [work(part[0]) for part in parts or [] if part]
    own: list[Any] = [None]
    dist.scatter_object_list(own, parts, group=_group)
    if own[0] is None:
        return []
    try:
        result = work(own[0][0]) if own[0] else None
    except ZooError as error:
        result = error
    results = [result] * count()
    dist.gather_object(result, None if rank() else results, group=_group)
    return results
