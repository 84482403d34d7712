"""CoNLL-U treebanks."""

from tests.corpus.readers.samples import conllu, outline


def test_conllu_keeps_syntactic_words_and_joins_roots(build):
    corpus = build(
        conllu("1-2|del|_", "1|de|0", "2|el|1", "2.1|gap|_", "3|#|0", "")
        + conllu("# newpar_block = x", "1|New York|0")
    )
    assert list(corpus.sentences()) == [["de", "el", "#"], ["New York"]]
    assert corpus.read(range(2)).heads.tolist() == [-1, 0, 0, -1]
    assert (corpus.num_documents, corpus.num_paragraphs) == (1, 1)
    assert corpus.summary()["repaired"] == {"sentences with several roots": 1}


def test_a_parser_fills_in_only_missing_trees(build):
    corpus = build(conllu("1|a|0", "2|b|1", "", "1|c|_", "2|d|_"), parser="chain")
    assert corpus.read(range(2)).heads.tolist() == [-1, 0, 1, -1]


def test_dropping_a_punctuation_root_leaves_a_tree(build):
    corpus = build(conllu("1|a|2", "2|-|0", "3|(|2", "4|b|3", "5|c|4"), punctuation=False)
    assert corpus.read(range(1)).heads.tolist() == [-1, 0, 1]


def test_a_deep_tree_is_chunked_into_trees(build):
    corpus = build(conllu(*(f"{n + 1}|w|{n}" for n in range(5000))))
    assert corpus.read(range(5)).heads.tolist() == list(range(-1, 999)) * 5


def test_conllu_plus_names_its_columns(build):
    rows = "1\t2\tCats\t*\n2\t0\tnap\t*\n"
    corpus = build(f"# global.columns = ID HEAD FORM PARSEME:MWE\n# text = Cats nap\n{rows}")
    assert (outline(corpus), corpus.read(range(1)).heads.tolist()) == ("Cats nap", [1, -1])
    assert not build("# global.columns = ID FORM\n1\tCats\n").has_trees


def test_a_paragraph_may_start_at_any_word_of_conllu(build):
    lines = conllu("1|a|0", "", "1|b|0", "2-3|del|_", "2|de|3", "3|el|1").split("\n")
    for row in 2, 3:
        lines[row] = lines[row][:-1] + "SpaceAfter=No|NewPar=Yes"
    corpus = build("\n".join(lines))
    assert outline(corpus) == "a // b // de el"
    assert corpus.read(range(3)).heads.tolist() == [-1, -1, 1, -1]
