import contextlib
import gzip
import itertools
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cmw_keras.errors import InputError
from cmw_keras.evaluation import read_benchmark, read_segmentations

CLEAN = (
    "kettles\tkettle:kettle_N s:+PL\n"
    "rower's\trow:row_V er:er_s 's:+GEN, rower:rower_N 's:+GEN\n"
    "oxen-led\toxen:ox_N ~:+PL -:~ led:lead_V ~:+PAST\n"
    "cafés\tcafé:café_N s:+PL, café:café_V s:+3SG\n"
)
GOLD = {
    "kettles": [["kettle", "s"]],
    "rower's": [["row", "er", "'s"], ["rower", "'s"]],
    "oxen-led": [["oxen", "-", "led"]],
    "cafés": [["café", "s"]],
}


def cells(template):
    return "".join(template.format(*line.split("\t")) + "\n" for line in CLEAN.splitlines())


LAYOUTS = {
    "clean": CLEAN,
    "no labels": "".join(f"{w}\t{', '.join(map(' '.join, GOLD[w]))}\n" for w in GOLD),
    "a line for each alternative": "".join(f"{w}\t{' '.join(m)}\n" for w in GOLD for m in GOLD[w]),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").strip(),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "spaces": cells("  {}   {} "),
    "commas": "sep=,\n" + cells('{},"{}",,'),
    "semicolons": cells('"{}";"{}"'),
    "spreadsheet tabs": cells('{}\t"{}"\t\t') + "\t\t\n",
    "header and notes": "# Gold\n\nWord\tSegmentation\n" + CLEAN,
    "compressed": gzip.compress(CLEAN.encode()),
}
seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


@pytest.fixture
def write(tmp_path):
    def write(data):
        (tmp_path / "gold.txt").write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / "gold.txt"

    return write


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_words(write, layout):
    path = write(LAYOUTS[layout])
    assert read_segmentations(path) == GOLD
    assert read_benchmark(path).segmentations == list(GOLD.values())


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("oar\toar\t10\npot\tpot\t10\n", "similarity"),
        ("oar\tOar\t10\n", "similarity"),
        ("oar_N\tpot_N\t1\n", "similarity"),
        ("put\tput cut cut\n", "analogy"),
        ("big_A\tbigger_A wet_A wetter_A\n", "analogy"),
        ("unlocked\tun lock ed\n", "segmentation"),
    ],
)
def test_the_kinds_are_told_apart(write, text, kind):
    assert read_benchmark(write(text)).kind == kind


@pytest.mark.parametrize("morphs", ["un_p tie_V +PAST", "un:un_p tie:tie_V ed:+PAST", "un + tied"])
def test_analyses_that_are_not_the_word_in_pieces_are_not_taken_for_analogies(write, morphs):
    with pytest.raises(InputError, match=r"line 1 .*not to 'untied'"):
        read_benchmark(write(f"untied\t{morphs}\n"))


def test_morphs_take_the_capitals_and_apostrophes_of_their_word(write):
    gold = read_segmentations(write("Cat’s\tcat 's\ndog's\tDog:dog_N ‘s:+GEN\n"))
    assert gold == {"Cat’s": [["Cat", "’s"]], "dog's": [["dog", "'s"]]}


@pytest.mark.parametrize("template", ["{0}\t{1}\t7", '7,{0},"{1}"', "{1}\t{0}", "{0};{1};a note"])
def test_other_columns_are_not_taken_for_word_pairs(write, template):
    lines = [template.format(word, " ".join(GOLD[word][0])) for word in GOLD]
    with pytest.raises(InputError, match=r"line 1 .*Keep just two"):
        read_benchmark(write("\n".join(lines)))


def test_marks_of_the_format_can_be_part_of_a_word(write):
    text = "1,000s\t1,000 s, 1,000s\nEU:n\tEU:EU \\:n:+GEN\n3:1\t3 : 1\nword\tword\n"
    assert read_segmentations(write(text)) == {
        "1,000s": [["1,000", "s"], ["1,000s"]],
        "EU:n": [["EU", ":n"]],
        "3:1": [["3", ":", "1"]],
        "word": [["word"]],
    }


def test_another_encoding_is_named(write):
    path = write(CLEAN.encode("latin-1"))
    with pytest.raises(InputError, match="encoding"):
        read_segmentations(path)
    assert read_segmentations(path, encoding="latin-1") == GOLD


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "no segmentations"),
        (CLEAN + "oars\n", "line 5 .*a word, a tab"),
        (CLEAN + "ponies\tpony s\n", "line 5 .*join to 'ponys', not to 'ponies'"),
        (CLEAN + "oars\toar s, ~:+PL\n", "line 5 .*no morphs"),
        ("word,morphs,count\noars,oar s,7\n", "line 2 .*Keep just two"),
        ("morphs,word\noar s,oars\n", "line 2 .*Keep just two"),
        ("My gold standard\n" + CLEAN, "line 1 .*start it with #"),
    ],
)
def test_a_broken_line_is_named(write, text, message):
    with pytest.raises(InputError, match=message):
        read_segmentations(write(text))


@st.composite
def entries(draw):
    word = draw(st.text("abÉß'-", min_size=1, max_size=8).filter(lambda text: text.strip("-")))
    cuts = st.sets(st.integers(0, len(word))).map(lambda found: sorted({0, len(word), *found}))
    ends = draw(st.lists(cuts, min_size=1, max_size=3, unique_by=tuple))
    return word, [[word[a:b] for a, b in itertools.pairwise(each)] for each in ends]


@seeded
@given(
    st.lists(entries(), min_size=1, max_size=5).map(dict),
    st.sampled_from(["{}", "{}:x_N", "{}:~", "{}:+PL ~:+GEN"]),
    st.sampled_from(["{}\t{}\n", "{} {}\r\n", '"{}","{}"\n', "{};{};\n\n"]),
)
def test_what_is_written_is_read(write, gold, morph, line):
    text = "".join(
        line.format(word, ", ".join(" ".join(map(morph.format, each)) for each in alternatives))
        for word, alternatives in gold.items()
    )
    assert read_segmentations(write(text)) == gold


@seeded
@given(st.integers(0, len(CLEAN)), st.integers(0, 5), st.text('a \t\n,;:~"\\#', max_size=4))
def test_a_damaged_file_is_refused_or_has_morphs_that_join(write, start, length, noise):
    with contextlib.suppress(InputError):
        gold = read_segmentations(write(CLEAN[:start] + noise + CLEAN[start + length :]))
        for word, alternatives in gold.items():
            assert alternatives and all(all(m) and "".join(m) == word for m in alternatives)
