"""How alike one short text and each of many others are, letter by letter and word by word."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import LCSseq, Levenshtein

from zoo.text.values import squashed

MEASURES = 7


def words_of(text: str) -> list[str]:
    """Runs of letters, and runs of digits: "ROUGE-1" and "Rouge1" are the same."""
    return re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFKC", text).casefold())


class Phrases:
    def __init__(self, texts: Sequence[str]):
        self.letters = [squashed(text) for text in texts]
        self.lengths = np.array([len(letters) for letters in self.letters], dtype=np.int64)
        self.codes = np.array([ord(char) for letters in self.letters for char in f"{letters} "], dtype=np.int32)
        self.starts = np.cumsum(self.lengths + 1) - self.lengths - 1
        holders = defaultdict(list)
        for index, text in enumerate(texts):
            for word in dict.fromkeys(words_of(text)):
                holders[word].append(index)
        self.holders = {word: np.array(indices) for word, indices in holders.items()}
        self.by_initial = defaultdict(list)
        for word in self.holders:
            self.by_initial[word[0]].append(word)
        self.weights = np.zeros(len(texts))
        for word, indices in self.holders.items():
            self.weights[indices] += self._weight(word)

    def _weight(self, word: str) -> float:
        """Rare words weigh more. One that no phrase has counts as if one had it."""
        return math.log(1 + len(self.letters) / len(self.holders.get(word, [0])))

    def _longest_substring(self, letters: str) -> np.ndarray:
        run, best = np.zeros(len(self.codes) + 1, dtype=np.int16), np.zeros(len(self.codes), dtype=np.int16)
        for char in letters:
            run[1:] = (run[:-1] + 1) * (self.codes == ord(char))
            np.maximum(best, run[1:], out=best)
        return np.maximum.reduceat(best, self.starts)

    def _abbreviated(self, words: list[str]) -> np.ndarray:
        """[words, phrases]: 1 where a phrase has the word, and less where it has a short or long form of it."""
        found = np.zeros((len(words), len(self.letters)))
        for index, word in enumerate(words):
            for other in self.by_initial[word[0]] if word.isalpha() else []:
                short, long = sorted((word, other), key=len)
                if long.startswith(short) or (len(short) < 5 and LCSseq.similarity(short, long) == len(short)):
                    holders, worth = self.holders[other], 0.8 if len(short) > 2 and long.startswith(short) else 0.5
                    found[index, holders] = np.maximum(found[index, holders], worth)
            found[index, self.holders.get(word, [])] = 1
        for first, stop in combinations(range(len(words) + 1), 2):  # "BPC" for "bits per character"
            if 2 <= stop - first <= 5 and (initials := "".join(w[0] for w in words[first:stop])) in self.holders:
                found[first:stop, self.holders[initials]] = 1
        return found

    def similarities(self, text: str) -> np.ndarray:
        """[phrases, MEASURES], each from 0 to 1."""
        letters, words = squashed(text), dict.fromkeys(words_of(text))
        if not letters or not self.letters:
            return np.zeros((len(self.letters), MEASURES), dtype=np.float32)
        shared = np.zeros(len(self.letters))
        for word in [word for word in words if word in self.holders]:
            shared[self.holders[word]] += self._weight(word)
        subsequence = process.cdist([letters], self.letters, scorer=LCSseq.similarity)[0]
        abbreviated = self._abbreviated([*words])
        columns = [
            process.cdist([letters], self.letters, scorer=Levenshtein.normalized_similarity)[0],
            self._longest_substring(letters) / len(letters),
            subsequence / (self.lengths + 1),
            shared / max(sum(map(self._weight, words)), 1e-9),  # the share of the text's words that the phrase has
            shared / np.maximum(self.weights, 1e-9),  # and the other way round
            abbreviated.mean(axis=0),
            abbreviated.min(axis=0),  # all words are there: "R-1" is "ROUGE-1", and "ROUGE-2" is not
        ]
        return np.stack(columns, axis=1).astype(np.float32)
