"""What each command does. Those that need torch import it themselves, so that the others start at once."""

import json
import logging
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path

from zoo import formats, studies
from zoo.cli import scores
from zoo.corpora import CORPORA, located
from zoo.document import Document
from zoo.errors import ZooError, unknown
from zoo.formats import queries, table
from zoo.progress import progress
from zoo.training.recipes import MODELS

log = logging.getLogger(__name__)


def train(arguments: Namespace) -> None:
    from zoo.training import run

    try:
        run.train(run.Request(**{field.name: getattr(arguments, field.name) for field in fields(run.Request)}))
    except KeyboardInterrupt:
        log.info("the same command resumes this run")
        raise


def infer(arguments: Namespace) -> None:
    if arguments.text is not None and arguments.paths:
        raise ZooError("give files or --text, not both")
    if arguments.text is None and not arguments.paths:
        if sys.stdin.isatty():
            raise ZooError("nothing to read: give files, - for standard input, or --text")
        arguments.paths = ["-"]
    asked = queries.read(Path(arguments.queries), arguments.encoding) if arguments.queries is not None else {}
    if arguments.query:
        asked[""] = [*map(queries.parse, arguments.query), *asked.get("", [])]
    with tempfile.TemporaryDirectory() as scratch:
        documents = _read(arguments, Path(scratch)) if arguments.paths else [Document("1", arguments.text)]
        _spare([Path(arguments.queries)] if arguments.queries else [], arguments)  # before the models load

        from zoo.pipeline import Pipeline, answers_queries

        choices = "vocabulary", "min_score", "min_link_score", "constraints", "precision", "kernels"
        pipeline = Pipeline.load(*arguments.checkpoint, **{name: getattr(arguments, name) for name in choices})
        if asked and not answers_queries(pipeline):
            raise ZooError("a query needs a resel checkpoint: train one with zoo train --model resel")
        _write(pipeline.stream(queries.attach(documents, asked) if asked else documents), arguments)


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
