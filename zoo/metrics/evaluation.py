"""A file of predictions against a gold file."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from zoo import formats
from zoo.document import Document
from zoo.errors import ZooError, at, unknown
from zoo.facts import TASKS, Facts, facts
from zoo.formats import gutbrainie, submission
from zoo.metrics import official
from zoo.metrics.scores import score

PROTOCOLS = ("exact", "gutbrainie")
log = logging.getLogger(__name__)

Record = tuple[str, Document | None, Facts | None]  # an id; its text, if the file has it; its tuples, if it lists them


def evaluate(predictions: Path, gold: Path, protocol: str = "exact") -> dict[str, dict]:
    """Micro and macro scores for each task that the gold file allows. A task that is not predicted scores 0."""
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    documents: dict[str, Document] = {}
    answers: dict[str, Facts] = {}
    for identifier, document, listed in _records(gold):
        if document is None:
            raise ZooError(f"{gold}: article {identifier} has no text; is this the predictions' file?")
        documents[identifier], answers[identifier] = document, facts(document) | (listed or {})
    tasks = [task for task in TASKS if any(_has(answer, task) for answer in answers.values())]
    if not tasks:
        raise ZooError(f"{gold}: has no labels to score against")

    predicted: dict[str, Facts] = {}
    for path in submission.files_in(predictions) if predictions.is_dir() else [predictions]:
        for identifier, found in _predicted(path, documents, protocol):
            only = submission.task_of(path) if predictions.is_dir() else None  # T611 and T612 both list entities
            predicted.setdefault(identifier, {}).update({t: found[t] for t in found if only in (None, t)})
    if missing := len(documents.keys() - predicted.keys()):
        log.warning(f"{predictions}: has nothing for {missing} of the {len(documents)} gold documents")

    results = {}
    for task in tasks:
        annotated = [identifier for identifier, answer in answers.items() if task in answer]
        if len(annotated) < len(answers):
            log.warning(
                f"{gold}: {len(answers) - len(annotated)} documents are not annotated for {task}, so not scored"
            )
        pairs = [(predicted.get(identifier, {}).get(task, []), answers[identifier][task]) for identifier in annotated]
        if protocol == "exact":
            pairs = [(ours, list(dict.fromkeys(theirs))) for ours, theirs in pairs]
        elif task in ("ner", "nerd"):
            pairs = [(official.without_overlaps(ours), theirs) for ours, theirs in pairs]
        results[task] = score(pairs, gold_classes_only=protocol == "gutbrainie")
    return results


def _has(answer: Facts, task: str) -> bool:
    return any(task != "nerd" or fact.concepts for fact in answer.get(task, []))


def _blanked(text: str) -> str:
    """What every format keeps of a text."""
    return re.sub(r"\s", " ", text).rstrip()


def _records(path: Path) -> Iterator[Record]:
    """GutBrainIE JSON is scored by the tuples that it lists, as they are; other formats by their documents."""
    documents = formats.read(path)
    with at(path):
        format, lines = formats.recognise(path) if str(path) != "-" else ("", iter(()))
        articles = list(gutbrainie.articles(lines)) if format == "gutbrainie" else None
    if articles is None:
        seen: dict[str, Document] = {}
        for document in documents:
            if seen.setdefault(document.id, document) != document:
                raise ZooError(f"{path}: two different documents have the id {document.id!r}")
            yield document.id, document, None
        return
    for identifier, article in articles:
        with at(f"{path}: article {identifier}"):
            text = gutbrainie.to_document(identifier, article) if gutbrainie.has_text(article) else None
            listed = gutbrainie.to_facts(article)
        yield identifier, text, listed


def _predicted(path: Path, gold: dict[str, Document], protocol: str) -> Iterator[tuple[str, Facts]]:
    for identifier, document, listed in _records(path):
        with at(f"{path}: document {identifier}"):
            answer = gold.get(identifier)
            found = listed or {}
            if document:  # its entities are located as the gold document's are, whatever its own segments
                found = facts(document, answer.segments if answer else [])
                found |= {task: links for task, links in (listed or {}).items() if task in ("mre", "cre")}
            if answer is None:
                if any(found.values()):
                    raise ZooError("the gold file has no such document")
                continue
            if document and _blanked(document.text) != _blanked(answer.text):
                raise ZooError("its text differs from the gold document's")
            if protocol == "gutbrainie":
                official.check_labels([fact for tuples in found.values() for fact in tuples])
        yield identifier, found
