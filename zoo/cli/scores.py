"""What `zoo evaluate` prints for a reader."""

from collections.abc import Iterator
from typing import Any

from zoo.formats.table import aligned

NAMES = {"ner": "NER", "nerd": "NERD", "mre": "M-RE", "cre": "C-RE"}
_SUMMARY = ("task", "micro P", "micro R", "micro F1", "95% interval", "macro P", "macro R", "macro F1")
_SCORES = ("precision", "recall", "f1")


def lines(results: dict[str, dict[str, Any]]) -> Iterator[str]:
    if tuples := {task: result for task, result in results.items() if task in NAMES}:
        yield from _tuples(tuples)
    if found := results.get("screening"):
        names = {"precision": "precision", "recall": "recall", "f1": "F1", "f1_of_including_all": "F1 of including all"}
        names |= {"roc_auc": "ROC AUC", "wss@95": "work saved at 95% recall"}
        row = str(found["records"]), str(found["included"]), *(f"{found[name]:.4f}" for name in names)
        yield from [""] * bool(tuples) + aligned([("records", "included", *names.values()), row])
    if "answers" in results:
        yield from [""] * bool(tuples)
        yield from _answers(results["answers"])


def _answers(result: dict[str, Any]) -> list[str]:
    names = list(result["overall"]["intervals"])
    rows = [
        (stage, *("{:.3f} ({:.2f}-{:.2f})".format(scores[name], *scores["intervals"][name]) for name in names))
        for stage, scores in result.items()
        if stage != "queries"
    ]
    header = ("stage", *(name.replace("mrr", "MRR").replace("hit", "Hit") for name in names))
    return [f"queries: {result['queries']}; 95% intervals in brackets", *aligned([header, *rows])]


def _tuples(results: dict[str, dict[str, Any]]) -> Iterator[str]:
    """Each task in detail; then the summary, which so stays on the screen."""
    summary: list[tuple[str, ...]] = []
    for task, result in results.items():
        rows = [
            (name, *_shown(scores), str(scores["gold"]), str(scores["predicted"]))
            for name, scores in result["classes"].items()
        ]
        yield from (*aligned([(f"{NAMES[task]} class", "P", "R", "F1", "gold", "predicted"), *rows]), "")
        for kind, found in result["errors"].items():
            yield f"{NAMES[task]} errors, {kind}: {found['count']}"
            for example in found["examples"]:
                sides = "; ".join(f"{side} {example[side]}" for side in ("predicted", "gold") if example[side])
                context = f" in {example['context']!r}" if "context" in example else ""
                yield f"  {example['document']}: {sides}{context}"
        yield ""
        interval = "{:.3f}-{:.3f}".format(*result["intervals"]["f1"])
        summary.append((NAMES[task], *_shown(result["micro"]), interval, *_shown(result["macro"])))
    if linking := results.get("nerd", {}).get("linking"):
        row = str(linking["mentions"]), *(f"{linking[name]:.4f}" for name in ("acc@1", "acc@5", "mrr"))
        yield from (*aligned([("gold mentions with a concept", "Acc@1", "Acc@5", "MRR"), row]), "")
    yield from aligned([_SUMMARY, *summary])


def _shown(scores: dict[str, float]) -> list[str]:
    return [f"{scores[name]:.4f}" for name in _SCORES]
