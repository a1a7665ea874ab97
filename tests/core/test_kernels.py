import tracemalloc

import numpy as np
import pytest
from numba import njit

from markovlab.core import kernels
from markovlab.core.kernels import clear, empty, inlined


@inlined
def _total(values, start, stop, step):
    total = 0.0
    for k in range(start, stop, step):
        total += values[1, k]
    return total


def _through_scratch(values, start, stop, step, rounds, size):
    total = 0.0
    for done in range(rounds):
        scratch = empty((2, size))
        clear(scratch)
        for k in range(len(values)):
            scratch[1, k] += values[k]
        total += _total(scratch, start, stop, step)
        if done == 2:
            return total
    return total


@pytest.fixture(scope="module")
def compiled():
    return kernels._compiled(_through_scratch)  # a cached kernel would hide an edit to the compiler


@pytest.mark.parametrize(
    "span", [(0, 9, 1), (1, 9, 4), (8, -1, -1), (7, 1, -3), (4, 4, 1), (5, 2, 1)]
)
def test_ranges_and_indices_mean_what_they_do_in_python(compiled, span):
    assert compiled(2.0 ** np.arange(9), *span, 2, 9) == 2 * sum(2**k for k in range(*span))


@pytest.mark.parametrize("rounds", [0, 2, 9])
def test_own_arrays_are_freed_on_every_way_out(compiled, rounds):
    compiled(np.ones(1), 0, 1, 1, 1, 1)
    tracemalloc.start()
    compiled(np.ones(1), 0, 1, 1, rounds, 10**5)
    left, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert left < 10**5 and peak // 1_600_000 == min(rounds, 1)


def test_too_large_an_array_is_a_memory_error(compiled):
    with pytest.raises(MemoryError):
        compiled(np.ones(1), 0, 1, 1, 1, 2**57)


def test_only_the_first_compilation_of_our_own_code_is_announced(monkeypatch, capsys):
    def one():
        return 1

    monkeypatch.setattr(kernels.NOTICE, "due", True)
    njit(one)()
    assert capsys.readouterr() == ("", "")
    one.__module__ = "markovlab.core"
    assert njit(one)() + njit(one)() == 2
    assert capsys.readouterr() == ("", kernels.COMPILING + "\n")
