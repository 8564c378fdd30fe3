"""Signals during a launch, and the interpreter's exit."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import kiln
import numpy as np
import pytest
import torch

SOURCE = """
kernel spin(inout started: i64[32], go: bool[], out waited: i64[1], programs: i64):
    "Each program waits for `go`, and then records how long that took."
    schedule(warps=1)
    grid(programs)
    atomic_max(started[arange(32)], 1)
    trips = i64(0)
    while not load(go[()]):
        trips = trips + 1
    store(waited[program_id(0)], trips)

kernel copy(x: f32[N], out y: f32[N], const C = 0.0):
    grid(cdiv(N, 64))
    i = program_id(0) * 64 + arange(64)
    store(y[i], load(x[i]) + C)
"""
spin = kiln.Module.from_string(SOURCE).kernel("spin")


@contextlib.contextmanager
def signalled(when, handler=signal.default_int_handler):
    """Sends SIGINT to this process once `when()` holds."""

    def send():
        while not when():
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, handler)
    threading.Thread(target=send, daemon=True).start()
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    ("method", "programs", "go"),
    [
        (spin.launch, 1, False),
        (spin.launch, 1000, False),
        (spin.launch, 2**31 - 1, True),
        (spin.launch_checked, 1, False),
    ],
)
def test_ctrl_c_ends_a_launch_and_the_next_one_works(method, programs, go):
    started, waited = torch.zeros(32, dtype=torch.int64), torch.tensor([-1])
    with pytest.raises(KeyboardInterrupt), signalled(started.numpy().any):
        method(started, np.array(go), waited, programs)
    assert started._version == 1
    method(started.zero_(), np.array(True), waited.fill_(-1), 3)
    assert started.all() and waited == 0


def test_ctrl_c_ends_tuning():
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt), signalled(lambda: time.monotonic() > start + 0.3):
        spin.tune(np.zeros(32, int), np.array(False), np.array([0]), 1)


def test_a_launch_goes_on_after_a_handler_that_returns():
    started, go, inner = np.zeros(32, int), np.array(False), []

    def handler(*_):
        inner.append(spin(np.zeros(32, int), np.array(True), programs=5))
        go[()] = True

    with signalled(started.any, handler):
        spin(started, go, programs=1)
    assert started.all() and inner == [0]


PROGRAM = """
import atexit, itertools, threading

def finish():  # It is registered before Kiln's handler, and so runs after it.
    last = threading.Event()
    jobs.append(lambda: (copy(x), last.set()))
    last.wait()
    print("joined")

atexit.register(finish)

import kiln, numpy as np

module = kiln.Module.from_string({source!r})
spin, copy = module.kernel("spin"), module.kernel("copy")
x, constants = np.ones(1 << 14, np.float32), itertools.count()
jobs = [lambda: None]
{setup}

def loop(work, ready):
    while True:
        work()
        ready.set()

for work in [{works}, lambda: jobs[-1]()]:
    ready = threading.Event()
    threading.Thread(target=loop, args=(work, ready), daemon=True).start()
    ready.wait()
"""
# PyTorch's own code aborts in such a thread, so none may free a tensor outside Kiln.
WITH_TORCH = """
import torch, kiln.torch as kt
t, u = torch.ones(2, 64, device={device!r})
kept = [kt.log_softmax(t)]
"""


def assert_clean_exit(works, setup=""):
    program = PROGRAM.format(source=SOURCE, works=works, setup=setup)
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "joined\n", "")


def test_exit_while_daemon_threads_launch_and_compile(monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", "")
    assert_clean_exit(
        "lambda: copy(x), lambda: copy(x, C=next(constants)), lambda: copy.compile(C=1)",
        setup="endless = np.zeros(32, int), np.array(False), None, 8\n"
        "threading.Thread(target=spin, args=endless, daemon=True).start()",
    )


def test_exit_while_daemon_threads_launch_on_pytorchs_tensors(device):
    assert_clean_exit(
        "lambda: copy.launch(t, u), lambda: kept.append(copy(t)), "
        "lambda: kept.append(kt.log_softmax(t))",
        setup=WITH_TORCH.format(device=device),
    )
