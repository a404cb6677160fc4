import copy
import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import zoo
from zoo import Candidate, Document, Mention, Pipeline, ZooError, kernels, tasks
from zoo.corpora import EXAMPLES
from zoo.document import check
from zoo.facts import facts
from zoo.metrics.scores import micro
from zoo.text.words import word_spans
from zoo.training.recipes import MODELS

CHAIN = ["term-extractor", "term-classifier", "dual-encoder", "cross-encoder", "atlop"]
DEV = EXAMPLES.folder / "dev.jsonl"


@pytest.fixture(autouse=True)
def fp32(monkeypatch):
    """So that results compare equal on any machine."""
    monkeypatch.setattr(kernels, "has_bf16", lambda device: False)


@pytest.fixture
def load(trained):
    return lambda *models, **more: Pipeline.load(*(trained[model] for model in models), **more)


@pytest.fixture
def dev():
    return EXAMPLES.load("dev")


def raw(documents):
    return [replace(document, mentions=None, relations=None) for document in documents]


@pytest.mark.parametrize("precision", ["fp32", "bf16", "int8"])
def test_the_chain_from_raw_text_to_linked_relations(precision, trained, run, dev):
    zoo.write(raw(dev), "raw.json")
    checkpoints = [f"--checkpoint={trained[model]}" for model in CHAIN]
    run("infer", "raw.json", "--output", "out.jsonl", "--precision", precision, *checkpoints)
    scores = json.loads(run("evaluate", "out.jsonl", "--gold", DEV, "--json").out)
    assert [scores[task]["micro"]["f1"] > 0.5 for task in ("ner", "nerd", "mre", "cre")] == [True] * 4
    legal = tasks.load(trained["atlop"]).schema.triples
    for document in zoo.read("out.jsonl"):
        assert all(link.kind in legal for link in facts(document)["mre"])
        assert all(list(r.concepts) == ["subject", "object"] and 0.5 <= r.score <= 1 for r in document.relations)


def test_text_and_pipes_give_jsonl(trained, run, load):
    text = "Butyrate eased depression in mice."
    printed = run("infer", "--text", text, "--checkpoint", trained["tagger"])
    Path("out.jsonl").write_text(printed.out)
    assert list(zoo.read("out.jsonl")) == [load("tagger")(text)]
    assert "depression" in [mention["text"] for mention in json.loads(printed.out)["mentions"]]


def test_prediction_never_sees_gold_labels_and_changes_no_input(load, dev):
    before = copy.deepcopy(dev)
    assert list(load(*CHAIN).stream(dev)) == list(load(*CHAIN).stream(raw(dev)))

    def stripped(**blank):
        return [replace(d, mentions=[replace(m, **blank) for m in d.mentions], relations=None) for d in dev]

    assert list(load("term-classifier").stream(dev)) == list(load("term-classifier").stream(stripped(label="term")))
    for ours, blind in zip(*(load("cross-encoder").stream(d) for d in (dev, stripped(concepts=[]))), strict=True):
        assert ours.mentions == blind.mentions
    assert list(load("atlop").stream(dev)) == list(load("atlop").stream(stripped()))
    assert dev == before


def test_a_tagger_clears_relations_and_later_stages_keep_mentions(load, dev):
    assert load("tagger")(dev[0]).relations is None
    assert facts(load("dual-encoder", "atlop")(dev[0]))["ner"] == facts(dev[0])["ner"]
    assert facts(load("tagger", "atlop", "dual-encoder")(dev[0])) == facts(
        load("tagger", "dual-encoder", "atlop")(dev[0])
    )


def test_neighbouring_taggers_vote(trained, dev):
    good, weak = trained["tagger"], trained["tagger"] / "pretrain"

    def found(*folders):
        return {(d.id, *e) for d in Pipeline.load(*folders).stream(dev) for e in facts(d)["ner"]}

    assert found(good) != found(weak)
    assert found(good, weak) == found(good) & found(weak)
    assert found(good, weak, good) == found(good)
    with pytest.raises(ZooError, match="cannot vote"):
        found(good, trained["term-extractor"])


def test_short_texts(load, cases):
    results = {d.id: d for d in load(*CHAIN).stream(zoo.read(cases / "short_texts.jsonl"))}
    assert list(results) == [f"e{number}" for number in range(1, 8)]
    assert all((results[name].mentions, results[name].relations) == ([], []) for name in ("e1", "e3", "e5"))
    assert facts(results["e2"]) == facts(results["e4"])


@pytest.mark.parametrize("model", MODELS)
def test_every_model_takes_nothing_and_odd_mentions(model, load):
    assert list(load(model).stream([])) == []
    empty = load(model)("")
    assert (empty.answers if model == "resel" else empty.extra.get("sentences", empty.mentions)) == []
    text = " butyrate  colitis " + "mice " * 300
    spans = [(0, 1), (3, 5), (1, 18), (11, 18), (11, len(text)), (len(text) - 1, len(text))]
    mentions = [Mention(a, b, text[a:b], label) for (a, b), label in zip(spans, ["chemical", "DDF"] * 3, strict=True)]
    result = check(load(model)(Document("1", text, [], mentions, queries=[zoo.Query(["mice"])])))
    assert result.text == text and result.mentions is not None


@pytest.mark.parametrize("model", ["tagger", "term-extractor", "onepass", "span-struct"])
def test_spans_are_exact_slices_on_word_boundaries(model, load, cases):
    rng = random.Random(0)
    pieces = [*" \n\0\u200b\u00ad\u0301🦠-.", " ", " ", "butyrate", "colitis", "[SEP]", " mice", " anxiety "]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(400))) for _ in range(30)]
    texts += [next(zoo.read(cases / name)).text for name in ("unicode.txt", "literal_markup.txt")]
    results = list(load(model).stream(texts))
    assert [d.text for d in results] == texts and sum(len(d.mentions) for d in results) > 100
    for document in results:
        starts, ends = ({span[side] for span in word_spans(document.text)} for side in (0, 1))
        assert all(m.start in starts and m.end in ends for m in check(document).mentions)


