"""Markdown as a Word document, in Word's own styles so that it can be edited further."""

import io
import re
from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor
from markdown_it.tree import SyntaxTreeNode

from apps.core.markdown import markdown_tree
from apps.core.readable import readable

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_RIGHT_TO_LEFT = re.compile(r"[\W\d]*[\u0590-\u08ff]")
_ALIGNMENTS = {
    "text-align:right": WD_ALIGN_PARAGRAPH.RIGHT,
    "text-align:center": WD_ALIGN_PARAGRAPH.CENTER,
}
_MONOSPACE = "Consolas"


def write_word(content: Any, title: str) -> bytes:
    return _Writer(title).write(markdown_tree(_NOT_IN_XML.sub("", readable(content))))


class _Writer:
    def __init__(self, title: str) -> None:
        self._document: Any = docx.Document()
        about = self._document.core_properties
        about.title, about.author, about.comments = _NOT_IN_XML.sub("", title)[:200], "", ""
        about.created = about.modified = datetime.now(UTC)
        page = self._document.sections[0]
        page.left_margin = page.right_margin = Cm(2.5)
        styles = self._document.styles
        styles["Normal"].font.name = "Calibri"
        code = styles.add_style("Code", WD_STYLE_TYPE.PARAGRAPH)
        code.font.name, code.font.size = _MONOSPACE, Pt(9.5)
        # Inserting before a last paragraph takes the same time at any length; appending does not.
        self._end = self._document.add_paragraph()

    def write(self, tree: SyntaxTreeNode) -> bytes:
        for node in tree.children:
            self._block(node, None, 0)
        self._end._p.getparent().remove(self._end._p)
        output = io.BytesIO()
        self._document.save(output)
        return output.getvalue()

    def _paragraph(self, style_id: str | None) -> Any:
        paragraph = self._end.insert_paragraph_before()
        paragraph._p.style = style_id
        return paragraph

    def _block(self, node: SyntaxTreeNode, style_id: str | None, depth: int) -> None:
        match node.type:
            case "heading":
                self._fill(self._paragraph(f"Heading{node.tag[1]}"), node)
            case "paragraph":
                self._fill(self._paragraph(style_id), node)
            case "blockquote":
                for child in node.children:
                    self._block(child, "Quote", depth)
            case "bullet_list" | "ordered_list":
                self._list(node, depth)
            case "fence" | "code_block":
                self._paragraph("Code").add_run(node.content.rstrip("\n"))
            case "table":
                self._table([row for part in node.children for row in part.children])
            case "hr":
                self._paragraph(None).add_run("\N{EM DASH}" * 20)

    def _list(self, node: SyntaxTreeNode, depth: int) -> None:
        level = ["", "2", "3"][min(depth, 2)]
        is_numbered = node.type == "ordered_list"
        numbering = self._restart(level, int(node.attrs.get("start", 1))) if is_numbered else None
        for item in node.children:
            paragraph = self._paragraph(("ListNumber" if is_numbered else "ListBullet") + level)
            if numbering:
                numbers = paragraph._p.get_or_add_pPr().get_or_add_numPr()
                numbers.get_or_add_ilvl().val, numbers.get_or_add_numId().val = 0, numbering
            rest = item.children
            if rest and rest[0].type == "paragraph":
                self._fill(paragraph, rest[0])
                rest = rest[1:]
            for child in rest:
                self._block(child, f"ListContinue{level}", depth + 1)

    def _restart(self, level: str, start: int) -> int:
        """Left alone, Word counts on through every numbered list of the document."""
        style = self._document.styles[f"List Number {level}".strip()].element
        numbering = self._document.part.numbering_part.element
        shared = numbering.num_having_numId(style.pPr.numPr.numId.val)
        own = numbering.add_num(shared.abstractNumId.val)
        own.add_lvlOverride(0).add_startOverride(start)
        return int(own.numId)

    def _table(self, rows: list[SyntaxTreeNode]) -> None:
        table = self._document.add_table(len(rows), len(rows[0].children), "Table Grid")
        self._end._p.addprevious(table._tbl)
        table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
        for row, source in zip(table.rows, rows, strict=True):
            for cell, node in zip(row.cells, source.children, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph.alignment = _ALIGNMENTS.get(str(node.attrs.get("style")))
                self._fill(paragraph, node)
        self._paragraph(None)

    def _fill(self, paragraph: Any, node: SyntaxTreeNode) -> None:
        self._inline(paragraph, paragraph._p, node, frozenset())
        if node.children and _RIGHT_TO_LEFT.match(node.children[0].content):
            properties = paragraph._p.get_or_add_pPr()
            properties.insert_element_before(OxmlElement("w:bidi"), "w:jc")

    def _inline(
        self, paragraph: Any, into: Any, node: SyntaxTreeNode, marks: frozenset[str]
    ) -> None:
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        if address.startswith(("http://", "https://", "mailto:")) and "linked" not in marks:
            relation = paragraph.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, True)
            into.append(link := OxmlElement("w:hyperlink", {qn("r:id"): relation}))
            into, marks = link, marks | {"linked"}
        for child in node.children:
            self._inline(paragraph, into, child, marks | {node.type})
        text = "\n" if node.type.endswith("break") else "" if node.children else node.content
        if not text:
            return
        run = paragraph.add_run(_NOT_IN_XML.sub("", text))
        for mark, effect in (("strong", "bold"), ("th", "bold"), ("em", "italic"), ("s", "strike")):
            if mark in marks:
                setattr(run.font, effect, True)
        if node.type == "code_inline":
            run.font.name = _MONOSPACE
        if "linked" in marks:
            run.font.underline, run.font.color.rgb = True, RGBColor(0x05, 0x63, 0xC1)
            into.append(run._r)
