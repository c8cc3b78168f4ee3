"""A file's bytes as UTF-8, in blocks of whole lines, within limits on what it may unpack to."""

import codecs
import gzip
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

from automl._core.errors import InputError, quoted, warn

LONGEST_LINE = 2**25  # in bytes
# Tables pack up to about 50 times. A small file is let through however well it packs.
MOST_EXPANSION, _BYTES_OF_GRACE = 200, 2**27
_ENCODINGS = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5hkscs"]
_ENCODINGS += ["cp932", "cp949", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254"]
_WESTERN = "cp1252"
_BYTES_PER_SAMPLE, _MOST_SAMPLES = 2**16, 4
_HIGH_BYTES_TO_MARKS = bytes(range(128)) + bytes(128)
_SEPARATORS_TO_SPACES = bytes.maketrans(b',;"', b"   ")


def check_expansion(path: Path, n_packed: int, n_unpacked: int) -> None:
    if n_unpacked > max(MOST_EXPANSION * n_packed, _BYTES_OF_GRACE):
        raise InputError(
            f"{path} unpacks to over {MOST_EXPANSION} times its size, which is the limit. "
            "If it is a real table, unpack it first."
        )


def raw_blocks(path: Path, first_size: int, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        is_packed = file.peek(2).startswith(b"\x1f\x8b")
        stream, n_read = gzip.GzipFile(fileobj=file) if is_packed else file, 0
        while block := stream.read(size if n_read else first_size):
            n_read += len(block)
            check_expansion(path, file.tell(), n_read)
            yield block


def line_blocks(path: Path, encoding: str, first_size: int, size: int) -> Iterator[bytes]:
    """Each ends with a line break."""
    is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig", "ascii")
    decoder, rest = codecs.getincrementaldecoder(encoding)(), None
    for raw in raw_blocks(path, first_size, size):
        block = raw if is_utf8 else decoder.decode(raw).encode()
        if b"\0" in block:
            raise InputError(f"{path} has NUL characters: it is damaged, or is not {encoding}.")
        if rest is None:
            block, rest = block.removeprefix(codecs.BOM_UTF8), bytearray()
        if end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1:
            yield b"".join([rest, memoryview(block)[:end]])
            rest.clear()
        rest += block[end:]
        if len(rest) > LONGEST_LINE:
            raise InputError(
                f"{path} has a line of over {LONGEST_LINE >> 20} MB, which is the limit."
            )
    decoder.decode(b"", final=True)
    if rest:
        yield bytes(rest + b"\n")


def detect_encoding(path: Path) -> str:
    """chardet's answer for the words that are not plain ASCII, which alone can tell."""
    samples: list[bytes] = []
    if b"\0" in (start := next(raw_blocks(path, _BYTES_PER_SAMPLE, 0), b"")):  # UTF-16, or no text
        return _likeliest(path, start)
    if all(map(bytes.isascii, raw_blocks(path, _BYTES_PER_SAMPLE, 4 * _BYTES_PER_SAMPLE))):
        return "utf-8"
    for block in line_blocks(path, "utf-8", _BYTES_PER_SAMPLE, _BYTES_PER_SAMPLE):
        if not block.isascii():
            words = dict.fromkeys(
                filterfalse(bytes.isascii, block.translate(_SEPARATORS_TO_SPACES).split())
            )
            samples.append(b" ".join(word for word in words if _shows_a_language(word)))
            if len(samples) == _MOST_SAMPLES:
                break
    if not samples:  # only its byte order mark was no ASCII
        return "utf-8"
    return _likeliest(path, b" ".join(samples) + b" ") if any(samples) else _WESTERN


def _shows_a_language(word: bytes) -> bool:
    """A lone sign, as in £5 or µg/m³, would only mislead."""
    letters = word.translate(_HIGH_BYTES_TO_MARKS)
    return b"\0\0" in letters or (
        len(word) > 2 and letters.replace(b"\0", b"a").strip(b".!?").isalpha()
    )


def _likeliest(path: Path, sample: bytes) -> str:
    import chardet

    guesses = chardet.detect_all(sample, True, include_encodings=_ENCODINGS, compat_names=False)
    if (best := guesses[0]["encoding"]) is None:
        raise InputError(f"{path} is no text file, workbook or Parquet file.")
    confidence = guesses[0]["confidence"]
    western = sum(each["confidence"] for each in guesses if each["encoding"] == _WESTERN)
    # A few accents fit several code pages about equally, and most such files are Western.
    if confidence < 1.3 * western + 0.003:
        return _WESTERN
    readings = zip(
        *(sample.decode(each, "replace").split() for each in (best, _WESTERN)), strict=False
    )
    if confidence < 3 * western + 0.01 and (word := next((a for a, b in readings if a != b), "")):
        warn(
            f"The file is read as {best}. If its letters are wrong, name its encoding.",
            f"It has {quoted(word)}.",
        )
    return best
