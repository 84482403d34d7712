"""Our index and its peers behind one interface. Each imports its library only when it is used."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import cmw_keras as ck

TOPN = 10

Search = Callable[..., Any]


class Engine(Protocol):
    def build(self, texts: list[str], folder: Path) -> None:
        """Indexes the texts, and saves the index in an empty folder."""

    def load(self, folder: Path) -> Search:
        """Returns a function that finds one query's best documents."""


class Ours:
    def __init__(self, model: Path) -> None:
        self.model = model

    def build(self, texts: list[str], folder: Path) -> None:
        ck.TextEncoder.load(self.model).index(texts).save(folder / "docs.index")

    def load(self, folder: Path) -> Search:
        index = ck.Index.load(folder / "docs.index")
        return lambda query, **options: index.search([query], TOPN, **options)


class BM25S:
    """With English stems and stop words. A search returns the rows and their scores."""

    def __init__(self, **settings: float) -> None:
        self.settings = settings

    def build(self, texts: list[str], folder: Path) -> None:
        import bm25s

        index = bm25s.BM25(**self.settings)
        index.index(bm25s.tokenize(texts, **self._tokenizing()), show_progress=False)
        index.save(folder, show_progress=False)

    def load(self, folder: Path) -> Search:
        import bm25s

        index = bm25s.BM25.load(folder, mmap=True, show_progress=False)
        tokenizing = self._tokenizing()

        def search(query: str) -> Any:
            tokens = bm25s.tokenize(query, return_ids=False, **tokenizing)
            return index.retrieve(tokens, k=TOPN, show_progress=False, backend_selection="numpy")

        return search

    def _tokenizing(self) -> dict[str, Any]:
        import Stemmer

        return {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}


class Tantivy:
    def build(self, texts: list[str], folder: Path) -> None:
        import tantivy

        schema = tantivy.SchemaBuilder()
        schema.add_text_field("text", tokenizer_name="en_stem", index_option="freq")
        writer = tantivy.Index(schema.build(), str(folder)).writer(num_threads=1)
        for text in texts:
            writer.add_document(tantivy.Document(text=text))
        writer.commit()
        writer.wait_merging_threads()

    def load(self, folder: Path) -> Search:
        import tantivy

        index = tantivy.Index.open(str(folder))
        searcher = index.searcher()
        return lambda query: searcher.search(index.parse_query(query, ["text"]), TOPN, count=False)
