"""What the speed benchmarks share."""

import os
import platform
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from tqdm import tqdm


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median(work: Callable[[], Any], runs: int = 3) -> float:
    """Seconds, after one run to warm up."""
    return statistics.median([seconds(work) for _ in range(runs + 1)][1:])


def in_rounds(works: dict[str, Callable[[], Any]], rounds: int = 5) -> dict[str, float]:
    """Each one's median seconds, after a round to warm up. They take turns, so a shared machine slows all alike."""
    spent = [[seconds(work) for work in works.values()] for _ in tqdm(range(rounds + 1), "rounds", leave=False)]
    return dict(zip(works, map(statistics.median, zip(*spent[1:], strict=True)), strict=True))


def peak() -> float:
    """The most memory that the process has held, in GB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def hardware() -> str:
    name = torch.cuda.get_device_name() if torch.cuda.is_available() else torch.cpu.get_capabilities().get("cpu_name")
    return (
        f"{name or platform.machine()}, {torch.get_num_threads()} of {os.cpu_count()} cores, torch {torch.__version__}"
    )
