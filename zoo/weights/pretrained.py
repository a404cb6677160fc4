"""Hugging Face encoders of the BERT, RoBERTa and ELECTRA families, by hub name or folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import tokenizers
import torch
from torch import Tensor

from zoo import files
from zoo.errors import ZooError, at, first_line, unknown
from zoo.models.encoder import ACTIVATIONS, Encoder, EncoderConfig
from zoo.text.words import Tokenizer
from zoo.weights import hub

FAMILIES = ("bert", "roberta", "xlm-roberta", "electra")
THEIR_SIZES = {
    "vocab_size": "vocab_size",
    "hidden_size": "hidden_size",
    "layers": "num_hidden_layers",
    "heads": "num_attention_heads",
    "intermediate_size": "intermediate_size",
}
_THEIR_NAMES = {
    "words": ["embeddings.word_embeddings"],
    "positions": ["embeddings.position_embeddings"],
    "types": ["embeddings.token_type_embeddings"],
    "norm": ["embeddings.LayerNorm"],
    "project": ["embeddings_project"],
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "out": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}


class Pretrained(NamedTuple):
    encoder: Encoder
    tokenizer: Tokenizer
    origin: dict[str, str | None]  # the backbone's name and revision


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever a library raises for a damaged file as that file's fault."""
    with at(path):
        if not path.is_file():
            raise ZooError("no such file")
        try:
            yield
        except ZooError:
            raise
        except KeyError as error:
            raise ZooError(f"{error} is missing") from error
        except Exception as error:
            raise ZooError(f"cannot be read: {first_line(error)}") from error


def load(
    name: str, dropout: float = 0.1, attention_dropout: float = 0.0, layers: int = 0, revision: str | None = None
) -> Pretrained:
    """At most the first `layers` layers (0: all). A name with a `revision` is always the hub's."""
    folder, revision = (Path(name), None) if not revision and Path(name).is_dir() else hub.download(name, revision)
    with reading(folder / "config.json"):
        config = _config(files.parse_json(files.lines(folder / "config.json")), dropout, attention_dropout)
        encoder = Encoder(replace(config, layers=min(layers or config.layers, config.layers)))
    path = _first(folder, hub.WEIGHTS)
    with reading(path):
        if path.suffix == ".bin":
            theirs = torch.load(path, map_location="cpu", weights_only=True)
        else:
            theirs = safetensors.torch.load_file(path)
        encoder.load_state_dict(_renamed(theirs, encoder.state_dict()))
    path = _first(folder, hub.TOKENIZERS)
    with reading(path):
        tokenizer = Tokenizer(_tokenizer(path))
        if (size := max(tokenizer.inner.get_vocab().values()) + 1) > config.vocab_size:
            raise ZooError(f"has {size} tokens, but the model has embeddings for {config.vocab_size}")
    return Pretrained(encoder, tokenizer, {"name": name, "revision": revision})


def _first(folder: Path, names: tuple[str, ...]) -> Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise ZooError(f"{folder}: has no {' or '.join(names)}")


def _config(theirs: dict[str, Any], dropout: float, attention_dropout: float) -> EncoderConfig:
    if "format_version" in theirs:
        raise ZooError("this is a zoo checkpoint, not a backbone; pass it with --init")
    guess = "roberta" if "roberta" in str(theirs.get("architectures")).lower() else "bert"
    if (family := theirs.get("model_type", guess)) not in FAMILIES:
        raise unknown("model type", family, FAMILIES)
    if (activation := theirs.get("hidden_act", "gelu")) not in ACTIVATIONS:
        raise unknown("activation", activation, ACTIVATIONS)
    if (positions := theirs.get("position_embedding_type") or "absolute") != "absolute":
        raise unknown("position embedding", positions, ["absolute"])
    offset = theirs.get("pad_token_id", 1) + 1 if "roberta" in family else 0
    return EncoderConfig(
        **{name: theirs[key] for name, key in THEIR_SIZES.items()},
        embedding_size=theirs.get("embedding_size", theirs["hidden_size"]),
        max_positions=theirs["max_position_embeddings"] - offset,
        position_offset=offset,
        token_types=theirs.get("type_vocab_size", 2),
        norm_eps=theirs.get("layer_norm_eps", 1e-12),
        activation=activation,
        dropout=dropout,
        attention_dropout=attention_dropout,
    )


def their_names(key: str) -> list[str]:
    """The weights that one of ours is, or is joined from."""
    *layer, module, kind = key.split(".")
    prefix = f"encoder.layer.{layer[1]}." if layer else ""
    return [f"{prefix}{name}.{kind}" for name in _THEIR_NAMES[module]]


def _renamed(theirs: dict[str, Tensor], ours: dict[str, Tensor]) -> dict[str, Tensor]:
    theirs = {
        re.sub(r"^(bert|roberta|electra)\.", "", key).replace(".gamma", ".weight").replace(".beta", ".bias"): value
        for key, value in theirs.items()
    }
    result = {}
    for key, expected in ours.items():
        names = their_names(key)
        if missing := [name for name in names if name not in theirs]:
            raise ZooError(f"the weight {missing[0]} is missing")
        result[key] = torch.cat([theirs[name] for name in names]) if len(names) > 1 else theirs[names[0]]
        if result[key].shape != expected.shape:
            raise ZooError(f"the weight {names[0]} has shape {list(theirs[names[0]].shape)}, unlike config.json")
    return result


def _tokenizer(path: Path) -> tokenizers.Tokenizer:
    if path.name == "tokenizer.json":
        return tokenizers.Tokenizer.from_file(str(path))
    if path.name == "vocab.json":
        built = tokenizers.ByteLevelBPETokenizer(str(path), str(path.with_name("merges.txt")))
    else:
        settings_path = path.with_name("tokenizer_config.json")
        settings = files.parse_json(files.lines(settings_path)) if settings_path.exists() else {}
        vocabulary = tokenizers.models.WordPiece.read_file(str(path))
        cased = any(re.fullmatch(r"(##)?[A-Z][A-Za-z]*", token) for token in vocabulary)
        lowercase = settings.get("do_lower_case", not cased)
        built = tokenizers.BertWordPieceTokenizer(
            vocabulary, lowercase=lowercase, strip_accents=settings.get("strip_accents")
        )
    return tokenizers.Tokenizer.from_str(built.to_str())
