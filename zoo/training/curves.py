"""A run's curves: a line of JSON for each step and each validation, and a plot of them."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from zoo import files
from zoo.errors import ZooError

LINES, PLOT = "curves.jsonl", "curves.png"


def add(folder: Path, size: int, rows: list[dict[str, Any]]) -> int:
    """Write the rows after the first `size` bytes, and return the new size. What a cut run wrote beyond them goes."""
    try:
        with (folder / LINES).open("ab") as file:
            size = file.truncate(min(size, file.tell()))
            return size + file.write("".join(json.dumps(row) + "\n" for row in rows).encode())
    except OSError as error:
        raise ZooError(f"{folder}: cannot write: {error.strerror}") from error


def plot(folder: Path, title: str) -> None:
    from matplotlib.figure import Figure

    rows = [json.loads(line) for line in files.lines(folder / LINES) if line]
    steps, scored = ([row for row in rows if key in row] for key in ("loss", "dev"))
    figure = Figure(figsize=(10, 4))
    left, right = figure.subplots(1, 2, sharex=True)
    points = np.array([(row["epoch"], row["loss"]) for row in steps]).reshape(-1, 2)
    left.plot(*points.T, alpha=0.25)
    left.plot(*np.transpose([part.mean(axis=0) for part in np.array_split(points, 50) if len(part)]), color="C0")
    left.set(title=f"{title}: training loss", xlabel="epoch", yscale="log")
    for name in scored[-1]["dev"]:
        right.plot([row["epoch"] for row in scored], [row["dev"].get(name) for row in scored], "o-", label=name)
    right.set(title="dev", xlabel="epoch")
    right.legend()
    figure.savefig(picture := io.BytesIO(), format="png")
    files.write_files(folder, {PLOT: picture.getvalue()})
