"""Shows structured data to people, as Markdown with tables in place of JSON."""

import re
from typing import Any

from django.utils.translation import gettext as _

_MARKUP = re.compile(r"[\\`*_\[\]<>|~#&]|^[-+]|(?<=^\d)[.)](?= )")
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z][a-z])")
_LONGEST_CELL = 200


def readable(value: Any, level: int = 3) -> str:
    """Text on its own is taken for Markdown already. Inside a table or a list it stays literal."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict) and value:
        return _record(value, level)
    if not isinstance(value, list) or not value:
        return _inline(value)
    if all(isinstance(row, dict) and row and all(map(_is_small, row.values())) for row in value):
        columns = list(dict.fromkeys(key for row in value for key in row))
        # Rows with little in common would make a vast and nearly empty table.
        if len(columns) <= 4 * max(map(len, value)):
            return _table(columns, [[row.get(key) for key in columns] for row in value])
    if all(map(_is_small, value)):
        return "\n".join(f"- {_inline(item)}" for item in value)
    return "\n\n---\n\n".join(readable(item, level) for item in value)


def literal(text: str) -> str:
    """One line of Markdown that shows exactly this text."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _record(record: dict[str, Any], level: int) -> str:
    if len(record) == 1 and isinstance(only := next(iter(record.values())), str):
        return only
    small = {key: value for key, value in record.items() if _is_small(value)}
    blocks = []
    if small:
        rows = [[_heading(key), value] for key, value in small.items()]
        blocks.append(_table([_("Item"), _("Value")], rows))
    for key, value in record.items():
        if key not in small:
            blocks += [
                f"{'#' * min(level, 6)} {literal(_heading(key))}",
                readable(value, level + 1),
            ]
    return "\n\n".join(blocks)


def _is_small(value: Any) -> bool:
    if isinstance(value, list):
        plain = not any(isinstance(item, dict | list) for item in value)
        return plain and sum(len(str(item)) + 2 for item in value) <= _LONGEST_CELL // 2
    if isinstance(value, str):
        return len(value) <= _LONGEST_CELL and "\n" not in value
    return not (isinstance(value, dict) and value)


def _table(columns: list[str], rows: list[list[Any]]) -> str:
    numeric = [
        all(cell is None or type(cell) in (int, float) for cell in column)
        for column in zip(*rows, strict=True)
    ]
    lines = [
        [literal(_heading(column)) for column in columns],
        ["--:" if is_numeric else "---" for is_numeric in numeric],
        *([_inline(cell) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _heading(key: str) -> str:
    words = _WORD_BREAK.sub(" ", key)
    return words.capitalize() if words != key else key[:1].upper() + key[1:]


def _inline(value: Any) -> str:
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if value in (None, "", [], {}):
        return "\N{EM DASH}"
    if isinstance(value, list):
        return ", ".join(map(_inline, value))
    return literal(value) if isinstance(value, str) else str(value)
