"""Warnings about a corpus that was built without fault, but is probably not what was meant."""

from collections.abc import Iterator

import regex

from cmw_keras.corpus.stored import StoredCorpus

_IDEOGRAPHIC = r"[\p{Han}\p{Hiragana}\p{Katakana}ー]"
_SOUTHEAST_ASIAN = r"\p{Line_Break=Complex_Context}"  # Thai, Lao, Khmer, Burmese and others
_UNSPACED = regex.compile(f"{_IDEOGRAPHIC}|{_SOUTHEAST_ASIAN}")
_CLAUSE = regex.compile(f"{_IDEOGRAPHIC}{{5}}|{_SOUTHEAST_ASIAN}{{12}}")  # Few words are so long.
_FORMATS_OF_ROWS = {"jsonl", "csv", "tsv", "tsv-unquoted", "document-lines"}


def advice(corpus: StoredCorpus) -> Iterator[str]:
    summary, settings = corpus.summary(), corpus.text_settings
    counts = dict(zip(corpus.words, corpus.counts.tolist(), strict=True))
    of_rows = _FORMATS_OF_ROWS & set(summary["files"]) or not summary["files"]
    if of_rows and (empty := summary["skipped"].get("empty documents")):
        what = "pairs have a side with" if corpus.has_pairs else "documents have"
        yield (
            f"{empty:,} of {empty + corpus.num_documents:,} {what} no words and were skipped, so "
            "the corpus's rows are not the input's. Join them by label: `corpus.labels` has each "
            "row's label, which by default is its position in the input."
        )
    spaced = [word for word in counts if " " in word]
    if 2 * sum(map(counts.__getitem__, spaced)) > corpus.num_tokens:
        yield (
            f"Most tokens hold spaces, such as {spaced[0]!r:.60}, and each became one word. Split "
            "each sentence into tokens, or give raw text to Corpus.from_texts."
        )
    if not (settings.custom_tokenizer or summary["given_tokens"]) and (clause := _clause(counts)):
        yield (
            f"The text has no spaces between words, so whole clauses became words, such as "
            f"{clause!r:.30}. Give Corpus.build a tokenizer: tokenizer=jieba.lcut for Chinese, "
            "tokenizer=lambda s: list(janome_tokenizer.tokenize(s, wakati=True)) for Japanese, "
            "tokenizer=pythainlp.word_tokenize for Thai, or tokenizer=list for single characters."
        )
    if settings.lowercase and settings.language is None:
        dotless = sum(count for word, count in counts.items() if "ı" in word)
        if dotless > 0.05 * corpus.num_tokens:
            yield (
                "The text looks Turkish or Azerbaijani, where the lower case of I is ı, but each I "
                "became i. Give language='tr' or 'az' (--language)."
            )


def _clause(counts: dict[str, int]) -> str | None:
    """A clause that became a word, if a notable share of the text did."""
    unspaced = [word for word in counts if not word.isascii() and _UNSPACED.search(word)]
    clauses = list(filter(_CLAUSE.search, unspaced))
    if not clauses:
        return None
    in_clauses, in_script, in_all = (
        sum(len(word) * counts[word] for word in words) for words in (clauses, unspaced, counts)
    )
    return clauses[0] if in_clauses > 0.3 * in_script and in_clauses > 0.02 * in_all else None
