"""Ctrl-C at the worst moments: just after the main thread has taken a lock that a pool's threads need."""

import contextlib
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shadenet as sn
from shadenet.backends.cpu.device import CpuDevice
from shadenet.threads import Helpers, as_finished, holding_interrupts, in_parallel


def interrupted_at(moment, work):
    """Whether `work` took that many locks. If so, it must have ended with the interrupt."""
    left = moment

    def watch(frame, event, argument):
        nonlocal left
        if event == "c_return" and frame.f_code is threading.Condition.__enter__.__code__:
            left -= 1
            if left == 0:
                signal.raise_signal(signal.SIGINT)

    sys.setprofile(watch)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert left > 0, "The interrupt was lost."
    return False


def inference():
    x = np.random.default_rng(0).random((20_000, 2))
    expected = sn.Model(2, 3, device=CpuDevice(1))(x).tobytes()

    def work():
        model = sn.Model(2, 3, device=CpuDevice(3))
        assert model(x).tobytes() == model(x).tobytes() == expected

    return work


def mapping():
    return lambda: in_parallel(time.sleep, [0.002] * 6, 2)


def streaming():
    def work():
        with ThreadPoolExecutor(2) as pool:
            list(as_finished(pool, time.sleep, [0.002] * 6))

    return work


@pytest.mark.parametrize("case", ["inference", "mapping", "streaming"])
def test_no_moment_leaves_a_thread_stuck(case):
    result = subprocess.run([sys.executable, __file__, case], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    assert int(result.stdout) >= 2


@contextlib.contextmanager
def handled_by(handler):
    earlier = signal.signal(signal.SIGINT, handler)
    try:
        yield
        assert signal.getsignal(signal.SIGINT) is handler
    finally:
        signal.signal(signal.SIGINT, earlier)


def test_work_that_has_not_begun_is_dropped():
    begun = []

    def items():
        yield from range(3)
        signal.raise_signal(signal.SIGINT)
        yield from range(3, 100)

    with handled_by(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        in_parallel(begun.append, items())
    assert set(begun) <= {0, 1, 2}


def test_a_second_interrupt_is_not_held():
    sent = 0
    with handled_by(signal.default_int_handler), pytest.raises(KeyboardInterrupt), holding_interrupts():
        while sent < 3:
            sent += 1
            signal.raise_signal(signal.SIGINT)
    assert sent == 2


def test_a_programs_own_handler_is_left_alone():
    heard = []
    with handled_by(lambda number, frame: heard.append(number)), holding_interrupts():
        signal.raise_signal(signal.SIGINT)
        assert heard == [signal.SIGINT]


def test_helpers_work_together_and_end_with_their_owner():
    helpers, meeting, met = Helpers(), threading.Barrier(3), {}

    def work(number):
        meeting.wait(60)
        met[number] = threading.current_thread()

    helpers.offer(work, range(3))
    del helpers
    assert sorted(met) == [0, 1, 2] and not any(thread.is_alive() for thread in met.values())


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    work, moments = globals()[sys.argv[1]](), 0
    while interrupted_at(moments + 1, work):
        moments += 1
    print(moments)
