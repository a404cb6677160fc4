"""A file of predictions against a gold file."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from zoo import formats, studies
from zoo.document import Document
from zoo.errors import ZooError, at, unknown
from zoo.facts import TASKS, Facts, facts
from zoo.formats import bionne, gutbrainie, queries, submission
from zoo.formats.source import Source
from zoo.metrics import explanation, linking, official, ranking, screening
from zoo.metrics.scores import score
from zoo.text.values import squashed

PROTOCOLS = ("exact", "gutbrainie")
log = logging.getLogger(__name__)

Record = tuple[str, Document | None, Facts | None]  # an id; its text, if the file has it; its tuples, if it lists them


def evaluate(
    predictions: Path,
    gold: Path,
    protocol: str = "exact",
    asked: queries.Asked | None = None,
    label: str | None = None,
    **reading: Any,
) -> dict[str, dict]:
    """Scores and errors for each task that the gold file allows. A task that is not predicted scores 0.

    `asked` replaces the gold documents' own queries, and `label` names the field of their screening labels.
    `reading` is passed to `formats.Inputs`, for both files.
    """
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    submitted = submission.files_in(predictions) if predictions.is_dir() else []
    theirs = list(formats.Inputs([gold], **reading).through(_listed))
    ours = {path: list(formats.Inputs([path], **reading).through(_listed)) for path in submitted or [predictions]}
    scored, labelled = ([d for _, d, _ in records if d] for records in (ours.get(predictions, []), theirs))
    results = {}
    if any(map(studies.stated_verdict, scored)):
        annotated = any(d.mentions or d.queries for d in labelled)
        with at(gold):
            labelled = list(studies.labelled_in(labelled, label))
            if not annotated or any(studies.label_of(document) is not None for document in labelled):
                results["screening"] = screening.score(scored, labelled)
        if not annotated or not any(d.mentions or d.answers for d in scored):
            return results
    return _annotations(predictions, ours, gold, theirs, protocol, asked) | results


def _annotations(
    predictions: Path,
    files: dict[Path, list[Record]],
    gold: Path,
    records: list[Record],
    protocol: str,
    asked: queries.Asked | None,
) -> dict[str, dict]:
    documents: dict[str, Document] = {}
    answers: dict[str, Facts] = {}
    for identifier, document, listed in _distinct(gold, records):
        if document is None:
            raise ZooError(f"{gold}: article {identifier} has no text; is this the predictions' file?")
        documents[identifier], answers[identifier] = document, facts(document) | (listed or {})
    tasks = [task for task in TASKS if any(_has(answer, task) for answer in answers.values())]
    if asked:
        documents = {document.id: document for document in queries.attach(documents.values(), asked)}
    questioned = [d for d in documents.values() if any(query.gold for query in d.queries or [])]
    if not tasks and not questioned:
        names = {name for document in documents.values() for name in studies.fields(document)}
        if names & {*map(squashed, studies.LABELS)}:
            raise ZooError(f"{predictions}: has no screener's scores, and {gold} has no labels of another kind")
        raise ZooError(f"{gold}: has no labels to score against")

    predicted: dict[str, Facts] = {}
    returned: dict[str, Document] = {}
    for path, listing in files.items():
        for identifier, document, found in _predicted(path, listing, documents, protocol):
            if document:
                returned[identifier] = document
            only = submission.task_of(path) if path != predictions else None  # T611 and T612 both list entities
            predicted.setdefault(identifier, {}).update({t: found[t] for t in found if only in (None, t)})
    if missing := len(documents.keys() - predicted.keys()):
        log.warning(f"{predictions}: has nothing for {missing} of the {len(documents)} gold documents")

    answered = {identifier: document for identifier, document in returned.items() if document.answers is not None}
    same = linking.SameIds(returned.values())
    answers = {identifier: same.facts(answer) for identifier, answer in answers.items()}
    if (
        questioned
        and answered
        and not any(_has(found, "ner") and found != answers[i] for i, found in predicted.items())
    ):
        tasks = []  # the gold mentions were resel's input

    results: dict[str, dict] = {}
    for task in tasks:
        annotated = [identifier for identifier, answer in answers.items() if task in answer]
        if len(annotated) < len(answers):
            log.warning(
                f"{gold}: {len(answers) - len(annotated)} documents are not annotated for {task}, so not scored"
            )
        classes = {fact.kind for identifier in annotated for fact in answers[identifier][task]}
        pairs = {}
        for identifier in annotated:
            ours, theirs = predicted.get(identifier, {}).get(task, []), answers[identifier][task]
            if protocol == "exact":
                theirs = list(dict.fromkeys(theirs))
            else:
                ours = official.without_overlaps(ours) if task in ("ner", "nerd") else ours
                ours = [fact for fact in ours if fact.kind in classes]
            pairs[identifier] = ours, theirs
        results[task] = score(pairs.values())
        results[task]["intervals"] = explanation.intervals(pairs)
        results[task]["errors"] = explanation.mistakes(task, pairs, documents)
    if "nerd" in results:
        both = [(returned.get(identifier), same.document(document)) for identifier, document in documents.items()]
        count = sum(len([*linking.ranks(*pair)]) for pair in both)
        results["nerd"]["linking"] = linking.ranking(both) | {"mentions": count}
    if questioned:
        results["answers"] = ranking.score((answered.get(document.id), document) for document in questioned)
    return results


def _has(answer: Facts, task: str) -> bool:
    return any(task != "nerd" or fact.concepts for fact in answer.get(task, []))


def _blanked(text: str) -> str:
    """What every format keeps of a text."""
    return re.sub(r"\s", " ", text).rstrip()


def _listed(format: str, source: Source) -> Iterator[Record]:
    """GutBrainIE JSON is scored by the tuples that it lists, as they are; other formats by their documents."""
    if format != "gutbrainie":
        yield from ((document.id, document, None) for document in formats.READERS[format](source))
        return
    for identifier, article in gutbrainie.articles(source):
        with source.record(f"article {identifier}"):
            text = gutbrainie.to_document(identifier, article) if gutbrainie.has_text(article) else None
            yield identifier, text, gutbrainie.to_facts(article)


def _distinct(path: Path, records: Iterable[Record]) -> Iterator[Record]:
    seen: dict[str, Document | None] = {}
    for identifier, document, listed in records:
        if seen.setdefault(identifier, document) != document:
            raise ZooError(f"{path}: two different documents have the id {identifier!r}")
        yield identifier, document, listed


def _predicted(
    path: Path, records: Iterable[Record], gold: dict[str, Document], protocol: str
) -> Iterator[tuple[str, Document | None, Facts]]:
    for identifier, document, listed in _distinct(path, records):
        with at(f"{path}: document {identifier}"):
            answer = gold.get(identifier)
            found = listed or {}
            if document and answer and bionne.STAND_IN in document.metadata | answer.metadata:
                document = bionne.placed_in(document, answer)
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
        yield identifier, document, found
