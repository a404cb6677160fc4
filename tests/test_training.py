"""One test body over the whole registry, and the trainer's promises."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch

import zoo
from zoo import tasks
from zoo.cli import main
from zoo.corpora import CORPORA, EXAMPLES
from zoo.facts import facts
from zoo.metrics.scores import micro
from zoo.training import settings, trainer
from zoo.training.recipes import MODELS, PRESETS

every_model = pytest.mark.parametrize("model", MODELS)
TRAIN, DEV = EXAMPLES.folder / "train.jsonl", EXAMPLES.folder / "dev.jsonl"


def debug(model, output, *more):
    return ["train", "--model", model, "--preset", "debug", "--output", str(output), *map(str, more)]


def config(folder):
    return json.loads((Path(folder) / "config.json").read_text())


def weights(folder):
    return safetensors.torch.load_file(Path(folder) / "model.safetensors")


@pytest.mark.parametrize("model", ["tagger", "term-extractor", "term-classifier", "atlop", "span-struct"])
def test_it_learns(model, trained):
    assert config(trained[model])["dev"]["f1"] > 0.65


def test_the_linkers_learn_more_than_equal_strings(run):
    """The vocabulary's names share nothing with the mentions, so only training can join the two."""
    names = {
        concept: [f"code {concept[3:]}"] for concept in json.loads((EXAMPLES.folder / "concepts.json").read_text())
    }
    Path("codes.json").write_text(json.dumps(names))
    flags = ["--vocabulary", "codes.json", "--set", "aliases=false", "per_name=0", "steps=0"]
    run(*debug("dual-encoder", "learnt", *flags))
    run(*debug("dual-encoder", "idle", *flags, "epochs=1", "learning_rate=0"))
    assert config("idle")["dev"]["accuracy"] < 0.3 and config("learnt")["dev"]["accuracy"] > 0.9

    flags = ["retriever=idle", "cascade=false", "candidates=15", "train_candidates=15", "context=0", "steps=0"]
    run(*debug("cross-encoder", "cross", "--set", *flags, "epochs=40", "batch_tokens=1000"))
    assert config("cross")["dev"]["accuracy"] > config("cross")["dev"]["retriever"] + 0.3


@every_model
def test_every_preset_resolves(model):
    for preset in PRESETS:
        for stage in MODELS[model].stages:
            recipe, options = settings.resolve(MODELS[model].row(stage, preset), ["seed=3"], tasks.TASKS[model].Options)
            assert recipe.seed == 3 and not vars(recipe).keys() & vars(options).keys()


@every_model
def test_the_papers_settings_train_and_load(model, run):
    small = ["epochs=1", "steps=2", *["group_size=8"] * (model == "atlop"), *["tagger=none"] * ("screener" in model)]
    corpus = MODELS[model].debug_corpus
    run("train", "--model", model, "--preset", "paper", "--backbone", "tiny", "--data", corpus, "--set", *small)
    result = zoo.Pipeline.load(f"checkpoints/{model}-paper")(CORPORA[corpus].load("dev")[0])
    assert (result.answers or result.extra or result.mentions) is not None
    assert config(f"checkpoints/{model}-paper")["preset"] == "paper"


@every_model
@pytest.mark.parametrize("stop_at", [3, 4, 6])  # within an epoch, at the start of one, and within the next
def test_a_resumed_run_equals_an_uninterrupted_one(model, stop_at, trained, run, monkeypatch):
    flags = ["--stage", "finetune", "--set", "epochs=2", "steps=3", "dropout=0.1", "batch_tokens=100"]
    flags += [f"retriever={trained['dual-encoder']}"] * (model == "cross-encoder")
    run(*debug(model, "whole", *flags))

    step, calls = trainer._step, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(trainer, "SAVE_EVERY", 0)
    monkeypatch.setattr(trainer, "_step", interrupted)
    assert main(debug(model, "cut", *flags)) == 130
    assert "resuming" in run(*debug(model, "cut", *flags)).err
    assert len(calls) == 7  # no step was done twice
    torch.testing.assert_close(weights("cut"), weights("whole"), rtol=0, atol=0)
    assert config("cut") == config("whole") and sorted(os.listdir("cut")) == sorted(os.listdir("whole"))  # noqa: PTH208


