"""Where sentences start, by rules that know "E. coli", "p < 0.05", "et al." and "vs."."""

import regex

from zoo.document import Document

_SHORT = r"(?i:vs|al|e\.g|i\.e|cf|ca|approx|resp|incl|figs?|eq|refs?|vol|dr|prof|st|spp?|ssp|subsp|var|[ip]\.[cmopv])"
_SPECIES = r"(?:Typhi|Paratyphi|Enteritidis|Infantis|Coli|Pylori|Diff|Aureus|Albicans|Elegans|Pneumoniae|\p{Lu}\.)"
_OPENERS = r"(?:The|This|These|Those|There|Their|We|Our|It|In|An?|All|To|For|Of|However|Here|[A-Z ]{5,}:)"
_BOUNDARY = regex.compile(
    rf"""
    (?<!\b{_SHORT}) (?!(?<=\b[Nn]os?|\bpp?)\.\s+\d)
    (?!(?<=\b\p{{Lu}})\.\s+{_SPECIES})  # S. Typhimurium, but "vitamin D. Levels"
    (?: (?<!\b\p{{Lu}}\.\ ?\p{{Lu}}) | (?=\.\s+{_OPENERS}(?!\w)) )  # the U.S. Army
    [.?!] ["”')\]]? \s+
    (?=[\p{{Lu}}<(\["“\d] | \p{{Ll}}{{1,3}}[\p{{Lu}}\d])  # also mRNA and p53
    | \n\s*\n\s*
    """,
    regex.VERBOSE,
)


def sentence_starts(document: Document) -> list[int]:
    """Offsets, in order. Each segment starts a sentence too."""
    found = [match.end() for match in _BOUNDARY.finditer(document.text)]
    return sorted({0, *found, *(segment.start for segment in document.segments)})
