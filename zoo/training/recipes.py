"""Every model's stages and presets, as data. A row names settings of `Recipe`, or of the model's own `Options`."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

Row = dict[str, Any]
PRESETS = ("standard", "paper", "debug")
NOISY, EXPERT = ("silver", "bronze"), ("gold", "platinum")


@dataclass(frozen=True)
class Recipe:
    """The trainer's settings."""

    backbone: str = "intfloat/e5-small-v2"
    splits: tuple[str, ...] = EXPERT  # of a corpus that is split by quality; other data is used whole
    holdout: str = ""  # "K/N" leaves out the Kth of N folds of the training documents
    epochs: int = 5
    steps: int = 0  # at most so many in an epoch; 0: no limit
    batch_tokens: int = 1100
    batch_size: int = 0  # at most so many examples in a step; 0: no limit
    learning_rate: float = 1.2e-4
    head_learning_rate: float = 6e-4
    warmup: float = 0.06  # the share of training in which the rates rise; then they fall to 0
    weight_decay: float = 0.01
    dropout: float = 0.1
    attention_dropout: float = 0.0  # it takes attention off the fused kernel on a CPU
    freeze_embeddings: bool = True  # the word embeddings; markers always learn
    window: int = 512
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    seed: int = 0
    rank: int = 0  # of low-rank updates to the encoder's matrices, which then stay as they are; 0: train the matrices
    layers: int = 0  # at most so many of the backbone's layers are kept, from the first; 0: all
    average: float = 0.0  # the share of the checkpoint that a stage starts from in the weights that it scores and saves
    accumulate: int = 1  # batches in a step
    checkpointing: bool = False  # work the encoder's activations out again in the backward pass, to save memory


@dataclass(frozen=True)
class Model:
    about: str
    paper: str
    needs: Literal["mentions", "concepts", "relations", "queries", "labels"]  # what its training documents must have
    stages: dict[str, Row]  # the standard preset, in order
    paper_preset: Row  # empty if there is no paper: then that preset is the standard one
    paper_stages: dict[str, Row] = field(default_factory=dict)
    debug_preset: Row = field(default_factory=dict)
    helpers: dict[str, str] = field(default_factory=dict)  # a setting -> the model to train for it, if it is not set
    corpus: str = "gutbrainie"  # what it trains on by default
    debug_corpus: str = "examples"
    other_data: Row = field(default_factory=dict)  # what the standard preset changes on any data but `corpus`

    def row(self, stage: str, preset: str, other_data: bool = False) -> Row:
        if preset == "paper" and self.paper_preset:
            return self.stages[stage] | _PAPER | self.paper_preset | self.paper_stages.get(stage, {})
        if preset == "debug":
            return self.stages[stage] | _DEBUG | self.debug_preset
        return self.stages[stage] | (self.other_data if other_data else {})


_DEBUG: Row = {
    "backbone": "tiny",
    "epochs": 8,
    "steps": 8,
    "batch_tokens": 256,
    "learning_rate": 5e-3,
    "head_learning_rate": 1e-2,
    "dropout": 0.0,
    "freeze_embeddings": False,
    "precision": "fp32",
    "rank": 0,
    "layers": 0,
    "average": 0.0,
}
_PAPER: Row = {
    "backbone": "microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract",
    "batch_size": 16,
    "batch_tokens": 1_000_000,
    "learning_rate": 2e-5,
    "head_learning_rate": 2e-5,
    "attention_dropout": 0.1,
    "freeze_embeddings": False,
}
# The paper's gold collection is what the 2025 files call gold and platinum. It trains its taggers in one stage.
_PAPER_TAGGING: Row = {
    "backbone": "microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext",
    "splits": ("silver", *EXPERT),
    "tune_threshold": False,
}
_ONE_STAGE = {"pretrain": {"epochs": 0}, "finetune": {"epochs": 30}}
_TAGGING: dict[str, Row] = {
    "pretrain": {"splits": NOISY, "epochs": 2},
    "finetune": {"splits": EXPERT, "epochs": 3, "learning_rate": 5e-5, "head_learning_rate": 4e-4},
}
_ROBERTA: Row = {"backbone": "FacebookAI/roberta-base", "layers": 8, "rank": 32}
_ONEPASS: Row = _ROBERTA | {"batch_tokens": 900, "borrow": ("bc5cdr:Disease:DDF", "bc5cdr:Chemical:drug")}
_SENTENCES = "sentence-transformers/all-MiniLM-L6-v2"
_RESEL: Row = {"head_learning_rate": 2e-2, "weight_decay": 0.0}
_SCREENER = Model(
    "ranks studies by their sentences' mean probability",
    "EQ-5D screening",
    "labels",
    {
        "finetune": {"backbone": _SENTENCES, "epochs": 2, "batch_size": 64, "batch_tokens": 100_000, "window": 256}
        | {"head_learning_rate": 0.1, "weight_decay": 0.0}
    },
    {"backbone": "dmis-lab/biobert-base-cased-v1.2", "epochs": 20, "warmup": 0.1, "batch_size": 2}
    | {"frozen": False, "words": False, "pooling": "first"},
    debug_preset={"epochs": 2, "batch_tokens": 2000, "head_learning_rate": 0.1, "tagger": "none", "repeats": 1}
    | {"draws": 200},
    corpus="eq5d",
    debug_corpus="example-studies",
)

