"""Has waiting files read by a child process, a few at a time, and stores what it found."""

import hashlib
import json
import logging
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

from django.conf import settings
from django.db import transaction
from django.db.models import IntegerField
from django.db.models.functions import Coalesce, Now
from django.db.models.lookups import LessThanOrEqual
from django.utils import timezone

import apps
from apps.core.process import release_database, stopping
from apps.core.queries import RepeatedQuery
from apps.core.tasks import send_on_commit
from apps.files.catalogs import keeper_of
from apps.files.models import Chunk, File, ParseStatus
from apps.files.reading import open_file
from apps.files.search import index_chunks

logger = logging.getLogger(__name__)

PARSE_TASK = "files.parse_waiting"
MAX_ATTEMPTS = 3
MAX_IMAGE_BYTES = 5 * 2**20
# Short transactions, so that conversations get their turn at the database.
_CHUNKS_PER_COMMIT = 200
_STORE_RETRY = timedelta(seconds=10)
_parsers = threading.Semaphore(2)


class _Superseded(Exception):
    """The file was deleted, or another worker has it."""


class _StoreDown(Exception):
    """No fault of the file's."""


def queue_parsing(file: File, **values: Any) -> None:
    values |= {"parse_status": ParseStatus.PENDING, "parse_due_at": timezone.now()}
    File.objects.filter(pk=file.pk).update(**values)
    vars(file).update(values)
    keeper_of(file.catalog).changed(file.scope)
    call_a_parser()


def call_a_parser() -> None:
    send_on_commit(PARSE_TASK)


def sweep_parsing() -> None:
    if _any_due().rows():
        call_a_parser()


@cache
def _any_due() -> RepeatedQuery:
    return RepeatedQuery(File.objects.filter(parse_due_at__lte=Now()).values("pk")[:1])


def expire_parsing() -> None:
    """Only for a process that knows it is the sole worker, and has just started."""
    File.objects.filter(parse_due_at__isnull=False).update(parse_due_at=timezone.now())


def parse_waiting() -> None:
    """Never waits for its turn, so a heap of uploads cannot take the threads that runs need."""
    if not _parsers.acquire(blocking=False):
        return
    try:
        served = 0
        while not stopping.is_set() and (file := _claim(after=served)):
            served = file.uploader_id or 0
            try:
                _finish(file, *_parse(file))
            except _Superseded:
                continue
            except _StoreDown as error:
                logger.warning("File %s waits for the file store: %s", file.pk, error)
                _put_back(file)
                return
    finally:
        _parsers.release()


@transaction.atomic
def _claim(after: int) -> File | None:
    """Uploaders take turns, so one person's heap does not keep another's one file waiting."""
    now = timezone.now()
    uploader = Coalesce("uploader", 0, output_field=IntegerField())
    has_had_turn = LessThanOrEqual(uploader, after)
    due = File.objects.filter(parse_due_at__lte=now)
    due = due.order_by(has_had_turn.asc(), uploader, "catalog", "parse_due_at")
    if file := due.select_for_update(skip_locked=True).first():
        file.parse_status, file.parse_attempts = ParseStatus.PARSING, file.parse_attempts + 1
        file.parse_due_at = now + timedelta(seconds=settings.PARSE_SECONDS + 30)
        file.save(update_fields=["parse_status", "parse_attempts", "parse_due_at"])
        file.chunks.all().delete()
    return file


def _put_back(file: File) -> None:
    File.objects.filter(pk=file.pk, parse_due_at=file.parse_due_at).update(
        parse_status=ParseStatus.PENDING,
        parse_attempts=file.parse_attempts - 1,
        parse_due_at=timezone.now() + _STORE_RETRY,
    )


def _parse(file: File) -> tuple[str, str]:
    if file.parse_attempts > MAX_ATTEMPTS:
        return ParseStatus.UNREADABLE, "Reading it was interrupted too many times. Add it again."
    if not keeper_of(file.catalog).may_parse(file):
        return ParseStatus.UNREADABLE, "Whoever added it no longer has access here. Add it again."
    if file.size > (limit := MAX_IMAGE_BYTES if file.is_image else settings.MAX_UPLOAD_BYTES):
        return ParseStatus.UNREADABLE, f"It is larger than {limit // 2**20} MB."
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as found:
        try:
            with open_file(file) as content:
                shutil.copyfileobj(content, given)
        except OSError as error:
            if file.found_at is None and not isinstance(error, FileNotFoundError):
                raise _StoreDown(error) from error
            return ParseStatus.UNREADABLE, "It could not be opened."
        if not file.sha256:
            given.seek(0)
            file.sha256 = hashlib.file_digest(cast(Any, given), "sha256").hexdigest()
        if file.is_image:
            return (
                ParseStatus.PARSED,
                "A picture: it cannot be searched, but some models can see it.",
            )
        given.seek(0)
        if fault := _run_parser(file.name, given, found):
            return ParseStatus.UNREADABLE, fault
        found.seek(0)
        status, note = json.loads(found.readline())
        _store(file, map(json.loads, found))
        return status, note


def _run_parser(name: str, given: IO[bytes], found: IO[bytes]) -> str | None:
    release_database()
    limits = [str(settings.PARSE_SECONDS + 1), str(settings.PARSE_MEGABYTES)]
    try:
        subprocess.run(
            [sys.executable, "-m", "apps.files.parsing", name, *limits],
            stdin=given,
            stdout=found,
            stderr=subprocess.DEVNULL,
            cwd=Path(apps.__file__).parents[1],
            env={"PYTHONUTF8": "1"},
            timeout=settings.PARSE_SECONDS,
            check=True,
            # Ctrl-C is for the server, and would make a good file look like a bad one.
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return f"It takes more than {settings.PARSE_SECONDS} seconds to read. Split it up."
    except subprocess.CalledProcessError:
        return "It is damaged, or takes too much memory to read."
    return None


def _store(file: File, rows: Iterator[list[Any]]) -> None:
    file.chunk_count = file.characters = 0
    while batch := list(islice(rows, _CHUNKS_PER_COMMIT)):
        with transaction.atomic():
            _hold(file)
            chunks = Chunk.objects.bulk_create(
                Chunk(file=file, position=at, locator=locator, text=text, repeated=repeated)
                for at, (locator, text, repeated, _) in enumerate(batch, file.chunk_count)
            )
            index_chunks(
                file, [(chunk.pk, row[3]) for chunk, row in zip(chunks, batch, strict=True)]
            )
        file.chunk_count += len(chunks)
        file.characters += sum(len(chunk.text) for chunk in chunks)


@transaction.atomic
def _finish(file: File, status: str, note: str) -> None:
    _hold(file)
    file.parse_status, file.parse_note, file.parse_due_at = status, note, None
    found = ["chunk_count", "characters", "sha256"]
    file.save(update_fields=["parse_status", "parse_note", "parse_due_at", *found])
    keeper_of(file.catalog).changed(file.scope)


def _hold(file: File) -> None:
    ours = File.objects.select_for_update().filter(pk=file.pk, parse_due_at=file.parse_due_at)
    if not ours.values("pk"):
        raise _Superseded
