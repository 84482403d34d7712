"""Finding which rows of a benchmark are data, and which columns hold its words and scores."""

import re
from dataclasses import dataclass

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.evaluation.table import Row, number, plain_name

MAX_TITLE_ROWS = 10
SAMPLE_ROWS = 500

# These match the `plain_name` of a header's cell.
_WORD_NAME = re.compile(r"(?:word|term|w|sentence|sent|text)([1-4a-d])")
_ANSWER_NAME = re.compile(r"target|answer|expected")
_CATEGORY_NAME = re.compile(r"type|category|section|relation")
_SCORE_NAME = re.compile(
    r"(?:human|gold)?(?:mean|average|avg)?(?:sim|similarity|relatedness|simlex999)?(?:score|rating)?"
    r"(?:mean|average|avg)?"
)
_PART_OF_SPEECH = re.compile(r"[nvajrs]|noun|verb|adj(?:ective)?|adv(?:erb)?|(?:nn|vb|jj|rb)\w?")
_BAD_SCORE = re.compile(r"\W*\d.*|\W+|#.*|n/?a|nan|none|null|-?inf", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    rows: list[Row]  # The data, without any title or header.
    doubtful: list[Row]  # Taken for a title or header, though they might be broken data.
    words: list[int]  # Two columns for similarity, four for analogies.
    score: int | None = None
    category: int | None = None


def find_layout(rows: list[Row], score_column: str | int | None) -> Layout:
    text, numeric = _column_types(rows)
    if len(text) < (2 if numeric else 4):
        raise InputError(
            "Expected two words and a score, the four words of an analogy, or a word and morphs "
            "that join to it, on each line. "
            + (f"The last is {rows[-1]}." if rows else "There are no such lines.")
        )
    header, rows, doubtful = _split_header(rows, text, numeric)
    names = [plain_name(cell) for cell in header.cells] if header else []
    width = max(text + numeric) + 1
    scores = [column for column in numeric if column > text[0] or not _is_index(rows, column)]
    if len(names) == width - 1 and 0 in set(numeric) - set(scores):
        names.insert(0, "")  # R leaves its row numbers unnamed.
    if names[:2] == ["word", "1"]:
        names = []  # Spaces separate the cells, so these names have fallen apart.

    named = {column: name for column, name in enumerate(names) if column in text}
    words = [column for column in named if _WORD_NAME.fullmatch(named[column])]
    words.sort(key=lambda column: named[column][-1])
    words += [column for column in named if _ANSWER_NAME.fullmatch(named[column])]
    if len(words) == 4 or (not scores and len(text) >= 4):
        words, category = _analogy_columns(rows, text, named, words)
        _check_width(rows, max(width, len(names)))
        return Layout(rows, doubtful, words, category=category)
    if len(words) != 2:
        candidates = [column for column in text if named.get(column) != "pos"]
        words = _pair_columns(rows, candidates, scores or numeric)
    if all(_holds_sentences(rows, column) for column in words):  # whose ids may be in any column
        scores = [column for column in scores if not _is_index(rows, column)] or scores
    score = _score_column(rows, scores or numeric, names, score_column)
    if score + 1 in (len(names), width):  # Otherwise raters or notes follow, and may be ragged.
        _check_width(rows, max(score + 1, len(names)))
    return Layout(rows, doubtful, words, score=score)


def _check_width(rows: list[Row], width: int) -> None:
    for row in rows:
        if len(row.cells) > width and not row[width].startswith("#"):
            raise InputError(
                f"There are {len(row.cells)} cells on {row}, but {width} columns. If a cell holds "
                "a comma or a space, separate the cells with tabs."
            )


def _column_types(rows: list[Row]) -> tuple[list[int], list[int]]:
    """The columns in which most rows have text, and those in which most have a number."""
    sample = [row for row in rows[:SAMPLE_ROWS] if len(row.cells) >= 3]
    text: list[int] = []
    numeric: list[int] = []
    for column in range(max((len(row.cells) for row in sample), default=0)):
        cells = [row[column] for row in sample if row[column]]
        if 2 * len(cells) >= len(sample):
            numbers = sum(number(cell) is not None for cell in cells)
            (numeric if 2 * numbers >= len(cells) else text).append(column)
    return text, numeric


def _split_header(
    rows: list[Row], text: list[int], numeric: list[int]
) -> tuple[Row | None, list[Row], list[Row]]:
    """The header, the data, and the rows left out above them that might have been data."""
    top = rows[: MAX_TITLE_ROWS + 1]
    start = next((i for i, row in enumerate(top) if _is_data(row, text, numeric)), len(top))
    named = next((i for i, row in enumerate(top[: start + 1]) if _is_header(row, text)), None)
    if named is not None:
        header: Row | None = rows[named]
        data, doubtful = rows[named + 1 :], []
    else:
        while 0 < start < len(top) and numeric and _lacks_its_score(top[start - 1], text, numeric):
            start -= 1
        header = next((row for row in reversed(rows[:start]) if len(row.cells) >= 3), None)
        data, doubtful = rows[start:], [row for row in rows[:start] if len(row.cells) > 1]
    data = [row for row in data if not header or row.cells != header.cells]
    if not data or (named is None and start == len(top)):
        raise InputError(f"The first {len(top)} line(s) lead to no word pair or analogy.")
    return header, data, doubtful


def _is_header(row: Row, text: list[int]) -> bool:
    names = [plain_name(cell) for cell in row.cells]
    return (
        sum(bool(_WORD_NAME.fullmatch(name)) for name in names) >= 2
        or names[:4] == ["word", "1", "word", "2"]
        or [plain_name(row[column]) for column in text][:4] == [*"abcd"]
    )


def _is_data(row: Row, text: list[int], numeric: list[int]) -> bool:
    if row.section:
        return True
    if not numeric:
        return sum(bool(row[column]) for column in text) >= 4 and not row[text[-1] + 1]
    # A first row with a broken score is data too, so that it is reported and not dropped.
    return _has_words(row, text) and bool(_BAD_SCORE.fullmatch(row[numeric[0]]))


def _has_words(row: Row, text: list[int]) -> bool:
    return all(row[column] and number(row[column]) is None for column in text[:2])


def _lacks_its_score(row: Row, text: list[int], numeric: list[int]) -> bool:
    """Where spaces part the cells, a note that follows the empty score has moved into its place."""
    moved = text[-1] > numeric[0] and len(row.cells) == text[-1]
    return _has_words(row, text) and (moved or not row[numeric[0]])


def _is_index(rows: list[Row], column: int) -> bool:
    labels = [row[column].rstrip(".") for row in rows]
    return all(label.isdigit() for label in labels) and 2 * len(set(labels)) > len(labels)


def _pair_columns(rows: list[Row], text: list[int], scores: list[int]) -> list[int]:
    words = text if len(text) == 2 else [column for column in text if _holds_words(rows, column)]
    sentences = [column for column in text if _holds_sentences(rows, column)]
    if len(sentences) == 2 and sum(not _holds_labels(rows, column) for column in words) < 2:
        return sentences  # Beside two columns of words, they would be those words' contexts.
    if len(words) > 2 and scores:  # Text after the scores is a note, such as the relation.
        words = [column for column in words if column < scores[-1]]
        words = words if len(words) == 2 else [column for column in words if column < scores[0]]
    if len(words) != 2:
        raise InputError(
            "Cannot tell which columns hold the words. Add a header that calls them word1 and "
            "word2, or word1 to word4 for analogies."
        )
    return words


def _holds_words(rows: list[Row], column: int) -> bool:
    """Whether a column holds words, and not parts of speech or sentences of context."""
    cells = [row[column].lower() for row in rows[:SAMPLE_ROWS]]
    return not _holds_sentences(rows, column) and not all(map(_PART_OF_SPEECH.fullmatch, cells))


def _holds_sentences(rows: list[Row], column: int) -> bool:
    return bool(np.median([row[column].count(" ") for row in rows[:SAMPLE_ROWS]]) >= 3)


def _holds_labels(rows: list[Row], column: int) -> bool:
    """Whether a column holds a few values that repeat, such as a genre."""
    return 4 * len({row[column] for row in rows}) <= len(rows)


def _analogy_columns(
    rows: list[Row], text: list[int], names: dict[int, str], words: list[int]
) -> tuple[list[int], int | None]:
    """The columns of the four words, and of the category if there is one."""
    category = next((c for c in names if _CATEGORY_NAME.fullmatch(names[c])), None)
    if len(words) != 4:
        if category is None and len(text) == 5:
            first, *middle, last = [len({row[column] for row in rows}) for column in text]
            if first != last and min(first, last) <= min(middle):
                category = text[0] if first < last else text[-1]
        words = [column for column in text if column != category]
    if len(words) != 4:
        raise InputError(
            "Cannot tell which columns hold the analogies. Add a header that calls them word1 to "
            "word4, and any column of categories, category."
        )
    return words, category


def _score_column(
    rows: list[Row], candidates: list[int], names: list[str], choice: str | int | None
) -> int:
    labels = {column: names[column] if column < len(names) else "" for column in candidates}
    if choice is not None:
        chosen = [column for column in candidates if str(column + 1) == str(choice)]
        chosen = chosen or [c for c, name in labels.items() if name == plain_name(str(choice))]
    elif len(candidates) == 1:
        chosen = candidates
    else:
        chosen = [column for column, name in labels.items() if name and _SCORE_NAME.fullmatch(name)]
        if len(chosen) != 1:
            chosen = [column for column in candidates if _is_mean(rows, column, candidates)]
    if len(chosen) == 1:
        return chosen[0]
    listing = ", ".join(f"{c + 1} ({name})" if name else f"{c + 1}" for c, name in labels.items())
    problem = "The score column is ambiguous" if choice is None else f"{choice!r} is not a choice"
    raise InputError(
        f"{problem}: there are numbers in columns {listing or 'none'}. "
        "Give the score's number or name as score_column= (--score-column)."
    )


def _is_mean(rows: list[Row], column: int, candidates: list[int]) -> bool:
    """Whether the first or last numeric column sums up the raters in the others."""
    if len(candidates) < 3 or column not in (candidates[0], candidates[-1]):
        return False
    equal, between, fractions = [], [], False
    for row in rows[:SAMPLE_ROWS]:
        cells = row.cells[candidates[0] : column] or row.cells[column + 1 :]
        value, raters = number(row[column]), [x for x in map(number, cells) if x is not None]
        if value is not None and raters:
            equal.append(abs(value - sum(raters) / len(raters)) < 0.051)
            between.append(min(raters) <= value <= max(raters) and not any(x % 1 for x in raters))
            fractions = fractions or value % 1 != 0
    # Rare Words lists raters that its mean leaves out, so its mean only lies among theirs.
    return bool(equal) and (all(equal) or (fractions and sum(between) > 0.95 * len(between)))
