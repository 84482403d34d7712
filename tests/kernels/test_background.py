"""Ctrl-C does not wait for the compiler, and leaves it in working order."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
from numba.core import event

from cmw_keras.kernels.cmw.workers import Workers
from cmw_keras.kernels.compiling import entry_point

ENDLESS_COMPILATION = """
import os, signal, time
from numba.core import event
from tests.kernels.reference import problem

class Stall(event.Listener):
    def on_start(self, started):
        if started.data["dispatcher"].__name__ == "work":
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(1000)

    def on_end(self, ended):
        pass

signal.signal(signal.SIGINT, signal.default_int_handler)
event.register("numba:compile", Stall())
case = problem(engine={"workers": 3})
try:
    with case.kernel as kernel:
        kernel.train_on("level", case.sample(), (0.1, 0.1))
except KeyboardInterrupt:
    raise SystemExit(130)
"""


class Stall(event.Listener):
    """Calls `action` when the first compilation starts, and holds it up until `resume` is set."""

    def __init__(self, action):
        self.action, self.resume, self.ended = action, threading.Event(), False

    def on_start(self, started):
        action, self.action = self.action, None
        if action:
            action()
            self.resume.wait(20)

    def on_end(self, ended):
        self.ended = True


@pytest.fixture
def double(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return entry_point(lambda x: 2 * x)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_the_wait_and_a_later_call_works(double, threads):
    workers, jobs = Workers(threads), [lambda: double(1), lambda: double(2), lambda: double(0.5)]
    stall = Stall(lambda: os.kill(os.getpid(), signal.SIGINT))
    with event.install_listener("numba:compile", stall):
        with pytest.raises(KeyboardInterrupt), workers.working():
            workers.run(*jobs)
        assert not stall.ended
        stall.resume.set()
        with workers.working():
            assert workers.run(*jobs) == [2, 4, 1]


def test_the_process_exits_without_waiting_for_the_compiler(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    done = subprocess.run([sys.executable, "-c", ENDLESS_COMPILATION], env=environment, timeout=120)
    assert done.returncode == 130


def test_an_error_in_compiling_reaches_the_caller(double):
    with pytest.raises(numba.TypingError):
        double(None)


def test_a_process_that_is_forked_during_a_compilation_can_compile(double):
    compiling = threading.Event()
    stall = Stall(compiling.set)
    child = multiprocessing.get_context("fork").Process(target=double, args=[0.5], daemon=True)
    with event.install_listener("numba:compile", stall), ThreadPoolExecutor() as pool:
        pool.submit(double, 1)
        compiling.wait()
        threading.Timer(0.2, stall.resume.set).start()
        child.start()
    child.join(60)
    assert child.exitcode == 0
