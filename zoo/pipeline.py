"""Checkpoints in a row: Documents in, Documents out."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from zoo import files, tasks
from zoo.batching import document_batches
from zoo.corpora import CORPORA, vocabulary_path
from zoo.document import Document, check
from zoo.errors import ZooError, at, unknown
from zoo.kernels import has_int8
from zoo.linking.vocabulary import Vocabulary
from zoo.linking.vocabulary import read as read_vocabulary
from zoo.tasks import tagging
from zoo.tasks.answering import ReselTask
from zoo.tasks.hybrid import HybridTask
from zoo.tasks.nested import SpanStructTask
from zoo.tasks.reranking import RETRIEVER, RerankerTask
from zoo.tasks.retrieval import RetrieverTask
from zoo.tasks.task import Task
from zoo.weights import checkpoint

Name = str | os.PathLike[str]
PRECISIONS, KERNELS = ("auto", "fp32", "bf16", "int8"), ("fused", "reference")
log = logging.getLogger(__name__)


class Pipeline:
    """Make one with `Pipeline.load`."""

    def __init__(self, stages: Sequence[Sequence[Task]], min_score: float = 0.0):
        self._stages = stages  # a stage is one model, or several taggers that vote
        self._min_score = min_score

    @classmethod
    def load(
        cls,
        *checkpoints: Name,
        vocabulary: Name | Sequence[Name] | Mapping[str, Name] | None = None,
        min_score: float = 0.0,
        min_link_score: float | None = None,
        constraints: Name | None = None,
        precision: str = "auto",
        kernels: str = "fused",
    ) -> "Pipeline":
        """The checkpoints run in the order given; with none, the shipped model does.

        `vocabulary` replaces a linker's own, or else adds the default linker. It is a file or a corpus name, a list of
        them, or one for each label. The checkpoint "none" only links. Relations that score under `min_score` are left
        out, and a mention whose best concept scores under `min_link_score` gets none. `constraints` is a file of
        rules for span-struct. `precision` is auto, fp32, bf16 or int8, and `kernels` is fused or reference.
        """
        for what, value, values in (("precision", precision, PRECISIONS), ("kernels", kernels, KERNELS)):
            if value not in values:
                raise unknown(what, value, values)
        if precision == "int8" and not has_int8(torch.device("cpu")):
            log.warning("this CPU has no AVX-512 VNNI instructions, so int8 is very slow; use --precision auto")
        for least in (min_score, min_link_score or 0):
            if not 0 <= least <= 1:
                raise ZooError(f"the least score must be from 0 to 1, not {least}")
        named = _named(vocabulary)
        vocabularies = [(label, read_vocabulary(vocabulary_path(name))) for label, name in named]
        stages: list[list[Task]] = []
        for folder in checkpoints or [checkpoint.shipped()]:
            if folder == "none" and not Path(folder).is_dir():
                if not named or len(checkpoints) > 1:
                    raise ZooError("--checkpoint none only links: give it a --vocabulary, and no other checkpoint")
                continue
            task = tasks.load_frozen(folder, precision, kernels)
            before = stages[-1][0] if stages else None
            if isinstance(task, RerankerTask):
                if not isinstance(before, RetrieverTask):
                    stages.append([before := tasks.load_frozen(Path(task.folder or "", RETRIEVER), precision, kernels)])
                wanted = max(before.options.candidates, task.options.candidates)
                before.options = replace(before.options, candidates=wanted)
            if task.ballot and before and before.ballot:
                if task.ballot != before.ballot:
                    raise ZooError(f"{folder}: a {task.name} cannot vote with a {before.name}, as only one gives types")
                stages[-1].append(task)
            else:
                stages.append([task])
        if named and not any(isinstance(stage[0], RetrieverTask | HybridTask) for stage in stages):
            stages.append([HybridTask.untrained().place(precision, True, kernels)])
        if min_link_score is not None and not any(isinstance(stage[0], HybridTask) for stage in stages):
            raise ZooError("--min-link-score is for the hybrid linker: give a --vocabulary, or its checkpoint")
        for task, *_ in stages:
            if isinstance(task, HybridTask):
                corpora = [CORPORA[name] for _, name in named if name in CORPORA]
                linked = (d for corpus in corpora for split in corpus.linked for d in corpus.load(split))
                task.use_vocabularies(vocabularies or [("", task.concepts)], linked)
                task.tuned |= {} if min_link_score is None else {"min_score": min_link_score}
            elif isinstance(task, RetrieverTask) and named:
                task.use_vocabulary(_merged(vocabularies))
        if constraints is not None:
            if not (nested := [task for stage in stages for task in stage if isinstance(task, SpanStructTask)]):
                raise ZooError("--constraints needs a span-struct checkpoint")
            for task in nested:
                task.use_constraints(Path(constraints))
        return cls(stages, min_score)

    def __call__(self, document: str | Document) -> Document:
        """One text or document. For many, `stream` is faster."""
        return next(self.stream([document]))

    def stream(self, documents: Iterable[str | Document]) -> Iterator[Document]:
        """One result for each input, in order, a batch at a time. A plain text's id is its number, from 1."""
        if isinstance(documents, str | Document):
            documents = [documents]
        for batch in document_batches(_documents(documents)):
            yield from predicted(self, batch)


