"""Markdown as .md, .txt and .html."""

import textwrap
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import mark_safe
from markdown_it.tree import SyntaxTreeNode

from apps.core.markdown import markdown_tree, render_markdown
from apps.core.readable import readable

_WIDEST_PADDED_COLUMN = 40
_STYLE = """
body { max-width: 46em; margin: 3em auto; padding: 0 1em; font: 16px/1.55 system-ui, sans-serif; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 0.4em 0.7em; border-bottom: 1px solid #ccc; text-align: start; }
.align-right { text-align: right; } .align-center { text-align: center; }
pre { padding: 1em; overflow-x: auto; background: #f4f4f6; } .code-bar { display: none; }
blockquote { margin: 0; padding: 0 1em; border-inline-start: 3px solid #ccc; color: #555; }
"""


def write_markdown(content: Any, title: str) -> bytes:
    return readable(content).encode()


def write_html(content: Any, title: str) -> bytes:
    return format_html(
        '<!doctype html>\n<html><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<title>{}</title><style>{}</style></head>\n<body dir="auto">\n{}</body></html>\n',
        title,
        mark_safe(_STYLE),
        render_markdown(readable(content)),
    ).encode()


def write_text(content: Any, title: str) -> bytes:
    return _plain(markdown_tree(readable(content))).encode()


def _plain(node: SyntaxTreeNode) -> str:
    match node.type:
        case "root":
            return "\n\n".join(map(_plain, node.children))
        case "blockquote":
            return textwrap.indent("\n\n".join(map(_plain, node.children)), "    ")
        case "bullet_list" | "ordered_list":
            items = enumerate(node.children, int(node.attrs.get("start", 1)))
            return "\n".join(_item(item, number, node.type) for number, item in items)
        case "table":
            return _table([row for part in node.children for row in part.children])
        case "fence" | "code_block":
            return node.content.rstrip("\n")
        case "hr":
            return "-" * 40
        case "softbreak" | "hardbreak":
            return "\n"
        case "text" | "code_inline":
            return node.content
    text = "".join(map(_plain, node.children))
    address = node.attrs.get("href") or node.attrs.get("src")
    return f"{text} ({address})" if address and node.markup not in ("linkify", "autolink") else text


def _item(item: SyntaxTreeNode, number: int, kind: str) -> str:
    marker = "- " if kind == "bullet_list" else f"{number}. "
    body = textwrap.indent("\n".join(map(_plain, item.children)), " " * len(marker))
    return marker + body.lstrip(" ")


def _table(rows: list[SyntaxTreeNode]) -> str:
    lines = [[_plain(cell) for cell in row.children] for row in rows]
    columns = zip(*lines, strict=True)
    widths = [min(max(map(len, column)), _WIDEST_PADDED_COLUMN) for column in columns]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
