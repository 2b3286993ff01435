import math
import signal
import time

import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock


def test_a_share_ends_with_its_whole():
    whole = Clock(time.monotonic() + 1e6)
    part = whole.share(0.5).share(0.5)
    assert part.remaining == pytest.approx(0.25e6, rel=1e-3)
    assert whole.at_most(1e9).deadline == whole.deadline
    assert Clock().share(0.5).remaining == math.inf
    whole.interrupted = True
    assert (part.expired, part.stop_status) == (True, "interrupted")


def test_a_second_ctrl_c_aborts_and_the_hosts_handler_returns():
    def hosts(*_):
        pytest.fail("the host was interrupted")

    before, clock = signal.signal(signal.SIGINT, hosts), Clock()
    try:
        with pytest.raises(KeyboardInterrupt), clock.catching_interrupts():
            signal.raise_signal(signal.SIGINT)
            stopped = clock.expired
            signal.raise_signal(signal.SIGINT)
        assert stopped and signal.getsignal(signal.SIGINT) is hosts
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_share_of_the_clock_stops_with_the_whole():
    whole = Clock(time.monotonic() + 1000)
    share = whole.at_most(500)
    assert 0 < share.remaining <= 500
    assert whole.at_most(5000).deadline == whole.deadline
    whole.interrupted = True
    assert (share.expired, share.stop_status) == (True, mm.Status.INTERRUPTED)


def test_a_pause_does_not_use_up_a_clock_or_its_share():
    whole = Clock.lasting(0.05)
    share = whole.share(0.9)
    deadlines = whole.deadline, share.deadline
    with share.paused():
        time.sleep(0.06)
    assert whole.deadline - deadlines[0] == pytest.approx(share.deadline - deadlines[1], abs=1e-6)
    assert share.deadline - deadlines[1] >= 0.06
