import hashlib
import mimetypes
import re
import uuid
from collections.abc import Iterable
from datetime import timedelta

from django.conf import settings
from django.core.files import File as Content
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Count, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.core.errors import Invalid, TooFast, TooLarge
from apps.core.process import release_database
from apps.files.models import File, extension_of
from apps.files.writing import FORMATS
from apps.workspaces.models import Membership

UNUSED_LIFETIME = timedelta(days=1)
MAX_UNUSED_UPLOADS = 200
MAX_UNUSED_BYTES = 2 * 2**30

# What a file system refuses, and the marks that make a name read in another order.
_UNFIT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\u202a-\u202e\u2066-\u2069\ud800-\udfff]')


def upload_file(member: Membership, content: Content) -> File:
    """It is discarded after a day, unless a message or an answer has taken it."""
    member.require_right_to_work()
    if content.size > settings.MAX_UPLOAD_BYTES:
        raise TooLarge(_("A file may be at most %d MB.") % (settings.MAX_UPLOAD_BYTES // 2**20))
    if not content.size:
        raise Invalid.by_field({"file": [_("This file is empty.")]})
    unused = File.objects.filter(uploader=member.user_id, discard_at__gt=timezone.now())
    held = unused.aggregate(count=Count("pk"), size=Sum("size", default=0))
    if held["count"] >= MAX_UNUSED_UPLOADS or held["size"] + content.size > MAX_UNUSED_BYTES:
        raise TooFast(_("Too many of your uploads are unsent. Send them, or wait a day."))
    return store_file(member.workspace_id, content, uploader_id=member.user_id)


def store_file(
    workspace_id: uuid.UUID | None, content: Content, *, uploader_id: int | None = None
) -> File:
    """Call outside a transaction, and `keep_files` in the one that first refers to it."""
    release_database()
    digest = hashlib.sha256()
    for chunk in content.chunks():
        digest.update(chunk)
    name = _fit_name(content.name or "")
    known = FORMATS.get(extension_of(name))
    guessed = mimetypes.types_map.get(extension_of(name), "application/octet-stream")
    # The row comes first, so that bytes left by a crash are found and swept.
    with transaction.atomic():
        file = File.objects.create(
            workspace_id=workspace_id,
            uploader_id=uploader_id,
            name=name,
            media_type=known.media_type if known else guessed,
            size=content.size,
            sha256=digest.hexdigest(),
            discard_at=timezone.now() + UNUSED_LIFETIME,
        )
    release_database()
    default_storage.save(file.storage_key, content)
    return file


def _fit_name(name: str) -> str:
    name = " ".join(_UNFIT_IN_A_NAME.sub(" ", name).split())
    extension = name[len(name) - len(extension_of(name)) :]
    return (name.removesuffix(extension)[:150].strip(" .") or "file") + extension


def keep_files(file_ids: Iterable[uuid.UUID]) -> None:
    File.objects.filter(pk__in=file_ids).update(discard_at=None)


def discard_files(files: QuerySet[File]) -> None:
    files.update(discard_at=timezone.now())


def sweep_files() -> None:
    for file in File.objects.filter(discard_at__lte=timezone.now())[:200]:
        default_storage.delete(file.storage_key)
        with transaction.atomic():
            file.delete()
