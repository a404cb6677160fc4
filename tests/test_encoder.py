"""Our encoder beside `transformers`, and the ways in which its weights come."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import tokenizers
import torch
import transformers

import zoo
from zoo import ZooError
from zoo.models import atlop, term_classifier
from zoo.tasks.backbone import Backbone, Pass
from zoo.weights import pretrained, tiny

SHAPE = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 40}
FAMILIES = {
    "bert": (transformers.BertForMaskedLM, transformers.BertConfig, {}),
    "roberta": (transformers.RobertaForMaskedLM, transformers.RobertaConfig, {"type_vocab_size": 1}),
    "electra": (transformers.ElectraForPreTraining, transformers.ElectraConfig, {"embedding_size": 16}),
}
VOCABULARY = ["[PAD]", "gut", "[SEP]", "[UNK]", "[CLS]", "[MASK]", "flora", "##s", "[", "]", "sep"]


def saved(family, folder):
    """A tiny random model, saved as `transformers` saves it; returns its encoder."""
    kind, config, more = FAMILIES[family]
    model = kind(config(vocab_size=300, max_position_embeddings=40, attn_implementation="eager", **SHAPE, **more))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)  # biases and norms too
    model.save_pretrained(folder)
    if family == "roberta":
        tokenizer = tokenizers.ByteLevelBPETokenizer(add_prefix_space=True)
        tokenizer.train_from_iterator(
            ["the gut flora"] * 3, special_tokens=["<s>", "<pad>", "</s>"], show_progress=False
        )
    else:
        tokenizer = tokenizers.BertWordPieceTokenizer({token: i for i, token in enumerate(VOCABULARY)})
    tokenizer.save(str(folder / "tokenizer.json"))
    return model.base_model.eval()


def as_biomedical_checkpoints_come(folder, vocabulary=VOCABULARY):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    old = {k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v for k, v in weights.items()}
    torch.save(old, folder / "pytorch_model.bin")
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({k: v for k, v in config.items() if k != "model_type"}))
    (folder / "model.safetensors").unlink()
    (folder / "tokenizer.json").unlink()


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_transformers(family, tmp_path):
    theirs = saved(family, tmp_path)
    ours = pretrained.load(str(tmp_path)).encoder.eval()
    lengths = [1, 7, 7, ours.config.max_positions, 12]
    ids = torch.randint(3, 300, (sum(lengths),))
    types = torch.randint(ours.config.token_types, ids.shape)
    out = ours(ids, lengths, types=types)
    for one, kinds, hidden, queries, keys in zip(*(x.split(lengths) for x in (ids, types, *out)), strict=True):
        expected = theirs(one[None], token_type_ids=kinds[None], output_attentions=True)
        assert (hidden - expected.last_hidden_state[0]).abs().max() < 1e-4
        assert (atlop.attention_rows(queries, keys) - expected.attentions[-1][0].transpose(0, 1)).abs().max() < 1e-4


@pytest.mark.parametrize("family", FAMILIES)
def test_embeddings_round_as_in_transformers(family, tmp_path):
    """Twelve trained layers magnify a last-bit difference here to over 1e-4; two random ones do not."""
    theirs, ours = saved(family, tmp_path), pretrained.load(str(tmp_path)).encoder.eval()
    ids, found = torch.arange(3, 33), []
    ours.norm.register_forward_hook(lambda module, inputs, output: found.append(output))
    ours(ids, [len(ids)])
    assert torch.equal(found[0], theirs.embeddings(ids[None])[0])


def test_packed_markers_equal_a_dense_mask_and_leave_the_text_alone(tmp_path):
    theirs = saved("bert", tmp_path)
    ours = pretrained.load(str(tmp_path)).encoder.eval()
    text, spans = list(range(10, 22)), [(1, 2), (1, 5), (7, 11)]
    ids, positions, _ = term_classifier.packed_markers(text, spans, 300, 301)
    ids, positions = torch.tensor(ids), torch.tensor(positions)
    hidden = ours(ids, [18], positions, markers=[6], extra_words=ours.words.weight[[5, 6]]).hidden

    mask = torch.where(term_classifier.packed_mask(12, 3), 0.0, -torch.inf)[None, None]
    expected = theirs(torch.where(ids >= 300, ids - 295, ids)[None], attention_mask=mask, position_ids=positions[None])
    assert (hidden - expected.last_hidden_state[0]).abs().max() < 1e-4
    assert (hidden[:12] - ours(torch.tensor(text), [12]).hidden).abs().max() < 1e-5


@pytest.mark.parametrize("family", ["bert", "electra"])
def test_reads_a_pickle_with_a_bare_vocabulary(family, tmp_path):
    saved(family, tmp_path)
    expected = pretrained.load(str(tmp_path)).encoder.state_dict()
    as_biomedical_checkpoints_come(tmp_path)
    encoder, tokenizer, _ = pretrained.load(str(tmp_path))
    torch.testing.assert_close(encoder.state_dict(), expected)
    assert (tokenizer.cls, tokenizer.sep) == (4, 2)
    assert tokenizer.split("Gut floras [SEP]").ids == [1, 6, 7, 8, 10, 9]

    (tmp_path / "vocab.txt").write_text("\n".join([*VOCABULARY, "Gut"]))
    assert pretrained.load(str(tmp_path)).tokenizer.split("Gut gut").ids == [11, 1]
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert pretrained.load(str(tmp_path)).tokenizer.split("Gut gut").ids == [1, 1]


def test_robertas_first_word_is_tokenised_like_the_rest(tmp_path):
    saved("roberta", tmp_path)
    tokenizer = pretrained.load(str(tmp_path)).tokenizer
    words = tokenizer.split("gut (gut)\ngut </s>")
    pieces = [tokenizer.inner.decode(words.ids[a:b]) for a, b in zip(words.tokens, words.tokens[1:], strict=False)]
    assert pieces == [" gut", " (", "gut", ")", " gut", " <", "/", "s", ">"]
    assert tokenizer.sep not in words.ids


def test_a_faulty_backbone_is_named(tmp_path):
    saved("bert", tmp_path)
    weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
    del weights["bert.encoder.layer.1.attention.self.key.bias"]
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(ZooError, match=r"encoder\.layer\.1\.attention\.self\.key\.bias is missing"):
        pretrained.load(str(tmp_path))

    (tmp_path / "model.safetensors").unlink()
    torch.save({"code": Path("x")}, tmp_path / "pytorch_model.bin")
    with pytest.raises(ZooError, match=r"pytorch_model\.bin: cannot be read"):
        pretrained.load(str(tmp_path))

    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(ZooError, match="unknown model type 'gpt2'"):
        pretrained.load(str(tmp_path))


def test_windows_are_averaged_where_they_overlap():
    encoder, tokenizer, _ = tiny.build([])
    backbone = Backbone(encoder.eval(), tokenizer, 18)
    ids = torch.randint(4, 60, (50,)).tolist()
    seen = [[] for _ in ids]
    for start, end in backbone.windows(50):
        window = torch.tensor(backbone.framed(ids[start:end]))
        for token, state in zip(range(start, end), encoder(window, [len(window)]).hidden[1:], strict=False):
            seen[token].append(state)
    assert {len(states) for states in seen} == {1, 2}
    empty, merged = backbone.read([[], ids])
    torch.testing.assert_close(merged[1:-1], torch.stack([sum(states) / len(states) for states in seen]))
    assert len(empty) == 2


def test_a_sequence_does_not_depend_on_its_batch_and_bf16_is_close():
    encoder, tokenizer, _ = tiny.build([])
    backbone = Backbone(encoder.eval(), tokenizer, 128)
    passes = [Pass(torch.randint(4, 60, (length,)).tolist()) for length in torch.randint(1, 128, (70,)).tolist()]
    together = backbone.encode(passes)
    torch.testing.assert_close(together, [backbone.encode([one])[0] for one in passes])
    backbone.bf16 = True
    torch.testing.assert_close(backbone.encode(passes), together, atol=0.1, rtol=0)


def train_from_hub(name, endpoint, folder):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {"HF_ENDPOINT": endpoint, "HF_HOME": str(folder / "hub"), "NO_PROXY": "127.0.0.1"}
    environment["HF_HUB_DISABLE_TELEMETRY"] = "1"
    script = Path(zoo.__file__).parent.parent / "train.py"
    flags = f"--model tagger --preset debug --stage pretrain --set epochs=1 --backbone {name}"
    return subprocess.run([sys.executable, script, *flags.split()], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("error_codes", [True, False], ids=["hub", "mirror"])
def test_a_hub_name_is_downloaded_and_its_revision_kept(error_codes, server, tmp_path):
    server.error_codes = error_codes
    saved("bert", tmp_path / "model")
    as_biomedical_checkpoints_come(tmp_path / "model")
    server.files = {f"/lab/bio/resolve/main/{path.name}": path.read_bytes() for path in (tmp_path / "model").iterdir()}
    result = train_from_hub("lab/bio", server.url, tmp_path)
    assert result.returncode == 0, result.stderr
    config = json.loads(Path("checkpoints/tagger-pretrain-debug/config.json").read_text())
    assert config["backbone"] == {"name": "lab/bio", "revision": "c" * 40}

    result = train_from_hub("lab/other --output other", server.url, tmp_path)
    assert result.returncode == 2 and ("no such public model" if error_codes else "404") in result.stderr


def test_an_unreachable_hub_is_one_line(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        result = train_from_hub("lab/bio", f"http://127.0.0.1:{closed.getsockname()[1]}", tmp_path)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert "'lab/bio'" in line and "hub" in line
    assert not Path("checkpoints").exists()
