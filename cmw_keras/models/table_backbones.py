"""The backbones of the models that end in an `Export`: one for each pooling, whatever the family.

The pooling itself decides, in `preprocess`, which rows a text uses and how much each weighs. The
graph holds the rows, and only adds them up.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Self, TypeVar

import keras
import numpy as np
from scipy import sparse

from cmw_keras import ragged
from cmw_keras.embeddings import hashing
from cmw_keras.embeddings.blocks import block_widths
from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.pooling import Pooling, Tokens
from cmw_keras.embeddings.tables import Table, row_norms
from cmw_keras.embeddings.term_sums import TermSums
from cmw_keras.embeddings.terms import count_terms
from cmw_keras.embeddings.word_means import WordMeans
from cmw_keras.errors import InputError, check_count
from cmw_keras.formats import exports
from cmw_keras.layers.backbone_rows import BalancedBlocks, TermRows, WeightedMean, WordRows
from cmw_keras.models.backbone import (
    Arrays,
    Backbone,
    Preprocessor,
    padded,
    padding_mask,
    words_in_place,
)
from cmw_keras.text import TextSettings

P = TypeVar("P", bound=Pooling)


def build_backbone(pooling: Pooling) -> Backbone:
    """A trainable copy of a pooling, whose `"pooled_output"` is what the pooling gives."""
    export = pooling.export
    if export.is_sparse:
        raise InputError(
            f"{export.name} has sparse vectors, which no backbone can hold. Use a preset with "
            "dense ones, such as cmw_joint."
        )
    name = f"{export.name}_backbone"
    if isinstance(pooling, TermSums):
        return _of_term_sums(pooling, name)
    assert isinstance(pooling, WordMeans)
    return _of_word_means(pooling, name)


def _of_word_means(pooling: WordMeans, name: str) -> Backbone:
    table = WordRows(*pooling.table.shape, name="word_table")
    table.embeddings.assign(np.asarray(pooling.table))

    kinds = {"word_ids": "int32"}
    if pooling.unseen:
        kinds |= {"lender_ids": "int32", "lender_weights": "float32", "borrowers": "int32"}
    inputs = {key: keras.Input((None,), dtype=kind, name=key) for key, kind in kinds.items()}
    sequence = table(list(inputs.values()))
    inputs["word_weights"] = keras.Input((None,), dtype="float32", name="word_weights")
    pooled = WeightedMean(name="pooled_output")([sequence, inputs["word_weights"]])

    # Of a row, the weights of unseen words depend only on its length.
    lengths = {"words": row_norms(pooling.table)[:, None]}
    options = {**pooling.export.options, "dimension": 1}
    export = dataclasses.replace(pooling.export, tables=lengths, options=options)
    preprocessor = WordPreprocessor.of(export)
    return Backbone.from_graph(inputs, sequence, pooled, preprocessor, name=name)


def _of_term_sums(pooling: TermSums, name: str) -> Backbone:
    tables, widths = pooling.export.tables, pooling.widths
    rows = np.hstack([np.asarray(tables[key]) for key in pooling.vector_tables])
    table = TermRows(len(rows), rows.shape[1], widths.hashed, name="term_table")
    table.embeddings.assign(rows)

    terms = 1 + len(pooling.terms.lengths)
    inputs = {
        key: keras.Input((None, terms), dtype=kind, name=key)
        for key, kind in {"term_ids": "int32", "token_weights": None, "text_weights": None}.items()
    }
    if widths.hashed:
        shape = (None, terms, hashing.NONZEROS)
        inputs["term_hashes"] = keras.Input(shape, dtype="int16", name="term_hashes")
    token_sums, text_sums = table(list(inputs.values()))
    blocks = partial(BalancedBlocks, list(widths), pooling.shares.tolist(), pooling.unseen_pull)
    sequence = blocks(name="token_blocks")(token_sums, inputs["term_ids"], inputs["token_weights"])
    pooled = blocks(name="pooled_output")(text_sums, inputs["term_ids"], inputs["text_weights"])

    # The weights do not depend on the rows at all.
    no_columns = dict.fromkeys(pooling.vector_tables, np.empty((len(rows), 0), np.float32))
    export = dataclasses.replace(pooling.export, tables={**tables, **no_columns})
    preprocessor = TermPreprocessor.of(export)
    return Backbone.from_graph(inputs, sequence, pooled, preprocessor, name=name)


@dataclass(frozen=True, eq=False)
class _WithoutVectors(Generic[P]):
    """What both preprocessors hold: an export without its vectors, and the pooling of that."""

    export: Export
    pooling: P

    @classmethod
    def of(cls, export: Export) -> Self:
        raise NotImplementedError

    def to_assets(self) -> dict[str, Any]:
        tables = {f"table_{name}": table for name, table in self.export.tables.items()}
        places = {name: {"array": f"table_{name}"} for name in self.export.tables}
        return exports.export_json(self.export, places) | tables

    @classmethod
    def from_assets(cls, assets: dict[str, Any]) -> Self:
        return cls.of(exports.read_export(assets, lambda place: assets[place["array"]]))


class WordPreprocessor(_WithoutVectors[WordMeans], Preprocessor, kind="word_means"):
    """Lays texts out for the backbone of a model that has one vector a word.

    | Array | Shape | Holds |
    |---|---|---|
    | `word_ids` | `[texts, tokens]` | Each token's row, or -1 |
    | `word_weights` | `[texts, tokens]` | Each word's weight in the mean, where it first occurs |
    | `lender_ids` | `[texts, lenders]` | The rows that the text's unseen words are made of |
    | `lender_weights` | `[texts, lenders]` | How much of each |
    | `borrowers` | `[texts, lenders]` | The position of the token that each is added to |
    | `padding_mask` | `[texts, tokens]` | True at tokens |

    Only a model that has vectors for unseen words has lenders.
    """

    @classmethod
    def of(cls, export: Export) -> Self:
        return cls(export, WordMeans(export))

    def __call__(
        self,
        texts: list[str | list[str]],
        *,
        sequence_length: int | None = None,
        lenders: int | None = None,
    ) -> Arrays:
        check_count("lenders", lenders, 1, optional=True)
        pooling = self.pooling
        tokens, has_word, mask = _laid_out(texts, self.export.text_settings, sequence_length)
        rows = pooling.rows(tokens.words)
        weights = np.where(rows >= 0, pooling.weights[rows], np.float32(0))
        arrays = {"word_ids": padded(rows.astype(np.int32)[tokens.ids], has_word, fill=-1)}
        if pooling.unseen:
            loans = self._loans(tokens.words, rows)
            weights[np.diff(loans.indptr) > 0] = 1
            arrays |= _lenders(loans[tokens.ids], has_word, lenders)
        # One term for each distinct word keeps the rounding error of a long text's sum small.
        bags = count_terms(tokens.ids[:, None], tokens.offsets, len(rows))
        at_firsts = np.zeros(len(tokens.ids), np.float32)
        at_firsts[tokens.offsets[bags.texts] + bags.firsts] = bags.counts * weights[bags.terms]
        return arrays | {"word_weights": padded(at_firsts, has_word), "padding_mask": mask}

    def _loans(self, words: list[str], rows: np.ndarray) -> sparse.csr_array:
        """`[words, rows]`: how much of each row an unseen word takes. Known words take none."""
        shape, unseen = (len(words), len(self.export.words)), np.flatnonzero(rows < 0)
        if not (self.pooling.unseen and len(unseen)):
            return sparse.csr_array(shape, dtype=np.float32)
        found = self.pooling.unseen.weights([words[at] for at in unseen.tolist()]).tocoo()
        found.eliminate_zeros()
        return sparse.csr_array((found.data, (unseen[found.row], found.col)), shape)


def _lenders(loans: sparse.csr_array, has_word: np.ndarray, width: int | None) -> Arrays:
    """Lists each text's loans, from `[all tokens, rows]`. A `width` keeps the heaviest."""
    entries = loans.tocoo()
    texts, positions = (axis[entries.row] for axis in np.nonzero(has_word))
    counts = np.bincount(texts, minlength=len(has_word))
    if width is None:  # A power of two, so that XLA meets few shapes.
        width = 1 << (int(counts.max(initial=1)) - 1).bit_length()
    heaviest_first = np.lexsort([-entries.data, texts])
    kept = np.minimum(counts, width)
    chosen = heaviest_first[ragged.ranges(ragged.offsets_of(counts)[:-1], kept)]
    used = padding_mask(kept.tolist(), width)
    return {
        "lender_ids": padded(entries.col[chosen].astype(np.int32), used),
        "lender_weights": padded(entries.data[chosen], used),
        "borrowers": padded(positions[chosen].astype(np.int32), used),
    }


