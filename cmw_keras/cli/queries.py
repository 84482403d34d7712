"""`neighbors`, `segment`, `generate` and `export`: using a trained model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cmw_keras as ck
from cmw_keras.cli import output
from cmw_keras.cli.inputs import (
    Encoding,
    ModelFile,
    Overwrite,
    SegmentationFile,
    VectorsFile,
    check_not_input,
    check_takes_splitter,
    load_character_model,
    load_vectors,
)
from cmw_keras.errors import InputError

if TYPE_CHECKING:
    from cmw_keras.models.cmw.running_text import Samples

Words = Annotated[list[str], typer.Argument(help="One or more words.")]


def neighbors(
    model: VectorsFile,
    words: Words,
    topn: Annotated[int, typer.Option("--topn", "-n", min=1, help="How many for each.")] = 10,
    as_json: output.Json = False,
) -> None:
    """List each word's nearest words, by cosine."""
    vectors = load_vectors(model)
    nearest = dict(zip(words, vectors.most_similar_batch(words, topn), strict=True))
    if as_json:
        output.show_json(nearest)
        return
    output.show_rankings(["Word", "Neighbour", ">Cosine"], nearest.items())
    for word in nearest:
        if word not in vectors:
            source = "its vector comes from its spelling" if nearest[word] else "no word is like it"
            output.note(f"{word!r} is not in the vocabulary; {source}.")


def segment(
    model: ModelFile,
    words: Words,
    splitter: Annotated[
        str | None,
        typer.Option(help="entropy, lexicon or supervised. By default, the model's own."),
    ] = None,
    corpus: Annotated[
        Path | None, typer.Option(help="Fit a splitter to this corpus first. It is not saved.")
    ] = None,
    segmentations: SegmentationFile = None,
    encoding: Encoding = "utf-8",
    entropies: Annotated[
        bool, typer.Option("--entropies", help="Add the entropy after each character, in nats.")
    ] = False,
    as_json: output.Json = False,
) -> None:
    """Cut words into stems."""
    if segmentations and not corpus:
        raise InputError("--segmentations needs --corpus, for the lexicon.")
    reader = load_character_model(model, "segment")
    if corpus:
        check_takes_splitter(reader)
        reader.fit_splitter(ck.Corpus.open(corpus), segmentations, encoding=encoding)
    stems = dict(zip(words, reader.segment(words, splitter=splitter), strict=True))
    if entropies:
        _show_entropies(stems, reader.entropies(list(stems)), as_json)
    elif as_json:
        output.show_json(stems)
    else:
        output.show_table(["Word", "Stems"], [(word, " + ".join(stems[word])) for word in stems])


def _show_entropies(stems: dict[str, list[str]], entropies: list[Any], as_json: bool) -> None:
    facts, rows = {}, []
    for (word, parts), nats in zip(stems.items(), entropies, strict=True):
        facts[word] = {"stems": parts, "entropies": nats.tolist()}
        letters = zip("".join(parts), nats, strict=True)
        listing = "  ".join(f"{letter} {value:.2f}" for letter, value in letters)
        rows.append((word, " + ".join(parts), listing))
    if as_json:
        output.show_json(facts)
    else:
        output.show_table(["Word", "Stems", "Entropies"], rows)


def generate(
    model: ModelFile,
    prompt: Annotated[str, typer.Option(help="The text to go on from.")] = "",
    corpus: Annotated[
        Path | None,
        typer.Option(help="Draw the prompts from this corpus, and count the words not in it."),
    ] = None,
    samples: Annotated[
        int | None, typer.Option(min=1, help="How many prompts to draw. By default, 100.")
    ] = None,
    length: Annotated[int, typer.Option(min=1, help="How many characters to add.")] = 450,
    temperature: Annotated[float, typer.Option(help="Lower is more predictable.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same text.")] = 0,
    as_json: output.Json = False,
) -> None:
    """Write text, one character at a time."""
    from cmw_keras.models.cmw.running_text import SAMPLES

    if corpus and prompt:
        raise InputError("Give --prompt, or --corpus to draw prompts from, but not both.")
    if samples and not corpus:
        raise InputError("--samples needs --corpus, to draw the prompts from.")
    writer = load_character_model(model, "generate")
    options = {"length": length, "temperature": temperature, "seed": seed}
    if corpus:
        drawn = writer.generate_from(ck.Corpus.open(corpus), samples or SAMPLES, **options)
        _show_samples(drawn, as_json)
    elif as_json:
        output.show_json({"prompt": prompt, "text": writer.generate(prompt, **options)})
    else:
        output.say(writer.generate(prompt, **options))


def _show_samples(samples: "Samples", as_json: bool) -> None:
    facts = {
        "words": len(samples.words),
        "distinct_words": samples.distinct_words,
        "new_words": len(samples.new_words),
        "new_share": samples.new_share,
    }
    if as_json:
        output.show_json({"prompts": samples.prompts, "texts": samples.texts, **facts})
    else:
        output.say("".join(f"{text}\n\n" for text in samples.texts)[:-1])
        output.show_facts(facts, as_json)


def export(
    model: VectorsFile,
    path: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write; .gz compresses it.")
    ],
    binary: Annotated[bool, typer.Option("--binary", help="Use the binary format.")] = False,
    replace_spaces: Annotated[
        str | None, typer.Option(help="What to write for a space inside a word.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: output.Json = False,
) -> None:
    """Write the vocabulary's vectors as a word2vec file."""
    from cmw_keras.files import check_output

    if path.suffix.lower() in (".keras", ".h5"):
        raise InputError(f"{path} names a model or a corpus. Export to another file.")
    check_not_input(path.expanduser(), model)
    check_output(path, "vectors", overwrite=overwrite)
    vectors = load_vectors(model)
    vectors.save_word2vec(path, binary, replace_spaces=replace_spaces)
    facts = {"path": str(path), "words": len(vectors), "dimension": vectors.dimension}
    output.show_facts(facts | {"binary": binary}, as_json)
