"""Low-rank training, and the adapter checkpoints that it writes."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from test_encoder import saved

from zoo import Pipeline, tasks
from zoo.corpora import EXAMPLES
from zoo.models import low_rank
from zoo.weights import hub, pretrained


def config(folder):
    return json.loads(Path(folder, "config.json").read_text())


@pytest.fixture
def train(run, monkeypatch):
    """Trains on `lab/model`, a tiny backbone that the hub has at one revision."""
    saved("bert", Path("model"))

    def download(name, revision=None):
        train.asked.append((name, revision))
        return Path("model"), "r1"

    def train(output, *more, model="tagger"):
        flags = f"--model {model} --preset debug --stage finetune --output {output} --set epochs=1 steps=3"
        run("train", *flags.split(), *more)
        return tasks.load(output)

    monkeypatch.setattr(hub, "download", download)
    train.asked = []
    return train


def test_an_update_starts_at_nothing_and_merges_exactly():
    network, x = (
        torch.nn.Sequential(torch.nn.Linear(5, 3), torch.nn.Sequential(torch.nn.Linear(3, 4))),
        torch.randn(7, 5),
    )
    before = network(x)
    low_rank.add_updates(network, 2)
    torch.testing.assert_close(network(x), before)
    layer = network[0]
    torch.nn.init.normal_(layer.b)
    torch.testing.assert_close(layer(x), x @ (layer.weight + layer.b @ layer.a).T + layer.bias)
    (after := network(x)).sum().backward()
    assert layer.weight.grad is None and layer.a.grad.any() and network[1][0].b.grad.any()
    low_rank.merge_updates(network)
    torch.testing.assert_close(network(x), after)
    assert type(network[0]) is type(network[1][0]) is torch.nn.Linear


def test_an_adapter_holds_no_matrix_and_loads_as_the_whole_model(train):
    adapter = train("adapter", "rank=2", "layers=1", "--backbone", "lab/model")
    assert config("adapter")["format_version"] == 2 and train.asked[-1] == ("lab/model", "r1")
    weights = safetensors.torch.load_file("adapter/model.safetensors")
    assert {"backbone.encoder.layers.0.qkv.a", "head.tags.weight"} <= weights.keys()
    assert not {"backbone.encoder.layers.0.qkv.weight", "backbone.encoder.words.weight"} & weights.keys()

    whole = train("whole", "rank=2", "layers=1", "--backbone", "model")  # a folder may change or move
    assert config("whole")["format_version"] == 1 and len(whole.backbone.encoder.layers) == 1
    torch.testing.assert_close(adapter.state_dict(), whole.state_dict(), atol=2e-3, rtol=1e-3)
    base, ours = pretrained.load("model").encoder, whole.backbone.encoder
    assert torch.equal(ours.words.weight, base.words.weight)
    assert torch.linalg.matrix_rank(ours.layers[0].up.weight - base.layers[0].up.weight, atol=1e-5) == 2


@pytest.mark.parametrize(("rank", "version"), [(2, 2), (3, 1), (0, 1)])
def test_training_goes_on_from_an_adapter(rank, version, train):
    first = train("first", "rank=2", "--backbone", "lab/model")
    second = train("second", f"rank={rank}", "learning_rate=0", "head_learning_rate=0", "--init", "first")
    assert config("second")["format_version"] == version
    torch.testing.assert_close(second.state_dict(), first.state_dict())


def test_both_towers_of_a_linker_are_adapters(train):
    train("linker", "rank=2", "towers=2", "--backbone", "lab/model", model="dual-encoder")
    document = Pipeline.load("linker")(replace(EXAMPLES.load("dev")[0], relations=None))
    assert config("linker")["format_version"] == 2 and all(mention.candidates for mention in document.mentions)


def test_an_adapter_refuses_another_backbone(train, refused):
    train("adapter", "rank=2", "--backbone", "lab/model")
    saved("electra", Path("model"))
    assert "its encoder is not that of lab/model" in refused("infer", "--text", "gut", "--checkpoint", "adapter")
