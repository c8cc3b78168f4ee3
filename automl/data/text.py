"""Free text as hashed words and pairs of words. No word is stored."""

import re
import unicodedata
from functools import cache
from itertools import chain, groupby
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array, hstack

from automl._core.arrays import Floats
from automl.parsing.cells import Cells, factorise

N_TERMS = 2**16  # per column
# Scripts without spaces count each character as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W{_UNSPACED}]"
_SIGNS = r"[:;]-?[()]|[!?$%@]"
_ASCII_WORD = re.compile(rf"\w+|{_SIGNS}")
_WORD_WITHOUT_MARKS = re.compile(rf"[{_UNSPACED}]|{_LETTER}+|[!?$€£%@]")  # as in format 2
_CHARACTERS_READ = 20_000


def words_of(text: str, *, keeps_marks: bool = True) -> list[str]:
    text = text[:_CHARACTERS_READ].casefold()
    if not keeps_marks:
        return _WORD_WITHOUT_MARKS.findall(text)
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return _any_word().findall(unicodedata.normalize("NFC", text))


@cache
def _any_word() -> re.Pattern[str]:
    """To `re`, neither a combining mark nor a symbol is part of a word."""
    spans = dict.fromkeys("MS", "")
    for kind, run in groupby(range(0x80, 0x1F000), lambda at: unicodedata.category(chr(at))[0]):
        if kind in spans:
            first, *others = run
            spans[kind] += f"{chr(first)}-{chr(max(others, default=first))}"
    emoji = "\U0001f000-\U0001faff"  # whole, so that a newer Python finds the same words
    word = f"{_LETTER}+(?:[{spans['M']}]+{_LETTER}*)*"
    return re.compile(f"[{_UNSPACED}]|{word}|{_SIGNS}|[{spans['S']}{emoji}]")


def read_text(cells: Cells, *, keeps_marks: bool = True) -> tuple[csr_array, Floats]:
    positions, texts = factorise(cells)
    terms, lengths = read_words(texts, keeps_marks=keeps_marks)
    return terms[positions], lengths[positions]


def side_by_side(terms: list[csr_array]) -> csr_array | None:
    return hstack(terms, "csr") if len(terms) > 1 else next(iter(terms), None)


def read_words(texts: list[str], *, keeps_marks: bool) -> tuple[csr_array, Floats]:
    """The (rows, terms) weights, of length one in each row, and the log of the count of words."""
    words = [words_of(text, keeps_marks=keeps_marks) for text in texts]
    counts = np.array([len(each) for each in words])
    encoded = (word.encode(errors="replace") for word in chain.from_iterable(words))
    hashes = np.fromiter(map(crc32, encoded), np.uint32, counts.sum())
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), counts)
    has_next = rows[1:] == rows[:-1]
    pairs = (hashes[:-1] * np.uint32(2654435761) >> 11 ^ hashes[1:])[has_next]
    terms = (np.append(hashes, pairs) % N_TERMS).astype(np.int32)
    places = np.append(rows, rows[1:][has_next]), terms
    terms = csr_array((np.ones(len(places[0]), np.float32), places), (len(texts), N_TERMS))
    terms.sum_duplicates()
    terms.data = 1 + np.log(terms.data)
    terms.data /= np.repeat(np.sqrt(terms.power(2).sum(axis=1)), np.diff(terms.indptr))
    return terms, np.log1p(counts)
