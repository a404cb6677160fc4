"""What each command does. Those that need torch import it themselves, so that the others start at once."""

import json
import logging
import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from itertools import chain
from pathlib import Path

from zoo import formats, studies
from zoo.batching import document_batches
from zoo.cli import scores
from zoo.corpora import CORPORA, located
from zoo.document import Document
from zoo.errors import ZooError, unknown
from zoo.formats import queries, resuming, table
from zoo.formats.writing import output_format
from zoo.progress import progress
from zoo.training.recipes import MODELS

log = logging.getLogger(__name__)


def train(arguments: Namespace) -> None:
    from zoo import ranks
    from zoo.training import run

    with ranks.joined(), ranks.one_voice():
        try:
            run.train(run.Request(**{field.name: getattr(arguments, field.name) for field in fields(run.Request)}))
        except KeyboardInterrupt:
            log.info("the same command resumes this run")
            raise


def infer(arguments: Namespace) -> None:
    """Under torchrun, the first process reads and writes, and all predict."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        first = "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"
        documents = _inputs(arguments, Path(scratch)) if first else []  # a mistake shows before torch loads

        from zoo import pipeline, ranks

        stack.enter_context(ranks.joined())
        choices = "vocabulary", "min_score", "min_link_score", "constraints", "precision", "kernels"
        settings = {name: getattr(arguments, name) for name in choices}
        loaded = ranks.in_turn(partial(pipeline.Pipeline.load, *arguments.checkpoint, **settings))
        predict = partial(pipeline.predicted, loaded)
        if ranks.rank():
            ranks.serve(predict)
            return
        with ranks.served(predict) as mapped:
            if (arguments.query or arguments.queries) and not pipeline.answers_queries(loaded):
                raise ZooError("a query needs a resel checkpoint: train one with zoo train --model resel")
            if _resumable(arguments):
                origin = pipeline.fingerprint(loaded, arguments.vocabulary)
                done = resuming.write(documents, mapped, Path(arguments.output), origin, arguments.resume)
                _wrote(arguments, done)
            else:
                _write(chain.from_iterable(mapped(document_batches(documents))), arguments)


def _resumable(arguments: Namespace) -> bool:
    return arguments.output not in (None, "-") and output_format(arguments.output, arguments.to) == "jsonl"


def _inputs(arguments: Namespace, scratch: Path) -> Iterable[Document]:
    if arguments.text is not None and arguments.paths:
        raise ZooError("give files or --text, not both")
    if arguments.text is None and not arguments.paths:
        if sys.stdin.isatty():
            raise ZooError("nothing to read: give files, - for standard input, or --text")
        arguments.paths = ["-"]
    if arguments.resume and not _resumable(arguments):
        raise ZooError("--resume needs a JSONL file as --output; zoo convert makes any other format from that")
    asked = queries.read(Path(arguments.queries), arguments.encoding) if arguments.queries is not None else {}
    if arguments.query:
        asked[""] = [*map(queries.parse, arguments.query), *asked.get("", [])]
    documents = _read(arguments, scratch) if arguments.paths else [Document("1", arguments.text)]
    _spare([Path(arguments.queries)] if arguments.queries else [], arguments)
    if not arguments.resume and _resumable(arguments) and resuming.journal(Path(arguments.output)).exists():
        log.warning(f"{arguments.output}: starting again, though --resume would go on from the earlier run")
    return queries.attach(documents, asked) if asked else documents


def export(arguments: Namespace) -> None:
    from zoo.export import write

    log.info(f"{arguments.output}: load it with {write(arguments.checkpoint, Path(arguments.output))}.from_pretrained")


def convert(arguments: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        _write(_read(arguments, Path(scratch)), arguments)


def _read(arguments: Namespace, scratch: Path) -> Iterable[Document]:
    paths = [located(path, scratch) for path in arguments.paths]
    inputs = formats.Inputs(paths, arguments.format, arguments.encoding, arguments.skip_bad)
    _spare([path for path, _ in inputs.files], arguments)
    return studies.labelled_in(inputs, arguments.label)


def _spare(inputs: list[Path], arguments: Namespace) -> None:
    for output in filter(Path.exists, formats.outputs(arguments.output, arguments.to)):
        if any(path.exists() and output.samefile(path) for path in inputs):
            raise ZooError(f"{output}: is an input too; choose another --output")


def _write(documents: Iterable[Document], arguments: Namespace) -> None:
    count = 0

    def counted() -> Iterator[Document]:
        nonlocal count
        with progress("documents", None, "doc", disable=not arguments.output and sys.stdout.isatty()) as bar:
            for count, document in enumerate(documents, 1):  # noqa: B007
                yield document
                bar.update()

    formats.write(counted(), arguments.output, arguments.to, team=arguments.team, run=arguments.run)
    _wrote(arguments, count)


def _wrote(arguments: Namespace, count: int) -> None:
    if arguments.output:
        log.info(f"{arguments.output}: {count} document{'s' * (count != 1)}")


def evaluate(arguments: Namespace) -> None:
    from zoo.metrics import evaluation

    asked = queries.read(Path(arguments.queries), arguments.encoding) if arguments.queries is not None else None
    reading = {name: getattr(arguments, name) for name in ("format", "encoding", "skip_bad")}
    with tempfile.TemporaryDirectory() as scratch:
        gold = located(arguments.gold, Path(scratch), default="dev")
        predictions = Path(arguments.predictions)
        results = evaluation.evaluate(predictions, gold, arguments.protocol, asked, arguments.label, **reading)
    if arguments.json:
        print(json.dumps(results, indent=1))
    else:
        print(*map(table.shown, scores.lines(results)), sep="\n")


def data(arguments: Namespace) -> None:
    if arguments.corpus is None:
        rows = [
            (name, "yes" if all((c.folder / f.name).exists() for f in c.files) else "no", " ".join(c.splits), c.about)
            for name, c in CORPORA.items()
        ]
        _print([("corpus", "on disk", "splits", "about"), *rows])
        return
    if arguments.corpus not in CORPORA:
        raise unknown("corpus", arguments.corpus, CORPORA)
    corpus = CORPORA[arguments.corpus]
    for file in corpus.files:
        if fault := corpus.fault_in(path := corpus.fetch(file), file):
            raise ZooError(f"{path}: not the pinned file ({fault}); delete it to download it again")
    print(corpus.folder)


def models(arguments: Namespace) -> None:
    rows = [(name, ", ".join(model.stages), model.paper, model.about) for name, model in MODELS.items()]
    _print([("model", "stages", "paper", "about"), *rows])


def _print(rows: list[tuple[str, ...]]) -> None:
    print(*table.aligned(rows), sep="\n")
