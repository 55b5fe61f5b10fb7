"""Each thread's scratch space for the kernels that weigh words against a `Lexicon`."""

import threading
from dataclasses import replace

import numpy as np

from deciban._jit import aligned, scratch
from deciban.tables.lexicon.argmax import Races
from deciban.tables.lexicon.spelling import MAX_SPELLING_ORDER, PLACES
from deciban.tables.lexicon.words import BLOCK, MAX_BLOCKS, MAX_UNKNOWN, STRETCH, Grams, Work
from deciban.tables.packed.kernels import LANES, MAX_SPARSE, Gatherer
from deciban.text.scanning.scanner import Scanner, thread_scanner
from deciban.text.tokens import Units

# Kernels work in whole vectors, past the end of what they are given.
_OVERRUN = BLOCK
_WORDS = MAX_BLOCKS * BLOCK + _OVERRUN
_ROWS = max(_WORDS, PLACES * MAX_SPELLING_ORDER + _OVERRUN)
# Blocks, the words of one block and the words being spelled are counted in the same arrays.
_OWNERS = max(MAX_BLOCKS, BLOCK, MAX_UNKNOWN) + 1

_local = threading.local()


def scanner_work() -> Work:
    """Return this thread's scratch space for the words in this thread's scanner."""
    if not hasattr(_local, "scanner_work"):
        _local.scanner_work = _pointed_at(_new_work(), thread_scanner())
    return _local.scanner_work


def work_on(units: Units) -> Work:
    """Return this thread's other scratch space, made ready for some words."""
    if not hasattr(_local, "work"):
        _local.work = _new_work()
    padded = replace(units, keys=np.append(units.keys, np.zeros(_OVERRUN, np.uint64)))
    return _pointed_at(_local.work, padded)


def _new_work() -> Work:
    return Work(
        gatherer=Gatherer(
            **scratch(_ROWS, places="i8", prints="u2", found="u2", payloads="u2", regions="i8"),
            **scratch(_ROWS, sparse="i4", dense="i4", long="i4"),
            **scratch(_ROWS * (MAX_SPARSE + 1), terms="i4"),
        ),
        grams=Grams(
            **scratch(PLACES, units="u8", reach="u1", open_reach="u1", place_owners="i4"),
            **scratch(PLACES, places="i4", wanted="u8", letters="i4"),
            **scratch(PLACES * (MAX_SPELLING_ORDER + 1), keys="u8"),
            **scratch(_ROWS, handles="i4", owners="i4"),
            scores=aligned((MAX_UNKNOWN, LANES), np.int16),
        ),
        races=Races(
            **scratch(_OWNERS, sums="i8", handicaps="i8", tops="i4", leaders="i4"),
            **scratch(_OWNERS * LANES // 4, folded="i2"),
        ),
        **scratch(_WORDS, word_keys="u8", no_keys="u8", owners="i4", unknown="i4"),
        **scratch(_OWNERS, edges="i4", chosen="i4", in_doubt="u1", n_weighed="i4", n_noise="i4"),
        stretch_owners=np.arange(BLOCK, dtype=np.int32) // STRETCH * LANES,
        own_owners=np.arange(0, BLOCK * LANES, LANES, dtype=np.int32),
        **scratch(MAX_BLOCKS * LANES, known="i2", spelled="i2"),
        **scratch(BLOCK * LANES, own="i2", factors="i2"),
        **scratch(LANES, total="i4", earlier_fit="i4"),
        counts=np.zeros(4),
    )


def _pointed_at(work: Work, source: Units | Scanner) -> Work:
    for name in ("keys", "chars", "begin", "stop"):
        setattr(work, name, getattr(source, name))
    if work.room < len(source.keys) + _OVERRUN:
        work.room = len(source.keys) + _OVERRUN
        work.handles = np.empty((2, work.room), np.int32)
        work.lanes, work.shortfalls = np.empty((2, work.room), np.int32)
        work.is_known = np.empty(work.room, np.uint8)
    return work
