"""What `make test-wheel` and `make test-install` run, in an empty folder and with no extras."""

import subprocess
import sys
from pathlib import Path

import cmw_keras as ck


def command(line, status=0):
    program = Path(sys.executable).with_name("cmw-keras")
    done = subprocess.run([program, *line.split()], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


assert Path(ck.__file__).is_relative_to(sys.prefix)
nouns = ["cats", "dogs", "walkers", "boats"]
text = " ".join(f"The {a} watched some {b} in Zürich." for a in nouns for b in nouns * 5)
page = f"<page><title>A</title><revision><text>{text}</text></revision></page>"
Path("dump.xml").write_text(f"<mediawiki>{page}</mediawiki>", "utf-8")
Path("pairs.csv").write_text("cats,dogs,9\ncats,boats,1\ndogs,walkers,5\n")

corpus = ck.Corpus.build("dump.xml", "c.h5", lowercase=True, progress=True)
model = ck.create_model("cmw_joint", corpus, dimension=8, subsample=0, unit_memory=1e-5)
history = model.fit(corpus, epochs=2, callbacks=[ck.callbacks.Checkpoint("run")])
assert model.fused
model.save("m.keras")
vectors = ck.load_model("m.keras").word_vectors()
assert (vectors["catz"] == model.word_vectors()["catz"]).all()
vectors.save_word2vec("v.txt.gz")
ck.plots.losses(history).savefig("losses.png")
ck.plots.word_map(vectors).savefig("map.png")
assert "3/3" in command("evaluate v.txt.gz pairs.csv")
model.text_encoder().index(["cats", "boats"], labels=["pets", "sea"]).save("i.index")
assert "pets" in command("search i.index catz --topn 1")
assert "pip install gensim" in command("demo", 1)
assert "pip install spacy" in command("prepare dump.xml -o p.h5 --parser spacy", 1)
print(f"It works on Python {sys.version.split()[0]}.")
