"""Checkpoints in a row: Documents in, Documents out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from zoo import tasks
from zoo.batching import document_batches
from zoo.corpora import vocabulary_path
from zoo.document import Document, check
from zoo.errors import ZooError, at
from zoo.linking.vocabulary import read as read_vocabulary
from zoo.tasks import tagging
from zoo.tasks.answering import ReselTask
from zoo.tasks.default_linker import DefaultLinker
from zoo.tasks.reranking import RETRIEVER, RerankerTask
from zoo.tasks.retrieval import RetrieverTask
from zoo.tasks.task import Task
from zoo.weights import checkpoint


class Pipeline:
    """Make one with `Pipeline.load`."""

    def __init__(self, stages: Sequence[Sequence[Task]], min_score: float = 0.0):
        self._stages = stages  # a stage is one model, or several taggers that vote
        self._min_score = min_score

    @classmethod
    def load(
        cls,
        *checkpoints: str | os.PathLike[str],
        vocabulary: str | os.PathLike[str] | None = None,
        min_score: float = 0.0,
    ) -> "Pipeline":
        """The checkpoints run in the order given; with none, the shipped model does.

        `vocabulary`, a file or a corpus name, replaces a linker's own, or else adds the default linker. Relations that
        score under `min_score` are left out.
        """
        if not 0 <= min_score <= 1:
            raise ZooError(f"the least score must be from 0 to 1, not {min_score}")
        concepts = None if vocabulary is None else read_vocabulary(vocabulary_path(os.fspath(vocabulary)))
        stages: list[list[Task]] = []
        for folder in checkpoints or [checkpoint.shipped()]:
            task = tasks.load_frozen(folder)
            before = stages[-1][0] if stages else None
            if isinstance(task, RerankerTask):
                if not isinstance(before, RetrieverTask):
                    stages.append([before := tasks.load_frozen(Path(folder) / RETRIEVER)])
                wanted = max(before.options.candidates, task.options.candidates)
                before.options = replace(before.options, candidates=wanted)
            if isinstance(task, tagging.TaggerTask) and isinstance(before, tagging.TaggerTask):
                if task.name != before.name:
                    raise ZooError(f"{folder}: a {task.name} cannot vote with a {before.name}, as only one gives types")
                stages[-1].append(task)
            else:
                stages.append([task])
        if concepts is not None:
            retrievers = [stage[0] for stage in stages if isinstance(stage[0], RetrieverTask)]
            for retriever in retrievers:
                retriever.use_vocabulary(concepts)
            if not retrievers:
                stages.append([DefaultLinker.load(concepts)])
        return cls(stages, min_score)

    def __call__(self, document: str | Document) -> Document:
        """One text or document. For many, `stream` is faster."""
        return next(self.stream([document]))

    def stream(self, documents: Iterable[str | Document]) -> Iterator[Document]:
        """One result for each input, in order, a batch at a time. A plain text's id is its number, from 1."""
        if isinstance(documents, str | Document):
            documents = [documents]
        for batch in document_batches(_documents(documents)):
            with torch.inference_mode():
                for stage in self._stages:
                    versions = [task.predict(batch) for task in stage]
                    batch = versions[0] if len(stage) == 1 else [tagging.vote(v) for v in zip(*versions, strict=True)]
            yield from map(self._filtered, batch) if self._min_score else batch

    def _filtered(self, document: Document) -> Document:
        kept = document.relations and [r for r in document.relations if r.score is None or r.score >= self._min_score]
        return replace(document, relations=kept)


def answers_queries(pipeline: Pipeline) -> bool:
    return any(isinstance(stage[0], ReselTask) for stage in pipeline._stages)


def _documents(items: Iterable[str | Document]) -> Iterator[Document]:
    for number, item in enumerate(items, 1):
        if isinstance(item, str):
            item = Document(str(number), item)
        with at(f"document {item.id}"):
            check(item)
        yield item