class TermPreprocessor(_WithoutVectors[TermSums], Preprocessor, kind="term_sums"):
    """Lays texts out for the backbone of a model whose terms are words and their prefixes.

    | Array | Shape | Holds |
    |---|---|---|
    | `term_ids` | `[texts, tokens, terms]` | The rows of each token's word and prefixes, or -1 |
    | `token_weights` | The same | Each term's weight in its token's vector |
    | `text_weights` | The same | Its weight in the text's vector, where it first occurs |
    | `term_hashes` | `[texts, tokens, terms, 4]` | Its hashed columns, from 1, with their signs |
    | `padding_mask` | `[texts, tokens]` | True at tokens |
    """

    @classmethod
    def of(cls, export: Export) -> Self:
        # The pooling checks the tables' shapes. These stand-ins take no memory.
        widths = block_widths(export.options)._asdict()
        stand_ins: Mapping[str, Table] = {
            name: np.broadcast_to(np.float32(0), (len(export.tables[name]), widths[name]))
            for name in TermSums.vector_tables
        }
        whole = dataclasses.replace(export, tables={**export.tables, **stand_ins})
        return cls(export, TermSums(whole))

    def __call__(self, texts: list[str | list[str]], *, sequence_length: int | None) -> Arrays:
        tokens, has_word, mask = _laid_out(texts, self.export.text_settings, sequence_length)
        used = self.pooling.used_terms(tokens)
        terms = used.of_words[tokens.ids]  # [all tokens, terms]

        def spread(values: np.ndarray, fill: int = 0) -> np.ndarray:
            """Puts each term's value wherever the term is. A term of -1 reads the last row."""
            last = np.full((1, *values.shape[1:]), fill, values.dtype)
            return padded(np.concatenate([values, last])[terms], has_word, fill)

        firsts = tokens.offsets[used.bags.texts] + used.bags.firsts
        columns = (terms[firsts] == used.bags.terms[:, None]).argmax(axis=1)
        text_weights = np.zeros(terms.shape, np.float32)
        text_weights[firsts, columns] = used.text_weights
        rows = np.pad(used.rows, (0, len(used.hashes) - len(used.rows)), constant_values=-1)
        arrays = {
            "term_ids": spread(rows.astype(np.int32), fill=-1),
            "token_weights": spread(used.weights),
            "text_weights": padded(text_weights, has_word),
        }
        if width := self.pooling.widths.hashed:
            columns, signs = hashing.signed_columns(used.hashes, width)
            arrays["term_hashes"] = spread(((columns + 1) * signs).astype(np.int16))
        return arrays | {"padding_mask": mask}


def _laid_out(
    texts: list[str | list[str]], settings: TextSettings, sequence_length: int | None
) -> tuple[Tokens, np.ndarray, np.ndarray]:
    """The texts' words, the `[texts, tokens]` places that hold those, and the padding mask."""
    placed = [
        (settings.tokens(text) if isinstance(text, str) else words_in_place(text, settings))[
            :sequence_length
        ]
        for text in texts
    ]
    mask = padding_mask(list(map(len, placed)), sequence_length)
    has_word = padded(np.array([bool(word) for words in placed for word in words], bool), mask)
    return Tokens.of(filter(None, words) for words in placed), has_word, mask
