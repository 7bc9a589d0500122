"""Workbooks and CSV. Every chunk repeats the header, so that its rows can be read alone."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from statistics import median_high
from typing import Any

from apps.files.parsing.reading import CHUNK_CHARACTERS, LOCKED, Reading, Unreadable

ROWS_PER_CHUNK = 40
_LONGEST_HEADER = 500
_ROWS_ABOVE_A_HEADER = 10


def read_workbook(content: bytes, reading: Reading) -> None:
    from python_calamine import CalamineWorkbook, PasswordError

    from apps.files.parsing.office import require_unlocked

    require_unlocked(content)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError as error:
        raise Unreadable(LOCKED) from error
    for name in workbook.sheet_names:
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        _add_rows(reading, f"sheet {name}, ", rows)


def read_csv(content: bytes, reading: Reading) -> None:
    text = reading.decoded(content)
    csv.field_size_limit(len(text) + 1)
    # Excel writes this line to name its separator, and does not count it as a row.
    if named := re.match(r'"?sep=(.)"?\n', text):
        text = text[named.end() :]
    separator = named[1] if named else max("\t;,|", key=lambda one: _evenness(text[:65536], one))
    _add_rows(reading, "", csv.reader(io.StringIO(text), delimiter=separator))
    # A row put after the end is swallowed if a quotation is still open.
    if deque(csv.reader(io.StringIO(f"{text}\nend"), delimiter=separator), 1)[0] != ["end"]:
        reading.miss("A quotation mark is never closed, so the rows after it run together.")


def _evenness(sample: str, separator: str) -> tuple[int, int]:
    """How many rows it splits into the same number of cells, and that number."""
    rows = islice(csv.reader(io.StringIO(sample), delimiter=separator), 200)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return format(value, ".15g")
    return " ".join(str(value).split())


def _header_among(rows: list[tuple[int, list[str]]]) -> int | None:
    """A title or a date above it ends sooner than the table does. A header may have blanks."""
    ends = {number: max(at for at, cell in enumerate(row) if cell) for number, row in rows}
    usual = median_high(ends.values()) if ends else 0
    full = (number for number, row in rows if ends[number] >= usual and sum(map(bool, row)) > 1)
    return next(full, None)


def _add_rows(reading: Reading, place: str, rows: Iterable[Sequence[Any]]) -> None:
    header, lead, first, last, lines = "", "", 0, 0, list[str]()
    cells = ((number, list(map(_cell, row))) for number, row in enumerate(rows, 1))
    filled = ((number, row) for number, row in cells if any(row))
    opening = list(islice(filled, _ROWS_ABOVE_A_HEADER))
    header_at = _header_among(opening)

    def flush() -> None:
        span = f"rows {first}-{last}" if last > first else f"row {first}"
        reading.add(place + span, lead + "\n".join(lines), len(lead))

    for number, row in chain(opening, filled):
        line = " | ".join(row).rstrip(" |")
        size = len(lead) + sum(len(earlier) + 1 for earlier in lines) + len(line)
        if lines and (len(lines) == ROWS_PER_CHUNK or size > CHUNK_CHARACTERS):
            flush()
            lines, lead = [], header
        if number == header_at:
            header = line[:_LONGEST_HEADER].strip() + "\n"
        first, last = first if lines else number, number
        lines.append(line)
    if lines:
        flush()
