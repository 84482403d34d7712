import dataclasses
import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.errors import InputError
from cmw_keras.text import TextSettings, sentences
from cmw_keras.text.sentences import split_sentences
from cmw_keras.text.tokens import tokenize
from cmw_keras.text.version_1.punkt import Splitter

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
STOPS = """
    cat. Dr. no. 5 The dog J. 5. a). b". é. ) ... cat." "The (The " 3.5 a.b Dr." 55. (Dr. (1990).
    why? a?b U.S. cat.) "a".
"""


def tokens(text, **options):
    return [token for p in TextSettings(**options).split(text) for s in p for token in s]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the city's, the city’s", "the city's , the city's"),
        ("well-known U.S. 1,000.5 3.", "well - known U.S. 1,000.5 3 ."),
        ("_very_ snake_case 'tis", "_ very _ snake_case ' tis"),
        ("हिन्दी தமிழ் שָׁלוֹם می\u200cروم", "हिन्दी தமிழ் שָׁלוֹם می\u200cروم"),
        ("cafe\u0301 co\u00adop a\u00a0b c\u200bd", "café coop a b c d"),
        ("hi👩🏽\u200d🚀🇫🇷🇩🇪", "hi 👩🏽\u200d🚀 🇫🇷 🇩🇪"),
    ],
)
def test_tokens(text, expected):
    assert tokens(text) == expected.split(" ")


def test_lowercase_and_no_punctuation():
    assert tokens("“ÉTÉ” + $5 — 🙂!", lowercase=True, punctuation=False) == ["été", "5", "🙂"]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Ames met the U.S. envoy, e.g. at 3 p.m. on Monday."],
        ["She moved to the U.S.", "The rest stayed."],
        ["See No. 5 by J. S. Bach.", "I said no.", "Why?"],
        ["He said “Go.”", "We went."],
        ["你好。", "再见！"],
    ],
)
def test_sentences(expected):
    assert list(split_sentences([" ".join(expected)])) == expected


@seeded
@given(st.lists(st.sampled_from(STOPS.split()), max_size=200))
def test_the_shortcut_agrees_with_punkt(words):
    split, text = Splitter(), " ".join(words)
    assert split(text) == split.punkt.tokenize(text)


@seeded
@given(
    st.text(st.sampled_from("aB1.,'_ -\t\x00\x1f\x7f~"), max_size=200)
    | st.text(st.characters(max_codepoint=127))
)
def test_ascii_text_is_cut_as_any_other(text):
    assert [*tokenize(text), "é"] == tokenize(text + " é")


@pytest.mark.parametrize("size", [1, 7, 64, 10_000])
def test_blocks_and_pieces_do_not_move_sentences(monkeypatch, size):
    monkeypatch.setattr(sentences, "BLOCK_CHARACTERS", 100)
    expected = [f"Dr. Ames saw {'a ' * (n % 7)}cat." for n in range(60)]
    text = " ".join(expected)
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert list(split_sentences(pieces)) == expected


def test_endless_text_is_streamed():
    read = 0

    def pieces():
        nonlocal read
        for _ in range(1000):
            read += 5000
            yield "word " * 1000

    stream = split_sentences(pieces())
    assert set(next(stream).split() + next(stream).split()) == {"word"}
    assert read < 3 * sentences.BLOCK_CHARACTERS


@seeded
@given(st.text(), st.booleans())
def test_any_text_gives_normal_tokens(text, lowercase):
    found = tokens(text, lowercase=lowercase)
    assert found == tokens(unicodedata.normalize("NFD", text), lowercase=lowercase)
    assert found == [TextSettings(lowercase).normalize(token) for token in found]
    assert all(token.split() == [token] for token in found)


def test_settings_round_trip_without_the_tokenizer():
    original = TextSettings(True, False, "chain", True, str.split)
    loaded = TextSettings.from_dict(json.loads(json.dumps(original.to_dict())))
    assert loaded == original
    with pytest.raises(InputError, match="your own tokenizer"):
        loaded.split("A-b c")
    assert dataclasses.replace(loaded, tokenizer=str.split).split("A-b c") == [[["a-b", "c"]]]
