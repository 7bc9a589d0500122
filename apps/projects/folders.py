"""Reads an adopted folder. Nothing here writes to it, or follows a link out of it."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from django.conf import settings
from django.utils.translation import gettext as _

from apps.core.errors import Invalid
from apps.core.text import is_storable


def checked_root(given: str) -> Path:
    """One answer for a folder that is missing and one that is out of bounds."""
    path = Path(os.path.realpath(given))
    is_allowed = any(path.is_relative_to(root.resolve()) for root in settings.PROJECT_ROOTS)
    data = settings.DATA_DIR.resolve()
    holds_our_data = data.is_relative_to(path) or path.is_relative_to(data)
    if not (Path(given).is_absolute() and is_allowed and os.path.isdir(path)) or holds_our_data:  # noqa: PTH112
        fault = _("This is not a folder that may be adopted. It must lie under a configured root.")
        raise Invalid(fault, errors={"path": [fault]})
    return path


def walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Its plain files by relative path, without hidden ones and links. Raises `OSError`."""
    waiting = [root]
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            about, relative = path.lstat(), path.relative_to(root).as_posix()
            if (
                path.name.startswith((".", "~$"))
                or len(relative) > 500
                or not is_storable(relative)
            ):
                continue
            if stat.S_ISDIR(about.st_mode):
                waiting.append(path)
            elif stat.S_ISREG(about.st_mode):
                yield relative, about


def open_inside(root: Path, relative: str) -> IO[bytes]:
    """One name at a time, so that a link put in since the scan is refused too."""
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    for name in PurePosixPath(relative).parts:
        try:
            inner = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
        finally:
            os.close(descriptor)
        descriptor = inner
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise FileNotFoundError(relative)
    return os.fdopen(descriptor, "rb")
