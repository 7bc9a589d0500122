from itertools import groupby
from typing import Any

import pypdfium2 as pdfium

from apps.files.parsing.reading import LOCKED, Reading, Unreadable

# A scanner's stamp or a page number is not the page's text.
_FEW_CHARACTERS = 60


def read(content: bytes, reading: Reading) -> None:
    try:
        document = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            raise Unreadable(LOCKED) from error
        raise
    document.init_forms()
    scanned, damaged = [], []
    for number in range(1, len(document) + 1):
        try:
            page = _with_fields(document, number - 1)
            text = page.get_textpage().get_text_range()
        except pdfium.PdfiumError:
            damaged.append(number)
            continue
        # PDFium marks the hyphen of a word that is split over two lines.
        text = text.replace("\ufffe", "").replace("\x02", "").replace("\r\n", "\n").strip()
        reading.add(f"page {number}", text)
        if len(text) < _FEW_CHARACTERS and _is_picture(page, 0.5 if text else 0):
            scanned.append(number)
        page.close()
    if scanned:
        reading.miss(f"No text layer on {_pages(scanned)}: a scan needs OCR before it can be read.")
    if damaged:
        reading.miss(f"The file is damaged on {_pages(damaged)}.")


def _with_fields(document: Any, index: int) -> Any:
    """What was typed into a form counts as the page's text only once it is drawn into it."""
    if document.formenv:
        page = document[index]
        pdfium.raw.FPDFPage_Flatten(page, pdfium.raw.FLAT_NORMALDISPLAY)
        page.close()
    return document[index]


def _is_picture(page: Any, share: float) -> bool:
    pictures = (one.get_bounds() for one in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in pictures)
    return bool(area > share * page.get_width() * page.get_height())


def _pages(numbers: list[int]) -> str:
    spans = []
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    more = " and more" if len(spans) > 30 else ""
    return f"{'pages' if len(numbers) > 1 else 'page'} {', '.join(spans[:30])}{more}"
