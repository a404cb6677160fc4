"""What ReSel knows of a candidate before any query: how it is set, how often it recurs, and whose result it seems."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from zoo.components import Component, Place
from zoo.document import Cell, Document
from zoo.text.lexical import words_of
from zoo.text.values import number_in, squashed, value

_OF_ANY, _OF_CELL, _POOLED = 21, 18, 9
COUNT = _OF_ANY + _OF_CELL + 4 * _POOLED
LOWER_IS_BETTER = re.compile(r"(?i)err|perplex|ppl|bpc|bits per|\bwer\b|loss|entropy")
_LEAD = 1500  # characters: about a title and an abstract
_OWN = re.compile(r"(?i)\b(?:we|ours?|proposed|this (?:work|paper|article|study))\b")
_CITED = re.compile(r"\bet al\b|\b(?:19|20)\d\d[a-z]?\s*[)\];]|\[\s*\d+\s*\]|(?i:baseline|human|oracle)")
_DEV = re.compile(r"(?i)\b(?:dev|valid|ablation)")
_TEST = re.compile(r"(?i)\b(?:test|state.{1,3}of.{1,3}the.{1,3}art)")


def _log(count: float) -> float:
    return math.log1p(count) / 2


def _lines(component: Component, cell: Cell) -> list[Hashable]:
    """A cell's row, its column, and all of the document's columns with the same headers."""
    column = component.name, "column", cell.column
    return [(component.name, "row", cell.row), column, squashed(" ".join(cell.column_headers)) or (*column, "alone")]


def _means(values: Tensor, keys: Sequence[Hashable]) -> Tensor:
    """[2, N, *] -> [2, N, *]: the mean of the candidates with the same key."""
    numbers: dict[Hashable, int] = {}
    group = torch.tensor([numbers.setdefault(key, len(numbers)) for key in keys], dtype=torch.long)
    return (torch.zeros_like(values).index_add(1, group, values)[:, group]) / group.bincount()[group, None]


class Traits:
    def __init__(self, document: Document, components: list[Component]):
        self.size = max(len(document.text), 1)
        prose = [component for component in components if not component.table]
        self.words = Counter(word for c in prose for word in words_of(document.text[c.start : c.end]))
        self.title, self.lead = (set(words_of(document.text[:end])) for end in (prose[0].end if prose else 0, _LEAD))
        self.tables = {c.name: number for number, c in enumerate(c for c in components if c.table)}
        self.places = [(place, component) for component in components for place in component.places]
        self.in_text: dict[float | str, list[int]] = defaultdict(list)  # where each value stands
        self.in_cells: Counter[float | str] = Counter()
        self.lines: dict[Hashable, list[float]] = defaultdict(list)  # their numbers, in order
        self.rows: Counter[str] = Counter()
        self.commonest: Counter[str] = Counter()  # how often each label's commonest value occurs
        for place, component in self.places:
            if place.cell is None:
                (found := self.in_text[value(place.text)]).append(place.start)
                self.commonest[place.label] = max(self.commonest[place.label], len(found))
                continue
            self.in_cells[value(place.text)] += 1
            self.rows[component.name] = max(self.rows[component.name], place.cell.row)
            if (number := number_in(place.text)) is not None:
                for line in _lines(component, place.cell):
                    self.lines[line].append(number)
        for numbers in self.lines.values():
            numbers.sort()
        for starts in self.in_text.values():
            starts.sort()

    def table(self, sentences: Sequence[str]) -> Tensor:
        """[2, N, T], for any query, and for one where less is better. `sentences` are the candidates', or empty."""
        own = [
            self._of_any(place, component, sentence) + self._of_cell(place, component)
            for (place, component), sentence in zip(self.places, sentences, strict=True)
        ]
        pooled = torch.tensor([[self._pooled(*place, less) for place in self.places] for less in (False, True)])
        pooled = pooled.float().reshape(2, -1, _POOLED)
        lines = [_lines(c, p.cell)[:2] if p.cell else [n, n] for n, (p, c) in enumerate(self.places)]
        keys = [row for row, _ in lines], [column for _, column in lines], [c.name for _, c in self.places]
        is_cell = torch.tensor([place.cell is not None for place, _ in self.places]).reshape(-1, 1)
        plain = torch.tensor(own, dtype=torch.float32).reshape(-1, _OF_ANY + _OF_CELL).expand(2, -1, -1)
        return torch.cat([plain, pooled, *(_means(pooled, key) * is_cell for key in keys)], dim=2)

    def _of_any(self, place: Place, component: Component, sentence: str) -> list[float]:
        recurs, cell = self.in_text.get(value(place.text), []), place.cell
        rows, columns = (" ".join(cell.row_headers), " ".join(cell.column_headers)) if cell else ("", "")
        caption = component.table.caption if component.table else component.heading
        return [
            cell is not None,
            bool(place.label),
            bool(re.search(r"\.\d", place.text)),
            _log(len(place.text.split())),
            _log(len(component.places)) / 2,
            place.start / self.size,
            len(recurs) / max(self.commonest[place.label], 1),
            _log(self.in_cells[value(place.text)]),
            *((1 - recurs[0] / self.size, recurs[-1] / self.size) if recurs else (0, 0)),
            *(bool(cue.search(sentence)) for cue in (_OWN, _CITED, _TEST)),
            *(bool(cue.search(text)) for cue in (_OWN, _CITED) for text in (rows, columns)),
            *(bool(cue.search(text)) for cue in (_DEV, _TEST) for text in (f"{rows} {columns}", caption)),
        ]

    def _of_cell(self, place: Place, component: Component) -> list[float]:
        if (cell := place.cell) is None:
            return [0] * _OF_CELL
        number, last = number_in(place.text), self.rows[component.name]
        row, column = (self.lines[line] for line in _lines(component, cell)[:2])
        return [
            number is None,
            place.text[0] in "+-−(",
            len(place.text) > 7,
            not cell.row_headers,
            not cell.column_headers,
            _log(len(place.headers)),
            "ensemble" in " ".join(place.headers).casefold(),
            cell.column == 0,
            cell.row / max(last, 1),
            cell.row == last,
            _log(len(row)),
            _log(len(column)),
            self.tables[component.name] == 0,
            self.tables[component.name] / len(self.tables),
            *_standing(number, row, less=False),
            *_standing(number, column, less=False),
        ]

    def _pooled(self, place: Place, component: Component, less: bool) -> list[float]:
        """The traits that also tell something of a cell's whole row, column and table."""
        recurs, cell = self.in_text.get(value(place.text), []), place.cell
        name = place.text if place.label else " ".join(cell.row_headers if cell else [])
        traits = [_log(len(recurs)), bool(recurs) and recurs[0] < _LEAD, *self._familiarity(name)]
        if cell is None:
            return traits + [0] * (_POOLED - len(traits))
        less = less or bool(LOWER_IS_BETTER.search(" ".join(cell.column_headers)))
        here, anywhere = (_standing(number_in(place.text), self.lines[x], less) for x in _lines(component, cell)[1:])
        return [*traits, cell.bold, *here, anywhere[0]]

    def _familiarity(self, name: str) -> list[float]:
        """A paper's own method is named in its title and its abstract, and often."""
        words = [word for word in words_of(name) if not word.isdecimal()]
        if not words:
            return [0, 0, 0]
        shares = [sum(word in part for word in words) / len(words) for part in (self.title, self.lead)]
        return [*shares, _log(min(self.words[word] for word in words))]


def _standing(number: float | None, numbers: list[float], less: bool) -> tuple[float, float]:
    """Whether a number is the best of its line, and the share of the line that it beats."""
    if number is None or len(numbers) < 2:
        return 0, 0
    beaten = len(numbers) - bisect_right(numbers, number) if less else bisect_left(numbers, number)
    return number == numbers[0 if less else -1], beaten / len(numbers)
