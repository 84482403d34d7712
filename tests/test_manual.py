"""The manual's examples and the notebooks run as written.

They run with tiny models and short epochs. The slow tests also give the manual its real defaults.
"""

import dataclasses
import json
import pkgutil
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import keras
import numpy as np
import pytest
from gensim.test.utils import datapath
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell

import cmw_keras as ck
from cmw_keras.cli.app import run
from cmw_keras.models import PRESETS
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw_joint import batches as spelling_batches

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), ROOT / "data_scripts/README.md"]
TINY = {"dimension": 4, "min_count": 1, "character_dimension": 2, "spelling_units": 2}
TINY |= {"spelling_epochs": 1, "subsample": 0}
WORDS = ["king", "queen", "man", "woman", "cat", "dog", "the", "sat", "river", "new", "text"]
WORDS += ["walk", "walked", "help", "helpful"]
TITLES = ["Anarchism", "Autism", "Albedo", "Alabama", "Achilles", "Aristotle"]
# A block that CI cannot run says so in a comment on the line before.
BLOCK = re.compile(r"(?<!-->\n)^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text())]
# A word that a comment quotes is one that its line prints.
PROMISE = re.compile(r'^print\(.*  # .*"(.+)"', re.MULTILINE)
# A notebook's lists of runs that differ only in a setting.
REPEATS = re.compile(r"^((?:OPTIMIZERS|SEEDS) = \[.*\])$", re.MULTILINE)
ENTRY = re.compile(r"^::: (\S+)(?:\n +options:\n +members: \[(.*)\])?", re.MULTILINE)


def page_name(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def without_spacy(code):
    """Its model is a download."""
    return re.sub(r'(parser[= ]"?)spacy', r"\1chain", code)


def write_files(folder, prose=()):
    """Writes what the examples take for granted. The articles share out the `prose`."""
    random = np.random.default_rng(0)

    def sentence():
        return " ".join(random.choice(WORDS, 5)).capitalize() + "."

    def paragraph():
        return " ".join(sentence() for _ in range(50))

    (folder / "wiki").mkdir()
    for at, title in enumerate(TITLES):
        body = "\n".join([paragraph(), paragraph(), *prose[at :: len(TITLES)]])
        (folder / "wiki" / title).write_text(f'<doc id="1" title="{title}">\n{body}\n</doc>\n')
    shutil.copytree(folder / "wiki", folder / "news")
    (folder / "news" / "more.txt").write_text(paragraph())
    (folder / "sentences.txt").write_text("\n".join([paragraph(), *prose]))
    for name in "train.csv", "test.csv":
        texts = [sentence() for _ in range(20)]
        rows = "".join(f"{text},{'royal' if 'king' in text else 'plain'}\n" for text in texts)
        (folder / name).write_text(f"text,label\n{rows}")
    pairs = "".join(f"{a}\t{b}\t{len(a)}.5\n" for a, b in pairwise(WORDS))
    (folder / "wordsim353.tsv").write_text(pairs)
    queries = [{"_id": "1", "text": "the king sat"}, {"_id": "2", "text": "a new river"}]
    (folder / "queries.jsonl").write_text("\n".join(map(json.dumps, queries)))
    (folder / "qrels.tsv").write_text("query-id\tcorpus-id\tscore\n1\tAlbedo\t1\n2\tAutism\t2\n")
    questions = ": family\nman king woman queen\n: gram7-past-tense\nwalk walked help helpful\n"
    (folder / "questions-words.txt").write_text(questions)
    (folder / "segmentations.txt").write_text(
        "walked\twalk ed\nhelpful\thelp ful\nunlocked\tun lock ed\n"
    )
    ck.Corpus.build(folder / "wiki", folder / "wiki.h5", lowercase=True, parser="chain")
    for name in "vectors.txt", "glove.6B.300d.txt":
        ck.WordVectors(WORDS, random.normal(size=(len(WORDS), 4))).save_word2vec(folder / name)
    corpus = ck.Corpus.open(folder / "wiki.h5")
    ck.create_model("skipgram_plain", corpus, dimension=4, subsample=0).save(folder / "words.keras")
    return folder


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("manual"))


@pytest.fixture
def small(files, tmp_path, monkeypatch):
    def short_fit(self, x, **options):
        brief = {"epochs": 1, "steps_per_epoch": 1, "validation_steps": 1}
        return fit(self, x, **options | brief)

    def stock_fit(self, *data, **options):
        brief = {} if isinstance(self, CorpusModel) else {"epochs": 1, "steps_per_epoch": 1}
        return keras_fit(self, *data, **options | brief)

    fit, keras_fit = CorpusModel.fit, keras.Model.fit
    monkeypatch.setattr(CorpusModel, "fit", short_fit)
    monkeypatch.setattr(keras.Model, "fit", stock_fit)
    monkeypatch.setattr(spelling_batches, "ROWS", 2)
    for name, preset in PRESETS.items():
        changes = {key: value for key, value in TINY.items() if hasattr(preset.settings, key)}
        tiny = dataclasses.replace(preset, settings=preset.settings.override(changes))
        monkeypatch.setitem(PRESETS, name, tiny)
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    # The tutorial and the notebooks take their data from gensim.
    monkeypatch.setattr("gensim.test.utils.datapath", lambda name: re.sub("enwiki.*", "wiki", name))


def run_examples(page):
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        code = without_spacy(code)
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in code.splitlines():
            if line.startswith("cmw-keras ") and "DATA" not in line:
                assert run(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("page", EXAMPLES, ids=page_name)
def test_a_pages_examples_run(page, small):
    run_examples(page)


@pytest.mark.slow
@pytest.mark.parametrize("page", EXAMPLES, ids=page_name)
def test_a_pages_examples_run_with_their_real_defaults(page, tmp_path, monkeypatch, capsys):
    news = Path(datapath("lee_background.cor")).read_text().splitlines()
    monkeypatch.chdir(write_files(tmp_path, news[:90]))
    run_examples(page)
    printed = capsys.readouterr().out
    assert [word for word in PROMISE.findall(page.read_text()) if repr(word) not in printed] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_was_committed_with_its_outputs(path, small):
    cells = [cell for cell in json.loads(path.read_text())["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell["outputs"]]
    # Warnings and errors show the paths of the machine that ran the notebook.
    assert [one for one in outputs if one.get("name") == "stderr" or "traceback" in one] == []
    shell = InteractiveShell.instance(ipython_dir=".")
    shell.display_formatter.active_types = DisplayFormatter().format_types
    try:
        for cell in cells:
            code = REPEATS.sub(r"\1[:1]", without_spacy("".join(cell["source"])))
            (result := shell.run_cell(code)).raise_error()
            shown = {kind for output in cell["outputs"] for kind in output.get("data", ())}
            if result.result is not None:
                assert shell.display_formatter.format(result.result)[0].keys() <= shown
    finally:
        InteractiveShell.clear_instance()


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles}, name


def test_the_reference_has_everything_public():
    reference = "".join(page.read_text() for page in ROOT.glob("docs/reference/*.md"))
    shown = []
    for name, members in ENTRY.findall(reference):
        shown.append(thing := pkgutil.resolve_name(name))
        # mkdocstrings passes over a member that is missing or has no docstring.
        for member in re.findall(r"\w+", members):
            assert getattr(thing, member).__doc__, f"{name}.{member}"
    for module in ck, ck.plots, ck.layers, ck.callbacks, ck.optimizers, ck.evaluation:
        public = {name: getattr(module, name) for name in module.__all__}
        assert [name for name, one in public.items() if callable(one) and one not in shown] == []


def test_every_preset_is_listed():
    page = (ROOT / "docs/models/index.md").read_text()
    assert [name for name in PRESETS if f"`{name}`" not in page] == []
