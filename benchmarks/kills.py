"""Kills training with SIGKILL at seeded moments, and checks that resuming changes no weight.

Every other kill lands while a checkpoint is being written. Runs are forked from one server
process that has imported the libraries, so this needs Linux or macOS.
"""

import argparse
import json
import multiprocessing
import random
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks import Table
from cmw_keras.cli.train import parse_settings


def train(preset: str, corpus: str, folder: Path, epochs: int, options: dict[str, Any]) -> None:
    text = ck.Corpus.open(corpus)
    model = ck.create_model(preset, text, **options)
    model.fit(
        text, epochs=epochs, verbose=0, callbacks=[ck.callbacks.Checkpoint(folder, batches=1)]
    )
    state = [np.array(variable) for variable in model.weights + model.optimizer.variables]
    state += [model.matrix(level) for level in getattr(model.settings, "unit_levels", [])]
    np.savez(folder / "state.npz", *state)


def position(folder: Path) -> str:
    if not (files := sorted(folder.glob("checkpoint*.keras"))):
        return "none"
    with zipfile.ZipFile(files[-1]) as archive:
        epoch, batch = json.loads(archive.read("checkpoint.json"))["position"]
    return f"{files[-1].stem}, epoch {epoch}, batch {batch}"


def kill(process: Any, folder: Path, saves: int, delay: float) -> bool:
    """Kills it `delay` after its save number `saves` has begun. False if it finished first."""
    seen = set(folder.glob(".writing-*"))
    saves += len(seen)
    while len(seen) < saves and process.is_alive():
        seen |= set(folder.glob(".writing-*"))
        time.sleep(0.002)
    time.sleep(delay)
    process.kill()
    process.join()
    return process.exitcode != 0


def kill_and_resume(
    preset: str, corpus: str, kills: int, epochs: int, options: dict[str, Any]
) -> int:
    """Returns how many kills cut a save short. Raises if any run ends with other weights."""
    context, chance = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["cmw_keras"])

    def start(folder: Path) -> Any:
        folder.mkdir(exist_ok=True)
        (
            process := context.Process(target=train, args=(preset, corpus, folder, epochs, options))
        ).start()
        return process

    with tempfile.TemporaryDirectory() as top:
        start(whole := Path(top, "whole")).join()
        expected, done, cut_short = np.load(whole / "state.npz"), 0, 0
        for number in range(kills):
            folder = Path(top, str(number))
            for _ in range(min(chance.randint(2, 4), kills - done)):  # several in a row
                delay = chance.uniform(0, 0.03) if done % 2 == 0 else chance.uniform(0.1, 0.5)
                if not kill(start(folder), folder, chance.randint(2, 5), delay):
                    break
                done, during = done + 1, any(folder.glob(".writing-*"))
                cut_short += during
                print(f"Kill {done}{', during a save' * during}: {position(folder)}", flush=True)
            if not (folder / "state.npz").exists():
                start(folder).join()
            for name, array in np.load(folder / "state.npz").items():
                np.testing.assert_array_equal(array, expected[name])
            print("Resumed to the same weights.", flush=True)
            if done == kills:
                return cut_short
    raise RuntimeError("The runs finish before they can be killed. Give more text or epochs.")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("preset")
    parser.add_argument("corpus")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")


def run(given: argparse.Namespace) -> Iterator[Table]:
    options = parse_settings(given.set)
    cut_short = kill_and_resume(given.preset, given.corpus, given.kills, given.epochs, options)
    table = Table("survived", ["Preset", "Kills that changed no weight", "Of those, during a save"])
    table.add(f"`{given.preset}`", given.kills, cut_short)
    yield table
