"""Chooses a file's reader by its ending, and reads the formats that are text already."""

import email
import email.policy
import json
import re
from collections.abc import Callable
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import PurePosixPath
from pkgutil import resolve_name
from typing import Any

from apps.files.parsing.reading import Full, Reading, Unreadable

_READERS = {
    "pdf:read": ".pdf",
    "office:read_word": ".docx",
    "office:read_slides": ".pptx",
    "tables:read_workbook": ".xlsx .xlsm .xls .ods",
    "tables:read_csv": ".csv .tsv",
    "formats:read_html": ".html .htm",
    "formats:read_mail": ".eml",
    "formats:read_json": ".json",
    "formats:read_text": ".txt .text .md .markdown .rst .log .yaml .yml .xml .ini .toml .sql .py",
}
_OLD_FORMATS = {".doc": ".docx", ".ppt": ".pptx", ".odt": ".docx", ".rtf": ".docx", ".msg": ".eml"}
_BLOCKS = re.compile(r"p|div|br|li|tr|h[1-6]|table|section|article|blockquote|pre|title|dt|dd")
_UNSEEN = ("script", "style", "template")
MAX_MAIL_DEPTH = 3
# What mail programs mean by these names.
_MAIL_LABELS = {"gb2312": "gb18030", "iso-8859-1": "cp1252", "windows-874": "cp874"}


def read_file(name: str, content: bytes, reading: Reading) -> None:
    """Raises `Unreadable`, or `Full` at the limit."""
    ending = PurePosixPath(f"x{name}").suffix.lower() or ".txt"
    found = [reader for reader, endings in _READERS.items() if ending in endings.split()]
    if not found:
        advice = f" Save it as {_OLD_FORMATS[ending]} or PDF." if ending in _OLD_FORMATS else ""
        raise Unreadable(f"The {ending[:20]} format is not supported.{advice}")
    if not content:
        raise Unreadable("It is empty.")
    # Imported by name, so that a file pays only for its own library.
    reader: Callable[[bytes, Reading], None] = resolve_name(f"{__package__}.{found[0]}")
    try:
        reader(content, reading)
    except (Unreadable, Full):
        raise
    except MemoryError:
        raise Unreadable("It takes too much memory to read. Split it into smaller files.") from None
    except Exception as error:  # Each library has errors of its own for a broken file.
        raise Unreadable(
            f"It is damaged or cut short, or is not really a {ending} file."
        ) from error


def read_text(content: bytes, reading: Reading) -> None:
    _add_lines(reading.decoded(content), reading)


def read_json(content: bytes, reading: Reading) -> None:
    text = reading.decoded(content)
    if "\\u" in text:
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), ensure_ascii=False, indent=1)
    _add_lines(text, reading)


def _add_lines(text: str, reading: Reading) -> None:
    first, within = len(reading.chunks), reading.within and f"{reading.within}, "
    line = 1 + text.count("\n", 0, len(text) - len(text.lstrip()))
    try:
        reading.add("", text)
    finally:
        for index, (_, chunk, repeated) in enumerate(reading.chunks[first:], first):
            start = line - chunk.count("\n", 0, repeated)
            line, end = start + chunk.count("\n"), start + chunk.rstrip().count("\n")
            span = f"lines {start}-{end}" if end > start else f"line {start}"
            reading.chunks[index] = ((within + span)[:200], chunk, repeated)


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._unseen, self._column = "", 0

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag in _UNSEEN:
            self._unseen = self._unseen or tag
        if tag in ("td", "th"):
            self.pieces.append(" | " * bool(self._column))
            self._column += 1
        self._part_at(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._unseen:
            self._unseen = ""
        self._part_at(tag)

    def _part_at(self, tag: str) -> None:
        """A row stays on one line, whatever its cells hold."""
        if tag in ("tr", "table"):
            self._column = 0
        if _BLOCKS.fullmatch(tag):
            self.pieces.append(" " if self._column else "\n")

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.pieces.append(data.replace("\n", " "))


def _text_of_html(html: str) -> str:
    page = _Page()
    page.feed(html)
    page.close()
    lines = (" ".join(line.split()).rstrip("| ") for line in "".join(page.pieces).split("\n"))
    return "\n".join(filter(None, lines))


def read_html(content: bytes, reading: Reading) -> None:
    reading.add("", _text_of_html(reading.decoded(content)))


def read_mail(content: bytes, reading: Reading) -> None:
    mail: Any = email.message_from_bytes(content, policy=email.policy.default)
    lines = [f"{key}: {mail[key]}" for key in ("From", "To", "Cc", "Date", "Subject") if mail[key]]
    for body in _bodies(mail):
        text = _text_of_part(body, reading)
        lines += ["", _text_of_html(text) if body.get_content_subtype() == "html" else text]
    reading.add("", "\n".join(lines).replace("\r\n", "\n"))
    outer = reading.within
    for part in _attachments(mail):
        is_mail = part.get_content_maintype() == "message"
        name = "forwarded.eml" if is_mail else part.get_filename()
        reading.within = ", ".join(filter(None, [outer, f"attachment {name[:60]}"]))
        try:
            if reading.within.count("attachment ") > MAX_MAIL_DEPTH:
                raise Unreadable("It lies too deep inside other mails.")
            inner = part.get_payload(0).as_bytes() if is_mail else part.get_payload(decode=True)
            read_file(name, inner, reading)
        except Unreadable as error:
            reading.miss(str(error))
    reading.within = outer


def _bodies(mail: Any) -> list[Any]:
    """Some mail programs cut the text in two around an attachment."""
    if mail.get_content_type() == "multipart/mixed":
        return [body for part in mail.iter_parts() for body in _bodies(part)]
    body = mail.get_body(("plain", "html"))
    return [] if body is None or body.get_filename() else [body]


def _text_of_part(part: Any, reading: Reading) -> str:
    label, content = part.get_content_charset(), part.get_payload(decode=True)
    encoding = _MAIL_LABELS.get(label, label)
    return str(content, encoding, "replace") if label else reading.decoded(content)


def _attachments(mail: Any) -> list[Any]:
    """Without the pictures that are part of the text, such as a signature's logo."""
    if mail.get_content_maintype() == "multipart":
        return [found for part in mail.iter_parts() for found in _attachments(part)]
    is_decoration = mail.get_content_maintype() == "image" and not mail.is_attachment()
    is_file = mail.get_filename() or mail.get_content_type() == "message/rfc822"
    return [mail] if is_file and not is_decoration else []
