"""Free text as hashed words and pairs of words. No word is stored."""

import re
from itertools import chain
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array

from automl.arrays import Floats
from automl.data.cells import Cells, factorise

N_TERMS = 2**16  # per column
# Scripts without spaces count each character as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[!?$€£%@]")
_CHARACTERS_READ = 20_000


def words_of(text: str) -> list[str]:
    return _WORD.findall(text[:_CHARACTERS_READ].casefold())


def read_text(cells: Cells) -> tuple[csr_array, Floats]:
    """The (rows, terms) weights, of length one in each row, and the log of the count of words."""
    positions, texts = factorise(cells)
    words = [words_of(text) for text in texts]
    counts = np.array([len(each) for each in words])
    encoded = (word.encode(errors="replace") for word in chain.from_iterable(words))
    hashes = np.fromiter(map(crc32, encoded), np.uint32, counts.sum())
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), counts)
    has_next = rows[1:] == rows[:-1]
    pairs = (hashes[:-1] * np.uint32(2654435761) >> 11 ^ hashes[1:])[has_next]
    places = (
        np.append(rows, rows[1:][has_next]),
        (np.append(hashes, pairs) % N_TERMS).astype(np.int32),
    )
    terms = csr_array((np.ones(len(places[0]), np.float32), places), (len(texts), N_TERMS))
    terms.data = 1 + np.log(terms.data)
    terms.data /= np.repeat(np.sqrt(terms.power(2).sum(axis=1)), np.diff(terms.indptr))
    return terms[positions], np.log1p(counts)[positions]
