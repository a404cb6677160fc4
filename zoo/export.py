"""A checkpoint -> a folder that `transformers` loads: a tagger whole, and of any other model the encoder."""

import json
import logging
from pathlib import Path
from typing import Any

import tokenizers
from torch import Tensor

from zoo import files, tasks
from zoo.errors import ZooError
from zoo.models.encoder import EncoderConfig
from zoo.tasks.tagging import TERM, ExtractorTask, TaggerTask
from zoo.text.words import Tokenizer
from zoo.weights import checkpoint, pretrained

_SPECIAL = {
    "cls": "[CLS] <s>",
    "sep": "[SEP] </s>",
    "pad": "[PAD] <pad>",
    "unk": "[UNK] <unk>",
    "mask": "[MASK] <mask>",
}
log = logging.getLogger(__name__)


def write(name: str, folder: Path) -> str:
    """Returns the name of the class that loads it."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ZooError(f"{folder}: is in the way; give a new or empty folder")
    task = tasks.load(name)
    encoder, tagger = task.backbone.encoder, isinstance(task, TaggerTask)
    config = _config(encoder.config, task.backbone.tokenizer)
    family = config["model_type"]
    weights: dict[str, Tensor] = {}
    for key, weight in encoder.state_dict().items():
        names = [f"{family}." * tagger + name for name in pretrained.their_names(key)]
        weights |= {name: part.clone() for name, part in zip(names, weight.chunk(len(names)), strict=True)}
    if isinstance(task, TaggerTask):
        weights |= {f"classifier.{key.rpartition('.')[2]}": weight for key, weight in task.head.state_dict().items()}
        labels = [TERM] if isinstance(task, ExtractorTask) else task.labels
        tags = ["O", *(f"{place}-{label}" for label in labels for place in "BI")]
        config |= {"id2label": dict(enumerate(tags)), "label2id": {tag: number for number, tag in enumerate(tags)}}
    else:
        log.warning(f"{task.name}: writing its encoder alone, without any head, markers or second tower")
    config["architectures"] = [family.capitalize() + ("ForTokenClassification" if tagger else "Model")]
    content = _tokenizer(task.backbone.tokenizer, task.backbone.window + 2)
    content[checkpoint.CONFIG] = json.dumps(config, indent=1).encode()
    with files.writing_folder(folder) as scratch:
        files.write_files(scratch, content | {checkpoint.WEIGHTS: checkpoint.serialise(weights, {"format": "pt"})})
    return "AutoModel" + "ForTokenClassification" * tagger


def _config(ours: EncoderConfig, tokenizer: Tokenizer) -> dict[str, Any]:
    """The family is the simplest with this arithmetic: an ELECTRA with no projection is a BERT."""
    family = "roberta" if ours.position_offset else "electra" if ours.embedding_size != ours.hidden_size else "bert"
    return {
        "model_type": family,
        **{theirs: getattr(ours, name) for name, theirs in pretrained.THEIR_SIZES.items()},
        "embedding_size": ours.embedding_size,
        "max_position_embeddings": ours.max_positions + ours.position_offset,
        "pad_token_id": ours.position_offset - 1 if ours.position_offset else tokenizer.inner.token_to_id("[PAD]") or 0,
        "type_vocab_size": ours.token_types,
        "layer_norm_eps": ours.norm_eps,
        "hidden_act": ours.activation,
        "hidden_dropout_prob": ours.dropout,
        "attention_probs_dropout_prob": ours.attention_dropout,
    }


def _tokenizer(ours: Tokenizer, window: int) -> dict[str, bytes]:
    inner = tokenizers.Tokenizer.from_str(ours.inner.to_str())
    special = {
        f"{role}_token": token
        for role, tokens in _SPECIAL.items()
        for token in tokens.split()
        if inner.token_to_id(token) is not None
    }
    ends = (special["sep_token"], ours.sep), (special["cls_token"], ours.cls)
    if spaced := isinstance(inner.pre_tokenizer, tokenizers.pre_tokenizers.ByteLevel):
        inner.pre_tokenizer.add_prefix_space = True  # the first word is tokenised like the rest
        inner.post_processor = tokenizers.processors.RobertaProcessing(*ends)
    elif not inner.num_special_tokens_to_add(False):
        inner.post_processor = tokenizers.processors.BertProcessing(*ends)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": window, "add_prefix_space": spaced}
    return {
        checkpoint.TOKENIZER: inner.to_str().encode(),
        "tokenizer_config.json": json.dumps(settings | special).encode(),
    }