MODELS = {
    "tagger": Model("typed BIO tags; several vote", "TWIX, 5.2.1", "mentions", _TAGGING, _PAPER_TAGGING, _ONE_STAGE),
    "term-extractor": Model("spans with no type", "TWIX, 4.2", "mentions", _TAGGING, _PAPER_TAGGING, _ONE_STAGE),
    "term-classifier": Model(
        "types a span, or rejects it",
        "TWIX, 4.2",
        "mentions",
        {"finetune": {"epochs": 1, "learning_rate": 1e-4}},
        _PAPER_TAGGING
        | {"epochs": 10, "learning_rate": 1e-6, "head_learning_rate": 1e-6}
        | {"markers": "inline", "context": 512, "boundaries": False, "random_negatives": 1.0, "near_negatives": 0.0},
    ),
    "dual-encoder": Model(
        "retrieves a mention's concepts",
        "TWIX, 4.3",
        "concepts",
        {"finetune": {"epochs": 2, "learning_rate": 6e-5, "batch_tokens": 1500}},
        {"epochs": 5, "towers": 2, "context": 512, "pooling": "marker", "entries": "joined", "aliases": False}
        | {"normalize": False, "temperature": 1.0, "random_negatives": 10, "mined_negatives": 0, "per_name": 0},
    ),
    "cross-encoder": Model(
        "reranks close candidates in context",
        "TWIX, 4.3",
        "concepts",
        {"finetune": {"epochs": 1, "learning_rate": 6e-5}},
        {"epochs": 4, "context": 512, "train_candidates": 20, "candidates": 10, "cascade": False, "per_name": 0},
        helpers={"retriever": "dual-encoder"},
    ),
    "atlop": Model(
        "document-level relations",
        "Zhou et al., 2021; TWIX, 4.4",
        "relations",
        {
            "pretrain": {"splits": NOISY, "epochs": 2, "batch_tokens": 1200},
            "finetune": {"epochs": 3, "batch_tokens": 1200, "learning_rate": 4e-5, "head_learning_rate": 1.5e-4},
        },
        {"backbone": "FacebookAI/roberta-large", "batch_size": 4, "learning_rate": 5e-5, "head_learning_rate": 1e-4}
        | {"typed_markers": False, "pair_features": False, "tune_threshold": False},
        {"pretrain": {"epochs": 10}, "finetune": {"epochs": 100}},
        {"group_size": 8},
        # On BC5CDR, the encoder's usual rate makes it give every token the same state.
        other_data={"learning_rate": 3e-5, "head_learning_rate": 1e-4},
    ),
    "onepass": Model(
        "mentions and relations in one encoder pass",
        "ours, from the tagger and ATLOP",
        "relations",
        {
            "pretrain": _ONEPASS | {"splits": NOISY + EXPERT, "epochs": 1, "learning_rate": 4e-4},
            "finetune": _ONEPASS
            | {"epochs": 3, "learning_rate": 2.5e-4, "head_learning_rate": 3e-4, "swap": 0.25, "average": 0.5},
        },
        {},
        debug_preset={"epochs": 5, "size": 32, "group_size": 8, "borrow": ()},
        other_data={"borrow": (), "average": 0.0},
    ),
    "span-struct": Model(
        "nested mentions, under constraints",
        "SpanStructEncoder with CCD",
        "mentions",
        {"finetune": _ROBERTA | {"epochs": 12, "batch_tokens": 600, "learning_rate": 4e-4, "head_learning_rate": 1e-3}},
        {"backbone": "dmis-lab/biobert-base-cased-v1.2", "rank": 0, "layers": 0, "epochs": 30}
        | {"learning_rate": 3e-5, "head_learning_rate": 3e-5},
        debug_preset={"channel": 8, "width": 6},
        corpus="bionne",
        other_data={"epochs": 4},
    ),
    "hybrid-linker": Model(
        "links to any vocabulary, by meaning and spelling",
        "VerbaNex AI, 2025; SapBERT",
        "concepts",
        {"finetune": {"backbone": _SENTENCES, "epochs": 1, "batch_tokens": 2000, "learning_rate": 6e-5, "window": 128}},
        # The paper does not train: one step at the rate 0 leaves the grid search.
        {"backbone": "cambridgeltl/SapBERT-from-PubMedBERT-fulltext", "epochs": 1, "steps": 1, "learning_rate": 0.0}
        | {"pooling": "first", "window": 16}
        | dict.fromkeys(["ngrams", "aliases", "abbreviations", "composites", "no_match"], False),
        debug_preset={"epochs": 3},
    ),
    "resel": Model(
        "answers N-ary queries from text and tables",
        "Zhuang et al., 2022",
        "queries",
        {"finetune": {"backbone": _SENTENCES, "epochs": 4, "batch_size": 4} | _RESEL},
        {"backbone": "allenai/scibert_scivocab_uncased", "traits": False, "lookups": 0} | _RESEL,
        debug_preset={"epochs": 4},
        corpus="nlp-tdms",
        debug_corpus="example-papers",
    ),
    "sentence-screener": _SCREENER,
    "mil-screener": replace(_SCREENER, about="ranks studies by attention over their sentences"),
}
