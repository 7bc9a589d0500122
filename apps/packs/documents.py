"""Reads YAML or JSON files into plain data that remembers the line of every key."""

import datetime
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scalarbool import ScalarBoolean

from apps.core.errors import BadDefinition, Invalid, KeyPath
from apps.core.text import is_storable

SUFFIXES = (".yaml", ".yml", ".json")
MAX_FILE_BYTES = 1024 * 1024
MAX_FILES = 1000
MAX_DEPTH = 40
# Counted with aliases expanded, since a few lines of them can stand for billions of values.
MAX_VALUES = 50_000
MAX_PARSED = 15_000
MAX_PARSED_BY_COMMAND = 100_000
MAX_REPORTED_FAULTS = 50


@dataclass
class Allowance:
    """Parsing is slow, so what one request or Pack may make us parse is counted as it goes."""

    limit: int = MAX_PARSED
    used: Iterator[int] = field(default_factory=count)


class Fault(str):
    """Reads `file:line: key: cause`. A form has use for the key's path and the cause apart."""

    path: KeyPath = ()
    cause = ""


class ManifestError(Invalid):
    """One or more faults, each on a line that starts `file:line:`."""

    code = "invalid_manifest"

    def __init__(self, *faults: str) -> None:
        self.faults = faults[:MAX_REPORTED_FAULTS]
        super().__init__("\n".join(self.faults))


@dataclass
class Document:
    source: str
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=lambda: {(): 1})

    def fault(self, path: KeyPath, cause: str) -> Fault:
        """Places the cause at the nearest key of `path` that the file really has."""
        written = next(path[:n] for n in range(len(path), -1, -1) if path[:n] in self.lines)
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
        place = f"{self.source}:{self.lines[written]}"
        fault = Fault(": ".join(filter(None, [place, key.removeprefix("."), cause])))
        fault.path, fault.cause = path, cause
        return fault

    @contextmanager
    def placing_faults(self) -> Iterator[None]:
        """Turns what an action finds wrong with the definition into faults with lines."""
        try:
            yield
        except BadDefinition as error:
            faults = (self.fault(("definition", *one.path), str(one)) for one in error.faults)
            raise ManifestError(*faults) from error


def manifest_files(paths: Iterable[Path]) -> list[Path]:
    files: dict[Path, Path] = {}
    for path in paths:
        found = sorted(_files_under(path)) if path.is_dir() else [path]
        if not found:
            raise ManifestError(f"{path}: The folder holds no .yaml, .yml or .json file.")
        files |= {file.resolve(): file for file in found}
        if len(files) > MAX_FILES:
            raise ManifestError(f"{path}: At most {MAX_FILES} files can be applied at once.")
    return list(files.values())


def _files_under(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if file.suffix.lower() in SUFFIXES and not hidden and file.is_file():
            yield file


def read_file(path: Path) -> list[Document]:
    try:
        with path.open("rb") as file:
            return read_documents(
                str(path), file.read(MAX_FILE_BYTES + 1), Allowance(MAX_PARSED_BY_COMMAND)
            )
    except OSError as error:
        raise ManifestError(f"{path}: {error.strerror}.") from error


def read_documents(
    source: str, content: bytes, allowance: Allowance | None = None
) -> list[Document]:
    if len(content) > MAX_FILE_BYTES:
        raise ManifestError(f"{source}: A manifest file may be at most 1 MiB.")
    documents = []
    for root in _parse(source, content, allowance or Allowance()):
        # JSON has no `---`, so a list stands for several documents.
        for item in root if isinstance(root, list) else [root]:
            if item is not None:
                document = Document(source)
                line = item.lc.line + 1 if isinstance(item, CommentedMap) else 1
                document.data = _plain(item, (), line, document)
                documents.append(document)
    return documents


def _parse(source: str, content: bytes, allowance: Allowance) -> list[Any]:
    class CountingComposer(Composer):
        def compose_node(self, parent: Any, index: Any) -> Any:
            if next(allowance.used) > allowance.limit:
                raise ManifestError(
                    f"{source}:1: There are more than {allowance.limit:,} keys and values."
                )
            return super().compose_node(parent, index)

    yaml = YAML()
    yaml.Composer = CountingComposer
    yaml.max_depth = MAX_DEPTH
    try:
        return list(yaml.load_all(content))
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = ", ".join(filter(None, [error.context, error.problem]))
        if isinstance(error, MaxDepthExceededError):
            cause = f"it is nested more than {MAX_DEPTH} levels deep"
        line = mark.line + 1 if mark else 1
        raise ManifestError(f"{source}:{line}: This is not valid YAML: {cause}.") from error
    except ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        cause = "This is not plain UTF-8 text. Save the file as UTF-8."
        raise ManifestError(f"{source}:{line}: {cause}") from error
    except (
        ValueError,
        TypeError,
        KeyError,
        IndexError,
        AssertionError,
        RecursionError,
        OverflowError,
    ) as error:
        # ruamel.yaml lets these through for an impossible date, a malformed tag and the like.
        raise ManifestError(f"{source}: A value cannot be read: {error}") from error


def _plain(value: Any, path: KeyPath, line: int, document: Document) -> Any:
    document.lines[path] = line
    if len(document.lines) > MAX_VALUES or len(path) > MAX_DEPTH:
        raise ManifestError(document.fault((), "The document is too large or too deeply nested."))
    if isinstance(value, CommentedMap):
        # A key that was merged in with `<<` has no line here.
        places = value.lc.data or {}
        return {
            _text(str(key), path, document): _plain(
                item, (*path, str(key)), places[key][0] + 1 if key in places else line, document
            )
            for key, item in value.items()
        }
    if isinstance(value, CommentedSeq):
        return [
            _plain(item, (*path, index), value.lc.item(index)[0] + 1, document)
            for index, item in enumerate(value)
        ]
    return _scalar(value, path, document)


def _scalar(value: Any, path: KeyPath, document: Document) -> Any:
    match value:
        case None:
            return None
        case bool() | ScalarBoolean():
            return bool(value)
        case int():
            return int(value)
        case float() if math.isfinite(value):
            return float(value)
        case datetime.date():
            return value.isoformat()
        case str():
            return _text(value, path, document)
    raise ManifestError(document.fault(path, "This kind of YAML value has no JSON equivalent."))


def _text(text: str, path: KeyPath, document: Document) -> str:
    # JSON writes a character such as an emoji as two escapes, which YAML reads one by one.
    joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if not is_storable(joined):
        raise ManifestError(document.fault(path, "The text holds a null or broken character."))
    return joined
