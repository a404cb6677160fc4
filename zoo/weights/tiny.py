"""A tiny random encoder, and a tokenizer made from the data at hand: the debug preset's backbone."""

import string
from collections import Counter
from collections.abc import Iterable

import tokenizers

from zoo.models.encoder import Encoder, EncoderConfig
from zoo.text.words import Tokenizer, word_spans
from zoo.weights.pretrained import Pretrained

NAME = "tiny"


def build(texts: Iterable[str], dropout: float = 0.0, attention_dropout: float = 0.0, layers: int = 0) -> Pretrained:
    words = Counter(text[start:end].lower() for text in texts for start, end in word_spans(text))
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *string.punctuation, *(f"##{char}" for char in letters)]
    vocabulary = dict.fromkeys([*pieces, *(word for word, _ in words.most_common(4000))])
    built = tokenizers.BertWordPieceTokenizer({piece: index for index, piece in enumerate(vocabulary)})
    config = EncoderConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        layers=min(layers or 2, 2),
        heads=2,
        intermediate_size=64,
        embedding_size=32,
        max_positions=128,
        dropout=dropout,
        attention_dropout=attention_dropout,
    )
    tokenizer = Tokenizer(tokenizers.Tokenizer.from_str(built.to_str()))
    return Pretrained(Encoder(config), tokenizer, {"name": NAME, "revision": None})
