"""The cells of a CSV or TSV file.

Arrow splits the blocks in which every line is a row of the usual width. It can neither pad a row
nor skip spaces before a quote, so blocks with titles, notes or such cells go through `csv`.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from automl._core.errors import InputError
from automl._core.machine import count_cores
from automl.io.blocks import MOST_COLUMNS, Block, is_comment
from automl.io.plain_types import WHOLE, with_types
from automl.io.streams import LONGEST_LINE, detect_encoding, line_blocks
from automl.parsing.cells import MISSING_SPELLINGS, ROWS_TO_PROBE, TEXT

_FIRST_BYTES, _MOST_FIRST_BYTES, _FEWEST_FIRST_LINES = 2**15, 2**21, 12
_LINES_TO_SNIFF, _CHARACTERS_TO_SNIFF = 60, 1000  # of each line
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*(?:"|\Z)')
_ESCAPED = re.compile(rb'\\([\\"])')
_WIDE_SPACE = re.compile(rb"(?m)(?<=\S) {2,}(?=\S)")
_BYTES_PER_COLUMN = 2**12  # in a block, or the cost of each column would rule
_MOST_THREADS = 4
_LONGEST_RECORD = 2**22  # in bytes, of one with line breaks in its cells
_MOST_PADDING = 2**26  # cells of one block


class DelimitedFile:
    def __init__(self, path: Path, encoding: str | None, block_bytes: int) -> None:
        self._path, self._encoding = path, encoding or detect_encoding(path)
        self._block_bytes, self._has_escapes, self._is_aligned = block_bytes, False, False
        # Set once the first block has been seen: the columns that need not come as text.
        self.types: dict[int, pa.DataType] = {}
        start, _ = self._start()
        self.delimiter, self._is_aligned = _sniff(start.decode(errors="replace"))

    def blocks(self) -> Iterator[Block]:
        """The first holds text only. A blank line is no row, unless there is only one column."""
        start, others = self._start()
        rest, n_lines, n_rows, width, open_line = b"", 0, 0, 0, 1

        def with_their_cells() -> Iterator[tuple[bytes, pa.Table | None]]:
            yield start, None
            while not width and (data := next(others, b"")):
                yield data, None
            yield from self._split_ahead(_joined(others, _BYTES_PER_COLUMN * width), width)

        for data, cells in with_their_cells():
            if cells is not None and not rest:
                yield Block(cells, np.arange(n_rows, n_rows + len(cells)))
                n_lines, n_rows = n_lines + len(cells), n_rows + len(cells)
                continue
            if len(rest) > _LONGEST_RECORD:
                break
            records, n_read, rest = self._split(data := rest + data, n_lines)
            open_line = n_lines + n_read + 1
            if (
                rest and not width and len(records) < _FEWEST_FIRST_LINES
            ):  # too few to find a header
                rest = data
                continue
            if not width and (lengths := Counter(map(len, filter(None, records)))):
                width = max(lengths, key=lambda each: (lengths[each], each))
                _name_row_names(records, width)
            if block := self._as_block(records, n_rows, keep_blank=width == 1):
                yield block
            n_lines, n_rows = n_lines + n_read, n_rows + len(records)
        if rest:
            raise self._unclosed(open_line)

    def _start(self) -> tuple[bytes, Iterator[bytes]]:
        """Enough lines to find the header in, and the blocks after them."""
        blocks = line_blocks(self._path, self._encoding, _FIRST_BYTES, self._block_bytes)
        start = b""
        if self._is_aligned:
            blocks = (_WIDE_SPACE.sub(b"\t", each) for each in blocks)
        for block in blocks:
            start += block
            lines = start.split(b"\n", ROWS_TO_PROBE)
            n_affordable = (
                _MOST_FIRST_BYTES // 4 * len(lines) // max(len(start) - len(lines[-1]), 1)
            )
            if len(lines) > (
                n_wanted := min(max(n_affordable, _FEWEST_FIRST_LINES), ROWS_TO_PROBE)
            ):
                end = sum(map(len, lines[:n_wanted])) + n_wanted
                return start[:end], chain(filter(None, [start[end:]]), blocks)
            if len(start) > _MOST_FIRST_BYTES and b"\n" not in start:  # its lines end in CR alone
                break
        return start, blocks

    def _split_ahead(
        self, blocks: Iterator[bytes], width: int
    ) -> Iterator[tuple[bytes, pa.Table | None]]:
        """Each block with its cells, on the guess that it does not start inside a quoted one."""
        n_threads = min(count_cores(), _MOST_THREADS)
        pending = deque[tuple[bytes, Future[pa.Table | None]]]()
        with ThreadPoolExecutor(n_threads, thread_name_prefix="automl") as threads:
            for data in chain(blocks, [b""]):
                if data:
                    pending.append((data, threads.submit(self._split_evenly, data, width)))
                while len(pending) > n_threads * bool(data):
                    earliest, cells = pending.popleft()
                    yield earliest, cells.result()

    def _split_evenly(self, data: bytes, width: int) -> pa.Table | None:
        has_quotes = b'"' in data
        is_irregular = width < 2 or self.delimiter == " "
        if is_irregular or (has_quotes and _has_odd_quotes(data, self.delimiter)):
            return None
        names = list(map(str, range(width)))
        n_lines = np.count_nonzero(np.frombuffer(data, np.uint8) == data[-1])
        # Whole numbers come as text, which alone shows a leading zero.
        direct = {at: kind for at, kind in self.types.items() if kind != WHOLE}
        for types in [direct, {}][: 1 + bool(direct)]:
            try:
                cells = arrow_csv.read_csv(
                    pa.py_buffer(data),
                    arrow_csv.ReadOptions(
                        column_names=names, block_size=len(data) + 1, use_threads=False
                    ),
                    arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=has_quotes),
                    arrow_csv.ConvertOptions(
                        column_types={name: types.get(at, TEXT) for at, name in enumerate(names)},
                        null_values=MISSING_SPELLINGS,
                        true_values=["true", "True", "TRUE"],
                        false_values=["false", "False", "FALSE"],
                    ),
                )
            except pa.ArrowInvalid:
                continue
            if len(cells) != n_lines or (
                has_quotes and str(cells.column(width - 1)[-1]).endswith(("\n", "\r"))
            ):
                return None
            typed = with_types(cells, {at: kind for at, kind in self.types.items() if at < width})
            return cells if typed is None else typed
        return None

    def _split(self, data: bytes, n_before: int) -> tuple[list[list[str]], int, bytes]:
        """The records, their lines, and the start of a record that the block does not finish."""
        raw = data.splitlines(keepends=True)
        lines = [line.decode() for line in (map(_unescaped, raw) if self._has_escapes else raw)]
        options = {"delimiter": self.delimiter, "skipinitialspace": True}
        if self.delimiter == " ":
            lines = [line.rstrip() + "\n" for line in lines]
        reader, records, n_read = csv.reader(lines, strict=True, **options), [], 0  # type: ignore[arg-type]
        with _cells_of_any_length():
            while n_read < len(lines):
                try:
                    for record in reader:
                        records.append(record)
                        n_read = reader.line_num
                except csv.Error as fault:
                    if not self._has_escapes and _is_escaped(
                        b"".join(raw[n_read : reader.line_num]), self.delimiter
                    ):
                        self._has_escapes = True
                        return self._split(data, n_before)
                    if "end of data" in str(fault):
                        break
                    if reader.line_num > n_read + 1:  # a stray quote would swallow these rows
                        raise self._unclosed(n_before + n_read + 1) from None
                    records += csv.reader([lines[n_read]], **options)  # type: ignore[arg-type]
                    n_read += 1
        return records, n_read, b"".join(raw[n_read:])

    def _as_block(
        self, records: list[list[str]], n_before: int, *, keep_blank: bool
    ) -> Block | None:
        rows = [
            at
            for at, record in enumerate(records)
            if keep_blank or len(record) > 1 or any(map(str.strip, record))
        ]
        if not (width := max((len(records[at]) for at in rows), default=0)):
            width = int(bool(rows))
        if width > MOST_COLUMNS:
            raise InputError(
                f"{self._path} has a row of {width:,} cells; the limit is {MOST_COLUMNS:,}."
            )
        if width * len(rows) > _MOST_PADDING:
            longest = n_before + max(rows, key=lambda at: len(records[at])) + 1
            raise InputError(
                f"Row {longest} of {self._path} has {width:,} cells, far more than the others."
            )
        columns = zip_longest(*(records[at] or [""] for at in rows), fillvalue="")
        cells = pa.table({str(at): pa.array(each, TEXT) for at, each in enumerate(columns)})
        return Block(cells, n_before + np.array(rows)) if rows else None

    def _unclosed(self, line: int) -> InputError:
        return InputError(f"Line {line} of {self._path} opens a quote that it does not close.")


def _sniff(text: str) -> tuple[str, bool]:
    """The delimiter by CleverCSV, and whether it stands for runs of spaces."""
    import clevercsv  # slow to import, and only text files need it

    text = _QUOTED_CELL.sub('"x"', text)  # prose in a cell would pass for rows and separators
    lines = text.splitlines()
    lines = ([line for line in lines if not is_comment(line)] or lines)[:_LINES_TO_SNIFF]
    sample = "".join(f"{line[:_CHARACTERS_TO_SNIFF]}\n" for line in lines)
    if (dialect := clevercsv.Detector().detect(sample, list(",;\t|"))) and dialect.delimiter:
        return dialect.delimiter, False
    # One column, unless spaces lay it out as a table with names above figures.
    for delimiter, spaces in (("\t", " {2,}"), (" ", " +")):
        header, *rows = [re.split(spaces, line.strip()) for line in lines if line.strip()] or [[]]
        widths = {len(row) for row in rows}
        is_table = len(header) > 1 and widths in ({len(header)}, {len(header) + 1})
        if is_table and any(re.fullmatch(r"-?[\d.]+", cell) for cell in rows[-1][1:]):
            return delimiter, delimiter == "\t"
    return ",", False


def _joined(blocks: Iterator[bytes], size: int) -> Iterator[bytes]:
    parts: list[bytes] = []
    for block in blocks:
        parts.append(block)
        if sum(map(len, parts)) >= min(size, LONGEST_LINE):
            yield b"".join(parts)
            parts = []
    if parts:
        yield b"".join(parts)


def _name_row_names(records: list[list[str]], width: int) -> None:
    """R and pandas write a header without a cell above the names of the rows."""
    header, *rows = filter(None, records)
    is_short = 1 < len(header) == width - 1 and all(len(row) == width for row in rows)
    if is_short and len({row[0] for row in rows}) == len(rows) and any(row[-1] for row in rows):
        header.insert(0, "")


def _has_odd_quotes(data: bytes, delimiter: str) -> bool:
    """Whether padding or a backslash comes before one, which Arrow would misread."""
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    before = codes[quotes - 1]
    is_padded = (before == ord(" ")) & np.isin(codes[quotes - 2], list(f"{delimiter} \n".encode()))
    return bool((is_padded | (before == ord("\\"))).any())


def _is_escaped(record: bytes, delimiter: str) -> bool:
    """A backslash before a quote that ends its cell is the end of a Windows path."""
    return bool(re.search(rb'\\"[^\r\n' + re.escape(delimiter).encode() + b"]", record))


def _unescaped(line: bytes) -> bytes:
    return _ESCAPED.sub(lambda found: b'""' if found[1] == b'"' else b"\\", line)


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """The csv module's limit is far below ours, and holds for the whole process."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)
