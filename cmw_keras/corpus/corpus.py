"""A tokenized corpus, streamed from one HDF5 file."""

import copy
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from cmw_keras.corpus import layout, writer
from cmw_keras.corpus.encoding import encode, encode_in_parallel
from cmw_keras.display import Table, Tabular, facts_table, reading_progress
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, atomic_write
from cmw_keras.text import Parser, TextSettings, Tokenizer
from cmw_keras.text.events import Event
from cmw_keras.text.parsing import Parsing
from cmw_keras.text.readers import FileReader, memory
from cmw_keras.text.source import find_files

Progress = Callable[[int, float], object]


@dataclass(frozen=True, eq=False)
class Passage:
    """Consecutive sentences of a corpus, as arrays.

    Attributes:
        tokens: int32 `[tokens]`, indices into `Corpus.words`.
        heads: int32 `[tokens]`, each head's index within its sentence (root -1), or None.
        offsets: int64 `[sentences + 1]`; sentence `i` is `tokens[offsets[i]:offsets[i + 1]]`.
        paragraphs: int64 `[sentences]`, the corpus-wide row of each sentence's paragraph.
        documents: int64 `[sentences]`, the same for its document.
        span: The corpus-wide rows of the sentences.
    """

    tokens: np.ndarray
    heads: np.ndarray | None
    offsets: np.ndarray
    paragraphs: np.ndarray
    documents: np.ndarray
    span: range


