"""Threads that help one fit with its large histograms.

A helper enters its kernel once and waits there, because waking a thread per node would cost more
than the node. The leader offers each helper a share of the rows and takes back any share that
is still unclaimed when its own is done, so a helper that has lost its core delays nobody.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from llvmlite import binding
from numba import types

from automl._core import simd
from automl._core.arrays import AnyArray, Integers
from automl._core.jit import kernel, routine
from automl.learners.trees import histograms
from automl.learners.trees.histograms import CELL, Layout, Samples

_STATE, _START, _END = range(3)
_IDLE, _OFFERED, _CLAIMED, _DONE, _DISMISSED = range(5)
_MAILBOX_SIZE = 16  # two cache lines, so that helpers do not disturb each other
# Histogram updates that make up for handing a histogram from one core to another, per cell.
_UPDATES_PER_CELL = 6
_LOOKS_BEFORE_YIELDING = 2000

if sys.platform == "win32":
    _system_call = ctypes.windll.kernel32.SwitchToThread
else:
    _system_call = ctypes.CDLL(None).sched_yield
# By a name, since compiled code that holds an address cannot be cached.
binding.add_symbol("automl_yield", ctypes.cast(_system_call, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("automl_yield", types.int32())


class ThreadPool(NamedTuple):
    mailboxes: Integers  # a row per helper
    tallies: AnyArray  # a row per helper, and last the leader's

    @staticmethod
    def allocate(n_helpers: int, n_cells: int) -> ThreadPool:
        mailboxes = np.full((n_helpers, _MAILBOX_SIZE), _IDLE, np.int64)
        tallies = simd.aligned_empty((n_helpers + 1, histograms.padded(n_cells)), CELL)
        tallies.view(np.uint8).fill(0)
        return ThreadPool(mailboxes, tallies)


@contextmanager
def helping(pool: ThreadPool, layout: Layout, samples: Samples) -> Iterator[None]:
    """Keep the helpers at their posts."""
    with ThreadPoolExecutor(max(len(pool.mailboxes), 1), thread_name_prefix="automl") as threads:
        try:
            posts = zip(pool.mailboxes, pool.tallies[:-1], strict=True)
            helpers = [threads.submit(_help, *post, layout, samples) for post in posts]
            yield
        finally:
            pool.mailboxes[:, _STATE] = _DISMISSED
    for helper in helpers:
        helper.result()


@kernel
def _help(mailbox: Integers, tallies: AnyArray, layout: Layout, samples: Samples) -> None:
    state, n_looks = _IDLE, 0
    while state != _DISMISSED:
        state, n_looks = simd.read_shared(mailbox, _STATE), _wait(n_looks)
        if state == _OFFERED and simd.swap_if(mailbox, _STATE, _OFFERED, _CLAIMED):
            histograms.tally(tallies, layout, samples, mailbox[_START], mailbox[_END])
            simd.swap_if(mailbox, _STATE, _CLAIMED, _DONE)
            n_looks = 0


@routine
def _wait(n_looks: int) -> int:
    """On a shared core, spinning would keep the thread that is waited for from running."""
    if n_looks > _LOOKS_BEFORE_YIELDING:
        _yield_core()
    return n_looks + 1


@routine
def build(
    histogram: AnyArray, layout: Layout, samples: Samples, start: int, end: int, pool: ThreadPool
) -> None:
    """The histogram of a slice of the rows."""
    n_updates = (end - start) * layout.columns[0, -1]
    n_helpers = min(len(pool.mailboxes), n_updates // (_UPDATES_PER_CELL * len(histogram)))
    share, tallies = (end - start) // (n_helpers + 1), pool.tallies[-1]
    for mailbox in pool.mailboxes[:n_helpers]:
        mailbox[_START], mailbox[_END] = end - share, end
        simd.swap_if(mailbox, _STATE, _IDLE, _OFFERED)
        end -= share
    histograms.tally(tallies, layout, samples, start, end)
    for helper in range(n_helpers):
        mailbox = pool.mailboxes[helper]
        if simd.swap_if(mailbox, _STATE, _OFFERED, _IDLE):
            histograms.tally(tallies, layout, samples, mailbox[_START], mailbox[_END])
            continue
        n_looks = 0
        while simd.read_shared(mailbox, _STATE) != _DONE:
            n_looks = _wait(n_looks)
        mailbox[_STATE] = _IDLE
        histograms.move(tallies, pool.tallies[helper], layout)
    histograms.accumulate(histogram, tallies, layout)