@pytest.mark.parametrize("model", ["tagger", "term-extractor"])
def test_no_mention_runs_from_title_into_abstract(model, trained):
    task = tasks.load(trained[model])
    with torch.no_grad():
        task.head.tags.bias[2] = 100  # it wants one long mention
        (result,) = task.predict([zoo.document.titled("1", "aged rats", "young children")])
    assert [mention.text for mention in result.mentions] == ["aged rats", "young children"]


def test_a_long_text_is_read_to_its_end(load, dev, caplog):
    text = " ".join(document.text for document in dev * 12)
    tagged = load("term-extractor", "term-classifier")(text)
    assert tagged.mentions[-1].end > len(text) - 100

    mentions, offset = [], 0
    for document in dev * 12:
        mentions += [replace(m, start=m.start + offset, end=m.end + offset) for m in document.mentions]
        offset += len(document.text) + 1
    pipeline = load("atlop")
    pipeline._stages[0][0].tuned["threshold"] = -100.0  # every scored pair shows
    last = "Zinc eased gout."
    mentions += [Mention(offset, offset + 4, "Zinc", "chemical"), Mention(offset + 11, offset + 15, "gout", "DDF")]
    related = facts(pipeline(Document("long", f"{text} {last}", [], mentions)))["mre"]
    assert ("Zinc", "chemical", "influence", "gout", "DDF") in related
    assert "document long: relations are sought within passages" in caplog.text


def test_a_result_does_not_depend_on_its_batch(load, dev):
    pipeline = load(*CHAIN)
    assert [facts(d) for d in pipeline.stream(dev)] == [facts(pipeline(d)) for d in dev]


def test_inline_markers_learn_too(run, trained, dev):
    run(
        "train",
        "--model",
        "term-classifier",
        "--preset",
        "debug",
        "--output",
        "inline",
        "--set",
        "markers=inline",
        "steps=40",
    )
    assert micro(list(Pipeline.load(trained["term-extractor"], "inline").stream(dev)), dev, "ner")["f1"] > 0.65


def test_the_cross_encoder_brings_its_retriever_and_reads_close_candidates_only(trained, load, dev):
    assert micro(list(load("cross-encoder").stream(dev)), dev, "nerd")["f1"] > 0.9
    task = tasks.load(trained["cross-encoder"])
    task.tuned = {"margin": 0.1, "blend": 0.0}

    def mention(name, *scores):
        candidates = [Candidate(str(i), name if i == 0 else "rats", score) for i, score in enumerate(scores)]
        return Mention(0, 4, "mice", "animal", ["0"], candidates=candidates)

    mentions = [mention("mouse", 0.9, 0.5), mention("mouse", 0.9, 0.85, 0.5), mention("Mice", 1, 0.99)]
    document = Document("1", "mice", [], mentions)
    (scores,) = task._scores([document], 0.1)
    assert {index: len(row) for index, row in scores.items()} == {1: 2}
    reranked = task._reranked(document, {1: [-2.0, -0.1]}, **task.tuned).mentions[1]
    assert (reranked.concepts, [c.id for c in reranked.candidates]) == (["1"], ["1", "0", "2"])


def test_another_vocabulary_is_indexed_once(load, monkeypatch):
    Path("own.json").write_text(
        json.dumps({"B": ["zinc"], "A": ["Zinc", *(f"zinc {n}" for n in range(99))], "C": "iron"})
    )
    document = Document("1", "zinc", [], [Mention(0, 4, "zinc", "chemical")])
    (mention,) = load("dual-encoder", vocabulary="own.json")(document).mentions
    assert mention.concepts == ["B"] and [c.id for c in mention.candidates] == ["B", "A", "C"]

    monkeypatch.delattr(tasks.TASKS["dual-encoder"], "_indexed")
    assert load("dual-encoder", vocabulary="own.json")(document).mentions == [mention]
    for content, message in [("{}", "empty"), ('{"A": []}', "'A' has no name"), ('{"A": [1]}', "must be a string")]:
        Path("own.json").write_text(content)
        with pytest.raises(ZooError, match=f"own.json: .*{message}"):
            load("dual-encoder", vocabulary="own.json")


def test_stages_in_the_wrong_order_are_named(trained, refused):
    text = ["infer", "--text", "Butyrate eased colitis."]
    assert "put a tagger's checkpoint first" in refused(*text, "--checkpoint", trained["atlop"])
    both = ["--checkpoint", trained["term-extractor"], "--checkpoint", trained["atlop"]]
    assert "unknown label 'term'" in refused(*text, *both)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json", "index.faiss", "concepts.json"])
@pytest.mark.parametrize("damage", ["missing", "cut", "other"])
def test_a_broken_checkpoint_is_named(name, damage, trained, refused):
    path = shutil.copytree(trained["dual-encoder"], Path("broken")) / name
    if damage == "missing":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:200] if damage == "cut" else b"{}")
    assert refused("infer", DEV, "--checkpoint", "broken", "--output", "out.jsonl").startswith("error: broken/")
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 3}, "upgrade"), ({"model": "oracle"}, "unknown model 'oracle'"), ({"labels": ["a"]}, "shape")],
)
def test_a_checkpoint_that_is_not_ours_to_read(change, message, trained, refused):
    path = shutil.copytree(trained["tagger"], Path("odd")) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert message in refused("infer", "--text", "gut", "--checkpoint", "odd")
