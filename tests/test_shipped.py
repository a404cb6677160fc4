"""The model that comes with zoo, on its real backbone. The first run downloads that."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

import zoo
from zoo.facts import facts
from zoo.tasks import hybrid
from zoo.weights import checkpoint, hub

ROOT = Path(zoo.__file__).parent.parent
CONFIG = checkpoint.read_config(checkpoint.shipped())


@pytest.fixture(scope="module")
def downloaded():
    try:
        hub.download(**CONFIG["backbone"])
        hub.download(hybrid.ENCODER, hybrid.REVISION)
    except zoo.ZooError as error:
        pytest.skip(str(error))


def test_it_is_a_small_adapter_on_a_pinned_backbone():
    assert sum(path.stat().st_size for path in checkpoint.shipped().iterdir()) <= 20_000_000
    assert CONFIG["model"] == "onepass" and len(CONFIG["backbone"]["revision"]) == 40


def test_the_first_command_works_offline_and_links(downloaded, server):
    concepts = {"EX:1": ["Escherichia coli"], "EX:2": ["Mus musculus", "mice"], "EX:3": ["kidney stone"]}
    Path("own.json").write_text(json.dumps(concepts))

    empty_hub = {"HF_ENDPOINT": server.url, "HF_HUB_CACHE": constants.HF_HUB_CACHE, "NO_PROXY": "127.0.0.1"}
    flags = [ROOT / "examples/abstract.txt", "--vocabulary", "own.json", "--output", "out.jsonl"]
    done = subprocess.run([sys.executable, ROOT / "infer.py", *flags], env=os.environ | empty_hub, capture_output=True)
    assert done.returncode == 0, done.stderr
    (document,) = zoo.read("out.jsonl")
    found = {(m.text, m.label, *m.concepts) for m in document.mentions}
    assert {("mice", "animal", "EX:2"), ("brain", "anatomical location")} <= found
    assert any(m.concepts == ["EX:1"] and m.label == "bacteria" for m in document.mentions)
    assert facts(document)["mre"] and all(relation.evidence for relation in document.relations)


def test_it_flags_what_a_text_denies_or_hedges(downloaded):
    verbs = ["reduced", "did not alter", "may reduce"]
    flags = []
    for document in zoo.Pipeline.load().stream(f"Butyrate {verb} depression in mice." for verb in verbs):
        flags.append({(r.negated, r.hedged) for r in document.relations if r.arguments["subject"] == [0]})
    assert flags == [{(False, False)}, {(True, False)}, {(False, True)}]
