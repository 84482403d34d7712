"""Reading words and their morphs, in the format of Morpho Challenge."""

import itertools
import re

from cmw_keras.errors import InputError
from cmw_keras.evaluation.table import SAMPLE_LINES, Line, read_text, split_cells, split_lines
from cmw_keras.files import PathLike

EMPTY_MORPH = "~"
SAMPLE_CHARACTERS = 1_000
SAMPLE_COLUMNS = 6

_NAME = r"(?:words?|(?:segment|morph|analys|gold)\w*)"
_HEADER = re.compile(rf'\W*{_NAME}["\s,;]+{_NAME}"?(?:[\t,;].*|\W*)|sep=.\W*', re.IGNORECASE)
# A line of the format whatever its morphs: `pony:pony_N s:+PL`, or labels alone: `pony_N +PL`.
_LABELLED = re.compile(r"[^\s_:]+\t(?:(?:[^\s:]+:\S+|[^\s:]+_[A-Za-z],?|\+[A-Z\d]+,?)(?: +|$))+")
_LABEL = re.compile(r"(?<!\\):.*")


def read_segmentations(path: PathLike, *, encoding: str = "utf-8") -> dict[str, list[list[str]]]:
    """Each word's distinct alternatives, as lists of morphs that join to the word.

    A line is a word, a tab, and its alternatives with commas between them. Labels are optional,
    and are dropped, as are empty morphs (`~`).

    Args:
        path: The file, compressed or not.
        encoding: That of the file.

    Example:
        With the line `bowler<TAB>bowl:bowl_N er:er_s, bowler:bowler_N`:

        >>> read_segmentations("gold.txt")["bowler"]
        [['bowl', 'er'], ['bowler']]
    """
    return parse_segmentations(path, split_lines(read_text(path, encoding)))


def parse_segmentations(path: PathLike, lines: list[Line]) -> dict[str, list[list[str]]]:
    words: dict[str, dict[tuple[str, ...], None]] = {}
    for line in lines:
        if _HEADER.fullmatch(line.text) and not _parses(line.text):
            continue
        try:
            word, alternatives = _parse(line.text)
        except InputError as error:
            if _has_other_columns(line.text):
                raise InputError(
                    f"{path}: line {line.number} ({line.text.strip()[:60]!r}) has its columns in "
                    "another order, or too many. Keep just two: the word, then its morphs."
                ) from None
            raise InputError(
                f"{path}: on line {line.number} ({line.text.strip()[:60]!r}), {error}. "
                "Mend the line, or start it with # if it is a note."
            ) from None
        words.setdefault(word, {}).update(dict.fromkeys(alternatives))
    if not words:
        raise InputError(f"{path} has no segmentations. Expected a word and its morphs on a line.")
    return {word: [list(morphs) for morphs in found] for word, found in words.items()}


def are_segmentations(lines: list[Line]) -> bool:
    """Whether at least half of the first lines hold a word and its morphs, well formed or not.

    A faulty file must fail here, with its cause, and not pass for word pairs or analogies.
    """
    sample = lines[:SAMPLE_LINES]
    return 0 < len(sample) <= 2 * sum(_resembles_segmentation(line.text) for line in sample)


def _resembles_segmentation(text: str) -> bool:
    word, _, analysis = text.strip().partition("\t")
    is_marked = analysis != "" and re.sub(r"\W", "", analysis) == word  # As in `walk + ed`.
    is_labelled = bool(_LABELLED.fullmatch(text.strip()))
    return _parses(text) or is_marked or is_labelled or _has_other_columns(text)


def _has_other_columns(text: str) -> bool:
    """Whether any cell of a line that does not parse holds the morphs of another."""
    for separator in "\t" if "\t" in text else ";,":
        cells = split_cells(text[:SAMPLE_CHARACTERS], separator)[:SAMPLE_COLUMNS]
        for word, analysis in itertools.permutations(filter(None, cells), 2):
            if _plain(word) != _plain(analysis) and _parses(f"{word}\t{analysis}"):
                return True
    return False


def _parses(text: str) -> bool:
    try:
        _parse(text)
    except InputError:
        return False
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
    if _plain("".join(morphs)) != _plain(word):
        raise InputError(f"the morphs join to {''.join(morphs)[:60]!r}, not to {word[:60]!r}")
    ends = itertools.accumulate(map(len, morphs), initial=0)
    return tuple(word[start:end] for start, end in itertools.pairwise(ends))


def _plain(text: str) -> list[str]:
    """Undoes what editors change as one types, capitals and apostrophes, letter by letter."""
    return [letter.lower() for letter in text.replace("’", "'").replace("‘", "'")]
