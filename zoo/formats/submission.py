"""GutBrainIE's submission layout: a folder a task, `TEAM_TASK_RUN`, with a JSON file and a `.meta` description."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from zoo.document import Document
from zoo.errors import ZooError
from zoo.files import ending, write_files
from zoo.formats import gutbrainie, losses

TASK_IDS = {"ner": "T611", "nerd": "T612", "mre": "T621", "cre": "T622"}
_META = """Team ID: {team}
Task ID: {task}
Run ID: {run}
Type of training:
Pre-processing methods:
Training data used:
Relevant details of the run:
Repository:
"""
log = logging.getLogger(__name__)


def write(documents: Iterable[Document], folder: Path, team: str, run: str) -> None:
    for name in (team, run):
        if not re.fullmatch(r"[A-Za-z0-9-]+", name):
            raise ZooError(f"a team or run id has letters, digits and hyphens only, not {name!r}")
    if folder.is_file():
        raise ZooError(f"{folder}: is a file, but a submission is a folder")
    lost: Counter[str] = Counter()
    articles = dict(gutbrainie.keyed(documents, lost))
    linked = any("uri" in entity for article in articles.values() for entity in article.get("entities", []))

    files = {}
    for task, task_id in TASK_IDS.items():
        key = gutbrainie.KEYS[task]
        present = any(gutbrainie.KEYS["mre" if task == "cre" else task] in a for a in articles.values())
        if not present or (task in ("nerd", "cre") and not linked):
            log.warning(f"no {task_id} folder: the documents have no {'links' if present else key.replace('_', ' ')}")
            continue
        content = {pmid: {key: [_for(task, item) for item in a.get(key, [])]} for pmid, a in articles.items()}
        name = f"{team}_{task_id}_{run}"
        files[f"{name}/{name}.json"] = json.dumps(content, indent=1).encode()
        if not (folder / name / f"{name}.meta").exists():  # the user may have filled it in
            files[f"{name}/{name}.meta"] = _META.format(team=team, task=task_id, run=run).encode()
    if not files:
        raise ZooError("the documents have no annotations to submit")
    write_files(folder, files)
    losses.report("a submission", lost)
    log.info(f"{folder}: describe the run in each .meta file before you submit it")


def _for(task: str, record: dict[str, Any]) -> dict[str, Any]:
    if task == "ner":
        return {key: value for key, value in record.items() if key != "uri"}
    return record | {"uri": record.get("uri", "")} if task == "nerd" else record


def task_of(path: Path) -> str | None:
    """The task that a file's name says it is for."""
    return next((task for task, task_id in TASK_IDS.items() if task_id in path.name.split("_")[1:2]), None)


def files_in(folder: Path) -> list[Path]:
    """The JSON files of one task's folder, or of a folder of such folders. None, if it is no submission."""
    paths = sorted(p for p in [*folder.glob("*"), *folder.glob("*/*")] if ending(p) == ".json" and task_of(p))
    if len({task_of(path) for path in paths}) < len(paths):
        raise ZooError(f"{folder}: holds several runs of one task; give one run's folder")
    return paths
