"""Reads a Pack from a ZIP or a folder, in memory and within its limits."""

import io
import lzma
import posixpath
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from django.conf import settings

from apps.core.errors import Invalid
from apps.packs.definitions import PackManifest
from apps.packs.documents import MAX_FILE_BYTES, Allowance, Document, ManifestError, read_documents
from apps.packs.manifests import read_as

MAX_EXPANDED_BYTES = 16 * 2**20
MAX_FILES = 128
ROOT_FILE = "pack.yaml"
_BROKEN = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
)


@dataclass(frozen=True)
class Archive:
    manifest: PackManifest
    documents: list[Document]


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    is_link: bool
    open: Callable[[], IO[Any]]


def read_pack_at(path: Path) -> Archive:
    try:
        if path.is_dir():
            return _read(_in_folder(path))
        with path.open("rb") as file:
            return read_pack(file)
    except OSError as error:
        raise Invalid(f"{error.filename}: {error.strerror}.") from error


def read_pack(file: IO[bytes]) -> Archive:
    if len(content := file.read(settings.MAX_PACK_BYTES + 1)) > settings.MAX_PACK_BYTES:
        raise Invalid(f"A Pack may be at most {settings.MAX_PACK_BYTES // 2**20} MiB zipped.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _read(_in_zip(archive))
    except _BROKEN as error:
        raise Invalid(f"This is not a ZIP file that can be read: {str(error)[:200]}") from error


def _in_folder(folder: Path) -> Iterator[_Member]:
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        # Such as .git, which is no part of the Pack.
        is_hidden = any(part.startswith(".") for part in relative.parts)
        if not is_hidden and (path.is_symlink() or path.is_file()):
            size = path.lstat().st_size
            yield _Member(relative.as_posix(), size, path.is_symlink(), partial(path.open, "rb"))


def _in_zip(archive: zipfile.ZipFile) -> Iterator[_Member]:
    for info in archive.infolist():
        _check_path(info.filename)
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # Python expands the other methods without a bound.
            raise Invalid(f"'{info.filename[:200]}' is not compressed in the usual way (deflate).")
        if not info.is_dir():
            is_link = stat.S_ISLNK(info.external_attr >> 16)
            yield _Member(info.filename, info.file_size, is_link, partial(archive.open, info))


def _check_path(name: str) -> str:
    """Returns it in its plain form. Windows may write a path with backslashes."""
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts:
        raise Invalid(f"The path '{name[:200]}' leads out of the Pack.")
    return path.as_posix()


def _read(members: Iterator[_Member]) -> Archive:
    files: dict[str, _Member] = {}
    for member in members:
        if member.is_link:
            raise Invalid(f"'{member.name[:200]}' is a symbolic link, which a Pack may not hold.")
        if files.setdefault(_check_path(member.name), member) is not member:
            raise Invalid(f"'{member.name[:200]}' is in the Pack twice.")
        if len(files) > MAX_FILES:
            raise Invalid(f"A Pack holds at most {MAX_FILES} files.")
    if sum(member.size for member in files.values()) > MAX_EXPANDED_BYTES:
        raise Invalid(f"A Pack may be at most {MAX_EXPANDED_BYTES // 2**20} MiB expanded.")
    if ROOT_FILE not in files:
        nested = [posixpath.dirname(name) for name in files if name.endswith(f"/{ROOT_FILE}")]
        advice = f" Use what is inside '{nested[0][:200]}', and not that folder." if nested else ""
        raise Invalid(f"There is no {ROOT_FILE} at the Pack's root.{advice}")

    root, *others = _documents(files[ROOT_FILE], allowance := Allowance())
    if others:
        raise ManifestError(others[0].fault((), f"{ROOT_FILE} holds the Pack alone."))
    manifest, documents = read_as(PackManifest, root, root.data), []
    text_size = 0
    for index, name in enumerate(manifest.definition.resources):
        if (listed := files.pop(_check_path(name), None)) is None:
            cause = f"The Pack has no file '{name[:200]}', or lists it twice."
            raise ManifestError(root.fault(("definition", "resources", index), cause))
        if (text_size := text_size + listed.size) > MAX_FILE_BYTES:
            raise Invalid("A Pack's manifests may hold at most 1 MiB together.")
        documents += _documents(listed, allowance)
    return Archive(manifest, documents)


def _documents(member: _Member, allowance: Allowance) -> list[Document]:
    with member.open() as file:
        documents = read_documents(member.name, file.read(MAX_FILE_BYTES + 1), allowance)
    if not documents:
        raise ManifestError(f"{member.name}:1: The file holds no manifest.")
    return documents
