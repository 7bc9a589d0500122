"""Word and PowerPoint. Their XML is walked whole, since text hides in boxes, groups and notes."""

import io
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from apps.files.parsing.numbering import write_numbers_out
from apps.files.parsing.reading import LOCKED, Reading, Unreadable

# A locked document is wrapped in the old Office container, in place of a ZIP.
_CONTAINER = bytes.fromhex("d0cf11e0")
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# An old program's copy of a drawing, text that was moved away, and settings.
_SKIPPED = {"Fallback", "moveFrom", "pPr"}
_BESIDE_THE_BODY = re.compile(r"/word/(header|footer|footnotes|endnotes|comments)\d*\.xml")
_DRAWN = re.compile(r".*/(charts/chart|diagrams/data)\d*\.xml")


def require_unlocked(content: bytes) -> None:
    if content.startswith(_CONTAINER) and "EncryptedPackage".encode("utf-16-le") in content:
        raise Unreadable(LOCKED)


def read_word(content: bytes, reading: Reading) -> None:
    import docx

    require_unlocked(content)
    document: Any = docx.Document(io.BytesIO(content))
    headings = {s.style_id for s in document.styles if (s.name or "").startswith("Heading")}
    for part in document.part.package.iter_parts():
        if part.partname == "/word/numbering.xml":
            write_numbers_out(document.element.body, document.styles.element, _xml(part))
    locator, lines, has_body = "", list[str](), False
    for block in document.element.body:
        text = _text(block)
        if getattr(block, "style", None) in headings and text.strip():
            # A heading with nothing under it stays with the next.
            if has_body:
                reading.add(locator, "".join(lines))
                lines, has_body = [], False
            locator = f"section {' '.join(text.split())[:80]}"
        elif text.strip():
            has_body = True
        lines.append(text)
    reading.add(locator, "".join(lines))
    for part in document.part.package.iter_parts():
        if beside := _BESIDE_THE_BODY.fullmatch(part.partname):
            reading.add(beside[1], _text(_xml(part)))
        elif _DRAWN.fullmatch(part.partname):
            reading.add("figure", _text(_xml(part)))


def read_slides(content: bytes, reading: Reading) -> None:
    from pptx import Presentation

    require_unlocked(content)
    for number, slide in enumerate(Presentation(io.BytesIO(content)).slides, 1):
        parts = [one.target_part for one in slide.part.rels.values() if not one.is_external]
        drawn = [_xml(part) for part in parts if _DRAWN.fullmatch(part.partname)]
        text = "".join(map(_text, [slide.element, *drawn]))
        if not text.strip() and slide.element.xpath(".//p:pic"):
            reading.miss(f"Slide {number} is a picture with no text.")
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            text += notes.text and f"\nNotes: {notes.text}"
        reading.add(f"slide {number}", text)


def _xml(part: Any) -> Any:
    return etree.fromstring(part.blob, etree.XMLParser(resolve_entities=False))


def _text(element: Any) -> str:
    return "".join(_pieces(element))


def _pieces(element: Any) -> Iterator[str]:
    name = str(element.tag).rpartition("}")[2]
    if name in ("t", "v"):
        yield (element.text or "") + "\n" * (name == "v")
    elif name == "r":
        yield _marked("".join(map(_text, element)), element.find("{*}rPr"))
    elif name == "tr":
        cells = (" ".join(_text(cell).split()) for cell in element)
        yield (
            " | ".join(
                cell
                for cell, node in zip(cells, element, strict=True)
                if cell or node.tag.endswith("}tc")
            )
            + "\n"
        )
    elif name not in _SKIPPED:
        yield _MARKS.get(name, "")
        for child in element:
            yield from _pieces(child)
        yield "\n" * (name == "p")


def _marked(text: str, style: Any) -> str:
    """Or a struck-out 30 before 60 would read 3060, and 500 with a footnote mark 5001."""
    if style is None or not text.strip():
        return text
    # Word gives each trait an element, and PowerPoint an attribute.
    traits = {str(one.tag).rpartition("}")[2]: next(iter(one.values()), "1") for one in style}
    traits |= style.attrib
    if {traits.get("strike"), traits.get("dstrike")} - {None, "0", "false", "off", "noStrike"}:
        return f"~~{text}~~"
    is_raised = (
        traits.get("vertAlign") == "superscript" or traits.get("baseline", "0")[0] not in "-0"
    )
    return f"^{text}" if is_raised and text[0].isdigit() else text