class Corpus(Tabular):
    """Documents of paragraphs of sentences of tokens, none empty, with optional trees.

    Make one with `build`, `from_texts`, `from_sentences` or `from_pairs`, and `open` it later.

    >>> corpus = Corpus.from_texts(["It rains. We stay in."], lowercase=True, punctuation=False)
    >>> list(corpus.sentences())
    [['it', 'rains'], ['we', 'stay', 'in']]
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self._file, self._metadata = layout.open_file(self.path)
        self._datasets = {name: self._file[name] for name in layout.DTYPES}
        self.num_documents: int = self._metadata["documents"]
        self.num_paragraphs: int = self._metadata["paragraphs"]
        self.num_sentences: int = self._metadata["sentences"]
        self.num_tokens: int = self._metadata["tokens"]
        self.has_trees: bool = self._metadata["has_trees"]
        self.has_pairs: bool = self._metadata.get("has_pairs", False)
        self.fingerprint: str = self._metadata["fingerprint"]
        self.text_settings = TextSettings.from_dict(self._metadata["text_settings"])

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Opens a corpus that was built earlier."""
        return cls(path)

    @classmethod
    def build(
        cls,
        sources: PathLike | Iterable[PathLike],
        path: PathLike | None = None,
        *,
        format: str | None = None,
        encoding: str = "utf-8",
        text_field: str = "text",
        parser: str | Parser | None = None,
        workers: int | None = None,
        tokenizer: Tokenizer | None = None,
        lowercase: bool = False,
        punctuation: bool = True,
        progress: Progress | bool | None = None,
    ) -> Self:
        """Reads files, compressed or not, into a corpus.

        Args:
            sources: A file, a folder, or a list of them. A string is always a path.
            path: Where to write. By default, a temporary file that goes with the object.
            format: A key of `cmw_keras.text.FORMATS`. By default, detected for each file.
            text_field: The key or column that holds the text in JSON Lines, CSV and TSV.
            parser: See `get_parser`. It parses the sentences that come without a tree.
                If a build to a `path` is interrupted, the same call resumes its parsing.
            workers: Processes that tokenize or parse, or CoreNLP requests. By default, one a core.
            tokenizer: Your own function from one sentence to its tokens.
            punctuation: Whether to keep it.
            progress: True shows a bar. A function is called now and then, with the tokens stored
                and the fraction of input done.
        """
        files = find_files(sources)
        if path is not None and (output := Path(path).expanduser()).is_file():
            inputs = [file for file in files if not (file.exists() and file.samefile(output))]
            # An earlier corpus may lie among its sources, but a source is never overwritten.
            if not inputs or (inputs != files and not h5py.is_hdf5(output)):
                raise InputError(f"{output} is both a source and the output. Write elsewhere.")
            files = inputs
        reader = FileReader(files, format, encoding, text_field)
        origin = str(files[0]) + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
        settings = TextSettings.from_options(lowercase, punctuation, parser, tokenizer)
        parsing = Parsing(parser, workers, path, reader.fraction_done)
        return cls._create(reader, origin, path, settings, parsing, progress)

    @classmethod
    def from_texts(
        cls,
        documents: Iterable[str],
        path: PathLike | None = None,
        *,
        labels: Iterable[object] | None = None,
        parser: str | Parser | None = None,
        workers: int | None = None,
        tokenizer: Tokenizer | None = None,
        lowercase: bool = False,
        punctuation: bool = True,
        progress: Progress | bool | None = None,
    ) -> Self:
        """Reads each string as a document, in which blank lines part the paragraphs.

        `labels` has one item a document. The other arguments are those of `build`.
        """
        items = memory.Items(documents, "documents", "['One text.', 'Another.']")
        events = memory.read_texts(items, labels)
        settings = TextSettings.from_options(lowercase, punctuation, parser, tokenizer)
        parsing = Parsing(parser, workers, path, items.fraction_done)
        return cls._create(events, "`documents`", path, settings, parsing, progress)

    @classmethod
    def from_sentences(
        cls,
        sentences: Iterable[Iterable[str]],
        path: PathLike | None = None,
        *,
        parser: str | Parser | None = None,
        workers: int | None = None,
        lowercase: bool = False,
        punctuation: bool = True,
        progress: Progress | bool | None = None,
    ) -> Self:
        """Reads token lists. The other arguments are those of `build`.

        Consecutive sentences make one document of one paragraph; an empty list ends it.
        """
        items = memory.Items(sentences, "sentences", "[['a', 'b'], ['c']]")
        events = memory.read_sentences(items)
        settings = TextSettings.from_options(lowercase, punctuation, parser, None)
        parsing = Parsing(parser, workers, path, items.fraction_done)
        return cls._create(events, "`sentences`", path, settings, parsing, progress)

    @classmethod
    def from_pairs(
        cls,
        pairs: Iterable[Iterable[str]],
        path: PathLike | None = None,
        *,
        labels: Iterable[object] | None = None,
        parser: str | Parser | None = None,
        workers: int | None = None,
        tokenizer: Tokenizer | None = None,
        lowercase: bool = False,
        punctuation: bool = True,
        progress: Progress | bool | None = None,
    ) -> Self:
        """Reads pairs of texts that belong together, such as questions and their answers.

        Pair `i` is document `i`, its sides are paragraphs `2 * i` and `2 * i + 1`, and `has_pairs`
        is true. A pair with an empty side is skipped. The arguments are those of `from_texts`.

        >>> corpus = Corpus.from_pairs([("Why?", "It rains. We stay in.")])
        >>> corpus.read(range(3)).paragraphs % 2  # each sentence's side
        array([0, 1, 1])
        """
        items = memory.Items(pairs, "pairs", "[('A question?', 'Its answer.')]")
        settings = TextSettings.from_options(lowercase, punctuation, parser, tokenizer)
        events = memory.read_pairs(items, labels, settings)
        parsing = Parsing(parser, workers, path, items.fraction_done)
        return cls._create(events, "`pairs`", path, settings, parsing, progress, has_pairs=True)

    @cached_property
    def words(self) -> list[str]:
        """Every distinct token, in order of first appearance."""
        return layout.decode_strings(self._load("words").tobytes())

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each of `words` occurs."""
        return self._load("counts")

    @cached_property
    def labels(self) -> list[str]:
        """Each document's title, id, file name or position in the input. They may repeat."""
        return layout.decode_strings(self._load("labels").tobytes())

    def summary(self) -> dict[str, Any]:
        """Sizes, settings, and what was read, skipped and repaired, ready for JSON."""
        version = int(self._file.attrs["version"])
        return {"path": str(self.path), "format_version": version, **copy.deepcopy(self._metadata)}

    def table(self) -> Table:
        hidden = ("path", "format_version", "fingerprint")
        return facts_table(
            {name: fact for name, fact in self.summary().items() if name not in hidden}
        )

    def sentences(self) -> Iterable[list[str]]:
        """The sentences as lists of str. The result can be iterated over many times."""
        return _Sentences(self)

    def spans(self, max_tokens: int) -> list[range]:
        """Ranges of sentences that cover the corpus in order.

        Each has at most `max_tokens` tokens, unless it is one longer sentence. It ends at the
        last document's end that fits, failing that a paragraph's, failing that a sentence's.
        """
        if max_tokens < 1:
            raise InputError(f"`max_tokens` must be at least 1, not {max_tokens}.")
        cuts = [0]
        while (start := cuts[-1]) < self.num_sentences:
            offsets = self._load("sentence_offsets", start, start + int(max_tokens) + 1)
            fitting = int(np.searchsorted(offsets - offsets[0], max_tokens, "right")) - 1
            stop = start + max(1, fitting)
            ends = (
                int(starts[np.searchsorted(starts, stop, "right") - 1])
                for starts in (self._document_starts, self._paragraph_starts)
            )
            cuts.append(next((end for end in ends if end > start), stop))
        return [range(start, stop) for start, stop in pairwise(cuts)]

    def read(self, span: range) -> Passage:
        """Loads a range of sentences. Safe to call from several threads."""
        if span.step != 1 or not 0 <= span.start <= span.stop <= self.num_sentences:
            raise InputError(
                f"`span` must be consecutive sentences in range({self.num_sentences}), not {span}."
            )
        offsets = self._load("sentence_offsets", span.start, span.stop + 1)
        first, last = int(offsets[0]), int(offsets[-1])
        rows = np.arange(span.start, span.stop)
        return Passage(
            tokens=self._load("tokens", first, last),
            heads=self._load("heads", first, last).astype(np.int32) if self.has_trees else None,
            offsets=offsets - first,
            paragraphs=np.searchsorted(self._paragraph_starts, rows, "right") - 1,
            documents=np.searchsorted(self._document_starts, rows, "right") - 1,
            span=span,
        )

    def units_of(self, span: range) -> dict[str, range]:
        """The rows of these sentences, and of the paragraphs and documents that hold them."""
        rows = {"sentence": span}
        for level, starts in (
            ("paragraph", self._paragraph_starts),
            ("document", self._document_starts),
        ):
            first, last = np.searchsorted(starts, [span[0], span[-1]], "right") - 1
            rows[level] = range(first, last + 1)
        return rows

    def tokens_in(self, span: range) -> int:
        first, last = (self._load("sentence_offsets", at, at + 1) for at in (span.start, span.stop))
        return int(last[0] - first[0])

    def __repr__(self) -> str:
        return (
            f"<Corpus of {self.num_documents:,} documents, {self.num_sentences:,} sentences "
            f"and {self.num_tokens:,} tokens at {self.path}>"
        )

    @cached_property
    def _paragraph_starts(self) -> np.ndarray:
        return self._load("paragraph_offsets")

    @cached_property
    def _document_starts(self) -> np.ndarray:
        return self._paragraph_starts[self._load("document_offsets")]

    def _load(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        try:
            return self._datasets[name][start:stop]
        except OSError as error:
            raise layout.damaged(self.path) from error

    @classmethod
    def _create(
        cls,
        events: Iterable[Event],
        origin: str,
        path: PathLike | None,
        settings: TextSettings,
        parsing: Parsing,
        progress: Progress | bool | None,
        has_pairs: bool = False,
    ) -> Self:
        if progress is True:
            with reading_progress("Parsed" if settings.parser else "Read") as bar:
                return cls._create(events, origin, path, settings, parsing, bar, has_pairs)

        def report(tokens: int) -> None:
            if progress:
                progress(tokens, parsing.fraction_done())

        # A parser has the cores, and a user's tokenizer might not survive the trip to another.
        if settings.parser or settings.tokenizer or parsing.workers == 1:
            chunks = encode(settings.process(events, parsing))
        else:
            chunks = encode_in_parallel(events, settings.process, parsing.workers)
        with ExitStack() as cleanup:
            if path is None:
                folder = tempfile.mkdtemp(prefix="cmw-keras-")
                cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
                path = Path(folder, "corpus.h5")
            with parsing, closing(chunks), atomic_write(path) as scratch:
                writer.write(scratch, chunks, settings, origin, report, has_pairs)
            corpus = cls(path)
            cleanup.callback(corpus._file.close)
            weakref.finalize(corpus, cleanup.pop_all().close)
        corpus.text_settings = settings  # with the tokenizer, which the file cannot hold
        if progress:
            progress(corpus.num_tokens, 1.0)
        return corpus


class _Sentences:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def __len__(self) -> int:
        return self._corpus.num_sentences

    def __iter__(self) -> Iterator[list[str]]:
        words = np.array(self._corpus.words, dtype=object)
        for span in self._corpus.spans(1 << 17):
            passage = self._corpus.read(span)
            tokens = words[passage.tokens].tolist()
            for start, stop in pairwise(passage.offsets.tolist()):
                yield tokens[start:stop]
