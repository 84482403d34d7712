"""Gives extreme files to `prepare` and `train`, and reports their time and peak memory."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.runs import print_header, print_row
from benchmarks.scaling import peak_of

CAP = 4e9  # bytes; a process that passes it is killed


def words(count: int) -> list[str]:
    return [f"w{number}" for number in np.random.default_rng(0).integers(10_000, size=count)]


def entity_bomb() -> str:
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    page = "<page><title>T</title><ns>0</ns><revision><text>&e9;</text></revision></page>"
    return f'<!DOCTYPE mediawiki [<!ENTITY e0 "ha">{entities}]>\n<mediawiki>{page}</mediawiki>'


def chains() -> str:
    rows = (f"{n + 1}\t{word}\t_\t_\t_\t_\t{n}\t_\t_\t_\n" for n, word in enumerate(words(5_000)))
    return ("".join(rows) + "\n") * 3


def main() -> None:
    plain = "skipgram_joint --set dimension=16 --set output=negative_sampling"
    cases = {
        "line.txt": ((" ".join(words(1_000_000)) + " ") * 17, plain),
        "sentence.txt": (" ".join(words(100_000)) + ".", plain),
        "chain.conllu": (chains(), "cmw_small --set dimension=16 --set min_count=1"),
        "bomb.xml": (entity_bomb(), plain),
    }
    print_header("File", "MB", "Command", "Exit status", "Seconds", "Peak, GB")
    shell = [sys.executable, "-c", "import sys, cmw_keras.cli as c; sys.exit(c.main())"]
    with tempfile.TemporaryDirectory() as folder:
        for name, (text, options) in cases.items():
            source, corpus, model = (str(Path(folder, one)) for one in (name, "c.h5", "m.keras"))
            Path(source).write_text(text)
            preset, *settings = options.split()
            for command in (
                ["prepare", source, "-o", corpus],
                ["train", preset, corpus, "-o", model, "--epochs", "1", *settings],
            ):
                start = time.perf_counter()
                peak, status, _ = peak_of(shell + command, CAP)
                figures = f"{time.perf_counter() - start:.0f}", f"{peak / 1e9:.2f}"
                print_row(name, f"{len(text) / 1e6:.1f}", command[0], str(status), *figures)
                if status:
                    break


if __name__ == "__main__":
    main()
