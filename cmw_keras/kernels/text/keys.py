"""A 32-bit key for each word, pair of words and character n-gram, and a table from keys to rows.

Saved classifiers rely on every detail of the hashes.
"""

from numpy import int32, ndarray, uint32, uint64

from cmw_keras.kernels.compiling import entry_point, inlined
from cmw_keras.kernels.fetching import fetch_at

KEY, ROW = 0, 1  # The columns of a table's slots. An empty slot has the row -1.
WORD_LIKE = 4  # So many characters say something of an unknown word, where fewer match by chance.

WORD, _NGRAM = uint64(0xCBF29CE484222325), uint64(0x84222325CBF29CE4)  # the starting states
_FIRST_IDEOGRAPH = 0x2E80  # From here on, one character is a word or a syllable.
_AHEAD = 16  # the keys whose slots are on their way to the cache


@inlined
def absorb(state: uint64, value: int) -> uint64:
    state = (state ^ uint64(uint32(value))) * uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> uint64(29))


@inlined
def _key(state: uint64) -> int32:
    return int32((state * uint64(0xBF58476D1CE4E5B9)) >> uint64(32))


@inlined
def pair_key(word_keys: ndarray, tokens: ndarray, first: int, gap: int) -> int32:
    """That of a text's tokens `first` and `first + gap`. Either may lie one beyond its ends."""
    left = word_keys[tokens[first]] if first >= 0 else int32(0)
    right = word_keys[tokens[first + gap]] if first + gap < len(tokens) else int32(0)
    return _key(absorb(absorb(WORD + uint64(gap), left), right))


@entry_point
def list_pairs(keys: ndarray, word_keys: ndarray, tokens: ndarray, offsets: ndarray) -> int:
    """Writes the key of every pair with a gap of 1 or 2, and returns their number."""
    count = 0
    for text in range(len(offsets) - 1):
        words = tokens[offsets[text] : offsets[text + 1]]
        for gap in range(1, 3):
            for first in range(-1, len(words) + 1 - gap):
                keys[count] = pair_key(word_keys, words, first, gap)
                count += 1
    return count


@entry_point
def cut_words(
    word_keys: ndarray,
    ngram_offsets: ndarray,
    ngram_keys: ndarray,
    telling: ndarray,
    characters: ndarray,
    spaces: ndarray,
    lengths: int,
) -> None:
    """Writes each word's key, and those of its n-grams, which include the spaces around it.

    Args:
        telling: Gets, for each n-gram, whether it is an ideograph or `WORD_LIKE` in length.
        characters: Code points. Word `i` lies between `spaces[i]` and `spaces[i + 1]`.
        lengths: Bit `n` is set if there are n-grams of length `n`. Beside those, each ideograph is
            an n-gram.
    """
    count = ngram_offsets[0] = 0
    for word in range(len(word_keys)):
        spaced, state = characters[spaces[word] : spaces[word + 1] + 1], WORD
        for first in range(len(spaced)):
            state = absorb(state, spaced[first])
            ngram, is_ideograph = _NGRAM, spaced[first] >= _FIRST_IDEOGRAPH
            wanted = lengths | 2 if is_ideograph and lengths else lengths
            for length in range(1, len(spaced) - first + 1):
                if not wanted >> length:
                    break
                ngram = absorb(ngram, spaced[first + length - 1])
                if wanted >> length & 1:
                    ngram_keys[count] = _key(ngram)
                    telling[count] = is_ideograph or length >= WORD_LIKE
                    count += 1
        word_keys[word], ngram_offsets[word + 1] = _key(state), count


@inlined
def slot_of(slots: ndarray, key: int32) -> uint32:
    """Where the key is, or would go. The slots number a power of 2, and are never all full."""
    mask = uint32(len(slots) - 1)
    slot = uint32(uint32(key) & mask)
    while slots[slot, ROW] >= 0 and slots[slot, KEY] != key:
        slot = uint32((slot + uint32(1)) & mask)
    return slot


@inlined
def fetch_slot(slots: ndarray, key: int32) -> None:
    fetch_at(slots, uint32(key) & uint32(len(slots) - 1), 0)


@entry_point
def enter_keys(slots: ndarray, keys: ndarray, first_row: int) -> None:
    """Gives the keys consecutive rows."""
    for number in range(len(keys)):
        slot = slot_of(slots, keys[number])
        slots[slot, KEY], slots[slot, ROW] = keys[number], first_row + number


@entry_point
def look_up_words(
    known: ndarray,
    word_keys: ndarray,
    ngram_offsets: ndarray,
    ngrams: ndarray,
    telling: ndarray,
    slots: ndarray,
) -> None:
    """Replaces each n-gram's key by its row, or by -1 if it is unknown.

    A word is `known` if it has a row, or one of its telling n-grams has.
    """
    for word in range(len(word_keys)):
        fetch_slot(slots, word_keys[min(word + 2, len(word_keys) - 1)])
        found = slots[slot_of(slots, word_keys[word]), ROW] >= 0
        for place in range(ngram_offsets[word], ngram_offsets[word + 1]):
            fetch_slot(slots, ngrams[min(place + _AHEAD, len(ngrams) - 1)])
            ngrams[place] = row = slots[slot_of(slots, ngrams[place]), ROW]
            found |= telling[place] & (row >= 0)
        known[word] = found