def test_stages_run_in_order_and_the_checkpoint_describes_itself(trained):
    first, last = config(trained["atlop"] / "pretrain"), config(trained["atlop"])
    assert (first["stage"], last["stage"]) == ("pretrain", "finetune")
    assert (last["format_version"], last["model"], last["seed"], last["backbone"]["name"]) == (1, "atlop", 0, "tiny")
    assert ["chemical", "influence", "DDF"] in last["triples"] and last["recipe"]["epochs"] == 8
    dev = EXAMPLES.load("dev")
    predicted = list(zoo.Pipeline.load(trained["atlop"]).stream(dev))
    assert micro(predicted, dev, "mre")["f1"] == pytest.approx(last["dev"]["f1"], abs=0.03)


def test_the_best_epoch_is_kept(run, monkeypatch):
    scores, seen = iter([0.2, 0.9, 0.5]), []

    def validate(self, dev):
        seen.append(self.head.tags.weight.clone())
        return {"f1": next(scores)}

    monkeypatch.setattr(tasks.TASKS["tagger"], "validate", validate)
    run(*debug("tagger", "out", "--stage", "pretrain", "--set", "epochs=3"))
    assert (config("out")["epoch"], config("out")["dev"]) == (2, {"f1": 0.9})
    assert weights("out")["head.tags.weight"].equal(seen[1]) and not seen[1].equal(seen[2])


def test_an_average_is_saved_and_training_goes_on_without_it(trained, run):
    flags = ["--stage", "finetune", "--init", trained["tagger"] / "pretrain", "--set", "epochs=2", "steps=4"]
    run(*debug("tagger", "plain", *flags))
    run(*debug("tagger", "mixed", *flags, "average=0.25"))
    assert config("plain")["epoch"] == config("mixed")["epoch"] == 2
    first, last = weights(trained["tagger"] / "pretrain"), weights("plain")
    torch.testing.assert_close(weights("mixed"), {key: 0.25 * first[key] + 0.75 * last[key] for key in first})


def test_a_seed_changes_the_result(run):
    for seed in (0, 1):
        run(*debug("tagger", seed, "--stage", "pretrain", "--set", "epochs=1", f"seed={seed}"))
    assert not weights("0")["head.tags.weight"].equal(weights("1")["head.tags.weight"])


def test_a_checkpoint_is_never_overwritten_by_another_run(run, refused):
    command = ["train", "--model", "tagger", "--backbone", "tiny", "--data", "examples", "--output", "out", "--set"]
    run(*command, "epochs=1")
    before = Path("out/model.safetensors").read_bytes()
    assert "already" in run(*command, "epochs=1").err
    assert "other settings or data" in refused(*command, "epochs=2")
    assert "other settings or data" in refused(*debug("atlop", "out"))
    assert Path("out/model.safetensors").read_bytes() == before


def test_a_full_disk_keeps_the_last_checkpoint(trained, monkeypatch, run, refused):
    run(*debug("tagger", "out", "--stage", "pretrain", "--set", "epochs=1"))
    before = {path.name: path.read_bytes() for path in Path("out").iterdir()}

    def full(descriptor):
        if os.fstat(descriptor).st_size > 50_000:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(zoo.ZooError, match="No space left"):
        tasks.save(tasks.load(trained["atlop"]), Path("out"), {})
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == before


def test_labels_and_legal_pairs_come_from_the_users_files(run, cases):
    printed = run(*debug("atlop", "out", "--data", cases / "relations_crlf.pubtator", "--set", "epochs=1"))
    assert "holding out 1 of the 2" in printed.err
    assert config("out")["labels"] == ["Chemical", "Disease", "Species", "Variant"]
    assert config("out")["triples"] == [
        ["Chemical", "Negative_Correlation", "Disease"],
        ["Variant", "Association", "Disease"],
    ]


@pytest.mark.parametrize(("given", "rate"), [([], 3e-5), (["learning_rate=0.001"], 1e-3)])
def test_atlop_has_lower_rates_on_the_users_data(given, rate, run):
    flags = ["--stage", "pretrain", "--backbone", "tiny", "--data", TRAIN, "--dev", DEV, "--output", "out"]
    run("train", "--model", "atlop", *flags, "--set", "epochs=1", "steps=1", "group_size=8", *given)
    recipe = config("out")["recipe"]
    assert (recipe["learning_rate"], recipe["head_learning_rate"]) == (rate, 1e-4)


