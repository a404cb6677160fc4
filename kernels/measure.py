"""Time and peak memory of a kernel beside its rivals, on a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from triton.testing import do_bench


def gpu() -> torch.device:
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a CUDA GPU")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    return torch.device("cuda")


def compare(title: str, ways: dict[str, Callable[..., torch.Tensor]], *arguments: Any) -> None:
    """The ratios are to the first way. Memory is the peak above what the arguments hold."""
    leaves = [a.requires_grad_() for a in arguments if isinstance(a, torch.Tensor) and a.is_floating_point()]
    for backward in (False, True):
        found = {name: _cost(way, arguments, leaves * backward) for name, way in ways.items()}
        first_ms, first_mb = next(iter(found.values()))
        for name, (ms, mb) in found.items():
            ratios = f"{first_ms / ms:.2f} times as fast, {mb / first_mb:.2f} of the memory"
            print(f"{title}, forward{' and backward' * backward}, {name}: {ms:.3f} ms, {mb:.1f} MB; {ratios}")


def _cost(way: Callable[..., torch.Tensor], arguments: Sequence[Any], leaves: list) -> tuple[float, float]:
    def once() -> None:
        with torch.set_grad_enabled(bool(leaves)):
            out = way(*arguments)
            if leaves:
                torch.autograd.grad(out, leaves, out.detach(), allow_unused=True)

    ms = do_bench(once, return_mode="median")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    once()
    return ms, (torch.cuda.max_memory_allocated() - before) / 1e6
