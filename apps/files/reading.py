"""Opens a stored file, for a browser or for the parser."""

import asyncio
from collections.abc import AsyncIterator
from typing import IO

from django.core.files.storage import default_storage
from django.http import FileResponse
from django.utils.translation import gettext as _

from apps.core.errors import NotFound
from apps.files.catalogs import keeper_of
from apps.files.models import File


def open_file(file: File) -> IO[bytes]:
    """Raises `OSError`."""
    if file.found_at is None:
        return default_storage.open(file.storage_key)
    return keeper_of(file.catalog).open_in_place(file)


def text_of(file: File) -> str:
    """All that was read of it. A table has a row to a line, with ` | ` between the cells."""
    parts, before = list[str](), ""
    for chunk in file.chunks.order_by("position"):
        goes_on = chunk.repeated and before.endswith(chunk.text[: chunk.repeated])
        parts.append(chunk.new_text if goes_on or not parts else f"\n{chunk.new_text}")
        before = chunk.text
    return "".join(parts)


class _Download(FileResponse):
    block_size = 2**18

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Django would read all of a synchronous file into memory first."""
        blocks = iter(self)
        while block := await asyncio.to_thread(next, blocks, b""):
            yield block


def download(file: File) -> FileResponse:
    """Always saved and never shown, since a page or an SVG would run as our own site."""
    try:
        content = open_file(file)
    except OSError as error:
        if file.found_at is None and not isinstance(error, FileNotFoundError):
            raise
        raise NotFound(_("Not found.")) from None
    return _Download(
        content,
        as_attachment=True,
        filename=file.name,
        content_type=file.media_type,
        headers={"Content-Security-Policy": "default-src 'none'; sandbox"},
    )
