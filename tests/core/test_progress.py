import io
import sys
import time

import pytest

from markovlab.core import progress
from markovlab.core.progress import check_interrupt, map_batches


def test_batches_cover_everything_in_order_also_when_nested():
    def inner(part):
        return [sum(map_batches(len, 7, 2, "inner")) * k for k in part]

    assert sum(map_batches(inner, 10, 3, "outer"), []) == [7 * k for k in range(10)]  # noqa: RUF017


@pytest.mark.parametrize("nested", [False, True])
def test_an_interrupt_stops_the_running_batches_and_starts_no_more(nested):
    finished = []

    def work(part):
        if part.start == 0:
            raise KeyboardInterrupt
        if nested:
            map_batches(lambda _: time.sleep(0.005), 2000, 1, "inner")
        else:
            for _ in range(2000):
                time.sleep(0.005)
                check_interrupt()
        finished.append(part)

    with pytest.raises(KeyboardInterrupt):
        map_batches(work, 50, 1, "work")
    assert not finished


@pytest.mark.parametrize("terminal", [True, False])
def test_the_bar_shows_only_in_a_terminal(monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    map_batches(lambda part: time.sleep(1.2 * (part.start == 0)), 3, 1, "slow work")
    assert ("slow work" in screen.getvalue()) == terminal


def test_a_command_reports_also_when_redirected_and_between_its_loops(monkeypatch):
    monkeypatch.setattr(progress, "SHORTEST_PAUSE", 0.01)
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())

    def wait_for(words):
        for _ in range(2000):
            if words in screen.getvalue():
                return
            time.sleep(0.01)
        pytest.fail(screen.getvalue())

    with progress.reported():
        wait_for("] still working\n")
        map_batches(lambda part: part.start and wait_for("] draws: 5 of 10, about"), 10, 5, "draws")
    assert "\r" not in screen.getvalue()


def test_a_day_of_work_takes_a_few_hundred_lines():
    elapsed, lines = 0, 0
    while elapsed < 86_400:
        elapsed, lines = elapsed + progress.pause(elapsed), lines + 1
    assert 200 < lines < 400