def test_concepts_are_the_entities_of_pubtator(run):
    run("convert", TRAIN, "--output", "train.pubtator")
    run("convert", DEV, "--output", "dev.pubtator")
    run(*debug("atlop", "out", "--data", "train.pubtator", "--dev", "dev.pubtator"))
    gold = list(zoo.read("dev.pubtator"))
    predicted = list(zoo.Pipeline.load("out").stream(gold))
    assert micro(predicted, gold, "cre")["f1"] > 0.7
    assert not any(facts(document)["mre"] for document in predicted)


def test_init_keeps_the_head_only_where_it_fits(trained, run, cases):
    still = [
        "--stage",
        "finetune",
        "--init",
        trained["tagger"],
        "--set",
        "epochs=1",
        "learning_rate=0",
        "head_learning_rate=0",
    ]
    run(*debug("tagger", "same", *still))
    torch.testing.assert_close(weights("same"), weights(trained["tagger"]))
    assert "encoder only" in run(*debug("tagger", "new", "--data", cases / "nul_byte.pubtator", *still)).err
    assert config("new")["labels"] == ["Anatomy", "Chemical", "Food", "Species"]
    run(*debug("atlop", "other", *still))
    name = "backbone.encoder.layers.1.up.weight"
    assert weights("other")[name].equal(weights(trained["tagger"])[name])


def test_the_classifier_mines_only_documents_that_its_extractor_never_saw(trained, run):
    run(*debug("term-extractor", "fold", "--stage", "pretrain", "--set", "holdout=1/2", "epochs=2"))
    unseen = 32 - len(tasks.load("fold").trained_on)
    printed = run(*debug("term-classifier", "out", "--set", "epochs=1", f"extractors=fold,{trained['term-extractor']}"))
    assert 0 < unseen < 32 and f"mistakes in {unseen} documents" in printed.err
    assert "term-extractor: 0 mistakes in 0 documents" in printed.err


@every_model
def test_empty_unannotated_and_long_documents_train(model, run):
    corpus = CORPORA[MODELS[model].debug_corpus]
    documents, dev = corpus.load("train")[: 18 if "screener" in model else 6], corpus.fetch(corpus.splits["dev"])
    lone = replace(documents[0], id="lone", mentions=(documents[0].mentions or [])[:1], relations=[], tables=[])
    long = replace(documents[1], id="long", text=documents[1].text + " Samples were stored cold." * 80)
    odd = [zoo.Document("e", "", [], [], []), zoo.Document("n", "Nothing.", [], [], []), zoo.Document("u", "Raw.")]
    zoo.write([*documents, lone, long, *odd], "own.jsonl")
    printed = run(
        *debug(model, "out", "--data", "own.jsonl", "--dev", dev, "--set", "epochs=1", "steps=0", "batch_size=1")
    )
    assert "not annotated" in printed.err and all(weight.isfinite().all() for weight in weights("out").values())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "atlas"], "unknown model 'atlas'"),
        (["--stage", "warmup"], "unknown stage"),
        (["--preset", "quick"], "unknown preset 'quick'"),
        (["--set", "epoch=3"], "unknown setting 'epoch'"),
        (["--set", "epochs=1.5"], "expected a whole number"),
        (["--set", "epochs=0"], "nothing to train"),
        (["--set", "entity=word"], "unknown value 'word'"),
        (["--set", "holdout=3/2"], "holdout must be"),
        (["--set", "group_size=5"], "must divide"),
        (["--set", "learning_rate=1e30", "head_learning_rate=1e30"], "diverged"),
        (["--data", "gone.jsonl"], "gone.jsonl: no such file"),
        (["--data", "raw.txt"], "raw.txt: no document has relations"),
        (["--init", "gone"], "gone: no such checkpoint"),
        (["--backbone", "./gone"], "neither a folder nor a hub name"),
        (["--output", "raw.txt"], "is a file"),
        (["--epochs", "3"], "unrecognized arguments"),
    ],
)
def test_mistakes(flags, message, refused):
    Path("raw.txt").write_text("No labels here.")
    assert message in refused(*debug("atlop", "out", *flags))


def test_a_run_keeps_the_digest_that_the_first_release_gave_it(trained):
    """Or its unfinished runs would not resume."""
    assert config(trained["atlop"])["run"] == "730f9e5453c6f7cd"
