"""Seeded property tests of words, windows and batches."""

import itertools
import random

import pytest

from zoo.batching import fill
from zoo.document import titled
from zoo.tasks.context import in_context
from zoo.text.sentences import sentence_starts
from zoo.text.windows import home, windows
from zoo.text.words import word_spans
from zoo.weights import tiny

PIECES = [*"ab1α-(. \n\t\0\u200b\u00ad\u0301\ufffd\ud83e𝑝🦠腸", "gut", "[SEP]", "[CLS]", "\r\n"]


def test_words_keep_their_accents_and_soft_hyphens(cases):
    text = (cases / "unicode.txt").read_text(encoding="utf-8")
    starts, ends = zip(*word_spans(text), strict=True)
    for start, end in [(0, 8), (19, 24), (29, 34), (48, 65), (80, 102), (110, 129), (137, 148)]:
        assert start in starts and end in ends
    assert {"Lacto\u00adbacillus", "Me\u0301nie\u0300re", "1β"} <= {text[a:b] for a, b in word_spans(text)}


def test_every_word_has_tokens_of_its_own_and_none_is_special():
    tokenizer, rng = tiny.build(["gut"]).tokenizer, random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices(PIECES, k=rng.randrange(25)))
        words = tokenizer.split(text)
        assert words.tokens[0] == 0 and words.tokens[-1] == len(words.ids)
        assert all(a < b for a, b in itertools.pairwise(words.tokens))
        assert not {tokenizer.cls, tokenizer.sep} & set(words.ids)
        covered = set()
        for w, (start, end) in enumerate(zip(words.starts, words.ends, strict=True)):
            assert words.covering(start, end) == words.covering(end - 1, end) == (w, w + 1)
            assert words.ids[slice(*words.token_span(start, end))] == tokenizer.split(text[start:end]).ids
            covered.update(range(start, end))
        assert all(i in covered for i, char in enumerate(text) if char.isalnum())


@pytest.mark.parametrize("seed", range(5))
def test_windows_cover_everything_and_overlap(seed):
    rng = random.Random(seed)
    for _ in range(200):
        size = rng.randrange(2, 60)
        length, overlap = rng.randrange(400), rng.randrange(size // 2 + 1)
        cut = windows(length, size, overlap)
        assert cut[0][0] == 0 and cut[-1][1] == length
        assert all(end - start <= size for start, end in cut)
        assert all(a[1] - b[0] >= overlap and a[0] < b[0] for a, b in itertools.pairwise(cut))
        assert len(cut) == 1 or (len(cut) - 1) * (size - overlap) + overlap < length  # one fewer would not do
        start = rng.randrange(length + 1)
        end = min(start + rng.randrange(overlap + 1), length)
        first, last = cut[home(cut, start, end)]
        assert first <= start and end <= last


def test_context_keeps_the_span_and_the_limit():
    rng, ids = random.Random(0), list(range(50))
    for _ in range(300):
        start, context = rng.randrange(45), rng.randrange(40)
        end = start + rng.randrange(6)
        near, (a, b) = in_context(ids, (start, end), context, 20)
        assert near[a:b] == ids[start:end] and a <= context and len(near) - b <= context
        assert len(near) == min(20, min(end + context, 50) - max(start - context, 0))


def test_batches_keep_order_and_budget():
    assert list(fill([3, 3, 9, 1, 1, 1, 4], lambda n: n, 6)) == [[3, 3], [9], [1, 1, 1], [4]]
    assert list(fill([1] * 5, lambda n: n, 6, most=2)) == [[1, 1], [1, 1], [1]]


def test_sentences():
    document = titled("1", "A title", "E. coli grew (p < 0.05) in PD vs. HC. It fell! Done.")
    assert [document.text[start:][:4] for start in sentence_starts(document)] == ["A ti", "E. c", "It f", "Done"]
