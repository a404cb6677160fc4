import gzip
import hashlib
import json
from pathlib import Path

import pytest

from zoo.corpora import CORPORA, GUTBRAINIE
from zoo.corpora.corpus import Corpus, File

TRAIN = b'{"1": {"metadata": {"title": "Gut"}, "entities": []}}'
DEV = b'{"2": {"metadata": {"title": "Brain"}, "entities": []}}'


@pytest.fixture
def folder(server, monkeypatch):
    """Where the corpus `toy` goes, which the local server has."""
    splits = {
        "train": File("train.json.gz", "up/train.json", hashlib.sha256(TRAIN).hexdigest()),
        "dev": File("dev.json.gz", "up/dev.json", counts=(1, 0)),
    }
    monkeypatch.setitem(CORPORA, "toy", Corpus("toy", "a test", server.url, splits))
    monkeypatch.setenv("ZOO_DATA", "data")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.files = {"/up/train.json": TRAIN, "/up/dev.json": DEV}
    return Path("data/toy")


def test_a_corpus_is_downloaded_once(folder, server, run):
    assert run("data", "toy").out == f"{folder}\n"
    assert gzip.decompress((folder / "train.json.gz").read_bytes()) == TRAIN
    assert CORPORA["toy"].load("dev")[0].id == "2"
    run("data", "toy")
    assert server.fetched == ["/up/train.json", "/up/dev.json"]


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("/up/train.json", TRAIN + b" ", "SHA-256 differs"),
        ("/up/train.json", None, "Not Found"),
        ("/up/train.json", "cut", "closed"),
        ("/up/dev.json", b"{}", "0 documents"),
        ("/up/dev.json", b"<html>Sign in</html>", "not JSON"),
    ],
)
def test_a_bad_download_leaves_nothing_behind(folder, server, run, refused, path, content, message):
    good = dict(server.files)
    if content == "cut":
        server.cut.add(path)
    else:
        server.files[path] = content
    line = refused("data", "toy")
    assert message in line and path in line
    assert [file.name for file in folder.glob("*")] == ["train.json.gz"] * ("dev" in path)
    server.files, server.cut = good, set()
    run("data", "toy")


def test_a_changed_file_and_an_unknown_corpus_are_named(folder, run, refused):
    run("data", "toy")
    (folder / "train.json.gz").write_bytes(gzip.compress(DEV))
    assert "train.json.gz: not the pinned file" in refused("data", "toy")
    assert "unknown corpus 'gut'" in refused("data", "gut")


def test_gutbrainie_is_as_pinned(data, run, monkeypatch):
    monkeypatch.setenv("ZOO_DATA", str(data))
    assert all((GUTBRAINIE.folder / file.name).exists() for file in GUTBRAINIE.files)
    run("data", "gutbrainie")
    schema = json.loads((data / "gutbrainie/schema.json").read_text())
    assert set(GUTBRAINIE.schema.labels) == set(schema["entity_labels"])
    assert GUTBRAINIE.schema.triples == tuple(sorted(map(tuple, schema["legal_triples"])))
