"""How well scores rank the included studies first, and how good the decisions are."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from zoo import studies
from zoo.document import Document
from zoo.errors import ZooError
from zoo.metrics.scores import Scores, prf
from zoo.text.values import squashed

RECALL = 0.95
log = logging.getLogger(__name__)


def roc_auc(scores: Sequence[float], labels: Sequence[bool]) -> float:
    """The chance that an included study scores over an excluded one. A tie counts half."""
    yes, no = (np.sort([s for s, label in zip(scores, labels, strict=True) if label == side]) for side in (True, False))
    return float((no.searchsorted(yes, "left") + no.searchsorted(yes, "right")).mean() / 2 / len(no))


def least_score(scores: Sequence[float], labels: Sequence[bool], recall: float) -> float:
    """The highest threshold that keeps this share of the included studies."""
    yes = sorted((score for score, label in zip(scores, labels, strict=True) if label), reverse=True)
    return yes[max(math.ceil(recall * len(yes) - 1e-9), 1) - 1]


def measures(scores: Sequence[float], decisions: Sequence[bool], labels: Sequence[bool]) -> Scores:
    """The work saved is Cohen's WSS@95: the share left unread at 95% recall, less the 5% that a random order leaves."""
    least = least_score(scores, labels, RECALL)
    saved = sum(score < least for score in scores) / len(scores) - (1 - RECALL)
    right = sum(ours and theirs for ours, theirs in zip(decisions, labels, strict=True))
    return {"roc_auc": roc_auc(scores, labels), "wss@95": saved} | prf(right, sum(decisions), sum(labels))


def score(predicted: Sequence[Document], gold: Sequence[Document]) -> dict[str, float]:
    """Records are matched by their text, since ranking changes the row numbers that may be their ids."""
    labelled = [(document, label) for document in gold if (label := studies.label_of(document)) is not None]
    labels = [label for _, label in labelled]
    if not labels:
        raise ZooError(f"has no labels to score against: no field {', '.join(studies.LABELS)}; name one with --label")
    if len({*labels}) == 1:
        raise ZooError(
            f"all {len(labels)} labelled records are {studies.DECISIONS[labels[0]]}d; scores need both kinds"
        )
    verdicts = {squashed(document.text): studies.stated_verdict(document) for document in predicted}
    found = [verdicts.get(squashed(document.text)) for document, _ in labelled]
    if not any(found):
        raise ZooError("no labelled record has the text of a scored one")
    if len(labels) < len(gold):
        log.warning(f"gold records that are not labelled, so not scored: {len(gold) - len(labels)}")
    if missing := found.count(None):
        log.warning(f"labelled records with no score, which count as excluded and last: {missing}")
    scores, decisions, _ = zip(*(verdict or studies.Verdict(-math.inf, False, []) for verdict in found), strict=True)
    everything = {"f1_of_including_all": prf(sum(labels), len(labels), sum(labels))["f1"]}
    return measures(scores, decisions, labels) | everything | {"records": len(labels), "included": sum(labels)}
