"""The commands' flags."""

import argparse
from typing import NoReturn

from zoo import formats
from zoo.cli import commands
from zoo.errors import ZooError
from zoo.training.recipes import MODELS, PRESETS

_PATHS = "input files, folders or CORPUS:SPLIT; - is standard input"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ZooError(f"{message} (see {self.prog} --help)")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="zoo", description="Biomedical information extraction: entities, links and relations.")
    subparsers = top.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, about: str) -> argparse.ArgumentParser:
        # No abbreviations: a flag added later must not break a command that works today.
        command = subparsers.add_parser(name, help=about, description=about, allow_abbrev=False)
        command.set_defaults(command=getattr(commands, name))
        return command

    train = add("train", "Train a model. The same command resumes an interrupted run.")
    train.add_argument("--model", required=True, metavar="NAME", help=", ".join(MODELS))
    train.add_argument("--stage", help="pretrain or finetune (default: all of the model's stages)")
    train.add_argument("--preset", default="standard", help=f"{', '.join(PRESETS)} (default: standard)")
    train.add_argument(
        "--data", nargs="+", action="extend", default=[], metavar="CORPUS|PATH", help="default: the model's corpus"
    )
    train.add_argument("--dev", metavar="PATH", help="default: the corpus's dev split, or a tenth of your files")
    train.add_argument("--vocabulary", metavar="CORPUS|PATH", help="a linker's concepts (default: the data's own)")
    train.add_argument("--backbone", metavar="HUB_NAME|DIR", help="a BERT, RoBERTa or ELECTRA model")
    train.add_argument("--init", metavar="CHECKPOINT", help="start from a checkpoint of this or any other model")
    train.add_argument("--output", metavar="DIR", help="default: checkpoints/MODEL[-STAGE][-PRESET]")
    train.add_argument(
        "--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="such as epochs=3 or seed=1"
    )
    train.add_argument("--queries", metavar="FILE", help="for resel: a table of your documents' queries and answers")
    _add_speed(train, ["auto", "fp32", "bf16"], None)
    _add_reading(train)

    infer = add("infer", "Find entities and relations in texts, with the shipped model or your own.")
    infer.add_argument("paths", nargs="*", metavar="PATH", help=_PATHS)
    infer.add_argument("--text", help="a text to read, in place of files")
    infer.add_argument(
        "--checkpoint",
        action="append",
        default=[],
        metavar="DIR|HUB_NAME",
        help="one for each stage, in order; shipped (the default); or none, to only link the input's mentions",
    )
    infer.add_argument(
        "--vocabulary",
        action="append",
        metavar="[LABEL=]CORPUS|PATH",
        help="link the mentions, or those with the label, to these concepts; may be repeated",
    )
    infer.add_argument(
        "--min-link-score", type=float, metavar="P", help="no match under this score (default: the linker's own)"
    )
    infer.add_argument(
        "--min-score", type=float, default=0.0, metavar="P", help="leave out the relations that score less"
    )
    infer.add_argument("--constraints", metavar="FILE", help="for span-struct: what may nest in what")
    infer.add_argument("--query", action="append", default=[], metavar='"A; B; C"', help="for resel; may be repeated")
    infer.add_argument("--queries", metavar="FILE", help="for resel: a query a line, or a table of them")
    infer.add_argument("--resume", action="store_true", help="go on from a JSONL --output that was cut short")
    _add_speed(infer, ["auto", "fp32", "bf16", "int8"], "auto")
    _add_formats(infer)

    evaluate = add("evaluate", "Score predictions against gold annotations.")
    evaluate.add_argument("predictions", metavar="PREDICTIONS", help="a file, a folder, or a submission")
    evaluate.add_argument("--gold", required=True, metavar="PATH", help="a file, CORPUS:SPLIT, or CORPUS for its dev")
    evaluate.add_argument("--queries", metavar="FILE", help="a table of the gold documents' queries and answers")
    evaluate.add_argument("--protocol", default="exact", help="exact (default), or gutbrainie: the official rules")
    evaluate.add_argument("--json", action="store_true", help="print JSON in place of tables")
    _add_reading(evaluate)

    convert = add("convert", "Write documents in another format.")
    convert.add_argument("paths", nargs="+", metavar="PATH", help=_PATHS)
    _add_formats(convert)

    export = add("export", "Write a checkpoint's encoder, or a whole tagger, as a folder that transformers loads.")
    export.add_argument("checkpoint", metavar="CHECKPOINT", help="a folder, a hub name, or shipped")
    export.add_argument("--output", required=True, metavar="DIR", help="a new or empty folder")

    data = add("data", "List the corpora, or download and check one.")
    data.add_argument("corpus", nargs="?", metavar="CORPUS")

    add("models", "List the models, their papers and their stages.")
    return top


def _add_speed(command: argparse.ArgumentParser, precisions: list[str], default: str | None) -> None:
    command.add_argument("--precision", choices=precisions, default=default, help="auto is the fastest on this device")
    command.add_argument(
        "--kernels", choices=["fused", "reference"], default="fused", help="reference: plain torch operations only"
    )


def _add_reading(command: argparse.ArgumentParser) -> None:
    command.add_argument("--from", dest="format", metavar="FORMAT", help=", ".join(formats.READERS))
    command.add_argument("--encoding", default="utf-8", help="of the input files, such as cp1252 (default: utf-8)")
    command.add_argument("--skip-bad", action="store_true", help="go on after a bad record, and count them")
    command.add_argument("--label", metavar="FIELD", help="a screened record's label (default: included or label)")


def _add_formats(command: argparse.ArgumentParser) -> None:
    _add_reading(command)
    command.add_argument("--output", metavar="PATH", help="its ending picks the format (default: standard output)")
    command.add_argument("--to", metavar="FORMAT", help=", ".join(formats.WRITABLE))
    command.add_argument("--team", default="zoo", help="a submission's team id (default: zoo)")
    command.add_argument("--run", default="run1", help="a submission's run id (default: run1)")
