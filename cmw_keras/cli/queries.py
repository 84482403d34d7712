"""`neighbors`, `segment`, `generate` and `export`: using a trained model."""

from pathlib import Path
from typing import Annotated

import typer

from cmw_keras.cli import output
from cmw_keras.cli.inputs import ModelFile, VectorsFile, load_character_model, load_vectors
from cmw_keras.errors import InputError
from cmw_keras.files import check_writable

Words = Annotated[list[str], typer.Argument(help="One or more words.")]


def neighbors(
    model: VectorsFile,
    words: Words,
    topn: Annotated[int, typer.Option("--topn", "-n", min=1, help="How many for each.")] = 10,
    as_json: output.Json = False,
) -> None:
    """List each word's nearest words, by cosine."""
    vectors = load_vectors(model)
    nearest = {word: vectors.most_similar(word, topn=topn) for word in words}
    if as_json:
        output.show_json(nearest)
        return
    rows = [
        [word if rank == 0 else "", other, f"{cosine:.3f}"]
        for word, ranking in nearest.items()
        for rank, (other, cosine) in enumerate(ranking)
    ]
    output.show_table(["Word", "Neighbour", ">Cosine"], rows)
    for word in nearest:
        if word not in vectors:
            output.note(f"{word!r} is not in the vocabulary; its vector comes from its spelling.")


def segment(model: ModelFile, words: Words, as_json: output.Json = False) -> None:
    """Cut words into stems."""
    stems = dict(zip(words, load_character_model(model, "segment").segment(words), strict=True))
    if as_json:
        output.show_json(stems)
    else:
        output.show_table(["Word", "Stems"], [(word, " + ".join(stems[word])) for word in stems])


def generate(
    model: ModelFile,
    prompt: Annotated[str, typer.Option(help="The text to go on from.")] = "",
    length: Annotated[int, typer.Option(min=1, help="How many characters to add.")] = 450,
    temperature: Annotated[float, typer.Option(help="Lower is more predictable.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same text.")] = 0,
    as_json: output.Json = False,
) -> None:
    """Write text, one character at a time."""
    writer = load_character_model(model, "generate")
    text = writer.generate(prompt, length=length, temperature=temperature, seed=seed)
    if as_json:
        output.show_json({"prompt": prompt, "text": text})
    else:
        output.say(text)


def export(
    model: VectorsFile,
    path: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write; .gz compresses it.")
    ],
    binary: Annotated[bool, typer.Option("--binary", help="Use the binary format.")] = False,
    replace_spaces: Annotated[
        str | None, typer.Option(help="What to write for a space inside a word.")
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Write the vocabulary's vectors as a word2vec file."""
    target = check_writable(path)
    if target.suffix.lower() in (".keras", ".h5") or target.resolve() == model.resolve():
        raise InputError(f"{path} names the input, a model or a corpus. Export to another file.")
    vectors = load_vectors(model)
    vectors.save_word2vec(path, binary, replace_spaces=replace_spaces)
    facts = {"path": str(path), "words": len(vectors), "dimension": vectors.dimension}
    output.show_facts(facts | {"binary": binary}, as_json)
