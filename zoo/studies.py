"""A search result as a reviewer sees it: its own fields, its label, a screener's verdict, and its duplicates."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from zoo.document import Document
from zoo.errors import ZooError
from zoo.text.values import squashed

LABELS = ("included", "label_included", "label", "LB")  # the last is RIS's
LABEL_FIELD = "label_field"  # in a document's `extra`: the field that the user named
DECISIONS = ("exclude", "include")
OURS = "zoo_"  # goes before the names of our columns, as often as it takes to tell them from the user's
_YES = ("1", "yes", "y", "true", "include", "included", "relevant")
_NO = ("0", "no", "n", "false", "exclude", "excluded", "irrelevant")
_BLANK = ("", "na", "n/a", "nan", "none", "null")


class Verdict(NamedTuple):
    score: float
    included: bool
    sentences: list[tuple[int, int]]


def fields(document: Document) -> dict[str, Any]:
    """By name, without case or punctuation. A RIS note such as "included: yes" is a field too."""
    own = document.original.fields if document.original else []
    notes = [(found[1], found[2]) for tag, v in own if tag == "N1" and (found := re.fullmatch(r"([\w ]+)[:=](.*)", v))]
    notes += [("included", found[1]) for _, v in own if (found := re.fullmatch(r"ASReview_((?:ir)?relevant)", v))]
    return {squashed(name): v for name, v in [*notes, *document.metadata.items(), *own, *document.extra.items()]}


def label_of(document: Document) -> bool | None:
    """None if the record is not labelled."""
    own, named = fields(document), document.extra.get(LABEL_FIELD)
    found: dict[str, bool] = {}
    for name in [str(named)] if named else LABELS:
        value = re.sub(r"[.,]0+$", "", str(own.get(squashed(name))).strip().lower())
        if value not in (*_YES, *_NO, *_BLANK):
            raise ZooError(
                f"record {document.id}: {name} is {value[:40]!r}; use 1/0, yes/no or include/exclude, "
                "or leave it empty; --label names another column"
            )
        found |= {} if value in _BLANK else {name: value in _YES}
    if len({*found.values()}) > 1:
        raise ZooError(f"record {document.id}: {' and '.join(found)} disagree; name the label's column with --label")
    return next(iter(found.values()), None)


def labelled_in(documents: Iterable[Document], name: str | None) -> Iterator[Document]:
    """The same documents, with `name` as the field of their labels."""
    seen: dict[str, None] = {}
    for document in documents:
        seen |= dict.fromkeys(fields(document)) if name else {}
        yield replace(document, extra=document.extra | {LABEL_FIELD: name}) if name else document
    if name and squashed(name) not in seen:
        raise ZooError(f"--label {name}: no record has such a field, only {', '.join(seen)[:300] or 'its text'}")


def screened(document: Document, score: float, included: bool, sentences: list[dict[str, Any]]) -> Document:
    verdict = {"score": score, "decision": DECISIONS[included], "sentences": sentences}
    theirs = {} if verdict_of(document) else {k: document.extra[k] for k in verdict if k in document.extra}
    moved = document.extra.get(LABEL_FIELD) in theirs  # the user's own keys of these names go into the metadata
    extra = document.extra | ({LABEL_FIELD: f"own_{document.extra[LABEL_FIELD]}"} if moved else {}) | verdict
    return replace(document, metadata=document.metadata | {f"own_{k}": v for k, v in theirs.items()}, extra=extra)


def verdict_of(document: Document) -> Verdict | None:
    """What `screened` set."""
    score, decision, sentences = (document.extra.get(key) for key in ("score", "decision", "sentences"))
    if not isinstance(score, int | float) or decision not in DECISIONS or not isinstance(sentences, list):
        return None
    spans = [(s.get("start"), s.get("end")) for s in sentences if isinstance(s, dict)]
    return Verdict(score, decision == "include", [(a, b) for a, b in spans if type(a) is int and type(b) is int])


def stated_verdict(document: Document) -> Verdict | None:
    """That, or what our ranked CSV or RIS says."""
    own = fields(document)
    for prefix in () if verdict_of(document) else (squashed(OURS) * times for times in reversed(range(9))):
        score, decision = (str(own.get(prefix + key)).strip().lower() for key in ("score", "decision"))
        if decision in DECISIONS and re.fullmatch(r"\d+([.,]\d*)?(e-\d+)?", score):
            return Verdict(float(score.replace(",", ".")), decision == "include", [])
    return verdict_of(document)


def ranked(documents: Iterable[Document]) -> list[Document]:
    """The highest score first. Ties stay in order, and those with no verdict come last."""
    return sorted(documents, key=lambda d: -verdict.score if (verdict := verdict_of(d)) else math.inf)


def duplicates(documents: Sequence[Document]) -> list[int]:
    """For each record, the first one that is the same study: by its text, a long title, its PMID or its DOI."""
    first: dict[tuple[str, str], int] = {}
    leader = list(range(len(documents)))

    def root(index: int) -> int:
        while leader[index] != index:
            index = leader[index]
        return index

    for index, document in enumerate(documents):
        title = squashed("".join(document.text[s.start : s.end] for s in document.segments if s.name == "title"))
        keys = [("text", squashed(document.text)), ("title", title if len(title) >= 20 else "")]
        keys += [(name, str(document.metadata.get(name) or "").lower()) for name in ("pmid", "doi")]
        for key in [key for key in keys if key[1]]:
            ours, theirs = root(index), root(first.setdefault(key, index))
            leader[max(ours, theirs)] = min(ours, theirs)
    return [root(index) for index in range(len(documents))]
