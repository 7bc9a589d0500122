import hashlib
import mimetypes
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import IO

from django.conf import settings
from django.core.files import File as Content
from django.core.files import locks
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Count, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.core.errors import Conflict, Invalid, TooFast, TooLarge
from apps.core.process import release_database
from apps.files.actions.parsing import queue_parsing
from apps.files.models import IMAGE_TYPES, Catalog, Chunk, File, Scope, extension_of
from apps.files.writing import FORMATS
from apps.workspaces.models import Membership

UNUSED_LIFETIME = timedelta(days=1)
MAX_FILES_IN_A_SCOPE = 5000
MAX_UNUSED_UPLOADS = 200
MAX_UNUSED_BYTES = 2 * 2**30

# What a file system refuses, and the marks that make a name read in another order.
_UNFIT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\u202a-\u202e\u2066-\u2069\ud800-\udfff]')


def upload_file(member: Membership, content: Content) -> File:
    """It is discarded after a day, unless a message or an answer has taken it."""
    member.require_right_to_work()
    check_size(content)
    unused = File.objects.filter(uploader=member.user_id, discard_at__gt=timezone.now())
    held = unused.aggregate(count=Count("pk"), size=Sum("size", default=0))
    if held["count"] >= MAX_UNUSED_UPLOADS or held["size"] + content.size > MAX_UNUSED_BYTES:
        raise TooFast(_("Too many of your uploads are unsent. Send them, or wait a day."))
    file = store_file(member.workspace_id, content, uploader_id=member.user_id)
    with transaction.atomic():
        queue_parsing(file, catalog=Catalog.ATTACHMENTS, path=f"{file.pk}/{file.name}")
    return file


def check_size(content: Content) -> None:
    if content.size > settings.MAX_UPLOAD_BYTES:
        raise TooLarge(_("A file may be at most %d MB.") % (settings.MAX_UPLOAD_BYTES // 2**20))
    if not content.size:
        raise Invalid.by_field({"file": [_("This file is empty.")]})


def clean_folder(folder: str) -> str:
    parts = [part.strip() for part in re.split(r"[/\\]", folder) if part.strip() not in ("", ".")]
    if ".." in parts or len(folder) > 250 or any(map(_UNFIT_IN_A_NAME.search, parts)):
        fault = _("A folder is plain names with / between them, in at most 250 characters.")
        raise Invalid.by_field({"folder": [fault]})
    return "/".join(parts)


def shelve_file(file: File, scope: Scope, folder: str = "") -> None:
    """Call with the scope's owner locked. It takes the place of a file at the same path."""
    path = f"{folder}/{file.name}".lstrip("/")
    earlier = scope.files.filter(path=path)
    if earlier.exclude(found_at=None).exists():
        raise Conflict(_("The adopted folder has a file of this name."), code="file_in_place")
    discard_files(earlier)
    if scope.files.count() >= MAX_FILES_IN_A_SCOPE:
        raise Conflict(_("At most %d files can be kept here.") % MAX_FILES_IN_A_SCOPE, code="full")
    queue_parsing(file, catalog=scope.catalog, scope_id=scope.id, path=path, discard_at=None)


def store_file(
    workspace_id: uuid.UUID | None, content: Content, *, uploader_id: int | None = None
) -> File:
    """Call outside a transaction, and `keep_files` in the one that first refers to it."""
    release_database()
    digest = hashlib.sha256()
    for chunk in content.chunks():
        digest.update(chunk)
    name = fit_name(content.name or "")
    # The row comes first, so that bytes left by a crash are found and swept.
    with transaction.atomic():
        file = File.objects.create(
            workspace_id=workspace_id,
            uploader_id=uploader_id,
            name=name,
            media_type=media_type_of(name),
            size=content.size,
            sha256=digest.hexdigest(),
            discard_at=timezone.now() + UNUSED_LIFETIME,
        )
    release_database()
    default_storage.save(file.storage_key, content)
    return file


def media_type_of(name: str) -> str:
    extension = extension_of(name)
    if known := FORMATS.get(extension):
        return known.media_type
    guessed = IMAGE_TYPES.get(extension) or mimetypes.types_map.get(extension)
    return guessed or "application/octet-stream"


def fit_name(name: str) -> str:
    name = " ".join(_UNFIT_IN_A_NAME.sub(" ", name).split())
    extension = name[len(name) - len(extension_of(name)) :]
    if len(stem := name.removesuffix(extension)) > 150:
        # Two long names that differ only at their ends stay two names.
        stem = f"{stem[:141]}-{hashlib.sha256(stem.encode()).hexdigest()[:8]}"
    return (stem.strip(" .") or "file") + extension


def keep_files(file_ids: Iterable[uuid.UUID], scope_id: str = "") -> None:
    File.objects.filter(pk__in=file_ids, scope_id="").update(discard_at=None, scope_id=scope_id)


def discard_files(files: QuerySet[File]) -> None:
    """They are out of reach at once. The sweeper then removes their bytes."""
    Chunk.objects.filter(file__in=files).delete()
    files.update(discard_at=timezone.now(), catalog="", scope_id="", parse_due_at=None)


def sweep_files() -> None:
    with _sweeping_lock() as lock:
        if not locks.lock(lock, locks.LOCK_EX | locks.LOCK_NB):
            return
        for file in File.objects.filter(discard_at__lte=timezone.now())[:200]:
            default_storage.delete(file.storage_key)
            with transaction.atomic():
                file.delete()


@contextmanager
def keeping_all_bytes() -> Iterator[None]:
    """For a backup, which needs the bytes of every file that its snapshot has."""
    with _sweeping_lock() as lock:
        locks.lock(lock, locks.LOCK_SH)
        yield


def _sweeping_lock() -> IO[str]:
    return (settings.DATA_DIR / "sweep.lock").open("w+")