def predicted(pipeline: Pipeline, batch: list[Document]) -> list[Document]:
    with torch.inference_mode():
        for stage in pipeline._stages:
            versions = [task.predict(batch) for task in stage]
            batch = versions[0] if len(stage) == 1 else [tagging.vote(v) for v in zip(*versions, strict=True)]
    return [_filtered(document, pipeline._min_score) for document in batch] if pipeline._min_score else batch


def _filtered(document: Document, least: float) -> Document:
    kept = document.relations and [r for r in document.relations if r.score is None or r.score >= least]
    return replace(document, relations=kept)


def fingerprint(pipeline: Pipeline, vocabulary: Sequence[Name] | None) -> dict[str, str]:
    """What its results depend on, by the names that a user knows. Files count by their content."""
    models = [task for stage in pipeline._stages for task in stage]
    rules = [[*map(torch.Tensor.tolist, t.rules[:3]), t.rules.cross] for t in models if isinstance(t, SpanStructTask)]
    parts = {
        "model": [task.folder and checkpoint.digests(task.folder) for task in models],
        "vocabulary": [(label, files.digest(vocabulary_path(name))) for label, name in _named(vocabulary)],
        "least score": [pipeline._min_score, *(task.tuned for task in models)],
        "set of constraints": rules,
        "precision": [task.backbone.precision for task in models],
    }
    return {name: hashlib.sha256(ascii(part).encode()).hexdigest()[:16] for name, part in parts.items()}


def _named(vocabulary: Name | Sequence[Name] | Mapping[str, Name] | None) -> list[tuple[str, str]]:
    """Each vocabulary's label or "", and its file or corpus."""
    if isinstance(vocabulary, Mapping):
        return [(label, os.fspath(name)) for label, name in vocabulary.items()]
    named = []
    for given in [vocabulary] if isinstance(vocabulary, str | os.PathLike) else vocabulary or []:
        name = os.fspath(given)
        label, equals, rest = name.partition("=")
        named.append((label.strip(), rest) if equals and not Path(name).exists() else ("", name))
    return named


def _merged(vocabularies: list[tuple[str, Vocabulary]]) -> dict[str, list[str]]:
    if any(label for label, _ in vocabularies):
        raise ZooError("a dual-encoder cannot tie a vocabulary to a label; the hybrid linker can")
    return {concept: names for _, concepts in vocabularies for concept, names in concepts.items()}


def answers_queries(pipeline: Pipeline) -> bool:
    return any(isinstance(stage[0], ReselTask) for stage in pipeline._stages)


def _documents(items: Iterable[str | Document]) -> Iterator[Document]:
    for number, item in enumerate(items, 1):
        if isinstance(item, str):
            item = Document(str(number), item)
        with at(f"document {item.id}"):
            check(item)
        yield item
