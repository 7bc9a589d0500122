"""Gives a stored file to a browser or to a model."""

from charset_normalizer import from_bytes
from django.core.files.storage import default_storage
from django.http import FileResponse

from apps.core.text import make_storable
from apps.files.models import File

TEXT_EXTENSIONS = {".txt", ".md", ".csv", ".tsv", ".json", ".yaml", ".yml", ".xml", ".html", ".log"}
MAX_TEXT_BYTES = 1024 * 1024
# Left to choose from all that it knows, the library misreads Western European text.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "gb18030", "cp1251", "cp949", "big5"]


def download(file: File) -> FileResponse:
    """Always saved and never shown, since a page or an SVG would run as our own site."""
    return FileResponse(
        default_storage.open(file.storage_key),
        as_attachment=True,
        filename=file.name,
        content_type=file.media_type,
        headers={"Content-Security-Policy": "default-src 'none'; sandbox"},
    )


def text_of(file: File) -> str | None:
    """None unless it is a plain text file of a modest size."""
    if file.extension not in TEXT_EXTENSIONS or file.size > MAX_TEXT_BYTES:
        return None
    with default_storage.open(file.storage_key) as content:
        match = from_bytes(content.read(), cp_isolation=_ENCODINGS).best()
    return make_storable(str(match)) if match else None
