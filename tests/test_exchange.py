"""Checkpoints from earlier releases and from the hub, and into `transformers`."""

import json
import os
import runpy
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import torch
import transformers
from test_encoder import FAMILIES, saved

import zoo
from zoo import tasks
from zoo.corpora import EXAMPLES
from zoo.tasks.backbone import Pass
from zoo.weights import checkpoint

ROOT = Path(zoo.__file__).parent.parent
STORED = (
    "tagger term-extractor term-classifier cross-encoder atlop resel onepass span-struct hybrid-linker mil-screener"
)


def records(path, number=float):
    return [json.loads(line, parse_float=number) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("model", STORED.split())
def test_version_1_files_open_and_give_what_they_gave(model, run, refused):
    with tarfile.open(ROOT / "tests/stored/version1.tar.xz") as archive:
        archive.extractall(members=[m for m in archive if m.name.startswith(model)], filter="data")
    run("convert", f"{model}.output.jsonl", "--output", "copy.jsonl")
    assert records("copy.jsonl") == records(f"{model}.output.jsonl")
    infer = ["infer", f"{model}.input.jsonl", "--checkpoint", model, "--precision", "fp32", "--output", "now.jsonl"]
    run(*infer)
    assert records("now.jsonl") == records("copy.jsonl", lambda text: pytest.approx(float(text), abs=2e-3))

    config = Path(model, "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 3}))
    assert "has format version 3" in refused(*infer)


def test_a_newer_jsonl_is_refused_by_its_version(refused):
    Path("new.jsonl").write_text('{"zoo_format_version": 2, "body": "x"}\n')
    assert "line 1: has format version 2; this zoo reads 1: upgrade" in refused("convert", "new.jsonl")


@pytest.mark.parametrize("family", FAMILIES)
def test_an_exported_tagger_gives_the_same_logits(family, run):
    saved(family, Path(family))
    settings = ["--stage", "pretrain", "--backbone", family, "--set", "epochs=1", "steps=2", "rank=2"]
    run("train", "--model", "tagger", "--preset", "debug", "--output", "ours", *settings)
    assert "AutoModelForTokenClassification" in run("export", "ours", "--output", "theirs").err
    model, info = transformers.AutoModelForTokenClassification.from_pretrained("theirs", output_loading_info=True)
    assert not info["missing_keys"] and not info["unexpected_keys"]
    ours, text = tasks.load("ours"), "gut floras, the gut"
    words, inputs = ours.backbone.tokenizer.split(text), transformers.AutoTokenizer.from_pretrained("theirs")(text)
    assert inputs["input_ids"] == ours.backbone.framed(words.ids)
    logits = model(**inputs.convert_to_tensors("pt", prepend_batch_axis=True)).logits[0]
    torch.testing.assert_close(logits[torch.tensor(words.tokens[:-1]) + 1], ours._logits([words]), atol=1e-4, rtol=0)
    assert [*model.config.id2label.values()][:3] == ["O", f"B-{ours.labels[0]}", f"I-{ours.labels[0]}"]


def test_any_other_model_exports_its_encoder(trained, run, refused, capsys, monkeypatch):
    assert "encoder alone" in run("export", trained["atlop"], "--output", "encoder").err
    assert "in the way" in refused("export", trained["atlop"], "--output", "encoder")
    theirs, ids = transformers.AutoModel.from_pretrained("encoder"), [2, 80, 90, 100, 3]
    (ours,) = tasks.load(trained["atlop"]).backbone.encode([Pass(ids)])
    torch.testing.assert_close(theirs(torch.tensor([ids])).last_hidden_state[0], ours, atol=1e-4, rtol=0)

    monkeypatch.setattr(sys, "argv", ["example", "encoder"])
    runpy.run_path(ROOT / "examples/atlop_on_transformers.py")
    assert capsys.readouterr().out.splitlines() == ["butyrate eases depression", "Roseburia makes butyrate"]


def test_the_hub_is_asked_for_every_file_that_a_model_needs(trained):
    names = {path.name for folder in trained.values() for path in folder.iterdir() if path.is_file()}
    needed = {name for name in names if not name.startswith("curves.")}
    assert needed <= {checkpoint.CONFIG, checkpoint.WEIGHTS, checkpoint.TOKENIZER, *checkpoint.OPTIONAL}


def test_a_checkpoint_may_be_a_hub_name(trained, server, tmp_path, run):
    folder = trained["cross-encoder"]
    found = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    server.files = {f"/lab/linker/resolve/v1/{name}": content for name, content in found.items()}
    server.files["/lab/bert/resolve/main/config.json"] = b'{"model_type": "bert"}'
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "hub"), "NO_PROXY": "127.0.0.1"}
    names, dev = ["lab/linker@v1", "lab/bert", "lab/none", "checkpoints/typo"], str(EXAMPLES.folder / "dev.jsonl")
    code = f"from zoo.cli import main\nfor name in {names}: main(['infer', {dev!r}, '--checkpoint', name])"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout == run("infer", dev, "--checkpoint", folder).out
    errors = [line for line in done.stderr.splitlines() if line.startswith("error")]
    for line, cause in zip(errors, ["not a zoo checkpoint", "no such public model", "no such checkpoint"], strict=True):
        assert cause in line
