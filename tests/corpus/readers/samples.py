"""A small file of each format, the ways to save one, and how a test sees a corpus."""

import bz2
import gzip
import lzma
import unicodedata

from hypothesis import HealthCheck, settings

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=12,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def outline(corpus):
    """The corpus as a string: / ends a sentence, // a paragraph and /// a document."""
    passage = corpus.read(range(corpus.num_sentences))
    text = ""
    for row, sentence in enumerate(corpus.sentences()):
        if row:
            new = [
                units[row] != units[row - 1] for units in (passage.paragraphs, passage.documents)
            ]
            text += f" {'/' * (1 + sum(new))} "
        text += " ".join(sentence)
    return text


def conllu(*lines):
    """Writes `1|word|0` out in ten columns."""
    row = "{}\t{}\t_\t_\t_\t_\t{}\t_\t_\t_"
    return "".join((row.format(*line.split("|")) if "|" in line else line) + "\n" for line in lines)


def page(title, *revisions, extra="<ns>0</ns>"):
    texts = (markup.replace("&", "&amp;").replace("<", "&lt;") for markup in revisions)
    body = "".join(f"<revision><text>{text}</text></revision>" for text in texts)
    return f"<page><title>{title}</title>{extra}{body}</page>\n"


def dump(*pages):
    return (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.10/">\n<siteinfo><namespaces>'
        '<namespace key="14">Kategorie</namespace></namespaces></siteinfo>\n'
        f"{''.join(pages)}</mediawiki>\n"
    )


TWO = "Café opens . / We go . // It shuts . /// Bye ."
SAMPLES = {
    "text": ("Café opens. We go.\n\nIt shuts.\n", TWO.removesuffix(" /// Bye ."), ["input"]),
    "wikiextractor": (
        '<doc id="1854020000" url="u" title="A &quot;B&quot;">\nA "B"\n\nCafé opens.<br> We go.\n'
        'It shuts.\n\n</doc>\n<doc id="2" url="u" title="Stub">\nStub\n\n\n</doc>\n'
        '<doc id="2" url="u" title="C">\nC\n\nBye.\n</doc>\n',
        TWO,
        ['A "B"', "C"],
    ),
    "mediawiki": (
        dump(page("A", "Old.", "Café opens.\nWe go.\n== More ==\nIt shuts."), page("C", "Bye.")),
        TWO,
        ["A", "C"],
    ),
    "html": (
        "<!DOCTYPE html>\n<script>var a;</script><p>Caf&eacute; opens.\n\nWe go.<p>It shuts.\n",
        TWO.removesuffix(" /// Bye ."),
        ["input"],
    ),
    "jsonl": (
        '{"id": 1854020000, "text": "Café opens. We go.\\n\\nIt shuts."}\n\n{"text": ""}\n'
        '{"text": null}\n{"id": 1854020000, "text": "Bye."}\n',
        TWO,
        ["1854020000", "1854020000"],
    ),
    "csv": ('id,text\n7,"Café opens. We go.\n\nIt shuts."\n8,\n7,Bye.\n', TWO, ["7", "7"]),
    "gutenberg": (
        "Title: Days\n\nA licence.\n*** START OF THE PROJECT GUTENBERG EBOOK\nDAYS ***\nCafé\n"
        "opens. We go.\n\nIt shuts.\n*** END OF THE PROJECT GUTENBERG EBOOK DAYS ***\nA licence.\n",
        TWO.removesuffix(" /// Bye ."),
        ["Days"],
    ),
    "conllu": (
        conllu("# newdoc id = A", "1|Café|2", "2|opens|0", "", "# newpar", "1|Go|0", "")
        + conllu("# newdoc", "# newpar id = p", "1|Bye|0"),
        "Café opens // Go /// Bye",
        ["A", "1"],
    ),
    "sentence-lines": ("Café. Go.\nYes\n\n\nBye\n", "Café . Go . / Yes /// Bye", ["0", "1"]),
    "document-lines": ("Café. Go.\n\nBye\n", "Café . / Go . /// Bye", ["0", "1"]),
    "fasttext": ("__label__a Café. Go.\n\nBye __label__b\n", "Café . / Go . /// Bye", ["0", "1"]),
    "tsv": ("id\ttext\n7\tCafé, yes\n", "Café , yes", ["7"]),
    "tsv-unquoted": ('text\tid\n"Café\t1\nGo" on\t2\n', '" Café /// Go " on', ["1", "2"]),
}
SAVED_AS = {
    "clean": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no last line end": lambda text: text.rstrip().encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "blank lines": lambda text: (text.replace("\n\n", "\n\n \n\n") + "\n\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}
