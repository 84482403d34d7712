"""The ways to make a corpus."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Self

from cmw_keras.corpus import rewriting, writer
from cmw_keras.corpus.advice import advice, joined_lines, repeated_labels
from cmw_keras.corpus.building import Build, Input, Progress
from cmw_keras.corpus.encoding import encode
from cmw_keras.corpus.stored import StoredCorpus, close_readers_of
from cmw_keras.corpus.writer import Origin
from cmw_keras.display import reading_progress
from cmw_keras.errors import warn
from cmw_keras.files import PathLike, TemporaryFolder, atomic_write, check_output
from cmw_keras.text import Parser, TextSettings, Tokenizer
from cmw_keras.text.fields import Fields
from cmw_keras.text.readers import FileReader, memory
from cmw_keras.text.source import find_files, without_output

_CAN_REPLACE_OPEN_FILES = os.name != "nt"


class Corpus(StoredCorpus):
    """Documents of paragraphs of sentences of tokens, none empty, with optional trees.

    Make one with `build`, `from_texts`, `from_sentences` or `from_pairs`, and `open` it later.

    Attributes:
        path: Its HDF5 file.
        num_documents: How many documents it has.
        num_paragraphs: How many paragraphs.
        num_sentences: How many sentences.
        num_tokens: How many tokens.
        has_trees: Whether each sentence has a dependency tree.
        has_pairs: Whether it came from `from_pairs`.
        fingerprint: A hash of its contents, by which a model knows its own corpus.
        text_settings: How it was tokenized.

    >>> corpus = Corpus.from_texts(["It rains. We stay in."], lowercase=True, punctuation=False)
    >>> list(corpus.sentences())
    [['it', 'rains'], ['we', 'stay', 'in']]
    """

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Opens a corpus that was built earlier.

        Args:
            path: The file that `build` or another maker wrote.

        Raises:
            InputError: It is missing, damaged, of another kind or of a later version.
        """
        return cls(path)

    @classmethod
    def build(
        cls,
        sources: PathLike | Iterable[PathLike],
        path: PathLike | None = None,
        *,
        format: str | None = None,
        encoding: str = "utf-8",
        text_field: str | Sequence[str] = "text",
        label_field: str | None = None,
        class_field: str | None = None,
        parser: str | Parser | None = None,
        workers: int | None = None,
        tokenizer: Tokenizer | None = None,
        lowercase: bool = False,
        punctuation: bool = True,
        language: str | None = None,
        phrases: bool | float = False,
        overwrite: bool = False,
        progress: Progress | bool | None = None,
    ) -> Self:
        """Reads files, compressed or not, into a corpus.

        Args:
            sources: A file, a folder, or a list of them. A string is always a path. Pipes work too,
                and `"-"` is standard input.
            path: Where to write. By default, a temporary file that goes with the object.
            format: A key of `cmw_keras.text.FORMATS`. By default, detected for each file.
            encoding: That of every file. It is never guessed.
            text_field: The key or column that holds the text in JSON, CSV and TSV, or a list
                of them, each of which starts a paragraph.
            label_field: The one that holds the label, which names the document. By default
                `title`, or else `id` or `_id`.
            class_field: The one that holds its class or list of classes, for a classifier.
                fastText's `__label__` lines need none.
            parser: See `get_parser`. It parses the sentences that come without a tree. If a build
                to a `path` is interrupted, the same call resumes its parsing.
            workers: Processes that tokenize or parse, or CoreNLP requests. By default, one a core.
            tokenizer: Your own function from one sentence to its tokens.
            lowercase: Whether to lower-case the tokens. A model then does the same to its queries.
            punctuation: Whether to keep tokens that are only punctuation.
            language: An ISO 639 code such as `"tr"`, for lower-casing and sentence splitting.
            phrases: True joins collocations such as `new_york`. A number between 0 and 1 is the
                least normalized PMI of a phrase, in place of 0.5.
            overwrite: Whether to replace a file at `path` that is not a corpus.
            progress: True shows a bar. A function is called now and then, with the tokens stored
                and the fraction of input done.
        """
        files = without_output(find_files(sources), path)
        reader = FileReader(files, format, encoding, Fields(text_field, label_field, class_field))
        name = str(files[0].path) + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
        source = Input(reader, reader.fraction_done, Origin(name))
        settings = TextSettings.from_options(lowercase, punctuation, parser, tokenizer, language)
        build = Build(source, settings, path, parser, workers, phrases)
        corpus = cls._create(build, path, overwrite, progress)
        if format is None and (warning := joined_lines(corpus)):
            warn(warning)
        if label_field is None and (warning := repeated_labels(corpus.labels)):
            warn(warning)
        return corpus

    @classmethod
    def from_texts(
        cls,
        documents: Iterable[str | None],
        path: PathLike | None = None,
        *,
        labels: Iterable[object] | None = None,
        classes: Iterable[object] | None = None,
        parser: str | Parser | None = None,
        workers: int | None = None,
        tokenizer: Tokenizer | None = None,
        lowercase: bool = False,
        punctuation: bool = True,
        language: str | None = None,
        phrases: bool | float = False,
        overwrite: bool = False,
        progress: Progress | bool | None = None,
    ) -> Self:
        """Reads each string as a document, in which blank lines part the paragraphs.

        The arguments that are not listed here are those of `build`.

        Args:
            documents: A list, a generator or a pandas column of strings. A missing one is empty.
            path: Where to write. By default, a temporary file that goes with the object.
            labels: One for each document, kept as text. By default, the positions.
            classes: For each document, a class or a list of them: strings, numbers or booleans.
                A missing value means that it has none.
        """
        items = memory.Items(documents, "documents", "['One text.', 'Another.']")
        events = memory.read_texts(items, labels, classes)
        settings = TextSettings.from_options(lowercase, punctuation, parser, tokenizer, language)
        source = Input(events, items.fraction_done, Origin("`documents`"))
        build = Build(source, settings, path, parser, workers, phrases)
        return cls._create(build, path, overwrite, progress)

    @classmethod
    def from_sentences(
        cls,
        sentences: Iterable[Iterable[str | int]],
        path: PathLike | None = None,
        *,
        parser: str | Parser | None = None,
        workers: int | None = None,
        lowercase: bool = False,
        punctuation: bool = True,
        language: str | None = None,
        phrases: bool | float = False,
        overwrite: bool = False,
        progress: Progress | bool | None = None,
    ) -> Self:
        """Reads text that is tokenized already.

        Consecutive sentences make one document of one paragraph; an empty list ends it. The
        arguments that are not listed here are those of `build`.

        Args:
            sentences: Lists of strings or of integers, or a 2-D array of integers. An integer's
                word is its digits. They are read once, so a generator will do.
            path: Where to write. By default, a temporary file that goes with the object.
        """
        items = memory.Items(sentences, "sentences", "[['a', 'b'], ['c']]")
        events = memory.read_sentences(items)
        settings = TextSettings.from_options(lowercase, punctuation, parser, None, language)
        source = Input(events, items.fraction_done, Origin("`sentences`", given_tokens=True))
        build = Build(source, settings, path, parser, workers, phrases)
        return cls._create(build, path, overwrite, progress)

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
        language: str | None = None,
        phrases: bool | float = False,
        overwrite: bool = False,
        progress: Progress | bool | None = None,
    ) -> Self:
        """Reads pairs of texts that belong together, such as questions and their answers.

        Pair `i` is document `i`, its sides are paragraphs `2 * i` and `2 * i + 1`, and `has_pairs`
        is true. A pair with an empty side is skipped. The arguments that are not listed here are
        those of `build`.

        Args:
            pairs: Two strings each.
            path: Where to write. By default, a temporary file that goes with the object.
            labels: One for each pair. By default, the positions.

        >>> corpus = Corpus.from_pairs([("Why?", "It rains. We stay in.")])
        >>> corpus.read(range(3)).paragraphs % 2  # each sentence's side
        array([0, 1, 1])
        """
        items = memory.Items(pairs, "pairs", "[('A question?', 'Its answer.')]")
        settings = TextSettings.from_options(lowercase, punctuation, parser, tokenizer, language)
        events = memory.read_pairs(items, labels, settings.has_words)
        source = Input(events, items.fraction_done, Origin("`pairs`", has_pairs=True))
        build = Build(source, settings, path, parser, workers, phrases)
        return cls._create(build, path, overwrite, progress)

    def respelled(self, settings: TextSettings) -> Self:
        """The corpus in the words of a model that was made with other settings.

        It has the model's casing, rules and phrases, and this corpus's sentences and fingerprint.
        If any word changes, it is a temporary copy without trees, which is kept for the next call.

        Args:
            settings: The model's `text_settings`.
        """
        if settings == self.text_settings:
            return self
        if settings not in self._respelled:
            self._respelled.clear()
            self._respelled[settings] = self._respell(settings)
        return self._respelled[settings] or self

    def close(self) -> None:
        """Closes the file, and deletes it if it is temporary. So does the end of a `with` block."""
        self._respelled.clear()
        super().close()

    @cached_property
    def _respelled(self) -> dict[TextSettings, Self | None]:
        return {}

    def _respell(self, settings: TextSettings) -> Self | None:
        spellings = rewriting.renormalized_words(self, settings)
        if not settings.phrases and all(new == [old] for old, new in spellings.items()):
            return None
        folder = TemporaryFolder()
        path = folder.path / "corpus.h5"
        chunks = encode(rewriting.renormalized(self, spellings, settings))
        origin = Origin(str(self.path), self.has_pairs, given_tokens=True)
        writer.write(path, chunks, settings, origin)
        return self._reopen(path, self.fingerprint, settings, folder)

    @classmethod
    def _create(
        cls, build: Build, path: PathLike | None, overwrite: bool, progress: Progress | bool | None
    ) -> Self:
        folder = None
        with ExitStack() as stack:
            if path is None:
                folder = stack.enter_context(TemporaryFolder().removed_on_error())
                path = folder.path / "corpus.h5"
            path = check_output(path, "corpus", overwrite=overwrite)
            if progress is True:
                verb = "Parsed" if build.settings.parser else "Read"
                progress = stack.enter_context(reading_progress(verb))
            with build.parsing, atomic_write(path) as scratch:
                build.write(scratch, progress or None)
                if not _CAN_REPLACE_OPEN_FILES:
                    close_readers_of(path)
            corpus = cls(path)
            corpus._folder = folder
            corpus.text_settings = build.settings  # with the tokenizer, which the file cannot hold
            if progress:
                progress(corpus.num_tokens, 1.0)
        for warning in advice(corpus):
            warn(warning)
        return corpus
