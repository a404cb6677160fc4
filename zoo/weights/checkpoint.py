"""Our checkpoint folder: `config.json`, `model.safetensors`, `tokenizer.json`, and what a model adds to them."""

import json
import os
import re
from pathlib import Path
from typing import Any

import safetensors.torch
import tokenizers
from torch import Tensor

from zoo import files
from zoo.errors import ZooError
from zoo.text.words import Tokenizer
from zoo.weights import hub
from zoo.weights.pretrained import reading

WHOLE, ADAPTER = 1, 2  # the format versions. An adapter lacks the encoder's matrices, which its backbone has.
CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"
_EXTRAS = "trained_on.txt", "index.faiss", "concepts.json", "vocabulary.json"
# All that a checkpoint may hold besides those three: its model's own files, and a helper's checkpoint.
OPTIONAL = (
    *_EXTRAS,
    *(f"{sub}/{name}" for sub in ("retriever", "tagger") for name in (CONFIG, WEIGHTS, TOKENIZER, *_EXTRAS)),
)
_HUB_NAME = re.compile(r"(?!checkpoints/)((\w[\w.-]*)/[\w.-]+)(?:@(.+))?")


def shipped() -> Path:
    """The model that comes with zoo: within the package once it is installed, and beside it in a clone."""
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parent / "checkpoints" / "gutbrainie"


def located(name: str | os.PathLike[str]) -> Path:
    """The folder that a path, the word `shipped` or the hub's OWNER/NAME[@REVISION] stands for.

    A mistyped path is not sent to the hub: OWNER must not be a folder here.
    """
    if not isinstance(name, str) or Path(name).exists():
        return Path(name)
    if (found := _HUB_NAME.fullmatch(name)) and not Path(found[2]).exists():
        return hub.download(found[1], found[3], "checkpoint", _optional)[0]
    return shipped() if name == "shipped" else Path(name)


def _optional(folder: Path) -> tuple[str, ...]:
    read_config(folder)  # another kind of model is refused before its weights are fetched
    return OPTIONAL


def digests(folder: Path) -> list[str]:
    return [files.digest(folder / name) for name in (WEIGHTS, TOKENIZER, CONFIG)]


def serialise(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.torch.save({key: value.detach().cpu().contiguous() for key, value in tensors.items()}, metadata)


def save(
    folder: Path, config: dict[str, Any], weights: dict[str, Tensor], tokenizer: Tokenizer, more: dict[str, bytes]
) -> None:
    description = json.dumps(config, indent=1) + "\n"
    own = {TOKENIZER: tokenizer.inner.to_str().encode(), WEIGHTS: serialise(weights), CONFIG: description.encode()}
    files.write_files(folder, more | own)


def read_config(folder: Path) -> dict[str, Any]:
    if not folder.is_dir():
        raise ZooError(f"{folder}: no such checkpoint folder")
    with reading(folder / CONFIG):
        config = files.parse_json(files.lines(folder / CONFIG))
        if not isinstance(config, dict) or "format_version" not in config:
            raise ZooError("not a zoo checkpoint: it has no format_version")
        if config["format_version"] not in (WHOLE, ADAPTER):
            raise ZooError(f"has format version {config['format_version']}; this zoo reads 1 and 2: upgrade")
    return config


def read_weights(folder: Path, expected: dict[str, Tensor]) -> dict[str, Tensor]:
    with reading(folder / WEIGHTS):
        weights = safetensors.torch.load_file(folder / WEIGHTS)
        for key in sorted(weights.keys() ^ expected.keys()):
            raise ZooError(f"the weight {key} is {'missing' if key in expected else 'not part of this model'}")
        for key, weight in weights.items():
            if weight.shape != expected[key].shape:
                raise ZooError(f"the weight {key} has shape {list(weight.shape)}, unlike {CONFIG}")
            if not weight.isfinite().all():
                raise ZooError(f"the weight {key} holds values that are not finite")
    return weights


def read_tokenizer(folder: Path, vocab_size: int) -> Tokenizer:
    with reading(folder / TOKENIZER):
        tokenizer = Tokenizer(tokenizers.Tokenizer.from_file(str(folder / TOKENIZER)))
        if tokenizer.inner.get_vocab_size() > vocab_size:
            raise ZooError("has more tokens than the model has embeddings")
    return tokenizer
