"""Reading words and their morphs, in the format of Morpho Challenge."""

import re

from cmw_keras.errors import InputError
from cmw_keras.evaluation.table import SAMPLE_LINES, Line, read_text, split_lines
from cmw_keras.files import PathLike

EMPTY_MORPH = "~"

_HEADER = re.compile(r"\W*words?\W+(?:segment|morph|analys|gold)\w*\W*", re.IGNORECASE)
# A line of the format whatever its morphs: `pony:pony_N s:+PL`, or labels alone: `pony_N +PL`.
_LABELLED = re.compile(r"[^\s_:]+\t(?:(?:[^\s:]+:\S+|[^\s:]+_[A-Za-z],?|\+[A-Z\d]+,?)(?: +|$))+")
_LABEL = re.compile(r"(?<!\\):.*")


def read_segmentations(path: PathLike, *, encoding: str = "utf-8") -> dict[str, list[list[str]]]:
    """Each word's distinct alternatives, as lists of morphs that join to the word.

    A line is a word, a tab, and its alternatives with commas between them. Labels are optional,
    and are dropped, as are empty morphs (`~`).

    Example:
        With the line `bowler<TAB>bowl:bowl_N er:er_s, bowler:bowler_N`:

        >>> read_segmentations("gold.txt")["bowler"]
        [['bowl', 'er'], ['bowler']]
    """
    return parse_segmentations(path, split_lines(read_text(path, encoding)))


def parse_segmentations(path: PathLike, lines: list[Line]) -> dict[str, list[list[str]]]:
    words: dict[str, dict[tuple[str, ...], None]] = {}
    for line in lines:
        if _HEADER.fullmatch(line.text):
            continue
        try:
            word, alternatives = _parse(line.text)
        except InputError as error:
            raise InputError(
                f"{path}: on line {line.number} ({line.text.strip()[:60]!r}), {error}. "
                "Mend the line, or start it with # if it is a note."
            ) from None
        words.setdefault(word, {}).update(dict.fromkeys(alternatives))
    if not words:
        raise InputError(f"{path} has no segmentations. Expected a word and its morphs on a line.")
    return {word: [list(morphs) for morphs in found] for word, found in words.items()}


def are_segmentations(lines: list[Line]) -> bool:
    """Whether at least half of the first lines hold a word and its morphs."""
    sample = lines[:SAMPLE_LINES]
    return 0 < len(sample) <= 2 * sum(_is_segmentation(line.text) for line in sample)


def _is_segmentation(text: str) -> bool:
    try:
        _parse(text)
    except InputError:
        return bool(_LABELLED.fullmatch(text.strip()))
    return True


def _parse(text: str) -> tuple[str, list[tuple[str, ...]]]:
    text = text.strip()
    word, *rest = re.split(r"\t" if "\t" in text else r"[\s,;]", text, maxsplit=1)
    word, analysis = _unquoted(word), _unquoted("".join(rest).strip().strip(",;"))
    if not word or not analysis:
        raise InputError("expected a word, a tab and the word's morphs")
    # In a word such as 1,000 a comma may be part of a morph.
    alternatives = re.split(r",\s" if "," in word else ",", analysis)
    return word, [_morphs(word, alternative.split()) for alternative in alternatives]


def _unquoted(cell: str) -> str:
    """Spreadsheets put quotation marks round a cell that holds a comma."""
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 2 and cell[0] == cell[-1] == '"' else cell


def _morphs(word: str, tokens: list[str]) -> tuple[str, ...]:
    if "".join(tokens) == word:  # No labels, so a colon or a tilde is part of the word.
        return tuple(tokens)
    surfaces = [_LABEL.sub("", token).replace("\\:", ":") for token in tokens]
    morphs = tuple(surface for surface in surfaces if surface not in ("", EMPTY_MORPH))
    if not morphs:
        raise InputError("an alternative has no morphs")
    if "".join(morphs) != word:
        raise InputError(f"the morphs join to {''.join(morphs)[:60]!r}, not to {word[:60]!r}")
    return morphs
