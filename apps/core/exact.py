"""Shows a tool's arguments to someone who is to answer for them. Nothing is left out or hidden."""

import json
import re
from typing import Any

from django.utils.translation import gettext as _

from apps.core.readable import literal

_LONGEST_CELL = 200


def exact(arguments: Any) -> str:
    """As Markdown. Unlike `readable`, it keeps every name, space and invisible character."""
    if not isinstance(arguments, dict):
        return _block(arguments)
    small = [[_cell(name), _cell(value)] for name, value in arguments.items() if _fits(value)]
    blocks = [_table([_("Item"), _("Value")], small)] if small else []
    for name, value in arguments.items():
        if not _fits(value):
            blocks += [f"### {_cell(name)}", _block(value)]
    return "\n\n".join(blocks) or _("It takes no values.")


def _fits(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= _LONGEST_CELL and "\n" not in value
    return not (isinstance(value, dict | list) and value)


def _block(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(row, dict) and row for row in value):
        columns = value[0].keys() if value else ()
        if value and all(row.keys() == columns and all(map(_fits, row.values())) for row in value):
            rows = [[_cell(row[column]) for column in columns] for row in value]
            return _table(list(map(_cell, columns)), rows)
    is_plain = isinstance(value, str) and re.sub("[\n\t]", "", value).isprintable()
    text = value if is_plain else _visible(json.dumps(value, ensure_ascii=False, indent=2))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def _cell(value: Any) -> str:
    """Text is quoted only where it would not be seen for what it is."""
    is_plain = isinstance(value, str) and value.isprintable() and value == " ".join(value.split())
    if is_plain and value not in ("", "null", "true", "false") and not value.startswith('"'):
        return literal(value)
    return literal(_visible(json.dumps(value, ensure_ascii=False)).replace("  ", " \\u0020"))


def _visible(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)


def _table(columns: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows])
