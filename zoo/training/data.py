"""A named corpus or the user's files -> the documents of one stage, and their schema."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from zoo import studies
from zoo.corpora import CORPORA, vocabulary_path
from zoo.document import Document
from zoo.errors import ZooError, at, unknown
from zoo.formats import queries
from zoo.schema import Schema
from zoo.tasks.task import digest, tell
from zoo.training.recipes import Recipe

log = logging.getLogger(__name__)


@dataclass
class Data:
    train: list[Document]
    dev: list[Document]
    schema: Schema
    vocabulary: Path | None


def load(
    sources: Sequence[str],
    dev_path: str | None,
    vocabulary: str | None,
    recipe: Recipe,
    needs: str,
    read: Callable[[str], list[Document]],
    asked: queries.Asked | None = None,
    label: str | None = None,
) -> Data:
    """`read` opens one of the user's own files. `asked` replaces the documents' own queries; `label` is a field."""
    train: list[Document] = []
    dev = list(read(dev_path)) if dev_path else []
    if not sources and vocabulary:
        return Data([], dev and _annotated(dev, needs, dev_path or ""), Schema(()), vocabulary_path(vocabulary))
    for source in sources:
        if corpus := CORPORA.get(source):
            qualities = corpus.training_splits
            if needs == "labels" and qualities != ["train"]:
                raise ZooError(f"name one split of {source}: {', '.join(f'{source}:{split}' for split in qualities)}")
            for split in ["train"] if qualities == ["train"] else recipe.splits:
                if split not in qualities:
                    raise unknown(f"training split of {source}:", split, qualities)
                train += corpus.load(split)
            dev += [] if dev_path or "dev" not in corpus.splits else corpus.load("dev")
            vocabulary = vocabulary or (source if corpus.vocabulary else None)
        elif Path(source).exists() or source.partition(":")[0] in CORPORA:
            train += read(source)
        else:
            raise ZooError(f"{source}: no such file, and no such corpus ({', '.join(CORPORA)})")

    if needs == "labels":
        train, dev = _labelled(train, label, ", ".join(sources)), dev and _labelled(dev, label, dev_path or "dev")
        leaders = studies.duplicates(dev + train)[len(dev) :]
        kept = [document for document, leader in zip(train, leaders, strict=True) if leader >= len(dev)]
        tell(len(train) - len(kept), "training records left out, as dev has the same study")
        return Data(kept or train, dev, Schema(()), None)
    if asked:
        both = list(queries.attach(train + dev, asked))
        train, dev = both[: len(train)], both[len(train) :]
    train = _annotated(train, needs, ", ".join(sources))
    schema = Schema.of(train)
    if len(sources) == 1 and sources[0] in CORPORA:
        schema = CORPORA[sources[0]].schema or schema
    if dev or dev_path:
        dev = _annotated(dev, needs, dev_path or "the dev split")
        if new := sorted(set(Schema.of(dev).labels) - set(schema.labels)):
            log.warning(f"dev has labels that training lacks, so they cannot be learnt: {', '.join(new)}")
            schema = replace(schema, labels=tuple(sorted([*schema.labels, *new])))
        known = {digest(document) for document in train}
        tell(sum(digest(document) in known for document in dev), "dev documents that are in the training data too")
    else:
        train, dev = _split(train, needs)
    if recipe.holdout:
        fold, folds = map(int, recipe.holdout.split("/"))
        train = [document for document in train if int(digest(document), 16) % folds != fold - 1]
    return Data(train, dev, schema, vocabulary_path(vocabulary) if vocabulary and needs == "concepts" else None)


def _labelled(documents: list[Document], field: str | None, source: str) -> list[Document]:
    """A record with no label is no negative example."""
    with at(source):
        labels = [studies.label_of(document) for document in studies.labelled_in(documents, field)]
        if not (kinds := set(labels) - {None}):
            raise ZooError(f"no record has a label in {field or ', '.join(studies.LABELS)}; --label names its column")
        if len(kinds) == 1:
            raise ZooError(f"every labelled record is {studies.DECISIONS[True in kinds]}d; both kinds are needed")
    tell(labels.count(None), f"{source}: records left out, as they are not annotated with a label")
    return [
        replace(document, extra={studies.LABEL_FIELD: "included", "included": label})
        for document, label in zip(documents, labels, strict=True)
        if label is not None
    ]


def _has(document: Document, needs: str) -> bool:
    if needs == "concepts":
        return any(mention.concepts for mention in document.mentions or [])
    if needs == "queries":
        return any(query.gold for query in document.queries or [])
    return bool(getattr(document, needs))


def _annotated(documents: list[Document], needs: str, source: str) -> list[Document]:
    """A document that is not annotated is no negative example."""
    if not any(_has(document, needs) for document in documents):
        raise ZooError(
            f"{source}: no document has {needs}{' with answers' * (needs == 'queries')}, which this model learns from"
        )
    kept = [d for d in documents if d.mentions is not None and (needs != "relations" or d.relations is not None)]
    kept = [document for document in documents if _has(document, needs)] if needs == "queries" else kept
    tell(len(documents) - len(kept), f"{source}: documents left out, as they are not annotated with {needs}")
    return kept


def _split(documents: list[Document], needs: str) -> tuple[list[Document], list[Document]]:
    """Hold out a tenth of the texts: the same tenth for every seed and model, and with something to score."""
    useful = {digest(document) for document in documents if _has(document, needs)}
    if len(useful) < 2:
        raise ZooError(f"only one document has {needs}, so none can be held out; give more, or --dev")
    texts = sorted({digest(document) for document in documents})
    random.Random(0).shuffle(texts)
    held = set(texts[: max(len(texts) // 10, 1)])
    if not held & useful:
        held.add(min(useful))
    elif useful <= held:
        held.remove(min(useful))
    dev = [document for document in documents if digest(document) in held]
    log.info(f"no --dev: holding out {len(dev)} of the {len(documents)} documents")
    return [document for document in documents if digest(document) not in held], dev
