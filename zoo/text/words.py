"""Words, and their tokens. What a word is does not depend on the tokenizer, and each word has tokens of its own."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import regex
import tokenizers

from zoo.errors import ZooError

# A run of letters and digits, with its accents and any soft hyphen or joiner inside; or one other visible character.
_WORD = regex.compile(
    r"[\p{L}\p{N}--\p{Han}](?:[\u00ad\u200c\u200d\u2060]*[\p{L}\p{N}\p{M}--\p{Han}])*|[\p{Han}\p{P}\p{S}]\p{M}*",
    regex.V1,
)


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORD.finditer(text)]


@dataclass
class Words:
    """Word w is `text[starts[w]:ends[w]]`, and its tokens are `ids[tokens[w]:tokens[w + 1]]`."""

    starts: list[int]
    ends: list[int]
    tokens: list[int]
    ids: list[int]

    def __len__(self) -> int:
        return len(self.starts)

    def covering(self, start: int, end: int) -> tuple[int, int]:
        """The range of words that a range of characters touches; empty if it holds only white space."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)

    def characters(self, first: int, stop: int) -> tuple[int, int]:
        return self.starts[first], self.ends[stop - 1]

    def token_span(self, start: int, end: int) -> tuple[int, int]:
        """The tokens of the words that a range of characters touches."""
        first, stop = self.covering(start, end)
        return self.tokens[first], self.tokens[stop]


class Tokenizer:
    cls: int
    sep: int
    mask: int

    def __init__(self, inner: tokenizers.Tokenizer):
        self.inner = inner
        inner.no_padding()
        inner.no_truncation()
        inner.encode_special_tokens = True  # a "[SEP]" in the text is text
        if isinstance(inner.pre_tokenizer, tokenizers.pre_tokenizers.ByteLevel):
            inner.pre_tokenizer.add_prefix_space = False  # `split` passes the spaces that are really there
        for names in (("[CLS]", "[SEP]", "[MASK]"), ("<s>", "</s>", "<mask>")):
            cls, sep, mask = map(inner.token_to_id, names)
            if cls is not None and sep is not None:
                self.cls, self.sep, self.mask = cls, sep, sep if mask is None else mask
                return
        raise ZooError("the tokenizer has neither [CLS] and [SEP] nor <s> and </s>")

    def lacks(self, text: str) -> bool:
        """Whether some of the text becomes the unknown token."""
        return not {self.inner.token_to_id("[UNK]"), self.inner.token_to_id("<unk>")}.isdisjoint(self.split(text).ids)

    def split(self, text: str) -> Words:
        spans = word_spans(text)
        # RoBERTa's tokens carry the space before them. The first word gets one too, to be tokenised like the rest.
        pieces = [" " * (w == 0 or spans[w - 1][1] < start) + text[start:end] for w, (start, end) in enumerate(spans)]
        encoding = self.inner.encode(pieces, is_pretokenized=True, add_special_tokens=False)
        first: dict[int, int] = {}  # a word that the tokenizer erases is no word
        for token, word in enumerate(encoding.word_ids):
            first.setdefault(word or 0, token)
        ids = encoding.ids
        return Words([spans[w][0] for w in first], [spans[w][1] for w in first], [*first.values(), len(ids)], ids)
